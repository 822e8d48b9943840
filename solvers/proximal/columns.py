"""The columns of Z = [X 1], copied so that each is contiguous, as working sets first need them."""

from typing import NamedTuple

import numpy as np

from dualgap.problems.data.dataset import Dataset
from dualgap.problems.data.rows import Rows, rows_of
from dualgap.problems.data.rows_jit import Packed
from dualgap.problems.support.arrays import Array
from dualgap.solvers.proximal import columns_jit
from dualgap.solvers.proximal.entries import Entries

_WORTH_ROUNDING = 1 << 21  # entries of a dense X, past which a pass waits on main memory
_ERRORS = 4.0  # standard deviations of its error, which an estimate from rounded columns adds


class Design(NamedTuple):
    """The map from some entries of θ to the scores, which have a row for each class."""

    columns: Packed  # a row of this is a column of Z
    slot: Array  # for each entry, its row of `columns`
    output: Array

    def times(self, x: Array, shape: tuple[int, ...]) -> Array:
        scores = np.zeros(shape)
        columns_jit.add_columns(*self, x, scores)
        return scores

    def transposed_times(self, beta: Array) -> Array:
        return columns_jit.column_products(*self, beta)

    def among(self, chosen: Array) -> "Design":
        return Design(self.columns, self.slot[chosen], self.output[chosen])


class ColumnStore:
    """Dense columns are centred if there is an intercept, which is then measured for them."""

    def __init__(self, data: Dataset) -> None:
        self.rows, n, d = _local(data.rows), data.n, data.d
        self.centre = data.columns.mean * (data.fit_intercept and not self.rows.sparse)
        variance = np.maximum(data.columns.size**2 - self.centre**2, 0)
        self.sizes = np.append(np.sqrt(variance), 1.0)  # the root mean squares
        self._rounded: tuple[Array, Array] | None = None
        if self.rows.sparse:
            X = self.rows.in_memory().tocsc()
            kind = np.uint32 if X.nnz + n < 2**32 else np.uint64
            indices = np.concatenate([X.indices, np.arange(n)], dtype=kind, casting="unsafe")
            starts = np.append(X.indptr, X.nnz + n).astype(kind)
            self._columns: Packed = np.append(X.data, np.ones(n)), indices, starts
            self._slot, self.lengths = np.arange(d + 1), np.diff(starts)
        else:
            self._columns, self._slot, self._held = np.ones((1, n)), np.full(d + 1, -1), 1
            self._slot[d], self.lengths = 0, np.full(d + 1, n)

    def design(self, entries: Entries) -> Design:
        absent = self._slot[entries.column] < 0
        if absent.any():
            self._copy(np.unique(entries.column[absent]))
        return Design(self._columns, self._slot[entries.column], entries.output)

    def _copy(self, columns: Array) -> None:
        held, needed = self._held, self._held + len(columns)
        if needed > len(self._columns):
            larger = np.empty((min(8 * needed, self.rows.d + 1), self.rows.n))  # touched when used
            larger[:held] = self._columns[:held]
            self._columns = larger
        out, centre = self._columns[held:needed], self.centre[columns]
        if (X := self.rows.resident()) is not None:
            columns_jit.copy_columns(X, columns, centre, out, 0)
        else:
            self.rows.map(
                lambda block, rows: columns_jit.copy_columns(block, columns, centre, out, rows[0]),
                np.arange(self.rows.n),
            )
        self._slot[columns], self._held = np.arange(held, needed), needed

    def image(self, beta: Array) -> Array:
        """Zᵀβ for every column, with a column for each class."""
        total = beta.sum(axis=1)
        v = self.rows.transposed_times(beta[0] if len(beta) == 1 else np.ascontiguousarray(beta.T))
        return np.vstack([v.reshape(self.rows.d, -1) - np.outer(self.centre, total), total])

    def overestimate(self, beta: Array) -> Array:
        """`image`, or for a large X a little more in size, from a copy with one byte an entry.

        That copy is our own device. It only proposes columns, so its errors can cost only time.
        """
        X = self.rows.resident()
        large = X is not None and not self.rows.sparse and X.size >= _WORTH_ROUNDING
        if not (large and X.flags.c_contiguous and len(beta) == 1):
            return self.image(beta)
        if self._rounded is None:
            self._rounded = columns_jit.rounded(X, self.centre)
        codes, steps = self._rounded
        length = float(np.linalg.norm(beta)) or 1.0
        v = columns_jit.rounded_products(codes, (beta[0] / length).astype(np.float32))
        v = (v + np.copysign(_ERRORS / 12**0.5, v)) * steps * length
        return np.append(v, 0.0)[:, None]


def _local(rows: Rows) -> Rows:
    if rows.local:
        return rows
    try:
        return rows_of(rows.in_memory())
    except ValueError as error:
        if getattr(rows, "gatherable", True):
            raise
        raise ValueError(
            "A sparse penalty needs the columns of X in one place, and this Dask input is too "
            "large to gather unasked. Pass X.compute() or a sample, or use the L2 penalty."
        ) from error
