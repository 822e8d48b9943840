"""What the penalties that set coefficients to zero have in common."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np

from dualgap.problems.penalties.base import AbsolutePenalty, by_column
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.rounding import gamma


class SparsePenalty(AbsolutePenalty):
    """Σ λ‖w_B‖ over blocks B of w, plus any ridge ½ Σ μⱼwⱼ².

    A block is zero at the optimum if ‖v_B‖ < λ, where v = Xᵀβ. With no ridge, the conjugate is 0
    where every ‖v_B‖ ≤ λ, and infinite elsewhere.
    """

    l1: float | Array = 1.0  # for each column, the λ of its block
    l2: float | Array = 0.0  # for each column, μ
    has_ridge = False

    @abstractmethod
    def block_norms(self, x: Array) -> Array:
        """For each entry of x, the norm of the block that holds it. It broadcasts against x."""

    @abstractmethod
    def arguments(self) -> dict[str, Any]:
        """Plain data from which the constructor makes this penalty again."""

    def norm_operations(self, x: Array) -> int:
        """The most roundings in one of `block_norms`."""
        return 0

    def saturation(self, v: Array) -> Array:
        """‖v_B‖/λ for each entry, and 0 on the free columns."""
        thresholds = np.where(self.l1 > 0, self.l1, np.inf)[()]
        return np.asarray(self.block_norms(v) / by_column(thresholds, v))

    def dual_norm(self, v: Array) -> float:
        """The largest ‖v_B‖/λ. The model is empty up to C = 1/dual_norm(Xᵀβ), for its β at C = 1.

        Parameters
        ----------
        v : array shaped like w
        """
        if isinstance(self.l1, float) and self.l1 > 0:
            return float(self.block_norms(v).max()) / self.l1
        return float(self.saturation(v).max())

    def subgradient(self, w: Array, v: Array) -> Array:
        """The subgradient of R at w that is nearest to v."""
        norms, l1 = self.block_norms(w), by_column(self.l1, w)
        at_zero = v / np.maximum(self.saturation(v), 1) * (l1 > 0)
        elsewhere = l1 * w / np.where(norms > 0, norms, 1) + by_column(self.l2, w) * w
        return np.asarray(np.where(norms > 0, elsewhere, at_zero))

    def conjugate(self, v: Array) -> float:
        inside = self.dual_norm(v) * (1 + gamma(self.norm_operations(v) + 4)) <= 1
        return 0.0 if inside else math.inf

    def dual_scale(self, v: Array, error: Array) -> float:
        if self.has_ridge:
            return 1.0
        rounding = gamma(4 * self.norm_operations(v) + 24)
        return 1 / max(self.dual_norm(np.abs(v) + error) * (1 + rounding), 1.0)


def plain(values: Any) -> Any:
    """An array, list, dict or Series as a list or dict of Python's own numbers and strings."""
    if values is None:
        return None
    if hasattr(values, "items"):
        return {_item(key): _item(value) for key, value in values.items()}
    if isinstance(values, np.ndarray) and values.dtype != object:
        return values.tolist()
    return [_item(value) for value in values]


def _item(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value
