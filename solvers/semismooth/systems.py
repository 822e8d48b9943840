"""Newton systems for a linear model, which `alm` drives. Importing this loads Numba."""

import math

import numpy as np

from dualgap.problems.data.rows_jit import pack
from dualgap.problems.points import Prices
from dualgap.problems.problem import Problem
from dualgap.problems.repair.prices import score_unit
from dualgap.problems.support.arrays import Array
from dualgap.solvers.core import costs
from dualgap.solvers.core.run import Run
from dualgap.solvers.semismooth import band_jit, cholesky_jit, newton
from dualgap.solvers.semismooth.newton import Band

SLICE = 2e8  # nanoseconds of work between looks at the clock and at Ctrl-C
# Curvature where there may be none, in mean rows. The line search then finds the step's length.
_INTERCEPT_DAMPING, _FREE_COLUMN_DAMPING = 1e-3, 1e-9
_LONGEST_STEP = 1e6  # in scores, that the gradient alone could cause under constraints


class LinearSystem:
    """A `newton.System` for θ = (w, b) under a ridge, with all but the linear solve written."""

    prices: Prices | None = None

    def __init__(self, problem: Problem, run: Run, weights: Array) -> None:
        self.problem, self.run = problem, run
        data, width = problem.data, problem.data.d + 1
        ridge, theta, step, image, gradient, self.damping = np.zeros((6, width))
        ridge[:-1] = problem.penalty.ridge
        self.state = band_jit.Iterate(
            X=pack(data.rows.in_memory()),
            weights=weights,
            ridge=ridge,
            total=float(problem.balance),
            intercept=bool(data.fit_intercept),
            theta=theta,
            step=step,
            image=image,
            gradient=gradient,
            beta=np.zeros(data.n),
            free=np.zeros(data.n, dtype=bool),
            flipped=np.empty(data.n + 1, np.int64),
        )
        self.mean_weight = float(weights.sum()) / data.n
        self.damping[-1] = _INTERCEPT_DAMPING * self.mean_weight
        if (free := problem.penalty.free) is not None:
            size = np.where(data.columns.size > 0, data.columns.size, 1.0)
            self.damping[:-1] = _FREE_COLUMN_DAMPING * self.mean_weight * size**2 * free
        self.pass_cost = costs.one_pass(data.rows)

    def solve(self, band: Band, gradient: Array, same_hessian: bool) -> Array:
        """About −H⁻¹·gradient, with a last entry of 0 if there is no intercept.

        H is diag(`state.ridge`) + σ Σ weight·zzᵀ over `state.free`. σ·`damping` may be added to
        its diagonal where it would be singular.
        """
        raise NotImplementedError

    def step_cost(self, band: Band) -> float:
        """Of one Newton step, as in `costs`."""
        raise NotImplementedError

    def minimise(self, band: Band, enough: float, most_steps: int) -> tuple[int, bool]:
        return newton.minimise(self, band, enough, most_steps)

    def refresh(self, band: Band) -> int:
        entered, left, jumped, _ = band_jit.follow(self.state, band)
        return entered + left + jumped

    def direction(self, band: Band, same_hessian: bool) -> float:
        gradient = self.state.gradient
        self.state.step[:] = self.solve(band, gradient, same_hessian)
        return float(gradient @ self.state.step)

    def trace(self, band: Band) -> tuple[float, float]:
        return band_jit.trace(self.state, band), math.inf

    def derivatives(self, band: Band, length: float) -> tuple[float, float]:
        return band_jit.derivatives(band, length)

    def move(self, band: Band, length: float) -> None:
        band_jit.move(self.state, band, length)


class CholeskySystem(LinearSystem):
    """Holds the Gram matrix of the free rows, and takes its steps in compiled code."""

    def __init__(self, problem: Problem, run: Run, weights: Array) -> None:
        super().__init__(problem, run, weights)
        rows, width = problem.data.rows, problem.data.d + 1
        through_blas = rows.d >= 20 and 6 * rows.entries > rows.n * rows.d
        buffer = np.empty((128 if through_blas else 0, width))
        gram, factor = np.zeros((2, width, width))
        self.hessian = cholesky_jit.Hessian(self.state, gram, factor, buffer, self.damping)
        self._row_cost, self._solve_cost = costs.gram_row(rows), costs.cholesky(width)

    def step_cost(self, band: Band) -> float:
        return self.pass_cost * len(band.rows) / self.problem.data.n + self._solve_cost

    def minimise(self, band: Band, enough: float, most_steps: int) -> tuple[int, bool]:
        """The Gram matrix may cost far more than the steps, so it too is built in slices."""
        height = int(SLICE / self._row_cost)
        if len(band.rows) > height and not self.state.free.any():
            for start in range(0, len(band.rows), height):
                if self.run.spent:
                    return 0, False
                part = [vector[start : start + height] for vector in band[:-2]]
                cholesky_jit.refresh(self.hessian, Band._make([*part, *band[-2:]]))
        step_cost = self.step_cost(band) + self._row_cost * len(band.rows) / 4
        return self._steps(band, enough, min(most_steps, int(SLICE / step_cost) + 1))

    def _steps(self, band: Band, enough: float, most_steps: int) -> tuple[int, bool]:
        return cholesky_jit.minimise(self.hessian, band, enough, most_steps)


class ConstrainedSystem(CholeskySystem):
    """Each step goes towards the least of its quadratic model over the feasible set."""

    def __init__(self, problem: Problem, run: Run, weights: Array) -> None:
        super().__init__(problem, run, weights)
        sizes = np.append(problem.data.columns.size, 1.0)
        self._marquardt = sizes / (_LONGEST_STEP * score_unit(problem))

    def _steps(self, band: Band, enough: float, most_steps: int) -> tuple[int, bool]:
        return newton.minimise(self, band, enough, most_steps)

    def refresh(self, band: Band) -> int:
        return cholesky_jit.refresh(self.hessian, band)

    def solve(self, band: Band, gradient: Array, same_hessian: bool) -> Array:
        assert self.problem.constraints is not None
        state, gram, lower = self.state, self.hessian.gram, self.hessian.factor
        cholesky_jit.start_factor(
            gram, state.ridge, self.damping, band.sigma, state.intercept, lower
        )
        lower = lower + band.sigma * gram
        self._H = H = np.tril(lower) + np.tril(lower, -1).T
        # The step is H⁻¹ of a gradient that the constraints all but cancel. Where H is tiny beside
        # it, as on large columns, the rounding would leave θ off the constraints that bind.
        H.flat[:: len(H) + 1] += np.abs(gradient) * self._marquardt
        step, self.prices = self.problem.constraints.step(H, gradient, self.state.theta)
        return step

    def direction(self, band: Band, same_hessian: bool) -> float:
        """From a feasible point the slope is at most −pᵀHp. Rounding must not hide that."""
        slope, step = super().direction(band, same_hessian), self.state.step
        return min(slope, -float(step @ self._H @ step))

    def trace(self, band: Band) -> tuple[float, float]:
        return band_jit.trace(self.state, band), 1.0
