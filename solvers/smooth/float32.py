"""Ridge logistic regression on a standardised float32 copy of rows that fit in cache.

On such data the cost of NumPy's calls and of float64 exponentials would dominate, so the whole
iteration is compiled: L-BFGS from sampled Hessians, as in `quasi_newton`, with a line search that
does not read the columns. It often finishes the job, and otherwise comes close to the end.
"""

from typing import NamedTuple

import numpy as np

from dualgap.problems.data.dataset import Dataset
from dualgap.problems.data.rows import Rows
from dualgap.problems.problem import Problem
from dualgap.problems.support import buffers
from dualgap.problems.support.arrays import FREE_COPY_BYTES, Array

_MOST_COLUMNS = 200  # beyond this, Hessians cost more than all the rest
_LARGEST_SCORE = 1e4  # float32 can lose a direction in which every row has saturated
_MOST_BYTES = 2 * FREE_COPY_BYTES  # about what a last-level cache holds

# A cold start takes its first steps, which are far from the optimum, on a share of the rows.
_RUN = 16  # consecutive rows, which fill a cache line
_LEAST_STRIDE, _MOST_STRIDE = 3, 11
_THINNED_ROWS_PER_COLUMN = 20
_THINNED_STEPS = 8
_RARE_CLASS = 5  # a class with under a fifth of the weight limits what the rows tell


def fits(rows: Rows) -> bool:
    """Whether the copy is small, no larger than sparse rows warrant, and its Hessian is cheap."""
    copy = 4 * rows.n * (rows.d + 1)
    if rows.sparse and copy > max(24 * rows.entries, FREE_COPY_BYTES / 16):
        return False
    return rows.local and rows.d <= _MOST_COLUMNS and copy <= _MOST_BYTES


class Fit(NamedTuple):
    theta: Array | None  # None if it ran away
    beta: Array
    steps: int
    within_tol: bool  # by its own estimate


class Float32Copy:
    """The copy, which serves every C."""

    def __init__(self, problem: Problem) -> None:
        from dualgap.problems.data.rows_jit import pack
        from dualgap.solvers.smooth.float32_passes_jit import fill_dense, fill_sparse

        data, columns = problem.data, problem.data.columns
        self._rare_values = columns.has_rare_values
        centred = data.fit_intercept and not data.rows.sparse
        self._centre = columns.mean * centred
        self._weight = float(data.class_weights.sum()) / data.n
        self._cost = buffers.empty(data.n, np.float32)
        np.multiply(data.weights, 1 / self._weight, out=self._cost)
        # A column too small for the penalty to let it matter is not stretched.
        assert problem.penalty.ridge is not None
        floor = problem.penalty.ridge / (problem.C * self._weight * data.n) + 1e-200
        spread = columns.spread if centred else columns.size
        self._stretch = stretch = np.concatenate([(spread**2 + floor) ** -0.5, [1.0]])

        X = data.rows.in_memory()
        shape = data.d + 1, 16 * (data.n // 16 + 1 | 1)  # lines must not compete for one cache set
        self._Z = buffers.empty(shape, np.float32)
        if data.rows.sparse:
            self._Z.fill(0)
            fill_sparse(pack(X), data.y, stretch, self._Z)
        else:
            fill_dense(X, data.y, self._centre, stretch, self._Z)
        self._Z[-1, : data.n] = data.y if data.fit_intercept else 0

    def minimise(
        self, problem: Problem, theta: Array, most_steps: int, tol: float = 0.0, enough: float = 0.0
    ) -> Fit:
        """From θ, until the relative gap is under `tol` or the relative decrement under `enough`."""
        from dualgap.solvers.smooth.float32_jit import minimise
        from dualgap.solvers.smooth.float32_passes_jit import ALPHA, LINES, MARGINS

        data, stretch = problem.data, self._stretch
        assert problem.penalty.ridge is not None
        unit = self._weight * (problem.C if problem.penalised else 1)
        ridge = stretch**2 / unit
        ridge[:-1] *= problem.penalty.ridge
        ridge[-1] = not data.fit_intercept
        rows = buffers.empty((LINES, self._Z.shape[1]), np.float32)
        rows[MARGINS, : data.n] = 0 if data.offset is None else data.y * data.offset
        scaled, rare = theta / stretch, self._rare_values
        scaled[-1] += self._centre @ theta[:-1]
        if not theta[:-1].any() and (stride := self._stride(data)) >= _LEAST_STRIDE:
            Z, cost = _thinned(self._Z, data.n, stride), _thinned(self._cost, data.n, stride)
            cost *= data.n / len(cost)
            few = np.empty((LINES, len(cost)), np.float32)
            few[MARGINS] = _thinned(rows[MARGINS], data.n, stride)
            sampling_error = len(theta) / (2 * len(cost))
            # A unit prior holds back the columns that these rows hardly touch.
            prior = np.maximum(ridge, stride)
            prior[-1] = ridge[-1]
            minimise(Z, cost, prior, scaled, few, rare, 0.0, sampling_error, _THINNED_STEPS)
        steps, done = minimise(
            self._Z, self._cost, ridge, scaled, rows, rare, tol, enough, most_steps
        )
        theta = scaled * stretch
        theta[-1] -= self._centre @ theta[:-1]
        beta = np.multiply(rows[ALPHA, : data.n], data.y, out=buffers.empty(data.n))
        beta *= unit
        sane = done or np.abs(theta[:-1]) @ data.columns.size < _LARGEST_SCORE
        return Fit(theta if sane else None, beta, steps, done)

    def _stride(self, data: Dataset) -> int:
        """How far the rows can be thinned and still give a good start."""
        effective = data.n**2 / float(self._cost @ self._cost)  # Kish's effective sample size
        effective *= min(_RARE_CLASS * min(data.class_weights) / (self._weight * data.n), 1.0)
        return min(int(effective / (_THINNED_ROWS_PER_COLUMN * len(self._Z))), _MOST_STRIDE)


def _thinned(lines: Array, n: int, stride: int) -> Array:
    """Every so-manyth run of rows, from the last axis."""
    runs = lines[..., : n - n % _RUN].reshape(*lines.shape[:-1], -1, _RUN)
    return runs[..., stride // 2 :: stride, :].copy().reshape(*lines.shape[:-1], -1)
