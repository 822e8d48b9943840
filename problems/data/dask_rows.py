"""Row-block operations on a Dask array or frame. A pass is one `dask.compute`.

Each pass computes the chunks again, so each checks that they are what the first pass saw.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
import numpy as np
import scipy.sparse as sp

from dualgap.problems.data.checksum import Checksum
from dualgap.problems.data.rows import DenseRows, Result, Rows, SparseRows, canonical, join
from dualgap.problems.support.arrays import FREE_COPY_BYTES, Array, Matrix, dense, is_dense

MOST_GATHERED_BYTES = 100e6  # a whole matrix is brought to the client only up to this size


def as_array(X: Any) -> Any:
    """A numeric Dask array in whole rows."""
    if hasattr(X, "columns"):
        for name, kind in X.dtypes.items():
            if kind.kind not in "biuf":
                raise TypeError(f"X column {name!r} is not numeric, but {kind}. Encode or drop it.")
        plain = all(isinstance(kind, np.dtype) and kind.kind != "b" for kind in X.dtypes)
        X = (X if plain else X.astype(np.float64)).to_dask_array()
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        raise ValueError(
            f"X must be 2-D and numeric, not {X.ndim}-D of {X.dtype}. Reshape or cast it."
        )
    return X if X.numblocks[1] == 1 else X.rechunk({1: -1})


def as_block(chunk: Any) -> Matrix:
    """A computed chunk or partition, as a NumPy array or a canonical CSR array."""
    if hasattr(chunk, "iloc"):
        return chunk.to_numpy(np.float64)
    if hasattr(chunk, "tocsr"):
        return canonical(chunk.tocsr())
    if np.ma.isMaskedArray(chunk):
        return np.ma.filled(chunk.astype(np.float64), np.nan)
    return np.asarray(chunk)


@dataclass(frozen=True)
class ChunkFacts:
    height: int
    entries: int
    sparse: bool
    checksum: Checksum

    @classmethod
    def of(cls, block: Matrix) -> "ChunkFacts":
        return cls(block.shape[0], block.size, not is_dense(block), Checksum.of(block))


@dataclass
class Chunk:
    delayed: Any
    height: int
    facts: ChunkFacts | None  # from the first pass that computed it


def _checked(call: Callable[[Matrix], Any], facts: ChunkFacts | None, chunk: Any) -> Any:
    block = as_block(chunk)
    if facts is None:
        facts = ChunkFacts.of(block)
    elif not facts.checksum.matches(block):
        raise ValueError(
            "X has changed since the problem was built: a Dask chunk now has other values, or its "
            "rows in another order. If its source was changed, build the problem again. If it "
            "differs at each computation, persist it first, together with y."
        )
    with np.errstate(all="ignore"):
        return facts, call(block)


def _on_rows(
    task: Callable[..., Any], origin: Array | None, parts: list[Array], block: Matrix
) -> Any:
    # Arrays that came off the wire may be misaligned, which changes how NumPy rounds.
    parts = [np.require(part, requirements="A") for part in parts]
    return task(
        _rows(np.require(block, requirements="A") if is_dense(block) else block, origin), *parts
    )


def _rows(block: Matrix, origin: Array | None) -> Rows:
    if is_dense(block):
        return DenseRows(block, origin)
    return SparseRows(block) if origin is None else SparseRows(block).shifted(origin)


def _pick(index: Array, origin: Array | None, block: Matrix) -> Matrix:
    return _rows(block[index], origin).take(np.arange(len(index)))


class DaskRows(Rows):
    """Whether the chunks are sparse, and how much they store, is known after the first pass."""

    local = False
    ndim, dtype = 2, np.dtype(np.float64)

    def __init__(
        self, chunks: list[Chunk], d: int, sparse: bool, origin: Array | None = None
    ) -> None:
        self._chunks, self._origin = [chunk for chunk in chunks if chunk.height], origin
        self._edges = np.cumsum([0, *(chunk.height for chunk in self._chunks)])
        self.shape = self.n, self.d = int(self._edges[-1]), int(d)
        self.sparse, self.entries = sparse, self.n * self.d
        self._take_stock()

    def _take_stock(self) -> None:
        facts = [chunk.facts for chunk in self._chunks if chunk.facts is not None]
        if facts and len(facts) == len(self._chunks):
            self.sparse = any(fact.sparse for fact in facts)
            self.entries = sum(fact.entries for fact in facts)
        # A sample of m rows leaves about 2n√(d/m) in doubt, and this m makes the two equal.
        balanced = (2 * self.n) ** (2 / 3) * self.d ** (1 / 3)
        self.most_gathered = max(balanced, FREE_COPY_BYTES * self.n / max(self._bytes, 1))

    @property
    def _bytes(self) -> int:
        return (12 if self.sparse else 8) * self.entries

    def _run(self, calls: Sequence[tuple[Callable[[Matrix], Any], Chunk]]) -> list[Any]:
        checked = [partial(_checked, call, chunk.facts) for call, chunk in calls]
        tasks = [
            dask.delayed(call, name=f"dualgap-{id(call)}", pure=False)(chunk.delayed)
            for call, (_, chunk) in zip(checked, calls, strict=True)
        ]
        with warnings.catch_warnings():  # vectors go in the graph, so a lost worker loses nothing
            warnings.filterwarnings("ignore", "Sending large graph")
            outcomes = dask.compute(*tasks)
        for (_, chunk), (facts, _) in zip(calls, outcomes, strict=True):
            chunk.facts = facts
        self._take_stock()
        return [result for _, result in outcomes]

    def visit(self, task: Callable[..., Result], *vectors: Array) -> list[Result]:
        calls = []
        for chunk, start in zip(self._chunks, self._edges, strict=False):
            parts = [vector[start : start + chunk.height] for vector in vectors]
            calls.append((partial(_on_rows, task, self._origin, parts), chunk))
        return self._run(calls)

    def map(self, task: Callable[..., Result], *vectors: Array) -> list[Result]:
        chunks = self.visit(lambda rows, *parts: rows.map(task, *parts), *vectors)
        return [result for results in chunks for result in results]

    def take(self, index: Array) -> Matrix:
        parts = np.split(index, np.searchsorted(index, self._edges[1:-1]))
        calls = [
            (partial(_pick, part - start, self._origin), chunk)
            for part, start, chunk in zip(parts, self._edges, self._chunks, strict=False)
            if len(part)
        ]
        blocks = self._run(calls)
        if self.sparse:
            blocks = [sp.csr_array(block) for block in blocks or [(0, self.d)]]
            return canonical(sp.vstack(blocks, format="csr"))
        return join([dense(block) for block in blocks]) if blocks else np.zeros((0, self.d))

    def shifted(self, origin: Array) -> Rows:
        return DaskRows(self._chunks, self.d, self.sparse, origin)

    @property
    def gatherable(self) -> bool:
        if self.sparse and any(chunk.facts is None for chunk in self._chunks):
            self.visit(lambda rows: None)  # counts the entries
        return self._bytes <= MOST_GATHERED_BYTES

    def in_memory(self) -> Matrix:
        if not self.gatherable:
            raise ValueError(
                f"This needs all of X in one place, and at {self._bytes / 1e9:,.1f} GB it is past "
                f"the limit of {MOST_GATHERED_BYTES / 1e9:g} GB for a Dask input. Use Logistic or a "
                'hinge-loss linear SVM with solver="native", or pass X.compute() or a sample.'
            )
        return super().in_memory()

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.asarray(dense(self.in_memory()), dtype)

    def __getitem__(self, index: Array) -> Matrix:
        return self.take(index)


def lazily(function: Callable[[Array], Array], X: Any) -> Any:
    """`function` of each block of rows, as a Dask array."""
    array = as_array(X)
    probe = function(np.zeros((1, array.shape[1])))

    def on_block(block: Any) -> Array:
        return function(as_block(block)) if block.shape[0] else probe[:0]

    shape = {"drop_axis": 1} if probe.ndim == 1 else {"chunks": (array.chunks[0], probe.shape[1:])}
    return array.map_blocks(on_block, meta=probe[:0], dtype=probe.dtype, **shape)
