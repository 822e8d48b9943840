"""Logistic regression on a standardised float32 copy of as many rows as fit in cache.

On such data the cost of NumPy's calls and of float64 exponentials would dominate, so the whole
iteration is compiled. It often finishes the job. Otherwise it starts `newton` close to the end.
"""

import numpy as np

from dualgap.problems.data.rows import Rows
from dualgap.problems.data.rows_jit import pack
from dualgap.problems.formulations.logistic import Logistic
from dualgap.problems.support.arrays import FREE_COPY_BYTES, Array
from dualgap.solvers.smooth.float32_cg_jit import fill_dense, fill_sparse, minimise


def fits(rows: Rows) -> bool:
    """Whether the copy is small, or no more than a few vectors, and its Hessian is cheap."""
    copy = 4 * rows.n * (rows.d + 1)
    if rows.sparse and copy > max(24 * rows.entries, FREE_COPY_BYTES / 16):
        return False
    return rows.local and rows.d <= 200 and copy <= FREE_COPY_BYTES


class Compact:
    """The copy, which serves every C."""

    def __init__(self, problem: Logistic) -> None:
        data, columns = problem.data, problem.data.columns
        centred = data.fit_intercept and not data.rows.sparse
        self._centre = columns.mean * centred
        self._weight = float(data.class_weights.sum()) / data.n
        self._cost = (data.weights * (1 / self._weight)).astype(np.float32)
        # A column too small for the penalty to let it matter is not stretched.
        floor = 1 / (problem.C * self._weight * data.n) + 1e-200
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
        self, problem: Logistic, theta: Array, tol: float, enough: float, most_steps: int
    ) -> tuple[Array, Array, int, bool]:
        """θ, α, the steps taken, and whether they seem to be within `tol`."""
        data, stretch = problem.data, self._stretch
        unit = self._weight * (problem.C if problem.penalised else 1)
        ridge = stretch**2 * (problem.penalised / unit)
        ridge[-1] = not data.fit_intercept
        alpha, scaled = np.empty(data.n, np.float32), theta / stretch
        scaled[-1] += self._centre @ theta[:-1]
        steps, done = minimise(
            self._Z, self._cost, ridge, np.sqrt(unit) / stretch[:-1], scaled, alpha,
            float(tol), enough, most_steps,
        )  # fmt: skip
        theta = scaled * stretch
        theta[-1] -= self._centre @ theta[:-1]
        return theta, np.multiply(alpha, unit, dtype=np.float64), steps, done
