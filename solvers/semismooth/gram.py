"""The augmented Lagrangian method on the Gram matrix of the rows in doubt. NumPy only.

It finishes a loose answer, linear or kernel. The proximal steps make the dual strictly concave, so
repeated rows and low rank do no harm. Each Newton step solves with K_JJ + diag(1/rate) on the free
rows J, and moves many rows at once. See `newton`.
"""

import math

import numpy as np
from scipy.linalg import lapack

from dualgap.problems.losses.base import BoxQP
from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import ROUNDOFF, Array, smallest
from dualgap.problems.support.deadline import seconds_left
from dualgap.solvers.core.run import Run
from dualgap.solvers.semismooth import newton
from dualgap.solvers.semismooth.newton import Band
from dualgap.solvers.semismooth.pieces import distance_to_corner

MOST_ROWS = 4000
_FEWEST_ROWS = 300  # below this, choosing rows saves nothing
_FIRST_CONDITION, _LAST_CONDITION = 10.0, 1e13  # σ times K's largest entry
_MOST_ROUNDS, _MOST_STEPS = 40, 200
_MOST_CHOICES = 8  # of the rows in doubt


def solve(problem: Problem, run: Run, start: Point | None) -> None:
    """Free the rows whose β or residual is in doubt, solve for them exactly, and check the rest."""
    qp, live = problem.box_qp, problem.cost > 0
    assert qp is not None
    verdict = run.best
    if verdict is None:
        usable = start is not None and start.beta is not None
        verdict = run.offer(start if start and usable else problem.origin())
    chosen, previous = np.zeros(len(live), dtype=bool), -math.inf
    for _ in range(_MOST_CHOICES):
        beta, residuals = verdict.beta.copy(), qp.p - (verdict.scores + verdict.shift)
        due = np.where(residuals > qp.epsilon, qp.high, 0.0)
        np.copyto(due, qp.low, where=residuals < -qp.epsilon)
        doubt = distance_to_corner(qp, residuals) * ((beta == due) & ~chosen)
        doubt[~live] = np.inf
        wanted = max(2 * int(np.count_nonzero(doubt == 0)), _FEWEST_ROWS)
        chosen = smallest(doubt, min(wanted, MOST_ROWS)) & live
        index = np.flatnonzero(chosen)
        part = BoxQP(
            p=(qp.p - problem.space.times(beta))[index],
            low=qp.low[index],
            high=qp.high[index],
            epsilon=qp.epsilon,
            q=None if qp.q is None else qp.q[index],
            total=None if qp.total is None else qp.total - beta[~chosen].sum(),
        )
        beta[index] = maximise(problem.space.gram(index), part, beta[index], run)
        verdict = run.offer(Point(beta=beta))
        if run.finished:
            return
        if np.array_equal(chosen, live) or not verdict.certificate.dual > previous:
            return
        previous = verdict.certificate.dual


def maximise(K: Array, qp: BoxQP, beta: Array, run: Run) -> Array:
    """The best β, where `qp.p` is p − Kβ at the given β."""
    size, n = max(float(K.diagonal().max()), 1e-300), len(beta)
    system = GramSystem(K, qp, beta)
    unit = 1.0 if run.problem.loss.targets == "two classes" else np.abs(system.residuals).mean()
    sigma, settled = _FIRST_CONDITION / size, 0
    for _ in range(_MOST_ROUNDS):
        centre = beta
        damping = np.ones(n) if qp.q is None else 1 + sigma * qp.q
        u, beta = (centre + sigma * system.residuals) / damping, centre.copy()
        rate = sigma / damping
        band = Band(np.arange(n), u, rate, qp.low, qp.high, beta, np.empty(n), qp.epsilon, sigma)
        steps, _ = newton.minimise(system, band, 1e-300, min(_MOST_STEPS, run.iterations_left))
        run.advance(steps)
        violation = np.abs(beta - centre).max() / sigma
        rounding = ROUNDOFF * size * float(np.linalg.norm(beta))  # of a score
        if violation <= max(1e-3 * run.tol * unit, rounding) or sigma * size >= _LAST_CONDITION:
            settled += 1
        if settled >= 2 or run.spent or not np.isfinite(violation):
            break
        sigma = min(sigma * (30 if steps <= 3 else 5), _LAST_CONDITION / size)
    return beta


class GramSystem:
    """A `newton.System` for the model Σ coefᵢφ(xᵢ) + b, whose coefficients may leave the box."""

    def __init__(self, K: Array, qp: BoxQP, beta: Array) -> None:
        self.K, self.total, self.coef = K, qp.total, beta.copy()
        free = (qp.low < beta) & (beta < qp.high) & (beta != 0)
        slopes = qp.p - qp.epsilon * np.sign(beta) - (0.0 if qp.q is None else qp.q * beta)
        b = 0.0 if qp.total is None else np.median(slopes[free] if free.any() else slopes)
        self.residuals = qp.p - b
        self._piece = np.zeros(len(beta))

    @staticmethod
    def _at(band: Band, u: Array) -> tuple[Array, Array]:
        """β, and which rows are free."""
        threshold = band.rate * band.epsilon if band.epsilon else None
        beta = newton.multipliers(u, threshold, band.low, band.high)
        free = (band.low < beta) & (beta < band.high)
        return beta, free if threshold is None else free & (beta != 0)

    def refresh(self, band: Band) -> int:
        band.beta[:], self._free = self._at(band, band.u)
        before, self._piece = self._piece, np.sign(band.beta) * (1 + self._free)
        return int(np.count_nonzero(before != self._piece))

    def direction(self, band: Band, same_hessian: bool) -> float:
        """The change in the coefficients and b that would make them agree with β."""
        if seconds_left() <= 0:
            return 0.0
        error, index = band.beta - self.coef, np.flatnonzero(self._free)
        excess = 0.0 if self.total is None else float(band.beta.sum() - self.total)
        self._step, self._shift = error.copy(), excess / band.sigma
        if len(index):
            rows = self.K[index]
            block = rows[:, index]
            block[np.diag_indices(len(index))] += 1 / band.rate[index]
            right = np.column_stack([-(rows @ error), np.ones(len(index))])
            _, solved, failed = lapack.dposv(block, right, lower=True)
            if failed:  # rounding made K slightly indefinite
                solved = np.linalg.lstsq(block, right)[0]
            if self.total is not None:
                self._shift = float((solved[:, 0].sum() + excess) / solved[:, 1].sum())
            self._step[index] += solved[:, 0] - self._shift * solved[:, 1]
        self._product = self.K @ self._step
        return float(-error @ self._product - self._shift * excess)

    def trace(self, band: Band) -> tuple[float, float]:
        np.add(self._product, self._shift, out=band.change)
        return float(self._step @ self._product), math.inf

    def derivatives(self, band: Band, length: float) -> tuple[float, float]:
        speed = band.rate * band.change
        beta, free = self._at(band, band.u - length * speed)
        return float((band.beta - beta) @ band.change), float((speed * free) @ band.change)

    def move(self, band: Band, length: float) -> None:
        self.coef += length * self._step
        self.residuals -= length * band.change
        band.u[:] -= length * band.rate * band.change
