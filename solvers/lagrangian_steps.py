"""The compiled inner loop of `lagrangian`: semismooth Newton steps at one fixed σ.

With u = centre + σs(1 − y f) and α = clip(u, 0, c), the gradient in θ = (w, b) is (w, 0) − Zᵀα,
and the Hessian is I + σ Σ s zzᵀ over the free rows, those with 0 < u < c.
"""

import numpy as np

from dualgap.problems.arrays import Array
from dualgap.problems.compiled_rows import Packed, row_add, row_dot, row_outer
from dualgap.problems.jit import compiled
from dualgap.solvers.lapack import add_gram, cholesky, substitute


@compiled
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


@compiled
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


@compiled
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
def _factorise(gram: Array, sigma: float, intercept: bool, floor: float, factor: Array) -> bool:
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


@compiled
def _rotate_in(line: Array, factor: Array) -> None:
    """LLᵀ += line·lineᵀ by Givens rotations, which never square the condition number."""
    for j in range(len(line)):
        if line[j] != 0:
            radius = np.sqrt(factor[j, j] ** 2 + line[j] ** 2)
            cosine, sine = factor[j, j] / radius, line[j] / radius
            for i in range(j, len(line)):
                own = factor[i, j]
                factor[i, j], line[i] = cosine * own + sine * line[i], cosine * line[i] - sine * own


@compiled
def minimise(
    X: Packed,
    rows: tuple[Array, Array, Array],
    active: Array,
    u: Array,
    alpha_all: Array,
    theta: Array,
    pull: Array,
    hessian: tuple[Array, Array, Array, Array],
    sigma: float,
    intercept: bool,
    enough: float,
    most_steps: int,
) -> tuple[int, bool]:
    """Move θ, u and the active rows' α, keeping pull = Zᵀα. Returns the steps, and if it is done.

    It is done when the Newton decrement is under `enough`, or the free set has settled.
    """
    y, weights, cost_all = rows
    gram, counted, factor, buffer = hessian  # `counted` marks the rows that are in `gram`
    size, last = len(active), len(theta) - 1
    rate, cost, alpha, change = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    entering, leaving = np.empty(size, np.int64), np.empty(size, np.int64)
    step, floor = np.empty(last + 1), np.inf
    for k in range(size):
        i = active[k]
        rate[k], cost[k], alpha[k] = sigma * weights[i], cost_all[i], alpha_all[i]
        floor = min(floor, weights[i])

    calm = 0
    for steps in range(most_steps + 1):
        entered = left = free = 0
        for k in range(size):
            i, clipped = active[k], min(max(u[k], 0.0), cost[k])
            if clipped != alpha[k]:
                row_add(X, i, y[i] * (clipped - alpha[k]), pull)
                pull[last] += y[i] * (clipped - alpha[k])
                alpha_all[i] = alpha[k] = clipped
            is_free = (u[k] > 0) & (u[k] < cost[k])
            free += is_free
            if is_free != counted[i]:
                counted[i] = is_free
                entering[entered], leaving[left] = i, i
                entered, left = entered + is_free, left + (not is_free)
        calm = calm + 1 if steps and not entered + left else 0
        if calm >= (1 if enough else 3):
            return steps, True
        if steps == most_steps:
            break

        if not calm:
            lift = 0.0 if free and intercept else floor  # curvature for b, if no row gives any
            for afresh in (entered + left > free, True):
                if afresh:  # cheaper than the update, or rid of its rounding
                    entered = left = 0
                    for j in range(last + 1):
                        for other in range(j + 1):
                            gram[j, other] = 0.0
                    for k in range(size):
                        entering[entered] = active[k]
                        entered += counted[active[k]]
                _shift_gram(X, entering, entered, weights, 1.0, gram, buffer)
                _shift_gram(X, leaving, left, weights, -1.0, gram, buffer)
                if _factorise(gram, sigma, intercept, lift, factor):
                    break
            else:
                _factorise(gram, 0.0, False, 0.0, factor)
                factor[last, last] = np.sqrt(sigma * lift)
                for k in range(entered):
                    root = np.sqrt(sigma * weights[entering[k]])
                    for j in range(last):
                        step[j] = 0.0
                    row_add(X, entering[k], root, step)
                    step[last] = root * intercept
                    _rotate_in(step, factor)
        for j in range(last):
            step[j] = pull[j] - theta[j]
        step[last] = pull[last] if intercept else 0.0
        substitute(factor, step)
        slope, curve = -pull[last] * step[last], 0.0
        for j in range(last):
            slope += (theta[j] - pull[j]) * step[j]
            curve += step[j] * step[j]
        if not -slope > (enough if steps else 0.0):
            return steps, True

        for k in range(size):
            change[k] = y[active[k]] * (row_dot(X, active[k], step) + step[last])
        length = line_search(u, rate, cost, alpha, change, slope, curve)
        for j in range(last + 1):
            theta[j] += length * step[j]
        for k in range(size):
            u[k] -= length * rate[k] * change[k]
    return most_steps, False


@compiled
def choose_active(
    weights: Array,
    cost: Array,
    centre: Array,
    alpha: Array,
    counted: Array,
    margins: Array,
    moved: Array,
    sigma: float,
    slack: float,
) -> tuple[Array, Array]:
    """The rows that could be free if margins moved as they last did and by `slack`, and their u."""
    active, u = np.empty(len(cost), np.int64), np.empty(len(cost))
    size = 0
    for i in range(len(cost)):
        rate = sigma * weights[i]
        here, reach = centre[i] + rate * (1 - margins[i]), rate * (moved[i] + slack)
        out = (here < -reach) & (alpha[i] == 0)
        deep = (here > cost[i] + reach) & (alpha[i] == cost[i])
        active[size], u[size] = i, here
        size += (counted[i] | ~(out | deep)) & (rate > 0)
    return active[:size], u[:size]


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
