"""`solve`: checks the request, picks a route, and lets the certificate judge what comes back."""

import warnings
from functools import partial
from typing import Any

from dualgap.problems.certificate.judge import Point
from dualgap.problems.kernels.functions import SMALL_KERNEL
from dualgap.problems.problem import FORMS, Problem
from dualgap.problems.support import arguments
from dualgap.problems.support.deadline import time_limited
from dualgap.problems.support.threads import using_threads
from dualgap.solvers import baselines
from dualgap.solvers import routing as native
from dualgap.solvers.core.run import Method, Run
from dualgap.solvers.results.solution import Solution, Status
from dualgap.solvers.results.status import conclude
from dualgap.solvers.via_cvxpy import backends
from dualgap.solvers.via_cvxpy.mixed_integer import branch_and_bound
from dualgap.solvers.via_cvxpy.route import CvxpyRoute


def solve(
    problem: Problem,
    solver: str = "auto",
    form: str | None = None,
    tol: float = 1e-6,
    time_limit: float | None = None,
    max_iter: int | None = None,
    warm_start: Solution | None = None,
    threads: int | None = None,
    verbose: bool = False,
    **solver_options: Any,
) -> Solution:
    """Solve a problem to a certified relative duality gap of `tol`, or say why not.

    `solver` is "auto", "native", a baseline ("gd", "sgd", "accelerated") or any installed CVXPY
    solver, to which `form`, "primal" or "dual", is compiled. The options are `memory_mb` for the
    native route, `learning_rate` for a baseline, and `screen`, `polish` and the solver's own
    settings for CVXPY. Any status but `optimal` also raises a `SolveWarning`.
    """
    solution = solve_quietly(
        problem, solver, form, tol, time_limit, max_iter, warm_start, threads, verbose,
        **solver_options,
    )  # fmt: skip
    warn_unless_optimal(solution)
    return solution


def warn_unless_optimal(solution: Solution) -> None:
    if solution.status != Status.OPTIMAL:
        from dualgap.solvers.results.warning import SolveWarning

        warnings.warn(f"{solution.status}: {solution.message}", SolveWarning, stacklevel=3)


def checked_tol(tol: Any) -> float:
    if arguments.number("tol", tol) >= 1:
        raise ValueError(f"tol is a relative gap, so it must be below 1, not {tol!r}.")
    return float(tol)


def solve_quietly(
    problem: Problem,
    solver: str = "auto",
    form: str | None = None,
    tol: float = 1e-6,
    time_limit: float | None = None,
    max_iter: int | None = None,
    warm_start: Solution | None = None,
    threads: int | None = None,
    verbose: bool = False,
    **options: Any,
) -> Solution:
    """`solve`, for callers that report the status themselves."""
    require_problem(problem)
    problem.refresh()
    run = Run(
        problem,
        checked_tol(tol),
        None if time_limit is None else arguments.number("time_limit", time_limit, infinite=True),
        None if max_iter is None else arguments.count("max_iter", max_iter),
        bool(verbose),
    )
    form = None if form is None else arguments.choice("form", form, FORMS)
    start = None if warm_start is None else _starting_point(problem, warm_start)
    methods = _route(problem, solver, form, start is not None, options)
    threads = None if threads is None else arguments.count("threads", threads)
    with time_limited(time_limit), using_threads(threads):
        try:
            if problem.constraints:
                problem.constraints.refuse_if_contradictory()
            if start is not None:
                run.enter("warm-start")
                run.offer(problem.with_best_intercept(start))
            for method in methods:
                if not run.finished:
                    run.trouble = None
                    method(problem, run, start)
                    run.check_feasibility()
            return conclude(run)
        finally:
            run.close()


def require_problem(problem: Any) -> None:
    if not isinstance(problem, Problem):
        raise TypeError(
            f"Expected a problem such as SoftMarginSVM(X, y), not {type(problem).__name__}."
        )


