"""A bounded pool of memory for the large temporaries that each pass or solve makes afresh.

The allocator returns such blocks to the system when they are freed, so each new one is faulted in
page by page, which can cost more than the arithmetic done on it.
"""

import math
import weakref
from typing import Any

import numpy as np

from dualgap.problems.support.arrays import Array

SMALLEST_BYTES = 1 << 19  # malloc soon learns to keep smaller blocks itself
MOST_IDLE_BYTES = 1 << 26  # all that is kept between solves: no more than glibc may keep unasked

# Oldest first. There is no lock, as a finaliser may run at any point of any thread: whoever pops
# a block has it.
_idle: dict[int, Array] = {}


def empty(shape: int | tuple[int, ...], dtype: Any = np.float64) -> Array:
    """As `np.empty`. The memory is reused once the array and all its views are gone."""
    count = math.prod(shape) if isinstance(shape, tuple) else shape
    size = int(count) * np.dtype(dtype).itemsize
    if not SMALLEST_BYTES <= size <= MOST_IDLE_BYTES // 4:
        return np.empty(shape, dtype)
    block = _take(size)
    # Through a memoryview, so that views refer to this array and not to the block behind it.
    lease = np.frombuffer(block.data, dtype, count)
    weakref.finalize(lease, _give_back, block).atexit = False
    return lease.reshape(shape)


def release() -> None:
    """Free the blocks that are not in use."""
    _idle.clear()


def _take(size: int) -> Array:
    for key, block in reversed(_idle.copy().items()):  # the newest may still be in cache
        if size <= len(block) <= 1.5 * size and _idle.pop(key, None) is not None:
            return block
    return np.empty(size + size // 64, np.uint8)  # blocks of rows differ a little in height


def _give_back(block: Array) -> None:
    _idle[id(block)] = block
    idle = _idle.copy()
    excess = sum(map(len, idle.values())) - MOST_IDLE_BYTES
    for key, oldest in idle.items():
        if excess <= 0:
            break
        _idle.pop(key, None)
        excess -= len(oldest)
