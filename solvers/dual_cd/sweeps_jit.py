"""The compiled sweeps of `coordinate`, on rows that are centred without being changed.

θ = (v, S, b) follows α, with v = Σ αyx and S = Σ αy. The model is w = v − Sμ about the mean row μ,
so f(x) = v·x − S μ·x + b.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from dualgap.problems.data.rows_jit import Packed, column, row_dot, span, value
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.jit import REORDER, implements, in_place

# y, c, the dual's curvature, μ·x, α, and the loss's own state.
Rowwise = tuple[Array, Array, Array, Array, Array, Array]
Trail = tuple[Array, Array]  # α and θ, as they were before the last extrapolation

PROGRESS = GAP, VALUE, GAIN, MOMENTUM, SWEEPS, WORK = range(6)  # the entries of a hinge's record


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        call = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(call, [builder.inttoptr(arguments[0], pointer), flag(0), flag(3), flag(1)])
        return context.get_dummy_value()

    return types.void(types.uintp), generate


def fetch_ahead(X: Packed, order: Array, position: int) -> None:
    """Start loading a later sparse row, as a random order defeats the processor's own guesses."""
    values, columns, starts = X
    i = order[min(position + 2, len(order) - 1)]
    k, stop = np.int64(starts[i]), min(np.int64(starts[i + 1]), np.int64(starts[i]) + 128)
    while True:
        for offset in (0, 8, 16, 24):
            _prefetch(values.ctypes.data + 8 * (k + offset))
        for offset in (0, 16):
            _prefetch(columns.ctypes.data + columns.itemsize * (k + offset))
        k += 32
        if k >= stop:
            break


implements(fetch_ahead)(
    lambda X, order, position: (
        (lambda X, order, position: None) if isinstance(X, types.Array) else fetch_ahead
    )
)


def _score(X: Packed, i: int, lean: Array, theta: Array) -> Any:
    return row_dot(X, i, theta) + (theta[-1] - lean[i] * theta[-2])


def _push(X: Packed, i: int, lean: Array, theta: Array, stiffness: float, change: float) -> None:
    """Follow a change in αy. `stiffness` is ‖μ‖² + ρ."""
    for k in range(span(X, i, 0), span(X, i, 1)):
        theta[column(X, i, k)] += change * value(X, i, k)
    theta[-2] += change
    theta[-1] += change * (stiffness - lean[i])


implements(_score, REORDER)(lambda X, i, lean, theta: _score)
implements(_push)(lambda X, i, lean, theta, stiffness, change: _push)


