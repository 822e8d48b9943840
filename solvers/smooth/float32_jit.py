"""The compiled iteration of `float32`."""

import numpy as np

from dualgap.problems.support.arrays import Array
from dualgap.problems.support.jit import compiled, in_place
from dualgap.solvers.core.lapack_jit import substitute
from dualgap.solvers.smooth.float32_passes_jit import (
    ALPHA,
    CURVATURE,
    LENGTHS,
    factorise,
    image_of,
    leverage,
    move,
    weighted_sum,
)

_ROWS_PER_PARAMETER = 26  # in a sampled Hessian
_LEAST_SHARE = 0.1  # of the rows in one: drawing fewer costs about as much
_LEVERAGE_STEPS = 4  # for which the rows' lengths are kept
_FLAT = 0.1  # a line search ends where this share of the slope is left
_MOST_TRIALS = 30
_NOISE = 1e-9  # a smaller relative decrement may be mostly float32's rounding


@in_place
def _inner(one: Array, other: Array) -> float:
    total = 0.0
    for j in range(len(one)):
        total += one[j] * other[j]
    return total


@in_place
def _two_loop(factor: Array, s: Array, y: Array, shares: Array, descent: Array, out: Array) -> None:
    """L-BFGS's step, from a factor of its initial matrix and its pairs, oldest first."""
    for j in range(len(out)):
        out[j] = descent[j]
    for k in range(len(s) - 1, -1, -1):
        shares[k] = _inner(s[k], out) / _inner(s[k], y[k])
        for j in range(len(out)):
            out[j] -= shares[k] * y[k, j]
    substitute(factor, out)
    for k in range(len(s)):
        share = shares[k] - _inner(y[k], out) / _inner(s[k], y[k])
        for j in range(len(out)):
            out[j] += share * s[k, j]


@in_place
def _search(
    Z: Array, cost: Array, rows: Array, step: Array, slope: float, linear: float, curve: float
) -> tuple[float, float]:
    """A length at which the objective is nearly flat along a step, and Σα there.

    It falls at the rate `slope` at first, and the ridge's share of its derivative is linear +
    length·curve. This is the secant method on that derivative, inside a bracket.
    """
    length, target, low, high, fall_low, fall_high = 0.0, 1.0, 0.0, np.inf, slope, 0.0
    for trial in range(_MOST_TRIALS):
        advance = float(np.float64(np.float32(target - length)))
        fall, mass = move(Z, cost, rows, step, advance, trial)
        length += advance
        fall -= linear + length * curve
        if abs(fall) <= _FLAT * slope or slope < _NOISE * mass:
            break
        if fall > 0:
            target = length * min(1 + 1.5 * fall / max(slope - fall, 1e-300), 3)
            low, fall_low = length, fall
        else:
            high, fall_high = length, fall
        if high < np.inf:
            target = low + (high - low) * min(max(fall_low / (fall_low - fall_high), 0.2), 0.8)
    return length, mass


@compiled
def minimise(
    Z: Array, cost: Array, ridge: Array, theta: Array, rows: Array, rare_values: bool,
    tol: float, enough: float, most_steps: int,
) -> tuple[int, bool]:  # fmt: skip
    """Minimise ½ Σ ridge θ² + Σ c log(1 + exp(−m − z·θ)), where `rows[MARGINS]` holds m at first.

    Returns the steps taken, and whether the gap seems under `tol`. It also stops when the
    relative decrement is under `enough`, or float32 can do no more.
    """
    width, n = len(Z), len(cost)
    alpha, h, lengths = rows[ALPHA][:n], rows[CURVATURE][:n], rows[LENGTHS][:n]
    descent, step, factor = np.empty(width), np.empty(width), np.empty((width, width))
    s, y, shares = (
        np.empty((most_steps, width)),
        np.empty((most_steps, width)),
        np.empty(most_steps),
    )
    decrement, price, stale = np.inf, 0.0, True
    pairs = age = slow = 0
    measured = -_LEVERAGE_STEPS
    cold = _inner(theta[:-1], theta[:-1]) == 0
    for i in range(n):
        lengths[i] = 1
    mass = move(Z, cost, rows, theta, 1.0, int(np.int64(0)))[1]  # a literal 0 would recompile

    for steps in range(most_steps):
        image_of(Z, alpha, descent)
        objective = mass  # α never exceeds its row's loss
        for j in range(width):
            descent[j] -= ridge[j] * theta[j]
            objective += ridge[j] * theta[j] ** 2 / 2
        gap = descent[-1] ** 2 / mass
        for j in range(width - 1):  # the dual's loss by the gradient, once α is balanced
            gap += (abs(descent[j]) + abs(descent[-1])) ** 2 / (2 * ridge[j])
        if gap <= tol * objective and (steps or not cold):  # w = 0 ranks nothing, however good
            return steps, True
        if steps:
            for j in range(width):
                y[pairs, j] -= descent[j]
            pairs += int(_inner(s[pairs], y[pairs]) > 0)

        before = decrement
        for _ in range(2):
            if stale:
                if rare_values and steps >= measured + _LEVERAGE_STEPS:
                    leverage(Z, h, ridge, lengths)
                    measured = steps
                # Σ h·length counts the parameters that the rows, and not the ridge, determine.
                parameters = weighted_sum(h, lengths) if rare_values else width
                size = max(_ROWS_PER_PARAMETER * parameters, _LEAST_SHARE * n)
                price = min(size / n, 0.4) * (24 + width / 7)  # a Hessian's cost, in steps
                far = decrement > objective / 10 and (steps or cold)
                if not factorise(Z, h, lengths, size / 3 if far else size, ridge, factor):
                    return steps, False
                pairs = age = 0
            _two_loop(factor, s[:pairs], y[:pairs], shares, descent, step)
            decrement = _inner(descent, step)
            if stale or decrement < 0.05 * before or age < price:
                break
            stale = True
        slow += int(decrement > 0.5 * before and decrement < _NOISE * objective)
        if slow > 1 or not decrement > enough * objective:
            return steps, False

        linear = curve = 0.0
        for j in range(width):
            step[j] = np.float32(step[j])
            linear += ridge[j] * theta[j] * step[j]
            curve += ridge[j] * step[j] ** 2
        length, mass = _search(Z, cost, rows, step, decrement, linear, curve)
        for j in range(width):
            s[pairs, j], y[pairs, j] = length * step[j], descent[j]
            theta[j] += s[pairs, j]
        age += 1
        stale = bool(decrement > 0.1 * objective and age >= price / 2)
    return most_steps, False
