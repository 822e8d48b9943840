"""`compare`: one problem by several routes, each checked against the others."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dualgap.problems.formulations.svm import SoftMarginSVM
from dualgap.problems.points import FEASIBLE
from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.threads import using_threads
from dualgap.solvers import routing
from dualgap.solvers.baselines import method as baselines
from dualgap.solvers.results import tables
from dualgap.solvers.results.solution import Solution, Status
from dualgap.solvers.solve import require_problem, solve_quietly
from dualgap.solvers.via_cvxpy import backends
from dualgap.solvers.via_cvxpy.screening import screened_size

Route = str | Mapping[str, Any] | Callable[[Problem], Any]

_RELAXATION = "hinge"  # shown beside a problem that is not convex
_CONFIRMS = 1e-2  # a baseline this close to the optimum confirms it
_CLAIM_TOLERANCE = 1e-3  # between a solver's own objective and the recomputed one
_UNPOLISHED = 1e-3  # the largest gap at which a solver's own point confirms its program


class Row(NamedTuple):
    """One route. Distances are from the route with the smallest gap."""

    route: str
    status: str
    objective: float
    gap: float
    unpolished_gap: float | None
    seconds: float
    coef_distance: float
    decision_difference: float
    support_vectors: int | None
    complementarity: float
    verdict: str


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    problem: Problem
    solutions: dict[str, Solution]
    margins: dict[str, Array]  # f(x) on the training rows, times y for two classes, by route
    skipped: dict[str, str]  # the reason, by route
    rows: list[Row]
    reference: str
    agree: bool
    notes: list[str]

    @property
    def disagree(self) -> bool:
        """Whether some route is at fault, as opposed to there being too few to compare."""
        return any(row.verdict == "DISAGREES" for row in self.rows)

    def to_frame(self) -> Any:
        import pandas as pd

        frame = pd.DataFrame(self.rows, columns=Row._fields).set_index("route")
        for name, reason in self.skipped.items():
            frame.loc[name, ["status", "verdict"]] = "skipped", reason
        return frame

    def _table(self) -> tuple[str, list[list[str]], list[str], list[str]]:
        header = ["route", "status", "objective", "gap", "unpolished", "time"]
        header += ["|Δw|", "max |Δf|", "SVs", "slackness", "verdict"]
        cells = [
            [
                row.route, row.status, f"{row.objective:.9g}", f"{row.gap:.0e}",
                "-" if row.unpolished_gap is None else f"{row.unpolished_gap:.0e}",
                tables.duration(row.seconds), f"{row.coef_distance:.0e}",
                f"{row.decision_difference:.0e}",
                "-" if row.support_vectors is None else str(row.support_vectors),
                f"{row.complementarity:.0e}", row.verdict,
            ]
            for row in self.rows
        ]  # fmt: skip
        notes = [f"{name}: skipped, {reason}" for name, reason in self.skipped.items()]
        ending = "Nothing was cross-checked."
        if self.disagree:
            ending = "The routes DO NOT agree."
        elif any(row.verdict == "unchecked" for row in self.rows):
            ending = "No route is at fault, but not every program was checked."
        notes += [*self.notes, "The routes agree." if self.agree else ending]
        return repr(self.problem), cells, header, notes

    def __repr__(self) -> str:
        return tables.text(*self._table())

    def _repr_html_(self) -> str:
        return tables.html(*self._table())


def compare(
    problem: Problem, solvers: Sequence[Route] | Mapping[str, Route] | None = None
) -> Comparison:
    """Solve by the primal and the dual through CVXPY, natively, and by gradient descent.

    `solvers` chooses other routes, as a list or by name. Each is a solver's name, with a form if
    wanted ("osqp:dual"), a dict of arguments for `solve`, or a function of the problem that
    returns a Solution or (coef, intercept, alpha). A function's answer is certified afresh.
    """
    require_problem(problem)
    routes, skipped = _default_routes(problem) if solvers is None else (_by_name(solvers), {})
    solutions = {}
    for name, route in routes.items():
        solutions[name] = _follow(problem, route)
        if solvers is None and "osqp" in name and _unchecked(solutions[name]):
            assert isinstance(route, Mapping)  # an interior-point solver finishes what ADMM cannot
            del solutions[name]
            solutions[name.replace("osqp", "clarabel")] = _follow(
                problem, {**route, "solver": "clarabel"}
            )
    with using_threads():
        return _cross_check(problem, solutions, skipped)


def _default_routes(problem: Problem) -> tuple[dict[str, Route], dict[str, str]]:
    rows, explicit = problem.data.rows, problem.space.explicit
    side = min(rows.n, rows.d) if explicit else rows.n

    def affordable(n: int) -> bool:  # an interior-point solve in some seconds
        return (
            n * math.prod(problem.data.class_shape) ** 2 <= 40_000
            and n * min(side, n) ** 2 <= 1e9
            and rows.entries * n / rows.n <= 1e6
        )

    solver, size = backends.usual(problem), screened_size(problem)
    # A loose answer would leave the program itself unchecked, so OSQP gets only what it can finish.
    wild = explicit and not 1e-2 < problem.data.columns.spread.max() < 30
    if solver == "osqp" and (wild or rows.n > 1000 or 100 < problem.C < math.inf):
        solver = "clarabel"
    routes: dict[str, Route] = {}
    skipped = {}
    for form in problem.forms:
        name = f"{form} ({solver})"
        if affordable(rows.n) or (size and affordable(size) and (explicit or rows.n <= 30_000)):
            routes[name] = {"solver": solver, "form": form, "screen": not affordable(rows.n)}
        else:
            skipped[name] = f"as {rows.n:,} rows x {rows.d:,} columns would take CVXPY minutes."
    if routing.serves(problem):
        routes["native"] = "native"
    if not problem.loss.convex:
        routes[_RELAXATION] = _hinge_solution
    if baselines.iteration_cost(problem) > 5e7:
        skipped["gd"] = "as each of its thousands of steps is a pass over too much data."
    elif baselines.forms(problem):
        routes["gd"] = "gd"
    elif problem.constraints:
        skipped["gd"] = "as projecting onto these constraints is not simple."
    return routes, skipped


def _hinge_solution(problem: Problem) -> tuple[Array, float, Array | None]:
    data = problem.data
    hinge = SoftMarginSVM(
        data.X, data.y, problem.C, sample_weight=data.weights, fit_intercept=data.fit_intercept,
        norm="unsquared",
    )  # fmt: skip
    solution = solve_quietly(hinge, tol=1e-9)
    lift = 1 + 1e-7  # so that rows on the margin, to within the gap, count as meeting it
    return lift * np.asarray(solution.coef), lift * solution.intercept, solution.alpha


def _by_name(solvers: Sequence[Route] | Mapping[str, Route]) -> dict[str, Route]:
    if isinstance(solvers, Mapping):
        return dict(solvers)
    routes: dict[str, Route] = {}
    for route in [solvers] if isinstance(solvers, str) else solvers:
        name = getattr(route, "__name__", str(route))
        if isinstance(route, Mapping):
            name = ":".join(map(str, route.values()))
        routes[f"{name} ({len(routes) + 1})" if name in routes else name] = route
    return routes


def _follow(problem: Problem, route: Route) -> Solution:
    if isinstance(route, str):
        solver, _, form = route.partition(":")
        route = {"solver": solver, "form": form or None}
        if solver.lower() not in ("auto", "native", *routing.BY_NAME, *baselines.NAMES):
            route["screen"] = problem.data.n > 2000
    if isinstance(route, Mapping):
        return solve_quietly(problem, **route)
    if not callable(route):
        raise TypeError(f"A route is a solver's name, a dict or a function, not {route!r}.")
    return solve_quietly(problem, route)


def _unchecked(solution: Solution) -> str:
    """Why an outside solver's own answer does not confirm its program, if it does not."""
    if not any(step.startswith("cvxpy:") for step in solution.route) or solution.bound_source:
        return ""
    if solution.reported_objective is None or solution.unpolished_gap is None:
        return "its solver stopped short of an optimum, and the native methods finished the job"
    if not abs(solution.unpolished_gap) <= _UNPOLISHED and solution.status != Status.SEPARATED:
        return f"its solver's own answer has a gap of {solution.unpolished_gap:.0e}"
    return ""


