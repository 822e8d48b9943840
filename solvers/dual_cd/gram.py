"""The float32 Gram matrix of wide dense rows. Its errors are mended by `Iterate.refine`."""

import math

import numpy as np

from dualgap.problems.data.rows import Rows
from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.threads import parallel_map
from dualgap.solvers.core.lapack_jit import add_gram
from dualgap.solvers.dual_cd.difficulty import suits_gram
from dualgap.solvers.dual_cd.gram_jit import load_columns, symmetrise

_ROWS_PER_SWEEP = 100  # BLAS forms the products with this many rows in the time of one sweep
_SLAB = 384  # columns that are converted at once
_SHARES = 2  # of the columns, each summed by one thread
_SAFE_SIZES = 1e-12, 1e12  # of the columns, whose squares must fit float32


def cost_in_sweeps(problem: Problem, memory_mb: float) -> float:
    """Infinite where it does not fit, or where sweeping it would save little."""
    data = problem.data
    needed = 4 * data.n * (data.n + _SLAB) * _SHARES
    if not suits_gram(problem) or needed > 1e6 * memory_mb:
        return math.inf
    if not _SAFE_SIZES[0] < data.columns.spread.max() <= data.columns.size.max() < _SAFE_SIZES[1]:
        return math.inf
    return 4 + data.n / _ROWS_PER_SWEEP


def centred(rows: Rows, mean: Array) -> Array:
    """(X − μ)(X − μ)ᵀ, from slabs of columns, so that X is never copied whole."""
    X, n, d = rows.in_memory(), rows.n, rows.d

    def accumulate(share: int) -> Array:
        lower, slab = np.zeros((n, n), np.float32), np.empty((_SLAB, n), np.float32)
        stop = d * (share + 1) // _SHARES
        for first in range(d * share // _SHARES, stop, _SLAB):
            count = min(_SLAB, stop - first)
            load_columns(X, mean, first, count, slab)
            add_gram(slab, count, 1.0, lower)
        return lower

    gram, other = parallel_map(accumulate, range(_SHARES))
    symmetrise(gram, other)
    return gram
