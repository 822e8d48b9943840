"""Newton directions from a dense Hessian, kept up to date as rows come and go.

A step on a small table takes microseconds, so the whole of `newton.minimise` is compiled for it.
"""

from collections.abc import Callable
from types import FunctionType
from typing import NamedTuple

import numpy as np

from dualgap.problems.data.rows_jit import Packed, row_add, row_outer
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.jit import compiled
from dualgap.solvers.core.lapack_jit import add_gram, cholesky, substitute
from dualgap.solvers.semismooth import band_jit, newton
from dualgap.solvers.semismooth.band_jit import Iterate, compile_as, internal
from dualgap.solvers.semismooth.newton import Band

_LEAST_PIVOT = 1e-12  # of its diagonal entry, below which a pivot has lost its digits


class Hessian(NamedTuple):
    state: Iterate
    gram: Array  # Σ weight·zzᵀ over the free rows, in the lower triangle
    factor: Array
    buffer: Array  # rows on their way to BLAS. Empty if they are too short or sparse for it.
    damping: Array  # times σ, the curvature of coordinates that may have no other


@internal
def _add_rows(
    X: Packed, weights: Array, rows: Array, sign: float, gram: Array, buffer: Array
) -> None:
    """gram += sign·Σ weight·zzᵀ, through BLAS if there is a buffer and enough rows to repay it."""
    if len(rows) < 3 or not len(buffer):
        for k in range(len(rows)):
            row_outer(X, rows[k], sign * weights[rows[k]], gram)
        return
    filled = 0
    for k in range(len(rows)):
        root, line = np.sqrt(weights[rows[k]]), buffer[filled]
        for j in range(len(line)):
            line[j] = 0.0
        row_add(X, rows[k], root, line)
        line[-1] = root
        filled += 1
        if filled == len(buffer) or k == len(rows) - 1:
            add_gram(buffer, filled, sign, gram)
            filled = 0


@internal
def _restart(gram: Array, rows: Array, free: Array, out: Array) -> int:
    """Empty the Gram matrix, list the free rows in `out`, and count them."""
    for j in range(len(gram)):
        for other in range(j + 1):
            gram[j, other] = 0.0
    count = 0
    for k in range(len(rows)):
        out[count] = rows[k]
        count += free[rows[k]]
    return count


def _refresh(system: Hessian, band: Band) -> int:
    state, gram, _, buffer, _ = system
    entered, left, jumped, free = band_jit.follow(state, band)
    changed, flipped = entered + left + jumped, state.flipped
    if entered + left > free:  # cheaper than the updates
        entered, left = _restart(gram, band.rows, state.free, flipped), 0
    _add_rows(state.X, state.weights, flipped[:entered], 1.0, gram, buffer)
    _add_rows(state.X, state.weights, flipped[len(flipped) - left :], -1.0, gram, buffer)
    return changed


@compiled
def start_factor(
    gram: Array, ridge: Array, damping: Array, sigma: float, intercept: bool, factor: Array
) -> None:
    """The Hessian without the rows' part. Any free row gives b enough curvature."""
    for i in range(len(gram)):
        for j in range(i):
            factor[i, j] = 0.0
        factor[i, i] = ridge[i] + sigma * damping[i]
    if not intercept:
        factor[-1, -1] = 1.0
    elif gram[-1, -1] > 0:
        factor[-1, -1] = 0.0


@internal
def _factorise(gram: Array, sigma: float, intercept: bool, factor: Array) -> bool:
    """Add the rows' part, and take Cholesky's factor. Says whether it is accurate."""
    used = len(gram) - 1 + intercept
    for i in range(used):
        for j in range(i + 1):
            factor[i, j] += sigma * gram[i, j]
    accurate = cholesky(factor)
    for i in range(used):
        accurate &= factor[i, i] ** 2 > _LEAST_PIVOT * sigma * gram[i, i]
    return accurate


@internal
def _rotate_in(line: Array, factor: Array) -> None:
    """LLᵀ += line·lineᵀ by Givens rotations, which never square the condition number."""
    for j in range(len(line)):
        if line[j] != 0:
            radius = np.sqrt(factor[j, j] ** 2 + line[j] ** 2)
            cosine, sine = factor[j, j] / radius, line[j] / radius
            for i in range(j, len(line)):
                own = factor[i, j]
                factor[i, j], line[i] = cosine * own + sine * line[i], cosine * line[i] - sine * own


def _direction(system: Hessian, band: Band, same_hessian: bool) -> float:
    state, gram, factor, buffer, damping = system
    X, step, rows, sigma = state.X, state.step, state.flipped, band.sigma
    # Try the updated Gram matrix, then one without the updates' rounding, then the rows themselves.
    count = 0
    for attempt in range(0 if same_hessian else 3):
        if attempt == 1:
            count = _restart(gram, band.rows, state.free, rows)
            _add_rows(X, state.weights, rows[:count], 1.0, gram, buffer)
        start_factor(gram, state.ridge, damping, sigma, state.intercept, factor)
        if attempt < 2:
            if _factorise(gram, sigma, state.intercept, factor):
                break
            continue
        for j in range(len(step)):
            factor[j, j] = np.sqrt(factor[j, j])
        for k in range(count):
            root = np.sqrt(sigma * state.weights[rows[k]])
            for j in range(len(step)):
                step[j] = 0.0
            row_add(X, rows[k], root, step)
            step[-1] = root * state.intercept
            _rotate_in(step, factor)

    gradient, slope = state.gradient, 0.0
    for j in range(len(step)):
        step[j] = -gradient[j]
    substitute(factor, step)
    for j in range(len(step)):
        slope += gradient[j] * step[j]
    return slope


compile_as(newton.refresh, _refresh)
compile_as(newton.direction, _direction)
compile_as(newton.trace, lambda system, band: (band_jit.trace(system.state, band), np.inf))
compile_as(newton.derivatives, lambda system, band, length: band_jit.derivatives(band, length))
compile_as(newton.move, lambda system, band, length: band_jit.move(system.state, band, length))
internal(newton.line_search)

refresh = compiled(_refresh)
# A copy of the loop that belongs to this module, so that its cached code follows all the above.
_loop = FunctionType(newton.minimise.__code__, vars(newton))
_loop.__module__ = __name__
minimise: Callable[[Hessian, Band, float, int], tuple[int, bool]] = compiled(_loop)
