"""The native route for linear SVMs with many rows: sample, screen, and solve what is left."""

import math

import numpy as np

from dualgap.problems.points import Point
from dualgap.problems.formulations.hinge import HingeProblem
from dualgap.problems.spaces.linear import LinearSpace
from dualgap.problems.support.arrays import FREE_COPY_BYTES, WORTH_COMPILING
from dualgap.solvers.core.run import Run
from dualgap.solvers.core.sampling import leverage, stratified
from dualgap.solvers.semismooth.working_set import Hint, screened

_SAMPLE_TOL = 0.05


def estimate(
    problem: HingeProblem, run: Run, start: Point | None, tol: float
) -> tuple[Point, bool]:
    """A point within `tol` by the solver's own reckoning, and whether it got there."""
    from dualgap.solvers.semismooth.alm import lagrangian

    data, hint = problem.data, None
    sample_size = min(data.n / 10, data.rows.most_gathered)
    in_place = data.rows.resident() is not None
    sweepable = in_place and data.rows.entries >= WORTH_COMPILING and not problem.constraints
    if start is None and data.n >= max(150 * data.d, 4000):
        start, hint = _from_a_sample(problem, run, sample_size)
    elif start is None and sweepable and 20 <= data.d <= data.n / 20:
        start, hint = _from_sweeps(problem)

    # A sample of m rows misplaces about n√(d/m) of them.
    size = int(2.2 * data.n * math.sqrt(data.d / sample_size))
    copied = 8 * data.rows.entries * size / data.n
    if (
        start is None
        or (8 * size > data.n and in_place)
        or 2 * size > data.n
        or (in_place and copied > _copy_allowance(problem))
    ):
        run.enter("lagrangian")
        return lagrangian(problem, run, start, tol, hint)

    def inner(small: HingeProblem, point: Point) -> tuple[Point, bool]:
        run.enter("lagrangian")
        return lagrangian(small, run, point, tol, hint)

    return screened(problem, run, start, size, inner, tol)


def _from_a_sample(problem: HingeProblem, run: Run, size: float) -> tuple[Point, Hint]:
    data = problem.data
    index, weights = stratified(data, size, leverage(data, 1 / problem.cost.sum()))
    rows = data.part(data.rows.take_compactly(index), data.y[index], weights)
    sample = problem.on(LinearSpace(rows))
    (coef, intercept, alpha, *_), solved = estimate(sample, run, None, _SAMPLE_TOL)
    assert coef is not None and intercept is not None and alpha is not None
    if not solved and problem.hard:  # rows that overlap in a sample overlap in the whole
        problem.refuse_if_infeasible(np.bincount(index, alpha, data.n))
    hint = Hint(sample.typical_multiplier(alpha), data.n * math.sqrt(data.d / size) / 3)
    return Point(coef, intercept - float(data.columns.origin @ coef)), hint


def _from_sweeps(problem: HingeProblem) -> tuple[Point, Hint]:
    """Cheaper than the first Newton steps, in which every row is in the Hessian."""
    from dualgap.solvers.dual_cd.solver import rough_point

    point, level = rough_point(problem), problem.C
    assert point.alpha is not None
    if problem.hard or np.count_nonzero(problem.space.margins(point) < 0) < problem.data.d / 2:
        level = min(level, 4 * problem.typical_multiplier(point.alpha))  # C will hardly bind
    return point._replace(alpha=None), Hint(level, 4 * problem.data.d)


def _copy_allowance(problem: HingeProblem) -> float:
    X = problem.data.X
    return float(max(FREE_COPY_BYTES, problem.data.rows.entries * X.dtype.itemsize / 8))


def linear_svm(problem: HingeProblem, run: Run, start: Point | None) -> None:
    # A constrained hard margin must be met almost exactly, as rescaling could break a constraint.
    first = min(run.tol, 2e-8) if problem.hard and problem.constraints else run.tol
    for tol in (first, first / 100):
        point, _ = estimate(problem, run, start, min(tol, 5e-5))
        run.offer(problem.with_best_intercept(point))
        if run.finished:
            return
        run.check_feasibility()
        start = point
