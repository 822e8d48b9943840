"""The logistic loss and its conjugate, row by row. The formulas take arrays or compiled scalars."""

from typing import Any

import numpy as np

from dualgap.problems.support.arrays import Array
from dualgap.problems.support.exp_log import exp, log, log1p


def loss_and_multiplier(margin: Any, cost: Any) -> tuple[Any, Any]:
    """c log(1 + e⁻ᵐ), and minus its slope, α = c σ(−m)."""
    size = np.abs(margin)
    odds = exp(-size)
    loss = cost * (log1p(odds) + 0.5 * (size - margin))
    return loss, cost * np.maximum(odds, 1.0 * (margin < 0)) / (1 + odds)


def entropy(alpha: Any, cost: Any) -> Any:
    """c H(α/c), where H(p) = −p log p − (1 − p) log(1 − p)."""
    share = np.minimum(alpha / (cost + 1e-300), 1 - 2.0**-53)
    return -alpha * log(share + 1e-300) - (cost - alpha) * log1p(-share)


def curvature(alpha: Array, cost: Array) -> Array:
    """The loss's second derivatives. The floor keeps rows that are far on the wrong side."""
    h = cost + 1e-300
    np.divide(alpha, h, out=h)
    np.subtract(1 + 1e-12, h, out=h)
    return np.asarray(np.multiply(alpha, h, out=h))
