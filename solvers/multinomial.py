"""Newton's method for many classes: `Descent`, with θ a matrix."""

from typing import Any

import numpy as np

from dualgap.problems import softmax
from dualgap.problems.arrays import Array
from dualgap.problems.certificate import Point
from dualgap.problems.multinomial import Multinomial
from dualgap.solvers import costs
from dualgap.solvers.descent import Descent, State
from dualgap.solvers.newton import to_full_precision, until_certified
from dualgap.solvers.run import Run
from dualgap.solvers.sampling import draw, leverage


class _MultinomialDescent(Descent):
    rows_per_parameter = 10

    def _costs(self) -> tuple[float, float]:
        rows, K = self.data.rows, self.problem.classes
        size = K * (rows.d + 1)
        each = 0.3 if rows.sparse else 0.12
        return costs.CALL + K * (5 * rows.n + each * rows.entries), 4 * size + 0.011 * size**2

    @staticmethod
    def _terms(scores: Array, b: Array, labels: Array, cost: Array) -> tuple[float, Array, Array]:
        from dualgap.solvers.multinomial_steps import softmax_terms

        return softmax_terms(np.ascontiguousarray(scores), b, labels, cost)

    def _factorise(self) -> Any:
        data, cost, alpha = self.data, self.problem.cost, self.state.beta
        rows, labels = data.rows, self.problem.labels
        if self.sample_size < data.n:
            # Each class's curvature counts against its total, so rare classes are drawn too.
            spread = np.abs(alpha)
            spread *= 1 - spread / (cost + 1e-300)[:, None]
            importance = np.maximum(spread @ (1 / (spread.sum(axis=0) + 1e-300)), 0) + 1e-300
            lengths = leverage(data, self.ridge / cost.sum(), importance)
            index, inflation = draw(
                importance * (1 if lengths is None else lengths), self.sample_size
            )
            rows, alpha, labels, cost = rows.subset(index), alpha[index], labels[index], cost[index]
        else:
            inflation = np.ones(data.n)
        P = alpha / -(cost + 1e-300)[:, None]
        P[np.arange(len(P)), labels] += 1
        precision = np.float64 if self.exact or not self.ridge else np.float32
        return softmax.Hessian(rows, P, cost * inflation, self.ridge, data.fit_intercept, precision)

    def _stiffen(self, overshoot: State, length: float) -> None:
        """An overshoot means that the sample missed something."""
        self.sample_size = min(1.5 * self.sample_size, self.data.n)

    def expected_gap(self) -> float:
        gradient = self.state.gradient
        return float(np.vdot(gradient, gradient))

    def point(self, allowance: float) -> Point:
        coef, intercept = self.data.from_local(self.state.theta)
        return Point(coef, intercept, self.state.beta)


def multinomial(problem: Multinomial, run: Run, start: Point | None) -> None:
    run.enter("newton")
    warm = start is not None and start.coef is not None
    descent = _MultinomialDescent(
        problem, problem.data.theta_of(start) if start and warm else problem.null_model()
    )
    if problem.penalised:
        until_certified(descent, run, 3000)
    else:
        descent.make_exact()
        to_full_precision(descent, run)
