"""Huber's loss (Robust estimation of a location parameter, 1964)."""

from typing import Any

import numpy as np
from scipy.special import huber

from dualgap.problems.losses.base import BoxQP, Loss
from dualgap.problems.support.arrays import Array


class Huber(Loss):
    """½r² up to |r| = δ, and linear beyond, for the residual r = f − y."""

    smoothness = 1.0
    shift_invariant = True
    cone = "quadratic"
    formula = "huber(f − y)"

    def __init__(self, delta: float) -> None:
        self.delta = delta

    def value(self, y: Array, f: Array) -> Array:
        return np.asarray(huber(self.delta, f - y))

    def derivative(self, y: Array, f: Array) -> Array:
        return np.asarray(np.clip(f - y, -self.delta, self.delta))

    def conjugate(self, y: Array, u: Array) -> Array:
        return np.asarray(u * y + u**2 / 2)

    def domain(self, y: Array) -> tuple[float, float]:
        return -self.delta, self.delta

    def cvxpy_value(self, y: Array, f: Any) -> Any:
        import cvxpy as cp

        return cp.huber(f - y, self.delta) / 2

    def cvxpy_conjugate(self, y: Array, u: Any) -> Any:
        import cvxpy as cp

        return cp.multiply(u, y) + u**2 / 2

    def box_qp(self, y: Array, cost: Array) -> BoxQP:
        return BoxQP(y, *self.box(y, cost), q=1 / np.where(cost > 0, cost, np.inf))
