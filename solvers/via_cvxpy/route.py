"""The CVXPY route: screen, compile the explicit program to a named solver, judge, polish."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dualgap.problems.certificate.judge import Point, judge
from dualgap.problems.formulations.hinge import HingeProblem
from dualgap.problems.problem import Problem
from dualgap.problems.spaces.linear import LinearSpace
from dualgap.problems.support.cvxpy_lock import exclusive
from dualgap.solvers import routing as native
from dualgap.solvers.core.run import Run
from dualgap.solvers.semismooth.linear_svm import estimate
from dualgap.solvers.semismooth.working_set import screened
from dualgap.solvers.via_cvxpy import backends
from dualgap.solvers.via_cvxpy.finishing import finish, tidied

_MOST_ENTRIES = 5e7  # of X, in a program; CVXPY needs over 100 bytes for each
_MOST_SCREENED_KERNEL = 30_000


@dataclass(frozen=True)
class CvxpyRoute:
    solver: str
    form: str
    screen: bool = True
    polish: bool = True
    options: dict[str, Any] = field(default_factory=dict)

    def __call__(self, problem: Problem, run: Run, start: Point | None) -> None:
        size = screened_size(problem) if self.screen else None
        _refuse_if_too_large(problem, size)
        if isinstance(problem, HingeProblem) and size is not None:
            self._screened(problem, run, start, size)
        else:
            self._whole(problem, run)

    def _whole(self, problem: Problem, run: Run) -> None:
        run.enter(f"cvxpy:{self.solver}")
        centred, centre = _centred(problem)
        with exclusive():
            program = centred.program(self.form)
            outcome = backends.call(
                program.problem, self.solver, problem.cone, run, self.polish, self.options
            )
            point = program.read() if outcome.filled else None
        run.trouble = f"{self.solver} ended with {outcome.status}"
        run.reported = outcome.objective
        if point is None or not all(np.isfinite(part).all() for part in point if part is not None):
            return
        if point.coef is not None and point.intercept is not None:
            point = point._replace(intercept=point.intercept - np.dot(centre, point.coef))
        verdict = run.offer(tidied(problem, point))
        run.unpolished_gap = verdict.certificate.gap
        if self.polish and not run.spent and native.serves(problem):
            finish(problem, run, verdict)

    def _screened(self, problem: HingeProblem, run: Run, start: Point | None, size: int) -> None:
        run.enter("screen")
        with run.within(problem, 1e-3) as rough:
            rough.route = []
            start = _rough(problem, rough, start)

        def inner(small: HingeProblem, guess: Point) -> tuple[Point, bool]:
            with run.within(small, run.tol / 4) as part:
                if not part.spent:
                    self._whole(small, part)
            if part.best is None:
                return small.point_of(judge(small, guess)), False
            return small.point_of(part.best), part.best.certificate.proves(1e-2)

        point, _ = screened(problem, run, start, size, inner, run.tol)
        run.offer(problem.with_best_intercept(point))
        if run.spent and not run.certified:
            run.offer(problem.with_best_intercept(start))


def _rough(problem: HingeProblem, run: Run, start: Point | None) -> Point:
    """A complete point within `run.tol`, from which to screen."""
    if problem.space.explicit and problem.data.d <= 1000:
        return estimate(problem, run, start, run.tol)[0]
    native.solve(problem, run, start, 1024)
    return run.best_point() or problem.origin()


def screened_size(problem: Problem) -> int | None:
    """How many rows a solver would be shown at first, or None if screening would not pay."""
    n, d = problem.data.n, problem.data.d
    if not problem.screenable:
        return None
    size = int(100 + 3 * d + math.sqrt(n)) if problem.space.explicit else max(500, n // 10)
    return size if n > max(2 * size, 1000) else None


def _refuse_if_too_large(problem: Problem, size: int | None) -> None:
    rows = problem.data.rows
    if not problem.space.explicit:
        if size is not None and rows.n > _MOST_SCREENED_KERNEL:
            raise ValueError(
                f"A kernel on {rows.n:,} rows ({8e-9 * rows.n**2:,.0f} GB) is too large for CVXPY, "
                f'whose limit here is {_MOST_SCREENED_KERNEL:,} rows. Use solver="native".'
            )
    elif (entries := (rows.entries + 10 * rows.n) * (size or rows.n) / rows.n) > _MOST_ENTRIES:
        raise ValueError(
            f"CVXPY would be sent {size or rows.n:,} rows of {rows.d:,} columns, needing about "
            f'{entries * 2e-7:,.0f} GB; the limit is {_MOST_ENTRIES * 2e-7:.0f} GB. Use solver="native".'
        )


def _centred(problem: Problem) -> tuple[Problem, Any]:
    """The same problem about the columns' mean, where solvers fail far less, and that mean."""
    data = problem.data
    if not (problem.space.explicit and data.fit_intercept) or problem.constraints:
        return problem, np.zeros(data.d)
    X, centre = data.rows.in_memory(), data.columns.origin
    if not data.rows.sparse:
        mean = X.mean(axis=0, dtype=np.float64)
        X, centre = X - mean, centre + mean
    return problem.on(LinearSpace(replace(data, X=X))), centre
