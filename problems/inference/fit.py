"""The covariance of a logistic or multinomial fit, worked out while the data is at hand.

The classical estimate is H⁻¹. The sandwich is H⁻¹BH⁻¹, where B sums the outer products of the
scores of the observations (White, Econometrica 50, 1982) or of the clusters (Liang and Zeger,
Biometrika 73, 1986).
"""

from dataclasses import replace

import numpy as np
from scipy.special import gammaln, xlogy

from dualgap.problems.certificate.check import Certificate
from dualgap.problems.data.dataset import Dataset
from dualgap.problems.inference.covariance import errors_and_correlation
from dualgap.problems.inference.errors import Inference
from dualgap.problems.inference.likelihoods import (
    Binomial,
    Categorical,
    Likelihood,
    scores_by_meaning,
)
from dualgap.problems.inference.parameters import Parameters
from dualgap.problems.inference.weights import values_of
from dualgap.problems.judge import Verdict
from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import Array

_MOST_PARAMETERS = 1000  # every fit pays for its covariances, in time and in the size of its file
_LARGEST_GAP = 1e-4  # beyond this, it is not even sure that the optimum is near
_LARGEST_STEP = 1e-4  # of a standard error: what Newton's method may still have to go

PENALISED = "penalised: shrinkage biases the estimates, so there are no p-values; use C=inf"
SHRUNK = "a norm budget binds: shrinkage biases the estimates, so there are no p-values"
NOT_CONVERGED = 'not converged to full precision; fit with solver="native" and no limits'
TOO_MANY = f"no errors are computed beyond {_MOST_PARAMETERS:,} coefficients"


def infer(problem: Problem, verdict: Verdict) -> Inference:
    data, proof, constraints = problem.data, verdict.certificate, problem.constraints
    loss = proof.primal
    if problem.penalised:
        w = verdict.coef if problem.space.explicit else np.array([verdict.coef_norm])
        loss = (loss - problem.penalty.value(w)) / problem.C
    constant, saturated = _binomial_terms(data)

    def without_errors(note: str) -> Inference:
        return Inference(constant - loss, (note,), saturated=saturated)

    if problem.penalised:
        return without_errors(PENALISED)
    if not proof.proves(_LARGEST_GAP):
        return without_errors(NOT_CONVERGED)
    if data.d * (data.class_shape[0] - 1 if data.class_shape else 1) > _MOST_PARAMETERS:
        return without_errors(TOO_MANY)
    free = None
    if constraints and verdict.prices is not None:
        theta = data.to_local(verdict.coef, verdict.intercept)
        if constraints.shrinks(theta, verdict.prices, proof.primal):
            return without_errors(SHRUNK)
        free = constraints.free_directions(theta, verdict.prices, proof.primal)
    return _with_errors(without_errors(NOT_CONVERGED), data, Parameters(data, free), verdict)


def _binomial_terms(data: Dataset) -> tuple[float, float]:
    """The log-likelihood's Σ log(n choose k), and its value at a perfect fit."""
    if data.trials is None:
        return 0.0, 0.0
    counts, trials = data.trials.counts, data.trials.totals(data.trials.counts)
    weights = data.observation_weights
    given = 1.0 if data.sample_weight is None else data.sample_weight
    constant = float(
        np.sum(given * (data.trials.leading * gammaln(trials + 1) - gammaln(counts + 1)))
    )
    shares = data.weights / (data.trials.totals(data.weights) + 1e-300)
    return constant, constant + float(weights @ xlogy(counts, shares + (weights == 0)))


def _with_errors(
    plain: Inference, data: Dataset, parameters: Parameters, verdict: Verdict
) -> Inference:
    values = values_of(data.sample_weight)
    likelihood = Categorical(data, verdict) if data.class_shape else Binomial(data, verdict, values)
    inverse = parameters.invert(likelihood.information)
    M = inverse.root
    if not _at_full_precision(likelihood, verdict.certificate, M):
        return plain

    fillings = {"classical": np.eye(M.shape[1])}  # MᵀBM
    for name, beta in scores_by_meaning(data, likelihood.beta, values).items():
        fillings[name] = likelihood.filling(name, beta, M)
    if data.clusters is not None:
        whitened = likelihood.cluster_scores() @ M
        fillings["clustered"] = whitened.T @ whitened
    spread, errors, correlations = parameters.to_caller @ M, {}, {}
    for name, filling in fillings.items():
        errors[name], correlations[name] = errors_and_correlation(spread @ filling @ spread.T)

    live = data.weights > 0
    observed = live if data.trials is None else data.trials.leading & (data.trials.totals(live) > 0)
    given, rows = data.sample_weight, int(np.count_nonzero(observed))
    unweighted = np.allclose(data.observation_weights, 1.0 if given is None else given, 1e-15, 0)
    return replace(
        plain,
        notes=parameters.notes(likelihood, inverse, verdict.witness),
        parameters=M.shape[1] if verdict.witness is None else None,
        classical=errors["classical"],
        sandwich=errors["sandwich"],
        robust=values == "fractional",
        other_sandwich=errors.get("other_sandwich"),
        weights=values,
        class_weighted=not unweighted,
        correlations=correlations,
        clustered=errors.get("clustered"),
        clusters=0 if data.clusters is None else len(np.unique(data.clusters[live])),
        rank=M.shape[1],
        rows=rows,
        count=rows if given is None else float(given @ observed),
    )


def _at_full_precision(likelihood: Likelihood, proof: Certificate, M: Array) -> bool:
    """By Newton's decrement λ = ‖Mᵀg‖: no coefficient's step exceeds λ standard errors.

    The loss is about λ²/2 above its optimum, so a tiny gap saves the pass for the gradient g.
    """
    data = likelihood.data
    mean_weight = data.weights.sum() / np.count_nonzero(data.weights)
    allowed = _LARGEST_STEP**2 * mean_weight  # so that the weights' scale does not matter
    if 2 * (abs(proof.gap) + min(proof.rounding, 1e-14)) * proof.scale <= allowed:
        return True
    whitened = data.transposed_times(likelihood.beta).T.ravel() @ M
    return bool(whitened @ whitened <= allowed)
