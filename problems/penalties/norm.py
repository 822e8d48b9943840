"""The Euclidean norm itself, unsquared."""

import math
from typing import Any

import numpy as np

from dualgap.problems.penalties.base import AbsolutePenalty
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.rounding import gamma


class Norm(AbsolutePenalty):
    """‖w‖. Its conjugate is 0 on the unit ball, and infinite outside."""

    cone = "second-order"
    formula = "‖w‖"

    def value(self, w: Array) -> float:
        return float(np.linalg.norm(w))

    def conjugate(self, v: Array) -> float:
        return 0.0 if self.value(v) * (1 + gamma(v.size + 2)) <= 1 else math.inf

    def prox(self, w: Array, step: Any) -> Array:
        return np.asarray(w * (1 - step / max(self.value(w), step)))

    def dual_scale(self, v: Array, error: Array) -> float:
        return 1 / max(self.value(np.abs(v) + error) * (1 + gamma(4 * v.size + 20)), 1.0)

    def cvxpy_value(self, w: Any) -> Any:
        import cvxpy as cp

        return cp.norm(w)

    def cvxpy_conjugate(self, v: Any) -> Any:
        import cvxpy as cp

        return 0, [cp.norm(v) <= 1]
