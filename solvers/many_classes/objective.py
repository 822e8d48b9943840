"""The multinomial objective, in which θ and β have a column for each class.

Large dense problems are evaluated in float32, on rows that are centred as they are read, until the
gradient nears its own rounding error. The certificate does not depend on that.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dualgap.problems.data.rows import DenseRows, Rows, total
from dualgap.problems.data.slabs import sum_over_slabs
from dualgap.problems.losses.softmax import Softmax, own_class
from dualgap.problems.problem import Problem
from dualgap.problems.support import buffers
from dualgap.problems.support.arrays import WORTH_COMPILING, Array, Matrix, is_dense
from dualgap.solvers.core import costs
from dualgap.solvers.smooth.objective import Objective, State, Terms, dot

_MOST_NUMPY_ROWS = 500  # so few are done before Numba would have loaded
_FLOAT32_RANGE = 1e7  # costs and columns within this factor of 1 keep all products normal
_FLOAT32_VALUE = 1e-6  # a smaller relative change in the objective may be rounding
_ABOVE_NOISE = 10  # the least ratio of the gradient's square to its rounding error's


class SoftmaxObjective(Objective):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        data, (self.classes,) = self.data, self.data.class_shape
        self.centre = data.columns.mean * data.fit_intercept
        self.rows = data.rows  # or, while the precision is float32, a copy in that type
        self.tiny = data.n <= _MOST_NUMPY_ROWS and data.n * self.size < 10 * WORTH_COMPILING
        self._drift = 0.0  # float32's error in the last value, which float64's must continue from
        self._set_precision(np.float32 if self._suits_float32() else np.float64)

    def _suits_float32(self) -> bool:
        rows, sizes = self.rows, self.data.columns.size
        scales = np.array([sizes.max(), self.problem.cost.max(), self.problem.cost.mean()])
        in_range = scales.min() * _FLOAT32_RANGE > 1 and scales.max() < _FLOAT32_RANGE
        large = not (self.tiny or rows.sparse) and rows.entries >= WORTH_COMPILING
        return bool(self.strongly_convex and large and in_range)

    def _set_precision(self, precision: type[Any]) -> None:
        self.precision, rows = precision, self.rows
        if rows.sparse:
            arithmetic = self.classes * (6 * rows.n + 0.6 * rows.entries)
        else:
            arithmetic = 5 * self.classes * rows.n + (0.3 + 0.024 * self.classes) * rows.entries
            arithmetic *= 1 if precision is np.float32 else 1.5
        self.pass_cost = costs.CALL + arithmetic + 30 * self.size  # with the step's own algebra

    def use_float64(self) -> None:
        self.rows = self.data.rows
        self._set_precision(np.float64)

    def copy_if_useful(self, memory_mb: float) -> None:
        """Hold X in float32 and C order, if it fits and each pass would have to rearrange it."""
        rows, X = self.rows, self.rows.resident()
        awkward = rows.local and (X is None or (is_dense(X) and not X.flags.c_contiguous))
        if awkward and self.precision is np.float32 and 4 * rows.entries <= 1e6 * memory_mb:
            copy = np.empty((rows.n, rows.d), np.float32)
            rows.map(lambda block, part: np.copyto(part, block), copy)
            self.rows = DenseRows(copy)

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

    def evaluate(self, theta: Array) -> State:
        rows = self.rows
        if self.tiny:
            return self.assemble(theta, rows.map(partial(_numpy_terms, theta), *self.vectors))
        task = partial(_chunk_terms, theta, self.centre, self.precision)
        parts = rows.visit(task, *self.vectors)
        if len(parts) > 1:  # joined here, to keep a line for each class
            losses, balances, betas, images = zip(*parts, strict=True)
            beta = np.concatenate([part.T for part in betas], axis=1).T
            parts = [(float(sum(losses)), total(balances), beta, total(images))]
        state = self.assemble(theta, parts)
        return state._replace(value=state.value + self._drift)

    def along(self, state: State, step: Array) -> Callable[[float], State]:
        if self.precision is np.float32 and self._near_noise(state):
            self.use_float64()
        if self.precision is np.float32:
            return partial(self._by_slopes, state, step)
        if state.beta.dtype == np.float32:
            self._drift = state.value - self.evaluate(state.theta).value
        return super().along(state, step)

    def _by_slopes(self, state: State, step: Array, length: float) -> State:
        """Where rounding hides the change in value, the trapezium rule gives it from the slopes.

        Armijo's condition is then the approximate one of Hager and Zhang (2005).
        """
        trial = self.evaluate(state.theta + length * step)
        change = length * (dot(state.gradient, step) + dot(trial.gradient, step)) / 2
        hidden = max(abs(change), abs(trial.value - state.value)) < _FLOAT32_VALUE * state.value
        return trial._replace(value=state.value + change) if hidden else trial

    def _near_noise(self, state: State) -> bool:
        """Whether the gradient is little more than its error in float32.

        Rounding the scores adds up over the rows like a random walk, and rounding θ in proportion
        to the curvature, which is about half the loss.
        """
        columns, w = self.data.columns, state.theta[:-1]
        squares = (columns.spread if self.data.fit_intercept else columns.size) ** 2
        score_squared = 1 + (squares @ w**2 + (state.theta[-1] + self.centre @ w) ** 2).mean()
        row_squared = 1 + squares.sum() + self.centre @ self.centre
        by_scores = self.problem.cost.max() * state.value / 4
        by_theta = state.value**2 / (32 * self.classes)
        noise = 2.0**-48 * score_squared * row_squared * (by_scores + by_theta)
        return bool(dot(state.gradient, state.gradient) < _ABOVE_NOISE * noise)


def _numpy_terms(theta: Array, block: Matrix, labels: Array, cost: Array) -> Terms:
    loss, scores = Softmax(), block @ theta[:-1] + theta[-1]
    beta = loss.multipliers(labels, cost, scores)
    return float(cost @ loss.value(labels, scores)), beta.sum(axis=0), beta, block.T @ beta


def _tile_height(d: int, classes: int) -> int:
    """Packing X would cost as much as a product with few classes, and OpenBLAS skips that for a
    result of up to 1,200 entries from up to 10⁶ multiplications. Otherwise taller is better."""
    unpacked = min(1200, 1_000_000 // d) // classes // 8 * 8
    return unpacked if unpacked >= 24 and d >= 32 else 256


def _chunk_terms(
    theta: Array, centre: Array, precision: type[Any], rows: Rows, labels: Array, cost: Array
) -> Terms:
    from dualgap.solvers.many_classes.objective_jit import dense_terms, softmax_terms

    w, b = theta[:-1], theta[-1]
    beta = buffers.empty((len(b), rows.n), precision)
    if rows.sparse:

        def on_sparse(X: Matrix, cut: slice) -> tuple[float, Array, Array]:
            scores, balance = np.ascontiguousarray((X @ w).T), np.zeros(len(b))
            loss = softmax_terms(scores, b, labels[cut], cost[cut], balance)
            beta[:, cut] = scores
            return loss, balance, X.T @ scores.T

        loss, balance, image = sum_over_slabs(rows, on_sparse, w.size)
        return float(loss), balance, beta.T, image

    centre = centre.astype(precision)
    W, shift = w.T.astype(precision, "C"), (b + centre @ w).astype(precision)
    height = _tile_height(*w.shape)

    def on_dense(X: Array, cut: slice) -> tuple[float, Array, Array]:
        return dense_terms(X, centre, W, shift, labels[cut], cost[cut], height, beta, cut.start)

    loss, balance, image = sum_over_slabs(rows, on_dense, w.size)
    image = image.T + np.outer(centre, balance)
    # The sums over the classes are zero but for rounding, which no step could remove.
    return float(loss), balance - balance.mean(), beta.T, image - image.mean(axis=1, keepdims=True)
