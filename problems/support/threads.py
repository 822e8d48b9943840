"""One pool of threads for all passes over the data, with BLAS held to one thread meanwhile.

The pools of NumPy, SciPy and Numba spin against each other when idle, so none is used. Work is
cut the same way for any number of threads and gathered in order, so results never depend on it.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that threadpoolctl finds it)
from threadpoolctl import OpenBLASController, ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_CORES = os.cpu_count() or 1
_threads: ContextVar[int] = ContextVar("threads", default=1)


@cache
def _blas(scope: str) -> list[Any]:
    """The BLAS libraries whose thread limit holds for the "process", or for the "thread"."""
    return [
        library
        for library in ThreadpoolController().select(user_api="blas").lib_controllers
        if (library.info(debugging_info=True)["thread_limit_scope"] == "current_thread")
        == (scope == "thread")
    ]


def _set_limits(scope: str, limits: list[int] | None = None) -> list[int]:
    """Set each library's limit, by default to 1, and return what they were."""
    libraries = _blas(scope)
    before = [library.get_num_threads() for library in libraries]
    for library, limit in zip(libraries, limits or [1] * len(libraries), strict=True):
        library.set_num_threads(limit)
    # threadpoolctl would otherwise ignore every thread but this one from now on.
    OpenBLASController.clear_controlling_thread()
    return before


class _Shared:
    """What concurrent solves share. The first in limits BLAS, and the last out restores it."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(_CORES, "dualgap", _set_limits, ("thread",))
        self.lock = threading.Lock()
        self.users = 0
        self.limits: list[int] = []

    def enter(self) -> None:
        with self.lock:
            if not self.users:
                self.limits = _set_limits("process")
            self.users += 1

    def leave(self) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                _set_limits("process", self.limits)


_shared = _Shared()


def _start_afresh() -> None:
    """A forked child inherits neither the workers nor the solves that held BLAS."""
    global _shared
    if _shared.users:
        _set_limits("process", _shared.limits)
    _shared = _Shared()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)


@contextmanager
def using_threads(count: int | None = None) -> Iterator[None]:
    """Let `parallel_map` use `count` threads.

    The default is as many as BLAS had, which honours OMP_NUM_THREADS and joblib's limits.
    """
    shared = _shared
    shared.enter()
    own = _set_limits("thread")
    token = _threads.set(count or min(shared.limits + own, default=_CORES))
    try:
        # Overflow and 0/0 surface as a non-finite certificate, which proves nothing.
        with np.errstate(all="ignore"):
            yield
    finally:
        _threads.reset(token)
        _set_limits("thread", own)
        shared.leave()


def thread_count() -> int:
    return _threads.get()


def parallel_map(task: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`[task(item) for item in items]`, for tasks that release the GIL."""
    helpers = min(_threads.get(), len(items)) - 1
    if helpers <= 0:
        return [task(item) for item in items]
    results: dict[int, Result] = {}
    queue = iter(range(len(items)))

    def work() -> None:
        try:
            with np.errstate(all="ignore"):
                for position in queue:
                    results[position] = task(items[position])
        finally:
            list(queue)  # after an error or Ctrl-C, leave the other threads nothing to start

    def helper() -> None:  # it inherits the deadline, but starts no helpers of its own
        _threads.set(1)
        work()

    futures = [_shared.pool.submit(copy_context().run, helper) for _ in range(helpers)]
    work()
    for future in futures:
        if not future.cancel():
            future.result()
    return [results[position] for position in range(len(items))]


def sum_in_parts(task: Callable[..., float], *vectors: Any) -> float:
    """Σ task(*parts), over parts of the vectors that are short enough to stay in cache."""
    n = len(vectors[0])
    count = 2 * -(-n // 65536) if n > 16384 else 1
    cuts = [slice(n * k // count, n * (k + 1) // count) for k in range(count)]
    return sum(parallel_map(lambda cut: task(*(vector[cut] for vector in vectors)), cuts))
