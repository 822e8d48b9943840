"""Makes `fork` wait until no other thread is importing or compiling code for a solve.

A child inherits locks but not the threads that hold them, so it would wait on them for ever.
"""

import _imp
import os
import sys
import threading
import time
from contextlib import ExitStack
from importlib import _bootstrap

from dualgap.problems.support import blas

_LOADED_ON_DEMAND = ("dualgap.", "numba", "llvmlite", "cvxpy", "scipy", "numpy")
_MOST_SECONDS = 30  # in case the import that is awaited is itself waiting for this thread
_forking = threading.local()


def _importing_elsewhere() -> bool:
    locks = _bootstrap._module_locks.copy()  # type: ignore[attr-defined]
    ours = [lock() for name, lock in locks.items() if name.startswith(_LOADED_ON_DEMAND)]
    return any(lock is not None and lock.owner != threading.get_ident() for lock in ours)


def _before() -> None:
    held = _forking.held = ExitStack()
    give_up = time.monotonic() + _MOST_SECONDS
    while True:
        if compiler := getattr(
            sys.modules.get("numba.core.compiler_lock"), "global_compiler_lock", None
        ):
            held.enter_context(compiler)
        if blas.in_use():  # a solve goes from compiling straight on to its next import
            _imp.acquire_lock()
            held.callback(_imp.release_lock)
        if not _importing_elsewhere() or time.monotonic() > give_up:
            return
        held.close()
        time.sleep(0.01)


def _after() -> None:
    _forking.held.close()


def guard() -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_before, after_in_parent=_after, after_in_child=_after)
