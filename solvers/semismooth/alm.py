"""A second-order method for linear SVMs: an augmented Lagrangian with semismooth Newton steps.

Each round takes a proximal step of length σ on the dual (Rockafellar, 1976), which in the primal
minimises a hinge whose corner is rounded over a band of width C/σ. As σ grows the band narrows,
rounds converge superlinearly, and rows far from the band drop out of the work.
"""

import math
from typing import Any

import numpy as np

from dualgap.problems.certificate.judge import Point, Prices
from dualgap.problems.data.rows_jit import pack
from dualgap.problems.formulations.hinge import HingeProblem
from dualgap.problems.support.arrays import Array
from dualgap.solvers.core import costs
from dualgap.solvers.core.run import Run
from dualgap.solvers.core.sampling import leverage
from dualgap.solvers.semismooth.alm_jit import (
    Near,
    advance,
    choose_near,
    line_search,
    measure,
    minimise,
    strayed,
    synchronise,
)
from dualgap.solvers.semismooth.working_set import Hint

_SLICE = 2e8  # nanoseconds of compiled work between looks at the clock and at Ctrl-C


class _Iteration:
    def __init__(self, problem: HingeProblem, run: Run) -> None:
        self.problem, self.run, self.data = problem, run, (data := problem.data)
        n, width = data.n, data.d + 1
        self.X = pack(data.rows.in_memory())
        # Row i's proximal step is σ·paceᵢ. A long row moves fast, so it gets a wider band.
        self.pace = (problem.cost > 0).astype(np.float64) if problem.hard else data.weights
        if problem.screenable and (lengths := leverage(data, 1 / problem.cost.sum())) is not None:
            self.pace = self.pace * np.sqrt(np.minimum(2 * np.median(lengths) / lengths, 1))
        self.theta, self.pull = np.zeros(width), np.zeros(width)  # pull = Zᵀα
        self.alpha, self.centre, self.margins, self.moved = np.zeros((4, n))
        self.sigma, self.slack = 1.0, math.inf
        self.free = np.zeros(n, dtype=bool)
        through_blas = data.d >= 20 and 6 * data.rows.entries > n * data.d
        buffer = np.empty((128 * through_blas, width))
        gram, factor = np.zeros((2, width, width))
        entering, leaving = np.empty((2, n + 1), np.int64)
        self.hessian = gram, self.free, factor, buffer, entering, leaving
        self.rows, self.floor = (data.y, self.pace, self.alpha), float(self.pace.mean()) / 1e3
        self.upper = problem.upper
        self.prices: Prices | None = None
        self._pass_cost, self._solve_cost = costs.one_pass(data.rows), costs.cholesky(width)

    def measure(self) -> tuple[float, float, float]:
        """Update the margins. Returns the primal, the dual if w = Σ αyx, and ½‖w‖²."""
        loss, credit, least = measure(
            self.X, self.data.y, self.problem.cost, self.alpha, self.theta, self.margins, self.moved
        )
        penalty = float(self.theta[:-1] @ self.theta[:-1]) / 2
        primal = penalty + loss if loss < math.inf else math.inf
        # The certificate may rescale the model, but under constraints only to make it feasible.
        if least > 0 and (not self.problem.constraints or (self.problem.hard and least < 1)):
            primal = min(primal, penalty / least**2)
        return primal, penalty + credit, penalty

    def place(self, theta: Array) -> None:
        constraints = self.problem.constraints
        self.theta = constraints.nearest(theta) if constraints else theta
        self.measure()

    def begin(self, start: Point | None, hint: Hint | None) -> None:
        """Choose a centre, and a σ whose band holds enough rows to absorb the start's error."""
        problem, data = self.problem, self.data
        if start is None or start.coef is None:
            size = float(data.columns.size @ data.columns.size) * self.pace.mean() + 1e-100
            self.sigma = min(problem.C / 2, 2000 / size)
            self.place(self.theta)
            return
        self.place(data.theta_of(start))
        if start.alpha is None:
            hint = hint or Hint(min(problem.C, 1.0), data.n)
            level = hint.level
            if level > problem.C / 2:
                self.centre = problem.cost / 2
            rank = int(2.5 * hint.rank)
        else:
            self.centre = np.clip(start.alpha, 0, problem.cost)
            level, rank = problem.typical_multiplier(self.centre), 3 * data.d + 10
        rank = min(rank, data.n // 2)
        band = 2 * float(np.partition(np.abs(self.margins - 1), rank)[rank])
        self.sigma = level / min(max(band, 1e-2), 2.0)

    def _choose(self) -> Near:
        return choose_near(
            self.pace, self.upper, self.centre, self.alpha, self.free,
            self.margins, self.moved, self.sigma, self.slack,
        )  # fmt: skip

    def round(self, enough: float) -> tuple[int, tuple[float, float, float]]:
        """Minimise at this σ on the rows near the band, checking now and then on the rest."""
        data, run = self.data, self.run
        origin = self.margins.copy()
        active, *_ = near = self._choose()
        taken, row_cost = 0, costs.gram_row(data.rows)
        height = int(_SLICE / row_cost)
        if len(active) > height and not self.free.any():  # build a large Gram matrix in slices
            for start in range(0, len(active), height):
                if run.spent:
                    return 0, self.measure()
                part: Any = tuple(vector[start : start + height] for vector in near)
                synchronise(self.X, self.rows, part, self.pull, self.hessian, np.False_)
        while True:
            step_cost = self._pass_cost * len(active) / data.n + self._solve_cost
            most = 100 if len(active) == data.n else 5 * (2 + self._pass_cost / step_cost)
            in_a_slice = _SLICE / (step_cost + row_cost * len(active) / 4) + 1
            most = int(min(most, in_a_slice, run.iterations_left))
            before = self.theta.copy(), self.margins.copy()
            take = self._minimise_within_constraints if self.problem.constraints else self._minimise
            steps, done = take(near, enough, most)
            taken += steps
            run.advance(steps)
            values = self.measure()
            if run.spent or taken > 200 + 10 * data.d:
                break
            if len(active) < data.n and self._strayed(active):
                self._retreat(*before)
                self.moved[active] = np.inf  # these stay, and so do all that moved enough
                active, *_ = near = self._choose()
            elif done:
                break
        np.abs(self.margins - origin, out=self.moved)
        self.slack = 2 * math.sqrt(self.moved @ self.moved / data.n)
        return taken, values

    def _minimise(self, near: Near, enough: float, most: int) -> tuple[int, bool]:
        return minimise(
            self.X, self.rows, near, self.theta, self.pull, self.hessian,
            self.sigma, self.data.fit_intercept, self.floor, enough, most,
        )  # fmt: skip

    def _minimise_within_constraints(
        self, near: Near, enough: float, most: int
    ) -> tuple[int, bool]:
        """The same steps, each to the least of its quadratic model over the feasible set."""
        assert self.problem.constraints is not None
        calm, penalty = 0, np.append(np.ones(self.data.d), 0.0)
        for steps in range(most + 1):
            changed, free = synchronise(self.X, self.rows, near, self.pull, self.hessian, np.False_)
            calm = calm + 1 if steps and not changed else 0
            if calm >= (1 if enough else 3) or steps == most:
                return steps, steps < most
            lower = self.sigma * np.tril(self.hessian[0])
            H = lower + np.tril(lower, -1).T + np.diag(penalty)
            H[-1, -1] += self.sigma * self.floor * (not free)
            gradient = penalty * self.theta - self.pull
            step, self.prices = self.problem.constraints.step(H, gradient, self.theta)
            slope = float(gradient @ step)
            if steps and 0 < -slope < enough:
                return steps, True
            advance(self.X, self.data.y, near, self.theta, step, slope, 1.0)
        return most, False

    def point(self) -> Point:
        return Point(*self.data.from_local(self.theta.copy()), self.alpha.copy(), self.prices)

    def _strayed(self, active: Array) -> bool:
        """Whether a row that was left out has come into the band, or crossed it."""
        return strayed(
            self.pace, self.upper, self.centre, self.alpha, self.margins, self.sigma, active
        )

    def _retreat(self, theta: Array, margins: Array) -> None:
        """Go back to the best point for all rows on the way from `theta`."""
        cost, rate = self.upper, self.sigma * self.pace
        step, change = self.theta - theta, self.margins - margins
        u = self.centre + rate * (1 - margins)
        alpha = np.minimum(np.maximum(u, 0), cost)
        slope, length = float(theta[:-1] @ step[:-1] - alpha @ change), 0.0
        if slope < 0:
            length = line_search(u, rate, cost, alpha, change, slope, float(step[:-1] @ step[:-1]))
        self.theta, self.margins = theta + length * step, margins + length * change


def lagrangian(
    problem: HingeProblem, run: Run, start: Point | None, tol: float, hint: Hint | None = None
) -> tuple[Point, bool]:
    """A point, and whether its own estimate of the gap reached `tol`."""
    data, state = problem.data, _Iteration(problem, run)
    state.begin(start, hint)
    gap, best, stalled, scale, exact = 1.0, math.inf, 0, 0.0, False
    while True:
        was_exact, exact = exact, gap < 30 * tol and tol < 1e-4
        if exact and (stalled or not was_exact):  # w = Σ αyx must now hold to rounding
            state.pull = data.pull(state.alpha)
        enough = 0.0 if exact else max(0.002 * min(gap, 0.1) * scale, 1e-300)
        steps, (primal, dual, penalty) = state.round(enough)
        gap = abs(1 - dual / primal) if primal > 0 else 1.0
        run.advance(0, gap)
        converged = gap <= tol / 2 and (exact or tol >= 1e-4)
        warming_up = gap > 0.5 and state.sigma < problem.C < math.inf  # α has yet to reach C
        stalled = 0 if gap < 0.7 * best else stalled + (not warming_up)
        if converged or gap < (10 if exact else 1) * best or best > 0.5:
            best = min(best, gap)
            point = state.point()
        if converged or run.spent or stalled > 14 or not math.isfinite(penalty):
            return point, converged
        scale = primal if primal < math.inf else abs(dual)
        state.centre = state.alpha.copy()
        if gap > tol / 2:
            state.sigma *= 15 if steps <= 3 else 6 if steps <= 6 else 2.5


def squared_hinge(problem: HingeProblem, run: Run, start: Point | None) -> None:
    """One round at σ = 2C, with no upper bound and the centre at zero, is the squared hinge."""
    run.enter("newton")
    data, state = problem.data, _Iteration(problem, run)
    state.place(state.theta if start is None or start.coef is None else data.theta_of(start))
    state.sigma = 2 * problem.C
    for _ in range(3):
        state.round(0.0)
        run.offer(state.point())
        if run.finished:
            return
        state.pull = data.pull(state.alpha)
