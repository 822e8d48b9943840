"""A path of smooth fits, which share copied columns, Hessians and passes over X.

Each start continues the line through the last two answers. Each working set is predicted, in the
manner of glmnet's strong rules (Tibshirani and others, 2012), and checked afterwards.
"""

import math
from collections.abc import Sequence

import numpy as np

from dualgap.problems.judge import judge_together
from dualgap.problems.points import Point
from dualgap.problems.support.arrays import Array
from dualgap.solvers.core.run import Run
from dualgap.solvers.proximal.columns import WORTH_ROUNDING
from dualgap.solvers.proximal.losses import smooth_loss
from dualgap.solvers.proximal.newton import Iterate
from dualgap.solvers.proximal.solver import SHARE, certify, started
from dualgap.solvers.proximal.working_sets import FEW_ENTRIES, settle

_SHORT_STEP = 1.5  # the largest ratio between values of C over which a fit is predicted
_WATCHED = 0.55  # a block with less saturation is left unread, until C has grown by
_UNWATCHED_GROWTH = 1.5  # this factor
_BATCH = 25  # fits that are certified together
_BATCH_ENTRIES = 1 << 22  # the most in the products of one batch
_NEARLY_SATURATED = 0.98  # such blocks enter along with any that was missed


def solve_path(runs: Sequence[Run]) -> None:
    with runs[0].timed():
        path = _Path(started(runs[0], smooth_loss(runs[0].problem), None))
    data = runs[0].problem.data
    size = min(_BATCH, 1 + _BATCH_ENTRIES // ((data.n + data.d) * len(path.iterate.scores)))
    for first in range(0, len(runs), size):
        batch, points = [], []
        for run in runs[first : first + size]:
            if not run.spent:
                with run.timed():
                    run.enter("proximal-newton")
                    points.append(path.advance(run))
                batch.append(run)
        if batch:
            _certify_together(path.iterate, batch, points)


def _certify_together(iterate: Iterate, runs: list[Run], points: list[Point]) -> None:
    with runs[-1].timed():
        verdicts = judge_together([run.problem for run in runs], points, runs[0].tol)
    for run, point, verdict in zip(runs, points, verdicts, strict=True):
        run.keep(verdict)
        if not run.finished:
            with run.timed():
                assert point.coef is not None
                iterate.loss = smooth_loss(run.problem)
                iterate.start_at(point.coef, point.intercept)
                certify(iterate, run)


class _Path:
    def __init__(self, iterate: Iterate) -> None:
        self.iterate, self.past = iterate, list[tuple[float, Array]]()
        rows = iterate.store.rows
        self.reads_all = not rows.sparse and rows.entries >= WORTH_ROUNDING
        self.watched, self.watched_at = iterate.all, 0.0
        # Of the watched entries at the last C, and how much that had risen since the one before.
        self.saturation = self.rise = np.zeros(len(iterate.all))
        self.latest = np.zeros(len(iterate.all))  # every entry's saturation, as last read

    def advance(self, run: Run) -> Point:
        """The fit at the run's C, which is larger than the last."""
        iterate, C, loss = self.iterate, run.problem.C, smooth_loss(run.problem)
        tol, whole = SHARE * run.tol, len(iterate.all) <= FEW_ENTRIES
        if self.past and C <= _SHORT_STEP * self.past[-1][0]:
            iterate.move_to(self._extrapolated(C), loss)
            if not (whole or iterate.chosen.all()):
                self._predict(C / self.past[-1][0] - 1)
            iterate.minimise(tol, run)
        else:
            iterate.move_to(self.past[-1][1].copy() if self.past else iterate.theta, loss)
            settle(iterate, run.problem, tol, run)
        while not (whole or iterate.chosen.all() or run.spent) and self._missed_any(C):
            iterate.minimise(tol, run)
        self.past = [*self.past[-1:], (C, iterate.theta.copy())]
        return iterate.point()

    def _extrapolated(self, C: float) -> Array:
        """Along a line in log C. A block that would pass zero stops there."""
        (first_C, first), (last_C, last) = self.past[0], self.past[-1]
        theta = last.copy()
        if first_C < last_C:
            moving = np.flatnonzero(self.iterate.all.block_sums(last != 0))
            entries, x = self.iterate.all[moving], last[moving]
            length = min(math.log(C / last_C) / math.log(last_C / first_C), _SHORT_STEP)
            new = x + length * (x - first[moving])
            theta[moving] = np.where((entries.block_sums(new * x) <= 0) & (entries.l1 > 0), 0, new)
        return theta

    def _predict(self, growth: float) -> None:
        """The present set is kept if it will do, and with it the Hessian."""
        rise = np.minimum(self.rise, 2 * growth)
        needed = self._with_support(self.saturation + rise + 0.15 * growth > 1)
        if (needed & ~self.iterate.chosen).any():
            self._work_on(self._with_support(self.saturation + 1.3 * rise + 0.3 * growth > 1))

    def _work_on(self, chosen: Array) -> None:
        """Where few entries would be left out, taking them too spares all further screening."""
        left_out = len(chosen) - np.count_nonzero(chosen)
        self.iterate.work_on(chosen if left_out > FEW_ENTRIES else np.ones_like(chosen))

    def _with_support(self, among_watched: Array) -> Array:
        chosen = self.iterate.all.block_sums(self.iterate.theta != 0) > 0
        chosen[self.watched.index[among_watched]] = True
        return chosen

    def _missed_any(self, C: float) -> bool:
        """Read the saturations at the new β, and take in any block that should have moved."""
        iterate, entries = self.iterate, self.iterate.all
        if self.reads_all or C > _UNWATCHED_GROWTH * self.watched_at:
            saturation = entries.saturation(entries.flat(iterate.store.overestimate(iterate.beta)))
            before, self.latest = self.latest, saturation
            if not self.reads_all:
                self.watched, self.watched_at = entries[np.flatnonzero(saturation > _WATCHED)], C
                saturation, before = saturation[self.watched.index], before[self.watched.index]
        else:
            v = iterate.store.design(self.watched).transposed_times(iterate.beta)
            saturation, before = self.watched.saturation(v), self.saturation
            self.latest[self.watched.index] = saturation
        self.saturation, self.rise = saturation, np.fmax(saturation - before, 0)
        if iterate.chosen[self.watched.index[saturation > 1]].all():
            return False
        self._work_on(iterate.chosen | self._with_support(saturation > _NEARLY_SATURATED))
        return True
