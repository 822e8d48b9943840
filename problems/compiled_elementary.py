"""exp and log that vectorise, which neither Numba's nor NumPy's float64 ones do on AVX2.

Each splits off a power of two through the exponent bits (Cody and Waite's reduction) and sums a
series for the rest. The error is under two ulps.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from .arrays import Array
from .elementary import exp, log, log1p
from .jit import compiled_in_order, implements

_LN2_HIGH, _LN2_LOW = 0.693145751953125, 1.42860682030941723212e-6  # the first is exact


def _exponential(real: Any, integer: Any, degree: int, floor: float) -> Callable[[Any], Any]:
    """Results under e^floor are zero, as products of them would be slow subnormals."""
    bits, bias = integer(np.finfo(real).nmant), integer(np.finfo(real).maxexp - 1)
    rounder = real(1.5 * 2.0 ** int(bits))  # adding it leaves round(x) in the low bits
    log2_e, lowest, zero, one = real(1 / math.log(2)), real(floor), real(0), real(1)
    high, low, taylor = real(_LN2_HIGH), real(_LN2_LOW), _economised(degree, real)

    def body(x: Any) -> Any:
        shifted = real(x * log2_e + rounder)
        k = shifted - rounder
        r = x - k * high - k * low
        square, even, odd = r * r, taylor[0], taylor[1]
        for position in range(2, degree - 1, 2):  # two short chains run faster than one long one
            even, odd = even * square + taylor[position], odd * square + taylor[position + 1]
        power = integer(integer(shifted.view(integer) + bias) << bits).view(real)
        return zero if x < lowest else (one + (r + square * (even * r + odd))) * power

    return body


def _economised(degree: int, real: Any) -> tuple[Any, ...]:
    """(eʳ − 1 − r)/r² for |r| ≤ ½ ln 2, highest power first, shortened by Chebyshev's method."""
    series = np.polynomial.Polynomial([1 / math.factorial(power) for power in range(2, 18)])
    short = series.convert([-0.35, 0.35], np.polynomial.Chebyshev).cutdeg(degree - 2)
    return tuple(real(c) for c in short.convert(kind=np.polynomial.Polynomial).coef[::-1])


_SINGLE = _exponential(np.float32, np.int32, 7, -50)
_DOUBLE = _exponential(np.float64, np.int64, 11, -600)
implements(exp)(lambda x: _SINGLE if x == types.float32 else _DOUBLE)

_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_ONE, _TWO_52 = int(np.float64(1).view(np.int64)), int(np.float64(2**52).view(np.int64))


def _log_of_sum(x: Any, rest: Any) -> Any:
    """log(x + rest), for a rest below x's last digit. With x = 2ᵏm, log m = 2 artanh((m−1)/(m+1))."""
    biased = np.int64((np.float64(x).view(np.int64) + (_ONE - _ROOT_HALF)) & (2047 << 52))
    k = np.int64(np.int64(np.uint64(biased) >> np.uint64(52)) | _TWO_52).view(np.float64)
    k -= 2.0**52 + 1023
    shrink = np.int64(2 * _ONE - biased).view(np.float64)  # 2⁻ᵏ
    f = (x * shrink - 1) + rest * shrink
    t = f / (2 + f)
    u = t * t
    v = u * u
    even = (((2 / 19 * v + 2 / 15) * v + 2 / 11) * v + 2 / 7) * v + 2 / 3
    odd = (((2 / 21 * v + 2 / 17) * v + 2 / 13) * v + 2 / 9) * v + 2 / 5
    return k * _LN2_HIGH + (f - t * (f - u * (even + u * odd)) + k * _LN2_LOW)


implements(_log_of_sum)(lambda x, rest: _log_of_sum)
implements(log)(lambda x: lambda x: _log_of_sum(x, 0.0))
implements(log1p)(lambda x: lambda x: _log_of_sum(1 + x, x - ((1 + x) - 1)))


@compiled_in_order
def exp_of_sums(tile: Array, down: Array, across: Array) -> None:
    """tile[i, j] = exp(tile[i, j] + down[i] + across[j])."""
    for i in range(tile.shape[0]):
        row, shift = tile[i], down[i]
        for j in range(tile.shape[1]):
            row[j] = exp(row[j] + shift + across[j])
