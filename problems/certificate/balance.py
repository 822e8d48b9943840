"""Σβ = 0 cannot hold exactly in floating point, so this bounds the way to a β for which it does.

With one score a row, scale the heavier sign of β down. With a total other than 0, move towards a
constant share of c instead. With many classes, β is a flow between the classes, and every flow is
a circulation plus paths that carry just its imbalance (Ahuja, Magnanti and Orlin, Network Flows,
1993, §3.5): remove the paths. In each case β stays in its box.
"""

import math
from typing import NamedTuple

from scipy.linalg.blas import dasum

from dualgap.problems.support.arrays import Array
from dualgap.problems.support.rounding import accurate_sum, gamma


class Imbalance(NamedTuple):
    """Bounds on the change that balances β."""

    each: float  # on each entry's change, as a share of that entry
    mass: float  # on the sum of the changes' sizes, in any one class's column
    share_of_dual: float  # on the fall in the loss's dual, as a share of the size of its terms


def imbalance(beta: Array, total: float, cost: float, accurate: bool) -> Imbalance:
    """`total` is what Σβ should be, and `cost` is Σc."""
    size = float(dasum(beta.ravel("K")))  # Σ|β|
    if not size and not total:
        return Imbalance(0.0, 0.0, 0.0)
    if accurate or total or beta.ndim > 1:
        sums, errors = accurate_sum(beta)
    else:
        sums, errors = beta.sum(), gamma(len(beta)) * size
    mass = float((abs(sums - total) + errors).sum()) + gamma(3) * abs(total)
    if beta.ndim == 1:
        # The heavier sign holds half of Σ|β| or more. The dual is concave in each β, so shrinking
        # one by a share loses at most that share of its rise from β = 0.
        share = min(2.02 * mass / size, 1.0) if size else 1.0
        return Imbalance(math.inf if total else share, mass, share)
    classes = beta.shape[1]
    mass = 2 * (mass + gamma(2 * classes) * size)  # each row's own entry is a rounded sum
    # Paths have under K edges. Moving a mass m of probability changes the entropy by at most
    # m(2 + log(KΣc/m)), and the size of the dual's terms is at least half of Σ|β|.
    moved = min(classes * mass, cost)
    return Imbalance(math.inf, mass, 2.02 * moved * (2 + math.log(classes * cost / moved)) / size)
