"""Least squares by one factorisation, with iterative refinement (Björck, 1996, §2.9 and §6.6).

The first pass forms the normal equations, and the second usually confirms their solution.
"""

import math

from dualgap.problems.data.factor import Factor
from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.solvers.core.run import Run
from dualgap.solvers.smooth.newton import Directions
from dualgap.solvers.smooth.objective import dot
from dualgap.solvers.smooth.one_score import SquaredObjective
from dualgap.solvers.smooth.unpenalised import least_norm

_MOST_REFINEMENTS = 5


def factorise(problem: Problem, run: Run, start: Point | None) -> None:
    objective, data = SquaredObjective(problem), problem.data
    objective.with_gram = not data.rows.local
    state = objective.evaluate(objective.null_model())
    objective.with_gram = False
    factor = Factor(data.rows, problem.cost, objective.ridge, data.fit_intercept, gram=state.gram)
    step, before = -factor.solve(state.gradient), math.inf
    run.advance(1)
    for _ in range(_MOST_REFINEMENTS):
        if run.seconds_left <= 0:
            break
        state = objective.evaluate(state.theta + step)
        step = -factor.solve(state.gradient)
        decrement = -dot(state.gradient, step)
        if decrement <= Directions.last_decrement * state.value or decrement > before / 4:
            break
        before = decrement

    theta, beta = state.theta + step, state.beta
    if factor.deficient and not objective.strongly_convex:
        theta = least_norm(problem, theta)
    if objective.plain_gap(state.gradient) > 0.01 * run.tol * state.value:
        beta = beta - problem.cost * data.times(step)  # which θ + step is too coarse to give
    run.offer(Point(*data.from_local(theta), beta))
