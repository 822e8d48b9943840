"""Dual coordinate descent for sparse, high-dimensional data (Hsieh and others, 2008).

The free intercept is the multiplier of Σ αy = 0 in an augmented Lagrangian, updated each sweep.
On large data two shards of rows are swept at once, each with its own copy of w, and the copies
are averaged a few times a sweep, after Ma and others' CoCoA+ (2015).
"""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dualgap.problems.arrays import Array
from dualgap.problems.base import Problem
from dualgap.problems.certificate import Point
from dualgap.problems.compiled_rows import pack
from dualgap.problems.hinge import HingeProblem
from dualgap.problems.logistic import Logistic
from dualgap.problems.multinomial import Multinomial
from dualgap.problems.rows import weighted_norms
from dualgap.problems.threads import parallel_map
from dualgap.solvers.coordinate_steps import average, extrapolate, hinge_sweep, logistic_sweep
from dualgap.solvers.run import Run

_MERGES = 3  # in one sweep


class _Sweeper:
    def __init__(
        self,
        problem: Problem,
        alpha: Array,
        state: Array,
        start: Point | None,
        stiffness: float = 0,
    ) -> None:
        """`stiffness` is the dual's curvature in one α, besides that row's ‖x‖²."""
        data = self.data = problem.data
        self.X, self.alpha = pack(data.rows.in_memory()), alpha
        norms = weighted_norms(data.rows, np.ones(data.d)) + 1e-300
        self.rows = data.y, problem.upper, norms, alpha, state
        self.rho = 0.02 * (float(norms.mean()) + stiffness) * data.fit_intercept
        self.theta = np.zeros((data.d + 1, *alpha.shape[1:]))
        if start is not None and start.coef is not None:
            self.theta = data.theta_of(start)
        if alpha.any():
            self.theta[:-1] = data.rows.transposed_times(alpha * data.y)
        self.live = np.flatnonzero(problem.cost)
        self._random = np.random.default_rng(0)

    def sweep(self, kernel: Callable[..., float], chosen: Array, *extra: Any) -> float:
        self.theta[-1] += self.rho * (self.data.y.ravel() @ self.alpha)
        order = self._random.permutation(chosen)
        entries = self.data.rows.entries * len(order) / self.data.n
        if entries < _MERGES * max(self.data.d, 100_000):
            return kernel(self.X, order, self.rows, self.theta, self.rho, 1.0, *extra)
        copies, gap = (self.theta, self.theta.copy()), 0.0
        for part in np.array_split(order, _MERGES):
            gap += sum(parallel_map(
                lambda shard: kernel(self.X, shard[0], self.rows, shard[1], self.rho, 2.0, *extra),
                list(zip(np.array_split(part, 2), copies, strict=True)),
            ))  # fmt: skip
            average(*(copy.ravel() for copy in copies))
        return gap

    def point(self) -> Point:
        return Point(*self.data.from_local(self.theta.copy()), self.alpha)


def logistic_coordinates(problem: Logistic, run: Run, start: Point | None, patience: float) -> None:
    alpha, logits = np.zeros(problem.data.n), np.full(problem.data.n, -40.0)
    if start is not None and start.alpha is not None:
        share = np.clip(start.alpha / (problem.cost + 1e-300), 1e-12, 1 - 1e-12)
        alpha, logits = share * problem.cost, np.log(share / (1 - share))
    state = _Sweeper(problem, alpha, logits, start, 4 / problem.cost.mean())
    _sweep_smooth(state, logistic_sweep, run, patience)


def multinomial_coordinates(
    problem: Multinomial, run: Run, start: Point | None, patience: float
) -> None:
    from dualgap.solvers.multinomial_steps import multinomial_sweep

    alpha = problem.feasible_multipliers(start or problem.origin()).alpha
    stiffness = problem.classes / problem.cost.mean()
    state = _Sweeper(problem, alpha, problem.labels, start, stiffness)
    _sweep_smooth(state, multinomial_sweep, run, patience)


def _sweep_smooth(state: _Sweeper, kernel: Callable[..., float], run: Run, patience: float) -> None:
    run.enter("coordinate")
    caution, previous, w = 1.0, math.inf, state.theta[:-1]
    for count in range(int(patience) + 1):
        gap = state.sweep(kernel, state.live)
        value = max(np.maximum(state.alpha, 0).sum() + np.vdot(w, w) / 2, 1e-300)
        run.advance(1, gap / value if count else None)
        # Each row was met before its own update, so the gap that is left is smaller.
        expected, previous = gap * min(gap / previous, 1), gap or math.inf
        last = run.spent or count == int(patience)
        if (count > 1 and expected < caution * run.tol * value) or last:
            run.offer(state.point())
            caution /= 3
            if run.finished or caution < 1e-4:
                return


def hinge_coordinates(
    problem: HingeProblem, run: Run, start: Point | None, patience: float
) -> None:
    """With shrinking, and momentum between sweeps, which near-duplicate rows would make crawl."""
    run.enter("coordinate")
    y, alpha = problem.data.y, problem.feasible_multipliers(start or Point()).alpha
    excess, give = np.zeros(len(y)), problem.give
    state = _Sweeper(problem, alpha, excess, start, float(give.mean()))
    theta, active, behind = state.theta, state.live, (alpha.copy(), state.theta.copy())
    caution, work, full_gap, value, last_value, momentum = 0.8, 0.0, math.inf, 1e-300, 0.0, 0
    for count in itertools.count(1):
        gap = state.sweep(hinge_sweep, active, give, 2 * value)
        value = problem.dual_gain(alpha) - theta[:-1] @ theta[:-1] / 2 - theta[-1] * (alpha @ y)
        value = max(value, 1e-300)
        work += len(active) / len(state.live) + 0.02
        run.advance(1, min(gap / value, 1) if count > 1 else None)
        target, full = caution * run.tol * value, active is state.live
        last = run.spent or work > patience
        if (full and gap <= target and count > 1) or last:
            run.offer(problem.with_best_intercept(state.point()))
            caution /= 2
            if run.finished or last or caution < 1e-4:
                return
        full_gap = gap if full else full_gap
        if not full and gap <= max(target, full_gap / 200):
            active = state.live
        elif count > 1:
            active = active[excess[active] >= -excess[active].max(initial=0)]
        if count % 2 == 0 and count >= 6:
            momentum = momentum + 1 if value > last_value > 0 else 0
            push, last_value = min(momentum / (momentum + 3), 0.95), value
            extrapolate(state.X, state.rows, theta, *behind, push if gap > target else 0.0)
