"""The compiled sweeps of a box QP, with shrinking."""

from typing import NamedTuple

import numpy as np

from dualgap.problems.support.arrays import Array
from dualgap.problems.support.jit import in_place
from dualgap.solvers.dual_cd.sweeps_jit import (
    IMBALANCE,
    INTERCEPT,
    Swept,
    extrapolate,
    fetch_ahead,
    follow,
    row_record,
    score,
    shuffle,
)

RECORD = row_record("p", "low", "high", "q")
# What the last sweep met. `settled` is the gradient beyond which a row at a bound is left out.
PROGRESS = np.dtype([(name, float) for name in ("gap", "settled", "work")])

_SETTLED = 3.0  # in typical gradients of the rows that moved
_QUICK_FALL = 0.5  # sweeps that cut the gap by this factor need no momentum
LEAST_WORK = 1e-3  # what a sweep of very few rows counts for, in sweeps of all


class State(NamedTuple):
    theta: Array
    last_theta: Array
    schedule: Array
    progress: Array
    epsilon: float
    longest_move: float  # that any β may still need


@in_place
def sweep(rows: Swept, state: State, order: Array) -> int:
    """Maximise in each β in turn. Puts the unsettled rows first, and counts them."""
    theta, epsilon, progress = state.theta, state.epsilon, state.progress[0]
    a, gamma = state.schedule[0].a, state.schedule[0].gamma
    into_u, settled = (a - 1) / gamma, progress.settled
    gap = squares = movers = 0.0
    kept = 0
    for position in range(len(order)):
        fetch_ahead(rows, order, position, theta)
        i = order[position]
        row = rows.records[i]
        z, q, low, high = row.z, row.q, row.low, row.high
        inverse, beta = 1 / (a * row.curvature + q), z + gamma * row.u
        residual = row.p - score(rows, i, theta)

        gradient = residual - q * z
        if epsilon:  # z stays on one side of the corner at 0, where the dual is smooth
            if z > 0 or (z == 0 and gradient > 0):
                gradient, low = gradient - epsilon, 0.0
            else:
                gradient, high = gradient + epsilon, 0.0
        new = min(max(z + gradient * inverse, low), high)
        if new != z:
            follow(rows, i, a * (new - z), theta)
            row.z = new
            row.u += into_u * (new - z)
            squares += gradient * gradient
            movers += 1
        size = abs(gradient)
        room = min(
            max(high - beta, 0.0) if gradient > 0 else max(beta - low, 0.0), state.longest_move
        )
        gap += (min(room, size / (2 * q)) if q else room) * size
        order[kept] = i
        kept += (new != z) | (size < settled)
    progress.gap, progress.settled = gap, _SETTLED * np.sqrt(squares / (movers + 1))
    return kept


@in_place
def settle(
    rows: Swept, state: State, order: Array, enough: float, most_work: float, shuffled: bool
) -> int:
    """Sweep until the gap is `enough`, at least once. Returns how many rows are still unsettled."""
    now, progress, theta = state.schedule[0], state.progress[0], state.theta
    while True:
        now.sweeps += 1
        progress.work += len(order) / len(rows.records) + LEAST_WORK
        if shuffled:
            shuffle(order, int(now.sweeps))
        before = progress.gap
        order = order[: sweep(rows, state, order)]
        multiplier_step = now.a * rows.rho * theta[IMBALANCE]
        theta[INTERCEPT] += multiplier_step
        state.last_theta[INTERCEPT] += multiplier_step
        if progress.gap <= enough and not now.streak:
            return len(order)
        if now.streak or progress.gap > _QUICK_FALL * before:
            extrapolate(theta, state.last_theta, state.schedule)
        if progress.gap <= enough or progress.work >= most_work:
            return len(order)
