"""Holds each route's answer against the best of them."""

import math

import numpy as np

from dualgap.problems.points import FEASIBLE
from dualgap.problems.problem import Problem
from dualgap.solvers.comparison.routes import RELAXATION
from dualgap.solvers.comparison.table import Comparison, Row
from dualgap.solvers.results.solution import Solution, Status

_CONFIRMS = 1e-2  # a baseline this close to the optimum confirms it
_CLAIM_TOLERANCE = 1e-3  # between a solver's own objective and the recomputed one
_UNPOLISHED = 1e-3  # the largest gap at which a solver's own point confirms its program
_WIDE_INTERVAL = 1e-4  # of optimal intercepts, which is worth a remark
_OTHER_ALPHA = 0.05  # of the largest α; so is a greater difference between two routes


def why_unchecked(solution: Solution) -> str:
    """Why an outside solver's own answer does not confirm its program, if it does not."""
    if not any(step.startswith("cvxpy:") for step in solution.route) or solution.bound_source:
        return ""
    if solution.reported_objective is None or solution.unpolished_gap is None:
        return "its solver stopped short of an optimum, and the native methods finished the job"
    if not abs(solution.unpolished_gap) <= _UNPOLISHED and solution.status != Status.SEPARATED:
        return f"its solver's own answer has a gap of {solution.unpolished_gap:.0e}"
    return ""


def cross_check(
    problem: Problem,
    solutions: dict[str, Solution],
    skipped: dict[str, str],
    sample: Comparison | None,
) -> Comparison:
    if not solutions:
        raise ValueError("There are no routes to compare. Name some, or leave `solvers` out.")
    data, space = problem.data, problem.space
    main = {name: s for name, s in solutions.items() if s.history is None}
    if not problem.loss.convex:
        main.pop(RELAXATION, None)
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
            fault, unchecked = _fault(problem, solution, best, distance), why_unchecked(solution)
            verdict = "reference" if name == reference else "agrees"
            if fault:
                verdict = "DISAGREES"
                faults.append(f"{name}: {fault}.")
            elif unchecked:
                verdict = "unchecked"
                faults.append(f"{name}: its program is unchecked, as {unchecked}.")
        else:
            excess = (proof.primal - best.certificate.dual) / scale
            if solution.history is None:
                verdict = f"convex stand-in, {excess:.1%} above"
            elif excess <= _CONFIRMS:
                verdict = "confirms"
            else:
                verdict = f"not converged ({excess:.0e} above)"
        difference = float(np.abs(margins[name] - margins[reference]).max())
        rows.append(Row(
            name, solution.status, proof.primal, proof.gap, solution.unpolished_gap,
            solution.seconds, distance, difference,
            None if solution.support is None else len(solution.support),
            proof.complementarity, verdict, proof.dual, solution.iterations,
            solution.rows_seen or data.n, solution.compile_seconds,
        ))  # fmt: skip
    if len(main) < 2 and sample is None:
        faults.append("Agreement needs two routes besides the baselines.")
    notes = faults + _remarks(main, best)
    agree = not faults and (sample is None or sample.agree)
    return Comparison(problem, solutions, margins, skipped, rows, reference, agree, notes, sample)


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
        if high - low > _WIDE_INTERVAL:
            remarks.append(f"b is not unique: every b in [{low:.4g}, {high:.4g}] is optimal.")
    optimal = [s for s in main.values() if s.support is not None and s.status == "optimal"]
    alphas = np.array([solution.alpha for solution in optimal])
    if len(alphas) > 1 and np.ptp(alphas, axis=0).max() > _OTHER_ALPHA * np.abs(alphas).max():
        remarks.append(
            "α is not unique: rows on the margin are repeated or dependent, so different "
            "multipliers and support vectors give the same model."
        )
    return remarks
