"""The CVXPY route: compile the explicit program to a named solver, judge its answer, and polish."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dualgap.problems.judge import judge
from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.problems.spaces.linear import LinearSpace
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.cvxpy_lock import exclusive
from dualgap.solvers import routing
from dualgap.solvers.core.run import Method, Report, Run
from dualgap.solvers.via_cvxpy import backends
from dualgap.solvers.via_cvxpy.polish import polish
from dualgap.solvers.via_cvxpy.screening import screened_size, solve_screened
from dualgap.solvers.via_cvxpy.zeros import sparsified

_MOST_ENTRIES = 5e7  # of X, in a program; CVXPY needs over 100 bytes for each
_MOST_SCREENED_KERNEL = 30_000


@dataclass(frozen=True)
class CvxpyRoute:
    solver: str
    form: str
    screen: bool = True
    polish: bool = True
    options: dict[str, Any] = field(default_factory=dict)

    def method(self, problem: Problem) -> Method:
        size = screened_size(problem) if self.screen else None
        _refuse_if_too_large(problem, size)
        whole = Method(f"cvxpy:{self.solver}", self._solve)
        if size is None:
            return whole
        return Method("screen", lambda _, run, start: solve_screened(run, start, size, whole))

    def _solve(self, problem: Problem, run: Run, start: Point | None) -> Report:
        centred, centre = _centred(problem)
        polished = self.polish and routing.serves(problem)
        with exclusive():
            program = centred.program(self.form)
            outcome = backends.call(
                program.problem, self.solver, problem.cone, run, polished, self.options
            )
            point = program.read() if outcome.filled else None
        report = Report(
            f"{self.solver} ended with {outcome.status}. {self._cure(outcome)}",
            reported_objective=outcome.objective,
            compile_seconds=outcome.compile_seconds,
            rows_seen=problem.data.n,
        )
        if point is None or not _is_finite(point):
            return report
        if point.coef is not None and point.intercept is not None:
            point = point._replace(intercept=point.intercept - centre @ point.coef)
        elif problem.space.explicit:  # the dual's b is for the centred rows, so it is found again
            point = point._replace(intercept=None)
        verdict = run.offer(
            _with_exact_zeros(problem, sparsified(problem, point, run.tol), run.tol)
        )
        careful = backends.careful_settings(self.solver)
        if self.polish and not run.spent and polish(run):
            report = report._replace(trouble=run.report.trouble)
        elif self.polish and careful and not (run.finished or self.options):
            replace(self, options=careful)._solve(problem, run, start)  # nothing native can finish
        return report._replace(unpolished_gap=verdict.certificate.gap)

    def _cure(self, outcome: backends.Outcome) -> str:
        if self.solver == "scip":
            return "It gives no multipliers, so allow polish=True, or use another solver."
        if outcome.filled and not self.polish:
            return "Tighten its settings, or allow polish=True."
        return "Use another solver."


def _is_finite(point: Point) -> bool:
    parts = (point.coef, point.intercept, point.beta)
    return all(np.isfinite(part).all() for part in parts if part is not None)


def _with_exact_zeros(problem: Problem, point: Point, tol: float) -> Point:
    """Interior-point solvers leave a small β on rows that are clearly outside the margin."""
    point, qp = problem.with_best_intercept(point), problem.box_qp
    if qp is None or point.beta is None or (qp.q is not None and problem.loss.targets == "numbers"):
        return point
    verdict = judge(problem, point, tol)
    residual = qp.p - (verdict.scores + verdict.shift)
    # β = 0 is optimal for a row whose residual is between these two.
    above = np.where(qp.high > 0, qp.epsilon - residual, np.inf)
    below = np.where(qp.low < 0, qp.epsilon + residual, np.inf)
    unit = 1.0 if problem.loss.targets == "two classes" else float(np.abs(residual).mean())
    size = np.abs(verdict.beta)
    spurious = np.minimum(above, below) > unit * np.maximum(1e-7, size / (size.max() + 1e-300))
    tidier = verdict.point(problem)._replace(beta=verdict.beta * ~spurious, prices=None)
    return problem.with_best_intercept(tidier._replace(subgradient=point.subgradient))


def _refuse_if_too_large(problem: Problem, size: int | None) -> None:
    rows, classes = problem.data.rows, math.prod(problem.data.class_shape)
    if not problem.space.explicit:
        if size is not None and rows.n > _MOST_SCREENED_KERNEL:
            raise ValueError(
                f"A kernel on {rows.n:,} rows ({8e-9 * rows.n**2:,.0f} GB) is too large for CVXPY, "
                f'whose limit here is {_MOST_SCREENED_KERNEL:,} rows. Use solver="native".'
            )
        return
    entries = classes * (rows.entries + 10 * rows.n) * (size or rows.n) / rows.n
    if entries > _MOST_ENTRIES:
        each = f" for each of {classes:,} classes" if classes > 1 else ""
        raise ValueError(
            f"CVXPY would be sent {size or rows.n:,} rows of {rows.d:,} columns{each}, needing "
            f"about {entries * 2e-7:,.0f} GB; the limit is {_MOST_ENTRIES * 2e-7:.0f} GB. Use "
            'solver="native" if the problem has one, or else fewer rows.'
        )


def _centred(problem: Problem) -> tuple[Problem, Array]:
    """The same problem about the columns' mean, where solvers fail far less, and that mean."""
    data = problem.data
    movable = problem.space.explicit and data.fit_intercept and not problem.balance
    if not movable or problem.constraints:
        return problem, np.zeros(data.d)
    X, centre = data.rows.in_memory(), data.columns.origin
    if not data.rows.sparse:
        mean = X.mean(axis=0, dtype=np.float64)
        X, centre = X - mean, centre + mean
    return problem.on(LinearSpace(data.with_columns(X, may_shift=False))), centre
