"""The root of an increasing, piecewise linear function."""

from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from dualgap.problems.support.arrays import Array


def piecewise_root(function: Callable[[float], float], kinks: Array) -> float:
    """Bisect over the kinks, then interpolate. Kinks that are not finite are ignored."""
    kinks = np.sort(kinks[np.isfinite(kinks)])
    beyond = 1 + 2 * np.abs(kinks).max(initial=0)
    kinks = np.concatenate([[-beyond], kinks, [beyond]])
    right = bisect_left(kinks, 0.0, 1, len(kinks) - 1, key=function)
    start, stop = kinks[right - 1], kinks[right]
    first, last = function(start), function(stop)
    return float(start - first * (stop - start) / (last - first) if last > first else stop)
