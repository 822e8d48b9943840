"""The loss, β and the curvature of every row, in one loop."""

import numpy as np

from dualgap.problems.losses import logistic_jit  # noqa: F401  (compiles `loss_and_multiplier`)
from dualgap.problems.losses.logistic_terms import loss_and_multiplier
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.jit import compiled, in_place


@in_place
def logistic(f: Array, y: Array, cost: Array, beta: Array, h: Array) -> float:
    total = 0.0
    for i in range(len(f)):
        loss, alpha = loss_and_multiplier(y[i] * f[i], cost[i])
        beta[i] = alpha * y[i]
        h[i] = alpha * (1 + 1e-12 - alpha / (cost[i] + 1e-300))
        total += loss
    return total


@in_place
def box_quadratic(
    f: Array, p: Array, low: Array, high: Array, epsilon: float, sigma: Array, beta: Array, h: Array
) -> float:
    """Σ of the largest β(p − f) − ε|β| − β²/2σ over the box."""
    total = 0.0
    for i in range(len(f)):
        residual = p[i] - f[i]
        excess = residual - min(max(residual, -epsilon), epsilon)
        wanted = sigma[i] * excess
        beta[i] = found = min(max(wanted, low[i]), high[i])
        h[i] = sigma[i] * ((low[i] < wanted) & (wanted < high[i]) & (abs(residual) >= epsilon))
        total += found * (excess - found / (2 * sigma[i] + 1e-300))
    return total


@compiled
def linearised(
    beta: Array, h: Array, a: Array, change: Array, new_beta: Array, new_h: Array
) -> tuple[Array, float, float]:
    """β − (diag h − aaᵀ)·change, and to second order its Fenchel-Young gap at the new scores.

    The last value is its distance from the new β on the rows where that has reached a bound.
    """
    mean = np.zeros(beta.shape[1] * (len(a) > 0))
    for k in range(len(a)):
        for i in range(len(mean)):
            mean[i] += a[k, i] * change[k, i]
    moved, gap, outside = np.empty(beta.shape), 0.0, 0.0
    for k in range(len(beta)):
        for i in range(beta.shape[1]):
            moved[k, i] = beta[k, i] - h[k, i] * change[k, i]
        for i in range(len(mean)):
            moved[k, i] += a[k, i] * mean[i]
        for i in range(beta.shape[1]):
            square, curved = (moved[k, i] - new_beta[k, i]) ** 2, new_h[k, i] > 0
            gap += square / ((new_h[k, i] if curved else np.inf) + 1e-300)
            outside += 0.0 if curved else square
    return moved, gap / 2, np.sqrt(outside)
