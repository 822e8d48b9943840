"""The compiled loops of `float32_cg`. Z is float32, with one contiguous line for each column."""

import numpy as np

from dualgap.problems.data.rows_jit import Packed, column, span, value
from dualgap.problems.support import exp_log_jit as compiled_elementary  # noqa: F401  (supplies exp)
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.exp_log import exp
from dualgap.problems.support.jit import compiled
from dualgap.solvers.core.lapack_jit import add_gram, cholesky, substitute

_RUN = 512  # float32 sums go no further than this before joining a float64 one
_ZERO, _ONE = np.float32(0), np.float32(1)


@compiled
def fill_dense(X: Array, y: Array, centre: Array, stretch: Array, Z: Array) -> None:
    """Z = y·(X − centre)·stretch, transposed a tile at a time."""
    for start in range(0, len(y), 128):
        tile, signs = X[start : start + 128], y[start : start + 128]
        for j in range(len(centre)):
            line, shift, factor = Z[j][start : start + 128], centre[j], stretch[j]
            for i in range(len(signs)):
                line[i] = (tile[i, j] - shift) * factor * signs[i]


@compiled
def fill_sparse(X: Packed, y: Array, stretch: Array, Z: Array) -> None:
    for i in range(len(y)):
        for k in range(span(X, i, 0), span(X, i, 1)):
            Z[column(X, i, k), np.uint64(i)] = value(X, i, k) * stretch[column(X, i, k)] * y[i]


@compiled
def _times(Z: Array, step: Array, out: Array) -> None:
    """out = Zᵀ step, four columns at a time."""
    last = len(Z) - 1
    for start in range(0, len(out), 8 * _RUN):
        cut = slice(start, start + 8 * _RUN)
        part = out[cut]
        for i in range(len(part)):
            part[i] = 0
        for j in range(0, len(Z), 4):
            j1, j2, j3 = min(j + 1, last), min(j + 2, last), min(j + 3, last)
            z0, z1, z2, z3 = Z[j][cut], Z[j1][cut], Z[j2][cut], Z[j3][cut]
            s0, s1 = np.float32(step[j]), np.float32(step[j1] * (j1 > j))
            s2, s3 = np.float32(step[j2] * (j2 > j1)), np.float32(step[j3] * (j3 > j2))
            for i in range(len(part)):
                part[i] += s0 * z0[i] + s1 * z1[i] + s2 * z2[i] + s3 * z3[i]


@compiled
def _leverage(Z: Array, h: Array, ridge: Array, lengths: Array) -> None:
    """Each row's squared length, against the Hessian's diagonal. Rare values make a row long."""
    for i in range(len(h)):
        lengths[i] = 0
    for j in range(len(Z)):
        line, diagonal = Z[j], np.float32(ridge[j] + 1e-20)
        for i in range(len(h)):
            diagonal += h[i] * line[i] * line[i]
        inverse = _ONE / diagonal
        for i in range(len(h)):
            lengths[i] += inverse * line[i] * line[i]


@compiled
def _dot(one: Array, other: Array) -> float:
    total = 0.0
    for start in range(0, len(one), _RUN):
        left, right, partial = one[start : start + _RUN], other[start : start + _RUN], _ZERO
        for i in range(len(left)):
            partial += left[i] * right[i]
        total += np.float64(partial)
    return total


@compiled
def _move(
    margins: Array, change: Array, length: float, cost: Array, alpha: Array, h: Array
) -> None:
    """Advance the margins, and update α = c σ(−m) and its curvature h."""
    advance = np.float32(length)
    for i in range(len(margins)):
        margins[i] = margin = margins[i] + advance * change[i]
        odds = exp(-abs(margin))
        share = _ONE / (_ONE + odds)
        alpha[i] = cost[i] * share * (odds if margin > 0 else _ONE)
        h[i] = cost[i] * odds * share * share


@compiled
def _factorise(
    Z: Array, h: Array, lengths: Array, size: float, ridge: Array, factor: Array
) -> bool:
    """Cholesky's factor of the Hessian, from about `size` rows drawn by curvature and length."""
    width, n = len(Z), len(h)
    certain = np.float32(_dot(h, lengths) / size if size < n else 0.0)
    chosen, count = np.empty(n + 1, np.uint32), 0
    for i in range(n):  # `sampling.draw`'s lottery
        chosen[count] = i
        count += (
            np.float32(np.int32((i * 0x9E3779B9 >> 1) & 0x7FFFFFFF)) * np.float32(certain / 2**31)
            < h[i] * lengths[i]
        )
    gram, buffer = np.zeros((width, width), np.float32), np.empty((256, width), np.float32)
    roots = np.empty(256, np.float32)
    for start in range(0, count, 256):
        rows = chosen[start : min(start + 256, count)]
        for k in range(len(rows)):
            roots[k] = np.sqrt(max(h[rows[k]], certain / (lengths[rows[k]] + 1e-30)))
        for j in range(width):
            line = Z[j]
            for k in range(len(rows)):
                buffer[k, j] = line[rows[k]] * roots[k]
        add_gram(buffer, len(rows), 1.0, gram)
    for damping in (1e-6, 1e-4):
        for j in range(width):
            for k in range(j + 1):
                factor[j, k] = gram[j, k]
            factor[j, j] += ridge[j] + damping * gram[j, j] + 1e-30
        if cholesky(factor):
            return True
    return False


