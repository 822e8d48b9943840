"""Σβ = 0 cannot hold exactly in floating point, so this bounds the way to a β for which it does.

With one score a row, scale the heavier sign of β down. With a total other than 0, move entries
towards 0 or c instead. With many classes, β is a flow between the classes, and every flow is
a circulation plus paths that carry just its imbalance (Ahuja, Magnanti and Orlin, Network Flows,
1993, §3.5): remove the paths. In each case β stays in its box.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dasum

from dualgap.problems.support.arrays import Array
from dualgap.problems.support.rounding import accurate_sum, gamma
from dualgap.problems.support.threads import parallel_map

_BLOCK_ENTRIES = 1 << 15  # the temporaries of such a block stay in cache
_FEW_CLASSES = 16


class Imbalance(NamedTuple):
    """Bounds on the change that balances β."""

    each: float  # on each entry's change, as a share of that entry
    mass: float  # on the sum of the changes' sizes, in any one class's column
    share_of_dual: float  # on the fall in the loss's dual, as a share of the size of its terms


def imbalance(beta: Array, total: float, cost: float, accurate: bool) -> Imbalance:
    """`total` is what Σβ should be, and `cost` is Σc."""
    if beta.ndim > 1:
        return _imbalance_of_flows(beta, cost)
    size = float(dasum(beta.ravel("K")))  # Σ|β|
    if not size and not total:
        return Imbalance(0.0, 0.0, 0.0)
    if accurate or total:
        sums, errors = accurate_sum(beta)
    else:
        sums, errors = beta.sum(), gamma(len(beta)) * size
    mass = float(abs(sums - total) + errors) + gamma(3) * abs(total)
    # The heavier sign holds half of Σ|β| or more. The dual is concave in each β, so shrinking one
    # by a share loses at most that share of its rise from β = 0.
    share = min(2.02 * mass / size, 1.0) if size else 1.0
    return Imbalance(math.inf if total else share, mass, share)


def _imbalance_of_flows(beta: Array, cost: float) -> Imbalance:
    classes = beta.shape[1]
    height = _BLOCK_ENTRIES // classes + 1
    blocks = [beta[start : start + height] for start in range(0, len(beta), height)]
    sizes, sums, errors, unsent = map(np.array, zip(*parallel_map(_sums, blocks), strict=True))
    size, (sums, error) = float(sizes.sum()), accurate_sum(sums)
    if not size:
        return Imbalance(0.0, 0.0, 0.0)
    mass = 2 * float(np.abs(sums).sum() + error.sum() + errors.sum() + unsent.sum())
    # Paths have under K edges. Moving a mass m of probability changes the entropy by at most
    # m(2 + log(KΣc/m)), and the size of the dual's terms is at least half of Σ|β|.
    moved = min(classes * mass, cost)
    return Imbalance(math.inf, mass, 2.02 * moved * (2 + math.log(classes * cost / moved)) / size)


def _sums(beta: Array) -> tuple[float, Array, Array, float]:
    """Σ|β|, the columns' sums and errors, and how far the own entries are from their rows' flows.

    Each own entry is a rounded sum. With many classes the worst case is far off, so it is measured.
    """
    size, classes = float(np.abs(beta).sum()), beta.shape[1]
    unsent = gamma(2 * classes) * size
    if classes > _FEW_CLASSES:
        excess, error = accurate_sum(beta.T)
        unsent = 1.01 * float((np.abs(excess) + error).sum()) + gamma(1) * size
    return size, *accurate_sum(beta), unsent
