"""The information and the scores of the two likelihoods, at a fitted model.

Row i's score is βᵢ ⊗ zᵢ, with z = (x, 1). Many classes hold the last at zero, so β has K − 1 columns.
"""

from abc import ABC, abstractmethod

import numpy as np
import scipy.sparse as sp

from dualgap.problems.data.dataset import Dataset
from dualgap.problems.data.factor import Factor, with_ones
from dualgap.problems.data.rows import Rows, summed, total
from dualgap.problems.judge import Verdict
from dualgap.problems.losses.softmax import from_flows, own_class, probabilities
from dualgap.problems.repair.contrasts import Curvature
from dualgap.problems.support.arrays import Array, Matrix, dense

_LEAST_SHARE = 1e-10  # a sum that cancels to less of its terms keeps under six digits
_MOST_ENTRIES = 1 << 20  # of scores, held at once


class Likelihood(ABC):
    data: Dataset
    beta: Array  # n rows, and a column for each block of θ
    information: Factor

    @abstractmethod
    def information_anywhere(self) -> Factor:
        """A matrix that is singular only along aliased columns, and not where rows saturate."""

    def filling(self, name: str, beta: Array, M: Array) -> Array:
        """Mᵀ(Σ ssᵀ)M, over the rows' scores s = β ⊗ z. `name` says which of `scores` this β is."""
        outer = self._outer(name, beta)
        filling = np.asarray(M.T @ outer @ M)
        terms = (np.sqrt(outer.diagonal()) @ np.abs(M)) ** 2
        if (filling.diagonal() >= _LEAST_SHARE * terms).all():
            return filling
        return self._summed_over_rows(beta, M)

    def _outer(self, name: str, beta: Array) -> Array:
        return self._summed_over_rows(beta, None)

    def _summed_over_rows(self, beta: Array, M: Array | None) -> Array:
        """Σ ssᵀ, with each score first multiplied by any M."""
        width = self.data.d + 1
        height = max(_MOST_ENTRIES // (beta.shape[1] * width), 1)

        def on_block(block: Matrix, part: Array) -> Array:
            outer = np.zeros((beta.shape[1] * width if M is None else M.shape[1],) * 2)
            for start in range(0, len(part), height):
                Z = with_ones(block[start : start + height], width)
                scores = (part[start : start + height, :, None] * Z[:, None]).reshape(len(Z), -1)
                scores = scores if M is None else scores @ M
                outer += scores.T @ scores
            return outer

        return total(self.data.rows.map(on_block, beta))

    def cluster_scores(self) -> Array:
        """A row for each cluster: the sum of its rows' scores."""
        clusters, d = self.data.clusters, self.data.d
        assert clusters is not None

        def on_block(block: Matrix, beta: Array, ids: Array) -> tuple[Array, Array]:
            present, local = np.unique(ids, return_inverse=True)
            sums = np.empty((len(present), beta.shape[1], d + 1))
            for k, column in enumerate(beta.T):
                members = sp.csr_array((column, (local, np.arange(len(ids)))))
                sums[:, k, :-1], sums[:, k, -1] = dense(members @ block), members.sum(axis=1)
            return present, sums.reshape(len(present), -1)

        scores = np.zeros((clusters.max() + 1, self.beta.shape[1] * (d + 1)))
        for present, sums in self.data.rows.map(on_block, self.beta, clusters):
            scores[present] += sums
        return scores


def scores_by_meaning(data: Dataset, beta: Array, weights: str) -> dict[str, Array]:
    """Each observation's β, by the name of the sandwich in `Inference`.

    A count of s stands for s observations, each with β/s. A binomial count is one observation.
    """
    if data.trials is not None:
        beta = (data.trials.totals(beta[:, 0]) * data.trials.leading)[:, None]
    if weights == "unit" or data.sample_weight is None:
        return {"sandwich": beta}
    counted = beta / np.sqrt(np.where(data.sample_weight > 0, data.sample_weight, 1.0))[:, None]
    if weights == "fractional":
        return {"sandwich": beta, "other_sandwich": counted}
    return {"sandwich": counted, "other_sandwich": beta}


class Binomial(Likelihood):
    def __init__(self, data: Dataset, verdict: Verdict, weights: str) -> None:
        wrong = 1 / (1 + np.exp(data.y * verdict.fitted(data)))
        if verdict.witness is not None:
            wrong *= verdict.beta != 0  # in the limit the separated rows say nothing
        alpha = data.weights * wrong
        self.data, self.beta, h = data, (alpha * data.y)[:, None], alpha * (1 - wrong)
        # On Dask a pass costs more than its arithmetic, so every Gram matrix comes from one.
        squares = {
            name: b[:, 0] ** 2 for name, b in scores_by_meaning(data, self.beta, weights).items()
        }
        if verdict.hessian is None:
            hessian, *fillings = summed(data.rows, _grams, h, *squares.values())
        else:
            hessian, fillings = verdict.hessian, summed(data.rows, _grams, *squares.values())
        self._fillings = dict(zip(squares, fillings, strict=True))
        self.information = Factor(data.rows, h, 0.0, data.fit_intercept, gram=hessian)

    def information_anywhere(self) -> Factor:
        return Factor(self.data.rows, self.data.weights, 0.0, self.data.fit_intercept)

    def _outer(self, name: str, beta: Array) -> Array:
        return np.asarray(self._fillings[name])


class Categorical(Likelihood):
    def __init__(self, data: Dataset, verdict: Verdict) -> None:
        P = probabilities(verdict.fitted(data))
        if verdict.witness is not None:  # in the limit a separated rival has no chance
            lost = P * (verdict.beta == 0)
            P -= lost
            P[own_class(data.y)] += lost.sum(axis=1)
        self.data, self.information = data, _information(data, P)
        self.beta = from_flows(P * data.weights[:, None], data.y)[:, :-1]

    def information_anywhere(self) -> Factor:
        classes = self.beta.shape[1] + 1
        return _information(self.data, np.full((self.data.n, classes), 1 / classes))


def _information(data: Dataset, P: Array) -> Factor:
    curvature = Curvature(data.rows, P, data.fit_intercept)
    return Factor(curvature, (data.weights[:, None] * P).ravel(), 0.0, fit_intercept=False)


def _grams(rows: Rows, *weights: Array) -> tuple[Array, ...]:
    return tuple(map(rows.gram, weights))
