"""The compiled sweeps of a box QP, with shrinking and momentum."""

from typing import NamedTuple

import numpy as np

from dualgap.problems.support.arrays import Array
from dualgap.problems.support.jit import in_place
from dualgap.solvers.dual_cd.sweeps_jit import (
    IMBALANCE,
    INTERCEPT,
    CentredRows,
    fetch_ahead,
    follow,
    score,
    shuffle,
)

# One record. `separable` is the part of `dual` that is a sum over the rows, `streak` counts the
# times in a row that `dual` rose, and `work` is in sweeps over all rows.
PROGRESS = np.dtype(
    [(name, float) for name in ("gap", "dual", "separable", "streak", "sweeps", "work")]
)

_PLAIN_SWEEPS = 6  # momentum pays only once the first large moves are over
_MOST_MOMENTUM = 0.95
_SETTLED = 2.0  # a row is left out if held at a bound by this many typical gradients of the movers
LEAST_WORK = 1e-3  # what a sweep of very few rows counts for


class Box(NamedTuple):
    """A `BoxQP`, in types that do not vary."""

    p: Array
    low: Array
    high: Array
    epsilon: float
    q: Array
    move_per_dual: float  # no β need move further than this times the dual's value


class State(NamedTuple):
    beta: Array
    theta: Array
    last_beta: Array  # as they were before the last extrapolation
    last_theta: Array
    violation: Array  # the size of each β's last gradient, made negative if it could not move
    progress: Array


@in_place
def sweep(rows: CentredRows, box: Box, state: State, order: Array) -> float:
    """Maximise in each β in turn, and return the duality gap as it was met along the way."""
    beta, theta, epsilon = state.beta, state.theta, box.epsilon
    gap, longest = 0.0, box.move_per_dual * (abs(state.progress[0].dual) + 1e-300)
    for position in range(len(order)):
        fetch_ahead(rows.X, order, position)
        i = order[position]
        old, q, low, high = beta[i], box.q[i], box.low[i], box.high[i]
        gradient = box.p[i] - score(rows, i, theta) - q * old
        if epsilon:  # β stays on one side of the corner at 0, where the dual is smooth
            if old > 0 or (old == 0 and gradient > 0):
                gradient, low = gradient - epsilon, 0.0
            else:
                gradient, high = gradient + epsilon, 0.0
        new = min(max(old + gradient * (1 / (rows.curvature[i] + q)), low), high)
        size = abs(gradient)
        state.violation[i] = -size
        if new != old:
            room = min(high - old if gradient > 0 else old - low, max(longest, abs(old)))
            gap += min(room, size / (2 * q + 1e-300)) * size
            follow(rows, i, new - old, theta)
            beta[i], state.violation[i] = new, size
    return gap


@in_place
def _update_dual(rows: CentredRows, box: Box, state: State, order: Array) -> bool:
    """Bring the Lagrangian's value up to date, and tell whether it rose."""
    theta, progress = state.theta, state.progress[0]
    change = norm2 = centre = 0.0
    for i in order:
        new, old = state.beta[i], state.last_beta[i]
        change += (new - old) * (box.p[i] - box.q[i] * (new + old) / 2)
        change -= box.epsilon * (abs(new) - abs(old))
    imbalance = theta[IMBALANCE]
    for j in range(len(rows.mean)):
        w = theta[j] - imbalance * rows.mean[j]
        norm2 += w * w
        centre += w * rows.mean[j]
    progress.separable += change
    before = progress.dual
    progress.dual = progress.separable - norm2 / 2 - (theta[INTERCEPT] + centre) * imbalance
    return bool(progress.dual > before)


@in_place
def _extrapolate_and_shrink(
    rows: CentredRows, box: Box, state: State, order: Array, momentum: float
) -> int:
    """Carry β on along its last move. Put the unsettled rows first, and count them."""
    beta, theta, last_beta, last_theta, violation, _ = state
    squares = movers = 0.0
    for i in order:
        squares += max(violation[i], 0.0) ** 2
        movers += violation[i] > 0
    settled = -_SETTLED * np.sqrt(squares / (movers + 1))
    if state.progress[0].sweeps == 1:
        settled = -np.inf
    for j in range(len(theta)):
        theta[j], last_theta[j] = theta[j] + momentum * (theta[j] - last_theta[j]), theta[j]
    kept = 0
    for i in order:
        ahead = beta[i] + momentum * (beta[i] - last_beta[i])
        last_beta[i] = beta[i]
        if not (box.epsilon and ahead * beta[i] <= 0):
            beta[i] = min(max(ahead, box.low[i]), box.high[i])
        if beta[i] != ahead:
            follow(rows, i, beta[i] - ahead, theta)
        order[kept] = i
        kept += (violation[i] >= settled) | (beta[i] != last_beta[i])
    return kept


@in_place
def settle(
    rows: CentredRows,
    box: Box,
    state: State,
    order: Array,
    enough: float,
    most_work: float,
    checking: bool,
) -> int:
    """Sweep until the relative gap is under `enough`. Returns how many rows are still unsettled.

    A check is one sweep. It moves few rows, so it takes them in their stored order, which is faster.
    """
    progress = state.progress[0]
    while True:
        progress.sweeps += 1
        progress.work += len(order) / len(state.beta) + LEAST_WORK
        if not checking:
            shuffle(order, int(progress.sweeps))
        progress.gap = sweep(rows, box, state, order)
        done = checking or (progress.gap <= enough * abs(progress.dual) and progress.sweeps > 1)
        if done:  # this point may be judged, so it gets no momentum
            progress.streak = -1
        if checking or progress.sweeps < 5 or progress.sweeps % 2 == 0:
            rose = _update_dual(rows, box, state, order)
            progress.streak = progress.streak + 1 if rose and progress.sweeps > _PLAIN_SWEEPS else 0
            momentum = min(progress.streak / (progress.streak + 3), _MOST_MOMENTUM)
            order = order[: _extrapolate_and_shrink(rows, box, state, order, momentum)]
        multiplier_step = rows.rho * state.theta[IMBALANCE]
        state.theta[INTERCEPT] += multiplier_step
        state.last_theta[INTERCEPT] += multiplier_step
        if done or progress.work >= most_work:
            return len(order)
