"""The certificate of a saved model, on its training data."""

import math
from dataclasses import replace

import numpy as np

from dualgap.problems.certificate.judge import Certificate
from dualgap.problems.problem import Problem
from dualgap.problems.spaces.kernel import KernelModel
from dualgap.solvers.certify import certify
from dualgap.solvers.results.solution import Solution
from dualgap.solvers.solve import solve_quietly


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
