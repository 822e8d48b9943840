"""Solves a `cvxpy.Problem` in place, or hands it on to CVXPY."""

import time
import warnings
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import cvxpy as cp
import numpy as np
from cvxpy import settings

from dualgap.cvxpy_bridge import answer
from dualgap.cvxpy_bridge.dual import looks_dual, match_dual
from dualgap.cvxpy_bridge.errors import NotRecognised
from dualgap.cvxpy_bridge.model import Match, Model, Outline
from dualgap.cvxpy_bridge.primal import match_primal
from dualgap.problems.support import arguments
from dualgap.problems.support.errors import InfeasibleError
from dualgap.solvers import routing
from dualgap.solvers.results.solution import Solution, Status
from dualgap.solvers.solve import checked_tol, solve_quietly

_AIM = 1e-8  # Clarabel's default gap, so that variables and duals have the digits that users expect
_ENOUGH = 1e-6  # where that cannot be proved, the default of `solve` will do
_FINEST_TOL = 1e-11  # about the least gap that rounding lets the certificate prove
_OTHER_MODES = ("gp", "qcp", "nlp", "requires_grad")  # these change what CVXPY is asked for
_STATUSES = {
    Status.OPTIMAL: settings.OPTIMAL,
    Status.SEPARATED: settings.OPTIMAL_INACCURATE,  # the infimum is certified, but not attained
    Status.INACCURATE: settings.OPTIMAL_INACCURATE,
    Status.TIME_LIMIT: settings.USER_LIMIT,
    Status.ITERATION_LIMIT: settings.USER_LIMIT,
}


@dataclass
class _Memory:
    outline: Outline
    solution: Solution | None = None


_memories: WeakKeyDictionary[Any, _Memory] = WeakKeyDictionary()


def recognise(problem: Any) -> Match:
    """At the Parameters' present values."""
    with np.errstate(all="ignore"):  # bounds may be infinite, and NaN in the data is refused later
        if problem not in _memories:
            _memories[problem] = _Memory(Outline(problem))
        model = Model(_memories[problem].outline)
        return match_dual(model) if looks_dual(model) else match_primal(model)


def solve_in_place(problem: Any, solver: Any = "auto", **options: Any) -> Solution:
    """`dualgap.solve`. An infeasible or unbounded problem is marked so, and then raises."""
    started = time.perf_counter()
    match = recognise(problem)
    solution = _solve(problem, match, solver, started, **options)
    _deliver(problem, match, solution, started)
    return solution


def _solve(problem: Any, match: Match, solver: Any, started: float, **options: Any) -> Solution:
    """To within `tol` of the user's value, which a constant may have brought close to 0."""
    if solver == "auto" and options.get("form") is None and routing.serves(match.problem):
        solver = "native"
    tol, time_limit = options["tol"], options["time_limit"]
    while True:
        if time_limit is not None:
            options["time_limit"] = max(time_limit - (time.perf_counter() - started), 1e-9)
        try:
            solution = solve_quietly(match.problem, solver, **options)
        except InfeasibleError:
            status = settings.INFEASIBLE if match.scale > 0 else settings.UNBOUNDED
            answer.store(problem, status, {settings.SOLVE_TIME: time.perf_counter() - started})
            raise
        proof = solution.certificate
        low, high = sorted([match.value(proof.primal), match.value(proof.dual)])
        allowed = tol * min(abs(low), abs(high))
        if solution.status != Status.OPTIMAL or high - low <= allowed:
            return solution
        finer = max(abs(proof.gap) * allowed / (high - low) / 2, _FINEST_TOL)
        if finer >= min(options["tol"], abs(proof.gap)):
            return solution
        options |= {"tol": finer, "warm_start": solution}


def _deliver(problem: Any, match: Match, solution: Solution, started: float) -> None:
    with np.errstate(all="ignore"):
        values, multipliers = answer.values_and_multipliers(match, solution)
        if solution.certificate.proves(solution.tol):
            answer.check(problem, match, solution, values)
    stats = {
        settings.SOLVE_TIME: solution.seconds,
        settings.SETUP_TIME: time.perf_counter() - started - solution.seconds,
        settings.NUM_ITERS: solution.iterations,
        settings.EXTRA_STATS: solution,
    }
    with warnings.catch_warnings():  # our caller warns, and with the cause
        warnings.filterwarnings("ignore", "Solution may be inaccurate")
        answer.store(problem, _STATUSES[solution.status], stats, values, multipliers)
    _memories[problem].solution = solution


