"""Kernel entries in double-double: each is the sum of a `high` and a `low` array's entry.

The arithmetic is Dekker's (A floating-point technique for extending the available precision, 1971).
Every inner loop runs over independent entries, so it vectorises with nothing reordered.
"""

from decimal import Decimal, localcontext

import numpy as np

from dualgap.problems.certificate.compensated_jit import add_product, two_product, two_sum
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.jit import strict

# With |r| ≤ ln 2 / 2048, the terms of eʳ past the second are under 6e-8. They alone are rounded,
# about ten times, and the series is cut at r⁶/720 < 3e-24.
EXP_ERROR = 2.0**-72
_BITS = 10
_STEPS = 1 << _BITS
_LARGEST = 100.0  # e⁻¹⁰⁰ stands for anything smaller


def _tables() -> tuple[tuple[float, float], Array]:
    """ln 2 / 1024, and 2^(−k/1024) for each k under 1024, in two parts."""

    def parts(number: Decimal) -> tuple[float, float]:
        return float(number), float(number - Decimal(float(number)))

    with localcontext(prec=50):
        step = Decimal(2).ln() / _STEPS
        ratio = (-step).exp()
        return parts(step), np.array([parts(ratio**k) for k in range(_STEPS)])


(_STEP_HIGH, _STEP_LOW), _FRACTIONS = _tables()
_HALVINGS = np.ldexp(1.0, -np.arange(256))


@strict
def _multiply(high: float, low: float, other_high: float, other_low: float) -> tuple[float, float]:
    """It errs by under 8u² of the product."""
    product, lost = two_product(high, other_high)
    return two_sum(product, lost + (high * other_low + low * other_high))


@strict
def _exp_of_minus(high: float, low: float) -> tuple[float, float]:
    """By a table and a short series (Tang, Table-driven implementation of the exponential, 1989)."""
    high, low = (high, low) if high < _LARGEST else (_LARGEST, 0.0)
    high, low = (high, low) if high > 0 else (0.0, 0.0)  # no true distance is negative
    steps = np.rint(high * (1 / _STEP_HIGH))
    whole, lost = two_product(steps, _STEP_HIGH)
    r, r_low = two_sum(whole - high, (lost - low) + steps * _STEP_LOW)  # whole − high is exact
    tail = r * r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120)))) + r_low * (1 + r)
    k = np.uint32(steps)
    entry, scale = np.uint32(k & (_STEPS - 1)), _HALVINGS[np.uint32(k >> _BITS)]
    base, base_low = scale * _FRACTIONS[entry, 0], scale * _FRACTIONS[entry, 1]
    high, low = add_product(base, base_low * (1 + r), base, r)
    return two_sum(high, low + base * tail)


@strict
def distances(A: Array, columns: Array, squared: bool) -> tuple[Array, Array]:
    """Σ(a − b)² or Σ|a − b|, between each row of A and each of the `columns`."""
    highs, lows = np.zeros((len(A), columns.shape[1])), np.zeros((len(A), columns.shape[1]))
    for i in range(len(A)):
        high, low = highs[i], lows[i]
        for k in range(A.shape[1]):
            a, b = A[i, k], columns[k]
            for j in range(len(b)):
                step, lost = two_sum(a, -b[j])
                factor = step if squared else np.copysign(1.0, step)
                correction = lost * (2 * step if squared else factor)
                high[j], low[j] = add_product(high[j], low[j] + correction, step, factor)
    return highs, lows


@strict
def distances_from_inner(highs: Array, lows: Array, down: Array, across: Array) -> None:
    """a·b becomes ‖a‖² + ‖b‖² − 2a·b. `down` and `across` have a row for each part of ‖·‖²."""
    for i in range(len(highs)):
        high, low, own_high, own_low = highs[i], lows[i], down[0, i], down[1, i]
        for j in range(len(high)):
            norms, lost = two_sum(own_high, across[0, j])
            high[j], also_lost = two_sum(norms, -2 * high[j])
            low[j] = (own_low + across[1, j] - 2 * low[j]) + (lost + also_lost)


@strict
def decay(high: Array, low: Array, gamma: float) -> None:
    """Each t, in flat arrays, becomes exp(−γt)."""
    for j in range(len(high)):
        t, t_low = two_sum(high[j], low[j])
        t, t_low = _multiply(t, t_low, gamma, 0.0)
        high[j], low[j] = _exp_of_minus(t, t_low)


@strict
def power(high: Array, low: Array, gamma: float, coef0: float, degree: int) -> None:
    """Each t, in flat arrays, becomes (γt + coef0)^degree."""
    base, base_low = np.empty(len(high)), np.empty(len(high))
    for j in range(len(high)):
        t, t_low = two_sum(high[j], low[j])
        t, t_low = add_product(coef0, gamma * t_low, gamma, t)
        base[j], base_low[j] = two_sum(t, t_low)
        high[j], low[j] = 1.0, 0.0
    for _ in range(degree):
        for j in range(len(high)):
            high[j], low[j] = _multiply(high[j], low[j], base[j], base_low[j])


@strict
def add_weighted_rows(highs: Array, lows: Array, beta: Array, sums: Array) -> None:
    """Add Σ βᵢ·(row i) to the two parts in the rows of `sums`."""
    leading, trailing = sums[0], sums[1]
    for i in range(len(beta)):
        high, low, factor = highs[i], lows[i], beta[i]
        for j in range(len(high)):
            small = trailing[j] + factor * low[j]
            leading[j], trailing[j] = add_product(leading[j], small, factor, high[j])
