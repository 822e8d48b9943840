"""The repair of multinomial regression with no penalty.

Adding one vector to every class changes no probability, so the last class is held at zero here,
and the others' (w, b) are laid end to end.
"""

import numpy as np

from dualgap.problems.data.columns import Columns
from dualgap.problems.data.dataset import Dataset
from dualgap.problems.data.factor import Factor
from dualgap.problems.losses.softmax import Softmax, from_flows, probabilities
from dualgap.problems.losses.softmax_hessian import NEGLIGIBLE
from dualgap.problems.points import DualPoint
from dualgap.problems.repair.contrasts import Curvature, Rivals
from dualgap.problems.repair.unpenalised import Correction, Repair
from dualgap.problems.support.arrays import Array


def multinomial_multipliers(
    data: Dataset, labels: Array, theta: Array, scores: Array, beta: Array | None = None
) -> DualPoint:
    """The repair starts from `beta` if there is one, and else from the model's `scores`.

    Those may include terms that are not `data.times(theta)`.
    """
    repair = _ManyClasses(data, labels, scores, beta)
    return repair.multipliers(repair.flattened(theta - theta[:, -1:]))


class _ManyClasses(Repair):
    def __init__(self, data: Dataset, labels: Array, scores: Array, beta: Array | None) -> None:
        self.data, self.labels, self.scores = data, labels, scores
        self.own = np.arange(data.n), labels
        if beta is None:
            self.P = probabilities(scores)
        else:
            self.P = -Softmax().clip(labels, data.weights, beta) / (data.weights[:, None] + 1e-300)
            self.P[self.own] += 1
        self.zero, self.width = np.zeros_like(scores), data.d + data.fit_intercept
        self.margins = (scores[self.own][:, None] - scores).ravel()

        one_hot = np.eye(scores.shape[1])[labels]
        rivals = Rivals(data.rows, one_hot, data.fit_intercept)
        size = np.tile(np.append(data.columns.size, 1.0)[: self.width], scores.shape[1] - 1)
        columns = Columns(rivals, 0 * size, 0 * size, size, size**4)
        weights = (data.weights[:, None] * (1 - one_hot)).ravel()
        self.signed = Dataset(rivals, columns, np.ones(rivals.n), weights, fit_intercept=False)

    def flattened(self, theta: Array) -> Array:
        return np.append(theta[: self.width, :-1].T, 0.0)

    def by_class(self, flat: Array) -> Array:
        theta = np.zeros((self.data.d + 1, self.scores.shape[1]))
        theta[: self.width, :-1] = flat[:-1].reshape(-1, self.width).T
        return theta

    def significant(self) -> Array:
        return np.asarray((self.P.ravel() > NEGLIGIBLE) & (self.signed.weights > 0))

    def newton_step(self, core: Array) -> Correction:
        data, weights = self.data, self.data.weights[:, None]
        kept = core.reshape(self.P.shape)
        P = self.P * kept
        P[self.own] = (self.P * ~kept).sum(axis=1)
        curvature = Curvature(data.rows, P, data.fit_intercept)
        factor = Factor(curvature, (weights * P).ravel(), 0.0, fit_intercept=False)
        moved = P.copy()
        for _ in range(2):  # the second pass is iterative refinement
            descent = data.transposed_times(from_flows(moved * weights, self.labels))
            step = factor.solve(self.flattened(descent))
            moved -= P * curvature.times(step[:-1]).reshape(P.shape)
        leaving = (moved < P / 2) | (moved[self.own] < 0)[:, None]
        # Where the own class has all but no probability, rounding can take a row out of its box.
        beta = Softmax().clip(self.labels, data.weights, from_flows(moved * weights, self.labels))
        return Correction(beta, leaving.ravel(), factor)

    def witness(self, direction: Array) -> Array:
        return np.vstack(self.data.from_local(self.by_class(direction)))
