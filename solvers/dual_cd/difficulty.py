"""What sweeps should cost, from the statistics of the columns. The counts are rough and empirical."""

import math

from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import WORTH_COMPILING
from dualgap.solvers.core import costs

LEAST_GRAM_ENTRIES = 1e6  # fewer are swept in cache
_LEAST_SMOOTH_ENTRIES = 2000  # Newton's method solves fewer precisely, with no code to load
_LOGIT = 30  # nanoseconds to solve one row's equation
# On sparse rows, L-BFGS is either several times faster than sweeps or, where fields are nested, far
# slower. Pricing the sweeps at this share lets it try for that long, and no longer.
_RIVALS_SHARE = 0.3
_FEW_STEPS = 2  # to the bound, up to which C counts as small
_TALLEST = 300  # rows per column times those steps, beyond which screening does better


def steps_to_bound(problem: Problem) -> float:
    """About how many coordinate steps take a β from 0 to c: the mean of c‖x‖².

    It bounds the dual's condition number, and accelerated sweeps grow with its square root.
    """
    if problem.hard:
        return math.inf
    columns = problem.data.columns
    lengths = columns.spread if problem.data.fit_intercept else columns.size
    return float(problem.cost.sum() / problem.data.n * (lengths @ lengths))


def suits_gram(problem: Problem) -> bool:
    """Whether the rows' Gram matrix, in float32, is much cheaper to sweep than they are."""
    data = problem.data
    large = data.rows.entries >= LEAST_GRAM_ENTRIES
    return large and data.n <= 2 * data.d and not (data.rows.sparse or data.class_shape)


def sweep_cost(problem: Problem) -> float:
    data = problem.data
    if problem.box_qp is not None:
        return costs.one_pass(data.rows)
    return (costs.one_pass(data.rows) + _LOGIT * data.n) * math.prod(data.class_shape)


def piecewise_sweeps(problem: Problem) -> float:
    """Counted in sweeps of all rows."""
    data, steps = problem.data, steps_to_bound(problem)
    height = data.n / data.d
    # A small C leaves most β at a bound, where a few sweeps put them. Very tall data is screened.
    small_C = steps <= _FEW_STEPS and 1 < height * max(steps, 0.4) <= _TALLEST
    if small_C and data.rows.entries >= WORTH_COMPILING:
        return 8
    if suits_gram(problem):
        return 30
    separable = 100 if problem.piecewise_linear else 30  # then C hardly matters
    if data.rows.sparse and data.rows.entries >= WORTH_COMPILING:
        return min(15 + 22 * math.sqrt(steps), separable * max(1, height))
    return separable * max(1, height / 10)


def smooth_sweeps(problem: Problem) -> float:
    data, steps = problem.data, steps_to_bound(problem)
    if data.rows.entries < _LEAST_SMOOTH_ENTRIES:
        return 1e4
    if data.rows.sparse:
        sweeps = 4 + 5 * math.sqrt(steps)
        if data.d > data.n or data.class_shape:
            return min(sweeps, 12)
        return _RIVALS_SHARE * sweeps if data.d > 500 else 3 * sweeps
    if steps <= 8 and data.d > 200:
        return 8
    return 30 if suits_gram(problem) else 300  # dense columns are correlated
