"""Times a call in this process."""

import statistics
import time
from collections.abc import Callable
from typing import Any

_LONG = 1.5  # seconds; a first call this long is hardly changed by a warm-up
_REPEAT_SECONDS = 0.2


def median_seconds(call: Callable[[], Any], least: int = 3) -> float:
    """The median of at least `least` calls after a warm-up, or the one time of a long call."""

    def once() -> float:
        began = time.perf_counter()
        call()
        return time.perf_counter() - began

    first = once()
    if first > _LONG:
        return first
    repeats = min(int(_REPEAT_SECONDS / first), 50)
    return statistics.median(once() for _ in range(max(repeats, least)))
