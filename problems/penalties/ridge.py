"""The squared Euclidean norm, with a weight for each column."""

import copy
from typing import Any, Self

import numpy as np

from dualgap.problems.data.inputs import Names
from dualgap.problems.penalties.base import AbsolutePenalty, by_column
from dualgap.problems.penalties.weights import column_weights
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.rounding import blocked_depth, blocked_dot


class L2(AbsolutePenalty):
    """The ridge penalty, ½ Σ pⱼwⱼ².

    Parameters
    ----------
    weights : array, dict or Series, optional
        p, in the columns' order or by their names. A column that is not named has weight 1, and
        weight 0 leaves a column unpenalised.
    """

    separable = True
    cone = "quadratic"
    formula = "½‖w‖²"
    ridge: float | Array = 1.0

    def __init__(self, weights: Any = None) -> None:
        self.weights = weights

    def for_columns(self, d: int, names: Names) -> Self:
        if self.weights is None:
            return self
        fitted = copy.copy(self)
        fitted.weights = fitted.ridge = weights = column_weights(self.weights, d, names)
        fitted.free = None if weights.all() else weights == 0
        fitted.formula = "½ Σ pⱼwⱼ²"
        return fitted

    def arguments(self) -> dict[str, Any]:
        """The constructor's, as plain data for a saved model."""
        return {"weights": self.weights}

    @property
    def inverse(self) -> float | Array:
        """1/p, and 0 for the free columns."""
        if isinstance(self.ridge, float):
            return 1 / self.ridge if self.ridge else 0.0
        return 1 / np.where(self.ridge > 0, self.ridge, np.inf)

    def value(self, w: Array) -> float:
        return _weighted_square(self.ridge, w) / 2

    def conjugate(self, v: Array) -> float:
        return _weighted_square(self.inverse, v) / 2

    def prox(self, w: Array, step: Any) -> Array:
        return np.asarray(w / (1 + step * by_column(self.ridge, w)))

    def operations(self, w: Array) -> int:
        return blocked_depth(w.size)

    def dual_scale(self, v: Array, error: Array) -> float:
        return 1.0

    def cvxpy_value(self, w: Any) -> Any:
        return _cvxpy_half_square(self.ridge, w)

    def cvxpy_conjugate(self, v: Any) -> Any:
        return _cvxpy_half_square(self.inverse, v)

    def __repr__(self) -> str:
        return "L2()" if self.weights is None else "L2(weights)"


class NoPenalty(L2):
    """R = 0, which is what C = ∞ leaves of a penalty beside a finite loss."""

    formula = ""
    ridge = 0.0

    def for_columns(self, d: int, names: Names) -> Self:
        fitted = copy.copy(self)
        fitted.free = np.ones(d, dtype=bool)
        return fitted

    def __repr__(self) -> str:
        return "NoPenalty()"


def _weighted_square(weights: float | Array, x: Array) -> float:
    if isinstance(weights, float):
        return weights * blocked_dot(x, x)
    return blocked_dot(x, by_column(weights, x) * x)


def _cvxpy_half_square(weights: float | Array, x: Any) -> Any:
    import cvxpy as cp

    if np.ndim(weights) == 0:
        return weights * cp.sum_squares(x) / 2 if weights else 0
    return cp.sum(cp.multiply(by_column(weights, x), cp.square(x))) / 2
