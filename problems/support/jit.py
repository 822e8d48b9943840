"""The Numba set-up that all compiled code shares. Importing this loads Numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, which vectorises them. NaN and infinity keep their meaning.
REORDER = {"contract", "nsz", "reassoc"}
IN_ORDER = {"contract"}


def _jit(function: Function, allocates: bool, fastmath: set[str] | bool = REORDER) -> Function:
    options = {"nogil": True, "error_model": "numpy", "fastmath": fastmath, "_nrt": allocates}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # neither the install nor the user's cache folder can be written
        return cast(Function, numba.njit(**options)(function))


def compiled(function: Function) -> Function:
    return _jit(function, allocates=True)


def in_place(function: Function) -> Function:
    """For code that makes no array. Counting references can cost more than a short row's work."""
    return _jit(function, allocates=False)


def strict(function: Function) -> Function:
    """Rounds each operation as written, which error-free transformations rely on."""
    return _jit(function, allocates=True, fastmath=False)


def implements(function: Callable[..., Any], flags: set[str] = IN_ORDER) -> Callable[..., Any]:
    """Registers a chooser that, given argument types, returns `function`'s body for compiled code."""
    options = {"fastmath": flags, "error_model": "numpy", "forceinline": True, "_nrt": False}
    return cast(Callable[..., Any], numba.extending.overload(function, options, strict=False))
