"""The columns of Z = [X 1], copied so that each is contiguous, as working sets first need them."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from dualgap.problems.data.dataset import Dataset
from dualgap.problems.data.rows import Rows, rows_of
from dualgap.problems.data.rows_jit import Packed, pack
from dualgap.problems.support.arrays import Array, is_dense
from dualgap.solvers.proximal import columns_jit
from dualgap.solvers.proximal.entries import Entries

_RESERVED = 1 << 25  # entries of dense columns for which address space is taken at once
WORTH_ROUNDING = 1 << 21  # entries of a dense X, past which a pass waits on main memory
_ERRORS = 3.0  # standard deviations of its error, which an estimate from rounded columns adds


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

    def stored(self) -> float:
        """How many numbers a pass reads."""
        if is_dense(self.columns):
            return float(len(self.slot) * self.columns.shape[1])
        return float((self.columns[2][self.slot + 1] - self.columns[2][self.slot]).sum())


class ColumnStore(ABC):
    """Solvers' intercept is measured for the columns less `centre`."""

    _columns: Packed

    def __init__(self, data: Dataset, rows: Rows, centre: Array) -> None:
        self.rows, self.centre = rows, centre
        variance = np.maximum(data.columns.size**2 - centre**2, 0)
        self.sizes = np.append(np.sqrt(variance), 1.0)  # the root mean squares
        self._slot, self._held = np.full(rows.d + 1, -1), 1
        self._slot[-1] = 0

    @staticmethod
    def of(data: Dataset) -> "ColumnStore":
        rows = _local(data.rows)
        return _SparseStore(data, rows) if rows.sparse else _DenseStore(data, rows)

    def design(self, entries: Entries) -> Design:
        absent = self._slot[entries.column] < 0
        if absent.any():
            columns = np.unique(entries.column[absent])
            self._slot[columns] = self._held + np.arange(len(columns))
            self._copy(columns)
            self._held += len(columns)
        return Design(self._columns, self._slot[entries.column], entries.output)

    @abstractmethod
    def _copy(self, columns: Array) -> None: ...

    def image(self, beta: Array) -> Array:
        """Zᵀβ for every column, with a column for each class."""
        v = np.empty((self.rows.d + 1, len(beta)))
        v[:-1] = self._transposed_times(beta).reshape(self.rows.d, -1)
        v[-1] = beta.sum(axis=1)
        if not self.rows.sparse:
            v[:-1] -= self.centre[:, None] * v[-1]
        return v

    def _transposed_times(self, beta: Array) -> Array:
        X = self.rows.resident()
        if len(beta) == 1:
            return self.rows.transposed_times(beta[0])
        if X is not None and X.dtype == np.float64:  # blocks of wide rows are too short for BLAS
            return np.asarray((beta @ X).T)
        return self.rows.transposed_times(np.ascontiguousarray(beta.T))

    def overestimate(self, beta: Array) -> Array:
        """`image`, or a cheaper estimate of it that errs away from zero."""
        return self.image(beta)


class _SparseStore(ColumnStore):
    def __init__(self, data: Dataset, rows: Rows) -> None:
        super().__init__(data, rows, np.zeros(rows.d))
        n, self._X = rows.n, pack(rows.in_memory())
        most = rows.entries + n  # memory is touched only as it is filled
        kind = np.uint32 if most < 2**32 else np.uint64
        self._columns = np.empty(most), np.empty(most, kind), np.empty(rows.d + 2, kind)
        values, positions, starts = self._columns
        values[:n], positions[:n], starts[:2] = 1, np.arange(n), (0, n)
        self._lengths = columns_jit.column_lengths(self._X[1][: rows.entries], rows.d)

    def _copy(self, columns: Array) -> None:
        starts = self._columns[2][self._held : self._held + len(columns) + 1]
        starts[1:] = starts[0] + np.cumsum(self._lengths[columns])
        cursors = np.zeros(self.rows.d, starts.dtype)
        cursors[columns] = starts[:-1]
        columns_jit.copy_sparse(self._X, cursors, *self._columns[:2])


class _DenseStore(ColumnStore):
    """The columns are centred if there is an intercept."""

    def __init__(self, data: Dataset, rows: Rows) -> None:
        super().__init__(data, rows, data.columns.mean * data.fit_intercept)
        self._columns = np.ones((1, rows.n))
        self._rounded: tuple[Array, Array] | None = None

    def _copy(self, columns: Array) -> None:
        held, needed = self._held, self._held + len(columns)
        if needed > len(self._columns):  # memory is touched only as it is filled
            room = max(2 * needed, _RESERVED // self.rows.n)
            larger = np.empty((min(room, self.rows.d + 1), self.rows.n))
            larger[:held] = self._columns[:held]
            self._columns = larger
        out, centre = self._columns[held:needed], self.centre[columns]
        if (X := self.rows.resident()) is not None:
            columns_jit.copy_dense(X, columns, centre, out, 0)
        else:
            self.rows.map(
                lambda block, rows: columns_jit.copy_dense(block, columns, centre, out, rows[0]),
                np.arange(self.rows.n),
            )

    def overestimate(self, beta: Array) -> Array:
        """From a copy of a large X with one byte an entry, which is our own device.

        It only proposes columns, so its errors can cost nothing but time.
        """
        X = self.rows.resident()
        if X is None or X.size < WORTH_ROUNDING or not X.flags.c_contiguous or len(beta) > 1:
            return self.image(beta)
        if self._rounded is None:
            self._rounded = columns_jit.rounded(X, self.centre)
        codes, steps = self._rounded
        length = float(np.linalg.norm(beta)) or 1.0
        v = columns_jit.rounded_products(codes, (beta[0] / length).astype(np.float32))
        v = (v + np.copysign(_ERRORS / 12**0.5, v)) * steps * length
        return np.append(v, beta.sum())[:, None]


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
