"""The time limit in force, which any long loop can read without having it passed down."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Deadline:
    """It expires with the deadline that encloses it, if not sooner."""

    def __init__(self, seconds: float, enclosing: "Deadline | None") -> None:
        self._at, self._enclosing = time.perf_counter() + seconds, enclosing

    @property
    def seconds_left(self) -> float:
        own = self._at - time.perf_counter()
        return own if self._enclosing is None else min(own, self._enclosing.seconds_left)

    def expire(self) -> None:
        """Stop all work under this deadline, in every thread."""
        self._at = -math.inf


_current: ContextVar[Deadline | None] = ContextVar("deadline", default=None)


@contextmanager
def time_limited(seconds: float | None) -> Iterator[Deadline]:
    """Limit all that runs inside. Helper threads stop too if it is left early, as by Ctrl-C."""
    deadline = Deadline(math.inf if seconds is None else seconds, _current.get())
    token = _current.set(deadline)
    try:
        yield deadline
    finally:
        deadline.expire()
        _current.reset(token)


def seconds_left() -> float:
    deadline = _current.get()
    return math.inf if deadline is None else deadline.seconds_left
