"""The logistic loss, and its exponential-cone programs."""

from typing import Any

import numpy as np

from dualgap.problems.losses.base import MarginLoss, Sum
from dualgap.problems.losses.logistic_terms import entropy, loss_and_multiplier
from dualgap.problems.programs.terms import Term
from dualgap.problems.support.arrays import COMPILED_ROWS, Array
from dualgap.problems.support.threads import sum_in_parts


class LogLoss(MarginLoss):
    """log(1 + e⁻ᵐ), of the margin m = yf."""

    lipschitz = 1.0
    smoothness = 0.25
    cone = "exponential"
    formula = "log(1 + exp(−yf))"

    def primal_term(self, y: Array, cost: Array, f: Any) -> Term:
        """Σ ct, where t ≥ log(1 + e⁻ᵐ) if and only if e⁻ᵐ⁻ᵗ + e⁻ᵗ ≤ 1: two cones a row."""
        import cvxpy as cp

        t, u, v = (cp.Variable(len(y), name=name) for name in "tuv")
        margins, one = cp.multiply(y, f), np.ones(len(y))
        wrong = cp.ExpCone(-margins - t, one, u)  # u ≥ exp(−m − t)
        right = cp.ExpCone(-t, one, v)  # v ≥ exp(−t)
        return Term(cost @ t, [wrong, right, u + v <= 1], lambda: -y * wrong.dual_value[0])

    def dual_term(self, y: Array, cost: Array, alpha: Any) -> Term:
        """Σ c H(α/c), where H is the binary entropy."""
        import cvxpy as cp

        live = cost > 0
        p = alpha[live] / cost[live]
        left_out = [] if live.all() else [alpha[~live] == 0]
        return Term(cost[live] @ (cp.entr(p) + cp.entr(1 - p)), left_out)

    def value(self, y: Array, f: Array) -> Array:
        return np.asarray(loss_and_multiplier(y * f, 1.0)[0])

    def derivative(self, y: Array, f: Array) -> Array:
        return np.asarray(-y * loss_and_multiplier(y * f, 1.0)[1])

    def conjugate(self, y: Array, u: Array) -> Array:
        return np.asarray(-entropy(-u * y, 1.0))

    def steepest(self, y: Array, f: Array, error: float | Array) -> Array:
        """The slope grows as the margin falls."""
        return np.asarray(1 / (1 + np.exp(y * f - 2 * error)))

    def total(self, y: Array, cost: Array, f: Array) -> Sum:
        if len(y) < COMPILED_ROWS:
            total = float(cost @ self.value(y, f))
        else:
            from dualgap.problems.losses.logistic_jit import total_loss

            total = sum_in_parts(total_loss, y, cost, f)
        return Sum(total, total)

    def dual_total(self, y: Array, cost: Array, beta: Array) -> Sum:
        """The size includes Σα, since the entropy is sensitive to α/c where that is near 1."""
        if len(y) < COMPILED_ROWS:
            total = float(entropy(beta * y, cost).sum())
        else:
            from dualgap.problems.losses.logistic_jit import total_entropy

            total = sum_in_parts(total_entropy, y, cost, beta)
        return Sum(total, total + float(beta @ y))
