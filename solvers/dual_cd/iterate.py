"""The state of dual coordinate descent (Hsieh, Chang, Lin, Keerthi and Sundararajan, 2008).

Sweeps that converge slowly are accelerated, after Fercoq and Richtárik's APPROX (2015), with
restarts (Fercoq and Qu, 2020). Steps of 1/a times the usual length are taken in a sequence z, and
β = z + γu is a running average of it, at which the scores are read. Without momentum, a = 1 and
β = z. A rate of 1 − 1/κ a sweep becomes about 1 − 1/√κ.

Two things are our own. a and γ change only between sweeps, so that a sweep follows one vector, not
two. And the intercept is the multiplier of Σβ = total in an augmented Lagrangian, which lets the
rows be centred, and so removes the dual's stiffest direction.
"""

import math
from typing import Any

import numpy as np

from dualgap.problems.data.row_norms import distances_from
from dualgap.problems.data.rows import rows_of
from dualgap.problems.data.rows_jit import pack_compactly
from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.problems.repair.dual import feasible
from dualgap.problems.support.arrays import Array
from dualgap.solvers.core.run import Run
from dualgap.solvers.dual_cd import gram
from dualgap.solvers.dual_cd.sweeps_jit import (
    CACHE_LINE,
    IMBALANCE,
    INTERCEPT,
    SCHEDULE,
    CentredRows,
    GramRows,
    Swept,
)

_RHO_SHARE = 0.01  # of a row's curvature: a larger ρ would shorten every step
_RHO_TIMES_COST = 20  # with a small C, Σβ answers to b in proportion to Σc, and ρ makes up for it
RESTART_FALL = 0.01  # momentum restarts once the gap has fallen this far,
_RESTART_SHARE = 0.5  # or has lasted for this share of all sweeps, as in Applegate and others' PDLP


class Iterate:
    """β, and the θ that follows it: see `sweeps_jit`."""

    def __init__(
        self, problem: Problem, record: np.dtype[Any], start: Point | None, loss_curvature: float
    ) -> None:
        """`loss_curvature` is the loss's typical share of the dual's curvature in one β."""
        self.problem, self.data = problem, (data := problem.data)
        self.mean = mean = data.columns.mean if data.fit_intercept else np.zeros(data.d)
        X = data.rows.in_memory() if data.rows.local else data.rows.take(np.arange(data.n))
        self.local = data.rows if data.rows.local else rows_of(X)
        along_mean, distances = distances_from(self.local, mean)
        rho = 0.0
        if data.fit_intercept:
            rho = _RHO_SHARE * (float(distances.mean()) + loss_curvature)
            if not problem.hard:
                rho += _RHO_TIMES_COST / float(problem.cost.sum())
        self.records = records = _aligned_zeros(data.n, record)
        records["curvature"], records["along_mean"] = distances + (rho + 1e-300), along_mean
        self.rows: Swept = CentredRows(pack_compactly(X), records, rho, float(mean @ mean) + rho)
        self.live = np.flatnonzero(problem.cost).view(np.uint64)

        beta = np.zeros((data.n, *data.class_shape))
        if start is not None or problem.balance:
            beta = feasible(problem, start or problem.origin()).beta
        if data.class_shape:
            self.z, self.u = beta, np.zeros_like(beta)
        else:
            self.z, self.u = records["z"], records["u"]
            self.z[:] = beta
        self.theta = np.zeros((data.d + 2, *data.class_shape))
        if beta.any():
            self.theta[:IMBALANCE] = self.local.transposed_times(beta)
            self.theta[IMBALANCE] = beta.sum(axis=0)
        self.theta[IMBALANCE] -= problem.balance
        if start is not None and start.coef is not None and data.fit_intercept:
            self.theta[INTERCEPT] = data.theta_of(start)[-1]
        self.last_theta = np.zeros_like(self.theta)
        self.schedule = np.zeros(1, SCHEDULE)
        self.now = self.schedule[0]
        self.now["a"] = self.now["gamma"] = 1.0

    def beta(self) -> Array:
        return self.z + self.now["gamma"] * self.u if self.now["streak"] else self.z.copy()

    @property
    def restart_is_due(self) -> bool:
        return bool(self.now["streak"] > _RESTART_SHARE * self.now["sweeps"] + 3)

    def restart(self) -> None:
        if self.now["streak"]:
            self.z += self.now["gamma"] * self.u
            self.u[:] = 0
            self.now["a"], self.now["gamma"], self.now["streak"] = 1.0, 1.0, 0.0

    def squared_norm(self, beta: Array) -> float:
        """‖w‖², if Σβ is about right."""
        v = self.theta[:IMBALANCE]
        return float(np.vdot(beta if self.on_gram else v, v))

    def point(self, beta: Array) -> Point:
        """θ's model. β may be a little off the one that θ follows."""
        v = self.local.transposed_times(self.beta()) if self.on_gram else self.theta[:IMBALANCE]
        w, b = v - np.multiply.outer(self.mean, self.theta[IMBALANCE]), self.theta[INTERCEPT]
        if self.on_gram:
            b = b - self.mean @ w
        return Point(w, b - self.data.columns.origin @ w, beta)

    # On wide dense rows, sweeps are far cheaper on the Gram matrix, once that is paid for.

    @property
    def on_gram(self) -> bool:
        return isinstance(self.rows, GramRows)

    @property
    def sweep_cost(self) -> float:
        """Against that of a sweep of the rows themselves."""
        return self.data.n / (2 * self.data.d) if self.on_gram else 1.0

    def consider_gram(self, run: Run, gap: float, fall: float) -> None:
        """`fall` is the factor by which a whole sweep now cuts the relative `gap`."""
        if self.on_gram or not run.tol < gap < math.inf or run.spent:
            return
        sweeps_left = math.log(run.tol / gap) / math.log(min(max(fall, 1e-9), 0.99))
        if sweeps_left < gram.cost_in_sweeps(self.problem, run.memory_mb):
            return
        self.restart()
        point = self.point(self.beta())
        assert point.coef is not None
        rho, centre = self.rows.rho, self.mean @ point.coef
        matrix = gram.centred(self.data.rows, self.mean)
        self.rows = GramRows(matrix, self.records, rho, rho)
        self.records["along_mean"] = 0
        self.theta = np.append(np.zeros(self.data.n), self.theta[IMBALANCE:])
        self.theta[INTERCEPT] += centre
        self.last_theta = np.zeros_like(self.theta)
        self.refine(point)
        run.enter("gram-matrix")

    def refine(self, point: Point) -> None:
        """Replace scores from the float32 Gram matrix by Xw, as in iterative refinement."""
        if self.on_gram:
            assert point.coef is not None
            scores = self.data.rows.times(point.coef) - self.mean @ point.coef
            error = self.theta[:IMBALANCE] - scores
            self.theta[:IMBALANCE] -= error
            self.last_theta[:IMBALANCE] -= error


def _aligned_zeros(n: int, record: np.dtype[Any]) -> Array:
    raw = np.zeros((n + 1) * CACHE_LINE, np.uint8)
    skip = -raw.ctypes.data % CACHE_LINE
    return raw[skip : skip + n * CACHE_LINE].view(record)
