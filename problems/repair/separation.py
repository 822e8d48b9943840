"""Proofs that classes can, or cannot, be separated.

Gordan's theorem: for rows zᵢ = yᵢ(xᵢ, 1), either some θ has every zᵢ·θ > 0, or some weights λ ≥ 0
have Σ λᵢzᵢ = 0. One non-negative least-squares problem yields whichever exists.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dualgap.problems.data.dataset import Dataset
from dualgap.problems.data.factor import Factor, with_ones
from dualgap.problems.support.arrays import ROUNDOFF, Array, dense, smallest

_MOST_ENTRIES = 2e7  # in one least-squares problem
_ZERO = 1e-13  # a mean of equilibrated rows that is this small is rounding


class Alternative(NamedTuple):
    """At most one is set. Neither is, if float64 or the size limit left the matter open."""

    direction: Array | None = None
    weights: Array | None = None


def _nearest_to_origin(Z: Array) -> Alternative:
    """Gordan's alternative for a few rows, from the point of their hull nearest the origin."""
    from scipy.optimize import nnls

    target = np.append(np.zeros(Z.shape[1]), 1.0)
    try:
        weights = nnls(np.vstack([Z.T, np.ones(len(Z))]), target, maxiter=30 * len(Z))[0]
    except RuntimeError:  # it cycled
        return Alternative()
    weights /= weights.sum()
    if np.abs(weights @ Z).max(initial=0) <= _ZERO:
        return Alternative(weights=weights * (weights > _ZERO / len(Z)))
    # The nearest point itself is a direction too, but cancellation ruins it when it is small.
    touching = Z[weights > 0]
    return Alternative(direction=np.linalg.lstsq(touching, np.ones(len(touching)), _ZERO / 10)[0])


def _gordan(
    take: Callable[[Array], Array], times: Callable[[Array], Array], priority: Array, width: int
) -> Alternative:
    """The alternative for many rows, adding those that the last direction got most wrong.

    Rows of infinite priority take no part.
    """
    live = np.isfinite(priority)
    batch = min(4 * width + 50, 1000)
    working = smallest(priority, batch) & live
    while np.count_nonzero(working) * width <= _MOST_ENTRIES:
        direction, few = _nearest_to_origin(take(np.flatnonzero(working)))
        if few is not None:
            weights = np.zeros(len(priority))
            weights[working] = few
            return Alternative(weights=weights)
        if direction is None:
            break
        margins = np.where(live, times(direction), np.inf)
        if margins.min() > 0.01:
            return Alternative(direction=direction)
        wrong = smallest(margins, batch) & live & ~working
        if not wrong.any():
            break
        working |= wrong
    return Alternative()


def repeated_contradiction(data: Dataset) -> Array | None:
    """Weights on two equal rows with opposite labels, if there are any."""
    live = np.flatnonzero(data.weights)
    probe = np.random.default_rng(0).normal(size=data.d) / (data.columns.size + 1e-150)
    keys = data.rows.times(probe)[live]  # equal rows agree here, up to rounding
    order = np.argsort(keys)
    first, second = live[order[:-1]], live[order[1:]]
    close = (np.diff(keys[order]) < 1e-12 * data.d) & (data.y[first] != data.y[second])
    for pair in np.sort(np.column_stack([first[close], second[close]])[:1000]):
        one, other = dense(data.X[pair])
        if np.array_equal(one, other):
            return np.bincount(pair, minlength=data.n).astype(np.float64)
    return None


def overlap_witness(data: Dataset, hint: Array) -> Array | None:
    """Row weights λ with Σ λyx = 0. With an intercept they sum to 1 in each class."""
    if (repeated := repeated_contradiction(data)) is not None:
        return repeated
    rows, y, width = data.rows, data.y, data.d + data.fit_intercept
    scale = np.append(np.where(data.columns.size > 0, data.columns.size, 1.0), 1.0)[:width]

    weights = _gordan(
        lambda index: with_ones(rows.take(index), width) * y[index, None] / scale,
        lambda direction: data.margins(np.append(direction / scale, 0.0)[: data.d + 1]),
        np.where(data.weights > 0, -np.nan_to_num(hint), np.inf),
        width,
    ).weights
    return None if weights is None else weights * (1 + data.fit_intercept)


def separates_all(data: Dataset, theta: Array, margins: Array) -> bool:
    noise = ROUNDOFF * (data.columns.size @ np.abs(theta[:-1]) + abs(theta[-1]))
    return bool(margins[data.weights > 0].min() > 1e3 * noise)


def separating_direction(data: Dataset, core: Array, margins: Array) -> Alternative:
    """A θ with z·θ > 0 on as many rows as possible and z·θ = 0 on the rest, which it weights.

    `core` marks rows known to be inseparable, so θ lies in their null space. Each time the other
    rows prove to hold an inseparable set, that set joins the core and the null space shrinks.
    With no direction, weights mean that no row can be separated.
    """
    rows, y, live = data.rows, data.y, data.weights > 0
    core = core.copy()
    size = np.append(np.where(data.columns.size > 0, data.columns.size, 1.0), 1.0)
    while (live & ~core).any():
        factor = Factor(rows, core / max(np.count_nonzero(core), 1), 0.0, data.fit_intercept)
        if not factor.deficient:
            break
        tail = np.flatnonzero(live & ~core)
        if len(tail) * factor.width > 10 * _MOST_ENTRIES:
            return Alternative()
        # A column that is zero on the core is its own null direction, so any scale serves it.
        scale = np.where(factor.empty, size[: factor.width], factor.scale)
        Z = with_ones(rows.take(tail), factor.width) * y[tail, None] / scale
        free = factor.null_part(Z)
        length = np.linalg.norm(free, axis=1)
        pinned = length <= 1e3 * _ZERO * np.linalg.norm(Z, axis=1)
        free /= np.where(pinned, 1.0, length)[:, None]
        if pinned.all():
            break
        priority = np.where(pinned, np.inf, margins[tail])
        direction, weights = _gordan(free.__getitem__, free.__matmul__, priority, factor.width)
        core[tail[pinned]] = True
        if direction is not None:
            theta = np.append(factor.null_part(direction) / scale, 0.0)[: data.d + 1]
            stray = np.abs(data.margins(theta)[core]).max(initial=0)
            checks = stray <= 100 * _ZERO * (size @ np.abs(theta))
            return Alternative(theta, core.astype(np.float64)) if checks else Alternative()
        if weights is None:
            return Alternative()
        core[tail[weights > 0]] = True
    return Alternative(weights=live.astype(np.float64))
