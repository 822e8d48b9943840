"""The compiled inner loop of `lagrangian`: semismooth Newton steps at one fixed σ.

With u = centre + σs(1 − y f) and α = clip(u, 0, c), the gradient in θ = (w, b) is (w, 0) − Zᵀα,
and the Hessian is I + σ Σ s zzᵀ over the free rows, those with 0 < u < c.
"""

from typing import Any

import numpy as np

from dualgap.problems.data.rows_jit import Packed, row_add, row_dot, row_outer
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.jit import compiled, in_place
from dualgap.solvers.core.lapack_jit import add_gram, cholesky, substitute

Rowwise = tuple[Array, Array, Array]  # y, pace and α, for every row
Near = tuple[Array, Array, Array, Array, Array]  # the rows in play, and their u, σ·pace, c and α
# The free rows' Gram matrix, a mask of them, the factor, a buffer for BLAS, and two of row numbers.
Hessian = tuple[Array, Array, Array, Array, Array, Array]


@in_place
def measure(
    X: Packed, y: Array, cost: Array, alpha: Array, theta: Array, margins: Array, moved: Array
) -> tuple[float, float, float]:
    """Update the margins and how far each moved. Returns Σ cξ, Σ α(1 − m), and the least m."""
    loss = credit = 0.0
    least = np.inf
    for i in range(len(y)):
        margin = y[i] * (row_dot(X, i, theta) + theta[-1])
        moved[i], margins[i] = abs(margin - margins[i]), margin
    for i in range(len(y)):
        loss += cost[i] * (1 - margins[i]) if margins[i] < 1 else 0.0
        credit += alpha[i] * (1 - margins[i])
    for i in range(len(y)):
        least = margins[i] if margins[i] < least and cost[i] > 0 else least
    return loss, credit, least


@in_place
def line_search(
    u: Array, rate: Array, cost: Array, alpha: Array, change: Array, slope: float, curve: float
) -> float:
    """The root of the piecewise linear derivative, by Newton's method inside a bracket."""
    low, high, length = 0.0, np.inf, 1.0
    for _ in range(100):
        first, second = slope + length * curve, curve
        for k in range(len(u)):
            speed = rate[k] * change[k]
            moved = u[k] - length * speed
            clipped = moved if moved > 0 else 0.0
            clipped = clipped if clipped < cost[k] else cost[k]
            first -= (clipped - alpha[k]) * change[k]
            second += speed * change[k] if clipped == moved else 0.0
        if abs(first) <= -1e-3 * slope:
            break
        if first < 0:
            low = length
        else:
            high = length
        if high - low <= 1e-14 * low:
            break
        length -= first / second
        if not low < length < high:
            length = 4 * low if high == np.inf else np.sqrt(low * high) if low else high / 8
    return length


@in_place
def _shift_gram(
    X: Packed, rows: Array, count: int, weights: Array, sign: float, gram: Array, buffer: Array
) -> None:
    """gram += sign·Σ s zzᵀ, through BLAS if there is a buffer and enough rows to repay it."""
    if count < 3 or not len(buffer):
        for k in range(count):
            row_outer(X, rows[k], sign * weights[rows[k]], gram)
        return
    filled = 0
    for k in range(count):
        root, line = np.sqrt(weights[rows[k]]), buffer[filled]
        for j in range(len(line)):
            line[j] = 0.0
        row_add(X, rows[k], root, line)
        line[-1] = root
        filled += 1
        if filled == len(buffer) or k == count - 1:
            add_gram(buffer, filled, sign, gram)
            filled = 0


@compiled
def _factorise(gram: Array, sigma: float, intercept: Any, floor: float, factor: Array) -> bool:
    """Cholesky's factor of the Hessian. Says whether it is accurate."""
    last = len(gram) - 1
    for i in range(last + 1):
        for j in range(i + 1):
            factor[i, j] = sigma * gram[i, j] * (intercept or i < last)
        factor[i, i] += 1.0 if i < last or not intercept else sigma * floor
    accurate = cholesky(factor)
    for i in range(last + intercept):
        accurate &= factor[i, i] ** 2 > 1e-12 * sigma * gram[i, i]
    return accurate


@in_place
def _rotate_in(line: Array, factor: Array) -> None:
    """LLᵀ += line·lineᵀ by Givens rotations, which never square the condition number."""
    for j in range(len(line)):
        if line[j] != 0:
            radius = np.sqrt(factor[j, j] ** 2 + line[j] ** 2)
            cosine, sine = factor[j, j] / radius, line[j] / radius
            for i in range(j, len(line)):
                own = factor[i, j]
                factor[i, j], line[i] = cosine * own + sine * line[i], cosine * line[i] - sine * own


