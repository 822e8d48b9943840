"""Checks of scalar arguments, with messages that say what is wanted."""

import math
from collections.abc import Sequence
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any

import numpy as np


def number(name: str, value: Any, *, zero: bool = False, infinite: bool = False) -> float:
    """A positive parameter, which may also be allowed to be zero or infinite."""
    wanted = f"{'a non-negative' if zero else 'a positive'}{'' if infinite else ', finite'} number"
    if not isinstance(value, float | int | Real) or isinstance(value, bool):
        raise TypeError(f"{name} must be {wanted}, not {value!r}.")
    size = float(value)
    if not (size > 0 or (zero and size == 0)) or (size == math.inf and not infinite):
        raise ValueError(f"{name} must be {wanted}, not {value!r}.")
    return size


def real(name: str, value: Any) -> float:
    if not isinstance(value, Real) or isinstance(value, bool):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, not {value!r}.")
    return float(value)


def count(name: str, value: Any, *, zero: bool = False) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    return int(number(name, value, zero=zero))


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def choice(name: str, value: Any, allowed: Sequence[str]) -> str:
    if isinstance(value, str) and value in allowed:
        return value
    close = get_close_matches(str(value).lower(), allowed, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    listed = ", ".join(map(repr, allowed)) or "none"
    raise ValueError(f"Unknown {name} {value!r}.{hint} The choices are: {listed}.")
