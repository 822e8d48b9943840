"""Gordan's theorem of the alternative (1873), made constructive.

For rows zᵢ, either some θ has every zᵢ·θ > 0, or some weights λ ≥ 0, not all zero, have
Σ λᵢzᵢ = 0. One non-negative least-squares problem yields whichever exists (Lawson and Hanson,
Solving Least Squares Problems, 1974, chapter 23).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dualgap.problems.repair.obstacles import out_of_time
from dualgap.problems.support.arrays import Array, smallest

MOST_ENTRIES = 2e7  # in one least-squares problem
ZERO = 1e-13  # a sum this small, against its terms, is rounding
_CLEAR_MARGIN = 0.01  # against the margin of 1 that a direction has on the rows that define it


class Alternative(NamedTuple):
    """At most one is set. Neither is, if float64, size or time left the matter open."""

    direction: Array | None = None
    weights: Array | None = None


def alternative(
    take: Callable[[Array], Array], times: Callable[[Array], Array], priority: Array, width: int
) -> Alternative:
    """The alternative for many rows, adding those that the last direction got most wrong.

    `take(index)` gives rows and `times(θ)` every row's z·θ. Rows of low priority are tried first,
    and those of infinite priority take no part.
    """
    live = np.isfinite(priority)
    batch = min(4 * width + 50, 1000)
    working = smallest(priority, batch) & live
    while (height := int(np.count_nonzero(working))) * width <= MOST_ENTRIES:
        if out_of_time(height, width):
            break
        direction, few = _nearest_to_origin(take(np.flatnonzero(working)))
        if few is not None:
            weights = np.zeros(len(priority))
            weights[working] = few
            return Alternative(weights=weights)
        if direction is None:
            break
        margins = np.where(live, times(direction), np.inf)
        if margins.min() > _CLEAR_MARGIN:
            return Alternative(direction=direction)
        wrong = smallest(margins, batch) & live & ~working
        if not wrong.any():
            break
        working |= wrong
    return Alternative()


def _nearest_to_origin(Z: Array) -> Alternative:
    """The alternative for a few rows, from the point of their hull nearest the origin."""
    from scipy.optimize import nnls

    # A row's length does not matter to the theorem, so no long row is left to drown the others.
    length = np.linalg.norm(Z, axis=1)
    length[length == 0] = 1
    Z = Z / length[:, None]
    target = np.append(np.zeros(Z.shape[1]), 1.0)
    try:
        weights = nnls(np.vstack([Z.T, np.ones(len(Z))]), target, maxiter=30 * len(Z))[0]
    except RuntimeError:  # it cycled
        return Alternative()
    weights /= weights.sum()
    if np.abs(weights @ Z).max(initial=0) <= ZERO:
        return Alternative(weights=np.where(weights > ZERO / len(Z), weights / length, 0.0))
    # The nearest point itself is a direction too, but cancellation ruins it when it is small.
    touching = Z[weights > 0]
    return Alternative(direction=np.linalg.lstsq(touching, np.ones(len(touching)), ZERO / 10)[0])


def typical_sizes(take: Callable[[Array], Array], index: Array, otherwise: Array) -> Array:
    """Each column's median non-zero magnitude in a sample of rows, which no outlier can move."""
    sample = np.sort(np.abs(take(index[:: 1 + len(index) // 500])), axis=0)
    non_zeros = np.count_nonzero(sample, axis=0)
    median = sample[len(sample) - 1 - non_zeros // 2, np.arange(sample.shape[1])]
    return np.where(non_zeros > 0, median, np.where(otherwise > 0, otherwise, 1.0))
