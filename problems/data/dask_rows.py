"""Row-block operations on a Dask array or frame. A pass is one `dask.compute`."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import dask
import numpy as np

from dualgap.problems.data.rows import DenseRows, Result, Rows, join
from dualgap.problems.support.arrays import FREE_COPY_BYTES, Array, Matrix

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


def read(X: Any, *vectors: Any) -> tuple["DaskRows", *tuple[Any, ...]]:
    """The rows, and the vectors in memory. Unknown chunk sizes are found in the same pass."""
    array = as_array(X)
    blocks, sizes = list(array.to_delayed().ravel()), list(array.chunks[0])
    sizes = [
        dask.delayed(len)(b) if np.isnan(size) else size
        for b, size in zip(blocks, sizes, strict=True)
    ]
    sizes, *found = _compute_together(sizes, vectors)
    return DaskRows(blocks, sizes, array.shape[1]), *found


def _compute_together(sizes: list[Any], vectors: Sequence[Any]) -> list[Any]:
    lazy = [v for v in vectors if dask.is_dask_collection(v)]
    sizes, done = dask.compute(sizes, [v.to_delayed() if hasattr(v, "index") else v for v in lazy])
    values = iter(join([np.asarray(p) for p in v]) if isinstance(v, list) else v for v in done)
    return [sizes, *(next(values) if dask.is_dask_collection(v) else v for v in vectors)]


def _on_block(
    task: Callable[..., Any], origin: Array | None, parts: list[Array], block: Array
) -> Any:
    with np.errstate(all="ignore"):
        # Arrays that came off the wire may be misaligned, which changes how NumPy rounds.
        block, *parts = (np.require(array, requirements="A") for array in (block, *parts))
        return task(DenseRows(block, origin), *parts)


def _pick(index: Array, origin: Array | None, block: Array) -> Array:
    rows = np.asarray(block)[index].astype(np.float64, copy=False)
    return rows if origin is None else rows - origin


class DaskRows(Rows):
    sparse = False
    local = False
    ndim, dtype = 2, np.dtype(np.float64)

    def __init__(
        self, blocks: list[Any], sizes: list[int], d: int, origin: Array | None = None
    ) -> None:
        self._blocks = [block for block, size in zip(blocks, sizes, strict=True) if size]
        self._sizes, self._origin = [int(size) for size in sizes if size], origin
        self._edges = np.cumsum([0, *self._sizes])
        self.shape = self.n, self.d = int(self._edges[-1]), int(d)
        self.entries = self.n * self.d
        # A sample of m rows leaves about 2n√(d/m) in doubt, and this m makes the two equal.
        balanced = (2 * self.n) ** (2 / 3) * self.d ** (1 / 3)
        self.most_gathered = max(balanced, FREE_COPY_BYTES / 8 / max(self.d, 1))

    def _run(self, calls: Sequence[tuple[Callable[[Array], Any], Any]]) -> list[Any]:
        tasks = [
            dask.delayed(call, name=f"dualgap-{id(call)}", pure=False)(block)
            for call, block in calls
        ]
        with warnings.catch_warnings():  # vectors go in the graph, so a lost worker loses nothing
            warnings.filterwarnings("ignore", "Sending large graph")
            return list(dask.compute(*tasks))

    def visit(self, task: Callable[..., Result], *vectors: Array) -> list[Result]:
        spans = zip(self._blocks, self._edges, self._edges[1:], strict=False)
        return self._run([
            (partial(_on_block, task, self._origin, [v[start:stop] for v in vectors]), block)
            for block, start, stop in spans
        ])  # fmt: skip

    def map(self, task: Callable[..., Result], *vectors: Array) -> list[Result]:
        chunks = self.visit(lambda rows, *parts: rows.map(task, *parts), *vectors)
        return [result for results in chunks for result in results]

    def take(self, index: Array) -> Matrix:
        parts = np.split(index, np.searchsorted(index, self._edges[1:-1]))
        calls = [
            (partial(_pick, part - start, self._origin), block)
            for part, start, block in zip(parts, self._edges, self._blocks, strict=False)
            if len(part)
        ]
        return np.ascontiguousarray(join(self._run(calls))) if calls else np.zeros((0, self.d))

    def shifted(self, origin: Array) -> Rows:
        return DaskRows(self._blocks, self._sizes, self.d, origin)

    def in_memory(self) -> Matrix:
        if 8 * self.entries > MOST_GATHERED_BYTES:
            raise ValueError(
                f"This needs all of X in one place, and at {8e-9 * self.entries:,.1f} GB it is past "
                f"the limit of {MOST_GATHERED_BYTES / 1e9:g} GB for a Dask input. Use Logistic or a "
                'hinge-loss linear SVM with solver="native", or pass X.compute() or a sample.'
            )
        return super().in_memory()

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.asarray(self.in_memory(), dtype)

    def __getitem__(self, index: Array) -> Matrix:
        return self.take(index)


def lazily(function: Callable[[Array], Array], X: Any) -> Any:
    """`function` of each block of rows, as a Dask array."""
    array = as_array(X)
    probe = function(np.zeros((1, array.shape[1])))

    def on_block(block: Array) -> Array:
        return function(block) if len(block) else probe[:0]

    shape = {"drop_axis": 1} if probe.ndim == 1 else {"chunks": (array.chunks[0], probe.shape[1:])}
    return array.map_blocks(on_block, meta=probe[:0], dtype=probe.dtype, **shape)
