"""The compiled passes over rows that all systems for a linear model share. See `newton`."""

from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

import numpy as np

from dualgap.problems.data.rows_jit import Packed, row_add, row_dot
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.jit import REORDER, Function, compiled, implements, in_place
from dualgap.solvers.semismooth.newton import Band


def compile_as(function: Callable[..., Any], body: Callable[..., Any]) -> None:
    """Have compiled code run `body` wherever it calls `function`."""
    implements(function, REORDER)(wraps(body)(lambda *types: body))


def internal(function: Function) -> Function:
    """Lets compiled code call it. Python still runs its source, which saves compiling a wrapper."""
    compile_as(function, function)
    return function


class Iterate(NamedTuple):
    """A linear model and its multipliers. Vectors over θ = (w, b) end with the intercept's entry."""

    X: Packed
    weights: Array  # each row's rate is σ times this
    ridge: Array  # over θ
    total: float  # the factor on b in the objective
    intercept: bool
    theta: Array
    step: Array  # the current direction
    image: Array  # Zᵀβ
    gradient: Array
    beta: Array
    free: Array  # a mask of the rows in the Hessian
    flipped: Array  # the rows that last became free, from the front, or bound, from the back


class Box(NamedTuple):
    """What a proximal step knows of every row."""

    low: Array
    high: Array
    epsilon: float
    centre: Array
    residuals: Array  # p − f
    moved: Array  # how far each residual last moved


@internal
def _shrunk(u: float, threshold: float) -> float:
    inside = u if u < threshold else threshold
    return u - (inside if inside > -threshold else -threshold)


@internal
def _clipped(u: float, low: float, high: float) -> float:
    above = u if u > low else low
    return above if above < high else high


@internal
def _multiplier(u: float, threshold: float, low: float, high: float) -> float:
    return _clipped(_shrunk(u, threshold), low, high)


@in_place
def measure(X: Packed, theta: Array, beta: Array, p: Array, box: Box) -> tuple[float, float, float]:
    """Update the residuals r, and how far each moved.

    Returns the piecewise linear loss, its bound Σ βr − ε|β|, and for a classifier the most by
    which a margin falls short of 1, up to 1.
    """
    low, high, epsilon, _, residuals, moved = box
    loss = bound = 0.0
    wrong, worst = 0, -np.inf
    for i in range(len(p)):
        r = p[i] - (row_dot(X, i, theta) + theta[-1])
        moved[i], residuals[i] = abs(r - residuals[i]), r
    for i in range(len(p)):
        r, below, above = _shrunk(residuals[i], epsilon), low[i], high[i]
        loss += (above if r > 0 else below) * r if r != 0 else 0.0
        bound += beta[i] * residuals[i] - epsilon * abs(beta[i])
        wrong += (abs(r) >= 1) & ((above if r > 0 else below) != 0)
    if wrong:
        return loss, bound, 1.0
    for i in range(len(p)):
        r = residuals[i] if high[i] > 0 else -residuals[i]
        worst = r if (r > worst) & (low[i] < high[i]) else worst
    return loss, bound, worst


@compiled
def choose(weights: Array, beta: Array, free: Array, box: Box, sigma: float, radius: float) -> Band:
    """The rows whose β could change if residuals moved as they last did, and by `radius` more."""
    low, high, epsilon, centre, residuals, moved = box
    wanted = np.empty(len(low), np.bool_)
    for i in range(len(low)):
        rate = sigma * weights[i]
        u, spread = centre[i] + rate * residuals[i], rate * (moved[i] + radius)
        least = _multiplier(u - spread, rate * epsilon, low[i], high[i])
        most = _multiplier(u + spread, rate * epsilon, low[i], high[i])
        wanted[i] = (free[i] | (least != beta[i]) | (most != beta[i])) & (rate > 0)
    size = 0
    for i in range(len(low)):
        size += wanted[i]
    rows, k = np.empty(size + 1, np.int64), 0
    for i in range(len(low)):
        rows[k] = i
        k += wanted[i]
    own = np.empty((6, size))
    band = Band(rows[:size], own[0], own[1], own[2], own[3], own[4], own[5], epsilon, sigma)
    for k in range(size):
        i = rows[k]
        band.rate[k] = sigma * weights[i]
        band.u[k] = centre[i] + band.rate[k] * residuals[i]
        band.low[k], band.high[k], band.beta[k] = low[i], high[i], beta[i]
    return band


@compiled
def count_stale(weights: Array, beta: Array, box: Box, sigma: float, rows: Array) -> int:
    """How many rows, other than these, no longer have the β that their residuals call for."""
    low, high, epsilon, centre, residuals, _ = box
    stale, count = np.empty(len(low), np.bool_), 0
    for i in range(len(low)):
        rate = sigma * weights[i]
        due = _multiplier(centre[i] + rate * residuals[i], rate * epsilon, low[i], high[i])
        stale[i] = due != beta[i]
    for k in range(len(rows)):
        stale[rows[k]] = False
    for i in range(len(low)):
        count += stale[i]
    return count


@in_place
def follow(state: Iterate, band: Band) -> tuple[int, int, int, int]:
    """Bring β, Zᵀβ, the gradient and the free rows into line with u.

    Counts the rows that became free, that became bound, that jumped a piece, and that are free.
    """
    X, image, flipped = state.X, state.image, state.flipped
    entered = left = jumped = free = 0
    for k in range(len(band.rows)):
        i, threshold = band.rows[k], band.rate[k] * band.epsilon
        shrunk, old = _shrunk(band.u[k], threshold), band.beta[k]
        new = _clipped(shrunk, band.low[k], band.high[k])
        is_free = (band.low[k] < shrunk) & (shrunk < band.high[k]) & (abs(band.u[k]) >= threshold)
        free += is_free
        if new != old:
            row_add(X, i, new - old, image)
            image[-1] += new - old
            state.beta[i] = band.beta[k] = new
            jumped += (is_free == state.free[i]) & ((not is_free) | (new * old * threshold < 0))
        if is_free != state.free[i]:
            state.free[i] = is_free
            flipped[entered if is_free else len(flipped) - 1 - left] = i
            entered += is_free
            left += not is_free
    for j in range(len(image)):
        state.gradient[j] = state.ridge[j] * state.theta[j] - image[j]
    state.gradient[-1] = state.total - image[-1] if state.intercept else 0.0
    return entered, left, jumped, free


@in_place
def trace(state: Iterate, band: Band) -> float:
    step, curvature = state.step, 0.0
    for k in range(len(band.rows)):
        band.change[k] = row_dot(state.X, band.rows[k], step) + step[-1]
    for j in range(len(step)):
        curvature += state.ridge[j] * step[j] * step[j]
    return curvature


@in_place
def derivatives(band: Band, length: float) -> tuple[float, float]:
    first = second = 0.0
    for k in range(len(band.u)):
        speed, threshold = band.rate[k] * band.change[k], band.rate[k] * band.epsilon
        u = band.u[k] - length * speed
        shrunk = _shrunk(u, threshold)
        beta = _clipped(shrunk, band.low[k], band.high[k])
        first -= (beta - band.beta[k]) * band.change[k]
        curvature = speed * band.change[k]
        second += curvature if (beta == shrunk) & (abs(u) >= threshold) else 0.0
    return first, second


@in_place
def move(state: Iterate, band: Band, length: float) -> None:
    for j in range(len(state.step)):
        state.theta[j] += length * state.step[j]
    for k in range(len(band.u)):
        band.u[k] -= length * band.rate[k] * band.change[k]
