"""The semismooth Newton iteration that every box-QP method shares. It does not load Numba.

The augmented Lagrangian method takes proximal steps on the dual (Rockafellar, 1976), and solves
each by semismooth Newton steps in the primal (Li, Sun and Toh, 2018; Yan and Li, 2020). In one
proximal step, a row with score f has the multiplier

    β = clip(soft(u, rate·ε), low, high),  where  u = centre + rate·(p − f)  and  rate = σ·weight.

The row is free where β moves with u. With z = (x, 1), the function to minimise has the gradient
∇R − Zᵀβ (plus `total` in b), and the generalised Hessian ∇²R + Σ rate·zzᵀ over the free rows.

How that Hessian is held and solved is up to a `System`. This source runs as it stands for the
systems that are Python classes, and `cholesky_jit` compiles it for the one that is a NamedTuple.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from dualgap.problems.support.arrays import Array

_FLAT_ENOUGH = 1e-3  # of the first slope, for a line search to stop
_REFINEMENTS = 3  # steps on one set of free rows that bring the gradient down to its rounding


class Band(NamedTuple):
    """The rows that may be free in one proximal step, with an entry for each in every vector."""

    rows: Array  # their numbers
    u: Array
    rate: Array
    low: Array
    high: Array
    beta: Array
    change: Array  # in f, along the current direction
    epsilon: float
    sigma: float


class System(Protocol):
    """The model, and a way to find Newton directions for it. Each step calls these in order."""

    def refresh(self, band: Band) -> int:
        """Set `band.beta` from `band.u`, and count the rows that are on another piece of β(u)."""

    def direction(self, band: Band, same_hessian: bool) -> float:
        """Find a descent direction, and return the slope along it."""

    def trace(self, band: Band) -> tuple[float, float]:
        """Fill `band.change`. Returns R's curvature along the direction, and the longest step."""

    def derivatives(self, band: Band, length: float) -> tuple[float, float]:
        """What the rows add to the slope at this length, −Σ Δβ·change, and to the curvature."""

    def move(self, band: Band, length: float) -> None:
        """Move the model and `band.u`."""


def multipliers(u: Array, threshold: Array | None, low: Array, high: Array) -> Array:
    """β(u), where the threshold is rate·ε."""
    if threshold is not None:
        u = u - np.minimum(np.maximum(u, -threshold), threshold)
    return np.asarray(np.minimum(np.maximum(u, low), high))


def minimise(system: System, band: Band, enough: float, most_steps: int) -> tuple[int, bool]:
    """Newton steps, until the decrement is under `enough` or no row changes piece.

    With `enough` = 0 the answer is then refined. Returns the steps, and whether it got there.
    """
    unchanged = 0
    for steps in range(most_steps + 1):
        changed = refresh(system, band)
        unchanged = unchanged + 1 if steps and not changed else 0
        if unchanged >= (1 if enough else _REFINEMENTS):
            return steps, True
        if steps == most_steps:
            break
        slope = direction(system, band, unchanged > 0)
        if not -slope > (enough if steps else 0.0):
            return steps, True
        curvature, longest = trace(system, band)
        move(system, band, min(line_search(system, band, slope, curvature), longest))
    return most_steps, False


def line_search(system: System, band: Band, slope: float, curvature: float) -> float:
    """The root of the piecewise linear derivative, by Newton's method inside a bracket."""
    low, high, length = 0.0, math.inf, 1.0
    for _ in range(100):
        first, second = derivatives(system, band, length)
        first += slope + length * curvature
        second += curvature
        if abs(first) <= -_FLAT_ENOUGH * slope:
            break
        if first < 0:
            low = length
        else:
            high = length
        if high - low <= 1e-14 * low:
            break
        if second > 0:
            length -= first / second
        if low < length < high:
            continue
        if high == math.inf:
            length = 4 * low
        elif low == 0:
            length = high / 8
        else:
            length = math.sqrt(low * high)
    return length


# Compiled code cannot call methods, so the loop calls these, which `cholesky_jit` gives bodies.


def refresh(system: System, band: Band) -> int:
    return system.refresh(band)


def direction(system: System, band: Band, same_hessian: bool) -> float:
    return system.direction(band, same_hessian)


def trace(system: System, band: Band) -> tuple[float, float]:
    return system.trace(band)


def derivatives(system: System, band: Band, length: float) -> tuple[float, float]:
    return system.derivatives(band, length)


def move(system: System, band: Band, length: float) -> None:
    system.move(band, length)
