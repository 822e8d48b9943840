"""The checksum's loop over large arrays."""

import numpy as np

from dualgap.problems.support.arrays import Array
from dualgap.problems.support.jit import in_place

_HALF, _LOW_HALF = np.uint64(32), np.uint64(0xFFFFFFFF)
_ODD = np.uint64(0x9E3779B97F4A7C15)  # any odd multiplier loses no bits


@in_place
def of_runs(words: Array, keys: Array) -> np.uint64:
    """NH of each run of `len(keys)` words. The state is scrambled between runs, so order counts."""
    state = np.uint64(0)
    for start in range(0, len(words), len(keys)):
        run = words[start : start + len(keys)]
        for j in range(len(run)):
            keyed = run[j] + keys[j]
            state += (keyed >> _HALF) * (keyed & _LOW_HALF)
        state = (state ^ (state >> _HALF)) * _ODD
    return state
