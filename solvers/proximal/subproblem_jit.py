"""Coordinate descent and active-set steps on the quadratic model of `subproblem`.

H is a Gram matrix, whose `state` is the one row Hp. Or it is (columns, slot, output, h, a), whose
state is h·Zp for each class, and then for many classes the row Σ a·Zp.
"""

from typing import Any

import numpy as np
from numba import types

from dualgap.problems.data.rows_jit import column, row_dot, span, value
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.jit import REORDER, compiled, implements, in_place


def _product(H: Any, state: Array, e: int) -> float:
    """(Hp)ₑ."""
    raise TypeError("Only compiled code can call this.")


def _move(H: Any, state: Array, e: int, change: float) -> None:
    """pₑ += change."""
    raise TypeError("Only compiled code can call this.")


def _gram_move(H: Array, state: Array, e: int, change: float) -> None:
    for k in range(state.shape[1]):
        state[0, k] += change * H[e, k]


def _column_product(H: Any, state: Array, e: int) -> float:
    columns, slot, output, _, a = H
    j, own = slot[e], output[e]
    total = row_dot(columns, j, state[own])
    if len(a):
        factor, mean = a[own], state[len(a)]
        for k in range(span(columns, j, 0), span(columns, j, 1)):
            i = column(columns, j, k)
            total -= value(columns, j, k) * factor[i] * mean[i]
    return float(total)


def _column_move(H: Any, state: Array, e: int, change: float) -> None:
    columns, slot, output, h, a = H
    j, own = slot[e], output[e]
    for part in range(1 + (len(a) > 0)):
        factor, line = (a[own], state[len(a)]) if part else (h[own], state[own])
        for k in range(span(columns, j, 0), span(columns, j, 1)):
            i = column(columns, j, k)
            line[i] += change * value(columns, j, k) * factor[i]


@implements(_product, REORDER)
def _choose_product(H: Any, state: Any, e: Any) -> Any:
    return (lambda H, state, e: state[0, e]) if isinstance(H, types.Array) else _column_product


@implements(_move)
def _choose_move(H: Any, state: Any, e: Any, change: Any) -> Any:
    return _gram_move if isinstance(H, types.Array) else _column_move


@in_place
def move(H: Any, state: Array, members: Array, changes: Array) -> None:
    for position in range(len(members)):
        if changes[position] != 0:
            _move(H, state, members[position], changes[position])


@compiled
def products(H: Any, state: Array, members: Array) -> Array:
    out = np.empty(len(members))
    for position in range(len(members)):
        out[position] = _product(H, state, members[position])
    return out


@in_place
def sweep(
    H: Any, state: Array, x: Array, linear: Array, ridge: Array, metric: Array,
    l1: Array, low: Array, high: Array, starts: Array, allowed: Array, work: Array,
) -> tuple[float, int]:  # fmt: skip
    """Minimise over each block in turn, where the diagonal `metric` bounds its Hessian.

    Returns the largest residual that it met, against that allowed, and how many blocks left or
    reached zero.
    """
    worst, switched = 0.0, 0
    for block in range(len(starts) - 1):
        first, stop = starts[block], starts[block + 1]
        size = 0.0
        for e in range(first, stop):
            work[e] = metric[e] * x[e] - (linear[e] + ridge[e] * x[e] + _product(H, state, e))
            size += work[e] ** 2
        radius = 0.0
        if stop - first > 1 and size > l1[first] ** 2:
            radius = _radius(work[first:stop], metric[first:stop], l1[first])
        was_zero = is_zero = True
        for e in range(first, stop):
            if stop - first > 1:
                new = work[e] * radius / (metric[e] * radius + l1[e]) + 0.0 if radius else 0.0
            else:
                new = (work[e] - min(max(work[e], -l1[e]), l1[e])) / metric[e]
                new = min(max(new, low[e]), high[e])
            was_zero, is_zero = was_zero and x[e] == 0, is_zero and new == 0
            if new != x[e]:
                _move(H, state, e, new - x[e])
                worst = max(worst, abs(new - x[e]) * metric[e] / allowed[e])
                x[e] = new
        switched += was_zero != is_zero
    return worst, switched


@compiled
def overlaps(H: Array, starts: Array) -> Array:
    """Factors that make H's diagonal bound each of its blocks, by Gershgorin's theorem."""
    sums = np.ones(starts[-1])
    for block in range(len(starts) - 1):
        for e in range(starts[block], starts[block + 1]):
            for k in range(starts[block], e):
                correlation = abs(H[e, k]) / (np.sqrt(H[e, e]) * np.sqrt(H[k, k]) + 1e-300)
                sums[e] += correlation
                sums[k] += correlation
    return sums


