"""The formulas of `logistic_terms`, in vectorised loops."""

import numpy as np

from dualgap.problems.data.rows_jit import row_add, row_dot
from dualgap.problems.losses.logistic_terms import entropy, loss_and_multiplier
from dualgap.problems.support import exp_log_jit as compiled_elementary  # noqa: F401  (supplies exp and log)
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.jit import compiled, implements, in_place

implements(loss_and_multiplier)(lambda margin, cost: loss_and_multiplier)
implements(entropy)(lambda alpha, cost: entropy)


@in_place
def loss_terms(scores: Array, b: float, y: Array, cost: Array) -> tuple[float, float]:
    """The loss and Σ αy. αy overwrites `scores`."""
    total = balance = 0.0
    for i in range(len(scores)):
        loss, alpha = loss_and_multiplier(y[i] * (scores[i] + b), cost[i])
        scores[i] = alpha * y[i]
        total += loss
        balance += alpha * y[i]
    return total, balance


@compiled
def terms_by_row(
    X: Array, w: Array, b: float, y: Array, cost: Array
) -> tuple[float, float, Array, Array]:
    """`loss_terms` of Xw, and Σ αyx, a few rows at a time while they are in the nearest cache."""
    beta, image = np.empty(len(y)), np.zeros(len(w))
    total = balance = 0.0
    for start in range(0, len(y), 32):
        cut = slice(start, start + 32)
        part = beta[cut]
        for i in range(len(part)):
            part[i] = row_dot(X, start + i, w)
        loss, part_balance = loss_terms(part, b, y[cut], cost[cut])
        total, balance = total + loss, balance + part_balance
        for i in range(len(part)):
            row_add(X, start + i, part[i], image)
    return total, balance, beta, image


@compiled
def total_loss(y: Array, cost: Array, f: Array) -> float:
    total = 0.0
    for i in range(len(y)):
        total += loss_and_multiplier(y[i] * f[i], cost[i])[0]
    return total


@compiled
def total_entropy(y: Array, cost: Array, beta: Array) -> float:
    total = 0.0
    for i in range(len(y)):
        total += entropy(y[i] * beta[i], cost[i])
    return total
