"""The compiled loop over pairs of classes: gather a pair's matrix, run SMO, and call the check."""

import numpy as np

from dualgap.problems.certificate.kernel_pairs_jit import check_pair
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.jit import compiled, in_place
from dualgap.solvers.smo.steps_jit import pair_steps

_REDUCTION = 0.03  # of the violation, between two estimates of the gap
_MOST_ROUNDS = 12  # which take the violation below float64's last digit
_DUST = 1e-13  # of the largest |β|: this close to a bound is on it, but for rounding


@in_place
def _copy(source: Array, top: int, left: int, height: int, width: int, K: Array, at: int) -> None:
    """A block of `source`, to the diagonal of K."""
    for i in range(height):
        row, target = source[top + i, left : left + width], K[at + i, at : at + width]
        for j in range(width):
            target[j] = row[j]


@in_place
def _mirror(source: Array, top: int, left: int, height: int, width: int, K: Array) -> None:
    """A block of `source`, to the upper right of K, and its transpose to the lower left."""
    for i in range(height):
        row, target = source[top + i, left : left + width], K[i, height:]
        for j in range(width):
            target[j] = row[j]
    for start in range(0, height, 32):  # a band's columns stay in cache
        for j in range(width):
            target = K[height + j]
            for i in range(start, min(start + 32, height)):
                target[i] = source[top + i, left + j]


@in_place
def _intercepts(slopes: Array, beta: Array, low: Array, high: Array) -> tuple[float, float]:
    """Puts each β that all but meets a bound on it. At the optimum, b lies between these two."""
    dust, least, greatest = 0.0, -np.inf, np.inf
    for k in range(len(beta)):
        dust = max(dust, _DUST * abs(beta[k]))
    for k in range(len(beta)):
        if beta[k] - low[k] <= dust:
            beta[k] = low[k]
        elif high[k] - beta[k] <= dust:
            beta[k] = high[k]
        if beta[k] < high[k]:
            least = max(least, slopes[k])
        if beta[k] > low[k]:
            greatest = min(greatest, slopes[k])
    return least, greatest


@compiled
def _descend(
    K: Array, y: Array, cost: Array, beta: Array, tol: float, steps: int
) -> tuple[float, float]:
    """SMO from β = 0, until the gap seems within `tol`. Returns the interval of best intercepts."""
    n = len(y)
    slopes, low, high = np.empty(n), np.empty(n), np.empty(n)
    for k in range(n):
        beta[k], slopes[k] = 0.0, y[k]
        low[k], high[k] = min(y[k] * cost[k], 0.0), max(y[k] * cost[k], 0.0)
    b = half_width = 0.0
    for _ in range(_MOST_ROUNDS):
        if steps <= 0:
            break
        steps -= pair_steps(K, slopes, beta, low, high, _REDUCTION, steps)
        least, greatest = _intercepts(slopes, beta, low, high)
        middle, half_width = (least + greatest) / 2, max(greatest - least, 0.0) / 2
        b += middle
        gap = dual = 0.0
        for k in range(n):
            slopes[k] -= middle  # the steps need an intercept near 0
            gap += slopes[k] * ((high[k] if slopes[k] > 0 else low[k]) - beta[k])
            dual += beta[k] * (y[k] + slopes[k]) / 2
        if not gap > tol * dual:
            break
    return b - half_width, b + half_width


@compiled
def solve_pairs(
    pairs: Array, starts: Array, top: int, left: int, upper: Array, between: Array, lower: Array,
    lengths: Array, roundoffs: Array, shift: float, cost: Array, tol: float, steps: int,
    betas: Array, slacks: Array, figures: Array,
) -> None:  # fmt: skip
    """Solves each of `pairs`, given as (number, i, j), into the last three arrays: see `Batch`.

    Rows are in order of class, and class i's begin at starts[i]. `upper` is the kernel among some
    rows from `top` on, which hold each i's, and `lower` among some from `left` on, which hold each
    j's. `between` joins the two. With no `steps` none of them is read, and β = 0 is judged.
    """
    most = 0
    for p in range(len(pairs)):
        i, j = pairs[p, 1], pairs[p, 2]
        most = max(most, starts[i + 1] - starts[i] + starts[j + 1] - starts[j])
    room, vectors = np.empty(most * most), np.empty((6, most))
    for p in range(len(pairs)):
        number, i, j = pairs[p, 0], pairs[p, 1], pairs[p, 2]
        height, width = starts[i + 1] - starts[i], starts[j + 1] - starts[j]
        n, down, across = height + width, starts[i] - top, starts[j] - left
        K = room[: n * n].reshape(n, n)
        if steps:
            _copy(upper, down, down, height, height, K, 0 * height)
            _copy(lower, across, across, width, width, K, height)
            _mirror(between, down, across, height, width, K)
        y, c, own_lengths = vectors[0, :n], vectors[1, :n], vectors[2, :n]
        own_roundoffs, beta, slack = vectors[3, :n], vectors[4, :n], vectors[5, :n]
        for k in range(n):
            row = starts[i] + k if k < height else starts[j] + k - height
            y[k], c[k] = 1.0 if k < height else -1.0, cost[row]
            own_lengths[k], own_roundoffs[k] = lengths[row], roundoffs[row]

        least, greatest = _descend(K, y, c, beta, tol, steps)
        b = (least + greatest) / 2
        proof = check_pair(K, own_lengths, own_roundoffs, shift, y, c, beta, b, slack)

        for k, figure in enumerate((*proof, b, least, greatest)):
            figures[number, k] = figure
        for k in range(n):
            line, row = (j - 1, starts[i] + k) if k < height else (i, starts[j] + k - height)
            betas[line, row], slacks[line, row] = beta[k], slack[k]
