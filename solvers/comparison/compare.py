"""Solves one problem by each route."""

from collections.abc import Mapping, Sequence

from dualgap.problems.problem import Problem
from dualgap.problems.support import compile_clock
from dualgap.problems.support.threads import using_threads
from dualgap.solvers.comparison.routes import Route, by_name, default_routes, follow, sample_of
from dualgap.solvers.comparison.table import Comparison
from dualgap.solvers.comparison.verdicts import cross_check, why_unchecked
from dualgap.solvers.results.solution import Solution
from dualgap.solvers.solve import require_problem

_QUICK_SECONDS = 5.0  # beside a longer route, importing Numba does not show


def compare(
    problem: Problem, solvers: Sequence[Route] | Mapping[str, Route] | None = None
) -> Comparison:
    """Solve by the primal and the dual through CVXPY, natively, and by gradient descent.

    Where CVXPY would take minutes, its routes are checked on a sample of the rows.

    Parameters
    ----------
    problem : Problem
    solvers : list or dict by name, optional
        Other routes. Each is a solver's name, with a form if wanted ("osqp:dual"), a dict of
        arguments for `solve`, or a function of the problem that returns a Solution or
        (coef, intercept, alpha). A function's answer is certified afresh.
    """
    require_problem(problem)
    routes, skipped = default_routes(problem) if solvers is None else (by_name(solvers), {})
    solutions = {}
    for name, route in routes.items():
        solution = _timed_warm(problem, route)
        if solvers is None and "osqp" in name and why_unchecked(solution):
            assert isinstance(route, Mapping)  # an interior-point solver finishes what ADMM cannot
            name, route = name.replace("osqp", "clarabel"), {**route, "solver": "clarabel"}
            solution = _timed_warm(problem, route)
        solutions[name] = solution
    sample = None
    if skipped.keys() - {"gd"} and (part := sample_of(problem)) is not None:
        sample = compare(part)
    with using_threads():
        return cross_check(problem, solutions, skipped, sample)


def _timed_warm(problem: Problem, route: Route) -> Solution:
    """One of our own routes is taken again if it had code to load."""
    before = compile_clock.seconds()
    solution = follow(problem, route)
    cold = compile_clock.seconds() > before and solution.seconds < _QUICK_SECONDS
    return follow(problem, route) if cold and not callable(route) else solution
