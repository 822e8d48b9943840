"""The augmented Lagrangian method for a linear model whose dual is a box QP. See `newton`.

Each round takes a proximal step of length σ on the dual, which in the primal minimises the loss
with its corners rounded over a band of width C/σ. As σ grows the band narrows, and rounds converge
superlinearly. Leaving out the rows far from the band, and the rules for σ, are our own.
"""

import math
from typing import NamedTuple

import numpy as np

from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.problems.support import buffers
from dualgap.problems.support.arrays import Array
from dualgap.solvers.core.run import Run
from dualgap.solvers.core.sampling import leverage
from dualgap.solvers.semismooth import band_jit, newton
from dualgap.solvers.semismooth.newton import Band
from dualgap.solvers.semismooth.pieces import Hint, distance_to_corner, typical_multiplier
from dualgap.solvers.semismooth.systems import (
    SLICE,
    CholeskySystem,
    ConstrainedSystem,
)

_MOST_STALLED_ROUNDS = 14
_INEXACTNESS = 0.003  # a round may stop at a Newton decrement of this share of the gap
_EXACT_FROM = 30  # times tol, below which gap rounds are solved to rounding, so that w = Σ βx
_RADIUS = 1.2  # how far any residual is expected to move, against their last mean move
_START_BAND = 1.6  # rows in a warm start's band, for each row that it misplaces
_FIRST_CONDITION = 2000  # a cold start's σ‖x‖², beyond which the first round takes many steps
_NARROWEST_START, _WIDEST_START = 1e-2, 2.0  # a warm start's band, in margins
_ROUGH_TOL = 1e-4  # a tol this loose asks only for a start, so no round is solved exactly
_PROGRESS = 0.7  # a round that leaves more than this share of the best gap has stalled


class Estimate(NamedTuple):
    primal: float
    dual: float  # if the round was solved exactly
    penalty: float


