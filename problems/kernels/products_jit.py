"""Compiled loops for kernels of the form 2^(a·b + down + across)."""

import numpy as np

from dualgap.problems.support import exp_log_jit as compiled_elementary  # noqa: F401  (supplies exp2)
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.exp_log import exp2
from dualgap.problems.support.jit import compiled


@compiled
def powers_of_sums(tile: Array, down: Array, across: Array) -> None:
    """tile[i, j] = 2^(tile[i, j] + down[i] + across[j])."""
    for i in range(tile.shape[0]):
        row, shift = tile[i], down[i]
        for j in range(tile.shape[1]):
            row[j] = exp2(row[j] + shift + across[j])


@compiled
def gaussian_times(A: Array, down: Array, B: Array, across: Array, beta: Array) -> Array:
    """K @ β, a tile at a time while it is in cache, in one call that never needs the GIL."""
    out, space = np.zeros(len(A)), np.empty(128 * 256, A.dtype)
    for start in range(0, len(B), 256):
        others, shifts = B[start : start + 256], across[start : start + 256]
        weights = beta[start : start + 256]
        for top in range(0, len(A), 128):
            block = A[top : top + 128]
            tile = space[: len(block) * len(others)].reshape(len(block), len(others))
            np.dot(block, others.T, tile)
            for i in range(len(block)):
                row, shift, total = tile[i], down[top + i], A.dtype.type(0)
                for j in range(len(others)):
                    total += weights[j] * exp2(row[j] + shift + shifts[j])
                out[top + i] += total
    return out
