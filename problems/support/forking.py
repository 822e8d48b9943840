"""Makes `fork` wait until no other thread is importing or compiling code for a solve.

A child inherits locks but not the threads that hold them, so it would wait on them for ever.
"""

import os
import sys
import threading
from importlib import import_module

_LOADED_ON_DEMAND = ("dualgap.", "numba", "cvxpy")
_forking = threading.local()


def _before() -> None:
    _forking.lock = None
    for name, module in list(sys.modules.items()):
        if name.startswith(_LOADED_ON_DEMAND) and getattr(module.__spec__, "_initializing", False):
            import_module(name)  # returns once the other thread has finished it
    if compiler := sys.modules.get("numba.core.compiler_lock"):
        compiler.global_compiler_lock.acquire()
        _forking.lock = compiler.global_compiler_lock


def _after() -> None:
    if _forking.lock is not None:
        _forking.lock.release()


def guard() -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_before, after_in_parent=_after, after_in_child=_after)
