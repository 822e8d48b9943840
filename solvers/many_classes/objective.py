"""The multinomial objective, in which θ and β have a column for each class."""

import math
from collections.abc import Callable

import numpy as np

from dualgap.problems.losses.softmax import own_class
from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import Array, Matrix
from dualgap.solvers.core import costs
from dualgap.solvers.smooth.objective import Objective, Terms


class SoftmaxObjective(Objective):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        rows, (self.classes,) = self.data.rows, self.data.class_shape
        each_entry = 0.3 if rows.sparse else 0.12
        self.pass_cost = costs.CALL + self.classes * (5 * rows.n + each_entry * rows.entries)

    def null_model(self) -> Array:
        theta = np.zeros((self.data.d + 1, self.classes))
        if self.data.fit_intercept:
            rates = np.log(np.bincount(self.data.y, self.data.weights, self.classes) + 1e-300)
            theta[-1] = rates - rates.mean()
        return theta

    def value_at_zero(self) -> float:
        return float(self.problem.cost.sum()) * math.log(self.classes)

    def margins(self, scores: Array) -> Array:
        own = own_class(self.data.y)
        rival = np.ones(scores.shape, dtype=bool)
        rival[own] = False
        return np.asarray((scores[own][:, None] - scores)[rival].reshape(len(scores), -1))

    def on_block(self, theta: Array) -> Callable[..., Terms]:
        def task(block: Matrix, labels: Array, cost: Array) -> Terms:
            from dualgap.solvers.many_classes.objective_jit import softmax_terms

            scores = np.ascontiguousarray(theta[:-1].T @ block.T)
            loss, balance, beta = softmax_terms(scores, theta[-1], labels, cost)
            return loss, balance, beta.T, (beta @ block).T

        return task
