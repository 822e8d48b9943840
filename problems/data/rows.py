"""Row-block operations: the one way in which solvers and the certificate reach X."""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial, reduce
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp

from dualgap.problems.support import buffers
from dualgap.problems.support.arrays import (
    COMPILED_ROWS,
    FREE_COPY_BYTES,
    WORTH_COMPILING,
    Array,
    Matrix,
    dense,
    is_dense,
)
from dualgap.problems.support.threads import parallel_map

Result = TypeVar("Result")

BLOCK_ENTRIES = 1 << 18  # a block read for one product is still in cache for the next
BLOCK_ROWS = 1 << 15
_TALL_ROWS = 2048  # enough to outweigh a d x d or d x K result
_ACCUMULATORS = 4
_STREAMED_COLUMNS = 16  # from which a row is long enough to be taken alone
_TALL_GRAM_COLUMNS = 128  # from which a Gram matrix for every short block would cost too much


class Rows(ABC):
    """An n x d matrix, seen as float64 blocks of rows, each a NumPy array or a CSR array."""

    n: int
    d: int
    entries: int  # how many numbers are stored
    sparse: bool
    local = True  # whether the rows are on this machine
    most_gathered = math.inf  # rows that a sample may bring into memory

    @property
    def gatherable(self) -> bool:
        """Whether `in_memory` will succeed."""
        return True

    @abstractmethod
    def map(self, task: Callable[..., Result], *vectors: Array) -> list[Result]:
        """`task(block, *parts)` for each block in order, with the vectors cut to match."""

    @abstractmethod
    def take(self, index: Array) -> Matrix:
        """The chosen rows, in memory. `index` is ascending."""

    @abstractmethod
    def shifted(self, origin: Array) -> "Rows":
        """X − origin, where sparse X stores every entry of each column that moves."""

    def visit(self, task: Callable[..., Result], *vectors: Array) -> list[Result]:
        """`task(rows, *parts)` for each chunk, which is fetched once for all that the task does."""
        return [task(self, *vectors)]

    def take_compactly(self, index: Array) -> Matrix:
        """The chosen rows, in X's own type if that is smaller."""
        return self.take(index)

    def subset(self, index: Array) -> "Rows":
        """The chosen rows, for a single pass."""
        return rows_of(self.take(index))

    def resident(self) -> Matrix | None:
        """The whole matrix, if it can be had without a copy."""
        return None

    def in_memory(self) -> Matrix:
        """The whole matrix, for the few methods that jump between rows. Copied only if need be."""
        matrix = self.resident()
        return self.take(np.arange(self.n)) if matrix is None else matrix

    def tall_blocks(self) -> list[tuple[slice, Callable[[], Matrix]]]:
        """Each block's rows and its reader, for results too large to keep one for every block."""
        raise NotImplementedError  # on Dask, `visit` the chunks first

    def times(self, w: Array) -> Array:
        return join(self.map(lambda block: block @ w))

    def transposed_times(self, v: Array) -> Array:
        if v.ndim > 1:
            return total(self.visit(lambda rows, part: _matrix_products(rows, None, part)[1], v))
        return total(self.map(lambda block, part: block.T @ part, v))

    def gram(self, weights: Array, precision: type[Any] = np.float64) -> Array:
        """[X 1]ᵀ diag(weights) [X 1], for weights ≥ 0."""
        return total(self.map(lambda block, part: _gram(block, part, precision), weights))


def streamed(rows: Rows) -> Callable[[Matrix], bool]:
    """Tells which blocks are best taken a row at a time: long rows that come from main memory."""
    large = not rows.sparse and rows.d >= _STREAMED_COLUMNS and rows.entries > 8 * BLOCK_ENTRIES
    return lambda block: large and block.flags.c_contiguous


def both_products(rows: Rows, w: Array, v: Array) -> tuple[Array, Array]:
    """Xw and Xᵀv, in one pass."""
    if v.ndim > 1:
        chunks = rows.visit(lambda chunk, part: _matrix_products(chunk, w, part), v)
        return join([scores for scores, _ in chunks]), total([sums for _, sums in chunks])
    by_row = streamed(rows)

    def on_block(block: Matrix, part: Array) -> tuple[Array, Array]:
        if by_row(block):
            from dualgap.problems.data import rows_jit as compiled_rows

            return compiled_rows.both_products(block, w, part)
        return block @ w, block.T @ part

    scores, sums = zip(*rows.map(on_block, v), strict=True)
    return join(scores), total(sums)


