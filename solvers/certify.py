"""`certify`: the certificate of anybody's answer."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from dualgap.problems.base import Problem
from dualgap.problems.certificate import Certificate, Verdict, judge
from dualgap.problems.kernel_space import KernelModel
from dualgap.problems.threads import using_threads
from dualgap.solvers.solution import Solution
from dualgap.solvers.solve import require_problem, solve_quietly


def certify(
    problem: Problem, coef: Any = None, intercept: Any = None, alpha: Any = None
) -> Certificate:
    """Bound how far a model is from the optimum, from the problem's own data.

    A given model is not altered, except that one for a hard margin is scaled up until feasible.
    A missing α is solved for, a missing w is Σ αyx, and a missing intercept is the best one.
    """
    return verdict_on(problem, coef, intercept, alpha).certificate


def verdict_on(problem: Problem, coef: Any, intercept: Any, alpha: Any) -> Verdict:
    require_problem(problem)
    if coef is None and alpha is None:
        raise ValueError("There is nothing to certify. Pass coef, alpha or both.")
    point = problem.read_point(coef, intercept, alpha)
    if np.any(point.intercept) and not problem.data.fit_intercept:
        raise ValueError("This problem has fit_intercept=False, so intercept must be 0 or None.")
    if alpha is None:
        best = solve_quietly(problem, tol=1e-9)
        point = point._replace(alpha=best.alpha, bound=best.certificate.dual)
    with using_threads():
        return judge(problem, point, adjust=False)


def certify_again(problem: Problem, solution: Solution) -> Certificate:
    """A saved model's certificate, on rows that may be in another order than its α is."""
    data, weights = problem.data, solution.recipe["sample_weight"]
    same_rows = solution.alpha is not None and len(solution.alpha) == data.n
    if weights is not None:
        if len(weights) != data.n:
            raise ValueError(f"The model has weights for {len(weights):,} rows, not {data.n:,}.")
        problem = problem.on(problem.space.among(np.arange(data.n), replace(data, weights=weights)))
    if solution.coef is not None:
        if same_rows:
            proof = certify(problem, solution.coef, solution.intercept, solution.alpha)
            if proof.proves(solution.tol):
                return proof
        return certify(problem, solution.coef, solution.intercept)
    # A kernel model is its own support vectors, so its objective comes from those.
    model, norm2 = solution.model, solution.coef_norm**2
    if isinstance(model, KernelModel) and len(model.beta):
        norm2 = float(model.beta @ (model.decide(model.vectors) - model.intercept))
    margins = data.y * model.decide(data.X)
    primal = problem.penalty(norm2) + problem.loss(margins + 1e-12)
    proof = certify(problem, alpha=solution.alpha if same_rows else np.zeros(data.n))
    if not abs(primal - proof.dual) <= solution.tol * primal:
        proof = solve_quietly(problem, tol=solution.tol / 100).certificate
    return replace(
        proof, primal=primal, gap=1 - proof.dual / primal if primal < math.inf else math.inf
    )
