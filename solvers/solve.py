"""`solve`: checks the request, picks a route, and lets the certificate judge what comes back."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dualgap.problems.judge import Verdict, judge
from dualgap.problems.kernels.functions import SMALL_KERNEL
from dualgap.problems.points import Point
from dualgap.problems.problem import FORMS, Problem
from dualgap.problems.support import arguments
from dualgap.problems.support.deadline import time_limited
from dualgap.problems.support.threads import using_threads
from dualgap.solvers import routing
from dualgap.solvers.baselines import method as baselines
from dualgap.solvers.core.progress import Progress
from dualgap.solvers.core.run import DEFAULT_MEMORY_MB, Method, Report, Run
from dualgap.solvers.results.conclusion import conclude
from dualgap.solvers.results.solution import Solution, Status, Trace
from dualgap.solvers.tidy import tidy
from dualgap.solvers.via_cvxpy import backends
from dualgap.solvers.via_cvxpy.mixed_integer import branch_and_bound
from dualgap.solvers.via_cvxpy.route import CvxpyRoute

Solver = str | Callable[[Problem], Any]
Step = Callable[[Run, Point | None], None]

_SMALL_SCORES, _SMALL_COLUMNS, _SMALL_ENTRIES = 500, 200, 8000  # see `_is_small`
_TRACE_GROWTH = 1.3  # between the counts of iterations in a trace


def warn_unless_optimal(solution: Solution) -> None:
    if solution.status != Status.OPTIMAL:
        from dualgap.solvers.results.warning import SolveWarning

        warnings.warn(f"{solution.status}: {solution.message}", SolveWarning, stacklevel=3)


def checked_tol(tol: Any) -> float:
    if arguments.number("tol", tol) >= 1:
        raise ValueError(f"tol is a relative gap, so it must be below 1, not {tol!r}.")
    return float(tol)


def require_problem(problem: Any) -> None:
    if not isinstance(problem, Problem):
        raise TypeError(
            f"Expected a problem such as SoftMarginSVM(X, y), not {type(problem).__name__}."
        )


def solve_quietly(
    problem: Problem,
    solver: Solver = "auto",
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
    """`dualgap.solve` for a Problem, for callers that report the status themselves."""
    require_problem(problem)
    tol = checked_tol(tol)
    form = None if form is None else arguments.choice("form", form, FORMS)
    max_iter = None if max_iter is None else arguments.count("max_iter", max_iter)
    threads = None if threads is None else arguments.count("threads", threads)
    if time_limit is not None:
        time_limit = arguments.number("time_limit", time_limit, infinite=True)
    start = None if warm_start is None else _starting_point(problem, warm_start)
    steps, memory_mb = _route(problem, solver, form, start is not None, solver_options)
    progress = Progress(tol, bool(verbose))
    run = Run(problem, tol, max_iter, memory_mb, progress)
    with time_limited(time_limit), using_threads(threads):
        try:
            with run.timed():
                problem.refresh()
                _follow(run, steps, start)
            solution = conclude(run)
            if arguments.flag("trace", trace):
                solution = replace(solution, trace=_trace(run, steps, start, solution))
            return solution
        finally:
            progress.close()


def _follow(run: Run, steps: list[Step], start: Point | None) -> None:
    problem = run.problem
    if problem.constraints:
        problem.constraints.refuse_if_contradictory()
    if start is not None:
        run.enter("warm-start")
        if problem.penalty.free is None:  # free coefficients get full precision, however close
            run.offer(problem.with_best_intercept(start))
    for step in steps:
        if not run.finished:
            step(run, start)
    if start is not None and run.best is None:
        run.offer(start)


def _trace(run: Run, steps: list[Step], start: Point | None, solution: Solution) -> Trace:
    """Solves are deterministic, so a shorter one is the beginning of this one."""
    records, count = [], 1
    while count < run.iterations and run.seconds_left > 0:
        short = Run(run.problem, run.tol, count, run.memory_mb)
        _follow(short, steps, start)
        if short.best is not None:
            records.append((count, short.best.certificate.primal, short.best.certificate.dual))
        count = max(count + 1, int(_TRACE_GROWTH * count))
    records.append((run.iterations, solution.certificate.primal, solution.certificate.dual))
    return Trace(*map(np.array, zip(*records, strict=True)))


def _route(
    problem: Problem, solver: Any, form: str | None, warm: bool, options: dict[str, Any]
) -> tuple[list[Step], float]:
    """What to try, in order, and the memory that it may use."""
    if callable(solver):
        _refuse_options(solver, options, ())
        name = getattr(solver, "__name__", "function")
        method = Method(name, partial(_call_users_solver, solver, name))
        return [partial(_as_it_comes, method)], DEFAULT_MEMORY_MB
    name = solver.lower() if isinstance(solver, str) else solver
    if name in baselines.NAMES:
        _refuse_options(name, options, ("learning_rate",))
        method = baselines.baseline(problem, name, form, options.get("learning_rate"))
        return [partial(_as_it_comes, method)], DEFAULT_MEMORY_MB
    own = ("auto", "native", *routing.BY_NAME)
    if name not in own:
        if name == "scip":
            backends.require_scip()
        arguments.choice("solver", name, (*own, *baselines.NAMES, *backends.installed()))
        return [partial(_alone, through_cvxpy(problem, name, form, options))], DEFAULT_MEMORY_MB

    for_cvxpy = ("screen", "polish") if name == "auto" else ()
    _refuse_options(name, options, ("memory_mb", *for_cvxpy))
    memory_mb = arguments.number("memory_mb", options.pop("memory_mb", DEFAULT_MEMORY_MB))
    served = routing.serves(problem)
    if name == "auto":
        steps: list[Step] = [_natively] if served else []
        if form is not None or options or not served or (_is_small(problem) and not warm):
            steps.insert(0, partial(_alone, through_cvxpy(problem, None, form, options)))
        return steps, memory_mb
    if form not in (None, *problem.forms):  # otherwise it does not matter: they give both forms
        raise ValueError(f"{problem!r} has no {form} program. Use form='primal'.")
    if not (served if name == "native" else routing.BY_NAME[name].supports(problem)):
        raise ValueError(f'solver={name!r} does not support {problem!r}. Use solver="auto".')
    return [_natively if name == "native" else partial(_alone, routing.BY_NAME[name])], memory_mb


def _natively(run: Run, start: Point | None) -> None:
    routing.solve_natively(run, start)
    tidy(run)


def _alone(method: Method, run: Run, start: Point | None) -> None:
    run.apply(method, start)
    tidy(run)


def _as_it_comes(method: Method, run: Run, start: Point | None) -> None:
    run.apply(method, start)


def _refuse_options(solver: Any, options: dict[str, Any], known: tuple[str, ...]) -> None:
    for option in options:
        arguments.choice(f"option for solver={solver!r}:", option, known)


def _is_small(problem: Problem) -> bool:
    """Whether CVXPY answers in about 50 ms, which is sooner than Numba loads."""
    rows = problem.data.rows
    if not problem.space.explicit:
        return rows.n <= SMALL_KERNEL
    classes = math.prod(problem.data.class_shape)
    few = rows.n * classes <= _SMALL_SCORES and rows.d <= _SMALL_COLUMNS
    return rows.local and few and rows.entries <= _SMALL_ENTRIES


def through_cvxpy(
    problem: Problem, solver: str | None, form: str | None, options: dict[str, Any]
) -> Method:
    """The method that compiles a program to the named solver, or to the usual one for its cone."""
    name = solver or backends.usual(problem)
    backends.require_support(name, problem)
    screen = arguments.flag("screen", options.pop("screen", True))
    polish = arguments.flag("polish", options.pop("polish", True))
    backends.check_options(name, options)
    if form not in (None, *problem.forms):
        raise ValueError(f"{problem!r} has no {form} program. Use form='primal'.")
    if problem.cone == "integer":
        return Method("hinge", partial(branch_and_bound, options=options))
    return CvxpyRoute(name, form or problem.default_form, screen, polish, options).method(problem)


def _call_users_solver(
    function: Callable[[Problem], Any], name: str, problem: Problem, run: Run, start: Point | None
) -> Report:
    answer, claimed = function(problem), None
    if isinstance(answer, Solution):
        claimed = answer.objective
        answer = answer.coef, answer.intercept, answer.alpha
    if not (isinstance(answer, tuple | list) and len(answer) == 3):
        raise TypeError(f"{name} must return (coef, intercept, alpha or None), not {answer!r:.80}.")
    run.keep(judge_as_given(problem, answer[0], answer[1], answer[2], run.tol))
    trouble = f"That is what {name} returned. Run it further, or raise tol."
    return Report(trouble, reported_objective=claimed)


def judge_as_given(problem: Problem, coef: Any, intercept: Any, alpha: Any, tol: float) -> Verdict:
    """The verdict on anybody's model, unaltered. A missing α is solved for."""
    if coef is None and alpha is None:
        raise ValueError("There is nothing to certify. Pass coef, alpha or both.")
    point = problem.read_point(coef, intercept, alpha)
    if np.any(point.intercept) and not problem.data.fit_intercept:
        raise ValueError("This problem has fit_intercept=False, so intercept must be 0 or None.")
    if not problem.space.explicit:  # α is the model, feasible or not
        point = point._replace(coef=point.beta)
    if alpha is None:
        run = Run(problem, max(tol / 1000, 1e-13))
        _follow(run, _route(problem, "auto", None, False, {})[0], None)
        if (best := run.best) is not None:
            point = point._replace(beta=best.beta, prices=best.prices, bound=best.certificate.dual)
    return judge(problem, point, tol, adjust=False)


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
