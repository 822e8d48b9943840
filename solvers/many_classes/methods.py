"""The methods for multinomial regression, with a ridge penalty or none."""

from dualgap.problems.losses.softmax import Softmax
from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.solvers.core.run import Method, Run
from dualgap.solvers.many_classes.objective import SoftmaxObjective
from dualgap.solvers.many_classes.sampled import SampledSoftmaxHessians
from dualgap.solvers.smooth.newton import Newton, first_state, minimise
from dualgap.solvers.smooth.quasi_newton import QuasiNewton


def _supports(problem: Problem) -> bool:
    ridge = problem.penalty.ridge is not None and problem.data.offset is None
    return type(problem.loss) is Softmax and ridge and problem.space.explicit


def _cost(problem: Problem) -> float:
    objective = SoftmaxObjective(problem)
    hessian = SampledSoftmaxHessians(objective).cost
    return min(20 * objective.pass_cost + 4 * hessian, 300 * objective.pass_cost)


def _newton(problem: Problem, run: Run, start: Point | None) -> None:
    objective = SoftmaxObjective(problem)
    directions = QuasiNewton(objective, SampledSoftmaxHessians(objective))
    warm = start is not None and start.coef is not None
    state = first_state(objective, problem.data.theta_of(start) if start and warm else None)
    if not objective.strongly_convex:
        directions.make_exact(state)
    minimise(Newton(directions, state), run)


METHODS = (Method("softmax-newton", _newton, _supports, _cost),)
