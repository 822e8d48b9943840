"""Chooses the directions for a problem with one score a row, and a start close to its optimum."""

from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.problems.spaces.linear import LinearSpace
from dualgap.problems.support.arrays import Array
from dualgap.solvers.core.run import Run
from dualgap.solvers.core.sampling import leverage, stratified
from dualgap.solvers.smooth import exact, float32
from dualgap.solvers.smooth.constrained import ConstrainedSteps
from dualgap.solvers.smooth.newton import Newton, first_state
from dualgap.solvers.smooth.one_score import LogisticObjective, OneScore, objective_of
from dualgap.solvers.smooth.quasi_newton import QuasiNewton
from dualgap.solvers.smooth.sampled import SampledHessians

_ROUGH_STEPS = 15
_FLOAT32_DECREMENT = 1e-8  # relative; about the least that float32 reaches


def begin(problem: Problem, run: Run, start: Point | None) -> Newton:
    objective, data = objective_of(problem), problem.data
    hessians = SampledHessians(objective)
    directions: QuasiNewton
    if problem.constraints:
        directions = ConstrainedSteps(objective, hessians)
    elif exact.suits(problem):
        directions = exact.ExactSteps(objective, hessians)
    else:
        directions = QuasiNewton(objective, hessians)
    warm = start is not None and start.coef is not None
    theta = data.theta_of(start) if start and warm else _cheap_fit(objective, run)
    return Newton(directions, first_state(objective, theta))


def _cheap_fit(objective: OneScore, run: Run) -> Array | None:
    """Without constraints, and in float32 or on a sample. A quadratic has no use for one."""
    problem, data = objective.problem, objective.data
    if not isinstance(objective, LogisticObjective):
        return None
    if not (objective.strongly_convex or problem.constraints) and float32.fits(data.rows):
        most = min(run.iterations_left, _ROUGH_STEPS)
        copy = float32.Float32Copy(problem)
        fit = copy.minimise(problem, objective.null_model(), most, enough=_FLOAT32_DECREMENT)
        run.advance(fit.steps)
        return fit.theta
    return _on_a_sample(objective, run) if data.n >= max(50 * data.d, 4000) else None


def _on_a_sample(objective: OneScore, run: Run) -> Array | None:
    """θ fitted to some of the rows, as closely as they deserve."""
    problem, data = objective.problem, objective.data
    lengths = leverage(data, 4 * objective.ridge / problem.cost.sum())
    size = min(max(data.n / 8, min(data.n / 3, 30 * data.d)), data.rows.most_gathered)
    index, weights = stratified(data, size, lengths)
    offset = None if data.offset is None else data.offset[index]
    sample = data.stand_in(data.rows.take_compactly(index), data.y[index], weights, offset)
    problem = problem.unconstrained().on(LinearSpace(sample))
    enough = min(0.3 * data.d / sample.n, 0.05)  # sampling alone costs about d/2 rows' loss
    if float32.fits(sample.rows):
        copy = float32.Float32Copy(problem)
        return copy.minimise(problem, objective.null_model(), _ROUGH_STEPS, enough=enough / 4).theta
    uncounted = Run(problem, run.tol, _ROUGH_STEPS)
    newton = begin(problem, uncounted, None)
    newton.iterate(uncounted, lambda: newton.decrement < enough * newton.state.value)
    return newton.state.theta + newton.step
