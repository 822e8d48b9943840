"""The formulas of `logistic_terms`, in vectorised loops."""

from dualgap.problems.losses.logistic_terms import entropy, loss_and_multiplier
from dualgap.problems.support import exp_log_jit  # noqa: F401  (supplies exp and log)
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.jit import compiled, implements, in_place

implements(loss_and_multiplier)(lambda margin, cost: loss_and_multiplier)
implements(entropy)(lambda alpha, cost: entropy)


@in_place
def loss_terms(scores: Array, b: float, y: Array, cost: Array) -> tuple[float, float]:
    """The loss and Σβ. β overwrites `scores`."""
    total = balance = 0.0
    for i in range(len(scores)):
        loss, alpha = loss_and_multiplier(y[i] * (scores[i] + b), cost[i])
        scores[i] = alpha * y[i]
        total += loss
        balance += alpha * y[i]
    return total, balance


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
