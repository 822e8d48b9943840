"""Float32 scores, with a proved bound on their error, for rows on which the loss is flat.

Such a row adds nothing to either objective wherever its score lies within the bound. The check
finds that out for itself, so a wrong `FlatRows` can cost time or sharpness but never truth.
"""

import numpy as np

from dualgap.problems.kernels.products import kernel_times
from dualgap.problems.spaces.kernel import KernelSpace
from dualgap.problems.support.arrays import Array

_ROUNDOFF = 1.01 * 2.0**-24  # with `gamma`'s allowance for terms of second order
_MOST_ROUNDOFFS = 0.005 / _ROUNDOFF  # beyond which that allowance would not do
_FLOOR = 2.0**-69  # the compiled exp2 returns nothing far below this, whatever the true value


def allows_single(space: KernelSpace) -> bool:
    most = max(space.roundoffs.max(), space.points.most_entries)
    return bool(space.kernel.errs_relatively and space.held is None and most < _MOST_ROUNDOFFS)


def single_times(space: KernelSpace, beta: Array, rows: Array) -> tuple[Array, Array]:
    """(Kβ)[rows] from float32 entries, summed in float64, and a bound on its error.

    The offsets were summed in float64, so the exponent errs by only m + 8 roundoffs of
    (‖a‖² + ‖b‖²)/2. That is under half of what `RBF.roundoffs` counts.
    """
    assert allows_single(space)
    support, roundoffs = np.flatnonzero(beta), 8 + space.roundoffs / 2
    sizes = np.abs(beta)
    columns = np.column_stack([beta, sizes, roundoffs * sizes])[support]
    targets, vectors = space.single_points[rows], space.single_points[support]
    scores, terms, weighted_terms = kernel_times(space.kernel, targets, vectors, columns).T
    return scores, _ROUNDOFF * (roundoffs[rows] * terms + weighted_terms) + _FLOOR * sizes.sum()


def proved_flat(space: KernelSpace, beta: Array) -> tuple[Array, Array, Array]:
    """Those of the space's `flat` rows for which float32 is enough, their scores and errors."""
    flat = space.flat
    if flat is None or beta[flat.rows].any():
        return np.zeros(0, np.intp), np.zeros(0), np.zeros(0)
    scores, error = single_times(space, beta, flat.rows)
    inside = np.minimum(scores - flat.least, flat.greatest - scores) > flat.clearance * error
    return flat.rows[inside], scores[inside], error[inside]
