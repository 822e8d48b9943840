"""Passes over chosen columns. An entry of θ is a row `slot` of `columns`, and a class `output`."""

import numpy as np

from dualgap.problems.data.rows_jit import Packed, column, row_add, row_dot, span, value
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.jit import compiled, in_place


@in_place
def add_columns(columns: Packed, slot: Array, output: Array, x: Array, scores: Array) -> None:
    for e in range(len(slot)):
        if x[e] != 0:
            row_add(columns, slot[e], x[e], scores[output[e]])


@compiled
def column_products(columns: Packed, slot: Array, output: Array, beta: Array) -> Array:
    products = np.empty(len(slot))
    for e in range(len(slot)):
        products[e] = row_dot(columns, slot[e], beta[output[e]])
    return products


@compiled
def column_squares(columns: Packed, slot: Array, output: Array, weights: Array) -> Array:
    squares = np.empty(len(slot))
    for e in range(len(slot)):
        j, line, total = slot[e], weights[output[e]], 0.0
        for k in range(span(columns, j, 0), span(columns, j, 1)):
            total += line[column(columns, j, k)] * value(columns, j, k) ** 2
        squares[e] = total
    return squares


@in_place
def copy_dense(X: Array, columns: Array, centre: Array, out: Array, first: int) -> None:
    """out[:, first:] = (X[:, columns] − centre)ᵀ, in strips whose rows stay in cache."""
    for start in range(0, len(X), 16):
        for position in range(len(columns)):
            j, line = np.uint64(columns[position]), out[position, first:]
            for i in range(np.uint64(start), np.uint64(min(start + 16, len(X)))):
                line[i] = X[i, j] - centre[position]


@compiled
def column_lengths(positions: Array, d: int) -> Array:
    lengths = np.zeros(d, np.uint32)
    for j in positions:
        lengths[j] += np.uint32(1)
    return lengths


@in_place
def copy_sparse(X: Packed, cursors: Array, values: Array, rows: Array) -> None:
    """Write out each column of a CSR matrix from its cursor on, unless that is 0."""
    for i in range(len(X[2]) - 1):
        for k in range(span(X, i, 0), span(X, i, 1)):
            j = X[1][k]
            if cursors[j] != 0:
                values[cursors[j]], rows[cursors[j]] = X[0][k], i
                cursors[j] += np.uint32(1)


@in_place
def scale_dense(
    columns: Array, slot: Array, output: Array, factors: Array, rows: Array, out: Array
) -> None:
    """out[e, i] is the entry's column at rows[i], times factors[class, i]. `rows` is ascending."""
    unbroken = rows[-1] - rows[0] == len(rows) - 1
    for e in range(len(slot)):
        source, factor, line = columns[slot[e]], factors[output[e]], out[e]
        if unbroken:
            source = source[rows[0] :]
            for i in range(len(rows)):
                line[i] = source[i] * factor[i]
        else:
            for i in range(len(rows)):
                line[i] = source[np.uint64(rows[i])] * factor[i]


@compiled
def sparse_gram(columns: Packed, slot: Array, output: Array, h: Array, a: Array) -> Array:
    """The lower triangle of Σ (diag h − aaᵀ) ⊗ zzᵀ, by first laying the entries out by row."""
    values, rows, starts = columns
    curved = h[0] if len(h) == 1 else np.ones(h.shape[1])
    ends = np.zeros(h.shape[1] + 1, np.uint64)
    one = np.uint64(1)
    for j in slot:
        for k in range(starts[j], starts[j + 1]):
            ends[rows[k] + one] += np.uint64(curved[rows[k]] != 0)
    for i in range(1, len(ends)):
        ends[i] += ends[i - 1]
    entry, stored = np.empty(ends[-1], np.uint32), np.empty(ends[-1])
    for e in range(len(slot)):
        for k in range(starts[slot[e]], starts[slot[e] + 1]):
            i = rows[k]
            if curved[i] != 0:
                entry[ends[i]], stored[ends[i]] = e, values[k]
                ends[i] += one

    gram, first = np.zeros((len(slot), len(slot))), np.uint64(0)
    for i in range(h.shape[1]):
        for k in range(first, ends[i]):
            own, line = output[entry[k]], gram[entry[k]]
            same = stored[k] * h[own, i]
            if len(h) == 1:
                for other in range(first, k + one):
                    line[entry[other]] += same * stored[other]
            else:
                for other in range(first, k + one):
                    rival = output[entry[other]]
                    weight = same * (rival == own) - stored[k] * a[own, i] * a[rival, i]
                    line[entry[other]] += weight * stored[other]
        first = ends[i]
    return gram


@in_place
def mirror(gram: Array, first: int, stop: int) -> None:
    """Copy these rows of the lower triangle to the upper one."""
    for start in range(first, stop, 16):
        for j in range(min(start + 16, stop)):
            for i in range(max(start, j + 1), min(start + 16, stop)):
                gram[j, i] = gram[i, j]


@compiled
def rounded(X: Array, centre: Array) -> tuple[Array, Array]:
    """(X − centre)/steps as whole numbers of one byte, and each column's step."""
    n, d = X.shape
    largest = np.zeros(d)
    for i in range(n):
        for j in range(d):
            size = abs(X[i, j] - centre[j])
            largest[j] = size if size > largest[j] else largest[j]
    inverse, codes = 127 / (largest + 1e-300), np.empty((n, d), np.int8)
    for i in range(n):
        for j in range(d):
            codes[i, j] = np.int32(np.rint((X[i, j] - centre[j]) * inverse[j]))
    return codes, largest / 127


@compiled
def rounded_products(codes: Array, beta: Array) -> Array:
    """codesᵀβ in float32, four rows at a time."""
    n, d = codes.shape
    sums = np.zeros(d, np.float32)
    for i in range(0, n - 3, 4):
        r0, r1, r2, r3 = codes[i], codes[i + 1], codes[i + 2], codes[i + 3]
        b0, b1, b2, b3 = beta[i], beta[i + 1], beta[i + 2], beta[i + 3]
        for j in range(d):
            first = b0 * np.float32(r0[j]) + b1 * np.float32(r1[j])
            sums[j] += first + b2 * np.float32(r2[j]) + b3 * np.float32(r3[j])
    for i in range(n - n % 4, n):
        for j in range(d):
            sums[j] += beta[i] * np.float32(codes[i, j])
    return sums
