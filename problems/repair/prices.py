"""A feasible dual point under constraints h − Ax ∈ K. It has multipliers z as well as β."""

import numpy as np

from dualgap.problems.penalties.sparse import SparsePenalty
from dualgap.problems.points import DualPoint, Point, Prices
from dualgap.problems.problem import Problem
from dualgap.problems.repair.balancing import balanced
from dualgap.problems.support.arrays import Array

_BALANCED = 1e-12  # Σβ is on target if it is this close, against Σ|β|
_FLAT = 1e-4  # of the loss's curvature; much less would let noise reach constraints that are slack


def with_prices(problem: Problem, point: Point, beta: Array) -> DualPoint:
    """For a penalty on every column. β is in its box."""
    constraints, data = problem.constraints, problem.data
    assert constraints is not None
    if isinstance(problem.penalty, SparsePenalty):
        metric = sparse_metric(problem, beta)
    else:
        ridge = np.broadcast_to(curvature_of_penalty(problem), data.d)
        metric = np.append(ridge, np.abs(beta).sum())
    prices = prices_for(problem, point, beta, metric + 1e-300)
    total = float(constraints.normal(prices)[-1])
    beta = balanced(problem, beta, total)
    if data.fit_intercept and abs(beta.sum() - total) > _BALANCED * np.abs(beta).sum():
        return DualPoint(0 * beta)  # no β in the box can answer these prices
    return constraints.charged(beta, prices)


def score_unit(problem: Problem) -> float:
    """The size of a score that matters: the spread of y in a regression, and otherwise 1."""
    return float(np.std(problem.data.y)) or 1.0 if problem.loss.targets == "numbers" else 1.0


def sparse_metric(problem: Problem, beta: Array) -> Array:
    """A diagonal H that is far flatter than the loss.

    What the prices leave of the gradient is H times a step. Under a sparse penalty that costs the
    gap in first order, whereas the step's complementarity costs it only in second.
    """
    sizes = np.append(problem.data.columns.size, 1.0)
    mass = float(np.abs(beta).sum()) or 1.0
    return np.asarray(_FLAT * mass / score_unit(problem) * np.where(sizes > 0, sizes, 1.0) ** 2)


def curvature_of_penalty(problem: Problem) -> float | Array:
    """The ridge, or 1 to stand in for the curvature of any other penalty."""
    penalty = problem.penalty
    if penalty.ridge is not None:
        return penalty.ridge
    return 1.0 if penalty.free is None else 1.0 * ~penalty.free


def prices_for(problem: Problem, point: Point, beta: Array, H: Array) -> Prices:
    """The point's own, or those that best cancel the Lagrangian's gradient, in the metric H⁻¹.

    H may be its diagonal.
    """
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
        elif isinstance(penalty, SparsePenalty):
            slope = penalty.subgradient(w, image[:-1])
        else:  # Moreau's decomposition gives a subgradient near Xᵀβ
            slope = w + image[:-1] - penalty.prox(w + image[:-1], 1.0)
        theta = data.theta_of(point._replace(coef=w))
        prices = constraints.step(H, np.append(slope, 0.0) - image, theta)[1]
    return prices._replace(multipliers=constraints.set.into_dual_cone(prices.multipliers))
