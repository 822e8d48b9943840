"""Solves one problem at rising values of C, for paths and for the folds of a cross-validation."""

import math
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from dualgap.problems.kernels.tiles import DEAR_WORK
from dualgap.problems.problem import Problem
from dualgap.problems.spaces.kernel import KernelSpace
from dualgap.problems.support import arguments
from dualgap.solvers import routing
from dualgap.solvers.core.continuation import with_starts
from dualgap.solvers.core.ordering import plan
from dualgap.solvers.core.progress import Portion, Tally
from dualgap.solvers.core.run import DEFAULT_MEMORY_MB, Run
from dualgap.solvers.solve import checked_tol, require_problem, through_cvxpy
from dualgap.solvers.tidy import tidy

# Smaller problems are mostly Python, and their threads would only queue for the interpreter.
_THREADED_ROWS, _THREADED_ENTRIES, _THREADED_SMOOTH_ENTRIES = 2000, 2_000_000, 250_000


@dataclass(frozen=True)
class Limits:
    """The caller's settings, checked. `time_limit` is for all the fits, and `max_iter` for each."""

    tol: float = 1e-6
    threads: int | None = None
    memory_mb: float = DEFAULT_MEMORY_MB
    time_limit: float | None = None
    verbose: bool = False
    max_iter: int | None = None

    def __post_init__(self) -> None:
        checked_tol(self.tol)
        arguments.number("memory_mb", self.memory_mb)
        if self.threads is not None:
            arguments.count("threads", self.threads)
        if self.time_limit is not None:
            arguments.number("time_limit", self.time_limit, infinite=True)
        if self.max_iter is not None:
            arguments.count("max_iter", self.max_iter)

    def runs(self, problem: Problem, Cs: Iterable[float], tally: Tally, label: str) -> list[Run]:
        return [
            Run(
                problem.with_C(C),
                float(self.tol),
                self.max_iter,
                self.memory_mb,
                Portion(tally, f"{label}C={C:.3g}"),
            )
            for C in Cs
        ]


def require_C(problem: Any) -> None:
    """Check that a problem is still as it was built, and has a C to vary."""
    require_problem(problem)
    if not (problem.has_C and problem.loss.convex):
        raise ValueError(f"{problem!r} has no path in C. Use Logistic, SoftMarginSVM or KernelSVM.")
    problem.refresh()
    if problem.constraints:
        problem.constraints.refuse_if_contradictory()


def follow(chains: Sequence[Sequence[Run]]) -> None:
    """Solve each chain, which is one problem at rising C. Several must share a kernel's points.

    The method of choice may have a way with them all. What it leaves is solved singly. A run that
    time does not reach is left with no point.
    """
    finite = [run for chain in chains for run in chain if math.isfinite(run.problem.C)]
    if finite and not finite[0].spent:
        planned = plan(finite[len(finite) // 2].problem, routing.METHODS)
        if planned and (solve_path := planned[0][0].solve_path):
            solve_path(finite)
    for chain in chains:
        for run, start in with_starts(chain):
            if not run.finished:
                if routing.serves(run.problem):
                    routing.solve_natively(run, run.best_point() or start)
                else:
                    run.apply(through_cvxpy(run.problem, None, None, {}), None)
            tidy(run)


def gains_from_threads(problem: Problem) -> bool:
    """Whether two chains on this problem may run at once, and would be faster for it."""
    rows = problem.data.rows
    if not (rows.local and problem.space.threaded) or problem.constraints:
        return False
    if problem.loss.smoothness and rows.entries < _THREADED_SMOOTH_ENTRIES:
        return False
    large = rows.n >= _THREADED_ROWS or rows.entries >= _THREADED_ENTRIES
    return large and routing.serves(problem)


def has_dear_rows(space: KernelSpace) -> bool:
    """Whether one cache of kernel rows is worth more than a thread for each chain."""
    return space.points.work >= DEAR_WORK


def warn(message: str, stacklevel: int) -> None:
    from dualgap.solvers.results.warning import SolveWarning

    warnings.warn(message, SolveWarning, stacklevel=stacklevel + 1)
