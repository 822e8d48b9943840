"""The check of `check.py` for one case, compiled: the hinge on a small kernel matrix that is held.

It serves the many pairs of classes of one SVM, each of which it judges in about a microsecond.
It believes nothing of β or b. docs/certificate.md gives the argument.
"""

import math

import numpy as np

from dualgap.problems.support.arrays import Array
from dualgap.problems.support.jit import compiled
from dualgap.problems.support.rounding import gamma

_UNIT = gamma(1)  # γₖ is k times this


@compiled
def check_pair(
    K: Array, lengths: Array, roundoffs: Array, shift: float, y: Array, cost: Array,
    beta: Array, b: float, slack: Array,
) -> tuple[float, float, float, float, float, float]:  # fmt: skip
    """The `Certificate`'s primal, dual, gap, rounding and complementarity, and then ‖w‖.

    `lengths` are √(|Kᵢᵢ| + shift), and `roundoffs` are the kernel's. `slack` gets ξ.
    K is read only in the rows where β is not 0.
    """
    n = len(y)
    scores = np.zeros(n)
    gain = total = terms = weighted_terms = 0.0
    in_box = True
    for j in range(n):
        alpha = beta[j] * y[j]
        in_box = in_box and 0 <= alpha <= cost[j]
        if alpha != 0:
            gain += alpha
            total += beta[j]
            terms += lengths[j] * abs(alpha)
            weighted_terms += roundoffs[j] * lengths[j] * abs(alpha)
            row, factor = K[j], beta[j]
            for i in range(n):
                scores[i] += factor * row[i]

    square = square_error = loss = loss_error = 0.0
    for i in range(n):
        # The error of the entries and of their sum, as in `kernel_products._fast`.
        error = _UNIT * lengths[i] * ((roundoffs[i] + n) * terms + weighted_terms)
        error += shift * abs(beta[i])
        square += beta[i] * scores[i]
        square_error += abs(beta[i]) * (error + (n + 1) * _UNIT * abs(scores[i]))
        shortfall = 1 - y[i] * (scores[i] + b)
        error += 4 * _UNIT * (1 + abs(scores[i]) + abs(b))
        slack[i] = 0.0 if shortfall < 0 else shortfall  # NaN stays
        loss += cost[i] * slack[i]
        if shortfall > -error:  # otherwise the loss is 0 over the score's whole interval
            loss_error += cost[i] * error
    square = 0.0 if square < 0 else square

    # Balancing β shrinks entries by at most this share, as in `balance.imbalance`.
    share = 2.02 * (abs(total) / gain + n * _UNIT) if gain > 0 else 0.0
    moved = share * terms  # how far that moves w
    balancing = share * gain + moved * (math.sqrt(square + square_error) + moved / 2)
    summing = (n + 8) * _UNIT * (square + loss + abs(gain))
    rounding = square_error + loss_error + balancing + summing

    primal = square / 2 + loss
    dual = gain - square / 2 if in_box else -math.inf
    gap, complementarity = primal - dual, abs(loss - gain + square + b * total)
    return primal, dual, gap / primal, rounding / primal, complementarity / primal, square**0.5
