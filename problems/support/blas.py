"""Holds BLAS to one thread while any solve runs, and hands the program its own limits back."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that threadpoolctl finds it)
from threadpoolctl import OpenBLASController, ThreadpoolController


def _is_per_thread(library: Any) -> bool:
    """As threadpoolctl sets it. Its own probe changes the limits, and so races with other threads."""
    if library.internal_api == "openblas":
        return library.threading_layer == "openmp" and os.name != "nt"
    return bool(library.internal_api == "mkl")


@cache
def _libraries(per_thread: bool) -> list[Any]:
    """The loaded libraries whose limit holds for one thread, or else for the whole process."""
    found = ThreadpoolController().select(user_api="blas").lib_controllers
    # SCS bundles a BLAS built without threads, whose count of 1 is nobody's wish.
    threaded = [each for each in found if getattr(each, "threading_layer", None) != "disabled"]
    return [library for library in threaded if _is_per_thread(library) == per_thread]


def _set_limit(library: Any, limit: int) -> None:
    # For OpenBLAS, the public setter heeds only the one thread that "controls" it.
    getattr(library, "_real_set_num_threads", library.set_num_threads)(limit)


def _limit_to_one(per_thread: bool) -> dict[Any, int]:
    before = {library: library.get_num_threads() for library in _libraries(per_thread)}
    for library in before:
        _set_limit(library, 1)
    return before


def _restore(limits: dict[Any, int]) -> None:
    for library, limit in limits.items():
        if library.get_num_threads() == 1:  # or else the program has set a new limit meanwhile
            _set_limit(library, limit)


def _controlling_thread() -> Any:
    """The thread, if any, that has a `threadpool_limits` in force."""
    thread = OpenBLASController._SHARED_STATE.controlling_thread
    return thread if thread is not None and thread.is_alive() else None


class _ProcessLimit:
    """What concurrent solves share. The first in sets the limit, and the last out restores it.

    A `threadpool_limits` block that begins during a solve takes our 1 for the program's limit,
    and puts it back when it ends. The true limits are then kept for the next solve to restore.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.limits: dict[Any, int] = {}
        self.postponed: dict[Any, int] = {}
        self.controller = None

    def enter(self) -> dict[Any, int]:
        with self.lock:
            if not self.users:
                self.controller = _controlling_thread()
                if self.controller is None:
                    _restore(self.postponed)
                    self.postponed = {}
                self.limits = _limit_to_one(per_thread=False)
            self.users += 1
            return self.limits

    def leave(self) -> None:
        with self.lock:
            self.users -= 1
            if self.users:
                return
            if _controlling_thread() in (None, self.controller):
                _restore(self.limits)
            else:
                self.postponed = self.limits


_process = _ProcessLimit()


def _start_afresh() -> None:
    """A forked child does not inherit the solves that held BLAS."""
    global _process
    if _process.users:
        _restore(_process.limits)
    _process = _ProcessLimit()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)


def in_use() -> bool:
    """Whether any thread is solving or predicting."""
    return _process.users > 0


def limit_this_thread() -> None:
    """For a worker thread, which never needs its limits back."""
    _limit_to_one(per_thread=True)


@contextmanager
def single_threaded() -> Iterator[int | None]:
    """Yields how many threads BLAS had, if that is known."""
    process = _process
    shared, own = process.enter(), {}
    try:
        own = _limit_to_one(per_thread=True)
        yield min([*shared.values(), *own.values()], default=None)
    finally:
        _restore(own)
        process.leave()
