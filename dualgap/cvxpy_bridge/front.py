"""The public functions. CVXPY is imported only when one of them needs it."""

import sys
from typing import Any

from dualgap.problems.problem import Problem
from dualgap.problems.support import arguments
from dualgap.solvers import solve as solving
from dualgap.solvers.results.solution import Solution


def register() -> None:
    """Let any `cvxpy.Problem` be solved by `problem.solve(method="dualgap")`.

    That fills `status`, `value`, `solver_stats`, every variable and every `dual_value`. A model
    that is not recognised, or not certified, is solved by CVXPY after one warning.

    The method takes `tol`, `time_limit`, `max_iter`, `threads` and `verbose`, as `solve` does,
    and `warm_start`, which is true by default and starts from the problem's last solution. Other
    arguments, such as `solver`, are kept for CVXPY.
    """
    import cvxpy as cp

    from dualgap.cvxpy_bridge.backend import method

    cp.Problem.register_solve("dualgap", method)


def from_cvxpy(problem: Any) -> Problem:
    """The dualgap problem that a CVXPY model is, or is the dual of.

    It has the same solutions. Its objective is in dualgap's own scale, without the model's constant
    terms. A `ValueError` shows any term that is not recognised.

    Parameters
    ----------
    problem : cvxpy.Problem
        Its Parameters are read now.
    """
    if not _is_cvxpy(problem):
        raise TypeError(f"Expected a cvxpy.Problem, not {type(problem).__name__}.")
    from dualgap.cvxpy_bridge.backend import recognise

    return recognise(problem).problem


def solve(
    problem: Any,
    solver: solving.Solver = "auto",
    form: str | None = None,
    tol: float = 1e-6,
    time_limit: float | None = None,
    max_iter: int | None = None,
    warm_start: Solution | None = None,
    threads: int | None = None,
    verbose: bool = False,
    trace: bool = False,
    **solver_options: Any,
) -> Solution:
    """Solve a problem to a certified relative duality gap of `tol`, or say why not.

    Any status but `optimal` also raises a `SolveWarning`.

    Parameters
    ----------
    problem : Problem or cvxpy.Problem
        A CVXPY model is read as `from_cvxpy` reads it, and has its values filled in too.
    solver : str or function
        "auto", "native", the name of one native method, a baseline ("gd", "sgd", "accelerated")
        or any installed CVXPY solver. A function takes the problem, and returns
        (coef, intercept, alpha), in which alpha may be None.
    form : "primal" or "dual", optional
        The program that CVXPY compiles, or on which a baseline steps.
    tol : float
        The relative duality gap.
    time_limit : float, optional
        In seconds.
    max_iter : int, optional
    warm_start : Solution, optional
    threads : int, optional
        By default, as many as BLAS may use.
    verbose : bool
        Show a progress bar even for a short solve, or off a terminal.
    trace : bool
        Record both bounds along the way, for `plot.gap`. They come from solving again with
        lower limits on the iterations, which takes several times as long.
    **solver_options
        `memory_mb` (1024) for the native methods, `learning_rate` for a baseline, and `screen`,
        `polish` and the solver's own settings for CVXPY.
    """
    run: Any = solving.solve_quietly
    if _is_cvxpy(problem):
        from dualgap.cvxpy_bridge.backend import solve_in_place

        run, tol = solve_in_place, solving.checked_tol(tol)
        if time_limit is not None:
            time_limit = arguments.number("time_limit", time_limit, infinite=True)
    solution: Solution = run(
        problem, solver, form=form, tol=tol, time_limit=time_limit, max_iter=max_iter,
        warm_start=warm_start, threads=threads, verbose=verbose, trace=trace, **solver_options,
    )  # fmt: skip
    solving.warn_unless_optimal(solution)
    return solution


def _is_cvxpy(problem: Any) -> bool:
    return isinstance(problem, getattr(sys.modules.get("cvxpy"), "Problem", ()))
