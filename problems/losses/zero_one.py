"""The 0-1 loss that the hinge stands in for. It is not convex, so its dual is only β = 0."""

from collections.abc import Callable

import numpy as np

from dualgap.problems.losses.base import Loss
from dualgap.problems.support.arrays import Array

_MET = 1 - 1e-12  # a margin of 1, to rounding


class ZeroOne(Loss):
    """1 where yf < 1, and otherwise 0."""

    targets = "two classes"
    cone = "integer"
    convex = False
    lipschitz = 0.0  # wherever it has a slope

    def value(self, y: Array, f: Array) -> Array:
        return np.where(y * f >= _MET, 0.0, 1.0)

    def derivative(self, y: Array, f: Array) -> Array:
        return np.zeros(len(y))

    def conjugate(self, y: Array, u: Array) -> Array:
        return np.zeros(len(y))

    def domain(self, y: Array) -> tuple[float, float]:
        return 0.0, 0.0

    def best_intercepts(self, y: Array, cost: Array, scores: Array) -> tuple[float, float]:
        b = float(min(y - scores, key=lambda b: self.total(y, cost, scores + b).value))
        return b, b

    def best_scale(
        self, y: Array, cost: Array, f: Array, error: float | Array,
        penalty: Callable[[float], float] | None,
    ) -> float:  # fmt: skip
        """The best scale puts some row exactly on the margin, so try each."""
        if penalty is None:
            return 1.0
        safe = y * f - 4 * error
        scales = [1.0, *((1 + 1e-15) / safe[safe > 0])]
        return float(
            min(scales, key=lambda t: penalty(t) + self.total(y, cost, t * y * safe).value)
        )