def _matrix_products(rows: Rows, w: Array | None, v: Array) -> tuple[Array, Array]:
    """XW, if there is a W, and XᵀV."""
    scores = np.empty((0, 0) if w is None else (rows.n, w.shape[1]))

    def on_block(cut: slice, block: Matrix) -> Array:
        if w is not None:
            scores[cut] = block @ w
        return np.asarray(block.T @ v[cut])

    return scores, _accumulated(rows, on_block)


def _accumulated(rows: Rows, task: Callable[[slice, Matrix], Array]) -> Array:
    """Σ task(cut, block) over tall blocks, with only a few results held at once."""
    blocks = rows.tall_blocks()

    def accumulate(first: int) -> Array:
        results = (task(cut, read()) for cut, read in blocks[first::_ACCUMULATORS])
        return reduce(operator.iadd, results)

    return total(parallel_map(accumulate, range(min(_ACCUMULATORS, len(blocks)))))


def summed(rows: Rows, task: Callable[..., tuple[Array, ...]], *vectors: Array) -> list[Array]:
    """Several sums over the rows, from one visit."""
    return [total(parts) for parts in zip(*rows.visit(task, *vectors), strict=True)]


def join(parts: Any) -> Array:
    first = np.asarray(parts[0])
    if len(parts) == 1:
        return first
    shape, kinds = (sum(map(len, parts)), *first.shape[1:]), {part.dtype for part in parts}
    return np.concatenate(parts, out=buffers.empty(shape, np.result_type(*kinds)))


def total(parts: Any) -> Array:
    return np.asarray(sum(parts[1:], parts[0]))


def _gram(block: Matrix, weights: Array, precision: type[Any]) -> Array:
    n, d = block.shape
    if n < COMPILED_ROWS and n * d < WORTH_COMPILING:
        scaled = np.empty((n, d + 1))
        scaled[:, :d], scaled[:, d] = dense(block), 1
        scaled *= np.sqrt(weights)[:, None]
        return np.asarray(scaled.T @ scaled)
    from dualgap.problems.data.rows_jit import lower_gram, pack, scale_rows

    if is_dense(block) or 5 * block.nnz > n * d:
        scaled = (np.empty if is_dense(block) else np.zeros)((n, d + 1), precision)
        scale_rows(pack(np.ascontiguousarray(block) if is_dense(block) else block), weights, scaled)
        return np.asarray(scaled.T @ scaled, dtype=np.float64)
    lower = lower_gram(pack(block), weights, d)
    out: Array = lower + lower.T
    np.fill_diagonal(out, lower.diagonal())
    return out