def _cross_check(
    problem: Problem, solutions: dict[str, Solution], skipped: dict[str, str]
) -> Comparison:
    if not solutions:
        raise ValueError("There are no routes to compare. Name some, or leave `solvers` out.")
    data, space = problem.data, problem.space
    main = {name: s for name, s in solutions.items() if s.history is None}
    if not problem.loss.convex:
        main.pop(_RELAXATION, None)
    reference = min(main or solutions, key=lambda name: solutions[name].certificate.bound)
    best = solutions[reference]
    offset = 0.0 if data.offset is None else data.offset
    margins = {
        name: problem.signed(s.model.decide(data.X) + offset) for name, s in solutions.items()
    }
    separated = best.status == Status.SEPARATED
    scale = problem.gap_scale(best.objective, separated)

    rows, faults = [], []
    for name, solution in solutions.items():
        proof = solution.certificate
        if solution.coef is not None and best.coef is not None:
            distance = float(np.linalg.norm(solution.coef - best.coef))
        else:
            move = solution.model.expansion(data.n) - best.model.expansion(data.n)
            distance = math.sqrt(max(float(move @ space.times(move)), 0))
        if name in main:
            fault, unchecked = _fault(problem, solution, best, distance), _unchecked(solution)
            verdict = "reference" if name == reference else "agrees"
            if fault:
                verdict = "DISAGREES"
                faults.append(f"{name}: {fault}.")
            elif unchecked:
                verdict = "unchecked"
                faults.append(f"{name}: its program is unchecked, as {unchecked}.")
        else:
            excess = (proof.primal - best.certificate.dual) / scale
            verdict = "confirms" if excess <= _CONFIRMS else f"not converged ({excess:.0e} above)"
            verdict = (
                f"convex stand-in, {excess:.1%} above" if solution.history is None else verdict
            )
        difference = float(np.abs(margins[name] - margins[reference]).max())
        rows.append(Row(
            name, solution.status, proof.primal, proof.gap, solution.unpolished_gap,
            solution.seconds, distance, difference,
            None if solution.support is None else len(solution.support),
            proof.complementarity, verdict,
        ))  # fmt: skip
    if len(main) < 2:
        faults.append("Agreement needs two routes besides the baselines.")
    notes = faults + _remarks(main, best)
    return Comparison(problem, solutions, margins, skipped, rows, reference, not faults, notes)


