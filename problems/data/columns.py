"""The statistics of X's columns, from the one pass that also validates them."""

import math
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dualgap.problems.data import inputs
from dualgap.problems.data.checksum import Checksum
from dualgap.problems.data.rows import Rows, rows_of, total
from dualgap.problems.support.arrays import (
    WORTH_COMPILING,
    Array,
    Matrix,
    dense,
    is_dense,
)
from dualgap.problems.support.threads import using_threads

_FAR_OFFSET = 100  # a mean this many spreads from zero costs the Gram matrix four digits
_LARGEST = 1e150  # squares must not overflow


@dataclass(frozen=True)
class Columns:
    """The rows that solvers see, X − origin, with each column's mean and root mean square.

    The origin is zero except in columns far from zero, such as timestamps. An intercept absorbs
    that shift exactly, so it changes no objective.
    """

    rows: Rows
    origin: Array
    mean: Array
    size: Array
    fourth: Array  # the mean fourth power
    # The caller's own matrix, and its checksum when these statistics were taken.
    watched: Matrix | None = None
    checksum: Checksum | None = None

    @classmethod
    def of(cls, X: Matrix, may_shift: bool, checksum: Checksum | None = None) -> "Columns":
        rows = rows_of(X)
        origin = np.zeros(rows.d)
        mean, square, fourth = _moments(rows)
        far = np.abs(mean) * (1 + 0.5 / _FAR_OFFSET**2) > (size := np.sqrt(square))
        far &= (mean != 1) | (square != 1)  # a column of ones is common, and harmless
        if may_shift and far.any() and size.max() < _LARGEST:
            if rows.sparse:
                far &= total(rows.map(_stored_counts)) == rows.n
            # The first row, unlike the mean, leaves a constant column exactly zero.
            origin[far] = dense(rows.take(np.arange(1)))[0, far]
            rows = rows.shifted(origin)
            mean, square, fourth = _moments(rows)
            size = np.sqrt(square)
        return cls(rows, origin, mean, size, fourth, None if checksum is None else X, checksum)

    @cached_property
    def has_rare_values(self) -> bool:
        """Whether a few rows carry some column, so that a plain sample would miss it."""
        return bool((self.fourth > 60 * self.size**4).any())

    @cached_property
    def norms(self) -> Array:
        return self.size * math.sqrt(self.rows.n)

    @cached_property
    def is_shifted(self) -> bool:
        return bool(self.origin.any())

    @cached_property
    def spread(self) -> Array:
        return np.asarray(np.sqrt(np.maximum(self.size**2 - self.mean**2, 0)))

    @cached_property
    def variance(self) -> float:
        """Of all X's entries together."""
        return float(np.mean(self.spread**2) + np.var(self.mean + self.origin))


def checked_columns(X: Matrix, names: inputs.Names, may_shift: bool) -> Columns:
    """Refuses non-finite values, which the columns' sums reveal at no further cost."""
    if isinstance(X, Rows):  # on Dask, every pass checks its own chunks
        with using_threads():
            columns = Columns.of(X, may_shift)
    else:
        with using_threads() if X.size >= WORTH_COMPILING else nullcontext():
            columns = Columns.of(X, may_shift, Checksum.of(X, may_copy=True))
    if not columns.size.max() < _LARGEST:
        inputs.refuse_non_finite(X, names)
        raise ValueError(
            f"X {inputs.column_label(names, int(columns.size.argmax()))} has values beyond "
            f"{_LARGEST:.0e}, whose squares overflow. Rescale it."
        )
    return columns


def _moments(rows: Rows) -> Array:
    """Each column's mean, mean square and mean fourth power."""
    if rows.entries < WORTH_COMPILING:
        with np.errstate(all="ignore"):
            return total(rows.map(_power_sums)) / rows.n
    from dualgap.problems.data.rows_jit import power_sums

    with using_threads():
        return total(rows.map(power_sums)) / rows.n


def _stored_counts(block: Matrix) -> Array:
    height, d = block.shape
    return np.full(d, height) if is_dense(block) else np.bincount(block.indices, minlength=d)


def _power_sums(block: Matrix) -> Array:
    if is_dense(block):
        square = block * block
        fourths = np.einsum("ij,ij->j", square, square)  # on short rows, einsum outruns sum
        return np.array([np.einsum("ij->j", block), np.einsum("ij->j", square), fourths])
    return np.array([np.bincount(block.indices, block.data**k, block.shape[1]) for k in (1, 2, 4)])
