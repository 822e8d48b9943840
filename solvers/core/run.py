"""The state of one solve: its limits, its progress, and the best verdict so far."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from dualgap.problems.certificate.judge import Certificate, Point, Verdict, judge
from dualgap.problems.problem import Problem
from dualgap.problems.support import deadline
from dualgap.problems.support.arrays import Array

_QUIET_SECONDS = 1.0  # shorter solves show no progress bar


class Run:
    """Solvers offer points to it, and go on until it is `finished`."""

    def __init__(
        self,
        problem: Problem,
        tol: float,
        time_limit: float | None = None,
        max_iter: int | None = None,
        verbose: bool = False,
        parent: "Run | None" = None,
    ) -> None:
        self.problem, self.tol, self.max_iter = problem, tol, max_iter
        self.started = time.perf_counter()
        self.deadline = self.started + (math.inf if time_limit is None else time_limit)
        self.iterations = 0
        self.route: list[str] = []
        self.best: Verdict | None = None
        self.history: Array | None = None
        self.reported: float | None = None  # the objective that an outside solver claimed
        self.unpolished_gap: float | None = None
        self.trouble: str | None = None  # what a solver said when it fell short
        self.rounding = 0.0  # the largest that any offer had
        self._verbose, self._parent = verbose, parent
        self._bar: Any = None
        self._feasibility_checked = False

    def enter(self, step: str) -> None:
        if step not in self.route:
            self.route.append(step)

    def offer(self, point: Point) -> Verdict:
        """Judge a point, and keep it if it is the best so far."""
        verdict = judge(self.problem, point)
        if self.best is None or self._improves(verdict.certificate, self.best.certificate):
            self.best = verdict
        self.rounding = max(self.rounding, verdict.certificate.rounding)
        self.advance(0, verdict.certificate.gap)
        return verdict

    def _improves(self, new: Certificate, old: Certificate) -> bool:
        """A proof beats none. Short of one, a clearly better model wins, then a better bound."""
        if new.proves(self.tol) or old.proves(self.tol):
            return new.proves(self.tol)
        if math.isnan(old.primal) or new.primal < old.primal * (1 - self.tol):
            return True
        if not new.primal <= old.primal * (1 + self.tol):
            return False
        return new.bound < old.bound if math.isfinite(new.primal) else new.dual > old.dual

    def best_point(self) -> Point | None:
        return None if self.best is None else self.problem.point_of(self.best)

    def check_feasibility(self) -> None:
        """If no feasible model has turned up, look once for a proof that there is none."""
        feasible = self.best is not None and math.isfinite(self.best.certificate.primal)
        if feasible or self._feasibility_checked or self.seconds_left <= 0:
            return
        self._feasibility_checked = True
        self.problem.refuse_if_infeasible(
            np.zeros(self.problem.data.n) if self.best is None else self.best.alpha
        )

    @contextmanager
    def as_step(self, step: str) -> Iterator[None]:
        """Name all that runs inside as one step of the route."""
        self.enter(step)
        known = len(self.route)
        yield
        del self.route[known:]

    @contextmanager
    def within(self, problem: Problem, tol: float) -> Iterator["Run"]:
        """A run on a smaller problem, which shares this one's limits and route."""
        inner = Run(problem, tol, parent=self)
        inner._feasibility_checked = True  # a witness must be in the whole problem's rows
        inner.deadline, inner.route = self.deadline, self.route
        inner.max_iter = None if self.max_iter is None else self.iterations_left
        yield inner
        self.trouble, self.reported = inner.trouble, inner.reported
        self.deadline = inner.deadline
        self.unpolished_gap = inner.unpolished_gap

    @property
    def certified(self) -> bool:
        return self.best is not None and self.best.certificate.proves(self.tol)

    @property
    def seconds_left(self) -> float:
        return min(self.deadline - time.perf_counter(), deadline.seconds_left())

    @property
    def iterations_left(self) -> int:
        return sys.maxsize if self.max_iter is None else max(self.max_iter - self.iterations, 0)

    @property
    def spent(self) -> bool:
        return self.seconds_left <= 0 or not self.iterations_left

    @property
    def finished(self) -> bool:
        return self.certified or self.spent

    def advance(self, iterations: int, gap: float | None = None) -> None:
        """Count iterations, and show the gap, which may be the solver's own estimate."""
        self.iterations += iterations
        if self._parent is not None:
            self._parent.advance(iterations, gap)
            return
        if self._bar is None:
            if not self._verbose and (
                time.perf_counter() - self.started < _QUIET_SECONDS or not _on_terminal()
            ):
                return
            from tqdm import tqdm

            layout = "dualgap {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
            self._bar = tqdm(total=1.0, bar_format=layout, leave=self._verbose, miniters=0)
        if gap is not None and 0 <= gap < math.inf:
            # The bar fills with the digits of accuracy gained.
            digits = math.log(max(gap, self.tol)) / math.log(min(self.tol, 0.5))
            self._bar.n = min(max(digits, 0.0), 1.0)
            step = self.route[-1] if self.route else "start"
            self._bar.set_postfix_str(f"{step}, iteration {self.iterations}, gap {gap:.1e}", False)
        self._bar.update(0)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def _on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


Method = Callable[[Any, Run, Point | None], None]  # (problem, run, starting point)
