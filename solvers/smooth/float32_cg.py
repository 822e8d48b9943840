"""Ridge logistic regression on a standardised float32 copy of rows that fit in cache.

On such data the cost of NumPy's calls and of float64 exponentials would dominate, so the whole
iteration is compiled: nonlinear conjugate gradients (Polak and Ribière, 1969), preconditioned by
sampled Hessians. It often finishes the job. Otherwise it leaves Newton's method close to the end.
"""

from typing import NamedTuple

import numpy as np

from dualgap.problems.data.rows import Rows
from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import FREE_COPY_BYTES, Array

_MOST_COLUMNS = 200  # beyond this, Hessians cost more than all the rest
_LARGEST_SCORE = 1e4  # float32 can lose a direction in which every row has saturated


def fits(rows: Rows) -> bool:
    """Whether the copy is small, or no more than a few vectors, and its Hessian is cheap."""
    copy = 4 * rows.n * (rows.d + 1)
    if rows.sparse and copy > max(24 * rows.entries, FREE_COPY_BYTES / 16):
        return False
    return rows.local and rows.d <= _MOST_COLUMNS and copy <= FREE_COPY_BYTES


class Fit(NamedTuple):
    theta: Array | None  # None if it ran away
    beta: Array
    steps: int
    within_tol: bool  # by its own estimate


class Float32Copy:
    """The copy, which serves every C."""

    def __init__(self, problem: Problem) -> None:
        from dualgap.problems.data.rows_jit import pack
        from dualgap.solvers.smooth.float32_cg_jit import fill_dense, fill_sparse

        data, columns = problem.data, problem.data.columns
        centred = data.fit_intercept and not data.rows.sparse
        self._centre = columns.mean * centred
        self._weight = float(data.class_weights.sum()) / data.n
        self._cost = (data.weights * (1 / self._weight)).astype(np.float32)
        # A column too small for the penalty to let it matter is not stretched.
        assert problem.penalty.ridge is not None
        floor = problem.penalty.ridge / (problem.C * self._weight * data.n) + 1e-200
        spread = columns.spread if centred else columns.size
        self._stretch = stretch = np.concatenate([(spread**2 + floor) ** -0.5, [1.0]])

        X = data.rows.in_memory()
        shape = data.d + 1, 16 * (data.n // 16 + 1 | 1)  # lines must not compete for one cache set
        if data.rows.sparse:
            self._Z = np.zeros(shape, np.float32)
            fill_sparse(pack(X), data.y, stretch, self._Z)
        else:
            self._Z = np.empty(shape, np.float32)
            fill_dense(X, data.y, self._centre, stretch, self._Z)
        self._Z[-1, : data.n] = data.y if data.fit_intercept else 0

    def minimise(
        self, problem: Problem, theta: Array, most_steps: int, tol: float = 0.0, enough: float = 0.0
    ) -> Fit:
        """From θ, until the relative gap is under `tol` or the relative decrement under `enough`."""
        from dualgap.solvers.smooth.float32_cg_jit import minimise

        data, stretch = problem.data, self._stretch
        assert problem.penalty.ridge is not None
        unit = self._weight * (problem.C if problem.penalised else 1)
        ridge = stretch**2 / unit
        ridge[:-1] *= problem.penalty.ridge
        ridge[-1] = not data.fit_intercept
        margins, alpha = np.zeros(data.n, np.float32), np.empty(data.n, np.float32)
        if data.offset is not None:
            margins += data.y * data.offset
        scaled = theta / stretch
        scaled[-1] += self._centre @ theta[:-1]
        spread = ridge[:-1] ** -0.5 if tol else np.ones(data.d)
        steps, done = minimise(
            self._Z, self._cost, ridge, spread, scaled, margins, alpha, tol, enough, most_steps
        )
        theta = scaled * stretch
        theta[-1] -= self._centre @ theta[:-1]
        beta = alpha * data.y
        beta *= unit
        sane = done or np.abs(theta[:-1]) @ data.columns.size < _LARGEST_SCORE
        return Fit(theta if sane else None, beta, steps, done)
