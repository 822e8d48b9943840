"""The compiled sweeps of `coordinate`. θ = (w, b) follows α, with b moving by ρ·Δ(Σ αy)."""

import math

import numpy as np

from ..problems.arrays import Array
from ..problems.compiled_rows import Packed, row_add, row_dot
from ..problems.jit import compiled


@compiled
def hinge_sweep(
    X: Packed, order: Array, y: Array, cost: Array, norms: Array, rho: float,
    alpha: Array, theta: Array, excess: Array, reach: float,
) -> float:  # fmt: skip
    """Maximise in each α in turn, and return the gap as it was met along the way.

    `excess` gets how strongly each α wanted to move: negative for one held at a bound.
    """
    gap = 0.0
    for i in order:
        shortfall = 1 - y[i] * (row_dot(X, i, theta) + theta[-1])
        room = min(cost[i] - alpha[i], reach) if shortfall > 0 else alpha[i]
        gap += room * abs(shortfall)
        excess[i] = abs(shortfall) if room > 0 else -abs(shortfall)
        if room > 0:
            moved = min(max(alpha[i] + shortfall / (norms[i] + rho), 0.0), cost[i])
            row_add(X, i, y[i] * (moved - alpha[i]), theta)
            theta[-1] += rho * y[i] * (moved - alpha[i])
            alpha[i] = moved
    return gap


@compiled
def logistic_sweep(
    X: Packed, order: Array, y: Array, cost: Array, norms: Array, rho: float,
    alpha: Array, theta: Array, logits: Array, reach: float,
) -> float:  # fmt: skip
    """The same for α = c σ(t), where t solves t + m + ‖x‖²(c σ(t) − α) = 0."""
    gap = 0.0
    for i in order:
        margin, curve = y[i] * (row_dot(X, i, theta) + theta[-1]), norms[i] + rho
        t, moved = logits[i], alpha[i]
        gap += min(0.5 * moved * (1 - moved / cost[i]) * (t + margin) ** 2, cost[i] * 50)
        low, high = -margin - curve * (cost[i] - moved), -margin + curve * moved
        for attempt in range(50):
            error = t + margin + curve * (moved - alpha[i])
            if attempt and abs(error) <= 0.05 * abs(logits[i] + margin):
                break
            if error > 0:
                high = min(high, t)
            else:
                low = max(low, t)
            t -= error / (1 + curve * moved * (1 - moved / cost[i]))
            t = t if low <= t <= high else (low + high) / 2
            moved = cost[i] / (1 + math.exp(-t))
        row_add(X, i, y[i] * (moved - alpha[i]), theta)
        theta[-1] += rho * y[i] * (moved - alpha[i])
        alpha[i], logits[i] = moved, t
    return gap