class _Rounds:
    def __init__(self, problem: Problem, run: Run) -> None:
        assert problem.box_qp is not None
        self.problem, self.run, self.data, self.qp = problem, run, problem.data, problem.box_qp
        kind = ConstrainedSystem if problem.constraints else CholeskySystem
        self.system = kind(problem, run, _row_weights(problem))
        self.state, qp = self.system.state, self.qp
        vectors = buffers.empty((3, self.data.n))
        vectors.fill(0.0)
        self.box = band_jit.Box(qp.low, qp.high, float(qp.epsilon), *vectors)
        self.sigma = 1.0
        self.radius = math.inf  # how far a residual may be expected to move in a round

    def measure(self) -> Estimate:
        """Update the residuals."""
        problem, state, theta = self.problem, self.state, self.state.theta
        loss, bound, worst = band_jit.measure(state.X, theta, state.beta, self.qp.p, self.box)
        penalty = float(theta @ (state.ridge * theta)) / 2
        common = penalty + state.total * float(theta[-1])
        primal = common + loss if loss < math.inf else math.inf
        # The repair may rescale a classifier, but under constraints only to make it feasible.
        rescalable = problem.loss.targets == "two classes" and self.data.offset is None
        if worst < 1 and ((rescalable and not problem.constraints) or (problem.hard and worst > 0)):
            primal = min(primal, penalty / (1 - worst) ** 2)
        return Estimate(primal, common + bound, penalty)

    def place(self, start: Point | None) -> None:
        theta, constraints = self.state.theta, self.problem.constraints
        if start is not None and start.coef is not None:
            theta[:] = self.data.theta_of(start)
        elif self.problem.loss.targets == "numbers" and self.data.fit_intercept:
            theta[-1] = np.median(self.qp.p[self.problem.cost > 0])
        if constraints:
            theta[:] = constraints.nearest(theta)
        self.measure()

    def begin(self, start: Point | None, hint: Hint | None) -> None:
        """Choose a centre, and a σ whose band holds enough rows to absorb the start's error."""
        problem, data, qp, box = self.problem, self.data, self.qp, self.box
        self.place(start)
        if start is None or start.coef is None:
            size = float(data.columns.size**2 @ _inverse(self.state.ridge[:-1]))
            size = size * self.system.mean_weight + 1e-100
            self.sigma = min(problem.C / (2 * self._unit()), _FIRST_CONDITION / size)
            if problem.balance:  # every row starts free, and scores are about Σβ‖x‖²
                box.centre[:] = qp.high * (problem.balance / qp.high.sum())
                self.sigma = 10 * problem.C * self.system.mean_weight / (problem.balance * size)
            return
        if start.beta is None:
            hint = hint or Hint(min(problem.C, 1.0), data.n)
            level, rank = hint.level, int(_START_BAND * hint.rank)
            if level > problem.C / 2:
                box.centre[:] = (qp.low + qp.high) / 2
        else:
            np.clip(start.beta, qp.low, qp.high, out=box.centre)
            level, rank = typical_multiplier(problem, box.centre), 3 * data.d + 10
        rank, unit = min(rank, data.n // 2), self._unit()
        width = 2 * float(np.partition(distance_to_corner(qp, box.residuals), rank)[rank])
        self.sigma = level / min(max(width, _NARROWEST_START * unit), _WIDEST_START * unit)

    def _unit(self) -> float:
        """The size of a residual: a classifier's margin, or else their mean."""
        if self.problem.loss.targets == "two classes":
            return 1.0
        return (
            float(np.abs(self.box.residuals) @ self.problem.cost / self.problem.cost.sum()) or 1.0
        )

    def _band(self) -> Band:
        state = self.state
        return band_jit.choose(
            state.weights, state.beta, state.free, self.box, self.sigma, self.radius
        )

    def round(self, enough: float) -> tuple[int, Estimate]:
        """Minimise at this σ on the rows near the band, checking now and then on the rest."""
        data, run, system, state, box = self.data, self.run, self.system, self.state, self.box
        first, band, taken = box.residuals.copy(), self._band(), 0
        while True:
            whole, step_cost = len(band.rows) == data.n, system.step_cost(band)
            most = 100 if whole else 5 * (2 + system.pass_cost / step_cost)
            most = int(min(most, SLICE / step_cost + 1, run.iterations_left))
            theta, residuals = state.theta.copy(), None if whole else box.residuals.copy()
            steps, done = system.minimise(band, enough, most)
            taken += steps
            run.advance(steps)
            estimate = self.measure()
            if run.spent or taken > 200 + 10 * data.d:
                break
            if residuals is not None and band_jit.count_stale(
                state.weights, state.beta, box, self.sigma, band.rows
            ):
                self._retreat(theta, residuals)
                box.moved[band.rows] = np.inf  # these stay, and so do all that moved enough
                band = self._band()
            elif done:
                break
        np.abs(np.subtract(box.residuals, first, out=first), out=box.moved)
        self.radius = _RADIUS * math.sqrt(box.moved @ box.moved / data.n)
        return taken, estimate

    def _retreat(self, theta: Array, residuals: Array) -> None:
        """Go back to the best point for all rows on the way from `theta`."""
        state, box = self.state, self.box
        step, change = state.theta - theta, residuals - box.residuals
        rate = self.sigma * state.weights
        u = box.centre + rate * residuals
        beta = newton.multipliers(u, rate * box.epsilon if box.epsilon else None, box.low, box.high)
        slope = float(theta @ (state.ridge * step) + state.total * step[-1] - beta @ change)
        length = 0.0
        if slope < 0:
            rows = state.flipped  # unread
            line = Band(rows, u, rate, box.low, box.high, beta, change, box.epsilon, self.sigma)
            length = newton.line_search(self.system, line, slope, step @ (state.ridge * step))
        state.theta[:] = theta + length * step
        np.subtract(residuals, length * change, out=box.residuals)

    def recompute_image(self) -> None:
        """Zᵀβ afresh, rid of the rounding of its updates."""
        self.state.image[:] = self.data.transposed_times(self.state.beta)

    def point(self) -> Point:
        coef, intercept = self.data.from_local(self.state.theta.copy())
        return Point(coef, intercept, self.state.beta.copy(), self.system.prices)


def _inverse(ridge: Array) -> Array:
    return np.asarray(1 / np.where(ridge > 0, ridge, np.inf))


def _row_weights(problem: Problem) -> Array:
    """Each row's proximal step over σ. A long row's score moves fast, so it gets a wider band."""
    assert problem.box_qp is not None
    if (q := problem.box_qp.q) is not None:
        return _inverse(q)
    weights = problem.cost if problem.hard else problem.data.weights
    lengths = leverage(problem.data, 1 / problem.cost.sum() if not problem.hard else 0.0)
    if lengths is None:
        return weights
    return np.asarray(
        weights
        * np.sqrt(np.minimum(2 * np.median(lengths[:: len(lengths) // 500 + 1]) / lengths, 1))
    )


def lagrangian(
    problem: Problem,
    run: Run,
    start: Point | None,
    tol: float,
    hint: Hint | None = None,
) -> tuple[Point, bool]:
    """For a piecewise linear loss: a point, and whether its estimated gap reached `tol`."""
    rounds = _Rounds(problem, run)
    rounds.begin(start, hint)
    gap, best, stalled, scale, exact = 1.0, math.inf, 0, 0.0, False
    while True:
        was_exact, exact = exact, gap < _EXACT_FROM * tol and tol < _ROUGH_TOL
        if exact and (stalled or not was_exact):  # w = Σ βx must now hold to rounding
            rounds.recompute_image()
        enough = 0.0 if exact else max(_INEXACTNESS * min(gap, 0.1) * scale, 1e-300)
        steps, (primal, dual, penalty) = rounds.round(enough)
        gap = 1.0
        if primal < math.inf and (scale := problem.gap_scale(primal, False)):
            gap = abs(primal - dual) / scale
        else:
            scale = abs(dual)
        run.advance(0, gap)
        converged = (gap <= tol / 2 and (exact or tol >= _ROUGH_TOL)) or primal == dual == 0
        warming_up = gap > 0.5 and rounds.sigma < problem.C < math.inf  # β has yet to reach C
        if gap < _PROGRESS * best:
            stalled = 0
        elif not warming_up:
            stalled += 1
        if converged or gap < (10 if exact else 1) * best or best > 0.5:
            best = min(best, gap)
            point = rounds.point()
        if converged or run.spent or stalled > _MOST_STALLED_ROUNDS or not math.isfinite(penalty):
            return point, converged
        rounds.box.centre[:] = rounds.state.beta
        if gap > tol / 2:
            rounds.sigma *= _growth(steps)


def _growth(steps: int) -> float:
    """The factor on σ. The fewer steps a round took, the bolder the next can be."""
    if steps <= 3:
        return 15.0
    return 6.0 if steps <= 6 else 2.5


def without_proximal_term(problem: Problem, run: Run, start: Point | None) -> None:
    """With q > 0 the dual is strongly concave, and one round at the rates 1/q solves it."""
    rounds = _Rounds(problem, run)
    rounds.place(start)
    for _ in range(3):
        rounds.round(0.0)
        run.offer(rounds.point())
        if run.finished:
            return
        rounds.recompute_image()