@in_place
def _radius(z: Array, metric: Array, l1: float) -> float:
    """‖x‖ at the least of ½ Σ mx² − z·x + λ‖x‖, which is the root of ‖z/(mr + λ)‖ = 1.

    Newton's method on the reciprocal rises to it from 0 (Moré and Sorensen, 1983).
    """
    radius = 0.0
    for _ in range(50):
        square = slope = 0.0
        for e in range(len(z)):
            inverse = 1 / (metric[e] * radius + l1)
            square += (z[e] * inverse) ** 2
            slope += (z[e] * inverse) ** 2 * metric[e] * inverse
        step = square * (np.sqrt(square) - 1) / slope
        radius += max(step, 0.0)
        if not step > 1e-8 * radius:
            break
    return radius


# A Cholesky factor of H + ridge on `members`, kept up to date as they come and go.


@in_place
def assemble(
    H: Array, ridge: Array, members: Array, block: Array, bend: Array, unit: Array, out: Array
) -> None:
    """The lower triangle of H + ridge on the members, plus bend·(I − uuᵀ) in each block."""
    for i in range(len(members)):
        source, line = H[members[i]], out[i]
        for j in range(i + 1):
            line[j] = source[np.uint64(members[j])]
        line[i] += ridge[members[i]] + 1e-14 * bend[i]
        j = i
        while j >= 0 and block[members[j]] == block[members[i]]:
            line[j] += bend[i] * ((i == j) - unit[i] * unit[j])
            j -= 1


@in_place
def _forward(factor: Array, x: Array) -> None:
    for i in range(len(x)):
        line, known = factor[i], 0.0
        for j in range(i):
            known += line[j] * x[j]
        x[i] = (x[i] - known) / line[i]


@in_place
def solve(factor: Array, x: Array) -> None:
    _forward(factor, x)
    for i in range(len(x) - 1, -1, -1):
        line = factor[i]
        x[i] = found = x[i] / line[i]
        for j in range(i):
            x[j] -= found * line[j]


@in_place
def _remove(factor: Array, members: Array, count: int, position: int, work: Array) -> None:
    """By Givens rotations (Golub and Van Loan, §6.5.4), applied a row at a time."""
    cosines, sines = work[0], work[1]
    for i in range(position, count - 1):
        source, line, members[i] = factor[i + 1], factor[i], members[i + 1]
        for j in range(position):
            line[j] = source[j]
        carried = source[position]
        for j in range(np.uint64(position), np.uint64(i)):
            following = source[j + np.uint64(1)]
            line[j] = cosines[j] * carried + sines[j] * following
            carried = cosines[j] * following - sines[j] * carried
        line[i] = np.sqrt(carried**2 + source[i + 1] ** 2)
        cosines[i], sines[i] = carried / line[i], source[i + 1] / line[i]


@compiled
def update_factor(
    H: Array, ridge: Array, factor: Array, members: Array, count: int, wanted: Array
) -> int:
    """Make the mask `wanted` the members. Returns their count, or −1 if H is not definite."""
    work, held = np.empty((2, len(H))), np.zeros(len(H), np.bool_)
    for position in range(count - 1, -1, -1):
        held[members[position]] = True
        if not wanted[members[position]]:
            _remove(factor, members, count, position, work)
            count -= 1
    for e in range(len(wanted)):
        if wanted[e] and not held[e]:
            line, pivot = factor[count], H[e, e] + ridge[e]
            for j in range(count):
                line[j] = H[e, members[j]]
            _forward(factor, line[:count])
            for j in range(count):
                pivot -= line[j] ** 2
            if not pivot > 0:
                return -1
            line[count], members[count] = np.sqrt(pivot), e
            count += 1
    return count


@compiled
def active_set_step(
    H: Array, state: Array, x: Array, linear: Array, ridge: Array,
    l1: Array, low: Array, high: Array, factor: Array, members: Array, count: int,
) -> int:  # fmt: skip
    """Go to the least point with the members' present signs, fixing each that meets a limit.

    See Osborne, Presnell and Turlach (2000). Returns the count of members that remain.
    """
    start, descent, step = x.copy(), np.empty(len(x)), np.empty(count)
    work = np.empty((2, len(x)))
    for e in members[:count]:
        descent[e] = -(linear[e] + ridge[e] * x[e] + state[0, e] + l1[e] * np.sign(x[e]))
    while count:
        for position in range(count):
            step[position] = descent[members[position]]
        solve(factor, step[:count])
        length, blocking, stop = 1.0, -1, 0.0
        for position in range(count):
            e = members[position]
            limit = high[e] if step[position] > 0 else low[e]
            if l1[e] > 0 and start[e] * step[position] < 0:
                limit = min(limit, 0.0) if step[position] > 0 else max(limit, 0.0)
            if step[position] != 0 and (limit - x[e]) / step[position] < length:
                length, blocking, stop = (limit - x[e]) / step[position], position, limit
        for position in range(count):
            x[members[position]] += length * step[position]
            descent[members[position]] *= 1 - length
        if blocking < 0:
            break
        x[members[blocking]] = stop
        _remove(factor, members, count, blocking, work)
        count -= 1
    for e in range(len(x)):
        if x[e] != start[e]:
            _move(H, state, e, x[e] - start[e])
    return count
