"""What every sweep shares: a random order, momentum, and rows centred without being changed.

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
CACHE_LINE = 64
_CACHED_COLUMNS = 250_000  # a longer θ is far from fitting a core's own cache
_MOST_PREFETCHED = 128  # entries of a row; by then the processor has seen the pattern

# See `iterate`. `streak` counts the sweeps since the last restart that had momentum.
SCHEDULE = np.dtype([(name, float) for name in ("a", "least_a", "gamma", "streak", "sweeps")])


def row_record(*loss_fields: str) -> np.dtype[Any]:
    """All that a sweep needs of one row but x, in one cache line.

    `curvature` is ‖x − μ‖² + ρ, `along_mean` is μ·x, and β = z + γu.
    """
    names = ["curvature", "along_mean", "z", "u", *loss_fields]
    return np.dtype({"names": names, "formats": [float] * len(names), "itemsize": CACHE_LINE})


class CentredRows(NamedTuple):
    X: Packed
    records: Array  # of a `row_record`
    rho: float  # the weight of ½S² in the augmented Lagrangian
    coupling: float  # ‖μ‖² + ρ


class GramRows(NamedTuple):
    """Here X is the Gram matrix of the centred rows, so that v holds their scores, and μ = 0."""

    X: Array
    records: Array
    rho: float
    coupling: float


Swept = CentredRows | GramRows


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        call = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(call, [builder.inttoptr(arguments[0], pointer), flag(0), flag(3), flag(1)])
        return context.get_dummy_value()

    return types.void(types.uintp), generate


def fetch_ahead(rows: Swept, order: Array, position: int, theta: Array) -> None:
    """Start loading later sparse rows, as a random order defeats the processor's own guesses."""
    values, columns, starts = rows.X
    far, near = order[min(position + 12, len(order) - 1)], order[min(position + 6, len(order) - 1)]
    _prefetch(rows.records.ctypes.data + CACHE_LINE * far)
    _prefetch(starts.ctypes.data + starts.itemsize * far)
    first = np.int64(starts[near])
    last = min(np.int64(starts[near + np.uint64(1)]), first + _MOST_PREFETCHED)
    for k in range(first, last + 15, 16):
        _prefetch(columns.ctypes.data + columns.itemsize * k)
        _prefetch(values.ctypes.data + values.strides[0] * k)
        _prefetch(values.ctypes.data + values.strides[0] * (k + 8))
    if theta.size > _CACHED_COLUMNS:
        following = order[min(position + 2, len(order) - 1)]
        for k in range(span(rows.X, following, 0), span(rows.X, following, 1)):
            _prefetch(theta.ctypes.data + theta.strides[0] * columns[k])


@implements(fetch_ahead)
def _only_if_sparse(rows: Any, order: Any, position: Any, theta: Any) -> Any:
    def nothing(rows: Any, order: Any, position: Any, theta: Any) -> None:
        pass

    return nothing if isinstance(rows[0], types.Array) else fetch_ahead


def score(rows: Swept, i: int, theta: Array) -> Any:
    shift = theta[INTERCEPT] - rows.records[i].along_mean * theta[IMBALANCE]
    return row_dot(rows.X, i, theta) + shift


def _stored_score(rows: Swept, i: int, theta: Array) -> Any:
    return theta[i] + theta[INTERCEPT]


def follow(rows: Swept, i: int, change: float, theta: Array) -> None:
    """Update θ for a change in βᵢ."""
    X = rows.X
    for k in range(span(X, i, 0), span(X, i, 1)):
        theta[column(X, i, k)] += change * value(X, i, k)
    theta[IMBALANCE] += change
    theta[INTERCEPT] += change * (rows.coupling - rows.records[i].along_mean)


implements(score, REORDER)(
    lambda rows, i, theta: _stored_score if rows.instance_class is GramRows else score
)
implements(follow)(lambda rows, i, change, theta: follow)


@in_place
def extrapolate(theta: Array, last_theta: Array, schedule: Array) -> None:
    """Move on to the next sweep's a and γ, and carry θ along its last move to match."""
    now = schedule[0]
    now.streak += 1
    a = max(2 / (now.streak + 2), now.least_a)
    momentum = a * (1 / now.a - 1)
    now.a = a
    now.gamma *= 1 - a
    for j in range(len(theta)):
        theta[j], last_theta[j] = theta[j] + momentum * (theta[j] - last_theta[j]), theta[j]


@in_place
def shuffle(order: Array, seed: int) -> None:
    """Fisher and Yates's shuffle, from Knuth's linear congruential generator."""
    state, half = np.uint64(seed) * np.uint64(0x9E3779B97F4A7C15), np.uint64(32)
    for last in range(len(order) - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = (state >> half) * np.uint64(last + 1) >> half
        order[last], order[other] = order[other], order[last]
