"""The Numba set-up that all compiled code shares. Importing this loads Numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from dualgap.problems.support import compile_clock
from dualgap.problems.support.code_cache import CodeCache

if numba.config.DISABLE_JIT:
    raise RuntimeError(
        "dualgap needs Numba's compiler for data of this size. Unset NUMBA_DISABLE_JIT."
    )

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, which vectorises them. NaN and infinity keep their meaning.
REORDER = {"contract", "nsz", "reassoc"}
IN_ORDER = {"contract"}


class _Stopwatch(event.Listener):  # type: ignore[misc]
    def on_start(self, _: Any) -> None:
        compile_clock.start()

    def on_end(self, _: Any) -> None:
        compile_clock.stop()


event.register("numba:compiler_lock", _Stopwatch())


def _jit(function: Function, allocates: bool, fastmath: set[str] | bool = REORDER) -> Function:
    options = {"nogil": True, "error_model": "numpy", "fastmath": fastmath, "_nrt": allocates}
    dispatcher = numba.njit(**options)(function)
    with suppress(OSError):  # with no source to read, nothing could tell that the code is stale
        dispatcher._cache = CodeCache(function)
    return cast(Function, dispatcher)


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
