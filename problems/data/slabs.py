"""Threaded sums over tall slabs of rows, which keep X's own type.

`Rows.map` would convert each block to float64, and hold a d x K result for every one of them.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dualgap.problems.data.rows import Rows, join, total
from dualgap.problems.support.arrays import Array, Matrix
from dualgap.problems.support.threads import parallel_map

_LEAST_HEIGHT = 1024  # enough rows to outweigh a slab's d x K result
_SLAB_ENTRIES = 1 << 19
_MOST_SHARES = 16
_MOST_RESULT_ENTRIES = 1 << 23  # held by all the shares at once, unless there are just two


def slab(rows: Rows, cut: slice) -> Matrix:
    """Consecutive rows, as CSR or in C order. It is a view where X's own layout allows."""
    X = rows.resident()
    if X is None:
        return rows.take(np.arange(cut.start, cut.stop))
    return X[cut] if rows.sparse else np.ascontiguousarray(X[cut])


def sum_over_slabs(
    rows: Rows, task: Callable[[Matrix, slice], tuple[Any, ...]], result_entries: int
) -> list[Array]:
    """The sums of what `task(slab, cut)` returns, for rows on this machine."""
    work = max(_SLAB_ENTRIES, result_entries if rows.sparse else 0)
    count = max(min(rows.n // _LEAST_HEIGHT, round(rows.entries / work)), 1)
    if rows.n >= 4 * _LEAST_HEIGHT:
        count += count % 2  # shares out evenly
    cuts = [slice(rows.n * k // count, rows.n * (k + 1) // count) for k in range(count)]
    shares = min(count, _MOST_SHARES, 2 * max(_MOST_RESULT_ENTRIES // (2 * result_entries), 1))

    def share(first: int) -> list[Any]:
        sums = list(task(slab(rows, cuts[first]), cuts[first]))
        for cut in cuts[first + shares :: shares]:
            for position, term in enumerate(task(slab(rows, cut), cut)):
                sums[position] += term
        return sums

    return [total(terms) for terms in zip(*parallel_map(share, range(shares)), strict=True)]


def matrix_products(rows: Rows, w: Array, v: Array) -> tuple[Array, Array]:
    """Xw and Xᵀv in float64 and in one pass, where w and v have a column for each class."""
    scores, sums = zip(*rows.visit(partial(_chunk_products, w), v), strict=True)
    return join(scores), total(sums)


def _chunk_products(w: Array, rows: Rows, v: Array) -> tuple[Array, Array]:
    scores = np.empty(v.shape)

    def task(X: Matrix, cut: slice) -> tuple[Array]:
        X = X.astype(np.float64, copy=False)
        scores[cut] = X @ w
        return (v[cut].T @ X,)

    return scores, np.ascontiguousarray(sum_over_slabs(rows, task, w.size)[0].T)
