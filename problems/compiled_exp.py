"""An exponential that vectorises, which neither Numba's nor NumPy's float64 one does on AVX2.

With x = k ln 2 + r and |r| ≤ ½ ln 2, eˣ = 2ᵏ eʳ (Cody and Waite's reduction). eʳ is a Taylor
polynomial and 2ᵏ is written straight into the exponent bits. The error is under two ulps.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from .arrays import Array
from .jit import IN_ORDER, compiled_in_order


def _build(real: Any, integer: Any, degree: int, floor: float) -> Callable[[Any], Any]:
    bits, bias = integer(np.finfo(real).nmant), integer(np.finfo(real).maxexp - 1)
    rounder = real(1.5 * 2.0 ** int(bits))  # adding it leaves round(x) in the low bits
    log2_e, lowest, zero = real(1 / math.log(2)), real(floor), real(0)
    ln2_high, ln2_low = real(0.693145751953125), real(1.42860682030941723212e-6)
    taylor = tuple(real(1 / math.factorial(power)) for power in range(degree, -1, -1))

    def body(x: Any) -> Any:
        shifted = real(x * log2_e + rounder)
        k = shifted - rounder
        r = x - k * ln2_high - k * ln2_low
        series = taylor[0]
        for position in range(1, degree + 1):
            series = series * r + taylor[position]
        power = integer(integer(shifted.view(integer) + bias) << bits).view(real)
        return zero if x < lowest else series * power

    return body


def exp(x: Any) -> Any:
    """eˣ for x that does not overflow. Results that would breed slow subnormals are zero."""
    return np.exp(x)


_SINGLE, _DOUBLE = _build(np.float32, np.int32, 7, -50), _build(np.float64, np.int64, 13, -600)
overload(exp, jit_options={"fastmath": IN_ORDER}, strict=False)(
    lambda x: _SINGLE if x == types.float32 else _DOUBLE
)


@compiled_in_order
def exp_of_sums(tile: Array, down: Array, across: Array) -> None:
    """tile[i, j] = exp(tile[i, j] + down[i] + across[j])."""
    for i in range(tile.shape[0]):
        row, shift = tile[i], down[i]
        for j in range(tile.shape[1]):
            row[j] = exp(row[j] + shift + across[j])