def _fault(problem: Problem, solution: Solution, best: Solution, distance: float) -> str | None:
    proof, separated = solution.certificate, best.status == Status.SEPARATED
    if solution.status != (Status.SEPARATED if separated else Status.OPTIMAL):
        return f"its status is {solution.status}, with a gap of {proof.gap:.1e}"
    scale = problem.gap_scale(best.objective, separated)
    # A constraint may be exceeded by its tolerance, which is worth that much times its price.
    leeway = 100 * FEASIBLE if problem.constraints else 1e-13
    allowed = [(s.certificate.bound + leeway) * scale for s in (solution, best)]
    if abs(proof.primal - best.objective) > sum(allowed):
        return "its objective differs by more than the gaps allow"
    # If R is μ-strongly convex, a gap of g puts w within √(2g/μ) of the optimum.
    convexity = 0.0 if problem.penalty.ridge is None else float(np.min(problem.penalty.ridge))
    if distance * math.sqrt(convexity) > 2 * sum(math.sqrt(2 * part) for part in allowed):
        return "its w differs by more than the gaps allow"
    claimed = solution.reported_objective
    if claimed is not None and abs(claimed - proof.primal) > _CLAIM_TOLERANCE * scale + 1e-7:
        return f"its solver reported an objective of {claimed:.9g}, not {proof.primal:.9g}"
    return None


def _remarks(main: dict[str, Solution], best: Solution) -> list[str]:
    remarks = []
    if best.status == Status.SEPARATED:
        remarks.append(best.message)
    if best.intercept_interval is not None:
        low, high = best.intercept_interval
        if high - low > 1e-4:
            remarks.append(f"b is not unique: every b in [{low:.4g}, {high:.4g}] is optimal.")
    alphas = [s.alpha for s in main.values() if s.support is not None and s.status == "optimal"]
    if len(alphas) > 1 and np.ptp(np.array(alphas), axis=0).max() > 0.05 * np.abs(alphas).max():
        remarks.append(
            "α is not unique: rows on the margin are repeated or dependent, so different "
            "multipliers and support vectors give the same model."
        )
    return remarks
