"""What may be written as a constraint, and what it is taken to mean."""

import json
import pickle

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from cvxpy.lin_ops.lin_utils import ID_COUNTER

import dualgap as dg
from dualgap.problems.constraints.affine import from_data
from tests.samples import blobs

X, Y = blobs(100, 3)
FRAME = pd.DataFrame(X, columns=["z", "m", "a"])
G = np.array([1.0, 0.2, 0.5])
SERIES = pd.Series(G, FRAME.columns).sort_index()
MATRIX = pd.DataFrame(np.diag(G), FRAME.columns, FRAME.columns).sort_index().sort_index(axis=1)


def fit(rules, **options):
    solution = dg.solve(dg.Logistic(FRAME, Y, C=1, constraints=rules, **options), "native")
    assert solution.status == "optimal"
    return solution


def by_cvxpy(rules):
    w, b = cp.Variable(3), cp.Variable()
    margins = cp.multiply(np.where(Y > 0, 1, -1), X @ w + b)
    loss = cp.sum_squares(w) / 2 + cp.sum(cp.logistic(-margins))
    return cp.Problem(cp.Minimize(loss), rules(w, b)).solve("CLARABEL")


@pytest.mark.parametrize(
    "rules",
    [
        lambda w, b: [w <= 0.1, cp.sum(w) == -1],
        lambda w, b: [np.tri(3) @ w <= 0.1],
        lambda w, b: [sp.csr_array(np.tri(3)) @ w <= 0.1],
        lambda w, b: [cp.norm1(w) <= 0.5, cp.diff(w) >= 0],
        lambda w, b: [w <= np.array([np.inf, np.inf, -0.5])],
        lambda w, b: [cp.abs(w) <= np.array([0.1, np.inf, 0.1])],
        lambda w, b: [cp.SOC(b + 0.3, w)],
        lambda w, b: [cp.RSOC(b + 0.3, 0.2, w)],
        lambda w, b: [cp.bmat([[0.3, w[0]], [w[0], 0.3 - w[1]]]) >> 0],
        lambda w, b: [cp.PowCone3D(0.3 - w[0], 0.2, w[1], 0.3)],
        lambda w, b: [cp.PowConeND(0.3 - w[:2], w[2], np.array([0.3, 0.7]))],
        lambda w, b: [cp.ExpCone(w[0], cp.Constant(1.0), 0.8 - w[1])],
    ],
)
def test_plain_cvxpy_means_the_same(rules):
    solution = fit(rules)
    assert solution.objective == pytest.approx(by_cvxpy(rules), rel=2e-6)
    assert solution.binding and "binds" in str(solution)
    free = fit(None)
    problem = dg.Logistic(X, Y, C=1, constraints=rules)
    assert dg.certify(problem, free.coef, free.intercept).primal_residual > 1e-3


