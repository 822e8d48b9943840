"""The compiled sweeps of `coordinate`. θ = (w, b) follows α, with b moving by ρ·Δ(Σ αy).

Each change enters θ `echo` times: once for itself, and once for each other shard's like change.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from dualgap.problems.arrays import Array
from dualgap.problems.compiled_rows import Packed, row_add, row_dot
from dualgap.problems.jit import compiled, implements

Rowwise = tuple[Array, Array, Array, Array, Array]  # y, c, ‖x‖², α, and the loss's own state


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        call = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(call, [builder.inttoptr(arguments[0], pointer), flag(0), flag(3), flag(1)])
        return context.get_dummy_value()

    return types.void(types.uintp), generate


def fetch_row(X: Packed, i: int) -> None:
    """Start loading a sparse row, as rows in random order defeat the processor's own guesses."""
    values, columns, starts = X
    for k in range(starts[i], min(starts[i + 1], starts[i] + np.uint32(128)), 16):
        _prefetch(values.ctypes.data + 8 * k)
        _prefetch(values.ctypes.data + 8 * k + 64)
        _prefetch(columns.ctypes.data + columns.itemsize * k)


implements(fetch_row)(lambda X, i: (lambda X, i: None) if isinstance(X, types.Array) else fetch_row)


@compiled
def hinge_sweep(
    X: Packed,
    order: Array,
    rows: Rowwise,
    theta: Array,
    rho: float,
    echo: float,
    give: Array,
    reach: float,
) -> float:
    """Maximise in each α in turn, and return the gap as it was met along the way.

    `excess` gets how strongly each α wanted to move: negative for one held at a bound.
    """
    y, cost, norms, alpha, excess = rows
    gap = 0.0
    for position, i in enumerate(order):
        fetch_row(X, order[min(position + 1, len(order) - 1)])
        shortfall = 1 - y[i] * (row_dot(X, i, theta) + theta[-1]) - give[i] * alpha[i]
        room = min(cost[i] - alpha[i], reach) if shortfall > 0 else alpha[i]
        gap += min(room, abs(shortfall) / (2 * give[i] + 1e-300)) * abs(shortfall)
        excess[i] = abs(shortfall) if room > 0 else -abs(shortfall)
        if room > 0:
            moved = min(max(alpha[i] + shortfall / (norms[i] + rho + give[i]), 0.0), cost[i])
            row_add(X, i, echo * y[i] * (moved - alpha[i]), theta)
            theta[-1] += echo * rho * y[i] * (moved - alpha[i])
            alpha[i] = moved
    return gap


@compiled
def logistic_sweep(
    X: Packed, order: Array, rows: Rowwise, theta: Array, rho: float, echo: float
) -> float:
    """The same for α = c σ(t), where t solves t + m + ‖x‖²(c σ(t) − α) = 0."""
    y, cost, norms, alpha, logits = rows
    gap = 0.0
    for position, i in enumerate(order):
        fetch_row(X, order[min(position + 1, len(order) - 1)])
        margin, curve = y[i] * (row_dot(X, i, theta) + theta[-1]), norms[i] + rho
        t, moved = logits[i], alpha[i]
        gap += 0.5 * moved * (1 - moved / cost[i]) * (t + margin) ** 2
        low, high = -margin - curve * (cost[i] - moved), -margin + curve * moved
        for attempt in range(50):  # Newton's method inside a bracket
            error = t + margin + curve * (moved - alpha[i])
            if attempt and abs(error) <= 0.05 * min(abs(logits[i] + margin), 1.0):
                break
            low, high = (low, min(high, t)) if error > 0 else (max(low, t), high)
            t -= error / (1 + curve * moved * (1 - moved / cost[i]))
            t = t if low <= t <= high else (low + high) / 2
            moved = cost[i] / (1 + math.exp(-t))
        row_add(X, i, echo * y[i] * (moved - alpha[i]), theta)
        theta[-1] += echo * rho * y[i] * (moved - alpha[i])
        alpha[i], logits[i] = moved, t
    return gap


@compiled
def average(one: Array, other: Array) -> None:
    for j in range(len(one)):
        one[j] = other[j] = (one[j] + other[j]) / 2


@compiled
def extrapolate(
    X: Packed, rows: Rowwise, theta: Array, last_alpha: Array, last_theta: Array, push: float
) -> None:
    """Carry α on along its last move, within its box, and keep w = Σ αyx."""
    y, cost, _, alpha, _ = rows
    for j in range(len(theta) - 1):
        theta[j], last_theta[j] = theta[j] + push * (theta[j] - last_theta[j]), theta[j]
    for i in range(len(alpha)):
        ahead = alpha[i] + push * (alpha[i] - last_alpha[i])
        last_alpha[i], alpha[i] = alpha[i], min(max(ahead, 0.0), cost[i])
        if alpha[i] != ahead:
            row_add(X, i, y[i] * (alpha[i] - ahead), theta)
