"""The covariance of a logistic fit, worked out while the data is at hand.

The classical estimate is H⁻¹. The sandwich is H⁻¹BH⁻¹, where B sums the outer products of the
observations' scores (White, Econometrica 50, 1982).
"""

import numpy as np

from dualgap.problems.data.dataset import Dataset
from dualgap.problems.data.factor import Factor
from dualgap.problems.data.rows import Rows, summed
from dualgap.problems.inference.covariance import Inverse, errors_and_correlation, invert, moved
from dualgap.problems.inference.errors import Inference
from dualgap.problems.inference.weights import Values, values_of
from dualgap.problems.judge import Certificate, Verdict
from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import Array

_MOST_COLUMNS = 1000  # every fit pays for its covariances, in time and in the size of its file
_LARGEST_GAP = 1e-4  # beyond this, it is not even sure that the optimum is near
_LARGEST_STEP = 1e-4  # of a standard error: what Newton's method may still have to go
_ILL_CONDITIONED = 1e-5  # below this singular value, a Gram matrix keeps under six digits

PENALISED = "penalised: shrinkage biases the estimates, so there are no p-values; use C=inf"
SHRUNK = "a norm budget binds: shrinkage biases the estimates, so there are no p-values"
NOT_CONVERGED = 'not converged to full precision; fit with solver="native" and no limits'


def infer(problem: Problem, verdict: Verdict) -> Inference:
    data, proof, constraints = problem.data, verdict.certificate, problem.constraints
    loss = proof.primal - problem.penalty.value(
        verdict.coef if problem.space.explicit else np.array([verdict.coef_norm])
    )
    if problem.penalised:
        return Inference(-loss / problem.C, (PENALISED,))
    if not proof.proves(_LARGEST_GAP):
        return Inference(-loss, (NOT_CONVERGED,))
    if data.d > _MOST_COLUMNS:
        return Inference(-loss, (f"no errors are computed beyond {_MOST_COLUMNS:,} columns",))
    free = None
    if constraints and verdict.prices is not None:
        theta = data.to_local(verdict.coef, verdict.intercept)
        if constraints.shrinks(theta, verdict.prices, proof.primal):
            return Inference(-loss, (SHRUNK,))
        free = constraints.free_directions(theta, verdict.prices, proof.primal)
    return _at_optimum(_Parameters(data, free), verdict, -loss)


class _Parameters:
    """The moves that θ may make, and how they reach the caller's parameters."""

    def __init__(self, data: Dataset, free: Array | None) -> None:
        self.data, self.constrained = data, free is not None
        self.free = np.eye(data.d + 1) if free is None else free
        self.free[-1] *= data.fit_intercept
        self.to_caller = np.eye(data.d + 1)
        self.to_caller[-1, :-1] = -data.columns.origin
        self.size = np.append(np.where(data.columns.size > 0, data.columns.size, 1.0), 1.0)

    def root(self, factor: Factor) -> Array:
        """With a column for the intercept, whether or not it is fitted."""
        return np.pad(factor.root(), ((0, 0), (0, len(self.size) - factor.width)))

    def invert(self, factor: Factor) -> Inverse:
        if self.constrained or factor.deficient:
            return invert(self.root(factor), self.free, self.to_caller, self.size)
        root = np.zeros((len(self.size), factor.width))
        root[: factor.width] = np.linalg.inv(factor.root())
        return Inverse(root, np.zeros(len(root), dtype=bool))

    def notes(self, undetermined: Array, witness: Array | None) -> tuple[str, ...]:
        data, notes, aliased = self.data, np.full(len(self.size), "", dtype=object), undetermined
        if witness is not None:
            whole = Factor(data.rows, data.weights, 0.0, data.fit_intercept)
            aliased = self.invert(whole).undetermined
            notes[undetermined] = "separated, so not identified"
            speed = np.abs(witness) * self.size
            diverging = undetermined & (speed > 1e-7 * speed.max())
            notes[diverging & (witness > 0)] = "diverges to +inf"
            notes[diverging & (witness < 0)] = "diverges to -inf"
        if self.constrained:
            notes[~moved(self.free, self.to_caller, self.size)] = "pinned by a constraint"
        notes[aliased] = "aliased, so not identified"
        return tuple(notes)


def _at_optimum(parameters: _Parameters, verdict: Verdict, log_likelihood: float) -> Inference:
    data, values = parameters.data, values_of(parameters.data.sample_weight)
    wrong = 1 / (1 + np.exp(data.y * verdict.fitted(data)))
    if verdict.witness is not None:
        wrong *= verdict.beta != 0  # in the limit the separated rows say nothing
    alpha = data.weights * wrong
    h, squared_scores = alpha * (1 - wrong), _squared_scores(data, alpha, values)
    hessian, *fillings = summed(data.rows, _grams, h, *squared_scores.values())
    factor = Factor(data.rows, h, 0.0, data.fit_intercept, gram=hessian)
    M, undetermined = parameters.invert(factor)
    if not _at_full_precision(data, verdict.certificate, alpha, M):
        return Inference(log_likelihood, (NOT_CONVERGED,))

    spread = parameters.to_caller @ M
    covariances = {"classical": spread @ spread.T}
    for (name, squares), filling in zip(squared_scores.items(), fillings, strict=True):
        if factor.least_singular > _ILL_CONDITIONED:
            whitened = M.T @ filling @ M
        else:
            half = parameters.root(Factor(data.rows, squares, 0.0, data.fit_intercept)) @ M
            whitened = half.T @ half
        covariances[name] = spread @ whitened @ spread.T
    errors, correlations = {}, {}
    for name, covariance in covariances.items():
        errors[name], correlations[name] = errors_and_correlation(covariance)

    given = 1.0 if data.sample_weight is None else data.sample_weight
    return Inference(
        log_likelihood=log_likelihood,
        notes=parameters.notes(undetermined, verdict.witness),
        parameters=M.shape[1] if verdict.witness is None else None,
        classical=errors["classical"],
        sandwich=errors["sandwich"],
        robust=values == "fractional",
        other_sandwich=errors.get("other_sandwich"),
        weights=values,
        class_weighted=bool(np.any(data.weights != given)),
        correlations=correlations,
    )


def _at_full_precision(data: Dataset, proof: Certificate, alpha: Array, M: Array) -> bool:
    """By Newton's decrement λ = ‖Mᵀg‖: no coefficient's step exceeds λ standard errors.

    The loss is about λ²/2 above its optimum, so a tiny gap saves the pass for the gradient g.
    """
    mean_weight = data.weights.sum() / np.count_nonzero(data.weights)
    allowed = _LARGEST_STEP**2 * mean_weight  # so that the weights' scale does not matter
    if 2 * proof.bound * max(proof.primal, 1.0) <= allowed:
        return True
    beta = alpha * data.y
    whitened = np.append(data.rows.transposed_times(beta), beta.sum()) @ M
    return bool(whitened @ whitened <= allowed)


def _squared_scores(data: Dataset, alpha: Array, values: Values) -> dict[str, Array]:
    """Each row's weight in B, by the name of the sandwich in `Inference`.

    One observation has the score αz. A count of s stands for s observations, each with αz/s.
    """
    sampled = alpha**2
    if values == "unit" or data.sample_weight is None:
        return {"sandwich": sampled}
    counted = sampled / np.where(data.sample_weight > 0, data.sample_weight, 1.0)
    if values == "fractional":
        return {"sandwich": sampled, "other_sandwich": counted}
    return {"sandwich": counted, "other_sandwich": sampled}


def _grams(rows: Rows, *weights: Array) -> tuple[Array, ...]:
    return tuple(map(rows.gram, weights))