@pytest.mark.parametrize(
    ("named", "positional"),
    [
        (lambda w: SERIES @ w, lambda w: G @ w),
        (lambda w: SERIES.dot(w.all), lambda w: G @ w),
        (lambda w: w.all @ SERIES, lambda w: G @ w),
        (lambda w: w[["m", "a", "z"]] @ SERIES, lambda w: G @ w),
        (lambda w: w[:2] @ SERIES[["m", "z"]], lambda w: G[:2] @ w[:2]),
        (lambda w: cp.norm1(cp.multiply(SERIES, w)), lambda w: cp.norm1(cp.multiply(G, w))),
        (lambda w: SERIES - cp.abs(w) * -2 - 1, lambda w: G + 2 * cp.abs(w) - 1),
        (lambda w: MATRIX @ w + SERIES, lambda w: np.diag(G) @ w + G),
        (lambda w: cp.quad_form(w, MATRIX), lambda w: cp.quad_form(w, np.diag(G))),
    ],
)
def test_pandas_objects_are_matched_by_name(named, positional):
    expected = fit(lambda w, b: [positional(w.all) <= 0.1])
    assert expected.binding
    np.testing.assert_allclose(fit(lambda w, b: [named(w) <= 0.1]).coef, expected.coef, atol=1e-5)
    assert not hasattr(cp.Expression, "__pandas_priority__")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"constraints": lambda w, b: [w @ SERIES.rename({"a": "x"}) <= 0]}, "is labelled"),
        ({"constraints": lambda w, b: [cp.cumsum(w) <= SERIES]}, "another order"),
        ({"constraints": lambda w, b: [cp.FiniteSet(w[0], [0, 1])]}, "separate values"),
        ({"constraints": lambda w, b: [w[0] <= -np.inf]}, "infinity"),
        ({"bounds": [(0, 1)] * 3}, "not a pair for each column"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        dg.Logistic(FRAME, Y, **options)


def test_two_pairs_of_bounds_are_ambiguous():
    with pytest.raises(ValueError, match="ambiguous"):
        dg.Logistic(X[:, :2], Y, bounds=[(-5, 5), (-5, 5)])
    solution = dg.solve(dg.Logistic(X[:, :2], Y, bounds=([5, 6], [7, 8])), "native")
    assert (solution.coef >= np.array([5, 6]) - 1e-9).all()


@pytest.mark.parametrize("size", [cp.norm1, lambda w: w[0]])
def test_parameters_are_read_at_each_solve(size):
    limit = cp.Parameter(name="limit")
    problem = dg.Logistic(X, Y, C=1, constraints=lambda w, b: {"cap": size(w) <= limit})
    with pytest.raises(ValueError, match="limit in constraint 'cap' has no value"):
        dg.solve(problem)
    for limit.value in (0.05, 0.3):
        solution = dg.solve(problem, "native")
        expected = by_cvxpy(lambda w, b: [size(w) <= limit.value])
        assert solution.objective == pytest.approx(expected, rel=2e-6)
    limit.value = 0.05
    assert dg.certify(problem, solution.coef, solution.intercept).gap == np.inf


def test_the_function_may_print(capsys):
    dg.Logistic(X, Y, constraints=lambda w, b: print("hello") or [w >= 0])
    assert capsys.readouterr().out == "hello\n"


def test_an_unpickled_problem_shares_no_id_with_new_variables(monkeypatch):
    saved = pickle.dumps(dg.SoftMarginSVM(X, Y, constraints=lambda w, b: [cp.norm1(w) <= 0.5]))
    expected = dg.solve(pickle.loads(saved)).objective
    with monkeypatch.context() as patched:
        patched.setattr(ID_COUNTER, "count", 1)  # as in a new process
        problem = pickle.loads(saved)
        assert cp.Variable().id > problem.constraints.named[0].id
        assert dg.solve(problem, "clarabel", polish=False).objective == pytest.approx(expected)


def test_affine_constraints_round_trip_through_json():
    def rules(w, b):
        return {
            "tie": w[0] + 1 == 2 * w[1],
            7: b + 1e4 * w[2] >= 0.7,
            "grid": cp.vstack([w, -w]) <= np.array([[9, np.inf, 0.1], [4, 5, 6]]),
        }

    far = X + np.array([0, 0, 1e4])
    problem = dg.Logistic(far, Y, C=1, constraints=rules, bounds=(None, {1: 0.3}))
    saved = json.loads(json.dumps(problem.constraints.as_data(), default=np.ndarray.tolist))
    first = dg.solve(problem, "native")
    second = dg.solve(dg.Logistic(far, Y, C=1, constraints=from_data(saved)), "native")
    assert first.binding == second.binding == ("tie", 7, "grid", "upper bounds")
    np.testing.assert_allclose(second.coef, first.coef)
    for name, price in first.prices.items():
        np.testing.assert_allclose(second.prices[name], price, rtol=1e-6, strict=True)
    assert (
        dg.Logistic(X, Y, constraints=lambda w, b: [cp.abs(b) <= 1]).constraints.as_data() is None
    )
