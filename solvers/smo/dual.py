"""A feasible point of the box QP, with its gradient, and the ways to get a first one."""

from dataclasses import dataclass, replace

import numpy as np

from dualgap.problems.losses.base import BoxQP
from dualgap.problems.support.arrays import Array
from dualgap.solvers.smo.cache import KernelRows


@dataclass
class Dual:
    """β within its box, and the smooth part's gradient p − Kβ − qβ, on some of the rows."""

    beta: Array
    slopes: Array
    low: Array
    high: Array
    q: Array
    epsilon: float
    b: float = 0.0  # the multiplier of Σβ = total, which is the intercept

    @classmethod
    def at(cls, qp: BoxQP, beta: Array, scores: Array) -> "Dual":
        """`scores` are Kβ."""
        q = np.zeros(len(beta)) if qp.q is None else qp.q
        return cls(beta.copy(), qp.p - scores - q * beta, qp.low, qp.high, q, qp.epsilon)

    def scores(self, qp: BoxQP) -> Array:
        return np.asarray(qp.p - self.slopes - self.q * self.beta)

    def value(self, qp: BoxQP) -> float:
        return float(self.beta @ (qp.p + self.slopes) / 2 - self.epsilon * np.abs(self.beta).sum())

    def __getitem__(self, rows: Array) -> "Dual":
        vectors = self.beta, self.slopes, self.low, self.high, self.q
        beta, slopes, low, high, q = (vector[rows] for vector in vectors)
        return Dual(beta, slopes, low, high, q, self.epsilon, self.b)

    @property
    def free(self) -> Array:
        """Whether each β is off its bounds, and off the corner of ε|β|."""
        inside = (self.low < self.beta) & (self.beta < self.high)
        return np.asarray(inside & (self.beta != 0) if self.epsilon else inside)

    def one_sided_slopes(self, upwards: bool) -> Array:
        """The derivative of the whole objective just above each β, or just below it."""
        if not self.epsilon:
            return self.slopes
        positive = self.beta >= 0 if upwards else self.beta > 0
        return self.slopes - np.where(positive, self.epsilon, -self.epsilon)

    def smooth_piece(self) -> "Dual":
        """The QP with each β kept on its side of 0, where ε|β| is linear. A β at 0 follows its slope.

        So regression needs one variable a row, where LIBSVM has two.
        """
        if not self.epsilon:
            return self
        positive = np.where(self.beta == 0, self.slopes > self.b, self.beta > 0)
        return replace(
            self,
            slopes=self.slopes - np.where(positive, self.epsilon, -self.epsilon),
            low=np.where(positive, 0.0, self.low),
            high=np.where(positive, self.high, 0.0),
            epsilon=0.0,
        )


def nearest_feasible(qp: BoxQP, rows: KernelRows, beta: Array, scores: Array) -> Dual:
    """From any β with its Kβ, changing few entries, since each costs a row of K."""
    feasible = np.clip(beta, qp.low, qp.high)
    if qp.total is not None:
        _make_up(feasible, qp, qp.total - feasible.sum(), qp.p - scores)
    moved = np.flatnonzero(feasible != beta)
    if len(moved):
        scores = scores + rows.times(moved, (feasible - beta)[moved])
    return Dual.at(qp, feasible, scores)


def cold_start(qp: BoxQP, rows: KernelRows) -> Dual:
    """β = 0, unless Σβ must be positive. Then it is put on rows drawn at random."""
    beta = np.zeros(len(qp.p))
    if not qp.total:
        return Dual.at(qp, beta, beta)
    _make_up(beta, qp, qp.total, np.random.default_rng(0).random(len(beta)))
    support = np.flatnonzero(beta)
    return Dual.at(qp, beta, rows.times(support, beta[support]))


def _make_up(beta: Array, qp: BoxQP, shortfall: float, slopes: Array) -> None:
    """Add `shortfall` to Σβ, moving rows to their bounds in the order that their slopes favour."""
    if not shortfall:
        return
    order = np.argsort(-np.sign(shortfall) * slopes)
    bounds = (qp.high if shortfall > 0 else qp.low)[order]
    room = np.cumsum(np.abs(bounds - beta[order]))
    last = min(int(np.searchsorted(room, abs(shortfall))), len(order) - 1)
    beta[order[:last]] = bounds[:last]
    rest = np.copysign(abs(shortfall) - (room[last - 1] if last else 0.0), shortfall)
    row = order[last]
    beta[row] = np.clip(beta[row] + rest, qp.low[row], qp.high[row])
