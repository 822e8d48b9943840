"""The loss of the one-class SVM (Schölkopf, Platt, Shawe-Taylor, Smola and Williamson, 2001)."""

from typing import Any

import numpy as np

from dualgap.problems.losses.base import BoxQP, Loss, Sum, weighted_quantiles, within
from dualgap.problems.programs.terms import Term
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.rounding import accurate_sum


class OneClass(Loss):
    """max(0, −f), with ν Σc b added to the objective. Their ρ is −b, on LIBSVM's scale."""

    targets = "none"
    lipschitz = 1.0
    cone = "quadratic"
    formula = "(max(0, −f) + νb)"

    def __init__(self, nu: float) -> None:
        self.nu = nu

    def primal_term(self, y: Array, cost: Array, f: Any) -> Term:
        """Σ cξ subject to f ≥ −ξ and ξ ≥ 0."""
        import cvxpy as cp

        xi = cp.Variable(len(y), name="xi")
        inside = f >= -xi
        return Term(cost @ xi, [inside, xi >= 0], lambda: inside.dual_value)

    def dual_term(self, y: Array, cost: Array, alpha: Any) -> Term:
        return Term(0, within(alpha, 0, cost))

    def value(self, y: Array, f: Array) -> Array:
        return np.asarray(np.maximum(-f, 0))

    def derivative(self, y: Array, f: Array) -> Array:
        return -1.0 * (f < 0)

    def conjugate(self, y: Array, u: Array) -> Array:
        return np.zeros(len(u))

    def domain(self, y: Array) -> tuple[float, float]:
        return -1.0, 0.0

    def balance(self, cost: Array) -> float:
        return self.nu * float(accurate_sum(cost)[0])

    def box_qp(self, y: Array, cost: Array) -> BoxQP:
        return BoxQP(np.zeros(len(y)), *self.box(y, cost), total=self.balance(cost))

    def dual_total(self, y: Array, cost: Array, beta: Array) -> Sum:
        return Sum(0.0, 0.0)

    def best_intercepts(self, y: Array, cost: Array, scores: Array) -> tuple[float, float]:
        return weighted_quantiles(-scores, cost, (1 - self.nu) * float(cost.sum()))
