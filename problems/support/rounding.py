"""Bounds on rounding error, and sums and products that avoid it.

See Higham, Accuracy and Stability of Numerical Algorithms (2002), chapters 3 and 4.
"""

import math
from typing import Any

import numpy as np

from dualgap.problems.support.arrays import ROUNDOFF, Array

_BLOCK = 512


def gamma(operations: float) -> float:
    """γₖ: a sum of k products errs by at most this share of Σ|terms|, in any order of summation.

    The extra 1% covers the terms of second order, and the rounding of the bounds themselves.
    """
    return 1.01 * operations * ROUNDOFF


def accurate_sum(values: Array) -> tuple[Any, Any]:
    """Sums along the first axis, and bounds on their errors, which are of second order.

    Each value's leading bits are split off on a grid on which they add without error (Rump, Ogita
    and Oishi, Accurate floating-point summation, 2008).
    """
    grid = np.ldexp(4.0, np.frexp(np.abs(values).sum(axis=0))[1])
    leading = values + grid
    leading -= grid
    trailing = values - leading
    total = leading.sum(axis=0) + trailing.sum(axis=0)
    return total, gamma(1) * np.abs(total) + gamma(len(values)) * np.abs(trailing).sum(axis=0)


def blocked_dot(a: Array, b: Array) -> float:
    """Σ ab, in two levels, so that it errs by at most γ(`blocked_depth`) of Σ|ab|."""
    if a.size <= _BLOCK:
        return float(np.vdot(a, b))
    return float(np.add.reduceat((a * b).ravel(), np.arange(0, a.size, _BLOCK)).sum())


def blocked_depth(size: int) -> int:
    return min(size, _BLOCK) + size // _BLOCK


def _halves(x: Array) -> tuple[Array, Array]:
    """Veltkamp's split into two numbers of 26 bits, whose products are exact."""
    scaled = x * (2.0**27 + 1)
    high = scaled - (scaled - x)
    return high, x - high


def exact_affine(a: Array, x: Array, constant: float) -> float:
    """a·x + constant, correctly rounded."""
    products = [left * right for left in _halves(a) for right in _halves(x)]
    terms = np.concatenate([*products, [constant]])
    return math.fsum(terms) if np.abs(terms).sum() < math.inf else math.nan
