"""One thread at a time in CVXPY.

Its ids are drawn without a lock, its variables hold values, and concurrent OSQP solves lose the
process's Ctrl-C handler.
"""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_lock = threading.RLock()


def _new_lock() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_lock)


class _Muted:
    """Standard output that drops what one thread writes."""

    def __init__(self, stream: Any) -> None:
        self._stream, self._thread = stream, threading.get_ident()

    def write(self, text: str) -> int:
        return len(text) if threading.get_ident() == self._thread else int(self._stream.write(text))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def locked() -> Iterator[None]:
    """Hold CVXPY for this thread."""
    with _lock:
        yield


@contextmanager
def exclusive() -> Iterator[None]:
    """Hold CVXPY to call a solver. OSQP and SCS print even when told not to, so mute it too."""
    with locked():
        stream, sys.stdout = sys.stdout, _Muted(sys.stdout)
        try:
            yield
        finally:
            sys.stdout = stream
