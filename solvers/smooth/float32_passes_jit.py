"""Passes over the float32 copy Z, which has one contiguous line for each column."""

import numpy as np

from dualgap.problems.data.rows_jit import Packed, column, span, value
from dualgap.problems.support import exp_log_jit  # noqa: F401  (supplies exp)
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.exp_log import exp
from dualgap.problems.support.jit import compiled, in_place
from dualgap.solvers.core.lapack_jit import add_gram, cholesky

LINES = 5  # of `rows`, which holds these for each row:
MARGINS, ALPHA, CURVATURE, LENGTHS, _CHANGE = range(LINES)
_TILE = 1024  # rows that stay in cache, and that a float32 sum spans before joining a float64 one
_ZERO, _ONE = np.float32(0), np.float32(1)


@compiled
def fill_dense(X: Array, y: Array, centre: Array, stretch: Array, Z: Array) -> None:
    """Z = y·(X − centre)·stretch, transposed a tile at a time."""
    for start in range(0, len(y), 128):
        tile, signs = X[start : start + 128], y[start : start + 128]
        for j in range(len(centre)):
            line, shift, factor = Z[j][start : start + 128], centre[j], stretch[j]
            for i in range(len(signs)):
                line[i] = (tile[i, j] - shift) * factor * signs[i]


@compiled
def fill_sparse(X: Packed, y: Array, stretch: Array, Z: Array) -> None:
    for i in range(len(y)):
        for k in range(span(X, i, 0), span(X, i, 1)):
            Z[column(X, i, k), np.uint64(i)] = value(X, i, k) * stretch[column(X, i, k)] * y[i]


@in_place
def _times(Z: Array, start: int, step: Array, out: Array) -> None:
    """out = Zᵀ step on the rows from `start`, four columns at a time."""
    last, cut = len(Z) - 1, slice(start, start + len(out))
    for i in range(len(out)):
        out[i] = 0
    for j in range(0, len(Z), 4):
        j1, j2, j3 = min(j + 1, last), min(j + 2, last), min(j + 3, last)
        z0, z1, z2, z3 = Z[j][cut], Z[j1][cut], Z[j2][cut], Z[j3][cut]
        s0, s1 = np.float32(step[j]), np.float32(step[j1] * (j1 > j))
        s2, s3 = np.float32(step[j2] * (j2 > j1)), np.float32(step[j3] * (j3 > j2))
        for i in range(len(out)):
            out[i] += s0 * z0[i] + s1 * z1[i] + s2 * z2[i] + s3 * z3[i]


@in_place
def image_of(Z: Array, alpha: Array, out: Array) -> None:
    """out = Zα, four columns at a time."""
    last = len(Z) - 1
    for j in range(len(out)):
        out[j] = 0
    for start in range(0, len(alpha), _TILE):
        cut = slice(start, start + _TILE)
        part = alpha[cut]
        for j in range(0, len(Z), 4):
            j1, j2, j3 = min(j + 1, last), min(j + 2, last), min(j + 3, last)
            z0, z1, z2, z3 = Z[j][cut], Z[j1][cut], Z[j2][cut], Z[j3][cut]
            s0 = s1 = s2 = s3 = _ZERO
            for i in range(len(part)):
                s0 += part[i] * z0[i]
                s1 += part[i] * z1[i]
                s2 += part[i] * z2[i]
                s3 += part[i] * z3[i]
            out[j] += s0
            out[j1] += s1 * (j1 > j)
            out[j2] += s2 * (j2 > j1)
            out[j3] += s3 * (j3 > j2)


@in_place
def move(
    Z: Array, cost: Array, rows: Array, step: Array, length: float, trial: int
) -> tuple[float, float]:
    """Move the margins along a step, which is new if `trial` is 0, and update α = c σ(−m) and h.

    Returns the rate at which the loss is still falling along the step, and Σα.
    """
    advance, fall, mass = np.float32(length), 0.0, 0.0
    for start in range(0, len(cost), _TILE):
        cut = slice(start, min(start + _TILE, len(cost)))
        margins, change = rows[MARGINS][cut], rows[_CHANGE][cut]
        alpha, h, c = rows[ALPHA][cut], rows[CURVATURE][cut], cost[cut]
        if trial == 0:
            _times(Z, start, step, change)
        tile_fall = tile_mass = _ZERO
        for i in range(len(c)):
            margins[i] = margin = margins[i] + advance * change[i]
            odds = exp(-abs(margin))
            share = _ONE / (_ONE + odds)
            alpha[i] = multiplier = c[i] * share * (odds if margin > 0 else _ONE)
            h[i] = c[i] * odds * share * share
            tile_fall += multiplier * change[i]
            tile_mass += multiplier
        fall, mass = fall + np.float64(tile_fall), mass + np.float64(tile_mass)
    return fall, mass


@in_place
def leverage(Z: Array, h: Array, ridge: Array, lengths: Array) -> None:
    """Each row's squared length, against the Hessian's diagonal. Rare values make a row long."""
    for i in range(len(h)):
        lengths[i] = 0
    for j in range(len(Z)):
        line, diagonal = Z[j], np.float32(ridge[j] + 1e-20)
        for i in range(len(h)):
            diagonal += h[i] * line[i] * line[i]
        inverse = _ONE / diagonal
        for i in range(len(h)):
            lengths[i] += inverse * line[i] * line[i]


@in_place
def weighted_sum(h: Array, lengths: Array) -> float:
    total = _ZERO
    for i in range(len(h)):
        total += h[i] * lengths[i]
    return np.float64(total)


@compiled
def factorise(Z: Array, h: Array, lengths: Array, size: float, ridge: Array, factor: Array) -> bool:
    """Cholesky's factor of the Hessian, from about `size` rows drawn by curvature and length."""
    width, n = len(Z), len(h)
    certain = np.float32(weighted_sum(h, lengths) / size if size < n else 0.0)
    chosen, count = np.empty(n + 1, np.uint32), 0
    for i in range(n):  # `sampling.draw`'s lottery
        chosen[count] = i
        count += (
            np.float32(np.int32((i * 0x9E3779B9 >> 1) & 0x7FFFFFFF)) * np.float32(certain / 2**31)
            < h[i] * lengths[i]
        )
    gram, buffer = np.zeros((width, width), np.float32), np.empty((256, width), np.float32)
    roots = np.empty(256, np.float32)
    for start in range(0, count, 256):
        rows = chosen[start : min(start + 256, count)]
        for k in range(len(rows)):
            roots[k] = np.sqrt(max(h[rows[k]], certain / (lengths[rows[k]] + 1e-30)))
        for j in range(width):
            line = Z[j]
            for k in range(len(rows)):
                buffer[k, j] = line[rows[k]] * roots[k]
        add_gram(buffer, len(rows), 1.0, gram)
    for damping in (1e-6, 1e-4):
        for j in range(width):
            for k in range(j + 1):
                factor[j, k] = gram[j, k]
            factor[j, j] += ridge[j] + damping * gram[j, j] + 1e-30
        if cholesky(factor):
            return True
    return False
