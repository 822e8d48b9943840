"""Hessians from rows drawn by curvature and leverage, and the multipliers that they correct.

The sampling follows Xu, Yang, Roosta, Ré and Mahoney (2016), with leverage against the diagonal.
"""

import math
from typing import NamedTuple

import numpy as np

from dualgap.problems.data.factor import MOST_COLUMNS, Factor
from dualgap.problems.data.rows import Rows
from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import Array
from dualgap.solvers.core import costs
from dualgap.solvers.core.sampling import draw, leverage
from dualgap.solvers.smooth.objective import State, dot
from dualgap.solvers.smooth.one_score import OneScore
from dualgap.solvers.smooth.quasi_newton import Hessians

ROWS_PER_PARAMETER = 30
_FEW_ENTRIES = 30_000  # drawing a sample of so few would cost more than using them all
_LEVERAGE_LASTS = 0.9  # until the objective has fallen to this share
_SATURATING_SWING = 4  # a score that moves further has crossed all of the loss's curvature


def first_sample_size(rows: Rows, least: int, pass_cost: float, row_cost: float) -> float:
    """`least` rows, or more if they cost under a third of a pass."""
    size = max(least, min(0.3 * pass_cost / row_cost, rows.most_gathered))
    return rows.n if size > rows.n / 1.5 else size  # gathering nearly all would cost more


class Sample(NamedTuple):
    chosen: Array | slice
    rows: Rows
    h: Array  # their curvatures, inflated to stand for the rest

    def change(self, step: Array) -> Array:
        """What a step takes off these rows' β."""
        return np.asarray(self.h * (self.rows.times(step[:-1]) + step[-1]))


class SampledHessians(Hessians):
    objective: OneScore

    def __init__(self, objective: OneScore) -> None:
        super().__init__(objective)
        self.data = objective.data
        self._row_cost = costs.gram_row(self.data.rows)
        self.sample_size = first_sample_size(
            self.data.rows, ROWS_PER_PARAMETER * objective.size, objective.pass_cost, self._row_cost
        )
        self._secant: Array | None = None  # curvatures that overshooting steps revealed
        self._lengths: Array | None = None  # the rows' leverage
        self._measured_at = math.inf  # the objective at that time
        self._factor: Factor | None = None
        self._drawn: Sample | None = None  # the rows behind it

    @property
    def cost(self) -> float:
        if self.objective.size > MOST_COLUMNS:
            return math.inf
        gram = self.sample_size * self._row_cost
        return gram + costs.cholesky(self.objective.size) + costs.CALL / 2

    def sample(self, state: State, for_multipliers: bool = False) -> Sample:
        """Rows whose Hessian estimates the whole one.

        For correcting multipliers, no row may stand for so many that it would leave its box.
        """
        objective, rows, cost = self.objective, self.data.rows, self.objective.problem.cost
        h = objective.curvature(state.beta, self.data.y, cost)
        if not objective.strongly_convex:  # saturated rows must still pin what only they span
            h += (1e-15 * h.sum() / cost.sum()) * cost
        if self._secant is not None and not for_multipliers:
            h, self._secant = np.maximum(h, self._secant), self._secant / 8
        whole = self.sample_size >= rows.n or self.sample_size > rows.most_gathered
        if whole or rows.entries < _FEW_ENTRIES or not h.any():
            return Sample(slice(None), rows, h)
        if state.value < _LEVERAGE_LASTS * self._measured_at:
            self._lengths, self._measured_at = leverage(self.data, objective.ridge, h), state.value
        lengths = self._lengths
        index, inflation = draw(h if lengths is None else h * lengths, self.sample_size)
        if for_multipliers:
            inflation = np.minimum(inflation, 2 * rows.n / self.sample_size)
        return Sample(index, rows.subset(index), h[index] * inflation)

    def factorise(self, state: State, decrement: float) -> Factor:
        gram = state.gram if self._secant is None else None
        _, rows, h = self._drawn = self.sample(state)
        single = not self.exact and rows.d > 12 and gram is None
        self._factor = Factor(rows, h, self.objective.ridge, self.data.fit_intercept, single, gram)
        return self._factor

    def enlarge(self) -> None:
        self.exact, self._measured_at = self.sample_size >= self.data.n, math.inf
        self.sample_size = min(2 * self.sample_size, self.data.n)

    def make_exact(self) -> None:
        self.exact, self.sample_size, self._secant = True, self.data.n, None

    def overshot(self, state: State, trial: State) -> None:
        """A long row that has saturated shows no curvature until a step swings it. Remember it."""
        if self.objective.problem.loss.targets == "numbers":
            return
        move = trial.theta - state.theta
        swing = np.abs(self.data.times(move))
        secant = np.abs(trial.beta - state.beta) / (swing + 1) * (swing > _SATURATING_SWING)
        secant = np.minimum(secant, -dot(state.gradient, move))  # holds the swing to about 1
        self._measured_at = math.inf
        self._secant = secant if self._secant is None else np.maximum(secant, self._secant)

    def may_be_singular(self) -> bool:
        return self._factor is None or self._factor.deficient

    def on(self, problem: Problem) -> "SampledHessians":
        return SampledHessians(type(self.objective)(problem))

    def expected_gap(self, state: State, decrement: float) -> float:
        # Correcting β on a share of the rows costs the decrement over that share.
        corrected = decrement / 2 * self.data.n / self.sample_size
        return min(corrected, max(super().expected_gap(state, decrement), decrement))

    def multipliers(self, state: State, allowance: float) -> Array:
        """The state's β leaves the gradient g as its residual, which costs ½‖g‖² in the dual,
        however badly the columns are scaled. One Newton step's change in β on a sample cancels it.
        """
        objective, data, gradient = self.objective, self.data, state.gradient
        # Restoring Σβ = 0 adds about the intercept's gradient times a typical row.
        residual = np.abs(gradient) + abs(gradient[-1]) * np.append(data.columns.size, 0.0)
        if not objective.plain_gap(residual) > allowance:
            return state.beta
        beta = self._with_factor_at_hand(state, allowance)
        if beta is None:
            _, rows, h = sample = self.sample(state, for_multipliers=True)
            factor = Factor(rows, h, objective.ridge, data.fit_intercept, gram=state.gram)
            beta = state.beta.copy()
            beta[sample.chosen] += sample.change(factor.solve(gradient))
        return beta

    def _with_factor_at_hand(self, state: State, allowance: float) -> Array | None:
        """The corrected β from the last Hessian, if that has not grown too stale."""
        drawn, self._drawn = self._drawn, None
        if drawn is None or self._factor is None:
            return None
        objective, index = self.objective, drawn.chosen
        change = drawn.change(self._factor.solve(state.gradient))
        h = objective.curvature(
            state.beta[index], self.data.y[index], objective.problem.cost[index]
        )
        bounded = objective.problem.loss.lipschitz < math.inf
        kept = np.clip(change, -h, h) if bounded else change
        # The dual loses by the change itself, and by the residual that clipping it leaves.
        residual = np.abs(change - kept).sum() * np.append(self.data.columns.size, 0.0)
        if (
            not kept**2 @ (1 / (h + 1e-300)) / 2 + 2 * objective.plain_gap(residual)
            < 1.8 * allowance
        ):
            return None
        beta = state.beta.copy()
        beta[index] += kept
        return beta
