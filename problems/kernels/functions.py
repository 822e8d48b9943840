"""Kernel functions, evaluated a tile at a time. Parameters mean what they do in scikit-learn."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from dualgap.problems.kernels.tiles import (
    COMPILED_TILE,
    DEAR_WORK,
    DENSE_TILE_COLUMNS,
    NUMPY_SIDE,
    Points,
    decay,
    exponentials,
    inner_products,
    points_of,
    repeated_row,
)
from dualgap.problems.support.arrays import (
    ROUNDOFF,
    Array,
    Matrix,
    dense,
    is_dense,
)

SMALL_KERNEL = NUMPY_SIDE  # a problem with no more rows than this need not load Numba
# ‖x‖²/2 in the RBF's coordinates, which an exponent cancels: the most for any row before differences
# are taken instead, and the most on average for float32 to keep enough digits.
_FARTHEST, _FARTHEST_SINGLE = 1e4, 50


class Kernel(ABC):
    name: str
    known_psd = True
    strictly_positive = False  # whether distinct rows can always be separated
    threaded = True
    errs_relatively = False  # whether entries are positive, with errors in proportion to them

    def embed(self, X: Matrix) -> Points:
        return points_of(
            np.ascontiguousarray(X, dtype=np.float64)
            if is_dense(X)
            else X.astype(np.float64, copy=False)
        )

    @abstractmethod
    def tile(self, a: Points, b: Points) -> Array:
        """The kernel between each of `a` and each of `b`, as a new C-ordered array."""

    def diagonal(self, points: Points) -> Array:
        parts = [points[start : start + 64] for start in range(0, len(points), 64)]
        return np.concatenate([self.tile(part, part).diagonal() for part in parts])

    def rank(self, d: int) -> float:
        """The dimension of the feature space, for d columns."""
        return math.inf

    def roundoffs(self, points: Points) -> float | Array:
        """ρ such that an entry of a float64 tile errs by at most γ(ρᵢ + ρⱼ)·√(KᵢᵢKⱼⱼ).

        If it `errs_relatively`, the computed entry may replace the root. ρ is 0 for a kernel that
        is not known to be semidefinite, since that is defined by the values it returns.
        """
        return 0.0

    def is_fused(self, a: Points, b: Points) -> bool:
        """Whether `products_jit.gaussian_times` computes this kernel's products."""
        return False

    def fits_single(self, points: Points) -> bool:
        """Whether float32 tiles are good enough to iterate with."""
        return False


@dataclass(frozen=True, eq=False)
class RBF(Kernel):
    """exp(−γ‖x − z‖²), from one matrix product: ‖x − z‖² = ‖x‖² + ‖z‖² − 2x·z.

    That cancels for rows far from the origin, so rows are centred. Where they are still far
    apart, `direct` takes differences instead.
    """

    gamma: float
    centre: Array
    direct: bool = False
    name = "rbf"
    strictly_positive = True

    def embed(self, X: Matrix) -> Points:
        if self.direct:  # centring would round the rows before their differences are taken
            return super().embed(X)
        factor = np.sqrt(2 * self.gamma / np.log(2))
        if is_dense(X):
            X = np.subtract(X, self.centre, order="C", dtype=np.float64)
            X *= factor
            return points_of(X)
        if self.centre.any():
            X = X - repeated_row(self.centre, X.shape[0])
        return points_of(X.astype(np.float64, copy=False) * factor)

    def suited_to(self, X: Matrix) -> tuple["RBF", Points]:
        points = self.embed(X)
        if points.offsets.min() > -_FARTHEST or X.shape[1] > DENSE_TILE_COLUMNS:
            return self, points
        kernel = replace(self, direct=True)
        return kernel, kernel.embed(X)

    def tile(self, a: Points, b: Points) -> Array:
        if self.direct:
            return decay(a, b, self.gamma, squared=True)
        return exponentials(inner_products(a, b), a.offsets, b.offsets)

    def diagonal(self, points: Points) -> Array:
        return np.ones(len(points))

    def is_fused(self, a: Points, b: Points) -> bool:
        plain = is_dense(a.coordinates) and is_dense(b.coordinates) and not self.direct
        return plain and a.work < DEAR_WORK and len(a) * len(b) >= 4 * COMPILED_TILE

    def roundoffs(self, points: Points) -> float | Array:
        """The exponent errs by m + 10 roundoffs of ‖a‖² + ‖b‖²: m from inner products, 2 from
        sums, and 8 from centring and scaling. An error of e there multiplies the entry by 2ᵉ."""
        if self.direct:
            return _decay_roundoffs(points)
        first_order = 4 - 1.39 * (points.most_entries + 10) * points.offsets
        return np.asarray(np.expm1(2 * ROUNDOFF * first_order) / (2 * ROUNDOFF))

    @property
    def errs_relatively(self) -> bool:  # type: ignore[override]
        return not self.direct

    def fits_single(self, points: Points) -> bool:
        return not self.direct and points.offsets.mean() > -_FARTHEST_SINGLE


