"""Reads a user's constraints and bounds as named CVXPY constraints."""

from collections.abc import Iterator, Mapping
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.lin_ops.lin_utils import get_id

from dualgap.problems.constraints.labels import aligned, recording_labels
from dualgap.problems.data import inputs
from dualgap.problems.support import arguments
from dualgap.problems.support.arrays import Array

ROW_WEIGHTS = "row weights"  # their key in a witness, beside the constraints' names
_CONVEX_KINDS = (
    cp.constraints.Inequality, cp.constraints.Equality, cp.NonNeg, cp.NonPos, cp.Zero,
    cp.SOC, cp.RSOC, cp.PSD, cp.ExpCone, cp.PowCone3D, cp.PowConeND,
)  # fmt: skip


class Coefficients(cp.Variable):  # type: ignore[misc]
    """w as a whole, or indexed by column name, position, slice or a list of these.

    It stands in for `all`, the plain Variable, which replaces it once the constraints are read.
    """

    def __init__(self, variable: Any, names: inputs.Names) -> None:
        super().__init__(variable.shape, name="w")
        self.all, self.names = variable, tuple(names or ())

    def __len__(self) -> int:
        return int(self.all.size)

    def __iter__(self) -> Iterator[Any]:
        return (self.all[position] for position in range(len(self)))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        """One opaque object, as any Variable is, so that SciPy leaves `sparse @ w` to CVXPY."""
        return np.array(self.all, dtype=object)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice | tuple) and key not in self.names:
            return self.all[key]
        if isinstance(key, list | np.ndarray) and np.asarray(key).dtype != bool:
            return self.all[[self.position(part) for part in key]]
        return self.all[key if np.ndim(key) else self.position(key)]

    def position(self, key: Any) -> int:
        names = self.names
        if names.count(key) > 1:
            raise ValueError(
                f"X has several columns named {key!r}. Rename them, or use a position."
            )
        if key in names:
            return names.index(key)
        if isinstance(key, int | np.integer):
            if not -len(self) <= key < len(self):
                raise ValueError(f"There is no column {key}: X has {len(self)} columns.")
            return int(key)
        if not names:
            raise ValueError(f"X has no column names, so {key!r} means nothing. Pass a data frame.")
        return names.index(arguments.choice("column", key, [str(name) for name in names]))


def named_constraints(w: Coefficients, b: Any, constraints: Any, bounds: Any) -> dict[Any, Any]:
    named: dict[Any, Any] = {}
    if constraints is not None:
        if not callable(constraints):
            raise TypeError(
                "constraints must be a function, as in lambda w, b: {'name': w[0] <= 0}."
            )
        with recording_labels() as leaves:
            given = constraints(w, b)
        given = [given] if isinstance(given, cp.Constraint) else given
        if not isinstance(given, Mapping | list | tuple):
            raise TypeError(
                f"constraints must return a dict or a list, not {type(given).__name__}."
            )
        named.update(given if isinstance(given, Mapping) else enumerate(given))
        leaves = leaves if w.names else {}
        leaves[id(w)] = leaves[id(w.all)] = w.all, [w.names or None]
        for name, constraint in named.items():
            _check(name, constraint)
            named[name] = aligned(constraint, leaves, w.names)[0].copy()
            named[name].id = get_id()  # one object may be given under two names
    if bounds is not None:
        _check_pair(bounds, len(w))
        for name, sign, side in zip(("lower bounds", "upper bounds"), (-1, 1), bounds, strict=True):
            limits = _limits(w, name, side, sign * np.inf)
            if len(held := np.flatnonzero(limits != sign * np.inf)):
                if name in named:
                    raise ValueError(f"The name {name!r} is taken by `bounds`. Choose another.")
                named[name] = sign * w.all[held] <= sign * limits[held]
    return named


def _check(name: Any, constraint: Any) -> None:
    if not isinstance(constraint, cp.Constraint):
        raise TypeError(f"Constraint {name!r} is {constraint!r}, not a CVXPY constraint.")
    if name == ROW_WEIGHTS:
        raise ValueError(f"The name {name!r} is kept for witnesses. Choose another.")
    integer = any(
        v.attributes["boolean"] or v.attributes["integer"] for v in constraint.variables()
    )
    if integer or isinstance(constraint, cp.FiniteSet):
        raise ValueError(
            f"Constraint {name!r} is not convex: it allows only separate values. Use an interval."
        )
    if not isinstance(constraint, _CONVEX_KINDS):
        raise TypeError(
            f"Constraint {name!r} is a {type(constraint).__name__}, which cannot be certified. "
            "State it as an inequality, or with an exact cone such as ExpCone."
        )
    if not constraint.is_dcp():
        raise ValueError(
            f"Constraint {name!r} is not convex by CVXPY's rules: {constraint}. State it as "
            "convex <= concave, or as affine == affine."
        )


def _check_pair(bounds: Any, columns: int) -> None:
    """Refuse SciPy's form, a (low, high) for each column, which for two columns looks like ours."""
    if not isinstance(bounds, tuple | list) or len(bounds) != 2:
        raise ValueError(
            "bounds must be one pair, (lower, upper), not a pair for each column. Use None for an "
            "open side."
        )

    def could_be_interval(side: Any) -> bool:
        written_so = isinstance(side, tuple) or (
            isinstance(side, list) and isinstance(bounds, list)
        )
        return written_so and len(side) == 2 and (None in side or side[0] < side[1])

    if columns == 2 and all(map(could_be_interval, bounds)):
        raise ValueError(
            f"bounds={bounds!r} is ambiguous: it could be a (low, high) pair for each column. Write "
            "(lower, upper) as a tuple of two lists: ([low0, low1], [high0, high1])."
        )


def _limits(w: Coefficients, name: str, side: Any, unbounded: float) -> Any:
    limits = np.full(len(w), unbounded)
    if hasattr(side, "items"):
        for key, limit in side.items():
            limits[w.position(key)] = unbounded if limit is None else limit
    elif np.ndim(side):
        given = inputs.read_vector(name, side, len(w), "columns")
        limits[:] = [unbounded if limit is None else limit for limit in given]
    elif side is not None:
        limits[:] = side
    if np.isnan(limits).any() or (limits == -unbounded).any():
        raise ValueError(f"The {name} include NaN or {-unbounded}. Use None for no bound.")
    return limits
