"""Directions along which no row's margin falls and some rise, so that no optimum exists.

The rows are zᵢ = yᵢ(xᵢ, 1). See Albert and Anderson, "On the existence of maximum likelihood
estimates in logistic regression models", Biometrika 71, 1984.
"""

from collections.abc import Iterator

import numpy as np

from dualgap.problems.data.dataset import Dataset
from dualgap.problems.data.factor import Factor, with_ones
from dualgap.problems.data.rows import join
from dualgap.problems.repair import gordan, obstacles
from dualgap.problems.repair.obstacles import NoBoundError
from dualgap.problems.support.arrays import Array

_LEVEL = 1e-11  # a margin this small, against its own terms, is zero in a computed null vector
_IN_SPAN = 1e-10  # a row this close to the span of others, against its length, lies in it


def _margins_and_terms(data: Dataset, theta: Array) -> tuple[Array, Array]:
    """Each row's z·θ, and the Σ |zⱼθⱼ| that its rounding error follows."""
    magnitude = np.abs(theta)
    terms = join(data.rows.map(lambda block: abs(block) @ magnitude[:-1])) + magnitude[-1]
    return data.margins(theta), terms


def separates_all(data: Dataset, theta: Array) -> bool:
    margins, terms = _margins_and_terms(data, theta)
    return bool((margins > gordan.ZERO * terms)[data.weights > 0].all())


def _without_noise(data: Dataset, vector: Array, scale: Array) -> Iterator[Array]:
    """Candidates for θ, from an equilibrated null vector whose least entries may be rounding."""
    for noise in (1e-8, 1e-11, 1e-14, 0.0):
        kept = np.where(np.abs(vector) > noise * np.abs(vector).max(), vector, 0.0)
        yield np.append(kept / scale, 0.0)[: data.d + 1]


def truly_aliased(data: Dataset, core: Array, factor: Factor) -> bool:
    """Whether a factor's null space is null on each row of the core, and not just on the largest.

    One random vector of that space stands for all of it.
    """
    if factor.rank + np.count_nonzero(factor.empty) == factor.width:
        return True
    probe = factor.null_part(np.random.default_rng(0).normal(size=factor.width))
    probe = factor.null_part(probe) * ~factor.empty
    for theta in _without_noise(data, probe, factor.scale):
        margins, terms = _margins_and_terms(data, theta)
        # A computed column carries the rounding of a typical row even where it is near zero.
        allowed = _LEVEL * np.maximum(terms[core], np.median(terms[core]))
        if (np.abs(margins[core]) <= allowed).all():
            return True
    return False


def separating_direction(data: Dataset, core: Array, margins: Array) -> Array | None:
    """A θ with z·θ > 0 on as many rows as possible and z·θ = 0 on the rest, or None if none exists.

    `core` marks rows known to be inseparable, so θ lies in their null space. Each time the other
    rows prove to hold an inseparable set, that set joins the core and the null space shrinks.
    The model's `margins` tell which rows to try first. Raises NoBoundError if it cannot decide.
    """
    live, core = data.weights > 0, core.copy()
    while (tail := np.flatnonzero(live & ~core)).size:
        obstacles.require_time(data.n, data.d)
        factor = Factor(data.rows, core / max(np.count_nonzero(core), 1), 0.0, data.fit_intercept)
        if not factor.deficient:
            break
        if len(tail) * factor.width > 10 * gordan.MOST_ENTRIES:
            raise NoBoundError(obstacles.SEARCH_TOO_LARGE)
        obstacles.require_time(len(tail), factor.width)
        free, scale = _null_parts(data, tail, factor)
        spanned = ~free.any(axis=1)
        if spanned.all():
            break
        core[tail[spanned]] = True
        priority = np.where(spanned, np.inf, margins[tail])
        direction, weights = gordan.alternative(
            free.__getitem__, free.__matmul__, priority, factor.width
        )
        if weights is not None:
            core[tail[weights > 0]] = True
            continue
        if direction is not None:
            for theta in _without_noise(data, factor.null_part(direction), scale):
                gain, terms = _margins_and_terms(data, theta)
                if np.where(core, gain >= -_LEVEL * terms, gain > gordan.ZERO * terms)[live].all():
                    return theta
        obstacles.require_time(data.n, data.d)
        raise NoBoundError(obstacles.UNDECIDED)
    return None


def _null_parts(data: Dataset, tail: Array, factor: Factor) -> tuple[Array, Array]:
    """The rows' parts in the factor's null space, of length 1 or 0, and the columns' scales."""
    Z = with_ones(data.rows.take(tail), factor.width)
    sizes = np.append(data.columns.size, 1.0)[: factor.width]
    # A column that is zero on the core is its own null direction, exactly, so any scale serves it.
    typical = gordan.typical_sizes(Z.__getitem__, np.arange(len(Z)), sizes)
    scale = np.where(factor.empty, typical, factor.scale)
    Z *= data.y[tail, None]
    Z /= scale
    exact = Z[:, factor.empty]
    Z[:, factor.empty] = 0
    free = factor.null_part(Z)
    free[np.linalg.norm(free, axis=1) <= _IN_SPAN * np.linalg.norm(Z, axis=1)] = 0
    free[:, factor.empty] = exact
    free /= np.linalg.norm(free, axis=1, keepdims=True) + 1e-300
    return free, scale
