"""The methods for the lasso, the elastic net and the group lasso. Numba loads when one runs."""

import math
from collections.abc import Sequence

from dualgap.problems.losses.logistic import LogLoss
from dualgap.problems.losses.softmax import Softmax
from dualgap.problems.penalties.sparse import SparsePenalty
from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.solvers.core import costs
from dualgap.solvers.core.run import Method, Report, Run

_PASSES = 30  # about what a smooth fit costs, and a tenth of what the hinge does


def _has_simple_prox(problem: Problem) -> bool:
    """A sparse penalty, with no constraint but bounds on single coefficients."""
    penalty, constraints = problem.penalty, problem.constraints
    if not isinstance(penalty, SparsePenalty) or problem.hard or problem.balance:
        return False
    return not constraints or (penalty.separable and constraints.box() is not None)


def _is_smooth(problem: Problem) -> bool:
    if not _has_simple_prox(problem):
        return False
    if type(problem.loss) in (LogLoss, Softmax):
        return True
    return problem.box_qp is not None and not problem.piecewise_linear


def _cost(problem: Problem) -> float:
    passes = _PASSES * math.prod(problem.data.class_shape) * (10 if problem.piecewise_linear else 1)
    return passes * costs.one_pass(problem.data.rows)


def _solve(problem: Problem, run: Run, start: Point | None) -> Report:
    from dualgap.solvers.proximal import solver

    solve = solver.solve_piecewise if problem.piecewise_linear else solver.solve_smooth
    return solve(problem, run, start)


def _solve_path(runs: Sequence[Run]) -> None:
    from dualgap.solvers.proximal.path import solve_path

    solve_path(runs)


NEWTON = Method("proximal-newton", _solve, _is_smooth, _cost, _solve_path)
MULTIPLIERS = Method(
    "proximal-multipliers",
    _solve,
    lambda problem: _has_simple_prox(problem) and problem.piecewise_linear,
    _cost,
)
