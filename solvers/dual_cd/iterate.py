"""The state of dual coordinate descent (Hsieh, Chang, Lin, Keerthi and Sundararajan, 2008).

The treatment of the intercept is our own. It lets the rows be centred, which removes the dual's
stiffest direction, and is the multiplier of Σβ = total in an augmented Lagrangian.
"""

import numpy as np

from dualgap.problems.data.rows import distances_from
from dualgap.problems.data.rows_jit import pack
from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import Array
from dualgap.solvers.dual_cd.sweeps_jit import IMBALANCE, INTERCEPT, CentredRows

_RHO_SHARE = 0.01  # of a row's curvature: a larger ρ would shorten every step
_RHO_TIMES_COST = 20  # with a small C, Σβ answers to b in proportion to Σc, and ρ makes up for it


class Iterate:
    """β, and the θ that follows it: see `sweeps_jit`."""

    def __init__(
        self, problem: Problem, beta: Array, start: Point | None, loss_curvature: float
    ) -> None:
        """`loss_curvature` is the loss's typical share of the dual's curvature in one β."""
        self.data = data = problem.data
        self.beta = beta
        mean = data.columns.mean if data.fit_intercept else np.zeros(data.d)
        along_mean, distances = distances_from(data.rows, mean)
        rho = 0.0
        if data.fit_intercept:
            rho = _RHO_SHARE * (float(distances.mean()) + loss_curvature)
            if not problem.hard:
                rho += _RHO_TIMES_COST / float(problem.cost.sum())
        curvature = distances + (rho + 1e-300)
        X = pack(data.rows.in_memory())
        self.rows = CentredRows(X, mean, along_mean, curvature, rho, float(mean @ mean) + rho)
        self.live = np.flatnonzero(problem.cost).view(np.uint64)

        self.theta = np.zeros((data.d + 2, *data.class_shape))
        if beta.any():
            self.theta[:INTERCEPT] = data.transposed_times(beta)
        self.theta[IMBALANCE] -= problem.balance
        if start is not None and start.coef is not None and data.fit_intercept:
            self.theta[INTERCEPT] = data.theta_of(start)[-1]

    def coef(self) -> Array:
        shift = np.multiply.outer(self.rows.mean, self.theta[IMBALANCE])
        return np.asarray(self.theta[:IMBALANCE] - shift)

    def point(self) -> Point:
        model = np.concatenate([self.coef(), self.theta[INTERCEPT:]])
        return Point(*self.data.from_local(model), self.beta)
