"""Infeasibility is claimed only with a witness that the caller can check."""

from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pytest

import dualgap as dg
from dualgap.problems.constraints import infeasibility
from dualgap.problems.support.deadline import time_limited

X = np.random.default_rng(0).normal(size=(200, 3))
Y = np.where(X.sum(axis=1) > 0, 1, -1)


def refusal(problem):
    with pytest.raises(dg.InfeasibleError) as raised:
        dg.solve(problem, "native")
    return raised.value


@pytest.mark.parametrize("size", [1e-6, 1, np.array([1e-6, 1, 1e9])])
@pytest.mark.parametrize("budget", [cp.sum, cp.norm1, cp.norm, cp.sum_squares, cp.log_sum_exp])
def test_the_weighted_constraints_sum_to_a_contradiction(budget, size):
    def sides(w):
        return {"idle": w[2] - 50, "floor": 1 - w, "budget": budget(w) - 1.5}

    def rules(w, b):
        return {name: side <= 0 for name, side in sides(w).items()}

    witness = refusal(dg.Logistic(X * size, Y, constraints=rules)).witness
    assert list(witness) == ["floor", "budget"]
    assert all(np.min(weight) >= 0 for weight in witness.values())
    w = cp.Variable(3)
    total = sum(cp.sum(cp.multiply(witness[name], sides(w)[name])) for name in witness)
    assert cp.Problem(cp.Minimize(total), [cp.abs(w) <= 1e3]).solve("CLARABEL") > 0.99


@pytest.mark.parametrize(
    "rules",
    [
        lambda w, b: [w[0] == 1, w[0] == 2],
        lambda w, b: [cp.sqrt(w[0]) >= -5, w[0] <= -1],
        lambda w, b: [cp.diag(w) >> 0, cp.sum(w) <= -1],
        lambda w, b: [cp.PowCone3D(1 - w[0], 1, w[1], 0.3), w[:2] >= 0.9],
    ],
)
def test_conflicts_in_other_cones(rules):
    assert list(refusal(dg.Logistic(X, Y, constraints=rules)).witness) == [0, 1]


@pytest.mark.parametrize("size", [1.0, np.array([1e-6, 1, 1e9])])
def test_a_hard_margin_witness_weights_the_rows(size):
    witness = refusal(dg.HardMarginSVM(X * size, Y, bounds=(None, {0: 0}))).witness
    alpha, price = witness["row weights"], witness["upper bounds"]
    assert alpha.min() >= 0 and price[0] > 0 and alpha.sum() == pytest.approx(1)
    assert alpha @ Y == pytest.approx(0, abs=1e-11)
    np.testing.assert_allclose((alpha * Y) @ X, np.append(price, [0, 0]) / size, atol=1e-10)


def test_feasible_problems_in_odd_units_are_not_refused():
    with pytest.warns(dg.SolveWarning):
        dg.solve(dg.HardMarginSVM(X * 1e-7, Y, bounds=(0, None)), max_iter=1)
    far = dg.Logistic(
        X * 1e-10, Y, constraints=lambda w, b: [w[0] >= 1e10, cp.sum_squares(w) <= 9e20]
    )
    assert np.linalg.norm(dg.solve(far, "native").coef) == pytest.approx(3e10)


def test_a_solvers_word_is_not_taken(monkeypatch):
    problem = dg.Logistic(X, Y, constraints=lambda w, b: [w[0] >= 1, w[0] + 1e-12 * w[1] <= 0])
    claim = SimpleNamespace(status="PrimalInfeasible", z=[0, 1, 1])
    monkeypatch.setattr(infeasibility, "clarabel_solve", lambda *_: claim)
    assert infeasibility.find_conflict(problem.constraints._form) is None


def test_a_long_conflict_takes_one_solve_and_a_short_message(monkeypatch):
    def rules(w, b):
        return {f"sign {j}": w[j] >= 0 for j in range(60)} | {"budget": cp.sum(w) <= -1}

    problem = dg.Logistic(np.tile(X, 20), Y, C=1, constraints=rules)
    calls, solve = [], infeasibility.clarabel_solve
    monkeypatch.setattr(infeasibility, "clarabel_solve", lambda *a: calls.append(a) or solve(*a))
    with time_limited(0):
        problem.constraints.refuse_if_contradictory()
    assert not calls
    error = refusal(problem)
    assert len(calls) == 1 and len(error.witness) == 61 and len(str(error)) < 300


def test_a_budget_over_unlike_columns_leaves_no_hyperplane():
    size = np.array([1, 1e9, 1e9])
    budget = 0.9 * np.abs(dg.solve(dg.HardMarginSVM(X * size, Y), "native").coef).sum()
    problem = dg.HardMarginSVM(X * size, Y, constraints=lambda w, b: [cp.norm1(w) <= budget])
    witness = refusal(problem).witness
    alpha = witness["row weights"]
    assert np.abs((alpha * Y) @ (X * size)).max() <= witness[0] * (1 + 1e-4)
    assert alpha.sum() > witness[0] * budget
