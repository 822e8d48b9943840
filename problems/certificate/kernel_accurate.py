"""Kβ from the caller's own rows, with entries and sums to about 20 digits or more.

Inner products still go through BLAS. Each row is split into leading bits, whose products add
without error, and a small rest (Ozaki, Ogita, Oishi and Rump, Error-free transformations of matrix
multiplication by using fast routines of matrix multiplication, 2012).
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dualgap.problems.certificate import kernel_entries_jit as entries
from dualgap.problems.kernels.functions import RBF, Laplacian, Polynomial
from dualgap.problems.kernels.products import cuts, map_tiles
from dualgap.problems.kernels.tiles import Points, in_common_columns, inner_products, repeated_row
from dualgap.problems.spaces.kernel import KernelSpace
from dualgap.problems.support.arrays import Array, Matrix, is_dense, squared_row_norms
from dualgap.problems.support.rounding import gamma

_SIDE = 256
_LEADING_BITS = 26  # of a row's norm. By Cauchy-Schwarz, any partial sum of products fits in 53.


class _Entries(NamedTuple):
    """Tiles of K in two parts. An entry errs by at most (errorᵢ + errorⱼ)·√(KᵢᵢKⱼⱼ)."""

    prepare: Callable[[Array], Any]  # what `tile` needs of the rows with these numbers
    tile: Callable[[Any, Any], tuple[Array, Array]]
    error: float | Array


def accurate_times(
    space: KernelSpace, beta: Array, lengths: Array, rows: Array
) -> tuple[Array, Array]:
    """(Kβ)[rows], and a bound on its error. `lengths` bound √Kᵢᵢ."""
    prepare, tile, error = _entries(space)
    support = np.flatnonzero(beta)
    vectors = [(prepare(support[cut]), beta[support[cut]]) for cut in cuts(len(support), _SIDE)]

    def strip(cut: slice) -> Array:
        own, sums = prepare(rows[cut]), np.zeros((2, len(rows[cut])))
        for others, weights in vectors:
            entries.add_weighted_rows(*tile(others, own), weights, sums)
        return np.asarray(sums[0] + sums[1])

    scores = np.concatenate(map_tiles(space.kernel, strip, cuts(len(rows), _SIDE)))
    terms = lengths * np.abs(beta)
    share = error + gamma(2 * len(support) + 2) ** 2
    bound = lengths * (share * terms.sum() + np.sum(error * terms))
    return scores, 1.01 * bound[rows] + gamma(1) * np.abs(scores)


def _entries(space: KernelSpace) -> _Entries:
    kernel = space.kernel
    if isinstance(kernel, RBF) and not kernel.direct:
        return _gaussian(space, kernel)
    if isinstance(kernel, RBF | Laplacian):
        return _by_differences(space, kernel)
    if isinstance(kernel, Polynomial) and kernel.known_psd:
        return _polynomial(space, kernel)

    def given(down: Array, across: Array) -> tuple[Array, Array]:
        tile = space.block(down, across)
        return tile, np.zeros_like(tile)

    return _Entries(lambda index: index, given, 0.0)


def _by_differences(space: KernelSpace, kernel: RBF | Laplacian) -> _Entries:
    """A distance t has a relative error of second order, and te⁻ᵗ < 1."""

    def tile(a: Points, b: Points) -> tuple[Array, Array]:
        A, B = in_common_columns(a, b)
        A, columns = np.ascontiguousarray(A), np.ascontiguousarray(B.T)
        high, low = entries.distances(A, columns, isinstance(kernel, RBF))
        entries.decay(high.ravel(), low.ravel(), kernel.gamma)
        return high, low

    error = entries.EXP_ERROR + gamma(4 * space.points.most_entries + 8) ** 2
    return _Entries(space.points.__getitem__, tile, error)


def _gaussian(space: KernelSpace, kernel: RBF) -> _Entries:
    """A squared distance errs by 2η(‖a‖² + ‖b‖²), and γ‖a‖² is ln 2 times a point's offset."""

    def prepare(index: Array) -> _Split:
        X = space.data.X[index].astype(np.float64, copy=False)
        centre = kernel.centre if is_dense(X) else repeated_row(kernel.centre, len(index))
        centred = X - centre
        part = centred - X
        return _split(centred, (X - (centred - part)) - (centre + part))  # Knuth's TwoSum

    def tile(a: _Split, b: _Split) -> tuple[Array, Array]:
        high, low = _inner(a, b)
        entries.distances_from_inner(high, low, a.norms, b.norms)
        entries.decay(high.ravel(), low.ravel(), kernel.gamma)
        return high, low

    exponent_error = -1.4 * _inner_error(space) * space.points.offsets
    return _Entries(prepare, tile, entries.EXP_ERROR + exponent_error)


def _polynomial(space: KernelSpace, kernel: Polynomial) -> _Entries:
    def tile(a: _Split, b: _Split) -> tuple[Array, Array]:
        high, low = _inner(a, b)
        entries.power(high.ravel(), low.ravel(), kernel.gamma, kernel.coef0, kernel.degree)
        return high, low

    def prepare(index: Array) -> _Split:
        X = space.points.coordinates[index]
        return _split(X, 0 * X)

    return _Entries(prepare, tile, kernel.degree * (_inner_error(space) + gamma(4) ** 2))


class _Split(NamedTuple):
    rounded: Points
    leading: Points
    rest: Points
    norms: Array  # ‖row‖², with a row for each of its two parts


def _split(X: Matrix, lost: Matrix) -> _Split:
    """Of the rows X + lost, where `lost` is below X's last digit."""
    squares = squared_row_norms(X)
    # Adding this rounds to a multiple of 2⁻²⁶ of the power of two above the row's norm.
    rounder = np.ldexp(1.5, np.frexp(np.sqrt(squares))[1] + 52 - _LEADING_BITS)
    leading = X.copy()
    values = leading if is_dense(X) else leading.data
    rounder = rounder[:, None] if is_dense(X) else np.repeat(rounder, np.diff(leading.indptr))
    values += rounder
    values -= rounder
    rest = (X - leading) + lost
    norms = np.array([squared_row_norms(leading), (rest * (leading + X)).sum(axis=1)])
    offsets = squares / -2
    return _Split(Points(X, offsets), Points(leading, offsets), Points(rest, offsets), norms)


def _inner(a: _Split, b: _Split) -> tuple[Array, Array]:
    low = inner_products(a.leading, b.rest)
    low += inner_products(a.rest, b.rounded)
    return inner_products(a.leading, b.leading), low


def _inner_error(space: KernelSpace) -> float:
    """η: `_inner` errs by at most η‖a‖‖b‖, as a rest has at most 2⁻²⁶√m of its row's norm."""
    m = space.points.most_entries
    return gamma(m + 10) * (math.sqrt(m) + 1) * 2.0 ** (1 - _LEADING_BITS)
