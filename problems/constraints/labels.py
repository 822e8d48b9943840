"""Matches the pandas objects in a constraint to X's columns by name.

CVXPY drops an index when it makes a Constant, and pandas computes `series @ w` by position without
asking w. Neither has a hook, so both are wrapped for as long as the caller's function runs.
"""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.index import index, special_index
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.affine.wraps import Wrap
from cvxpy.atoms.elementwise.elementwise import Elementwise
from cvxpy.atoms.quad_form import QuadForm

Labels = tuple[Any, ...] | None  # along one axis
Labelled = tuple[Any, list[Labels]]  # an expression, and the labels of each of its axes
_ENTRYWISE = (
    AddExpression, NegExpression, DivExpression, cp.multiply, Elementwise, Wrap,
    cp.constraints.Inequality, cp.constraints.Equality,
)  # fmt: skip


@contextmanager
def recording_labels() -> Iterator[dict[int, Labelled]]:
    """The Constants that are made from pandas objects meanwhile, by `id`. Hold CVXPY's lock."""
    recorded: dict[int, Labelled] = {}
    pandas, construct = sys.modules.get("pandas"), cp.Constant.__init__
    if pandas is None:
        yield recorded
        return

    def record(constant: Any, value: Any, *args: Any, **kwargs: Any) -> None:
        if isinstance(value, pandas.Series | pandas.DataFrame):
            axes = [None if isinstance(a, pandas.RangeIndex) else tuple(a) for a in value.axes]
            recorded[id(constant)] = constant, axes
            value = value.to_numpy(dtype=np.float64)
        construct(constant, value, *args, **kwargs)

    def deferring(dot: Any) -> Any:
        return lambda a, b: cp.Constant(a) @ b if isinstance(b, cp.Expression) else dot(a, b)

    with ExitStack() as stack:
        stack.enter_context(patch.object(cp.Constant, "__init__", record))
        stack.enter_context(patch.object(cp.Expression, "__pandas_priority__", 5000, create=True))
        for kind in (pandas.Series, pandas.DataFrame):
            stack.enter_context(patch.object(kind, "dot", deferring(kind.dot)))
        yield recorded


def aligned(node: Any, leaves: dict[int, Labelled], names: tuple[Any, ...]) -> Labelled:
    """The expression with `leaves` put in, and its labelled constants in their partners' order."""
    if id(node) in leaves:
        return leaves[id(node)]
    parts = [aligned(arg, leaves, names) for arg in node.args]
    axes: list[Labels] = [None] * len(getattr(node, "shape", ()))
    if any(any(labels) for _, labels in parts):
        axes = _match(node, parts, names) or axes
    args = [arg for arg, _ in parts]
    unchanged = all(new is old for new, old in zip(args, node.args, strict=True))
    return (node if unchanged else node.copy(args)), axes


def _match(node: Any, parts: list[Labelled], names: tuple[Any, ...]) -> list[Labels] | None:
    """Reorder `parts` in place, and give the labels of the result where they are known."""
    ranks = [len(labels) for _, labels in parts]
    if isinstance(node, _ENTRYWISE):
        return [
            _join(parts, [(k, axis) for k, rank in enumerate(ranks) if rank >= -axis], names)
            for axis in range(-len(node.shape), 0)
        ]
    if isinstance(node, MulExpression) and max(ranks) <= 2:
        _join(parts, [(0, -1), (1, 0)], names)
        return parts[0][1][:-1] + parts[1][1][1:]
    if isinstance(node, QuadForm):
        _join(parts, [(0, 0), (1, 0), (1, 1)], names)
    elif isinstance(node, index | special_index) and ranks == [1] and node.ndim == 1:
        labels = parts[0][1][0] or ()
        return [tuple(labels[k] for k in node.numeric([np.arange(len(labels))]).astype(int))]
    elif node.variables():
        _join(
            parts, [(k, axis) for k, rank in enumerate(ranks) for axis in range(rank)], names, True
        )
    return None


def _join(
    parts: list[Labelled], axes: list[tuple[int, int]], names: tuple[Any, ...], blind: bool = False
) -> Labels:
    """Give one order to axes that meet. With `blind`, how they meet is unknown."""
    labelled = [(k, axis, labels) for k, axis in axes if (labels := parts[k][1][axis])]
    constants = [entry for entry in labelled if not parts[entry[0]][0].variables()]
    orders = {entry[2] for entry in labelled if entry not in constants}
    if not any(parts[k][0].variables() for k, _ in axes):
        orders = {entry[2] for entry in constants[:1]}
    if blind or len(orders) != 1:
        if any(labels != names and set(labels) == set(names) for _, _, labels in constants):
            raise ValueError(
                "A pandas object in a constraint has X's columns in another order, and meets an "
                "expression that has no names to match. Pass series[X.columns].to_numpy()."
            )
        return None
    order = orders.pop()
    for k, axis, labels in constants:
        if labels == order:
            continue
        position = {label: at for at, label in enumerate(labels)}
        if len(position) == len(labels) == len(order) and set(labels) == set(order):
            constant, all_labels = parts[k][0], list(parts[k][1])
            value = np.take(constant.value, [position[label] for label in order], axis)
            all_labels[axis] = order
            parts[k] = _reordered(constant, value), all_labels
        elif set(order) <= set(names):
            raise ValueError(
                f"A pandas object in a constraint is labelled {list(labels[:8])}, but meets the "
                f"columns {list(order[:8])}. Give it those labels, or pass .to_numpy() to use "
                "positions."
            )
    return order


def _reordered(constant: Any, value: Any) -> Any:
    if constant.parameters():
        raise ValueError(
            "A pandas object that is combined with a Parameter must be in the order of X's columns."
        )
    return type(constant)(value) if isinstance(constant, Wrap) else cp.Constant(value)
