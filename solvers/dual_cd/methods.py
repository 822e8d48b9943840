"""The one method of this family. It loads its compiled code only when it runs."""

import math

from dualgap.problems.data.factor import MOST_COLUMNS
from dualgap.problems.losses.logistic import LogLoss
from dualgap.problems.losses.softmax import Softmax
from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.solvers.core.run import Method, Report, Run
from dualgap.solvers.dual_cd import difficulty

_MOST_SWEEPS = 50_000
_LEAST_PIECEWISE_SWEEPS, _LEAST_SMOOTH_SWEEPS = 25, 60  # before giving way to another method
_LEAST_GATHERED_COLUMNS = 1000  # with fewer, Hessians are cheap and Dask's chunks stay put
_GATHERED_BYTES = 24  # for each stored entry: the chunks, and their concatenation


def _supports(problem: Problem) -> bool:
    data, loss = problem.data, type(problem.loss)
    if not (problem.space.explicit and problem.plain_ridge) or problem.constraints:
        return False
    if not (data.rows.local or (data.rows.sparse and data.d >= _LEAST_GATHERED_COLUMNS)):
        return False
    if loss is Softmax:
        return data.offset is None
    return loss is LogLoss or problem.box_qp is not None


def _cost(problem: Problem) -> float:
    sweeps = difficulty.smooth_sweeps if problem.box_qp is None else difficulty.piecewise_sweeps
    return sweeps(problem) * difficulty.sweep_cost(problem)


def _most_sweeps(problem: Problem, run: Run) -> float:
    """With one score for each row, sweeps give way only to a method that can factorise."""
    data = problem.data
    if min(data.n, data.d) > MOST_COLUMNS and not data.class_shape:
        return _MOST_SWEEPS
    least = _LEAST_SMOOTH_SWEEPS if problem.box_qp is None else _LEAST_PIECEWISE_SWEEPS
    return min(max(run.allowance / difficulty.sweep_cost(problem) / 2, least), _MOST_SWEEPS)


def _solve(problem: Problem, run: Run, start: Point | None) -> Report | None:
    rows = problem.data.rows
    if not rows.local and (needed := _GATHERED_BYTES * rows.entries / 1e6) > run.memory_mb:
        trouble = (
            "Coordinate descent needs all rows of this Dask array in one place, which is past "
            f"memory_mb={run.memory_mb:g}. Pass memory_mb={math.ceil(needed)}, or a sample."
        )
        if run.allowance == math.inf and run.best is None:
            raise ValueError(trouble)
        return Report(trouble)
    if problem.box_qp is None:
        from dualgap.solvers.dual_cd.smooth import solve
    else:
        from dualgap.solvers.dual_cd.piecewise import solve
    solve(problem, run, start, _most_sweeps(problem, run))
    return None


COORDINATE = Method("coordinate", _solve, _supports, _cost)
