"""The route for a linear model with many rows: sample, screen, and solve what is left."""

import math

import numpy as np

from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.problems.repair.feasibility import refuse_if_infeasible
from dualgap.problems.spaces.linear import LinearSpace
from dualgap.problems.support.arrays import FREE_COPY_BYTES, WORTH_COMPILING
from dualgap.solvers.core.run import Run
from dualgap.solvers.core.sampling import leverage, stratified
from dualgap.solvers.semismooth.alm import lagrangian, without_proximal_term
from dualgap.solvers.semismooth.frank_wolfe import nearest_point
from dualgap.solvers.semismooth.pieces import Hint, typical_multiplier
from dualgap.solvers.semismooth.working_set import screened

_TALL, _FEWEST_TO_SAMPLE = 150, 4000  # rows per column, and rows, from which a sample repays itself
# The working set, over the rows that a sample's model misplaces. An ample one is seldom revised.
_NARROWEST, _AMPLE = 2.2, 4.0
_WORTH_SCREENING = 1 / 8  # the largest share of the rows that is faster copied than left in place
_SAMPLE_TOL = 0.05
_LOOSEST_TOL = 5e-5  # at which the last rounds are still exact, so that β gives a bound
# A constrained hard margin must be met almost exactly, as rescaling could break a constraint.
_CONSTRAINED_HARD_TOL = 2e-8


def solve(problem: Problem, run: Run, start: Point | None) -> None:
    """Offer the run an optimum of any box QP under a ridge."""
    if not problem.piecewise_linear:
        without_proximal_term(problem, run, start)
        return
    first = run.tol
    if problem.hard and problem.constraints:
        first = min(first, _CONSTRAINED_HARD_TOL)
    for tol in (first, first / 100):
        point, _ = estimate(problem, run, start, min(tol, _LOOSEST_TOL), sure=tol < first)
        run.offer(problem.with_best_intercept(point))
        if run.finished:
            return
        run.check_feasibility()
        start = point


def estimate(
    problem: Problem,
    run: Run,
    start: Point | None,
    tol: float,
    sure: bool = False,
) -> tuple[Point, bool]:
    """A point within `tol` by the solver's own reckoning, and whether it got there.

    `sure` is as for `screened`.
    """
    data, hint = problem.data, None
    sample_size = min(data.n / 10, data.rows.most_gathered)
    in_place = data.rows.resident() is not None
    if start is not None and start.coef is None:
        start = None
    if start is None and in_place and _suits_frank_wolfe(problem):
        point, gap = nearest_point(problem, run, tol / 2)
        if gap <= tol / 2:
            return point, True
        start = point if gap <= _SAMPLE_TOL else None
    if start is None and data.n >= max(_TALL * data.d, _FEWEST_TO_SAMPLE):
        start, hint = _from_a_sample(problem, run, sample_size)
    elif start is None and in_place and _suits_sweeps(problem):
        start, hint = _from_sweeps(problem)

    def inner(small: Problem, point: Point | None) -> tuple[Point, bool]:
        return lagrangian(small, run, point, tol, hint)

    # A sample of m rows misplaces about n√(d/m) of them.
    misplaced = data.n * math.sqrt(data.d / sample_size)
    size = int(_NARROWEST * misplaced)
    most = _most_to_copy(problem) if in_place else data.n / 2
    if start is None or size > most or (in_place and size > _WORTH_SCREENING * data.n):
        return inner(problem, start)
    if in_place:
        size = max(size, int(min(_AMPLE * misplaced, _within_the_certificates_memory(problem))))
    sure = sure or data.columns.has_rare_values
    return screened(problem, run, start, size, inner, tol, sure)


def _most_to_copy(problem: Problem) -> float:
    """How many rows fit in an eighth of the memory that X takes."""
    data = problem.data
    allowed = max(FREE_COPY_BYTES, data.rows.entries * data.X.dtype.itemsize / 8)
    return float(data.n * allowed / (8 * data.rows.entries + 1))


def _within_the_certificates_memory(problem: Problem) -> float:
    """Rows. The certificate takes about 5 numbers a row, and a working row 25 and two copies."""
    rows = problem.data.rows
    return 5 * rows.n / (25 + 2 * rows.entries / rows.n)


def _from_a_sample(problem: Problem, run: Run, size: float) -> tuple[Point, Hint]:
    data = problem.data
    lengths = leverage(data, 0.0 if problem.hard else 1 / problem.cost.sum())
    index, weights = stratified(data, size, lengths)
    offset = None if data.offset is None else data.offset[index]
    rows = data.stand_in(data.rows.take_compactly(index), data.y[index], weights, offset)
    sample = problem.on(LinearSpace(rows))
    (coef, intercept, beta, *_), solved = estimate(sample, run, None, _SAMPLE_TOL)
    assert coef is not None and intercept is not None and beta is not None
    if not solved and problem.hard:  # rows that overlap in a sample overlap in the whole
        refuse_if_infeasible(problem, np.bincount(index, np.abs(beta), data.n))
    hint = Hint(typical_multiplier(sample, beta), data.n * math.sqrt(data.d / size) / 3)
    return Point(coef, intercept - float(data.columns.origin @ coef)), hint


def _suits_frank_wolfe(problem: Problem) -> bool:
    return bool(problem.balance) and problem.plain_ridge and not problem.constraints


def _suits_sweeps(problem: Problem) -> bool:
    data = problem.data
    if problem.constraints or not problem.plain_ridge or problem.loss.targets != "two classes":
        return False
    return data.rows.entries >= WORTH_COMPILING and 20 <= data.d <= data.n / 20


def _from_sweeps(problem: Problem) -> tuple[Point, Hint]:
    """Cheaper than the first Newton steps, in which every row is in the Hessian."""
    from dualgap.solvers.dual_cd.piecewise import rough_point

    point, level, data = rough_point(problem), problem.C, problem.data
    assert point.beta is not None
    if problem.hard or np.count_nonzero(data.y * problem.space.scores(point) < 0) < data.d / 2:
        level = min(level, 4 * typical_multiplier(problem, point.beta))  # C will hardly bind
    return point._replace(beta=None), Hint(level, 4 * data.d)