@in_place
def synchronise(
    X: Packed, rows: Rowwise, near: Near, pull: Array, hessian: Hessian, afresh: np.bool_
) -> tuple[int, int]:
    """Bring α, pull = Zᵀα and the Gram matrix into line with u. Returns the changed and free rows."""
    y, pace, alpha_all = rows
    active, u, _, cost, alpha = near
    gram, counted, _, buffer, entering, leaving = hessian
    entered = left = free = 0
    for k in range(len(active)):
        i, clipped = active[k], min(max(u[k], 0.0), cost[k])
        if clipped != alpha[k]:
            row_add(X, i, y[i] * (clipped - alpha[k]), pull)
            pull[-1] += y[i] * (clipped - alpha[k])
            alpha_all[i] = alpha[k] = clipped
        is_free = (u[k] > 0) & (u[k] < cost[k])
        free += is_free
        if is_free != counted[i]:
            counted[i] = is_free
            entering[entered], leaving[left] = i, i
            entered, left = entered + is_free, left + (not is_free)
    changed = entered + left
    if afresh or changed > free:  # rid of the updates' rounding, or cheaper than they are
        entered = left = 0
        for j in range(len(gram)):
            for other in range(j + 1):
                gram[j, other] = 0.0
        for i in active:
            entering[entered] = i
            entered += counted[i]
    _shift_gram(X, entering, entered, pace, 1.0, gram, buffer)
    _shift_gram(X, leaving, left, pace, -1.0, gram, buffer)
    return changed, free


@compiled
def advance(
    X: Packed, y: Array, near: Near, theta: Array, step: Array, slope: float, longest: float
) -> None:
    """Move θ and u to the best point along a step, on which the objective starts at `slope`."""
    active, u, rate, cost, alpha = near
    change, curve = np.empty(len(active)), 0.0
    for k in range(len(active)):
        change[k] = y[active[k]] * (row_dot(X, active[k], step) + step[-1])
    for j in range(len(step) - 1):
        curve += step[j] * step[j]
    length = (
        min(line_search(u, rate, cost, alpha, change, slope, curve), longest) if slope < 0 else 1.0
    )
    for j in range(len(step)):
        theta[j] += length * step[j]
    for k in range(len(active)):
        u[k] -= length * rate[k] * change[k]


@compiled
def minimise(
    X: Packed, rows: Rowwise, near: Near, theta: Array, pull: Array, hessian: Hessian,
    sigma: float, intercept: bool, floor: float, enough: float, most_steps: int,
) -> tuple[int, bool]:  # fmt: skip
    """Newton steps, until the decrement is under `enough` or the free set has settled.

    Returns the steps taken, and whether it got there.
    """
    # Flags are passed as np.bool_, as Numba would compile a copy for each literal.
    y, pace, _ = rows
    gram, _, factor, _, free_rows, _ = hessian
    last, calm = len(theta) - 1, 0
    step = np.empty(last + 1)
    for steps in range(most_steps + 1):
        changed, free = synchronise(X, rows, near, pull, hessian, np.bool_(False))
        calm = calm + 1 if steps and not changed else 0
        if calm >= (1 if enough else 3):
            return steps, True
        if steps == most_steps:
            break
        lift = 0.0 if free and intercept else floor  # curvature for b, if no row gives any
        if not calm and not _factorise(gram, sigma, intercept, lift, factor):
            synchronise(X, rows, near, pull, hessian, np.bool_(True))
            if not _factorise(gram, sigma, intercept, lift, factor):
                _factorise(gram, 0.0, np.bool_(False), 0.0, factor)
                factor[last, last] = np.sqrt(sigma * lift)
                for i in free_rows[:free]:
                    for j in range(last):
                        step[j] = 0.0
                    row_add(X, i, np.sqrt(sigma * pace[i]), step)
                    step[last] = np.sqrt(sigma * pace[i]) * intercept
                    _rotate_in(step, factor)

        for j in range(last):
            step[j] = pull[j] - theta[j]
        step[last] = pull[last] if intercept else 0.0
        substitute(factor, step)
        slope = -pull[last] * step[last]
        for j in range(last):
            slope += (theta[j] - pull[j]) * step[j]
        if not -slope > (enough if steps else 0.0):
            return steps, True
        advance(X, y, near, theta, step, slope, np.inf)
    return most_steps, False


@compiled
def choose_near(
    pace: Array, cost: Array, centre: Array, alpha: Array, counted: Array,
    margins: Array, moved: Array, sigma: float, slack: float,
) -> Near:  # fmt: skip
    """The rows that could be free if margins moved as they last did, and by `slack` more."""
    active, size = np.empty(len(cost), np.int64), 0
    for i in range(len(cost)):
        u = centre[i] + sigma * pace[i] * (1 - margins[i])
        reach = sigma * pace[i] * (moved[i] + slack)
        out = (u < -reach) & (alpha[i] == 0)
        deep = (u > cost[i] + reach) & (alpha[i] == cost[i])
        active[size] = i
        size += (counted[i] | ~(out | deep)) & (pace[i] > 0)
    own_u, own_alpha = np.empty(size), np.empty(size)
    rate, own_cost = np.empty(size), np.empty(size)
    for k in range(size):
        i = active[k]
        rate[k], own_cost[k], own_alpha[k] = sigma * pace[i], cost[i], alpha[i]
        own_u[k] = centre[i] + rate[k] * (1 - margins[i])
    return active[:size], own_u, rate, own_cost, own_alpha


@compiled
def strayed(
    pace: Array,
    cost: Array,
    centre: Array,
    alpha: Array,
    margins: Array,
    sigma: float,
    active: Array,
) -> bool:
    """Whether some row outside `active` no longer has the α that its margin calls for."""
    wrong = np.empty(len(cost), np.bool_)
    for i in range(len(cost)):
        u = centre[i] + sigma * pace[i] * (1 - margins[i])
        wrong[i] = min(max(u, 0.0), cost[i]) != alpha[i]
    for i in active:
        wrong[i] = False
    count = 0
    for i in range(len(cost)):
        count += wrong[i]
    return count > 0
