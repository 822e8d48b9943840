"""Newton directions from a dense Hessian, kept up to date as rows come and go.

A step on a small table takes microseconds, so the whole of `newton.minimise` is compiled for it.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

import numpy as np

from dualgap.problems.data.rows_jit import row_add, row_outer
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.jit import compiled, implements, in_place
from dualgap.solvers.core.lapack_jit import add_gram, cholesky, substitute
from dualgap.solvers.semismooth import band_jit, newton
from dualgap.solvers.semismooth.band_jit import Iterate
from dualgap.solvers.semismooth.newton import Band

_LEAST_PIVOT = 1e-12  # of its diagonal entry, below which a pivot has lost its digits


class Hessian(NamedTuple):
    state: Iterate
    gram: Array  # Σ weight·zzᵀ over the free rows, in the lower triangle
    factor: Array
    buffer: Array  # rows on their way to BLAS. Empty if they are too short or sparse for it.
    damping: Array  # times σ, the curvature of coordinates that may have no other


@in_place
def _add_rows(hessian: Hessian, rows: Array, sign: float) -> None:
    """gram += sign·Σ weight·zzᵀ, through BLAS if there is a buffer and enough rows to repay it."""
    X, weights, buffer = hessian.state.X, hessian.state.weights, hessian.buffer
    if len(rows) < 3 or not len(buffer):
        for i in rows:
            row_outer(X, i, sign * weights[i], hessian.gram)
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
            add_gram(buffer, filled, sign, hessian.gram)
            filled = 0


@in_place
def _rebuild(hessian: Hessian, band: Band) -> None:
    rows, count = hessian.state.flipped, 0
    for j in range(len(hessian.gram)):
        for other in range(j + 1):
            hessian.gram[j, other] = 0.0
    for i in band.rows:
        rows[count] = i
        count += hessian.state.free[i]
    _add_rows(hessian, rows[:count], 1.0)


@in_place
def refresh(hessian: Hessian, band: Band) -> int:
    entered, left, jumped, free = band_jit.follow(hessian.state, band)
    flipped = hessian.state.flipped
    if entered + left > free:
        _rebuild(hessian, band)
    else:
        _add_rows(hessian, flipped[:entered], 1.0)
        _add_rows(hessian, flipped[len(flipped) - left :], -1.0)
    return entered + left + jumped


@in_place
def diagonal(hessian: Hessian, sigma: float, j: int) -> float:
    """The Hessian's diagonal, but for the rows' part. Any free row gives b enough curvature."""
    if j < len(hessian.gram) - 1:
        return float(hessian.state.ridge[j] + sigma * hessian.damping[j])
    if not hessian.state.intercept:
        return 1.0
    return 0.0 if hessian.gram[j, j] > 0 else float(sigma * hessian.damping[j])


@compiled
def _factorise(hessian: Hessian, sigma: float) -> bool:
    """Cholesky's factor of the Hessian. Says whether it is accurate."""
    gram, factor = hessian.gram, hessian.factor
    used = len(gram) - 1 + hessian.state.intercept
    for i in range(len(gram)):
        scale = sigma if i < used else 0.0
        for j in range(i + 1):
            factor[i, j] = scale * gram[i, j]
        factor[i, i] += diagonal(hessian, sigma, i)
    accurate = cholesky(factor)
    for i in range(used):
        accurate &= factor[i, i] ** 2 > _LEAST_PIVOT * sigma * gram[i, i]
    return accurate


@in_place
def factorise_by_rotations(hessian: Hessian, band: Band) -> None:
    """The factor by Givens rotations of the free rows, which never square the condition number."""
    state, factor, line = hessian.state, hessian.factor, hessian.state.step
    for i in range(len(line)):
        for j in range(i):
            factor[i, j] = 0.0
        factor[i, i] = np.sqrt(diagonal(hessian, band.sigma, i))
    for k in range(len(band.rows)):
        if not state.free[band.rows[k]]:
            continue
        for j in range(len(line)):
            line[j] = 0.0
        row_add(state.X, band.rows[k], np.sqrt(band.rate[k]), line)
        line[-1] = np.sqrt(band.rate[k]) * state.intercept
        for j in range(len(line)):
            if line[j] == 0:
                continue
            radius = np.sqrt(factor[j, j] ** 2 + line[j] ** 2)
            cosine, sine = factor[j, j] / radius, line[j] / radius
            for i in range(j, len(line)):
                own = factor[i, j]
                factor[i, j], line[i] = cosine * own + sine * line[i], cosine * line[i] - sine * own


@compiled
def factorise(hessian: Hessian, band: Band) -> None:
    if not _factorise(hessian, band.sigma):
        _rebuild(hessian, band)  # rid of the updates' rounding
        if not _factorise(hessian, band.sigma):
            factorise_by_rotations(hessian, band)


def _direction(system: Hessian, band: Band, same_hessian: bool) -> float:
    state, step, slope = system.state, system.state.step, 0.0
    if not same_hessian:
        factorise(system, band)
    for j in range(len(step)):
        step[j] = -band_jit.gradient(state, j)
    substitute(system.factor, step)
    for j in range(len(step)):
        slope += band_jit.gradient(state, j) * step[j]
    return slope


def _compile_as(function: Callable[..., Any], body: Callable[..., Any]) -> None:
    implements(function)(wraps(body)(lambda *types: body))


_compile_as(newton.minimise, newton.minimise)
_compile_as(newton.line_search, newton.line_search)
_compile_as(newton.refresh, lambda system, band: refresh(system, band))
_compile_as(newton.direction, _direction)
_compile_as(newton.trace, lambda system, band: (band_jit.trace(system.state, band), np.inf))
_compile_as(newton.derivatives, lambda system, band, length: band_jit.derivatives(band, length))
_compile_as(newton.move, lambda system, band, length: band_jit.move(system.state, band, length))


@compiled
def minimise(hessian: Hessian, band: Band, enough: float, most_steps: int) -> tuple[int, bool]:
    return newton.minimise(hessian, band, enough, most_steps)  # type: ignore[arg-type]
