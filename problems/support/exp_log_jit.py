"""exp and log that vectorise, which neither Numba's nor NumPy's float64 ones do on AVX2.

Each splits off a power of two through the exponent bits (Cody and Waite's reduction) and sums a
series for the rest. The error is under two ulps.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.np.numpy_support import as_dtype

from dualgap.problems.support.arrays import Array
from dualgap.problems.support.exp_log import exp, exp2, log, log1p
from dualgap.problems.support.jit import implements

_LN2_HIGH, _LN2_LOW = 0.693145751953125, 1.42860682030941723212e-6  # the first is exact


def _exponential(real: Any, natural: bool) -> Callable[[Any], Any]:
    """eˣ or 2ˣ. Results are kept above a floor, as products of smaller ones would be subnormal."""
    integer, degree, floor = (np.int32, 6, -70) if real is np.float32 else (np.int64, 11, -860)
    bits = integer(np.finfo(real).nmant)
    rounder = real(1.5 * 2.0 ** int(bits))  # adding it leaves round(x) in the low bits
    per_bit = math.log(2) if natural else 1.0
    lowest, to_bits, one = real(floor * per_bit), real(1 / per_bit), real(1)
    high, low = real(_LN2_HIGH), real(_LN2_LOW)
    series = tuple(map(real, _economised(degree, math.log(2) / per_bit, per_bit / 2)))

    def body(x: Any) -> Any:
        x = lowest if x < lowest else x
        shifted = real(x * to_bits + rounder)
        k = shifted - rounder
        r = x - k * high - k * low if natural else x - k
        total = series[0]
        for position in range(1, degree):
            total = total * r + series[position]
        power = integer(shifted.view(integer) << bits)
        return integer(real(total * r + one).view(integer) + power).view(real)

    return body


def _economised(degree: int, rate: float, reach: float) -> Array:
    """(exp(rate·r) − 1)/r for |r| ≤ reach, highest power first, shortened by Chebyshev's method."""
    taylor = np.polynomial.Polynomial([rate**k / math.factorial(k) for k in range(1, 18)])
    short = taylor.convert([-reach, reach], np.polynomial.Chebyshev).cutdeg(degree - 1)
    return np.asarray(short.convert(kind=np.polynomial.Polynomial).coef[::-1])


implements(exp)(lambda x: _exponential(as_dtype(x).type, natural=True))
implements(exp2)(lambda x: _exponential(as_dtype(x).type, natural=False))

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
