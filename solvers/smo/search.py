"""Decomposition for the dual of a kernel machine, which does not need the whole kernel matrix.

Violators are solved among themselves by pair steps (Platt, Sequential minimal optimization, 1998),
and one tiled product then updates every slope. Once most rows are settled the rest become a smaller
problem, recursively, which is the shrinking of Joachims (Making large-scale SVM learning practical,
1999). The random working set, and stopping by the duality gap, are our own.
"""

import math
import time
from functools import cached_property

import numpy as np

from dualgap.problems.losses.base import BoxQP
from dualgap.problems.support.arrays import Array, smallest
from dualgap.solvers.core.run import Run
from dualgap.solvers.smo.cache import KernelRows, combine
from dualgap.solvers.smo.dual import Dual
from dualgap.solvers.smo.steps_jit import pair_steps, survey

_FRESH = 512  # new rows in a working set: enough for their kernel rows to be a fast matrix product
_WORTH_SHRINKING = 0.6  # the largest share of the rows that is split off as a smaller problem
_SHRUNK_GAIN = 50  # its gap falls this many times before the other rows are looked at again
_PROBES = 256  # settled rows on which the change in the slopes is measured
_REAL_GAIN = 3  # a fall in the gap by this factor shows that the search has not stalled
_BIAS = 0.03  # the power of its violation that weights a row's draw. See `_working_set`.


