"""Rows in a kernel's coordinates, and tiles of their inner products and distances."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from dualgap.problems.support.arrays import Array, Matrix, dense, is_dense, squared_row_norms

DENSE_TILE_COLUMNS = 4096  # up to this width, one side of a sparse tile is made dense
KEPT_DENSE_COLUMNS = 512
NUMPY_SIDE = 200  # tiles up to this side use NumPy
COMPILED_TILE = NUMPY_SIDE**2
_COMPILED_TERMS = 100 * COMPILED_TILE  # likewise, for the terms of a tile's distances
DEAR_WORK = 100  # multiplications in an inner product, from which they outweigh all else in a tile


@dataclass(frozen=True, eq=False)
class Points:
    """Rows in the coordinates that a kernel works in, with −½‖x‖² for each."""

    coordinates: Matrix
    offsets: Array

    def __len__(self) -> int:
        return len(self.offsets)

    def __getitem__(self, which: slice | Array) -> "Points":
        if isinstance(which, slice) and which == slice(0, len(self)):
            return self
        if is_dense(self.coordinates) and not isinstance(which, slice) and which.dtype != bool:
            return Points(self.coordinates.take(which, axis=0), self.offsets[which])
        return Points(self.coordinates[which], self.offsets[which])

    def astype(self, precision: type[Any]) -> "Points":
        return Points(
            self.coordinates.astype(precision, copy=False),
            self.offsets.astype(precision, copy=False),
        )

    @cached_property
    def transposed(self) -> Array:
        """Narrow sparse rows as dense columns, kept because a block meets many others."""
        return np.asarray(self.coordinates.toarray("F").T)

    @property
    def like_text(self) -> bool:
        """Whether the rows are sparse, and too wide to be made dense."""
        return not is_dense(self.coordinates) and self.coordinates.shape[1] > DENSE_TILE_COLUMNS

    @property
    def most_entries(self) -> int:
        """The most products in one inner product."""
        X = self.coordinates
        return int(X.shape[1] if is_dense(X) else np.diff(X.indptr).max(initial=0))

    @property
    def work(self) -> float:
        """Multiplications in one inner product."""
        stored: int = self.coordinates.size
        return stored / max(len(self), 1) * (1 if is_dense(self.coordinates) else 2.5)


def points_of(X: Matrix) -> Points:
    return Points(X, squared_row_norms(X) / -2)


def repeated_row(row: Array, count: int) -> Matrix:
    """A sparse matrix with `count` copies of a row."""
    return sp.csr_array(np.ones((count, 1))) @ sp.csr_array(row[None])


def in_common_columns(a: Points, b: Points) -> tuple[Array, Array]:
    """Both sets of rows, dense, without the columns that neither stores."""
    A, B = a.coordinates, b.coordinates
    if not is_dense(A) and not is_dense(B):
        used = np.union1d(A.indices, B.indices)
        A, B = A[:, used], B[:, used]
    return dense(A), dense(B)


def inner_products(a: Points, b: Points) -> Array:
    A, B = a.coordinates, b.coordinates
    if is_dense(A) and is_dense(B):
        return np.asarray(A @ B.T)
    if is_dense(A) or (a.like_text and is_dense(B)) or len(a) * len(b) < COMPILED_TILE:
        return np.ascontiguousarray(dense(A @ B.T))
    from dualgap.problems.data.rows_jit import pack, times_columns, times_sparse

    out = np.empty((len(a), len(b)), A.dtype)
    if a.like_text:
        times_sparse(pack(A), pack(B.tocsc()), out)
    elif is_dense(B) or B.shape[1] > KEPT_DENSE_COLUMNS:
        times_columns(pack(A), np.ascontiguousarray(B.T) if is_dense(B) else B.toarray("F").T, out)
    else:
        times_columns(pack(A), b.transposed, out)
    return out


def exponentials(tile: Array, down: Array, across: Array) -> Array:
    if max(tile.shape) <= NUMPY_SIDE:
        tile += down[:, None]
        tile += across
        return np.asarray(np.exp2(tile, out=tile))
    from dualgap.problems.kernels.products_jit import powers_of_sums

    powers_of_sums(tile, down, across)
    return tile


def _distances(a: Points, b: Points, squared: bool) -> Array:
    A, B = a.coordinates, b.coordinates
    if (
        is_dense(A)
        or is_dense(B)
        or len(a) * len(b) * min(A.shape[1], A.size + B.size) < _COMPILED_TERMS
    ):
        from scipy.spatial.distance import cdist

        return np.asarray(
            cdist(*in_common_columns(a, b), "sqeuclidean" if squared else "cityblock")
        )
    from dualgap.problems.data.rows_jit import pack
    from dualgap.problems.kernels.products_jit import sparse_distances

    return sparse_distances(pack(A), pack(B), (len(a), len(b)), A.shape[1], squared)


def decay(a: Points, b: Points, gamma: float, squared: bool) -> Array:
    distances = _distances(a, b, squared)
    distances *= -gamma / np.log(2)
    return exponentials(distances, np.zeros(len(a)), np.zeros(len(b)))
