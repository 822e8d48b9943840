"""The logistic loss and its slopes in one compiled, vectorised loop."""

import math

import numpy as np

from ..problems.arrays import Array
from ..problems.compiled_exp import exp
from ..problems.jit import compiled, compiled_in_order


@compiled_in_order
def _odds(scores: Array, b: float, y: Array, odds: Array) -> None:
    """Turn scores into margins, and fill in exp(−|margin|)."""
    for i in range(len(scores)):
        scores[i] = y[i] * (scores[i] + b)
        odds[i] = exp(-abs(scores[i]))


@compiled
def logistic_terms(scores: Array, b: float, y: Array, cost: Array) -> tuple[float, float, Array]:
    """The loss, Σ αy and αy, where α = c σ(−m). `scores` is overwritten."""
    beta = np.empty(len(scores))
    _odds(scores, b, y, beta)
    loss = balance = 0.0
    for i in range(len(scores)):
        margin, odds = scores[i], beta[i]
        # log(1 + e) = 2 artanh(t), with t = e/(2 + e) ≤ 1/3: a series that vectorises.
        t = odds / (2 + odds)
        u = t * t
        u2, u4 = u * u, (u * u) * (u * u)
        head = (
            1
            + u * (1 / 3)
            + u2 * (1 / 5 + u * (1 / 7))
            + u4 * (1 / 9 + u * (1 / 11) + u2 * (1 / 13 + u * (1 / 15)))
        )
        tail = 1 / 17 + u * (1 / 19) + u2 * (1 / 21 + u * (1 / 23))
        tail += u4 * (1 / 25 + u * (1 / 27) + u2 * (1 / 29 + u * (1 / 31)))
        loss += cost[i] * (2 * t * (head + u4 * u4 * tail) + 0.5 * (math.fabs(margin) - margin))
        beta[i] = y[i] * cost[i] * (odds if margin > 0 else 1.0) / (1 + odds)
        balance += beta[i]
    return loss, balance, beta
