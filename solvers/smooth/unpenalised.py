"""What columns with no penalty bring with them: optima that are not unique, and separation."""

import math
from dataclasses import replace

import numpy as np
from scipy.linalg import null_space

from dualgap.problems.data.factor import MOST_COLUMNS, Factor
from dualgap.problems.data.rows import join
from dualgap.problems.problem import Problem
from dualgap.problems.repair.free_columns import free_part
from dualgap.problems.spaces.linear import LinearSpace
from dualgap.problems.support.arrays import Array
from dualgap.solvers.smooth.objective import Objective

_NOISE = 1e-11  # of a margin against its terms, as in the search that found the direction


def least_norm(problem: Problem, theta: Array) -> Array:
    """Of all θ with the same objective, the one with the shortest w in standardised columns."""
    assert problem.penalty.free is not None
    if np.count_nonzero(problem.penalty.free) > min(max(problem.data.n, 500), MOST_COLUMNS):
        return theta
    data, chosen = free_part(problem), np.append(problem.penalty.free, True)
    share = data.weights / data.weights.sum()
    gram = data.rows.gram(share)
    factor = Factor(data.rows, share, 0.0, data.fit_intercept, gram=gram)
    if not factor.deficient:
        return theta
    null = np.zeros((data.d + 1, factor.width - factor.rank))
    null[: factor.width] = null_space(factor.row_space) / factor.scale[:, None]
    mean = gram[-1, :-1] * data.fit_intercept
    spread = np.sqrt(np.maximum(factor.scale[: data.d] ** 2 - mean**2, 1e-8 * mean**2))
    spread[factor.empty[: data.d]] = 1.0
    standardised = (spread * theta[chosen][:-1].T).T
    shortest = theta.copy()
    shortest[chosen] -= null @ np.linalg.lstsq(spread[:, None] * null[:-1], standardised)[0]
    return shortest


def gains(objective: Objective, direction: Array) -> Array:
    """How fast each margin grows along a separating direction, and 0 where that is rounding.

    Each row is judged by its own terms, so that an outlier elsewhere hides nothing.
    """
    data = objective.data
    sizes = np.abs(direction).reshape(len(direction), -1).max(axis=1)
    terms = join(data.rows.map(lambda block: abs(block) @ sizes[:-1])) + sizes[-1]
    growth = objective.margins(data.times(direction))
    return np.where(growth > _NOISE * terms[:, None], growth, 0.0)


def inseparable_part(problem: Problem, gains: Array) -> Problem | None:
    """The problem on the rows that gain nothing, if there are any."""
    weights = np.where(gains.all(axis=1), 0.0, problem.data.weights)
    return (
        problem.on(LinearSpace(replace(problem.data, weights=weights))) if weights.any() else None
    )


def length_to_limit(objective: Objective, theta: Array, gains: Array, tol: float) -> float:
    """How far to go along the direction for the separated rows to cost next to nothing."""
    cost = objective.problem.cost
    separated = (gains > 0) & (cost > 0)[:, None]
    needed = math.log(max((cost @ separated).sum(), 1) / (1e-3 * tol))
    shortfall = needed - objective.margins(objective.data.scores(theta))
    return float((shortfall[separated] / gains[separated]).max(initial=0))
