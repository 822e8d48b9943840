"""Makes a proposed β feasible. None of this is trusted: the check tests what comes out."""

import numpy as np

from dualgap.problems.certificate.check import dual_image
from dualgap.problems.certificate.products import Products
from dualgap.problems.points import DualPoint, Point
from dualgap.problems.problem import Problem
from dualgap.problems.repair.balancing import balanced
from dualgap.problems.repair.free_columns import with_free_columns
from dualgap.problems.repair.model import require_implied_w
from dualgap.problems.repair.prices import with_prices
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.rounding import accurate_sum, gamma


def feasible(problem: Problem, point: Point) -> DualPoint:
    """β in its box with the right sum, and with Xⱼᵀβ = 0 on each column that has no penalty."""
    data, beta = problem.data, point.beta
    if not problem.loss.convex:
        return DualPoint(np.zeros(data.n), constant=point.bound)
    if point.coef is None and problem.space.explicit:
        require_implied_w(problem)
    if problem.penalty.free is not None:
        return with_free_columns(problem, point)
    if beta is None:
        beta = np.zeros((data.n, *data.class_shape))
    beta = problem.loss.clip(data.y, problem.cost, beta)
    if problem.constraints:
        return with_prices(problem, point, beta)
    return DualPoint(balanced(problem, beta, problem.balance))


def sharpened(problem: Problem, dual: DualPoint) -> DualPoint:
    """For the accurate check: the row with the most room takes up the last digits of Σβ."""
    if dual.beta.ndim > 1 or not problem.data.fit_intercept:
        return dual
    total = problem.balance + (0.0 if dual.normal is None else dual.normal[-1])
    excess, beta = accurate_sum(np.append(dual.beta, -total))[0], dual.beta.copy()
    low, high = problem.loss.box(problem.data.y, problem.cost)
    room = np.minimum(beta - low if excess > 0 else high - beta, np.abs(beta))
    inside = room * (low < beta) * (beta < high)
    row = int(np.argmax(inside if inside.max() > 2 * abs(excess) else room))
    if room[row] > 2 * abs(excess):
        beta[row] -= excess
    return dual._replace(beta=beta)


def scaled(
    problem: Problem, products: Products, dual: DualPoint, model_scale: float
) -> tuple[Products, DualPoint]:
    """Shrink the dual point into the domain of R*. A kernel model is its β, so that follows it."""
    if problem.penalty.ridge is None:
        scale = problem.penalty.dual_scale(*_image_to_scale(problem, products, dual))
    elif problem.space.explicit or model_scale == 1:
        scale = 1.0
    else:
        fits = problem.loss.contains(problem.data.y, problem.cost, model_scale * dual.beta)
        scale = model_scale if fits else 1.0
    if scale == 1:
        return products, dual
    if dual.prices is not None and dual.normal is not None:
        prices = dual.prices._replace(multipliers=scale * dual.prices.multipliers)
        dual = dual._replace(
            prices=prices, normal=scale * dual.normal, constant=scale * dual.constant
        )
    return products.with_dual_scaled(scale), dual


def doubt_of_scaling(problem: Problem, products: Products, dual: DualPoint) -> float:
    """About what `scaled` adds to the relative gap, by shrinking this point past its rounding."""
    if problem.penalty.ridge is not None:
        return 0.0
    v, error = _image_to_scale(problem, products, dual)
    needed = problem.penalty.dual_scale(v, 0 * error)
    return 2 * (1 - problem.penalty.dual_scale(v, error) / needed) if needed else 0.0


def _image_to_scale(problem: Problem, products: Products, dual: DualPoint) -> tuple[Array, Array]:
    """Xᵀβ, and twice the error that the check will allow for once it is scaled."""
    v, error, _ = dual_image(problem, products, dual)
    return v, 2 * (error + gamma(2) * products.v_terms)
