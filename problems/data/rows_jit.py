"""Compiled access to single rows, so that each kernel is written once for dense and CSR data."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from dualgap.problems.support.arrays import Array, Matrix, is_dense
from dualgap.problems.support.jit import REORDER, compiled, implements, in_place

Packed = Any  # a 2-D array, or the (values, columns, row starts) of a CSR matrix


def pack(matrix: Matrix) -> Packed:
    if is_dense(matrix):
        return matrix
    # Unsigned indices spare Numba its test for negative ones, which halves the time.
    unsigned = f"u{matrix.indices.itemsize}"
    return matrix.data, matrix.indices.view(unsigned), matrix.indptr.view(unsigned)


def pack_compactly(matrix: Matrix) -> Packed:
    """If all stored values are equal, as in one-hot data, only one of them is ever read."""
    if is_dense(matrix) or not matrix.nnz:
        return pack(matrix)
    values, columns, starts = pack(matrix)
    if (values[:1000] == values[0]).all() and values.min() == values.max():
        values = np.broadcast_to(values[:1], values.shape)
    return values, columns, starts


def _by_layout(on_dense: Callable[..., Any], on_sparse: Callable[..., Any]) -> Callable[..., Any]:
    """A function for compiled code that picks its body from the type of its first argument."""

    def function(*arguments: Any) -> Any:
        raise TypeError("Only compiled code can call this.")

    # Vectorised sparse sums would use gather instructions, which take twice as long.
    implements(function, REORDER)(lambda X, i, j: on_dense if isinstance(X, types.Array) else None)
    implements(function)(lambda X, i, j: None if isinstance(X, types.Array) else on_sparse)
    return function


# Row i is stored at positions span(X, i, 0) to span(X, i, 1).
span = _by_layout(lambda X, i, j: np.uint64(j * X.shape[1]), lambda X, i, j: np.uint64(X[2][i + j]))
column = _by_layout(lambda X, i, j: j, lambda X, i, j: X[1][j])
value = _by_layout(lambda X, i, j: X[i, j], lambda X, i, j: X[0][j])


def _dense_dot(X: Packed, i: int, w: Array) -> float:
    total = 0.0
    for j in range(np.uint64(X.shape[1])):
        total += X[i, j] * w[j]
    return total


def _sparse_dot(X: Packed, i: int, w: Array) -> float:
    """Two sums at once, as one would wait on each of its own additions."""
    values, columns, starts = X
    k, stop, one = np.uint64(starts[i]), np.uint64(starts[i + 1]), np.uint64(1)
    even = odd = 0.0
    while k + one < stop:
        even += values[k] * w[columns[k]]
        odd += values[k + one] * w[columns[k + one]]
        k += one + one
    if k < stop:
        even += values[k] * w[columns[k]]
    return even + odd


row_dot = _by_layout(_dense_dot, _sparse_dot)


@in_place
def row_add(X: Packed, i: int, factor: float, out: Array) -> None:
    for k in range(span(X, i, 0), span(X, i, 1)):
        out[column(X, i, k)] += factor * value(X, i, k)


@in_place
def row_outer(X: Packed, i: int, factor: float, out: Array) -> None:
    """Add factor·zzᵀ, with z = (xᵢ, 1), to the lower triangle of `out`."""
    start, last = span(X, i, 0), len(out) - 1
    for k in range(start, span(X, i, 1)):
        j, scaled = column(X, i, k), factor * value(X, i, k)
        for other in range(start, k + np.uint64(1)):
            out[j, column(X, i, other)] += scaled * value(X, i, other)
        out[last, j] += scaled
    out[last, last] += factor


@compiled
def both_products(X: Packed, w: Array, v: Array) -> tuple[Array, Array]:
    """Xw and Xᵀv, from one reading of each row. Summing in short runs keeps the rounding small."""
    scores, sums, partial = np.empty(len(v)), np.zeros(len(w)), np.zeros(len(w))
    for start in range(0, len(v), 128):
        for i in range(start, min(start + 128, len(v))):
            scores[i] = row_dot(X, i, w)
            row_add(X, i, v[i], partial)
        for j in range(len(w)):
            sums[j] += partial[j]
            partial[j] = 0
    return scores, sums


@compiled
def lower_gram(X: Packed, weights: Array, width: int) -> Array:
    out = np.zeros((width + 1, width + 1))
    for i in range(len(weights)):
        if weights[i] != 0:
            row_outer(X, i, weights[i], out)
    return out


@compiled
def times_columns(X: Packed, right: Array, out: Array) -> None:
    """out = X @ right, for sparse X and a C-ordered `right`, four stored entries at a time."""
    values, columns, starts = X
    zero = np.float32(0)
    for i in range(len(out)):
        line, stop = out[i], int(np.int64(starts[i + 1]))
        for j in range(len(line)):
            line[j] = 0
        for k in range(np.int64(starts[i]), stop, 4):
            k1, k2, k3 = min(k + 1, stop - 1), min(k + 2, stop - 1), min(k + 3, stop - 1)
            r0, r1, r2, r3 = (
                right[columns[k]],
                right[columns[k1]],
                right[columns[k2]],
                right[columns[k3]],
            )
            v0, v1 = values[k], values[k1] if k1 > k else zero
            v2, v3 = values[k2] if k2 > k1 else zero, values[k3] if k3 > k2 else zero
            for j in range(len(line)):
                line[j] += v0 * r0[j] + v1 * r1[j] + v2 * r2[j] + v3 * r3[j]


@in_place
def times_sparse(X: Packed, right: Packed, out: Array) -> None:
    """out = X @ right, for two sparse matrices. SciPy's product would be sparse too, and slower."""
    for i in range(len(out)):
        line = out[i]
        for j in range(len(line)):
            line[j] = 0
        for k in range(span(X, i, 0), span(X, i, 1)):
            row_add(right, column(X, i, k), value(X, i, k), line)


