"""The formulas of `log_loss`, in vectorised loops."""

import numpy as np

from dualgap.problems import compiled_elementary  # noqa: F401  (supplies exp and log)
from dualgap.problems.arrays import Array
from dualgap.problems.jit import compiled, implements
from dualgap.problems.log_loss import entropy, loss_and_multiplier

implements(loss_and_multiplier)(lambda margin, cost: loss_and_multiplier)
implements(entropy)(lambda alpha, cost: entropy)


@compiled
def loss_terms(scores: Array, b: float, y: Array, cost: Array) -> tuple[float, float, Array]:
    beta = np.empty(len(scores))
    total = balance = 0.0
    for i in range(len(scores)):
        loss, alpha = loss_and_multiplier(y[i] * (scores[i] + b), cost[i])
        beta[i] = alpha * y[i]
        total += loss
        balance += alpha * y[i]
    return total, balance, beta


@compiled
def total_loss(margins: Array, cost: Array) -> float:
    total = 0.0
    for i in range(len(margins)):
        total += loss_and_multiplier(margins[i], cost[i])[0]
    return total


@compiled
def total_entropy(alpha: Array, cost: Array) -> float:
    total = 0.0
    for i in range(len(alpha)):
        total += entropy(alpha[i], cost[i])
    return total
