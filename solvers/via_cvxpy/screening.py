"""Shows an outside solver only the rows near a corner of a piecewise linear loss."""

import math

from dualgap.problems.judge import judge
from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.solvers import routing
from dualgap.solvers.core.run import Method, Report, Run
from dualgap.solvers.semismooth.methods import LAGRANGIAN
from dualgap.solvers.tidy import tidy

_ROUGH_TOL = 1e-3  # of the start, which only has to sort the rows
_USABLE_GAP = 1e-2  # a restricted problem's, for its answer to say which rows are misplaced
_MOST_ESTIMATED_COLUMNS = 1000  # beyond this another native method is likely to be cheaper


def screened_size(problem: Problem) -> int | None:
    """How many rows a solver would be shown at first, or None if screening would not pay."""
    n, d = problem.data.n, problem.data.d
    size = int(100 + 3 * d + math.sqrt(n)) if problem.space.explicit else max(500, n // 10)
    if n <= max(2 * size, 1000) or not problem.piecewise_linear or problem.penalty.ridge is None:
        return None
    return size if routing.serves(problem) else None


def solve_screened(run: Run, start: Point | None, size: int, whole: Method) -> Report:
    """`whole` solves each restricted problem. The report is that of the last."""
    from dualgap.solvers.semismooth.working_set import screened

    problem, report = run.problem, Report()
    with run.as_step("screen"):
        start = _rough(run.within(problem, _ROUGH_TOL), start)

    def inner(small: Problem, guess: Point) -> tuple[Point, bool]:
        nonlocal report
        # Where the optimum may be 0 the gap's scale has a floor, which merging rows can raise.
        floor, own_floor = problem.gap_scale(0.0, False), small.gap_scale(0.0, False)
        part = run.within(
            small, run.tol / 4 * (floor / own_floor if 0 < floor < own_floor else 1.0)
        )
        if not part.spent:
            part.apply(whole, None)
            tidy(part)  # noise in a w that is 0 would put half the rows on the wrong side
            report = part.report
        if part.best is None:
            return judge(small, guess, part.tol).point(small), False
        return part.best.point(small), part.best.certificate.proves(_USABLE_GAP)

    point, _ = screened(problem, run, start, size, inner, run.tol, sure=True)
    run.offer(problem.with_best_intercept(point))
    if run.spent and not run.certified:
        run.offer(problem.with_best_intercept(start))
    return report


def _rough(run: Run, start: Point | None) -> Point:
    """A complete point within `run.tol`, from which to screen."""
    problem = run.problem
    if problem.data.d <= _MOST_ESTIMATED_COLUMNS and LAGRANGIAN.supports(problem):
        from dualgap.solvers.semismooth.linear import estimate

        return estimate(problem, run, start, run.tol)[0]
    routing.solve_natively(run, start)
    return run.best_point() or problem.origin()