@compiled
def minimise(
    Z: Array, cost: Array, ridge: Array, spread: Array, theta: Array, margins: Array,
    alpha: Array, tol: float, enough: float, most_steps: int,
) -> tuple[int, bool]:  # fmt: skip
    """Minimise ½ Σ ridge θ² + Σ c log(1 + exp(−m − z·θ)), by conjugate gradients on Newton steps.

    `margins` holds m at first. Returns the steps taken, and whether the gap seems under `tol`.
    It also stops when the relative decrement is under `enough`, or float32 can do no more.
    """
    width, n = len(Z), len(cost)
    change, h = np.empty(n, np.float32), np.empty(n, np.float32)
    lengths = np.empty(n, np.float32)
    factor, descent, newton = np.empty((width, width)), np.empty(width), np.zeros(width)
    step, decrement, stale, age, slow = np.zeros(width), np.inf, True, 0, 0
    price = 0.0
    _times(Z, theta, change)
    _move(margins, change, 1.0, cost, alpha, h)

    for steps in range(most_steps):
        residual = objective = overlap = 0.0
        for j in range(width):
            descent[j] = _dot(alpha, Z[j]) - ridge[j] * theta[j]
            objective += ridge[j] * theta[j] ** 2 / 2
            overlap += descent[j] * newton[j]
        for j in range(width - 1):  # ½‖w − Σ αyx‖² in the caller's units, once α is balanced
            residual += (spread[j] * (abs(descent[j]) + abs(descent[-1]))) ** 2 / 2
        mass = np.float32(0)
        for i in range(n):
            mass += alpha[i]
        objective += np.float64(mass)  # α never exceeds its row's loss
        # With tiny columns even w = 0 is within `tol`, but it ranks nothing.
        if residual + descent[-1] ** 2 / mass <= tol * objective and (steps or theta[:-1].any()):
            return steps, True

        before = decrement
        for _ in range(2):
            if stale and (width > 16 or steps % 4 == 0):
                _leverage(Z, h, ridge, lengths)
            if stale:
                # Σ h·length counts the parameters that the rows, and not the ridge, determine.
                size = min(max(26 * _dot(h, lengths), n / 10), n)
                price = size * (2 + width / 80) * 8 / n  # a Hessian's cost, in steps
                size /= 3 if decrement > objective / 10 else 1
                if not _factorise(Z, h, lengths, size, ridge, factor):
                    return steps, False
            for j in range(width):
                newton[j] = descent[j]
            substitute(factor, newton)
            decrement = 0.0
            for j in range(width):
                decrement += descent[j] * newton[j]
            if stale or decrement < 0.05 * before or age < price:
                break
            stale = True
        slow += int(decrement > 0.5 * before and decrement < 1e-9 * objective)
        if slow > 1 or not decrement > enough * objective:
            return steps, False

        carry = 0.0 if stale else max((decrement - overlap) / before, 0.0)  # Polak and Ribière
        slope = linear = curve = 0.0
        for j in range(width):
            step[j] = np.float32(newton[j] + carry * step[j])
            slope += descent[j] * step[j]
            linear += ridge[j] * theta[j] * step[j]
            curve += ridge[j] * step[j] ** 2
        _times(Z, step, change)
        # The secant method on the derivative along the step, inside a bracket.
        length, target, low, high, fall_low, fall_high = 0.0, 1.0, 0.0, np.inf, slope, 0.0
        for _ in range(30):
            advance = float(np.float64(np.float32(target - length)))
            _move(margins, change, advance, cost, alpha, h)
            length += advance
            fall = _dot(alpha, change) - linear - length * curve
            if abs(fall) <= 0.1 * slope or decrement < 1e-9 * objective:
                break
            if fall > 0:
                target = length * min(1 + 1.5 * fall / max(slope - fall, 1e-300), 3)
                low, fall_low = length, fall
            else:
                high, fall_high = length, fall
            if high < np.inf:
                target = low + (high - low) * min(max(fall_low / (fall_low - fall_high), 0.2), 0.8)
        for j in range(width):
            theta[j] += length * step[j]
        age = 1 if stale else age + 1
        stale = bool(decrement > 0.1 * objective and age >= price / 2)
    return most_steps, False
