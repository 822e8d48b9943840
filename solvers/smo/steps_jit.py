"""The compiled loops of the search. β lies in [low, high], and the slopes are the dual's gradient.

Numba does not vectorise argmax. It does vectorise an integer maximum, so scores are compared by
their float32 bits, with the position packed into the lowest of them.
"""

import numpy as np

from dualgap.problems.support.arrays import Array
from dualgap.problems.support.jit import compiled

_POSITION = np.int32(4095)  # these low bits hold a position in the working set
_BARRED = 1e30


@compiled
def _key(score: float, position: int) -> np.int32:
    """An integer that sorts as `score` does."""
    bits = np.float32(score).view(np.int32)
    bits = np.int32(bits ^ (np.int32(bits >> 31) & np.int32(0x7FFFFFFF)))
    return np.int32(np.int32(bits & ~_POSITION) | np.int32(position))


@compiled
def pair_steps(
    K: Array, slopes: Array, beta: Array, low: Array, high: Array, reduction: float, most: int
) -> int:
    """SMO with second-order selection (Fan, Chen and Lin, 2005), until the violation is cut.

    K is scaled to a unit diagonal at most, and `slopes`, of the same type, to a zero intercept.
    """
    size, real = len(beta), K.dtype.type
    assert size <= _POSITION
    diagonal, no_rise, no_fall = np.empty(size, real), np.empty(size, real), np.empty(size, real)
    tiny, zero = real(10 * np.finfo(K.dtype).eps), real(0)
    top = np.int32(-(2**31))
    for k in range(size):
        diagonal[k] = K[k, k]
        no_rise[k] = 0 if beta[k] < high[k] else _BARRED
        no_fall[k] = 0 if beta[k] > low[k] else _BARRED
        top = max(top, _key(slopes[k] - no_rise[k], k))

    enough = 0.0
    for step in range(most):
        i = top & _POSITION
        row, peak, own = K[i], slopes[i] - no_rise[i], diagonal[i]
        best = widest = np.int32(0)
        for k in range(size):
            lead = peak - slopes[k] - no_fall[k]
            lead = lead if lead > zero else zero
            curve = own + diagonal[k] - row[k] - row[k]
            gain = np.float32(lead * lead / (curve if curve > tiny else tiny))
            best = max(best, np.int32(np.int32(gain.view(np.int32) & ~_POSITION) | np.int32(k)))
            widest = max(widest, np.float32(lead).view(np.int32))
        violation = np.int32(widest).view(np.float32)
        if not step:
            enough = reduction * float(violation)
        if violation <= enough or best <= _POSITION:
            return step

        j = best & _POSITION
        other = K[j]
        rise, fall = high[i] - beta[i], beta[j] - low[j]
        length = min((peak - slopes[j]) / max(own + diagonal[j] - 2 * row[j], tiny), rise, fall)
        beta[i] = high[i] if length == rise else beta[i] + length
        beta[j] = low[j] if length == fall else beta[j] - length
        no_rise[i], no_fall[i] = 0 if beta[i] < high[i] else _BARRED, 0
        no_fall[j], no_rise[j] = 0 if beta[j] > low[j] else _BARRED, 0

        top, move = np.int32(-(2**31)), real(length)
        for k in range(size):
            slopes[k] -= move * (row[k] - other[k])
            top = max(top, _key(slopes[k] - no_rise[k], k))
    return most


@compiled
def survey(
    slopes: Array, beta: Array, low: Array, high: Array, q: Array, epsilon: float, b: float,
    longest_move: float, violations: Array,
) -> float:  # fmt: skip
    """The gap at intercept b: what each β would gain by its best move, were K flat.

    `violations` gets how steeply each β would gain: negative for one that is held where it is.
    """
    gap = 0.0
    for k in range(len(beta)):
        residual, own = slopes[k] - b, beta[k]
        at_zero = residual + q[k] * own
        thresholded = max(at_zero - epsilon, 0.0) + min(at_zero + epsilon, 0.0)
        best = thresholded / max(q[k], 1e-300)
        move = max(best, low[k]) if best < high[k] else high[k]
        move = min(max(move - own, -longest_move), longest_move)
        gap += move * (residual - q[k] * move / 2) - epsilon * (abs(own + move) - abs(own))
        rising = residual - (epsilon if own >= 0 else -epsilon) if own < high[k] else -np.inf
        falling = (epsilon if own > 0 else -epsilon) - residual if own > low[k] else -np.inf
        violations[k] = max(rising, falling)
    return gap


@compiled
def add_rows(table: Array, slots: Array, factors: Array, start: int, out: Array) -> None:
    """out += Σ factors[k]·table[slots[k], start : start + len(out)]."""
    for k in range(len(slots)):
        row, factor = table[slots[k], start : start + len(out)], factors[k]
        for j in range(len(out)):
            out[j] += factor * row[j]


@compiled
def gather(table: Array, slots: Array, columns: Array, out: Array, places: Array) -> None:
    """out[places[k]] = table[slots[k], columns]."""
    for k in range(len(slots)):
        row, target = table[slots[k]], out[places[k]]
        for j in range(len(columns)):
            target[j] = row[np.uint64(columns[j])]
