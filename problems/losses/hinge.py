"""The losses of the support vector classifiers (Cortes and Vapnik, 1995), with their QPs.

Slack is explicit in the programs, as CVXPY's `pos` makes HiGHS return a wrong answer.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dualgap.problems.losses.base import BoxQP, MarginLoss, Sum, weighted_quantiles, within
from dualgap.problems.programs.terms import Term
from dualgap.problems.support import buffers
from dualgap.problems.support.arrays import Array

_JUST_OVER = 1 + 1e-15  # a margin that is still at least 1 after the model is rescaled


class Hinge(MarginLoss):
    """max(0, 1 − yf): the soft margin."""

    lipschitz = 1.0
    cone = "quadratic"
    formula = "max(0, 1 − yf)"

    def primal_term(self, y: Array, cost: Array, f: Any) -> Term:
        """Σ cξ subject to yf ≥ 1 − ξ and ξ ≥ 0."""
        import cvxpy as cp

        xi = cp.Variable(len(y), name="xi")
        margin = cp.multiply(y, f) >= 1 - xi
        return Term(self.price_of_slack(cost, xi), [margin, xi >= 0], lambda: y * margin.dual_value)

    def dual_term(self, y: Array, cost: Array, alpha: Any) -> Term:
        """Σα subject to 0 ≤ α ≤ c."""
        import cvxpy as cp

        return Term(cp.sum(alpha), within(alpha, 0, self.ceiling(cost)))

    def price_of_slack(self, cost: Array, xi: Any) -> Any:
        return cost @ xi

    def value(self, y: Array, f: Array) -> Array:
        slack = np.multiply(y, f, out=buffers.empty(np.broadcast(y, f).shape))
        np.subtract(1, slack, out=slack)
        return np.asarray(np.maximum(slack, 0, out=slack))

    def derivative(self, y: Array, f: Array) -> Array:
        return np.asarray(-y * (y * f < 1))

    def conjugate(self, y: Array, u: Array) -> Array:
        return np.asarray(u * y)

    def box_qp(self, y: Array, cost: Array) -> BoxQP:
        return BoxQP(y, *self.box(y, cost))

    def total(self, y: Array, cost: Array, f: Array) -> Sum:
        total = float(cost @ self.value(y, f))
        return Sum(total, total)

    def dual_total(self, y: Array, cost: Array, beta: Array) -> Sum:
        total = float(beta @ y)
        return Sum(total, total)

    def best_intercepts(self, y: Array, cost: Array, scores: Array) -> tuple[float, float]:
        """Row i has a kink at b = yᵢ − scoreᵢ. The slope starts at minus the positives' cost."""
        kinks = np.maximum(y, 0, out=buffers.empty(len(y)))
        level = float(cost @ kinks)
        return weighted_quantiles(np.subtract(y, scores, out=kinks), cost, level)

    def best_scale(
        self, y: Array, cost: Array, f: Array, error: float | Array,
        penalty: Callable[[float], float] | None,
    ) -> float:  # fmt: skip
        """Where every row all but meets its margin, a large C multiplies the last digits."""
        if penalty is None or not (scale := _lift(y, cost, f, error)):
            return 1.0
        saved = self.total(y, cost, f - 4 * error * y).value
        return scale if penalty(scale) - penalty(1.0) < saved else 1.0


class HardMargin(Hinge):
    """0 where yf ≥ 1, and infinite elsewhere: the hinge at C = ∞."""

    lipschitz = math.inf
    formula = "(0 if yf ≥ 1, else ∞)"

    def primal_term(self, y: Array, cost: Array, f: Any) -> Term:
        """No cost, subject to yf ≥ 1."""
        import cvxpy as cp

        live = cost > 0
        separated = cp.multiply(y, f)[live] >= 1

        def multipliers() -> Array:
            alpha = np.zeros(len(y))
            alpha[live] = separated.dual_value
            return np.asarray(y * alpha)

        return Term(0, [separated], multipliers)

    def value(self, y: Array, f: Array) -> Array:
        return np.where(y * f >= 1, 0.0, np.inf)

    def derivative(self, y: Array, f: Array) -> Array:
        return np.where(y * f >= 1, 0.0, -y * np.inf)

    def total(self, y: Array, cost: Array, f: Array) -> Sum:
        return Sum(0.0 if least(y * f, cost) >= 1 else math.inf, 0.0)

    def best_intercepts(self, y: Array, cost: Array, scores: Array) -> tuple[float, float]:
        """The b that equalises the two classes' least margins."""
        kinks = y - scores
        middle = (least(kinks, cost * (y < 0)) - least(-kinks, cost * (y > 0))) / 2
        return middle, middle

    def best_scale(
        self, y: Array, cost: Array, f: Array, error: float | Array,
        penalty: Callable[[float], float] | None,
    ) -> float:  # fmt: skip
        # The check's interval can be five times this error, and inside it the loss is infinite.
        scale = _lift(y, cost, f, 1.5 * error) or 1.0
        return max(scale, 1.0) if penalty is None else scale


class SquaredHinge(Hinge):
    """max(0, 1 − yf)²."""

    lipschitz = math.inf
    smoothness = 2.0
    formula = "max(0, 1 − yf)²"

    def price_of_slack(self, cost: Array, xi: Any) -> Any:
        return cost @ xi**2

    def dual_term(self, y: Array, cost: Array, alpha: Any) -> Term:
        """Σα − Σ α²/4c subject to α ≥ 0."""
        linear = super().dual_term(y, cost, alpha)
        return linear._replace(expression=linear.expression - _inverse(cost) @ alpha**2 / 4)

    def value(self, y: Array, f: Array) -> Array:
        return super().value(y, f) ** 2

    def derivative(self, y: Array, f: Array) -> Array:
        return np.asarray(-2 * y * super().value(y, f))

    def conjugate(self, y: Array, u: Array) -> Array:
        return np.asarray(u * y + u**2 / 4)

    def box_qp(self, y: Array, cost: Array) -> BoxQP:
        return super().box_qp(y, cost)._replace(q=_inverse(cost) / 2)

    def dual_total(self, y: Array, cost: Array, beta: Array) -> Sum:
        linear, quadratic = float(beta @ y), float(_inverse(cost) @ beta**2) / 4
        return Sum(linear - quadratic, linear + quadratic)

    def best_intercepts(self, y: Array, cost: Array, scores: Array) -> tuple[float, float]:
        return MarginLoss.best_intercepts(self, y, cost, scores)


def _inverse(cost: Array) -> Array:
    """1/c, and 0 for the rows that are left out."""
    return np.asarray(1 / np.where(cost > 0, cost, np.inf))


def least(values: Array, cost: Array) -> float:
    """The least value among the rows that count."""
    return float(values.min() if cost.all() else values[cost > 0].min())


def _lift(y: Array, cost: Array, f: Array, error: float | Array) -> float | None:
    """The factor that brings the least margin to 1, beyond doubt, if that margin is positive."""
    some = slice(None, None, len(y) // 64 + 1)
    if (y[some] * f[some] * cost[some]).min() < 0:  # most data shows its overlap at a glance
        return None
    margins = y * f
    margins -= 4 * error
    worst = least(margins, cost)
    return _JUST_OVER / worst if worst > 0 else None
