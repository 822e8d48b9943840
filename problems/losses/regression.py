"""Losses of the residual y − f."""

from typing import Any

import numpy as np

from dualgap.problems.losses.base import BoxQP, Loss, Sum, weighted_quantiles
from dualgap.problems.programs.terms import Term
from dualgap.problems.support.arrays import Array


class Squared(Loss):
    """½(f − y)²."""

    smoothness = 1.0
    shift_invariant = True
    cone = "quadratic"
    formula = "½(f − y)²"

    def value(self, y: Array, f: Array) -> Array:
        return np.asarray((f - y) ** 2 / 2)

    def derivative(self, y: Array, f: Array) -> Array:
        return np.asarray(f - y)

    def conjugate(self, y: Array, u: Array) -> Array:
        return np.asarray(u * y + u**2 / 2)

    def cvxpy_value(self, y: Array, f: Any) -> Any:
        return (f - y) ** 2 / 2

    def cvxpy_conjugate(self, y: Array, u: Any) -> Any:
        import cvxpy as cp

        return cp.multiply(u, y) + u**2 / 2

    def box_qp(self, y: Array, cost: Array) -> BoxQP:
        return BoxQP(y, *self.box(y, cost), q=1 / np.where(cost > 0, cost, np.inf))

    def best_intercepts(self, y: Array, cost: Array, scores: Array) -> tuple[float, float]:
        residuals = y - scores
        first = residuals[cost.argmax()]  # so that equal residuals give exactly their value
        b = float(first + np.average(residuals - first, weights=cost))
        return b, b


class EpsilonInsensitive(Loss):
    """max(0, |y − f| − ε) (Smola and Schölkopf, A tutorial on support vector regression, 2004)."""

    lipschitz = 1.0
    shift_invariant = True
    cone = "quadratic"
    formula = "max(0, |y − f| − ε)"

    def __init__(self, epsilon: float) -> None:
        self.epsilon = epsilon

    def primal_term(self, y: Array, cost: Array, f: Any) -> Term:
        """Σ cξ subject to |y − f| ≤ ε + ξ and ξ ≥ 0."""
        import cvxpy as cp

        xi = cp.Variable(len(y), name="xi")
        below, above = y - f <= self.epsilon + xi, f - y <= self.epsilon + xi
        return Term(cost @ xi, [below, above, xi >= 0], lambda: below.dual_value - above.dual_value)

    def dual_term(self, y: Array, cost: Array, alpha: Any) -> Term:
        """Σ αy − ε Σ|α| subject to |α| ≤ c."""
        import cvxpy as cp

        size = cp.Variable(len(y), name="size")
        box = [alpha <= size, -alpha <= size, size <= cost]
        return Term(y @ alpha - self.epsilon * cp.sum(size), box)

    def value(self, y: Array, f: Array) -> Array:
        return np.asarray(np.maximum(np.abs(y - f) - self.epsilon, 0))

    def derivative(self, y: Array, f: Array) -> Array:
        return np.asarray(np.sign(f - y) * (np.abs(y - f) > self.epsilon))

    def conjugate(self, y: Array, u: Array) -> Array:
        return np.asarray(u * y + self.epsilon * np.abs(u))

    def domain(self, y: Array) -> tuple[float, float]:
        return -1.0, 1.0

    def box(self, y: Array, cost: Array) -> tuple[Array, Array]:
        return -cost, cost

    def box_qp(self, y: Array, cost: Array) -> BoxQP:
        return BoxQP(y, *self.box(y, cost), epsilon=self.epsilon)

    def dual_total(self, y: Array, cost: Array, beta: Array) -> Sum:
        size = np.abs(beta)
        tube = self.epsilon * float(size.sum())
        return Sum(float(beta @ y) - tube, float(size @ np.abs(y)) + tube)

    def best_intercepts(self, y: Array, cost: Array, scores: Array) -> tuple[float, float]:
        """Each row has a kink at each side of the tube."""
        kinks = np.concatenate([y - scores - self.epsilon, y - scores + self.epsilon])
        return weighted_quantiles(kinks, np.tile(cost, 2), float(cost.sum()))
