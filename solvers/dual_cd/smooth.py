"""Dual coordinate descent for the logistic and multinomial losses (Yu, Huang and Lin, 2011).

On large data two shards of rows are swept at once, each with its own copy of w, and the copies
are then averaged, after Ma and others' CoCoA+ (2015).
"""

import itertools
import math

import numpy as np

from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.threads import parallel_map
from dualgap.solvers.core.run import Run
from dualgap.solvers.dual_cd import smooth_jit
from dualgap.solvers.dual_cd.iterate import RESTART_FALL, Iterate
from dualgap.solvers.dual_cd.sweeps_jit import IMBALANCE, INTERCEPT, extrapolate, shuffle

_LAST_TARGET = 1e-4  # of tol, for the sweeps' own estimate of the gap
_SHARDED_ENTRIES = 300_000  # with fewer, or under 3 to a column, merging costs more than it saves
_QUICK_FALL = 0.3  # sweeps that cut the gap by this factor need no momentum
_DAMPING = 0.8  # a·√κ: a little under 1, as κ is underestimated
_LEAST_MOMENTUM_A = 0.6  # with less momentum than this, plain sweeps would do
_BLOW_UP = 2  # a gap this many times the least so far shows too much momentum
_FIRST_SWEEPS = 3  # whose gaps say little about the rate


class _Sweeps(Iterate):
    def __init__(self, problem: Problem, start: Point | None) -> None:
        data, cost = problem.data, problem.cost
        smoothness = problem.loss.smoothness
        assert smoothness is not None
        loss_curvature = (data.class_shape[0] if data.class_shape else 1 / smoothness) / cost.mean()
        super().__init__(problem, smooth_jit.RECORD, start, loss_curvature)
        records = self.records
        records["y"], records["cost"] = data.y, cost
        if data.offset is not None:
            records["offset"] = data.offset

    def _sweep_rows(self, theta: Array, order: Array, shards: float) -> float:
        arguments = self.rows, theta, order, self.schedule, shards
        if self.data.class_shape:
            return smooth_jit.multinomial_sweep(*arguments, self.z, self.u)
        return smooth_jit.logistic_sweep(*arguments)

    def sweep(self) -> float:
        """Returns the gap that it met."""
        theta, order, data = self.theta, self.live, self.data
        self.now["sweeps"] += 1
        shuffle(order, int(self.now["sweeps"]))
        if data.rows.entries < max(3 * data.d, _SHARDED_ENTRIES) or self.on_gram:
            gap = self._sweep_rows(theta, order, 1.0)
        else:
            copies, halves = (theta, theta.copy()), np.split(order, [len(order) // 2])
            gap = sum(parallel_map(lambda k: self._sweep_rows(copies[k], halves[k], 2.0), range(2)))
            theta += copies[1]
            theta *= 0.5
        multiplier_step = self.now["a"] * self.rows.rho * theta[IMBALANCE]
        theta[INTERCEPT] += multiplier_step
        self.last_theta[INTERCEPT] += multiplier_step
        return gap

    def extrapolate(self) -> None:
        extrapolate(self.theta.ravel(), self.last_theta.ravel(), self.schedule)
        if self.now["gamma"] < 1e-100:  # before u overflows
            self.u *= self.now["gamma"]
            self.now["gamma"] = 1.0

    def take_stock(self) -> float:
        """Limit the momentum to what β now calls for, and return the objective, roughly.

        The loss gives the dual a curvature of 1/h in each β. So its condition number κ is about
        1 + h‖x‖² for a typical h, and a should fall only as far as 1/√κ.
        """
        beta, cost = self.beta(), self.problem.cost
        # Each row's cost times its chance of a wrong class. Its loss is at least this.
        alpha = np.abs(beta) if beta.ndim == 1 else beta.max(axis=1)
        h = np.maximum(alpha * (1 - alpha / (cost + 1e-300)), 0)  # rounding can leave the box
        condition = 1 + float((h * h) @ self.records["curvature"] / (h.sum() + 1e-300))
        self.now["least_a"] = min(_DAMPING / math.sqrt(condition), _LEAST_MOMENTUM_A)
        return max(float(alpha.sum()) + self.squared_norm(beta) / 2, 1e-300)


def solve(problem: Problem, run: Run, start: Point | None, most_sweeps: float) -> None:
    sweeps = _Sweeps(problem, start)
    share, work = 1.0, 0.0
    previous = least = at_restart = objective = math.inf
    # With more rows than columns, κ is known and momentum is best left to run. Otherwise XXᵀ adds
    # curvature of its own, by an unknown amount, which restarts find.
    wide = np.count_nonzero(problem.data.columns.size) > problem.data.n
    for count in itertools.count(1):
        gap = sweeps.sweep()
        work += sweeps.sweep_cost
        if count in (2, 4) or count % 8 == 0:
            objective = sweeps.take_stock()
        run.advance(1, gap / objective if count > 1 else None)
        # Each row was met before its own update, so the gap that is left is smaller.
        fall = min(gap / previous, 1)
        previous = gap or math.inf
        last = run.spent or work >= most_sweeps or not math.isfinite(gap)
        if last or (count > 2 and fall * gap < share * run.tol * objective):
            point = sweeps.point(sweeps.beta())
            verdict = run.offer(point)
            share /= 3
            if run.finished or last or share < _LAST_TARGET:
                return
            sweeps.refine(point)
            if verdict.certificate.gap > _BLOW_UP * run.tol:
                sweeps.restart()  # the estimate does not see how far β lags behind z
                continue
        if count < _FIRST_SWEEPS:
            continue
        if count > _FIRST_SWEEPS:
            sweeps.consider_gram(run, gap / objective, fall)
        if not sweeps.now["streak"]:
            at_restart = least = gap
        least = min(least, gap)
        stale = wide and (gap < RESTART_FALL * at_restart or sweeps.restart_is_due)
        if stale or gap > _BLOW_UP * least:
            sweeps.restart()
        elif sweeps.now["streak"] or fall > _QUICK_FALL:
            sweeps.extrapolate()
