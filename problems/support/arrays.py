"""Array types and floating-point constants."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any  # a 2-D NumPy array or a SciPy CSR array
Intercept: TypeAlias = Any  # a float, or with many classes one for each

ROUNDOFF = 2.0**-53  # the relative error of one float64 operation
# Below this many entries, NumPy finishes before Numba would have loaded.
WORTH_COMPILING = 60_000
COMPILED_ROWS = 1000  # likewise, for work on each row
FREE_COPY_BYTES = 1 << 23  # a copy up to this size is not worth avoiding


def is_dense(matrix: Matrix) -> bool:
    return isinstance(matrix, np.ndarray)


def dense(matrix: Matrix) -> Array:
    """A small matrix as a NumPy array."""
    return np.asarray(matrix if is_dense(matrix) else matrix.toarray())


def squared_row_norms(matrix: Matrix) -> Array:
    if is_dense(matrix):
        return np.asarray(np.einsum("ij,ij->i", matrix, matrix))
    norms, starts = np.zeros(matrix.shape[0]), matrix.indptr[:-1]
    filled = starts < matrix.indptr[1:]  # reduceat has no empty sums
    norms[filled] = np.add.reduceat(np.square(matrix.data[: matrix.nnz]), starts[filled])
    return norms


def smallest(values: Array, count: int) -> Array:
    """A mask of the `count` least values. Ties are taken evenly, as files are often sorted."""
    if count >= len(values):
        return np.ones(len(values), dtype=bool)
    threshold = np.partition(values, count)[count]
    chosen: Array = values < threshold
    missing = count - np.count_nonzero(chosen)
    if missing:
        ties = np.flatnonzero(values == threshold)
        chosen[ties[np.arange(missing) * len(ties) // missing]] = True
    return chosen
