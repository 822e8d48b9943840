"""One pool of threads for all passes over the data, with BLAS held to one thread meanwhile.

The pools of NumPy, SciPy and Numba spin against each other when idle, so none is used. Work is
cut the same way for any number of threads and gathered in order, so results never depend on it.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

import numpy as np

from dualgap.problems.support import blas, cpus, forking

Item = TypeVar("Item")
Result = TypeVar("Result")

_threads: ContextVar[int | None] = ContextVar("threads", default=None)
_pool: ThreadPoolExecutor


def _new_pool() -> None:
    """Workers start when first needed. A forked child inherits none."""
    global _pool
    _pool = ThreadPoolExecutor(os.cpu_count() or 1, "dualgap", blas.limit_this_thread)


_new_pool()
forking.guard()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_pool)


@contextmanager
def using_threads(count: int | None = None) -> Iterator[None]:
    """Let `parallel_map` use `count` threads.

    The default is the count already in force. Failing that it is as many as BLAS had, which
    honours OMP_NUM_THREADS and joblib's limits, within the CPUs that the process may use.
    """
    with blas.single_threaded() as had:
        count = count or _threads.get()
        if count is None:
            most = cpus.available()
            count = min(had or cpus.requested() or most, most)
        token = _threads.set(count)
        try:
            # Overflow and 0/0 surface as a non-finite certificate, which proves nothing.
            with np.errstate(all="ignore"):
                yield
        finally:
            _threads.reset(token)


def thread_count() -> int:
    return _threads.get() or 1


def parallel_map(task: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`[task(item) for item in items]`, for tasks that release the GIL."""
    helpers = min(thread_count(), len(items)) - 1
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

    futures = []
    with suppress(RuntimeError):  # the pool takes no work once the main thread has returned
        for _ in range(helpers):
            futures.append(_pool.submit(copy_context().run, helper))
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
