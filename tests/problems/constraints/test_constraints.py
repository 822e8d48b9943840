"""Constraints with their prices, and standard errors."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import dualgap as dg
from tests.samples import FORMULATIONS, SIX_X, SIX_Y, blobs, separable

LINEAR = ["logistic", "unpenalised", "soft", "hard"]


def with_slack_variables(w, b, t):
    size = cp.Variable(4)
    return [cp.sum(size) <= 1.2 + t, w.all <= size, -w.all <= size]


# The first of each binds, and `t` relaxes it. The hard margin's data needs a larger w.
RULES = {
    "linear": lambda w, b, t: [w["a"] - w["b"] <= -0.3 + t, w[2] >= -9, w["d"] == w["c"]],
    "intercept": lambda w, b, t: [b <= -1.5 + t, w[1:3] <= 50],
    "l1": lambda w, b, t: [cp.norm1(w[["a", "b"]] - 6) <= 1.5 + t],
    "ball": lambda w, b, t: [cp.norm(w[:2] - np.array([3, 5])) <= 1 + t],
    "exp": lambda w, b, t: [cp.log_sum_exp(2 - w.all) <= -1 + t],
    "variables": with_slack_variables,
}


def constrained(kind, rule, t=0.0, n=100):
    make, sample = FORMULATIONS[kind]
    X, y = sample(n)
    return make(
        pd.DataFrame(X, columns=list("abcd")), y, constraints=lambda w, b: RULES[rule](w, b, t)
    )


CASES = [(kind, rule) for kind in LINEAR for rule in RULES if (kind, rule) != ("hard", "variables")]


@pytest.mark.parametrize(("kind", "rule"), CASES)
@pytest.mark.parametrize("solver", ["native", "auto"])
def test_optimum_and_prices(kind, rule, solver):
    problem = constrained(kind, rule)
    solution = dg.solve(problem, solver)
    assert solution.objective == pytest.approx(problem.to_cvxpy().solve("CLARABEL"), rel=2e-6)
    above, below = (constrained(kind, rule, t).to_cvxpy().solve("CLARABEL") for t in (1e-3, -1e-3))
    assert solution.prices[0] == pytest.approx((below - above) / 2e-3, rel=2e-2)
    assert 0 in solution.binding and "binds" in str(solution)
    assert dg.certify(problem, solution.coef, solution.intercept, solution.alpha).gap < 1e-5


@pytest.mark.parametrize("kind", LINEAR)
@pytest.mark.parametrize("rule", ["linear", "l1"])
def test_many_rows(kind, rule):
    problem = constrained(kind, rule, n=6000)
    expected = problem.to_cvxpy().solve("CLARABEL")
    assert dg.solve(problem).objective == pytest.approx(expected, rel=2e-6)
    assert dg.solve(problem, "clarabel").objective == pytest.approx(expected, rel=2e-6)


@pytest.mark.parametrize("make", [dg.Logistic, dg.SoftMarginSVM])
@pytest.mark.parametrize("solver", ["native", "clarabel"])
def test_constraints_are_in_the_callers_units(make, solver):
    X, y = blobs(200, 2)
    plain = dg.solve(make(X, y, C=1, constraints=lambda w, b: [b >= 0, w[0] <= 0.1]))
    moved = make(
        X + np.array([1e4, 0]), y, C=1, constraints=lambda w, b: [b + 1e4 * w[0] >= 0, w[0] <= 0.1]
    )
    assert dg.solve(moved, solver).objective == pytest.approx(plain.objective, rel=2e-6)


def test_the_certificate_rejects_a_model_that_breaks_a_constraint():
    X, y = blobs()
    X[:, 0] *= 1e9  # so the offending coefficient is far below any absolute tolerance
    free = dg.solve(dg.Logistic(X, y, C=1))
    proof = dg.certify(dg.Logistic(X, y, C=1, bounds=(None, {0: 0})), free.coef, free.intercept)
    assert proof.gap == np.inf and proof.primal_residual > 0.01


@pytest.mark.parametrize("kind", ["logistic", "soft"])
def test_bounds_and_projected_descent(kind):
    make, sample = FORMULATIONS[kind]
    comparison = dg.compare(make(*sample(), bounds=([0, 0, 1, None], 1.2)))
    assert comparison.agree and comparison.to_frame().verdict["gd"] == "confirms"
    assert all(s.coef[2] >= 1 - 1e-8 for s in comparison.solutions.values())


def test_a_conflict_is_named():
    def rules(w, b):
        return {"idle": w[2] <= 1, "low": w[0] + w[1] <= 0, "first": w[0] >= 1, "second": w[1] >= 0}

    with pytest.raises(dg.InfeasibleError, match="constraints 'low', 'first', 'second' contradict"):
        dg.solve(dg.Logistic(*blobs(), constraints=rules))
    with pytest.raises(dg.InfeasibleError, match="'upper bounds' leave no hyperplane"):
        dg.solve(dg.HardMarginSVM(*separable(), bounds=(None, 0.1)), "native")


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (lambda w, b: {"far": cp.norm(w.all) >= 1}, "'far' is not convex"),
        (lambda w, b: {"truth": True}, "'truth' is True"),
        (lambda w, b: [w["agee"] <= 0], "Did you mean 'age'"),
        ([], "must be a function"),
    ],
)
def test_bad_constraints(rules, message):
    with pytest.raises((ValueError, TypeError), match=message):
        dg.Logistic(pd.DataFrame(SIX_X, columns=["age", "pay"]), SIX_Y, constraints=rules)


@pytest.mark.parametrize("solver", ["native", "auto"])
def test_constraints_may_or_may_not_stop_separation(solver):
    assert dg.solve(dg.Logistic(SIX_X, SIX_Y, bounds=(-2, 2)), solver).coef[0] == pytest.approx(2)
    with pytest.warns(dg.SolveWarning, match="separated"):
        assert dg.solve(dg.Logistic(SIX_X, SIX_Y, bounds=(0, None)), solver).status == "separated"
