"""The methods for multinomial regression, with a ridge penalty or none."""

import math

from dualgap.problems.losses.softmax import Softmax
from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.solvers.core.run import Method, Run
from dualgap.solvers.many_classes import kronecker
from dualgap.solvers.many_classes.factored import FactoredSteps
from dualgap.solvers.many_classes.objective import SoftmaxObjective
from dualgap.solvers.many_classes.sampled import SampledSoftmaxHessians
from dualgap.solvers.many_classes.start import discriminant, start_pays
from dualgap.solvers.smooth.newton import Newton, first_state, minimise
from dualgap.solvers.smooth.quasi_newton import QuasiNewton

_MOST_HESSIAN_PASSES = 20  # for a dearer whole Hessian, more steps with a factored one cost less


def _supports(problem: Problem) -> bool:
    ridge = problem.penalty.ridge is not None and problem.data.offset is None
    return type(problem.loss) is Softmax and ridge and problem.space.explicit


def _whole(objective: SoftmaxObjective) -> bool:
    """Whether to use whole Hessians from the first step."""
    cost = SampledSoftmaxHessians(objective).cost
    if objective.tiny or not objective.strongly_convex:
        return cost < math.inf
    # Only the whole Hessian sees which few classes share a rare value.
    passes = _MOST_HESSIAN_PASSES * (2 if objective.data.columns.has_rare_values else 1)
    return cost < passes * objective.pass_cost


def _cost(problem: Problem) -> float:
    objective = SoftmaxObjective(problem)
    hessian = (
        SampledSoftmaxHessians(objective).cost if _whole(objective) else kronecker.cost(objective)
    )
    return min(30 * objective.pass_cost + 4 * hessian, 300 * objective.pass_cost)


def _newton(problem: Problem, run: Run, start: Point | None) -> None:
    if not problem.penalised and not problem.data.rows.gatherable:
        raise ValueError(
            "With no penalty, the proof for many classes needs all of X in one place, and this "
            "Dask input is too large to gather. Set a finite C, such as C=1.0, which has no such "
            "limit, or pass X.compute() or a sample."
        )
    objective, theta = SoftmaxObjective(problem), None
    directions: QuasiNewton
    if _whole(objective):
        directions = QuasiNewton(objective, SampledSoftmaxHessians(objective))
    else:
        objective.copy_if_useful(run.memory_mb)
        directions = FactoredSteps(objective, run.tol, run.memory_mb)
    if start is not None and start.coef is not None:
        theta = problem.data.theta_of(start)
        theta -= theta.mean(axis=1, keepdims=True)  # steps leave this mean alone, and 0 is best
    elif isinstance(directions, FactoredSteps) and start_pays(objective, run.memory_mb):
        theta = discriminant(objective)
    state = first_state(objective, theta)
    if not objective.strongly_convex:
        directions.make_exact(state)
    minimise(Newton(directions, state), run)


NEWTON = Method("softmax-newton", _newton, _supports, _cost)
