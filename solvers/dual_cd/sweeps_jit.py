"""What every sweep shares: a random order, and rows that are centred without being changed.

θ = (v, S, b) follows β, with v = Σ βx and S = Σβ − total. About the mean row μ the model is
w = v − Sμ, so the score is f(x) = v·x − S μ·x + b.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from dualgap.problems.data.rows_jit import Packed, column, row_dot, span, value
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.jit import REORDER, implements, in_place

IMBALANCE, INTERCEPT = -2, -1  # where θ holds S and b


class CentredRows(NamedTuple):
    X: Packed
    mean: Array  # μ, or zeros without an intercept
    along_mean: Array  # μ·x, for each row
    curvature: Array  # ‖x − μ‖² + ρ: that of the augmented dual in one β, apart from the loss's
    rho: float  # the weight of ½S² in the augmented Lagrangian
    coupling: float  # ‖μ‖² + ρ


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


def score(rows: CentredRows, i: int, theta: Array) -> Any:
    return row_dot(rows.X, i, theta) + (theta[INTERCEPT] - rows.along_mean[i] * theta[IMBALANCE])


def follow(rows: CentredRows, i: int, change: float, theta: Array) -> None:
    """Update θ for a change in βᵢ."""
    X = rows.X
    for k in range(span(X, i, 0), span(X, i, 1)):
        theta[column(X, i, k)] += change * value(X, i, k)
    theta[IMBALANCE] += change
    theta[INTERCEPT] += change * (rows.coupling - rows.along_mean[i])


implements(score, REORDER)(lambda rows, i, theta: score)
implements(follow)(lambda rows, i, change, theta: follow)


@in_place
def shuffle(order: Array, seed: int) -> None:
    """Fisher and Yates's shuffle, from Knuth's linear congruential generator."""
    state, half = np.uint64(seed) * np.uint64(0x9E3779B97F4A7C15), np.uint64(32)
    for last in range(len(order) - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = (state >> half) * np.uint64(last + 1) >> half
        order[last], order[other] = order[other], order[last]
