"""A kernel's feature space, where a model is an expansion Σ βᵢφ(xᵢ) over the rows."""

import copy
import math
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dualgap.problems.data.dataset import Dataset
from dualgap.problems.kernels.functions import SMALL_KERNEL, Kernel, Precomputed
from dualgap.problems.kernels.products import (
    cuts,
    kernel_block,
    kernel_times,
    map_tiles,
    symmetric_depth,
    symmetric_times,
)
from dualgap.problems.kernels.tiles import Points
from dualgap.problems.points import Point
from dualgap.problems.spaces.base import Space
from dualgap.problems.spaces.models import KernelModel, LinearModel, Model
from dualgap.problems.support.arrays import ROUNDOFF, Array, Intercept, Matrix

MOST_DENSE_ROWS = 10_000  # the largest n for which the whole kernel matrix is ever formed
_MOST_HELD_ROWS = 2000  # of a matrix that is kept unasked


class Shift(NamedTuple):
    """A δ for which K + δI is positive semidefinite."""

    size: float
    verified: bool
    only_rounding: bool = False  # whether float64's last digits explain all of it

    @property
    def advice(self) -> str:
        """For a solve whose certificate it spoils. Empty if it is too small to be the cause."""
        if self.only_rounding or not self.size:
            return ""
        return (
            "The kernel matrix looks rounded, as by float32 or a text file, which has left it an "
            f"eigenvalue near {-self.size:.0e}. Compute and store it in float64, raise tol, or pass "
            "assume_psd=True to do without the proof."
        )


class FlatRows(NamedTuple):
    """A solver's belief that β is 0 on some rows, and that their loss is flat for Kβ in a range."""

    rows: Array
    least: Array
    greatest: Array
    clearance: float  # how many error bounds inside the range a score should be


class KernelSpace(Space):
    explicit = False
    flat: FlatRows | None = None

    def __init__(self, data: Dataset, kernel: Kernel, points: Points) -> None:
        self.data, self.kernel, self.points = data, kernel, points
        self.threaded = kernel.threaded
        self.shift = Shift(0.0, verified=kernel.known_psd)  # `check_kernel` may find another
        self._known: tuple[Array, Array] | None = None

    @cached_property
    def diagonal(self) -> Array:
        return self.kernel.diagonal(self.points)

    @cached_property
    def roundoffs(self) -> Array:
        return np.zeros(self.data.n) + self.kernel.roundoffs(self.points)

    @cached_property
    def single_points(self) -> Points:
        return self.points.astype(np.float32)

    @cached_property
    def held(self) -> Array | None:
        """The whole matrix, if it is tiny or smaller than X, or if `check_kernel` has left it."""
        n = self.data.n
        if n > SMALL_KERNEL and (
            n * n > self.data.rows.entries
            or n > _MOST_HELD_ROWS
            or self.kernel.name == "precomputed"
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

    def with_flat(self, flat: FlatRows | None) -> "KernelSpace":
        """A copy of this space. What it caches, such as `single_points`, goes when it does."""
        other = copy.copy(self)
        other.flat = flat
        return other

    def times(self, beta: Array, skipped: Array | None = None) -> Array:
        """The `skipped` rows, on which β is 0, may be left as zeros."""
        if self.held is not None:
            return np.asarray(self.held @ beta)
        if self._known and np.array_equal(beta, self._known[0]):
            return self._known[1].copy()
        support = (beta != 0).reshape(len(beta), -1).any(axis=1)
        chosen, weights = self.points[support], beta[support]
        scores, others = np.zeros(beta.shape), ~support
        if skipped is not None:
            others[skipped] = False
        scores[support] = symmetric_times(self.kernel, chosen, weights)
        scores[others] = kernel_times(self.kernel, self.points[others], chosen, weights)
        return scores

    def summation_depth(self, beta: Array) -> Array:
        """For each row, the most roundings that a term of `times` meets. Adding a zero is exact."""
        count = int(np.count_nonzero(beta))
        tiled = count if self.held is not None else min(count, symmetric_depth(self.points))
        return np.where(beta != 0, tiled, count)

    def knowing(self, beta: Array, scores: Array) -> "KernelSpace":
        """This space, with one product ready. `scores` must be columns of a result of `times`."""
        other = copy.copy(self)
        other._known = beta, scores
        return other

    def scores(self, point: Point) -> Array:
        assert point.beta is not None
        offset = 0.0 if self.data.offset is None else self.data.offset
        return np.asarray(self.times(point.beta) + (point.intercept or 0.0) + offset)

    def model(self, coef: Array, intercept: Intercept) -> Model:
        if isinstance(self.kernel, Precomputed):  # new rows arrive as kernel values
            return LinearModel(coef, intercept)
        support = np.flatnonzero(coef)
        return KernelModel(self.kernel, support, self.data.X[support], coef[support], intercept)

    def gram(self, index: Array | None) -> Array:
        chosen = np.arange(self.data.n) if index is None else index
        if len(chosen) > MOST_DENSE_ROWS:
            raise ValueError(
                f"This needs the whole {len(chosen):,} x {len(chosen):,} kernel matrix "
                f"({8e-9 * len(chosen) ** 2:,.1f} GB), and the limit is {MOST_DENSE_ROWS:,} rows. "
                'Use solver="native", which does not need it.'
            )
        return self.block(chosen, chosen)

    def block(self, rows: Array, columns: Array) -> Array:
        """K[rows, columns], as a new array."""
        if (held := vars(self).get("held")) is not None:  # a block is no reason to compute it
            return np.asarray(held[np.ix_(rows, columns)])
        down = self.points[rows]
        return kernel_block(self.kernel, down, down if columns is rows else self.points[columns])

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

    def reduced(
        self, index: Array, mixtures: Array, y: Array, weights: Array, offset: Array | None
    ) -> Space:
        products = np.array([self.times(mixture) for mixture in mixtures]).reshape(mixtures.shape)
        side = products[:, index]
        gram = np.block([[self.gram(index), side.T], [side, products @ mixtures.T]])
        kernel = Precomputed(gram)
        data = replace(self.data, y=y, weights=weights, offset=offset).with_columns(gram)
        return KernelSpace(data, kernel, kernel.embed(gram))

    def among(self, index: Array, data: Dataset) -> Space:
        other = KernelSpace(data.among(index), self.kernel, self.points[index])
        other.shift = self.shift  # it serves any principal submatrix
        if vars(self).get("held") is not None:
            other.held = self.block(index, index)
            other.diagonal = self.diagonal[index]
        return other
