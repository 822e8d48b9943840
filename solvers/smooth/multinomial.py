"""Newton's method for many classes: `Descent`, with θ a matrix."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dualgap.problems.points import Point
from dualgap.problems.formulations.logistic import Multinomial
from dualgap.problems.losses import softmax
from dualgap.problems.support.arrays import Array, Matrix
from dualgap.solvers.core import costs
from dualgap.solvers.core.run import Run
from dualgap.solvers.core.sampling import draw, leverage
from dualgap.solvers.smooth.descent import Descent, State
from dualgap.solvers.smooth.newton import to_full_precision, until_certified


class _MultinomialDescent(Descent):
    rows_per_parameter = 10
    _overshoots = 0
    _recent: Array | None = None  # a running mean of α

    def _costs(self) -> tuple[float, float]:
        rows, K = self.data.rows, self.problem.classes
        size = K * (rows.d + 1)
        each = 0.3 if rows.sparse else 0.12
        return costs.CALL + K * (5 * rows.n + each * rows.entries), 4 * size + 0.011 * size**2

    def _block_terms(self, theta: Array) -> Callable[..., tuple[float, Any, Array, Array]]:
        from dualgap.solvers.smooth.multinomial_jit import softmax_terms

        def on_block(block: Matrix, labels: Array, cost: Array) -> tuple[float, Any, Array, Array]:
            scores = np.ascontiguousarray(theta[:-1].T @ block.T)
            loss, balance, alpha = softmax_terms(scores, theta[-1], labels, cost)
            return loss, balance, alpha.T, (alpha @ block).T

        return on_block

    def _factorise(self) -> Any:
        data, cost, alpha = self.data, self.problem.cost, self.state.beta
        rows, labels, weights = data.rows, self.problem.labels, cost
        if self._recent is not None:
            alpha = self._recent = alpha + (self._recent - alpha) / 10
        if not self.exact and alpha.size * data.d > 30_000:
            # Each class's curvature counts against its total, so rare classes are drawn too.
            spread = np.abs(alpha)
            spread *= 1 - spread / (cost + 1e-300)[:, None]
            importance = np.maximum(spread @ (1 / (spread.sum(axis=0) + 1e-300)), 0) + 1e-300
            lengths = leverage(data, self.ridge / cost.sum(), importance)
            rough = self._recent is None and self.decrement > self.state.value / 10
            size = self.sample_size / (3 if rough else 1)
            index, inflation = draw(importance * (1 if lengths is None else lengths), size)
            rows, alpha, labels, cost = rows.subset(index), alpha[index], labels[index], cost[index]
            weights = cost * np.minimum(inflation, data.n)  # a fluke must not overflow float32
        P = alpha / -(cost + 1e-300)[:, None]
        P[np.arange(len(P)), labels] += 1
        precision = np.float64 if self.exact or not self.ridge else np.float32
        return softmax.Hessian(rows, P, weights, self.ridge, data.fit_intercept, precision)

    def _stiffen(self, overshoot: State, length: float) -> None:
        """A long row that has just saturated shows no curvature, so the next step swings it back.

        From now on, Hessians keep a fading share of the earlier probabilities, and of these.
        """
        self.sample_size = min(1.2 * self.sample_size, self.data.n)
        self._overshoots += 1
        if self._overshoots == 30:  # float32 is hiding the weak directions
            self.make_exact()
        if self.ridge:  # with no penalty, the memory would slow the last digits
            recent = self.state.beta if self._recent is None else self._recent
            self._recent = recent + (overshoot.beta - recent) / 30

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
