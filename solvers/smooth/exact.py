"""Exact Newton steps, for rows on other machines, where a pass costs more than its arithmetic."""

import math

from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import Array
from dualgap.solvers.smooth.objective import State
from dualgap.solvers.smooth.one_score import OneScore
from dualgap.solvers.smooth.quasi_newton import QuasiNewton
from dualgap.solvers.smooth.sampled import SampledHessians

MOST_EXACT_COLUMNS = 500  # beyond this, a chunk's Hessian costs more than fetching the chunk again


def suits(problem: Problem) -> bool:
    """Whether sampled Hessians would take many passes: to full precision, or past rare values."""
    data = problem.data
    if data.rows.local or data.d > MOST_EXACT_COLUMNS:
        return False
    return problem.penalty.free is not None or data.columns.has_rare_values


class ExactSteps(QuasiNewton):
    """Each pass forms the whole Hessian too, so every step doubles the digits."""

    last_decrement = 1e-11

    def __init__(self, objective: OneScore, hessians: SampledHessians) -> None:
        super().__init__(objective, hessians)
        objective.with_gram = True
        hessians.make_exact()

    def step_from(self, state: State) -> Array:
        self.refresh(state, math.inf)
        return self.direction(state)

    def step_after(self, before: State, state: State, decrement: float) -> Array:
        return self.step_from(state)
