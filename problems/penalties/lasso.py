"""The lasso (Tibshirani, 1996) and the elastic net (Zou and Hastie, 2005)."""

import copy
from typing import Any

import numpy as np

from dualgap.problems.data.inputs import Names
from dualgap.problems.penalties.base import Penalty, by_column
from dualgap.problems.penalties.ridge import L2
from dualgap.problems.penalties.sparse import SparsePenalty, plain
from dualgap.problems.penalties.weights import column_weights
from dualgap.problems.support import arguments
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.rounding import blocked_depth, blocked_dot, gamma


class ElasticNet(SparsePenalty):
    """The elastic net, Σ pⱼ(ρ|wⱼ| + ½(1 − ρ)wⱼ²). With many classes it applies to every entry.

    Parameters
    ----------
    l1_ratio : float
        ρ, from 0 (which is `L2`) to 1 (which is `L1`).
    weights : array, dict or Series, optional
        p, in the columns' order or by their names. A column that is not named has weight 1, and
        weight 0 leaves a column unpenalised.
    """

    separable = True
    cone = "quadratic"
    formula = "Σ pⱼ(ρ|wⱼ| + ½(1 − ρ)wⱼ²)"

    def __init__(self, l1_ratio: float, weights: Any = None) -> None:
        ratio = arguments.real("l1_ratio", l1_ratio)
        if not 0 <= ratio <= 1:
            raise ValueError(f"l1_ratio must be between 0 and 1, not {l1_ratio!r}.")
        self.l1_ratio, self.weights = ratio, weights
        self.l1, self.l2, self.has_ridge = ratio, 1 - ratio, ratio < 1

    def for_columns(self, d: int, names: Names) -> Penalty:  # type: ignore[override]
        if self.l1_ratio == 0:
            return L2(self.weights).for_columns(d, names)
        if self.weights is None:
            return self
        fitted = copy.copy(self)
        fitted.weights = weights = column_weights(self.weights, d, names)
        fitted.l1, fitted.l2 = self.l1_ratio * weights, (1 - self.l1_ratio) * weights
        fitted.free = None if weights.all() else weights == 0
        return fitted

    def arguments(self) -> dict[str, Any]:
        return {"l1_ratio": self.l1_ratio, "weights": plain(self.weights)}

    def block_norms(self, x: Array) -> Array:
        return np.asarray(np.abs(x))

    def value(self, w: Array) -> float:
        if self.weights is None:
            w = w[w != 0]
        size = np.abs(w)
        return blocked_dot(size, by_column(self.l1, w) + by_column(self.l2, w) / 2 * size)

    def conjugate(self, v: Array) -> float:
        """With a ridge it is Σ (|vⱼ| − λⱼ)₊²/2μⱼ."""
        if not self.has_ridge:
            return super().conjugate(v)
        excess = np.maximum(np.abs(v) - by_column(self.l1, v), 0)
        return blocked_dot(excess, excess * by_column(self._inverse_l2, v)) / 2

    def largest_conjugate(self, v: Array, error: Array) -> float:
        """The factor also covers the rounding of λ = ρp, which |v| − λ would magnify."""
        return self.conjugate((np.abs(v) + error) * (1 + gamma(4)))

    def operations(self, w: Array) -> int:
        return blocked_depth(w.size)

    def prox(self, w: Array, step: Any) -> Array:
        threshold = step * by_column(self.l1, w)
        shrunk = w - np.minimum(np.maximum(w, -threshold), threshold)
        return np.asarray(shrunk / (1 + step * by_column(self.l2, w)) if self.has_ridge else shrunk)

    @property
    def _inverse_l2(self) -> float | Array:
        return 1 / np.where(self.l2 > 0, self.l2, np.inf)[()]

    def cvxpy_value(self, w: Any) -> Any:
        """Σ λt + ½ Σ μw², subject to −t ≤ w ≤ t."""
        import cvxpy as cp

        penalised = np.flatnonzero(np.broadcast_to(self.l1 + self.l2, w.shape[0]))
        if not penalised.size:
            return 0
        l1, l2 = (_on(values, penalised, w) for values in (self.l1, self.l2))
        w = w[penalised]
        size = cp.Variable(w.shape, name="w_size")
        value = cp.sum(cp.multiply(l1, size))
        if self.has_ridge:
            value += cp.sum(cp.multiply(l2, cp.square(w))) / 2
        return value, [w <= size, -w <= size]

    def cvxpy_conjugate(self, v: Any) -> Any:
        """½ Σ e²/μ, subject to |v − e| ≤ λ. With no ridge, e = 0."""
        import cvxpy as cp

        penalised = np.flatnonzero(np.broadcast_to(self.l1 + self.l2, v.shape[0]))
        if not penalised.size:
            return 0
        l1, inverse = (_on(values, penalised, v) for values in (self.l1, self._inverse_l2))
        v, value = v[penalised], 0
        if self.has_ridge:
            excess = cp.Variable(v.shape, name="v_excess")
            v, value = v - excess, cp.sum(cp.multiply(inverse, cp.square(excess))) / 2
        return value, [v <= l1, -v <= l1]

    def __repr__(self) -> str:
        return f"ElasticNet({self.l1_ratio:g}{'' if self.weights is None else ', weights'})"


class L1(ElasticNet):
    """The lasso penalty, Σ pⱼ|wⱼ|. With many classes it applies to every entry.

    Parameters
    ----------
    weights : array, dict or Series, optional
        p, in the columns' order or by their names. A column that is not named has weight 1, and
        weight 0 leaves a column unpenalised.
    """

    def __init__(self, weights: Any = None) -> None:
        super().__init__(1.0, weights)
        self.formula = "‖w‖₁" if weights is None else "Σ pⱼ|wⱼ|"

    def arguments(self) -> dict[str, Any]:
        return {"weights": plain(self.weights)}

    def __repr__(self) -> str:
        return "L1()" if self.weights is None else "L1(weights)"


def _on(values: float | Array, columns: Array, x: Any) -> Any:
    """The values for the chosen columns, in the shape of x[columns]."""
    return np.broadcast_to(by_column(values, x), x.shape)[columns]