class Search:
    """Raises the dual until it converges, the run is spent, or the gap stalls for `stall_cost`."""

    def __init__(self, run: Run, qp: BoxQP, dual: Dual, stall_cost: float, last: bool) -> None:
        """If it is the `last`, no other search will start from its slopes."""
        self._last = last
        problem = run.problem
        self.run, self.has_intercept = run, qp.total is not None
        self.value = dual.value(qp)
        self._rescalable = problem.hard or (
            problem.loss.targets == "two classes" and qp.q is None and problem.data.offset is None
        )
        self._stall_cost, self._cost_since_gain, self._last_gain = stall_cost, 0.0, math.inf
        self._certificate_seconds, self._entry_seconds = 0.0, math.inf

    @cached_property
    def _random(self) -> np.random.Generator:
        return np.random.default_rng(0)

    @property
    def out_of_time(self) -> bool:
        """Whether what is left belongs to the certificate."""
        return self.run.seconds_left <= self._certificate_seconds

    @property
    def stopped(self) -> bool:
        return self.run.spent or self.out_of_time or self._cost_since_gain > self._stall_cost

    @property
    def longest_move(self) -> float:
        """Scaling a classifier up meets its margins at a cost of Σα, about twice the objective,
        for each unit of violation. So no row adds more than that to the gap, however large C is."""
        if not self._rescalable:
            return math.inf
        return 2 * self.value if self.value > 0 else 1.0

    def _gap(self, dual: Dual, violations: Array) -> float:
        """The gap at a good intercept: the median slope of the free rows, if there are any."""
        if self.has_intercept:
            above = dual.one_sided_slopes(upwards=True)
            free = above[dual.free]
            if len(free) > 2:
                dual.b = float(np.partition(free, len(free) // 2)[len(free) // 2])
            else:
                rising = above[dual.beta < dual.high]
                falling = dual.one_sided_slopes(upwards=False)[dual.beta > dual.low]
                if not (len(rising) and len(falling)):  # this β is the only feasible one
                    return 0.0
                dual.b = float(rising.max() + falling.min()) / 2
        return survey(
            dual.slopes, dual.beta, dual.low, dual.high, dual.q, dual.epsilon, dual.b,
            self.longest_move, violations,
        )  # fmt: skip

    def descend(self, rows: KernelRows, dual: Dual, tol: float, floor: float | None = None) -> None:
        """Go on until the gap on these rows is under `tol` of the objective.

        A subset of the problem's rows has a `floor`, which is a gap that is also small enough.
        """
        n = len(dual.beta)
        violations, recent, may_shrink = np.empty(n), np.zeros(0, np.intp), True
        moving = int(np.count_nonzero(dual.beta)) or n
        whole = rows.block(np.arange(n)) if rows.holds_whole(moving) else None
        while not self.stopped:
            gap, scale = self._gap(dual, violations), abs(self.value)
            if not gap > max(tol * scale, floor or 0.0):
                return
            if gap < self._last_gain / _REAL_GAIN:
                self._last_gain, self._cost_since_gain = gap, 0.0
            self.run.advance(1, min(gap / scale, 1.0) if scale else None)
            if whole is None and scale and may_shrink:
                active = _unsettled(violations)
                if len(active) < _WORTH_SHRINKING * n:
                    enough = max(floor or 0.0, gap / _SHRUNK_GAIN)
                    changed = self._descend_on(rows, dual, active, tol / 2, enough, violations)
                    may_shrink = changed and rows.taken_over  # a round here would empty the cache
                    continue
            may_shrink = True
            if whole is None:
                working = _working_set(dual, recent, self._random, rows.most_working // 2)
                change = self._pair_steps(rows.block(working), dual, working, reduction=0.1)
            else:
                working = np.arange(n)
                change = self._pair_steps(whole, dual, working, reduction=0.01)
            moved = np.flatnonzero(change)
            if not len(moved):
                return
            recent, change = working[moved], change[moved]
            dual.slopes[recent] -= dual.q[recent] * change
            if whole is not None:
                dual.slopes -= combine(whole, moved, change)
                continue
            began, evaluated = time.perf_counter(), rows.evaluated
            dual.slopes -= rows.times(recent, change)
            if floor is None and rows.evaluated > evaluated:
                self._note_speed((time.perf_counter() - began) / (rows.evaluated - evaluated), dual)

    def _note_speed(self, seconds_each: float, dual: Dual) -> None:
        """The best time for an entry is used, as one round may compile code or have few rows."""
        first = self._entry_seconds == math.inf
        self._entry_seconds = min(self._entry_seconds, seconds_each)
        if not first:
            entries = len(dual.beta) * np.count_nonzero(dual.beta)
            self._certificate_seconds = 2 * self._entry_seconds * entries  # they are in float64

    def _descend_on(
        self, rows: KernelRows, dual: Dual, active: Array, tol: float, floor: float,
        violations: Array,
    ) -> bool:  # fmt: skip
        """Solve the active rows alone, update the others' slopes, and say whether β changed."""
        part = dual[active]
        self.descend(rows.restrict(active), part, tol, floor)
        change = part.beta - dual.beta[active]
        drift = np.abs((part.slopes - part.b) - (dual.slopes[active] - dual.b)).max()
        shift = part.b - dual.b
        dual.beta[active], dual.slopes[active], dual.b = part.beta, part.slopes, part.b
        moved, rest = active[change != 0], np.delete(np.arange(len(dual.beta)), active)
        if not len(moved):
            return False
        change = change[change != 0]
        if self._last and rows.dear and rows.taken_over and len(rest) > 4 * _PROBES:
            # A row that is twice as far from moving as any slope has come can keep its residual.
            probe = rest[:: len(rest) // _PROBES]
            drift = max(drift, np.abs(rows.times(moved, change, probe) + shift).max())
            far = violations[rest] < -2 * drift
            dual.slopes[rest[far]] += shift
            rest = rest[~far]
        dual.slopes[rest] -= rows.times(moved, change, rest)
        return True

    def _pair_steps(self, K: Array, dual: Dual, working: Array, reduction: float) -> Array:
        """Cut the worst violation among the working rows by a factor, and return the change in β."""
        part, count = dual[working].smooth_piece(), len(working)
        if part.q.any():
            K = K + np.diag(part.q.astype(K.dtype))
        slopes = part.slopes - dual.b
        # Pair steps compare float32 squares, so K and the slopes are scaled, exactly, to about 1.
        curvature = _power_of_two(float(K.diagonal().max()))
        K = K if curvature == 1 else K / curvature
        unit = _power_of_two(float(np.abs(slopes).max()))
        after, stretch = (slopes / unit).astype(K.dtype), curvature / unit
        beta, low, high = stretch * part.beta, stretch * part.low, stretch * part.high
        if not self.has_intercept:  # a row at the origin with an open box takes up the imbalance
            K, after, beta = np.pad(K, (0, 1)), np.pad(after, (0, 1)), np.pad(beta, (0, 1))
            low, high = np.append(low, -np.inf), np.append(high, np.inf)
        steps = pair_steps(K, after, beta, low, high, reduction, step_limit(count))
        self._cost_since_gain += 2e5 + steps * (30 + 0.4 * count)
        dual.beta[working] = beta = beta[:count] / stretch
        change = beta - part.beta
        self.value += float(change @ slopes + unit * (change @ after[:count])) / 2
        return np.asarray(change)


def step_limit(rows: int) -> int:
    """Pair steps in one compiled call, which neither a time limit nor Ctrl-C can interrupt."""
    return 20 * rows + 2000


def _power_of_two(size: float) -> float:
    """One that is near `size`, or 1 if that is near enough."""
    return 1.0 if 0.1 < size < 10 or not size else 2.0 ** (math.frexp(size)[1] - 1)


def _unsettled(violations: Array) -> Array:
    """The rows that are free, or held at a bound by little more than a typical violation."""
    positive = np.maximum(violations, 0)
    typical = math.sqrt(positive @ positive / (np.count_nonzero(positive) + 1))
    return np.flatnonzero(violations >= -2 * typical)


def _working_set(dual: Dual, recent: Array, random: np.random.Generator, half: int) -> Array:
    """The free rows that moved last, and a draw of violators from each side.

    The very worst violators crowd together, so fixing them alone overshoots. A draw that only
    slightly favours them halves the number of rounds.
    """
    kept = random.permutation(recent[dual[recent].free])[:half]
    share, chosen = max(min(_FRESH, half), len(kept)) // 2, [kept]
    for upwards in (True, False):
        movable = dual.beta < dual.high if upwards else dual.beta > dual.low
        movable[kept] = False
        rows = np.flatnonzero(movable)
        residuals = dual.one_sided_slopes(upwards)[rows] - dual.b
        priority = residuals if upwards else -residuals
        if np.count_nonzero(priority > 0) > share:
            rows, priority = rows[priority > 0], priority[priority > 0]
            priority = priority**_BIAS * random.random(len(priority))
        chosen.append(rows[smallest(-priority, share)])
    return np.unique(np.concatenate(chosen))