class DenseRows(Rows):
    """An array or memory map of any real type and order, converted one block at a time."""

    sparse = False

    def __init__(self, X: Array, origin: Array | None = None, index: Array | None = None) -> None:
        self._X, self._origin, self._index = X, origin, index
        self.n, self.d = len(X if index is None else index), X.shape[1]
        self.entries = self.n * self.d
        if 8 * self.entries <= FREE_COPY_BYTES:
            self._X, self._origin, self._index = self._read(slice(None)), None, None
        self._cuts = self._split(min(BLOCK_ROWS, max(BLOCK_ENTRIES // self.d, 16)))

    def _split(self, height: int) -> list[slice]:
        count = -(-self.n // height)
        if count > 1:
            count += count % 2  # shares out evenly
        return [slice(self.n * k // count, self.n * (k + 1) // count) for k in range(count)]

    def gram(self, weights: Array, precision: type[Any] = np.float64) -> Array:
        if self.d < _TALL_GRAM_COLUMNS:
            return super().gram(weights, precision)
        return _accumulated(self, lambda cut, block: _gram(block, weights[cut], precision))

    def tall_blocks(self) -> list[tuple[slice, Callable[[], Matrix]]]:
        return [(cut, partial(self._read, cut)) for cut in self._split(_TALL_ROWS)]

    def _read(self, which: slice | Array) -> Array:
        if self._index is not None:
            which = self._index[which]
        if isinstance(which, slice) or not self._X.flags.c_contiguous:
            block = self._X[which]
        else:
            block = self._X.take(which, axis=0)  # several times faster than indexing
        if self._origin is not None:
            return np.asarray(np.subtract(block, self._origin, dtype=np.float64))
        return np.asarray(block, dtype=np.float64)

    def map(self, task: Callable[..., Result], *vectors: Array) -> list[Result]:
        if len(self._cuts) == 1:
            return [task(self._read(slice(None)), *vectors)]
        return parallel_map(
            lambda cut: task(self._read(cut), *(vector[cut] for vector in vectors)), self._cuts
        )

    def take(self, index: Array) -> Matrix:
        return np.ascontiguousarray(self._read(index))

    def take_compactly(self, index: Array) -> Matrix:
        X = self.resident()
        return self.take(index) if X is None or X.itemsize == 8 else X[index]

    def subset(self, index: Array) -> Rows:
        return DenseRows(
            self._X, self._origin, index if self._index is None else self._index[index]
        )

    def shifted(self, origin: Array) -> Rows:
        if self._origin is not None:
            origin = origin + self._origin
        return DenseRows(self._X, origin, self._index)

    def resident(self) -> Matrix | None:
        kind = self._X.dtype
        compilable = kind.isnative and kind.type not in (np.float16, np.longdouble)
        plain = compilable and self._origin is None and self._index is None
        return np.asarray(self._X) if plain else None


def _view(kind: Any, shape: tuple[int, int], data: Array, indices: Array, starts: Array) -> Matrix:
    """A compressed array over these very arrays, which its constructor might copy."""
    matrix = kind(shape)
    matrix.data, matrix.indices, matrix.indptr = data, indices, starts
    return matrix


class _SparseBlock(sp.csr_array):  # type: ignore[misc]
    @cached_property
    def T(self) -> Matrix:  # kept, since building it can cost more than multiplying by it
        return _view(sp.csc_array, self.shape[::-1], self.data, self.indices, self.indptr)


class SparseRows(Rows):
    """A float64 CSR array with sorted, distinct indices."""

    sparse = True

    def __init__(self, X: Matrix) -> None:
        self._X = X
        self.n, self.d = X.shape
        self.entries = X.nnz

    @cached_property
    def _blocks(self) -> list[tuple[slice, Matrix]]:
        """Views of the rows. Each block yields vectors of length d, so it must outweigh them."""
        X = self._X
        count = 2 * int(X.nnz / max(4 * BLOCK_ENTRIES, 16 * self.d) + 0.6)
        if not count:
            return [(slice(None), _SparseBlock(X))]
        inner = np.searchsorted(X.indptr, np.arange(1, count) * (X.nnz // count))
        blocks = []
        for start, stop in pairwise(np.unique([0, *inner, self.n])):
            stored = slice(X.indptr[start], X.indptr[stop])
            starts = X.indptr[start : stop + 1] - X.indptr[start]
            shape = (stop - start, self.d)
            block = _view(_SparseBlock, shape, X.data[stored], X.indices[stored], starts)
            blocks.append((slice(start, stop), block))
        return blocks

    def map(self, task: Callable[..., Result], *vectors: Array) -> list[Result]:
        return parallel_map(
            lambda item: task(item[1], *(vector[item[0]] for vector in vectors)), self._blocks
        )

    def tall_blocks(self) -> list[tuple[slice, Callable[[], Matrix]]]:
        return [(cut, partial(lambda block: block, block)) for cut, block in self._blocks]

    def take(self, index: Array) -> Matrix:
        return self._X[index]

    def shifted(self, origin: Array) -> Rows:
        X = self._X
        return SparseRows(sp.csr_array((X.data - origin[X.indices], X.indices, X.indptr), X.shape))

    def resident(self) -> Matrix | None:
        return self._X


def canonical(X: Any) -> Matrix:
    """A sparse matrix as float64 CSR with sorted, distinct indices. Copied only if need be."""
    X = sp.csr_array(X.astype(np.float64, copy=False))
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def rows_of(X: Matrix) -> Rows:
    if isinstance(X, Rows):
        return X
    return DenseRows(X) if is_dense(X) else SparseRows(X)
