"""The group lasso (Yuan and Lin, 2006)."""

import copy
import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from dualgap.problems.data import inputs
from dualgap.problems.penalties.base import by_column
from dualgap.problems.penalties.sparse import SparsePenalty, plain
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.rounding import blocked_depth, blocked_dot


class GroupLasso(SparsePenalty):
    """Σ p_g‖w_g‖, which keeps or drops whole groups of columns.

    With many classes, a group holds its columns in all of them.

    Parameters
    ----------
    groups : array, dict or Series
        One label for each column, in the columns' order or by their names.
    weights : array, dict or Series, optional
        p, in the order of the sorted labels, or by label. A group's default is the square root of
        its number of columns, and weight 0 leaves it unpenalised.
    """

    cone = "second-order"
    formula = "Σ p_g‖w_g‖"

    def __init__(self, groups: Any, weights: Any = None) -> None:
        self.groups, self.weights = groups, weights
        if not hasattr(groups, "items"):  # names wait for the columns
            self._arrange(groups)

    def _arrange(self, groups: Any) -> None:
        if np.ndim(np.asarray(groups, dtype=object)) != 1 or any(map(np.ndim, groups)):
            raise ValueError("groups must hold one label for each column, such as [0, 0, 1, 2, 2].")
        self.groups = plain(groups)
        try:
            labels = sorted(set(self.groups))
            missing = any(label is None or label != label for label in labels)
        except TypeError:
            missing = True
        if missing or not self.groups:
            raise ValueError("groups must be all numbers or all strings, with none missing.")
        positions = {label: position for position, label in enumerate(labels)}
        self.index = np.array([positions[label] for label in self.groups])  # each column's group
        self.sizes = np.bincount(self.index)
        self.group_weights = _group_weights(self.weights, positions, np.sqrt(self.sizes))
        self.weights = None if self.weights is None else self.group_weights
        self.l1 = self.group_weights[self.index]
        self.free = None if self.group_weights.all() else self.l1 == 0

    def for_columns(self, d: int, names: inputs.Names) -> Self:
        fitted = self
        if hasattr(self.groups, "items"):
            given = dict(self.groups.items())
            keys = names if names and set(given) != set(range(d)) else range(d)
            if unknown := [key for key in given if key not in keys]:
                cure = "" if names else " Pass X as a data frame."
                raise ValueError(f"groups names {unknown[:4]}, which X lacks.{cure}")
            if absent := [key for key in keys if key not in given]:
                raise ValueError(f"groups has no label for the columns {absent[:4]}.")
            fitted = copy.copy(self)
            fitted._arrange([given[key] for key in keys])
        if len(fitted.groups) != d:
            raise ValueError(f"groups has {len(fitted.groups):,} labels, but X has {d:,} columns.")
        return fitted

    def arguments(self) -> dict[str, Any]:
        groups = self.groups.copy() if isinstance(self.groups, list) else plain(self.groups)
        return {"groups": groups, "weights": plain(self.weights)}

    def group_norms(self, x: Array) -> Array:
        """Scaled by a power of two, so that the squares of the largest entries cannot underflow."""
        unit = math.ldexp(1.0, math.frexp(float(np.abs(x).max()))[1] - 1)
        squares = np.square(x / unit).reshape(len(x), -1).sum(axis=1)
        return np.asarray(unit * np.sqrt(np.bincount(self.index, squares)))

    def block_norms(self, x: Array) -> Array:
        return np.asarray(by_column(self.group_norms(x)[self.index], x))

    def norm_operations(self, x: Array) -> int:
        return int(self.sizes.max() + x[0].size) + 2

    def operations(self, w: Array) -> int:
        return self.norm_operations(w) + blocked_depth(len(self.sizes))

    def value(self, w: Array) -> float:
        return blocked_dot(self.group_weights, self.group_norms(w))

    def prox(self, w: Array, step: Any) -> Array:
        norms = self.block_norms(w)
        kept = np.maximum(norms - step * by_column(self.l1, w), 0)
        return np.asarray(w * (kept / np.where(norms > 0, norms, 1)) + 0.0)  # no −0

    def cvxpy_value(self, w: Any) -> Any:
        return sum(weights @ norms for weights, norms in self._cvxpy_norms(w))

    def cvxpy_conjugate(self, v: Any) -> Any:
        return 0, [norms <= weights for weights, norms in self._cvxpy_norms(v)]

    def _cvxpy_norms(self, x: Any) -> Iterator[tuple[Array, Any]]:
        """The penalised groups' weights and norms. Groups of one size share one expression."""
        import cvxpy as cp

        order, starts = np.argsort(self.index, kind="stable"), np.cumsum(self.sizes) - self.sizes
        penalised = self.group_weights > 0
        for size in np.unique(self.sizes[penalised]):
            chosen = np.flatnonzero(penalised & (self.sizes == size))
            members = order[starts[chosen, None] + np.arange(size)]
            blocks = cp.reshape(x[members.ravel()], (len(chosen), -1), order="C")
            yield self.group_weights[chosen], cp.norm(blocks, 2, axis=1)

    def __repr__(self) -> str:
        return f"GroupLasso(groups{'' if self.weights is None else ', weights'})"


def _group_weights(weights: Any, positions: dict[Any, int], defaults: Array) -> Array:
    if weights is None:
        return defaults
    labels = list(positions)
    if hasattr(weights, "items"):
        given = dict(weights.items())
        if unknown := [key for key in given if key not in positions]:
            raise ValueError(
                f"The penalty's weights name {unknown[:4]}, but the groups start {labels[:4]}."
            )
        weights = [given.get(label, defaults[position]) for label, position in positions.items()]
    values = inputs.read_numbers("The penalty's weights", weights, len(labels), "groups")
    if values.min() < 0:
        raise ValueError(
            f"The penalty's weight is negative for group {labels[values.argmin()]!r}, which would "
            "make the problem non-convex. Use weights ≥ 0; zero leaves a group unpenalised."
        )
    return values
