"""The methods of this family. Each loads its compiled code only when it runs."""

from dualgap.problems.losses.logistic import LogLoss
from dualgap.problems.losses.softmax import Softmax
from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.solvers.core import costs
from dualgap.solvers.core.run import Method, Run
from dualgap.solvers.dual_cd import difficulty

_MOST_SWEEPS = 20_000
_LEAST_SWEEPS = 25  # that are tried before giving way to another method
_MOST_SMOOTH_SWEEPS = 80  # they converge linearly, so what is not done by then is far off


def _has_rows_to_sweep(problem: Problem) -> bool:
    linear = problem.space.explicit and problem.plain_ridge and not problem.constraints
    return linear and problem.data.rows.local


def _supports_piecewise(problem: Problem) -> bool:
    return _has_rows_to_sweep(problem) and problem.box_qp is not None


def _supports_smooth(problem: Problem) -> bool:
    if type(problem.loss) is Softmax:
        return _has_rows_to_sweep(problem) and problem.data.offset is None
    return type(problem.loss) is LogLoss and _has_rows_to_sweep(problem)


def _sweep_cost(problem: Problem) -> float:
    classes = problem.data.class_shape or (1,)
    return costs.one_pass(problem.data.rows) * classes[0]


def _affordable_sweeps(problem: Problem, run: Run) -> float:
    return min(max(run.allowance / _sweep_cost(problem) / 2, _LEAST_SWEEPS), _MOST_SWEEPS)


def _piecewise(problem: Problem, run: Run, start: Point | None) -> None:
    from dualgap.solvers.dual_cd import piecewise

    piecewise.solve(problem, run, start, _affordable_sweeps(problem, run))


def _smooth(problem: Problem, run: Run, start: Point | None) -> None:
    from dualgap.solvers.dual_cd import smooth

    sweeps = _affordable_sweeps(problem, run)
    if run.allowance < float("inf"):
        sweeps = min(sweeps, _MOST_SMOOTH_SWEEPS)
    smooth.solve(problem, run, start, sweeps)


def _supports(problem: Problem) -> bool:
    return _supports_smooth(problem) or _supports_piecewise(problem)


def _solve(problem: Problem, run: Run, start: Point | None) -> None:
    (_smooth if problem.box_qp is None else _piecewise)(problem, run, start)


def _cost(problem: Problem) -> float:
    sweeps = difficulty.smooth_sweeps if problem.box_qp is None else difficulty.piecewise_sweeps
    return sweeps(problem) * _sweep_cost(problem)


METHODS = (Method("coordinate", _solve, _supports, _cost),)
