"""The time that Numba has spent compiling or loading code, which reported times leave out."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class _Clock:
    def __init__(self) -> None:
        self.total = 0.0
        self.here = threading.local()  # each thread's depth, and when it began
        self.last_end = 0.0
        self.announced, self.wanted = False, False


_clock = _Clock()


def seconds() -> float:
    return _clock.total


def start() -> None:
    depth = _clock.here.depth = getattr(_clock.here, "depth", 0) + 1
    if depth == 1:
        _clock.here.began = time.perf_counter()


def stop() -> None:
    """Threads take turns to compile, so time spent waiting for another is counted only once."""
    depth = _clock.here.depth = getattr(_clock.here, "depth", 0) - 1
    if depth == 0:
        now = time.perf_counter()
        _clock.total += now - max(_clock.here.began, _clock.last_end)
        _clock.last_end = now


def announce() -> None:
    """Explain the wait, once, to someone who is watching."""
    watched = _clock.wanted or (sys.stderr is not None and sys.stderr.isatty())
    if watched and not _clock.announced:
        _clock.announced = True
        print(
            "dualgap: compiling solvers, which are then cached. Times omit this.", file=sys.stderr
        )


@contextmanager
def announcing() -> Iterator[None]:
    """Announce even off a terminal."""
    _clock.wanted = True
    try:
        yield
    finally:
        _clock.wanted = False
