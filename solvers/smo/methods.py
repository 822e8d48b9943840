"""The methods of this family. They load Numba only when they run."""

from collections.abc import Sequence

from dualgap.problems.kernels.functions import SMALL_KERNEL
from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.problems.spaces.kernel import KernelSpace
from dualgap.solvers.core import costs
from dualgap.solvers.core.run import Method, Report, Run

_FACTORISABLE_ROWS = 4000  # up to here, a method that factorises K finishes what stalls SMO
_LAST = 1e30


def _supports(problem: Problem) -> bool:
    return isinstance(problem.space, KernelSpace) and problem.plain_ridge and bool(problem.box_qp)


def _cost(problem: Problem) -> float:
    """A few rounds, and about as many kernel entries as K has."""
    assert isinstance(problem.space, KernelSpace)
    if problem.data.n <= SMALL_KERNEL and problem.space.kernel.strictly_positive:
        return 0.0  # pricing its rivals would take longer than the solve
    return 10 * costs.CALL + problem.data.n**2 * (1 + problem.space.points.work / 100)


def _solve(problem: Problem, run: Run, start: Point | None) -> Report:
    from dualgap.solvers.smo.solver import solve

    return solve(problem, run, start)


def _solve_path(runs: Sequence[Run]) -> None:
    from dualgap.solvers.smo.solver import solve_path

    solve_path(runs)


SMO = Method("smo", _solve, _supports, _cost, _solve_path)
# SMO gives way when it stalls. If nothing else could finish, it goes on.
RESUMED = Method(
    "smo-resumed",
    _solve,
    lambda problem: _supports(problem) and problem.data.n > _FACTORISABLE_ROWS,
    lambda problem: _LAST,
)