def method(
    problem: Any,
    solver: Any = None,
    warm_start: bool = True,
    verbose: bool = False,
    *,
    tol: float | None = None,
    time_limit: float | None = None,
    max_iter: int | None = None,
    threads: int | None = None,
    **for_cvxpy: Any,
) -> Any:
    """What `problem.solve(method="dualgap")` calls. See `dualgap.register`."""
    started = time.perf_counter()
    limits = {
        "tol": _AIM if tol is None else checked_tol(tol),
        "time_limit": time_limit and arguments.number("time_limit", time_limit, infinite=True),
        "max_iter": None if max_iter is None else arguments.count("max_iter", max_iter),
        "threads": None if threads is None else arguments.count("threads", threads),
    }
    if any(parameter.value is None for parameter in problem.parameters()):
        return problem.solve()  # for CVXPY's own error
    try:
        if modes := [mode for mode in _OTHER_MODES if for_cvxpy.get(mode)]:
            raise NotRecognised(f"{modes[0]}=True is for CVXPY's own solvers")
        match = recognise(problem)
        start = _start(problem, match) if warm_start else None
        solution = _solve(
            problem, match, "auto", started, warm_start=start, verbose=verbose, **limits
        )
        if (
            tol is None
            and solution.status != Status.OPTIMAL
            and solution.certificate.proves(_ENOUGH)
        ):
            limits["tol"] = _ENOUGH
            solution = _solve(problem, match, "auto", started, warm_start=solution, **limits)
        own_limit = solution.status == Status.ITERATION_LIMIT and max_iter is None
        if solution.status == Status.INACCURATE or own_limit:
            raise NotRecognised(f"{match.problem!r} was not certified. {solution.message[:-1]}")
        _deliver(problem, match, solution, started)
    except InfeasibleError:
        return problem.value
    except ValueError as reason:
        warnings.warn(f"dualgap hands this problem on to CVXPY. {reason}", stacklevel=3)
    else:
        _report(problem, solution, verbose)
        return problem.value
    if time_limit is not None:
        for_cvxpy = _time_limit_for(problem, solver, time_limit, for_cvxpy) | for_cvxpy
    return problem.solve(solver=solver, warm_start=warm_start, verbose=verbose, **for_cvxpy)


def _start(problem: Any, match: Match) -> Solution | None:
    """The last solution, unless the Parameters have changed the problem's shape."""
    last, data = _memories[problem].solution, match.problem.data
    if (
        last is None
        or last.alpha is None
        or (last.coef is not None) != match.problem.space.explicit
    ):
        return None
    fits = last.n_features == data.d and last.alpha.shape == (data.n, *data.class_shape)
    return last if fits and last.status == Status.OPTIMAL else None


def _report(problem: Any, solution: Solution, verbose: bool) -> None:
    if verbose:
        print(f"dualgap solved the model, with the value {problem.value:.10g}, as\n{solution!r}")
    if solution.status != Status.OPTIMAL:
        from dualgap.solvers.results.warning import SolveWarning

        warnings.warn(f"{solution.status}: {solution.message}", SolveWarning, stacklevel=4)


def _time_limit_for(
    problem: Any, solver: Any, seconds: float, options: dict[str, Any]
) -> dict[str, float]:
    """The option that limits the time of the solver which CVXPY will use, if we know of one."""
    if solver is None and not any(options.get(mode) for mode in _OTHER_MODES):
        solver = problem.get_problem_data(None)[1].solver.name()  # CVXPY keeps what it compiles
    if str(solver).upper() in (cp.CLARABEL, cp.OSQP, cp.HIGHS):
        return {"time_limit": seconds}
    return {"time_limit_secs": seconds} if str(solver).upper() == cp.SCS else {}
