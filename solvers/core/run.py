"""One solve: its limits, and the best verdict so far. Methods call it, and never assign to it."""

import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dualgap.problems.certificate.check import Certificate
from dualgap.problems.judge import Verdict, judge
from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.problems.repair.feasibility import refuse_if_infeasible
from dualgap.problems.support import compile_clock, deadline
from dualgap.problems.support.arrays import Array
from dualgap.solvers.core.progress import Progress

DEFAULT_MEMORY_MB = 1024.0


class Report(NamedTuple):
    """What a method has to say, besides the points that it offered."""

    trouble: str = ""  # why it fell short, with the cure, as whole sentences
    out_of_time: bool = False  # it stopped early, by a limit of its own or to leave time to certify
    out_of_iterations: bool = False  # it reached a limit of its own
    history: Array | None = None  # a baseline's objective after each update
    reported_objective: float | None = None  # what an outside solver claimed as optimal
    unpolished_gap: float | None = None  # the gap of an outside solver's own point
    compile_seconds: float | None = None  # in CVXPY, before its solver ran
    rows_seen: int | None = None  # by an outside solver


_NOTHING_TO_REPORT = Report()


@dataclass(frozen=True)
class Method:
    """A way to solve some problems. Its `name` appears in `route`, and `solver=` accepts it."""

    name: str
    solve: Callable[[Problem, "Run", Point | None], Report | None]  # the point is a start
    supports: Callable[[Problem], bool] = lambda problem: True
    cost: Callable[[Problem], float] = lambda problem: math.inf  # expected, as in `costs`
    # Offers a point to each of several runs at rising C, if it can share work between them.
    solve_path: Callable[[Sequence["Run"]], None] | None = None


class Run:
    """Methods offer points to it, and go on until it is `finished`.

    The time limit is the one in force: see `deadline.time_limited`.
    """

    def __init__(
        self,
        problem: Problem,
        tol: float,
        max_iter: int | None = None,
        memory_mb: float = DEFAULT_MEMORY_MB,
        progress: Progress | None = None,
        parent: "Run | None" = None,
    ) -> None:
        self.problem, self.tol, self.max_iter, self.memory_mb = problem, tol, max_iter, memory_mb
        self.iterations = 0
        self.seconds = 0.0  # spent in `timed`
        self.route: list[str] = [] if parent is None else parent.route
        self.best: Verdict | None = None
        self.rounding = 0.0  # the largest that any offer had
        self.report = (
            _NOTHING_TO_REPORT  # of the methods so far, the latest speaking for the trouble
        )
        self.allowance = math.inf  # the cost after which a method should give way to the next
        self._progress, self._parent = progress, parent
        self._feasibility_checked = parent is not None  # a witness must be in the caller's rows

    # For methods.

    def offer(self, point: Point, judged_on: Problem | None = None) -> Verdict:
        """Judge a point, and keep it if it is the best so far.

        `judged_on` is this same problem, in a space that holds some of its products ready.
        """
        assert judged_on is None or judged_on.data is self.problem.data
        verdict = judge(judged_on or self.problem, point, self.tol)
        self.keep(verdict)
        return verdict

    def keep(self, verdict: Verdict) -> None:
        if self.best is None or self._improves(verdict.certificate, self.best.certificate):
            self.best = verdict
        self.rounding = max(self.rounding, verdict.certificate.rounding)
        self.advance(0, verdict.certificate.gap)

    def _improves(self, new: Certificate, old: Certificate) -> bool:
        """A proof beats none. Short of one, a clearly better model wins, then a better bound."""
        if new.proves(self.tol) or old.proves(self.tol):
            return new.proves(self.tol)
        if math.isnan(old.primal) or old.primal == math.inf > new.primal:
            return True
        if abs(new.primal - old.primal) > self.tol * abs(old.primal) or math.isnan(new.primal):
            return new.primal < old.primal
        return new.bound < old.bound if math.isfinite(new.primal) else new.dual > old.dual

    def best_point(self) -> Point | None:
        return None if self.best is None else self.best.point(self.problem)

    def advance(self, iterations: int, gap: float | None = None) -> None:
        """Count iterations, and show the gap, which may be the method's own estimate."""
        self.iterations += iterations
        if self._parent is not None:
            self._parent.advance(iterations, gap)
        elif self._progress is not None:
            self._progress.show(self.route[-1] if self.route else "start", self.iterations, gap)

    def enter(self, step: str) -> None:
        """Name a step of the route."""
        if step not in self.route:
            self.route.append(step)

    def within(self, problem: Problem, tol: float) -> "Run":
        """A run on a smaller problem, which shares this one's limits and route."""
        most = None if self.max_iter is None else self.iterations_left
        return Run(problem, tol, most, self.memory_mb, parent=self)

    def check_feasibility(self) -> None:
        """If no feasible model has turned up, look once for a proof that there is none."""
        feasible = self.best is not None and math.isfinite(self.best.certificate.primal)
        if feasible or self._feasibility_checked or self.seconds_left <= 0:
            return
        self._feasibility_checked = True
        hint = np.zeros(self.problem.data.n) if self.best is None else np.abs(self.best.beta)
        refuse_if_infeasible(self.problem, hint)

    @property
    def certified(self) -> bool:
        return self.best is not None and self.best.certificate.proves(self.tol)

    @property
    def seconds_left(self) -> float:
        return 0.0 if self.report.out_of_time else deadline.seconds_left()

    @property
    def iterations_left(self) -> int:
        return sys.maxsize if self.max_iter is None else max(self.max_iter - self.iterations, 0)

    @property
    def spent(self) -> bool:
        return self.seconds_left <= 0 or not self.iterations_left

    @property
    def finished(self) -> bool:
        return self.certified or self.spent

    # For whatever runs methods.

    def apply(self, method: Method, start: Point | None, allowance: float = math.inf) -> None:
        """Run a method under its name, and take its report."""
        self.enter(method.name)
        outer, self.allowance = self.allowance, allowance
        report = method.solve(self.problem, self, start) or _NOTHING_TO_REPORT
        self.allowance = outer
        if report is not self.report:
            said = {name: value for name, value in report._asdict().items() if value is not None}
            said["out_of_time"] |= self.report.out_of_time
            self.report = self.report._replace(**said)
        self.check_feasibility()

    @contextmanager
    def as_step(self, step: str) -> Iterator[None]:
        """Name all that runs inside as one step of the route."""
        self.enter(step)
        known = len(self.route)
        yield
        del self.route[known:]

    @contextmanager
    def timed(self) -> Iterator[None]:
        started = time.perf_counter() - compile_clock.seconds()
        yield
        self.seconds += max(time.perf_counter() - compile_clock.seconds() - started, 0.0)