@in_place
def shuffle(order: Array, seed: int) -> None:
    """Fisher and Yates's shuffle, from Knuth's linear congruential generator."""
    state, half = np.uint64(seed) * np.uint64(0x9E3779B97F4A7C15), np.uint64(32)
    for last in range(len(order) - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = (state >> half) * np.uint64(last + 1) >> half
        order[last], order[other] = order[other], order[last]


@in_place
def hinge_sweep(
    X: Packed,
    order: Array,
    rows: Rowwise,
    theta: Array,
    stiffness: float,
    give: Array,
    reach: float,
) -> float:
    """Maximise in each α in turn, and return the gap as it was met along the way.

    `excess` gets how strongly each α wanted to move: negative for one held at a bound.
    """
    y, cost, curve, lean, alpha, excess = rows
    gap = 0.0
    for position in range(len(order)):
        fetch_ahead(X, order, position)
        i = order[position]
        shortfall = 1 - y[i] * _score(X, i, lean, theta) - give[i] * alpha[i]
        moved = min(max(alpha[i] + shortfall * (1 / (curve[i] + give[i])), 0.0), cost[i])
        excess[i] = -abs(shortfall)
        if moved != alpha[i]:
            room = min(cost[i] - alpha[i], reach) if shortfall > 0 else alpha[i]
            gap += min(room, abs(shortfall) / (2 * give[i] + 1e-300)) * abs(shortfall)
            _push(X, i, lean, theta, stiffness, y[i] * (moved - alpha[i]))
            alpha[i], excess[i] = moved, abs(shortfall)
    return gap


@in_place
def regroup(
    X: Packed, order: Array, rows: Rowwise, theta: Array, stiffness: float, give: Array,
    mean: Array, trail: Trail, progress: Array,
) -> int:  # fmt: skip
    """Put the unsettled rows first, and count them. Carry α on along its last move, too.

    Without that momentum, nearly repeated rows would make the sweeps crawl.
    """
    y, cost, _, lean, alpha, excess = rows
    last_alpha, last_theta = trail
    gain = squares = movers = norm2 = centre = 0.0
    for i in order:
        gain += (alpha[i] - last_alpha[i]) * (1 - give[i] * (alpha[i] + last_alpha[i]) / 2)
        squares += max(excess[i], 0.0) ** 2
        movers += excess[i] > 0
    balance = theta[-2]
    for j in range(len(mean)):
        norm2 += (theta[j] - balance * mean[j]) ** 2
        centre += (theta[j] - balance * mean[j]) * mean[j]
    progress[GAIN] += gain
    dual = max(progress[GAIN] - norm2 / 2 - (theta[-1] + centre) * balance, 1e-300)
    rising = dual > progress[VALUE] and progress[SWEEPS] > 6
    progress[VALUE], progress[MOMENTUM] = dual, (progress[MOMENTUM] + 1) * rising
    push = min(progress[MOMENTUM] / (progress[MOMENTUM] + 3), 0.95)
    for j in range(len(theta)):
        theta[j], last_theta[j] = theta[j] + push * (theta[j] - last_theta[j]), theta[j]
    kept, doubt = 0, -2 * np.sqrt(squares / (movers + 1)) if progress[SWEEPS] > 1 else -np.inf
    for i in order:
        ahead = alpha[i] + push * (alpha[i] - last_alpha[i])
        last_alpha[i], alpha[i] = alpha[i], min(max(ahead, 0.0), cost[i])
        if alpha[i] != ahead:
            _push(X, i, lean, theta, stiffness, y[i] * (alpha[i] - ahead))
        order[kept] = i
        kept += (excess[i] >= doubt) | (alpha[i] != last_alpha[i])
    return kept


@in_place
def settle(
    X: Packed, order: Array, rows: Rowwise, theta: Array, stiffness: float, give: Array,
    mean: Array, trail: Trail, progress: Array, rho: float,
    enough: float, most_work: float, checking: bool,
) -> int:  # fmt: skip
    """Sweep until the relative gap is under `enough`. Returns how many rows are still unsettled.

    A check of all rows moves few, so it takes them in their stored order, which is faster.
    """
    while True:
        progress[SWEEPS] += 1
        progress[WORK] += len(order) / len(give) + 1e-3
        if not checking:
            shuffle(order, int(progress[SWEEPS]))
        progress[GAP] = hinge_sweep(X, order, rows, theta, stiffness, give, 2 * progress[VALUE])
        done = progress[GAP] <= enough * progress[VALUE] and progress[SWEEPS] > 1
        if done or checking:  # this point may be judged, so it gets no push
            progress[MOMENTUM] = -1
        if checking or progress[SWEEPS] < 5 or progress[SWEEPS] % 2 == 0:
            order = order[: regroup(X, order, rows, theta, stiffness, give, mean, trail, progress)]
        theta[-1] += rho * theta[-2]
        trail[1][-1] += rho * theta[-2]
        if done or checking or progress[WORK] >= most_work:
            return len(order)


@in_place
def logistic_sweep(
    X: Packed, order: Array, rows: Rowwise, theta: Array, stiffness: float, echo: float
) -> float:
    """The same for α = c σ(t), where t solves t + m + curve·(c σ(t) − α) = 0.

    Each change enters θ `echo` times: once for itself, and once for another shard's like change.
    """
    y, cost, curves, lean, alpha, logits = rows
    gap = 0.0
    for position in range(len(order)):
        fetch_ahead(X, order, position)
        i = order[position]
        margin, curve = y[i] * _score(X, i, lean, theta), curves[i]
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
        _push(X, i, lean, theta, stiffness, echo * y[i] * (moved - alpha[i]))
        alpha[i], logits[i] = moved, t
    return gap
