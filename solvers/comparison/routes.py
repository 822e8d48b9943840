"""The routes that `compare` takes, and the sample that stands in where CVXPY would take minutes."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from dualgap.problems.formulations.svm import SoftMarginSVM
from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import Array
from dualgap.solvers import routing
from dualgap.solvers.baselines import method as baselines
from dualgap.solvers.results.solution import Solution
from dualgap.solvers.solve import solve_quietly
from dualgap.solvers.via_cvxpy import backends
from dualgap.solvers.via_cvxpy.screening import screened_size

Route = str | Mapping[str, Any] | Callable[[Problem], Any]

RELAXATION = "hinge"  # shown beside a problem that is not convex
_MOST_SAMPLED, _LEAST_SAMPLED = 2000, 30
_DEAREST_STEP = 5e7  # nanoseconds, for one of gradient descent's thousands
# What an interior-point solver takes in some seconds. A row counts K² times, with K classes.
_MOST_ROWS, _MOST_FLOPS, _MOST_ENTRIES = 40_000, 1e9, 1e6
_MOST_KERNEL_ROWS = 30_000  # that `via_cvxpy.route` will screen
_MOST_UNSCREENED = 2000  # rows that a named solver is shown whole
# ADMM finishes only on few rows, at a moderate C, and with the widest column in this range.
_OSQP_ROWS, _OSQP_C, _OSQP_SPREAD = 1000, 100, (1e-2, 30)


def _affordable(problem: Problem, n: int) -> bool:
    """Whether an interior-point solver can take n of the rows in some seconds."""
    rows = problem.data.rows
    side = min(n, rows.d) if problem.space.explicit else n
    few = n * math.prod(problem.data.class_shape) ** 2 <= _MOST_ROWS
    return few and n * side**2 <= _MOST_FLOPS and rows.entries * n / rows.n <= _MOST_ENTRIES


def default_routes(problem: Problem) -> tuple[dict[str, Route], dict[str, str]]:
    """The routes by name, and the reason for each that is left out."""
    rows, explicit = problem.data.rows, problem.space.explicit
    solver, size = backends.usual(problem), screened_size(problem)
    whole = _affordable(problem, rows.n)
    screened = (
        size is not None
        and _affordable(problem, size)
        and (explicit or rows.n <= _MOST_KERNEL_ROWS)
    )
    # A loose answer would leave the program itself unchecked, so OSQP gets only what it can finish.
    least, most = _OSQP_SPREAD
    badly_scaled = explicit and not least < problem.data.columns.spread.max() < most
    if solver == "osqp" and (badly_scaled or rows.n > _OSQP_ROWS or _OSQP_C < problem.C < math.inf):
        solver = "clarabel"
    routes: dict[str, Route] = {}
    skipped = {}
    for form in problem.forms:
        name = f"{form} ({solver})"
        if whole or screened:
            routes[name] = {"solver": solver, "form": form, "screen": not whole}
        else:
            skipped[name] = f"as {rows.n:,} rows x {rows.d:,} columns would take CVXPY minutes."
    if routing.serves(problem):
        routes["native"] = "native"
    if not problem.loss.convex:
        routes[RELAXATION] = _hinge_solution
    if baselines.iteration_cost(problem) > _DEAREST_STEP:
        skipped["gd"] = "as each of its thousands of steps is a pass over too much data."
    elif baselines.forms(problem):
        routes["gd"] = "gd"
    elif problem.constraints:
        skipped["gd"] = "as projecting onto these constraints is not simple."
    return routes, skipped


def sample_of(problem: Problem) -> Problem | None:
    """The problem on as many rows as CVXPY can take, spread evenly and with every class."""
    data, size = problem.data, _MOST_SAMPLED
    while size >= _LEAST_SAMPLED and not _affordable(problem, 2 * size):
        size //= 2
    live = np.flatnonzero(data.weights)
    if not _LEAST_SAMPLED <= size < len(live):
        return None
    index = np.random.default_rng(0).choice(live, size, replace=False)
    if data.classes is not None:
        index = np.append(index, live[np.unique(data.y[live], return_index=True)[1]])
    return problem.rows(np.unique(index))


def _hinge_solution(problem: Problem) -> tuple[Array, float, Array | None]:
    data = problem.data
    hinge = SoftMarginSVM(
        data.X, data.y, problem.C, sample_weight=data.weights, fit_intercept=data.fit_intercept,
        norm="unsquared",
    )  # fmt: skip
    solution = solve_quietly(hinge, tol=1e-9)
    lift = 1 + 1e-7  # so that rows on the margin, to within the gap, count as meeting it
    return lift * np.asarray(solution.coef), lift * solution.intercept, solution.alpha


def by_name(solvers: Sequence[Route] | Mapping[str, Route]) -> dict[str, Route]:
    if isinstance(solvers, Mapping):
        return dict(solvers)
    routes: dict[str, Route] = {}
    for route in [solvers] if isinstance(solvers, str) else solvers:
        name = getattr(route, "__name__", str(route))
        if isinstance(route, Mapping):
            name = ":".join(map(str, route.values()))
        routes[f"{name} ({len(routes) + 1})" if name in routes else name] = route
    return routes


def follow(problem: Problem, route: Route) -> Solution:
    if isinstance(route, str):
        solver, _, form = route.partition(":")
        route = {"solver": solver, "form": form or None}
        if solver.lower() not in ("auto", "native", *routing.BY_NAME, *baselines.NAMES):
            route["screen"] = problem.data.n > _MOST_UNSCREENED
    if isinstance(route, Mapping):
        return solve_quietly(problem, **route)
    if not callable(route):
        raise TypeError(f"A route is a solver's name, a dict or a function, not {route!r}.")
    return solve_quietly(problem, route)
