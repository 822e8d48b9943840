"""Newton's method under constraints. Only each step's small quadratic model sees them.

This is the proximal Newton method of Lee, Sun and Saunders (2014), for a set's indicator.
"""

import math

import numpy as np

from dualgap.problems.points import Point
from dualgap.problems.support.arrays import Array
from dualgap.solvers.smooth.objective import State
from dualgap.solvers.smooth.one_score import OneScore
from dualgap.solvers.smooth.quasi_newton import QuasiNewton
from dualgap.solvers.smooth.sampled import Sample, SampledHessians


class ConstrainedSteps(QuasiNewton):
    """The sampled Hessian is held as a matrix, and corrected by BFGS updates."""

    longest_step = 1.0  # a longer one could leave the feasible set
    hessians: SampledHessians

    def __init__(self, objective: OneScore, hessians: SampledHessians) -> None:
        super().__init__(objective, hessians)
        assert objective.problem.constraints is not None
        self._constraints = objective.problem.constraints
        self._H: Array | None = None
        if not objective.strongly_convex:
            hessians.make_exact()

    def _matrix(self, sample: Sample) -> Array:
        H = sample.rows.gram(sample.h)
        H[np.diag_indices(len(H) - 1)] += self.objective.ridge
        return H

    def refresh(self, state: State, decrement: float) -> None:
        self._H, self.pairs = self._matrix(self.hessians.sample(state)), []
        self.objective.spent += self.hessians.cost
        self.refreshed_at = self.objective.spent

    @property
    def has_hessian(self) -> bool:
        return self._H is not None

    def step_from(self, state: State) -> Array:
        if self._H is None:
            self.refresh(state, math.inf)
        return self.direction(state)

    def direction(self, state: State) -> Array:
        assert self._H is not None
        for s, y, sy in self.pairs:
            Hs = self._H @ s
            self._H += np.outer(y, y) / sy - np.outer(Hs, Hs) / (s @ Hs)
        self.pairs = []
        return self._constraints.step(self._H, state.gradient, state.theta)[0]

    def expected_gap(self, state: State, decrement: float) -> float:
        return decrement * self.objective.data.n / self.hessians.sample_size

    def point(self, state: State, theta: Array, allowance: float) -> Point:
        """One more constrained step, whose change in β on a sample cancels the residual."""
        sample = self.hessians.sample(state, for_multipliers=True)
        step, prices = self._constraints.step(self._matrix(sample), state.gradient, state.theta)
        beta = state.beta.copy()
        beta[sample.chosen] -= sample.change(step)
        return Point(*self.objective.data.from_local(theta), beta, prices)
