"""Dual coordinate descent for sparse, high-dimensional data (Hsieh and others, 2008).

A free intercept lets the rows be centred, which removes the dual's stiffest direction. It is the
multiplier of Σ αy = 0 in an augmented Lagrangian with weight ρ, updated each sweep.
For a smooth loss on large data, two shards of rows are swept at once, each with its own copy of w,
and the copies are then averaged, after Ma and others' CoCoA+ (2015).
"""

import math
from collections.abc import Callable

import numpy as np

from dualgap.problems.points import Point
from dualgap.problems.data.rows import distances_from
from dualgap.problems.data.rows_jit import pack
from dualgap.problems.formulations.hinge import HingeProblem
from dualgap.problems.formulations.logistic import Logistic
from dualgap.problems.formulations.logistic import Multinomial
from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.threads import parallel_map
from dualgap.solvers.core.run import Run
from dualgap.solvers.dual_cd import sweeps_jit as steps
from dualgap.solvers.dual_cd.sweeps_jit import GAIN, GAP, SWEEPS, VALUE, WORK


class _Sweeper:
    def __init__(
        self, problem: Problem, alpha: Array, state: Array, start: Point | None, give: float
    ) -> None:
        """`give` is the loss's typical share of the dual's curvature in one α."""
        data = self.data = problem.data
        self.X, self.alpha = pack(data.rows.in_memory()), alpha
        self.mean = mean = data.columns.mean * data.fit_intercept
        lean, distances = distances_from(data.rows, mean)
        # With a small C, Σ αy answers to b in proportion to Σc, and ρ must make up for that.
        rho = 0.01 * (float(distances.mean()) + give) + 20 / float(problem.cost.sum())
        self.rho = rho * data.fit_intercept
        self.stiffness = float(mean @ mean) + self.rho
        self.rows = data.y, problem.upper, distances + (self.rho + 1e-300), lean, alpha, state
        self.theta = np.zeros((data.d + 2, *alpha.shape[1:]))
        if start is not None and start.coef is not None:
            self.theta[-1] = data.theta_of(start)[-1]
        if alpha.any():
            self.theta[:-1] = data.pull(alpha)
        self.live = np.flatnonzero(problem.cost).view(np.uint64)

    def sweep(self, kernel: Callable[..., float], seed: int) -> float:
        """One sweep of a smooth loss, in two shards if that outweighs merging them."""
        order, theta = self.live, self.theta
        steps.shuffle(order, seed)
        if self.data.rows.entries < 3 * max(self.data.d, 100_000):
            gap = kernel(self.X, order, self.rows, theta, self.stiffness, 1.0)
        else:
            copy = theta.copy()
            gap = sum(parallel_map(
                lambda shard: kernel(self.X, shard[0], self.rows, shard[1], self.stiffness, 2.0),
                list(zip(np.array_split(order, 2), (theta, copy), strict=True)),
            ))  # fmt: skip
            theta += copy
            theta *= 0.5
        theta[-1] += self.rho * theta[-2]
        return gap

    def point(self) -> Point:
        theta = np.delete(self.theta, -2, axis=0)
        theta[:-1] -= np.multiply.outer(self.mean, self.theta[-2])
        return Point(*self.data.from_local(theta), self.alpha)


def logistic_coordinates(problem: Logistic, run: Run, start: Point | None, patience: float) -> None:
    alpha, logits = np.zeros(problem.data.n), np.full(problem.data.n, -40.0)
    if start is not None and start.alpha is not None:
        share = np.clip(start.alpha / (problem.cost + 1e-300), 1e-12, 1 - 1e-12)
        alpha, logits = share * problem.cost, np.log(share / (1 - share))
    state = _Sweeper(problem, alpha, logits, start, 4 / problem.cost.mean())
    _sweep_smooth(state, steps.logistic_sweep, run, patience)


def multinomial_coordinates(
    problem: Multinomial, run: Run, start: Point | None, patience: float
) -> None:
    from dualgap.solvers.smooth.multinomial_jit import multinomial_sweep

    alpha = problem.feasible_multipliers(start or problem.origin()).alpha
    stiffness = problem.classes / problem.cost.mean()
    state = _Sweeper(problem, alpha, problem.labels, start, stiffness)
    _sweep_smooth(state, multinomial_sweep, run, patience)


def _sweep_smooth(state: _Sweeper, kernel: Callable[..., float], run: Run, patience: float) -> None:
    run.enter("coordinate")
    caution, previous = 1.0, math.inf
    for count in range(int(patience) + 1):
        gap = state.sweep(kernel, count)
        w = state.theta[:-2]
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


def _rebalanced(problem: HingeProblem, alpha: Array) -> Array:
    """Let the free rows restore Σ αy = 0. Their margins are 1, so that costs the dual little."""
    y, slack = problem.data.y, np.minimum(alpha, problem.upper - alpha)
    lead, total = float(alpha @ y) * problem.data.fit_intercept, float(slack.sum())
    return alpha - (lead / total) * y * slack if total > abs(lead) else alpha


class _HingeSweeper(_Sweeper):
    def __init__(self, problem: HingeProblem, start: Point | None) -> None:
        alpha, self._give = problem.feasible_multipliers(start or Point()).alpha, problem.give
        super().__init__(problem, alpha, np.zeros(len(alpha)), start, float(self._give.mean()))
        self._trail = alpha.copy(), self.theta.copy()
        self.progress = np.zeros(len(steps.PROGRESS))
        self.progress[GAIN], self.progress[VALUE] = problem.dual_gain(alpha), 1e-300

    def settle(self, order: Array, enough: float, most_work: float, checking: bool) -> Array:
        """Sweep the rows in `order`, and return those that are still unsettled."""
        count = steps.settle(
            self.X, order, self.rows, self.theta, self.stiffness, self._give, self.mean,
            self._trail, self.progress, self.rho, enough, float(most_work), checking,
        )  # fmt: skip
        return order[:count]


def rough_point(problem: HingeProblem) -> Point:
    """Two sweeps, at a C so small that they get somewhere."""
    easy = 1 / (problem.with_C(1.0).steps_to_bound() + 1e-100)
    state = _HingeSweeper(problem.with_C(min(problem.C, easy)), None)
    state.settle(state.live, 0.0, 1.5, False)
    return state.point()


def hinge_coordinates(
    problem: HingeProblem, run: Run, start: Point | None, patience: float
) -> None:
    """Settled rows are left out, and checked each time that the gap has fallen far."""
    run.enter("coordinate")
    state = _HingeSweeper(problem, start)
    progress, order = state.progress, state.live.copy()
    caution, checked, checking = 0.3, 0.1, False
    each_call = 1e7 / (problem.data.rows.entries + 1)  # sweeps between looks at the clock
    while True:
        target, before = caution * run.tol, progress[SWEEPS]
        enough = max(target, checked / 1000)
        most = min(progress[WORK] + min(each_call, 1e-3 * run.iterations_left), patience)
        order = state.settle(order, enough, most, checking)
        gap = min(float(progress[GAP] / progress[VALUE]), 1) if progress[SWEEPS] > 1 else 1
        run.advance(int(progress[SWEEPS] - before), gap)
        last = run.spent or progress[WORK] >= patience
        # After one check, the rows that were left out seldom move again.
        if ((checking or checked < 0.1) and gap <= target * (1 + checking)) or last:
            point = state.point()._replace(alpha=_rebalanced(problem, state.alpha))
            run.offer(problem.with_best_intercept(point))
            caution /= 2
            if run.finished or last or caution < 1e-4:
                return
        checked, checking = gap if checking else checked, gap <= enough and not checking
        if checking:
            order = state.live.copy()
