"""Completes a proposed model: a missing w, a missing intercept, and the scale of both."""

from typing import NamedTuple

import numpy as np

from dualgap.problems.certificate.products import Products
from dualgap.problems.losses.hinge import least
from dualgap.problems.penalties.base import by_column
from dualgap.problems.penalties.ridge import L2
from dualgap.problems.points import DualPoint, Point
from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import Array, Intercept
from dualgap.problems.support.rounding import gamma


class Completion(NamedTuple):
    intercept: Intercept  # after scaling
    scale: float = 1.0
    interval: tuple[float, float] | None = None
    violation: float = 0.0  # of a hard margin, before scaling
    doubt: float = 0.0  # about what scaling past the rounding adds to the relative gap


def coefficients(problem: Problem, point: Point, dual: DualPoint) -> Array:
    """The point's own, or else those that β implies."""
    if point.coef is not None:
        return point.coef
    if not problem.space.explicit:
        return dual.beta
    require_implied_w(problem)
    assert isinstance(problem.penalty, L2)
    v = problem.data.rows.transposed_times(dual.beta)
    if dual.normal is not None:
        v -= dual.normal[:-1]
    return np.asarray(by_column(problem.penalty.inverse, v) * v)


def require_implied_w(problem: Problem) -> None:
    if not isinstance(problem.penalty, L2) or problem.penalty.free is not None:
        raise ValueError(
            "α determines w only under a ridge penalty on every column. Pass coef too."
        )


def completed(
    problem: Problem, products: Products, intercept: Intercept | None, adjust: bool
) -> Completion:
    data, loss, y, cost = problem.data, problem.loss, problem.data.y, problem.cost
    origin = data.columns.origin if problem.space.explicit else np.zeros(len(products.coef))
    scores = products.scores if data.offset is None else products.scores + data.offset
    shift, interval = origin @ products.coef, None
    if not data.fit_intercept:
        intercept = 0 * shift
    elif intercept is None:
        low, high = loss.best_intercepts(y, cost, scores)
        interval, intercept = (low - shift, high - shift), (low + high) / 2 - shift
    if loss.targets != "two classes" or loss.smoothness or data.offset is not None:
        return Completion(intercept, 1.0, interval)

    f = scores + (intercept + shift)
    # Scaling rounds w and b, and the check rounds their sums. See `check._scores`.
    sizes = np.abs(origin) @ np.abs(products.coef) + abs(intercept)
    if isinstance(products.score_error, np.ndarray):
        error = products.score_error + gamma(1) * (products.score_terms + sizes + 2 * np.abs(f))
        error += gamma(2) * abs(intercept + shift)
    else:
        error = products.score_error + gamma(6) * (products.score_terms + data.n**0.5 * sizes)

    def penalty(scale: float) -> float:
        return problem.penalty.value(scale * products.w)

    free = adjust and not problem.constraints
    scale = loss.best_scale(y, cost, f, error, penalty if free else None)
    violation = max(1 - least(y * f, cost), 0.0) if problem.hard else 0.0
    doubt = 10 * float(np.max(error)) if scale != 1 else 0.0
    interval = interval and (scale * interval[0], scale * interval[1])
    return Completion(scale * intercept, scale, interval, violation, doubt)
