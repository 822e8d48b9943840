"""A feasible dual point under constraints h − Ax ∈ K. It has multipliers z as well as β."""

import numpy as np

from dualgap.problems.points import DualPoint, Point, Prices
from dualgap.problems.problem import Problem
from dualgap.problems.repair.balancing import balanced
from dualgap.problems.support.arrays import Array

_BALANCED = 1e-12  # Σβ is on target if it is this close, against Σ|β|


def with_prices(problem: Problem, point: Point, beta: Array) -> DualPoint:
    """For a penalty on every column. β is in its box."""
    constraints, data = problem.constraints, problem.data
    assert constraints is not None
    metric = np.append(np.broadcast_to(curvature_of_penalty(problem), data.d), np.abs(beta).sum())
    prices = prices_for(problem, point, beta, np.diag(metric + 1e-300))
    total = float(constraints.normal(prices)[-1])
    beta = balanced(problem, beta, total)
    if data.fit_intercept and abs(beta.sum() - total) > _BALANCED * np.abs(beta).sum():
        return DualPoint(0 * beta)  # no β in the box can answer these prices
    return constraints.charged(beta, prices)


def curvature_of_penalty(problem: Problem) -> float | Array:
    """The ridge, or 1 to stand in for the curvature of any other penalty."""
    penalty = problem.penalty
    if penalty.ridge is not None:
        return penalty.ridge
    return 1.0 if penalty.free is None else 1.0 * ~penalty.free


def prices_for(problem: Problem, point: Point, beta: Array, H: Array) -> Prices:
    """The point's own, or those that best cancel the Lagrangian's gradient, in the metric H⁻¹."""
    constraints, data, penalty = problem.constraints, problem.data, problem.penalty
    assert constraints is not None
    if constraints.involve_intercept and point.intercept is None:
        raise ValueError("The constraints involve the intercept, so pass it too.")
    prices = point.prices
    if prices is None:
        image = data.transposed_times(beta)
        w = image[:-1] / curvature_of_penalty(problem) if point.coef is None else point.coef
        if penalty.ridge is not None:
            slope = penalty.ridge * w
        elif point.subgradient is not None:
            slope = point.subgradient
        else:  # Moreau's decomposition gives a subgradient near Xᵀβ
            slope = w + image[:-1] - penalty.prox(w + image[:-1], 1.0)
        theta = data.theta_of(point._replace(coef=w))
        prices = constraints.step(H, np.append(slope, 0.0) - image, theta)[1]
    return prices._replace(multipliers=constraints.set.into_dual_cone(prices.multipliers))
