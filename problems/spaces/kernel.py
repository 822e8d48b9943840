"""A kernel's feature space. Products go tile by tile, so no n x n matrix is needed."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from dualgap.problems.certificate.judge import Image, Multipliers, Point
from dualgap.problems.data.dataset import Dataset
from dualgap.problems.data.rows import join
from dualgap.problems.kernels.functions import SMALL_KERNEL, Kernel, Points, Polynomial, Precomputed
from dualgap.problems.repair.overlap import overlap_witness, repeated_contradiction
from dualgap.problems.spaces.linear import Space
from dualgap.problems.spaces.models import LinearModel, Model
from dualgap.problems.support.arrays import ROUNDOFF, Array, Intercept, Matrix, dense
from dualgap.problems.support.threads import parallel_map

Result = TypeVar("Result")

MOST_DENSE_ROWS = 10_000  # the largest n for which the whole kernel matrix is ever formed
_MOST_FACTOR_ENTRIES = 3e7


def tile_side(points: Points) -> int:
    """Small tiles stay in cache. Large ones spread the cost of packing wide or sparse rows."""
    return 256 if points.work < 100 and isinstance(points.coordinates, np.ndarray) else 512


def cuts(n: int, size: int) -> list[slice]:
    count = -(-n // size)
    return [slice(n * k // count, n * (k + 1) // count) for k in range(count)]


def map_tiles(kernel: Kernel, task: Callable[[Any], Result], items: Sequence[Any]) -> list[Result]:
    return parallel_map(task, items) if kernel.threaded else [task(item) for item in items]


def kernel_times(kernel: Kernel, rows: Points, columns: Points, beta: Array) -> Array:
    """K[rows, columns] @ β, summed in float64."""
    if not len(rows):
        return np.zeros((0, *beta.shape[1:]))
    side = tile_side(rows)
    beta = beta.astype(rows.offsets.dtype, copy=False)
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


def _symmetric_times(kernel: Kernel, points: Points, beta: Array) -> Array:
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


def kernel_block(kernel: Kernel, rows: Points, columns: Points) -> Array:
    """K[rows, columns] as one array."""
    side = tile_side(rows)
    if len(rows) <= 256 and len(columns) <= side:
        return kernel.tile(rows, columns)
    out = np.empty((len(rows), len(columns)), rows.offsets.dtype)
    width = side if side > 256 or len(columns) > 2048 else 2048  # narrow rows take whole strips
    across = [(cut, columns[cut]) for cut in cuts(len(columns), width)]

    def strip(down: slice) -> None:
        part = rows[down]
        for cut, others in across:
            out[down, cut] = kernel.tile(part, others)

    map_tiles(kernel, strip, cuts(len(rows), side if width == side else side // 2))
    return out


@dataclass(frozen=True, eq=False)
class KernelModel(Model):
    """f(x) = Σ βᵢ k(xᵢ, x) + b over the support vectors."""

    kernel: Kernel
    support: Array
    vectors: Matrix
    beta: Array
    intercept: Intercept

    @cached_property
    def _points(self) -> Points:
        return self.kernel.embed(self.vectors)

    def decide(self, X: Matrix) -> Array:
        rows = self.kernel.embed(X)
        scores = kernel_times(self.kernel, rows, self._points, self.beta)
        return np.asarray(scores + 0 * rows.offsets + self.intercept)  # keeps infinities visible

    def expansion(self, n: int) -> Array:
        return np.bincount(self.support, self.beta, n)


class KernelSpace(Space):
    def __init__(self, data: Dataset, kernel: Kernel, points: Points) -> None:
        self.data, self.kernel, self.points = data, kernel, points
        self.threaded = kernel.threaded
        self._known: dict[bytes, Array] = {}

    @cached_property
    def diagonal(self) -> Array:
        return self.kernel.diagonal(self.points)

    @cached_property
    def held(self) -> Array | None:
        """The whole matrix, if it is tiny or smaller than X."""
        n = self.data.n
        if n > SMALL_KERNEL and (
            n * n > self.data.rows.entries or n > 2000 or self.kernel.name == "precomputed"
        ):
            return None
        return self.kernel.tile(self.points, self.points)

    def holding(self) -> "KernelSpace":
        """This space, with the whole matrix held. Only its lower half is computed."""
        other, n = copy.copy(self), self.data.n
        other.held = held = np.empty((n, n))

        def strip(cut: slice) -> None:
            tile = self.kernel.tile(self.points[cut.start : n], self.points[cut])
            held[cut.start :, cut], held[cut, cut.start :] = tile, tile.T

        map_tiles(self.kernel, strip, cuts(n, 400))
        return other

    def times(self, beta: Array) -> Array:
        if self.held is not None:
            return np.asarray(self.held @ beta)
        if self._known and (known := self._known.get(beta.tobytes())) is not None:
            return known.copy()
        support = (beta != 0).reshape(len(beta), -1).any(axis=1)
        chosen, weights = self.points[support], beta[support]
        scores = np.empty(beta.shape)
        scores[support] = _symmetric_times(self.kernel, chosen, weights)
        scores[~support] = kernel_times(self.kernel, self.points[~support], chosen, weights)
        return scores

    def expecting(self, betas: Sequence[Array]) -> "KernelSpace":
        """This space, with Kβ ready for each β, from one float64 pass that they all share."""
        other, products = copy.copy(self), self.times(np.column_stack(betas)).T
        other._known = {beta.tobytes(): row for beta, row in zip(betas, products, strict=True)}
        return other

    def image(self, coef: Array | None, dual: Multipliers, penalised: bool, care: float) -> Image:
        alpha = dual.alpha
        beta = alpha * self.data.y
        scores = self.times(beta)
        norm2 = max(float(beta @ scores), 0.0)
        # |Kᵢⱼ| ≤ √(KᵢᵢKⱼⱼ) gives the size of the terms in each score.
        root = np.sqrt(np.abs(self.diagonal))
        error = ROUNDOFF / 2 * self.kernel.amplification(self.points) * float(alpha @ root)
        spread = math.sqrt(float(alpha**2 @ root**2))
        typical = spread / math.sqrt(float(alpha @ alpha)) if spread else 0.0
        # Both objectives are made of the scores, so those carry all of the error.
        return Image(beta, scores, 0.0, norm2, norm2, norm2, 0.0, error * typical, 0.0)

    def margins(self, point: Point) -> Array:
        assert point.alpha is not None
        y = self.data.y
        return np.asarray(y * (self.times(point.alpha * y) + (point.intercept or 0.0)))

    def model(self, coef: Array, intercept: Intercept) -> Model:
        if isinstance(self.kernel, Precomputed):  # new rows arrive as kernel values
            return LinearModel(coef, intercept)
        support = np.flatnonzero(coef)
        return KernelModel(self.kernel, support, self.data.X[support], coef[support], intercept)

    def gram(self, index: Array | None) -> Array:
        chosen = self.points if index is None else self.points[index]
        if len(chosen) > MOST_DENSE_ROWS:
            raise ValueError(
                f"This needs the whole {len(chosen):,} x {len(chosen):,} kernel matrix "
                f"({8e-9 * len(chosen) ** 2:,.1f} GB), and the limit is {MOST_DENSE_ROWS:,} rows. "
                'Use solver="native", which does not need it.'
            )
        return kernel_block(self.kernel, chosen, chosen)

    def low_rank(self, most: int) -> Array | None:
        """L with LLᵀ = K to rounding, by pivoted Cholesky, unless it needs over `most` columns."""
        n = self.data.n
        most = min(most, n)
        factor, left = np.empty((most, n)), self.diagonal.copy()
        floor = 16 * ROUNDOFF * np.abs(self.diagonal)
        for rank in range(most + 1):
            open_rows = left > floor * (1 + rank)
            if not open_rows.any():
                return np.ascontiguousarray(factor[:rank].T) if rank else np.zeros((n, 1))
            if rank == most:
                break
            pivot = int(np.argmax(left * open_rows))
            column = self.kernel.tile(self.points, self.points[pivot : pivot + 1])[:, 0]
            factor[rank] = (column - factor[:rank, pivot] @ factor[:rank]) / math.sqrt(left[pivot])
            left -= factor[rank] ** 2
            left[pivot] = 0
        return None

    def features(self) -> Matrix:
        from scipy.linalg import lapack

        factor, order, rank, _ = lapack.dpstrf(self.gram(None), lower=True)
        return np.tril(factor)[np.argsort(order), : max(rank, 1)]

    def squared_norm(self, beta: Any) -> Any:
        import cvxpy as cp

        K = self.gram(None)
        return cp.quad_form(beta, cp.psd_wrap((K + K.T) / 2))  # checked when the problem was made

    def reduced(self, index: Array, mixtures: Array, y: Array, weights: Array) -> Space:
        pulls = np.array([self.times(mixture) for mixture in mixtures]).reshape(mixtures.shape)
        side = pulls[:, index]
        gram = np.block([[self.gram(index), side.T], [side, pulls @ mixtures.T]])
        kernel = Precomputed(gram)
        data = replace(self.data, y=y, weights=weights).with_columns(gram)
        return KernelSpace(data, kernel, kernel.embed(gram))

    def among(self, index: Array, data: Dataset) -> Space:
        return KernelSpace(data.among(index), self.kernel, self.points[index])

    def contradiction(self, hint: Array) -> Array | None:
        repeated = repeated_contradiction(self.data)
        if repeated is not None or self.kernel.strictly_positive:
            return repeated
        data, most = self.data, min(int(_MOST_FACTOR_ENTRIES / self.data.n), 1500)
        if not isinstance(self.kernel, Polynomial):
            features = self.low_rank(most)
        elif self.kernel.rank(data.d) <= most:  # exact, where a factor would drop faint terms
            features = self.kernel.monomials(dense(self.points.coordinates))
        else:
            return None
        return None if features is None else overlap_witness(data.with_columns(features), hint)
