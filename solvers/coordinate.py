"""Dual coordinate descent for sparse, high-dimensional data (Hsieh and others, 2008).

The free intercept is the multiplier of Σ αy = 0 in an augmented Lagrangian, updated each sweep.
"""

import math

import numpy as np

from ..problems.arrays import Array
from ..problems.base import Problem
from ..problems.certificate import Point
from ..problems.compiled_rows import pack
from ..problems.hinge import HingeProblem
from ..problems.logistic import Logistic
from ..problems.rows import weighted_norms
from .coordinate_steps import hinge_sweep, logistic_sweep
from .run import Run


class _Sweeper:
    def __init__(self, problem: Problem, alpha: Array, start: Point | None) -> None:
        data = self.data = problem.data
        self.X = pack(data.rows.in_memory())
        self.cost, self.alpha = problem.cost, alpha
        self.norms = weighted_norms(data.rows, np.ones(data.d)) + 1e-300
        self.rho = 0.02 * float(self.norms.mean()) * data.fit_intercept
        self.theta = np.zeros(data.d + 1)
        if start is not None and start.coef is not None:
            self.theta = data.to_local(start.coef, start.intercept or 0.0)
        if alpha.any():
            self.theta[:-1] = data.rows.transposed_times(alpha * data.y)
        self.live = np.flatnonzero(self.cost)
        self.random = np.random.default_rng(0)

    def sweep(self, kernel, rows: Array, extra: Array, reach: float = 0.0) -> float:
        y = self.data.y
        self.theta[-1] += self.rho * float(self.alpha @ y)
        order = self.random.permutation(rows)
        return kernel(
            self.X, order, y, self.cost, self.norms, self.rho, self.alpha, self.theta, extra, reach
        )


def logistic_coordinates(problem: Logistic, run: Run, start: Point | None, patience: float) -> None:
    run.enter("coordinate")
    share = np.full(problem.data.n, 1e-8)
    if start is not None and start.alpha is not None:
        share = np.clip(start.alpha / (problem.cost + 1e-300), 1e-12, 1 - 1e-12)
    state = _Sweeper(problem, share * problem.cost, start)
    logits, caution, previous = np.log(share / (1 - share)), 1.0, math.inf
    for count in range(int(patience) + 1):
        gap = state.sweep(logistic_sweep, state.live, logits)
        w = state.theta[:-1]
        value = max(state.alpha.sum(), w @ w / 2)
        run.advance(1, gap / value)
        expected, previous = gap * min(gap / previous, 1), gap
        if (
            (count > 1 and expected < caution * run.tol * value)
            or run.spent
            or count == int(patience)
        ):
            run.offer(Point(*problem.data.from_local(state.theta.copy()), state.alpha))
            caution /= 3
            if run.finished or caution < 1e-4:
                return


def hinge_coordinates(
    problem: HingeProblem, run: Run, start: Point | None, patience: float
) -> None:
    run.enter("coordinate")
    state = _Sweeper(problem, problem.feasible_multipliers(start or Point()).alpha, start)
    excess, active, caution, work, full_gap = (
        np.zeros(problem.data.n),
        state.live,
        0.7,
        0.0,
        math.inf,
    )
    while True:
        w = state.theta[:-1]
        value = max(state.alpha.sum() - w @ w / 2, 1e-300)
        gap = state.sweep(hinge_sweep, active, excess, 2 * value)
        work += len(active) / len(state.live) + 0.02
        run.advance(1, min(gap / value, 1))
        target, full = caution * run.tol * value, active is state.live
        last = run.spent or work > patience
        if (full and gap <= target) or last:
            run.offer(Point(w.copy(), None, state.alpha))
            caution /= 3
            if run.finished or last or caution < 1e-4:
                return
        if full:
            full_gap = gap
        if not full and gap <= max(target, full_gap / 30):
            active = state.live
        else:
            active = active[excess[active] >= -excess[active].max(initial=0)]
