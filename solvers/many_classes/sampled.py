"""The whole multinomial Hessian, from a sample of the rows."""

import math

import numpy as np

from dualgap.problems.data.factor import MOST_COLUMNS
from dualgap.problems.losses.softmax_hessian import Hessian
from dualgap.problems.support.arrays import Array
from dualgap.solvers.core import costs
from dualgap.solvers.core.sampling import draw, leverage
from dualgap.solvers.many_classes.objective import SoftmaxObjective
from dualgap.solvers.smooth.objective import State
from dualgap.solvers.smooth.quasi_newton import Hessians
from dualgap.solvers.smooth.sampled import first_sample_size

_ROWS_PER_PARAMETER = 10
_MOST_OVERSHOOTS = 30  # by then, float32 is hiding the weak directions
_FEW_PRODUCTS = 30_000  # in XW, up to which drawing a sample costs more than it saves
# The remembered β takes one part in _SWING from an overshooting step, and keeps one in _FADING.
_SWING, _FADING = 30, 10


class SampledSoftmaxHessians(Hessians):
    objective: SoftmaxObjective

    def __init__(self, objective: SoftmaxObjective) -> None:
        super().__init__(objective)
        self.data, size = objective.data, objective.size
        self._row_cost = 4 * size + 0.011 * size**2
        self.sample_size = first_sample_size(
            self.data.rows, _ROWS_PER_PARAMETER * size, objective.pass_cost, self._row_cost
        )
        self._overshoots = 0
        self._recent: Array | None = None  # a running mean of β

    @property
    def cost(self) -> float:
        size = self.objective.size
        if size > MOST_COLUMNS:
            return math.inf
        return self.sample_size * self._row_cost + costs.cholesky(size) + costs.CALL / 2

    def factorise(self, state: State, decrement: float) -> Hessian:
        data, ridge = self.data, self.objective.ridge
        cost, beta = self.objective.problem.cost, state.beta
        rows, labels, weights = data.rows, data.y, cost
        if self._recent is not None:
            beta = self._recent = beta + (self._recent - beta) / _FADING
        gatherable = self.sample_size <= rows.most_gathered
        if not self.exact and gatherable and beta.size * data.d > _FEW_PRODUCTS:
            # Each class's curvature counts against its total, so rare classes are drawn too.
            spread = np.abs(beta, dtype=np.float64)
            spread *= 1 - spread / (cost + 1e-300)[:, None]
            importance = np.maximum(spread @ (1 / (spread.sum(axis=0) + 1e-300)), 0) + 1e-300
            lengths = leverage(data, ridge / cost.sum(), importance)
            rough = self._recent is None and decrement > state.value / 10
            size = self.sample_size / (3 if rough else 1)
            index, inflation = draw(importance * (1 if lengths is None else lengths), size)
            rows, beta, labels, cost = rows.subset(index), beta[index], labels[index], cost[index]
            weights = cost * np.minimum(inflation, data.n)  # a fluke must not overflow float32
        P = beta / -(cost + 1e-300)[:, None]
        P[np.arange(len(P)), labels] += 1
        precision = np.float32 if self.objective.strongly_convex and not self.exact else np.float64
        return Hessian(rows, P, weights, ridge, data.fit_intercept, precision)

    def enlarge(self) -> None:
        self.exact = self.sample_size >= self.data.n
        self.sample_size = min(2 * self.sample_size, self.data.n)

    def make_exact(self) -> None:
        self.exact, self.sample_size = True, self.data.n
        self.objective.use_float64()

    def overshot(self, state: State, trial: State) -> None:
        """A long row that has just saturated shows no curvature, so the next step swings it back.

        From now on, Hessians keep a fading share of the earlier probabilities, and of these.
        """
        self.sample_size = min(1.2 * self.sample_size, self.data.n)
        self._overshoots += 1
        if self._overshoots == _MOST_OVERSHOOTS:
            self.make_exact()
        if self.objective.strongly_convex:  # with no penalty, it would slow the last digits
            recent = state.beta if self._recent is None else self._recent
            self._recent = recent + (trial.beta - recent) / _SWING
