"""What a penalty states about itself, and all that follows from that."""

import math
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from dualgap.problems.data.inputs import Names
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.rounding import gamma


class Penalty(ABC):
    """A convex penalty R(w), least at w = 0, where it is 0.

    A subclass writes `value`, `conjugate`, `prox`, `cvxpy_value` and `cvxpy_conjugate`.
    `dualgap.check` tests them against each other.

    Attributes
    ----------
    separable : bool
        Whether R is a sum over the columns, so that `prox` takes a step for each.
    free : array of bool, or None
        The columns that R ignores, as `conjugate` must too.
    cone, formula : str
        As for `Loss`.
    """

    separable = False
    cone = "unknown"
    formula = "R(w)"
    free: Array | None = None
    ridge: float | Array | None = None  # p, if R is ½ Σ pⱼwⱼ²

    # The mathematics.

    @abstractmethod
    def value(self, w: Array) -> float:
        """R(w)."""

    @abstractmethod
    def conjugate(self, v: Array) -> float:
        """R*(v), the largest v·w − R(w) over w, which may be infinite."""

    @abstractmethod
    def prox(self, w: Array, step: Any) -> Array:
        """The x that minimises step·R(x) + ½‖x − w‖²."""

    @abstractmethod
    def cvxpy_value(self, w: Any) -> Any:
        """`value` as a CVXPY expression, or as (expression, constraints)."""

    @abstractmethod
    def cvxpy_conjugate(self, v: Any) -> Any:
        """`conjugate` as a CVXPY expression, or as (expression, constraints)."""

    def __repr__(self) -> str:
        shown = (f"{name}={value!r}" for name, value in vars(self).items() if name[0] != "_")
        return f"{type(self).__name__}({', '.join(shown)})"

    # What follows. A subclass may have a faster way to the same thing.

    def for_columns(self, d: int, names: Names) -> Self:
        """This penalty, with whatever it holds for each column checked against these."""
        return self

    def operations(self, w: Array) -> int:
        """The length of the longest sum in `value` or `conjugate`, for the rounding bound."""
        return w.size

    def largest_conjugate(self, v: Array, error: Array) -> float:
        """The most that R* can be within `error` of v, entry by entry.

        That box lies in the hull of the points v ± d·errorⱼeⱼ, and R* is convex.
        """
        largest, moved = self.conjugate(v), v.copy()
        for j in np.ndindex(v.shape):
            for sign in (-1, 1):
                moved[j] = v[j] + sign * (v.size * error[j] + gamma(2) * abs(v[j]))
                largest = max(largest, self.conjugate(moved))
            moved[j] = v[j]
        return float(largest)

    def dual_scale(self, v: Array, error: Array) -> float:
        """The largest t ≤ 1 at which R* is finite within t·error of tv, or close to it."""
        low, high = 0.0, 1.0
        if self.conjugate(v) < math.inf:
            low = 1.0
        while high - low > gamma(4) * high and high > 1e-30:
            middle = (low + high) / 2
            if self.conjugate(middle * v) < math.inf:
                low = middle
            else:
                high = middle
        for retreat in (0, *np.logspace(-14, 0, 8)):
            scale = low * (1 - retreat)
            if self.largest_conjugate(scale * v, scale * error) < math.inf:
                break
        return float(scale)


class AbsolutePenalty(Penalty):
    """A penalty that depends only on each |wⱼ|. Then R* grows with each |vⱼ|."""

    def largest_conjugate(self, v: Array, error: Array) -> float:
        return self.conjugate((np.abs(v) + error) * (1 + gamma(2)))


def by_column(values: float | Array, w: Any) -> Any:
    """Values for each column of X, shaped to multiply a w that may have a column for each class."""
    return values[:, None] if isinstance(values, np.ndarray) and len(w.shape) == 2 else values
