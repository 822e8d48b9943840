"""Prices where the multipliers are degenerate."""

import cvxpy as cp
import numpy as np
import pytest

import dualgap as dg
from dualgap.problems.judge import judge
from dualgap.problems.points import Point
from tests.samples import blobs

X, Y = blobs(200, 3)
GAP = np.array([1.0, 0.5, 0.2])


def fit(rules, solver="native"):
    return dg.solve(dg.Logistic(X, Y, C=1, constraints=rules), solver)


@pytest.mark.parametrize("solver", ["native", "clarabel"])
@pytest.mark.parametrize("size", [cp.abs, lambda g: cp.norm(cp.hstack([g, 0]))])
def test_no_room_is_priced_as_the_equation(size, solver):
    expected = abs(fit(lambda w, b: [GAP @ w == 0]).prices[0])
    solution = fit(lambda w, b: [size(GAP @ w) <= 0], solver)
    assert solution.binding == (0,)
    assert solution.prices[0] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("size", [cp.sum, cp.norm1])
def test_a_repeated_constraint_shares_its_price(size):
    whole = fit(lambda w, b: [size(w) <= 0.1]).prices[0]
    solution = fit(lambda w, b: [size(w) <= 0.1] * 2)
    assert whole > 1 and solution.binding == (0, 1)
    assert solution.prices == pytest.approx({0: whole / 2, 1: whole / 2}, rel=1e-3)


@pytest.mark.parametrize("rule", [lambda x: cp.power(-x, 3) <= 1, lambda x: cp.sqrt(-x) >= 0])
def test_a_constraint_can_bind_through_its_domain(rule):
    solution = fit(lambda w, b: {"domain": rule(w[0]), "idle": cp.sqrt(w[1] + 9) >= 0})
    assert solution.status == "optimal" and solution.coef[0] == pytest.approx(0, abs=1e-7)
    assert solution.binding == ("domain",)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (lambda w: cp.norm1(w) <= 0.5, True),
        (lambda w: cp.sum_squares(w) - 0.1 <= 0, True),
        (lambda w: cp.SOC(0.3, w), True),
        (lambda w: cp.norm1(w) <= 500, False),
        (lambda w: cp.abs(GAP @ w) <= 0, False),
        (lambda w: cp.norm(w[:2]) <= 0, False),
        (lambda w: w <= 0.1, False),
    ],
)
def test_only_a_binding_budget_shrinks(rule, expected):
    problem = dg.Logistic(X, Y, C=1, constraints=lambda w, b: [rule(w)])
    solution = dg.solve(problem, "native")
    prices = judge(
        problem, Point(solution.coef, solution.intercept, solution.signed_alpha), 1e-6
    ).prices
    theta = problem.data.to_local(solution.coef, solution.intercept)
    assert problem.constraints.shrinks(theta, prices, solution.objective) is expected
