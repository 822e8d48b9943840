"""The passes over all rows' numbers that screening makes, each without temporaries."""

import numpy as np

from dualgap.problems.support.arrays import Array
from dualgap.problems.support.jit import in_place


@in_place
def locate(
    p: Array, low: Array, high: Array, epsilon: float, scores: Array, side: Array, distance: Array
) -> None:
    """The sign of the β that each score calls for, and how far the score is from a corner."""
    for i in range(len(p)):
        r = p[i] - scores[i]
        above, below = (r > epsilon) & (high[i] > 0), (r < -epsilon) & (low[i] < 0)
        side[i] = np.int8(above) - np.int8(below)
        distance[i] = abs(abs(r) - epsilon) if low[i] < high[i] else np.inf


@in_place
def share_out(weights: Array, side: Array, working: Array, wanted: int, shares: Array) -> float:
    """Each row's share in the mean of the rows that are on this side and not working.

    Returns their total weight.
    """
    total = 0.0
    for i in range(len(weights)):
        total += weights[i] * ((side[i] == wanted) & (not working[i]))
    scale = 1 / total if total else 0.0
    for i in range(len(weights)):
        shares[i] = scale * weights[i] * ((side[i] == wanted) & (not working[i]))
    return total
