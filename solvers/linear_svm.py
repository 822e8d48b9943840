"""The native route for linear SVMs with many rows: sample, screen, and solve what is left."""

import math

from ..problems.arrays import FREE_COPY_BYTES
from ..problems.certificate import Point
from ..problems.hinge import HingeProblem
from ..problems.space import LinearSpace
from .run import Run
from .sampling import stratified
from .screening import screened

_SAMPLE_TOL = 1e-2


def estimate(
    problem: HingeProblem, run: Run, start: Point | None, tol: float
) -> tuple[Point, bool]:
    """A point within `tol` by the solver's own reckoning, and whether it got there."""
    from .lagrangian import lagrangian, typical_multiplier

    data, level = problem.data, None
    if start is None and data.n >= max(24 * data.d, 3000):
        index, weights = stratified(data, data.n / 6)
        rows = data.part(data.rows.take_compactly(index), data.y[index], weights)
        sample = problem.on(LinearSpace(rows))
        (coef, intercept, alpha), solved = estimate(sample, run, None, _SAMPLE_TOL)
        assert coef is not None and intercept is not None and alpha is not None
        if not solved and problem.hard:  # rows that overlap in a sample overlap in the whole
            hint = 0.0 * data.y
            hint[index] = alpha
            problem.refuse_if_infeasible(hint)
        start = Point(coef, intercept - float(data.columns.origin @ coef))
        level = typical_multiplier(sample, alpha)
        del rows, sample

    size = int(7 * math.sqrt(data.n * data.d))
    copied = 8 * data.rows.entries * size / data.n
    in_place = data.rows.resident() is not None
    if start is None or 2 * size > data.n or (in_place and copied > _copy_allowance(problem)):
        run.enter("lagrangian")
        return lagrangian(problem, run, start, tol, level)

    def inner(small: HingeProblem, point: Point) -> tuple[Point, bool]:
        run.enter("lagrangian")
        return lagrangian(small, run, point, tol, level)

    return screened(problem, run, start, size, inner, tol)


def _copy_allowance(problem: HingeProblem) -> float:
    X = problem.data.X
    return float(max(FREE_COPY_BYTES, problem.data.rows.entries * X.dtype.itemsize / 8))


def linear_svm(problem: HingeProblem, run: Run, start: Point | None) -> None:
    for tol in (run.tol, run.tol / 100):
        point, _ = estimate(problem, run, start, min(tol, 5e-5))
        run.offer(point._replace(intercept=None))
        if run.finished:
            return
        run.check_feasibility()
        start = point
