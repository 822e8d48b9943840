"""The logistic loss and its conjugate, row by row. The formulas take arrays or compiled scalars."""

from typing import Any

import numpy as np

from dualgap.problems.support.arrays import COMPILED_ROWS, Array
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


def loss_terms(scores: Array, b: float, y: Array, cost: Array) -> tuple[float, float, Array]:
    """The loss of `scores + b`, Σ αy, and αy, which may overwrite `scores`."""
    if len(scores) >= COMPILED_ROWS:
        from dualgap.problems.losses import logistic_jit as compiled_log_loss

        return *compiled_log_loss.loss_terms(scores, b, y, cost), scores
    loss, beta = loss_and_multiplier(y * (scores + b), cost)
    beta *= y
    return float(loss.sum()), float(beta.sum()), beta


def total_loss(margins: Array, cost: Array) -> float:
    if len(margins) >= COMPILED_ROWS:
        from dualgap.problems.losses import logistic_jit as compiled_log_loss

        return compiled_log_loss.total_loss(margins, cost)
    return float(loss_and_multiplier(margins, cost)[0].sum())


def total_entropy(alpha: Array, cost: Array) -> float:
    if len(alpha) >= COMPILED_ROWS:
        from dualgap.problems.losses import logistic_jit as compiled_log_loss

        return compiled_log_loss.total_entropy(alpha, cost)
    return float(entropy(alpha, cost).sum())
