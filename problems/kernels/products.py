"""Products with a kernel matrix. They go tile by tile, so no n x n matrix is needed."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from dualgap.problems.data.rows import join
from dualgap.problems.kernels.functions import Kernel
from dualgap.problems.kernels.tiles import DEAR_WORK, Points
from dualgap.problems.support import buffers
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.threads import parallel_map

Result = TypeVar("Result")


def tile_side(points: Points) -> int:
    """Small tiles stay in cache. Large ones spread the cost of packing wide or sparse rows."""
    return 256 if points.work < DEAR_WORK and isinstance(points.coordinates, np.ndarray) else 512


def cuts(n: int, size: int) -> list[slice]:
    count = -(-n // size)
    return [slice(n * k // count, n * (k + 1) // count) for k in range(count)]


def map_tiles(kernel: Kernel, task: Callable[[Any], Result], items: Sequence[Any]) -> list[Result]:
    return parallel_map(task, items) if kernel.threaded else [task(item) for item in items]


def kernel_times(kernel: Kernel, rows: Points, columns: Points, beta: Array) -> Array:
    """K[rows, columns] @ β. Each tile is summed in the precision of β, and the tiles in float64."""
    if not len(rows):
        return np.zeros((0, *beta.shape[1:]))
    side = tile_side(rows)
    if beta.ndim == 1 and kernel.is_fused(rows, columns):
        from dualgap.problems.kernels.products_jit import gaussian_times

        def fused(cut: slice) -> Array:
            A, down = rows.coordinates[cut], rows.offsets[cut]
            return gaussian_times(A, down, columns.coordinates, columns.offsets, beta)

        return join(parallel_map(fused, cuts(len(rows), 1024 if len(rows) > 4096 else side)))
    width = side * max(1, side // (4 * len(rows)))  # few rows take wide tiles, and so few calls
    across = [(columns[cut], beta[cut]) for cut in cuts(len(columns), width)]

    def strip(cut: slice) -> Array:
        part = rows[cut]
        out = np.zeros((len(part), *beta.shape[1:]))
        for others, weights in across:
            out += kernel.tile(part, others) @ weights
        return out

    height = side * max(1, min(side // max(len(columns), 1), 8))
    return join(map_tiles(kernel, strip, cuts(len(rows), height)))


def symmetric_times(kernel: Kernel, points: Points, beta: Array) -> Array:
    """K @ β, using each tile above the diagonal for its mirror image too."""
    out = np.zeros(beta.shape)
    parts = [(cut, points[cut]) for cut in cuts(len(points), tile_side(points))]

    def strip(position: int) -> Array:
        own, part = parts[position]
        sums = np.zeros(beta.shape)
        for cut, others in parts[position:]:
            tile = kernel.tile(part, others)
            sums[own] += tile @ beta[cut]
            if cut is not own:
                sums[cut] += tile.T @ beta[own]
        return sums

    # Batches bound the partial sums that are held at once.
    for batch in cuts(len(parts), 32 if beta.ndim == 1 else 8):
        out += sum(map_tiles(kernel, strip, range(len(parts))[batch]))
    return out


def symmetric_depth(points: Points) -> int:
    """The most roundings that a term meets in `symmetric_times`, on these points or on some."""
    side = tile_side(points)
    return side + 2 * (len(points) // side + 2)


def kernel_block(kernel: Kernel, rows: Points, columns: Points) -> Array:
    """K[rows, columns] as one array."""
    side = tile_side(rows)
    if len(rows) <= 256 and len(columns) <= side:
        return kernel.tile(rows, columns)
    out = buffers.empty((len(rows), len(columns)), rows.offsets.dtype)
    width = side if side > 256 or len(columns) > 2048 else 2048  # narrow rows take whole strips
    across = [(cut, columns[cut]) for cut in cuts(len(columns), width)]

    def strip(down: slice) -> None:
        part = rows[down]
        for cut, others in across:
            out[down, cut] = kernel.tile(part, others)

    map_tiles(kernel, strip, cuts(len(rows), side if width == side else side // 2))
    return out
