"""Reads a user's constraints and bounds as named CVXPY constraints."""

from collections.abc import Mapping
from typing import Any

import cvxpy as cp
import numpy as np

from dualgap.problems.data import inputs
from dualgap.problems.support import arguments


class Coefficients:
    """w, indexed by column name, position, slice or a list of these. `all` is the whole vector."""

    def __init__(self, variable: Any, names: inputs.Names) -> None:
        self.all, self._names = variable, names

    def __len__(self) -> int:
        return int(self.all.size)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return self.all[key]
        if isinstance(key, list | np.ndarray) and np.asarray(key).dtype != bool:
            return self.all[[self.position(part) for part in key]]
        return self.all[key if np.ndim(key) else self.position(key)]

    def position(self, key: Any) -> int:
        names = self._names or ()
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
        given = constraints(w, b)
        given = [given] if isinstance(given, cp.Constraint) else given
        if not isinstance(given, Mapping | list | tuple):
            raise TypeError(
                f"constraints must return a dict or a list, not {type(given).__name__}."
            )
        named.update(given if isinstance(given, Mapping) else enumerate(given))
    for name, constraint in named.items():
        if not isinstance(constraint, cp.Constraint):
            raise TypeError(f"Constraint {name!r} is {constraint!r}, not a CVXPY constraint.")
        integer = any(
            v.attributes["boolean"] or v.attributes["integer"] for v in constraint.variables()
        )
        if integer or not constraint.is_dcp():
            raise ValueError(
                f"Constraint {name!r} is not convex by CVXPY's rules: {constraint}. State it as "
                "convex <= concave, or as affine == affine."
            )
    if bounds is not None:
        if not isinstance(bounds, tuple | list) or len(bounds) != 2:
            raise ValueError("bounds must be a pair, (lower, upper). Use None for an open side.")
        for name, sign, side in zip(("lower bounds", "upper bounds"), (-1, 1), bounds, strict=True):
            limits = _limits(w, name, side, sign * np.inf)
            if len(held := np.flatnonzero(limits != sign * np.inf)):
                named[name] = sign * w.all[held] <= sign * limits[held]
    return named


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