def _route(
    problem: Problem, solver: Any, form: str | None, warm: bool, options: dict[str, Any]
) -> list[Method]:
    name = solver.lower() if isinstance(solver, str) else solver
    if name in baselines.NAMES:
        return [_baseline(problem, name, form, options)]
    if name not in ("auto", "native"):
        if name == "scip":
            _require_scip()
        arguments.choice(
            "solver", name, ("auto", "native", *baselines.NAMES, *backends.installed())
        )
        return [_named(problem, name, form, options)]

    known = ("memory_mb", "screen", "polish") if name == "auto" else ("memory_mb",)
    for option in options:
        arguments.choice(f"option for solver={name!r}:", option, known)
    memory_mb = arguments.number("memory_mb", options.pop("memory_mb", 1024))
    has_native = native.serves(problem)
    own: list[Method] = [partial(native.solve, memory_mb=memory_mb)] * has_native
    if name == "native" and not has_native:
        raise ValueError(f'{type(problem).__name__} has no native solver. Use solver="auto".')
    asked_for = form is not None or options or not has_native
    if name == "auto" and (asked_for or (is_small(problem) and not warm)):
        return [_named(problem, default_backend(problem), form, options), *own]
    return own


def is_small(problem: Problem) -> bool:
    """Whether CVXPY answers in about 50 ms."""
    rows = problem.data.rows
    if not rows.local:
        return False
    if not problem.space.explicit:
        return rows.n <= SMALL_KERNEL
    return rows.n * problem.data.y.ndim**2 <= 500 and rows.d <= 200 and rows.entries <= 8000


def default_backend(problem: Problem) -> str:
    return {"quadratic": "osqp", "integer": "scip"}.get(problem.cone, "clarabel")


def _named(problem: Problem, name: str, form: str | None, options: dict[str, Any]) -> Method:
    if problem.cone == "integer":
        _require_scip()
    if not backends.takes(name, problem.cone):
        able = ", ".join(repr(s) for s in backends.installed() if backends.takes(s, problem.cone))
        raise ValueError(
            f"{name} cannot take {type(problem).__name__}, which needs {problem.cone} cones. "
            f"Use one that can: {able}, or 'auto'."
        )
    screen = arguments.flag("screen", options.pop("screen", True))
    polish = arguments.flag("polish", options.pop("polish", True))
    backends.check_options(name, options)
    if form not in (None, *problem.forms):
        raise ValueError(f"{problem!r} has no {form} program. Use form='primal'.")
    if problem.cone == "integer":
        return partial(branch_and_bound, **options)
    return CvxpyRoute(name, form or problem.default_form, screen, polish, options)


def _require_scip() -> None:
    if "scip" not in backends.installed():
        raise ModuleNotFoundError('This needs SCIP. In the checkout, run: pip install ".[mip]"')


def _baseline(problem: Problem, name: str, form: str | None, options: dict[str, Any]) -> Method:
    for option in options:
        arguments.choice(f"option for solver={name!r}:", option, ("learning_rate",))
    forms = baselines.forms(problem)
    if not forms or form not in (None, *forms):
        cure = f"Use form={forms[0]!r}." if forms else 'Use solver="auto".'
        raise ValueError(f"{name} cannot solve the {form or 'primal'} of {problem!r}. {cure}")
    rate = options.get("learning_rate")
    return baselines.Baseline(
        name, form or forms[0], None if rate is None else arguments.number("learning_rate", rate)
    )


def _starting_point(problem: Problem, solution: Any) -> Point:
    if not isinstance(solution, Solution):
        raise TypeError(f"warm_start must be a Solution, not {type(solution).__name__}.")
    data, explicit = problem.data, problem.space.explicit
    alpha = solution.alpha if solution.alpha is not None and len(solution.alpha) == data.n else None
    coef = solution.coef if explicit else None
    if solution.n_features != data.d or (coef if explicit else alpha) is None:
        raise ValueError(
            f"warm_start solved {solution.title}, which does not fit {problem!r}. A linear model "
            "needs the same columns, and a kernel model the same rows."
        )
    return problem.read_point(coef, solution.intercept * data.fit_intercept, alpha)
