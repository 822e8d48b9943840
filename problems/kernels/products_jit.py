"""Compiled loops for distances, and for kernels of the form 2^(a·b + down + across)."""

import numpy as np

from dualgap.problems.data.rows_jit import Packed, column, span, value
from dualgap.problems.support import exp_log_jit as compiled_elementary  # noqa: F401  (supplies exp2)
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.exp_log import exp2
from dualgap.problems.support.jit import compiled, in_place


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


@in_place
def _size(difference: float, squared: bool) -> float:
    return difference * difference if squared else abs(difference)


@compiled
def sparse_distances(A: Packed, B: Packed, shape: tuple[int, int], d: int, squared: bool) -> Array:
    """Σ(a − b)² or Σ|a − b|, from the terms in b's columns and then those in a's alone.

    Correcting the rows' norms where they overlap would be faster, but cancels for close rows.
    """
    out, own, absent = np.zeros(shape), np.zeros(d), np.ones(d)
    for i in range(shape[0]):
        for k in range(span(A, i, 0), span(A, i, 1)):
            own[column(A, i, k)] = value(A, i, k)
        for j in range(shape[1]):
            total = 0.0
            for k in range(span(B, j, 0), span(B, j, 1)):
                total += _size(own[column(B, j, k)] - value(B, j, k), squared)
            out[i, j] = total
        for k in range(span(A, i, 0), span(A, i, 1)):
            own[column(A, i, k)] = 0
    for j in range(shape[1]):
        for k in range(span(B, j, 0), span(B, j, 1)):
            absent[column(B, j, k)] = 0
        for i in range(shape[0]):
            total = 0.0
            for k in range(span(A, i, 0), span(A, i, 1)):
                total += absent[column(A, i, k)] * _size(value(A, i, k), squared)
            out[i, j] += total
        for k in range(span(B, j, 0), span(B, j, 1)):
            absent[column(B, j, k)] = 1
    return out
