"""How many sweeps a problem should take, from the statistics of its columns."""

from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import WORTH_COMPILING


def steps_to_bound(problem: Problem) -> float:
    """About how many coordinate steps take a β from 0 to c: the mean of c‖x‖²."""
    if problem.hard:
        return float("inf")
    columns = problem.data.columns
    lengths = columns.spread if problem.data.fit_intercept else columns.size
    return float(problem.cost.mean() * (lengths @ lengths))


def piecewise_sweeps(problem: Problem) -> float:
    """A small C leaves most β at a bound, where a few sweeps put them, unless X is very tall."""
    data, steps = problem.data, steps_to_bound(problem)
    height = data.n / data.d
    if data.rows.entries >= WORTH_COMPILING and steps <= 2 and 1 < height * max(steps, 0.4) <= 300:
        return 8
    return (100 if problem.piecewise_linear else 30) * max(1, height / 10)


def smooth_sweeps(problem: Problem) -> float:
    """Dense columns are correlated, which slows the sweeps unless C is small."""
    if problem.data.rows.sparse:
        return 15
    return 8 if steps_to_bound(problem) <= 8 and problem.data.d > 200 else 300