@compiled
def scale_rows(X: Packed, weights: Array, out: Array) -> None:
    """out = diag(√weights) [X 1]."""
    for i in range(len(weights)):
        root, line = np.sqrt(weights[i]), out[i]
        for k in range(span(X, i, 0), span(X, i, 1)):
            line[column(X, i, k)] = root * value(X, i, k)
        line[-1] = root


@compiled
def weighted_norms(X: Packed, n: int, weights: Array) -> Array:
    """Σⱼ weightsⱼ xᵢⱼ², for each row."""
    norms = np.empty(n)
    for i in range(n):
        total = 0.0
        for k in range(span(X, i, 0), span(X, i, 1)):
            total += weights[column(X, i, k)] * value(X, i, k) * value(X, i, k)
        norms[i] = total
    return norms


@compiled
def products_and_norms(X: Packed, n: int, point: Array) -> tuple[Array, Array]:
    products, norms = np.empty(n), np.empty(n)
    for i in range(n):
        product = norm2 = 0.0
        for k in range(span(X, i, 0), span(X, i, 1)):
            product += value(X, i, k) * point[column(X, i, k)]
            norm2 += value(X, i, k) * value(X, i, k)
        products[i], norms[i] = product, norm2
    return products, norms


@compiled
def weighted_squares(X: Packed, weights: Array, width: int) -> Array:
    """Σᵢ weightsᵢ xᵢⱼ², for each column."""
    sums = np.zeros(width)
    for i in range(len(weights)):
        for k in range(span(X, i, 0), span(X, i, 1)):
            sums[column(X, i, k)] += weights[i] * value(X, i, k) * value(X, i, k)
    return sums


def power_sums(block: Matrix) -> Array:
    """Each column's sums of x, x² and x⁴."""
    d = block.shape[1]
    if not is_dense(block):
        return _scattered_power_sums(block.data, pack(block)[1], d).T
    if block.strides[0] == block.itemsize:  # columns are contiguous
        return np.array([_power_sums(part, 32).sum(axis=1) for part in block.T]).T
    fold = max(1, 64 // d) * 4 if d < 64 else 1  # narrow rows are laid side by side
    return np.asarray(_power_sums(block.ravel(), fold * d).reshape(3, fold, d).sum(axis=1))


@compiled
def _power_sums(values: Array, period: int) -> Array:
    sums = np.zeros((3, period))
    first, second, fourth = sums[0], sums[1], sums[2]
    for start in range(0, len(values), period):
        line = values[start : start + period]
        for j in range(len(line)):
            square = line[j] * line[j]
            first[j] += line[j]
            second[j] += square
            fourth[j] += square * square
    return sums


@compiled
def _scattered_power_sums(values: Array, columns: Array, width: int) -> Array:
    sums = np.zeros((width, 3))
    for k in range(len(values)):
        square = values[k] * values[k]
        sums[columns[k], 0] += values[k]
        sums[columns[k], 1] += square
        sums[columns[k], 2] += square * square
    return sums
