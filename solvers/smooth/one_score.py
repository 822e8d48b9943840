"""The objectives that have one score for each row: logistic regression and least squares."""

import math
from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from dualgap.problems.data.rows import Rows, join, total
from dualgap.problems.losses.logistic import LogLoss
from dualgap.problems.losses.logistic_terms import curvature, loss_and_multiplier
from dualgap.problems.losses.regression import Squared
from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import COMPILED_ROWS, Array, Matrix
from dualgap.solvers.smooth.objective import Objective, State, Terms


class OneScore(Objective):
    """Its Hessian is the ridge plus Zᵀ diag(h) Z, for the rows' curvatures h."""

    with_gram = False  # whether each pass forms that Hessian too

    @staticmethod
    @abstractmethod
    def curvature(beta: Array, y: Array, cost: Array) -> Array:
        """h, as a new array."""

    def evaluate(self, theta: Array) -> State:
        if not self.with_gram:
            return super().evaluate(theta)
        on_block, curvature = self.on_block(theta), self.curvature

        def on_chunk(rows: Rows, *vectors: Array) -> tuple[list[Terms], Array]:
            parts = rows.map(on_block, *vectors)
            return parts, rows.gram(curvature(join([part[2] for part in parts]), *vectors[:2]))

        chunks, grams = zip(*self.data.rows.visit(on_chunk, *self.vectors), strict=True)
        state = self.assemble(theta, [part for parts in chunks for part in parts])
        return state._replace(gram=total(grams))


class LogisticObjective(OneScore):
    @staticmethod
    def curvature(beta: Array, y: Array, cost: Array) -> Array:
        return curvature(beta * y, cost)

    def null_model(self) -> Array:
        data, theta = self.data, np.zeros(self.size)
        if data.fit_intercept:
            negative, positive = data.class_weights
            if negative > 0 and positive > 0:
                theta[-1] = math.log(positive / negative)
            if data.offset is not None:
                theta[-1] -= np.average(data.offset, weights=data.weights)
        return theta

    def value_at_zero(self) -> float:
        if self.data.offset is None:
            return float(self.problem.cost.sum()) * math.log(2)
        return super().value_at_zero()

    def margins(self, scores: Array) -> Array:
        return np.asarray(self.data.y * scores)[:, None]

    def on_block(self, theta: Array) -> Callable[..., Terms]:
        w, b = theta[:-1], theta[-1]

        def task(block: Matrix, y: Array, cost: Array, offset: Array | None = None) -> Terms:
            scores = block @ w
            if offset is not None:
                scores += offset
            if len(y) >= COMPILED_ROWS:
                from dualgap.problems.losses.logistic_jit import loss_terms

                loss, balance = loss_terms(scores, b, y, cost)
                return loss, balance, scores, block.T @ scores
            losses, beta = loss_and_multiplier(y * (scores + b), cost)
            beta *= y
            return float(losses.sum()), float(beta.sum()), beta, block.T @ beta

        return task


class SquaredObjective(OneScore):
    @staticmethod
    def curvature(beta: Array, y: Array, cost: Array) -> Array:
        return cost.copy()

    def null_model(self) -> Array:
        data, theta = self.data, np.zeros(self.size)
        if data.fit_intercept:
            f = np.zeros(data.n) if data.offset is None else data.offset
            theta[-1] = self.problem.loss.best_intercepts(data.y, self.problem.cost, f)[0]
        return theta

    def on_block(self, theta: Array) -> Callable[..., Terms]:
        w, b = theta[:-1], theta[-1]

        def task(block: Matrix, y: Array, cost: Array, offset: Array | float = 0.0) -> Terms:
            residuals = (y - offset - b) - block @ w  # in this order, a large b loses no digits
            beta = cost * residuals
            return float(beta @ residuals) / 2, float(beta.sum()), beta, block.T @ beta

        return task


OBJECTIVES: dict[type, type[OneScore]] = {LogLoss: LogisticObjective, Squared: SquaredObjective}


def objective_of(problem: Problem) -> OneScore:
    return OBJECTIVES[type(problem.loss)](problem)