@dataclass(frozen=True)
class Laplacian(Kernel):
    gamma: float
    name = "laplacian"
    strictly_positive = True

    def tile(self, a: Points, b: Points) -> Array:
        return decay(a, b, self.gamma, squared=False)

    def roundoffs(self, points: Points) -> float:
        return _decay_roundoffs(points)

    def diagonal(self, points: Points) -> Array:
        return np.ones(len(points))


@dataclass(frozen=True)
class Polynomial(Kernel):
    gamma: float
    degree: int
    coef0: float
    name = "poly"

    @property
    def known_psd(self) -> bool:  # type: ignore[override]
        return self.coef0 >= 0

    def rank(self, d: int) -> float:
        return math.comb(d + self.degree - (self.coef0 == 0), self.degree)

    def monomials(self, X: Array) -> Array:
        """Columns that span the same functions as the kernel, whatever γ and coef0's size."""
        if self.coef0:  # every degree is present, so the columns may be standardised
            X = X - X.mean(axis=0)
            X = np.column_stack([X / (np.abs(X).max(axis=0) + 1e-300), np.ones(len(X))])
        terms = combinations_with_replacement(range(X.shape[1]), self.degree)
        return np.column_stack([X[:, list(term)].prod(axis=1) for term in terms])

    def _of(self, inner: Array) -> Array:
        inner *= self.gamma
        inner += self.coef0
        out = np.ones_like(inner)
        for bit in f"{self.degree:b}":  # by squaring, as `pow` is slow
            out *= out
            if bit == "1":
                out *= inner
        return out

    def tile(self, a: Points, b: Points) -> Array:
        return self._of(inner_products(a, b))

    def diagonal(self, points: Points) -> Array:
        return self._of(-2 * points.offsets)

    def roundoffs(self, points: Points) -> float:
        return self.degree * (points.most_entries + 3) / 2 if self.known_psd else 0.0


@dataclass(frozen=True)
class Sigmoid(Kernel):
    gamma: float
    coef0: float
    name = "sigmoid"
    known_psd = False

    def tile(self, a: Points, b: Points) -> Array:
        return np.tanh(self.gamma * inner_products(a, b) + self.coef0)


@dataclass(frozen=True)
class Custom(Kernel):
    function: Callable[[Any, Any], Any]
    name = "callable"
    known_psd = False
    threaded = False  # the caller's function need not be safe to run twice at once

    def tile(self, a: Points, b: Points) -> Array:
        values = self.function(a.coordinates, b.coordinates)
        out = np.array(dense(values) if hasattr(values, "toarray") else values, float, order="C")
        if out.shape != (len(a), len(b)):
            raise ValueError(
                f"The callable kernel returned shape {out.shape} for {len(a)} and {len(b)} rows. "
                "kernel(A, B) must give one value for each row of A with each row of B."
            )
        return out


@dataclass(frozen=True, eq=False)
class Precomputed(Kernel):
    """A point is its own row number in the Gram matrix."""

    gram: Matrix
    name = "precomputed"
    known_psd = False

    def embed(self, X: Matrix) -> Points:
        return Points(np.arange(X.shape[0]), np.zeros(X.shape[0]))

    def tile(self, a: Points, b: Points) -> Array:
        if is_dense(self.gram) and 4 * len(b) > len(self.gram):
            tile = self.gram.take(a.coordinates, axis=0).take(b.coordinates, axis=1)
        else:
            tile = dense(self.gram[np.ix_(a.coordinates, b.coordinates)])
        return np.ascontiguousarray(tile, dtype=np.float64)

    def diagonal(self, points: Points) -> Array:
        return np.asarray(self.gram.diagonal()[points.coordinates], dtype=np.float64)


def _decay_roundoffs(points: Points) -> float:
    """A distance t has a small relative error, and te⁻ᵗ ≤ 1/e."""
    return 4 + (points.most_entries + 4) / math.e
