"""A quasi-Newton iteration for a smooth loss, organised to make few passes over X.

The Hessian comes from a sample drawn by curvature, and serves as the initial matrix of L-BFGS
(Nocedal and Wright, §7.2) until progress slows. Samples then grow, so that at worst this is the
exact damped Newton's method.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from dualgap.problems.points import Point
from dualgap.problems.data.factor import MOST_COLUMNS, Factor
from dualgap.problems.data.rows import Rows, join, streamed, total
from dualgap.problems.losses.log_loss import curvature, loss_terms
from dualgap.problems.support.arrays import Array, Matrix
from dualgap.solvers.core import costs
from dualgap.solvers.core.sampling import draw, leverage

_MEMORY = 12

Sample = tuple[Array | slice, Rows, Array]  # which rows, those rows, and their inflated curvatures


def _dot(one: Array, other: Array) -> float:
    return float(np.vdot(one, other))


class State(NamedTuple):
    theta: Array  # (w, b)
    value: float
    gradient: Array
    beta: Array  # αy, where α is minus the slope of each row's loss
    gram: Array | None = None  # the loss's Hessian, where the same pass formed it


class Descent:
    """Iterates on one problem. Each step leaves `state`, the next `step`, and its `decrement`."""

    rows_per_parameter = 30  # in a sampled Hessian
    last_decrement = 1e-19  # relative; one more step from here is at full precision
    longest_step = 2.5  # Newton's steps fall short while the loss's tail is exponential

    def __init__(self, problem: Any, theta: Array) -> None:
        self.problem, self.data = problem, problem.data
        self.ridge = float(problem.penalised)
        rows = self.data.rows
        self._pass_cost, self._row_cost = self._costs()
        self._size = theta.size
        affordable = min(0.3 * self._pass_cost / self._row_cost, rows.most_gathered)
        self.sample_size = max(self.rows_per_parameter * self._size, affordable)
        if self.sample_size > rows.n / 1.5:  # gathering would cost more
            self.sample_size = rows.n
        self.factor: Any = None
        self.exact = False
        self._pairs: list[tuple[Array, Array, float]] = []
        self._age = 0  # passes since the Hessian was built
        self._length = 1.0
        self._stiffness: Array | None = None
        self._diagonal: Array | None = None
        self._drawn: Sample | None = None  # the rows behind `factor`
        self.state = self.evaluate(theta)
        self.step, self.decrement = np.zeros_like(theta), math.inf

    def _costs(self) -> tuple[float, float]:
        """Of a pass, and of one row of the Hessian."""
        return costs.one_pass(self.data.rows), costs.gram_row(self.data.rows)

    def _block_terms(self, theta: Array) -> Callable[..., tuple[float, float, Array, Array]]:
        w, b, by_row = theta[:-1], theta[-1], streamed(self.data.rows)

        def on_block(block: Matrix, y: Array, cost: Array) -> tuple[float, float, Array, Array]:
            if by_row(block):
                from dualgap.problems.losses.logistic_jit import loss_and_pull

                return loss_and_pull(block, w, b, y, cost)
            loss, balance, beta = loss_terms(block @ w, b, y, cost)
            return loss, balance, beta, block.T @ beta

        return on_block

    def evaluate(self, theta: Array) -> State:
        parts = self.data.rows.map(self._block_terms(theta), self.problem.labels, self.problem.cost)
        return self._state(theta, parts)

    def _state(self, theta: Array, parts: list[Any]) -> State:
        losses, balances, betas, pulls = zip(*parts, strict=True)
        w, gradient = theta[:-1], np.empty_like(theta)
        np.subtract(self.ridge * w, total(pulls), out=gradient[:-1])
        gradient[-1] = -sum(balances) if self.data.fit_intercept else 0.0
        self._age += 1
        return State(theta, sum(losses) + self.ridge * _dot(w, w) / 2, gradient, join(betas))

    @property
    def hessian_passes(self) -> float:
        """What a fresh Hessian costs, in passes."""
        if self._size > MOST_COLUMNS:
            return math.inf
        cost = self.sample_size * self._row_cost + costs.cholesky(self._size)
        return (cost + costs.CALL / 2) / self._pass_cost

    def _sample(self, most_inflation: float = math.inf, stiff: bool = True) -> Sample:
        """Rows, and curvatures for them, whose Hessian estimates the whole one."""
        rows, h = self.data.rows, curvature(self.state.beta * self.data.y, self.problem.cost)
        if not self.ridge:  # saturated rows must still pin the directions that only they span
            h += (1e-15 * h.sum() / self.problem.cost.sum()) * self.problem.cost
        if self._stiffness is not None and stiff:
            h, self._stiffness = np.maximum(h, self._stiffness), self._stiffness / 8
        whole = self.sample_size >= rows.n or self.sample_size > rows.most_gathered
        if whole or rows.entries < 30_000 or not h.any():
            return slice(None), rows, h
        lengths = leverage(self.data, self.ridge, h)
        index, inflation = draw(h if lengths is None else h * lengths, self.sample_size)
        return index, rows.subset(index), h[index] * np.minimum(inflation, most_inflation)

    def _factorise(self) -> Any:
        _, rows, h = self._drawn = self._sample()
        single = not self.exact and rows.d > 12
        return Factor(rows, h, self.ridge, self.data.fit_intercept, single)

    def _refresh(self) -> None:
        self.factor, self._pairs, self._age = self._factorise(), [], 0

    def make_exact(self) -> None:
        """From here on, use float64 Hessians of all rows."""
        self.exact, self.sample_size, self._stiffness = True, self.data.n, None
        if self.hessian_passes < math.inf:
            self._refresh()

    def _diagonal_solve(self, gradient: Array) -> Array:
        """The inverse Hessian, were the columns uncorrelated and all rows equally curved."""
        columns = self.data.columns
        if self._diagonal is None:
            mass = self.problem.cost.sum() / 20 / gradient[-1].size
            variance = columns.spread**2 if self.data.fit_intercept else columns.size**2
            diagonal = np.append(self.ridge + mass * variance + 1e-300, mass)
            self._diagonal = 1 / diagonal.reshape(-1, *[1] * (gradient.ndim - 1))
        if not self.data.fit_intercept:
            return np.asarray(gradient * self._diagonal)
        step = gradient * self._diagonal
        step[:-1] -= np.multiply.outer(columns.mean, gradient[-1]) * self._diagonal[:-1]
        step[-1] -= columns.mean @ step[:-1]
        return np.asarray(step)

    def _direction(self) -> Array:
        """The two-loop recursion."""
        q, shares = self.state.gradient, []
        for move, turn, curve in reversed(self._pairs):
            shares.append(_dot(move, q) / curve)
            q = q - shares[-1] * turn
        if self.factor is not None:
            q = self.factor.solve(q)
        else:
            q = self._diagonal_solve(q)
            if self._pairs:
                _, turn, curve = self._pairs[-1]
                q *= curve / _dot(turn, self._diagonal_solve(turn))
        for move, turn, curve in self._pairs:
            q += (shares.pop() - _dot(turn, q) / curve) * move
        return -q

    def _aim(self) -> None:
        self.step = self._direction()
        self.decrement = -_dot(self.state.gradient, self.step)

    def _search(self) -> State | None:
        """Backtrack until Armijo's condition holds, allowing for rounding in the objective."""
        here, length = self.state, self._length
        for _ in range(60):
            there = self.evaluate(here.theta + length * self.step)
            rise = there.value - here.value
            if rise <= 1e-14 * here.value - 1e-4 * length * self.decrement:
                return there
            if rise > self.decrement and length == self._length and self.factor is not None:
                self._stiffen(there, length)
            self._length, fall = 1.0, length * self.decrement
            length *= max(fall / (2 * (rise + fall)), 0.05) if math.isfinite(rise) else 0.05
        return None

    def _stiffen(self, overshoot: State, length: float) -> None:
        """A long row that has saturated shows no curvature until a step swings it. Remember it."""
        swing = np.abs(self.data.margins(length * self.step))
        secant = np.abs(overshoot.beta - self.state.beta) / (swing + 1) * (swing > 4)
        secant = np.minimum(secant, self.decrement)  # enough to hold the swing to about 1
        self._stiffness = secant if self._stiffness is None else np.maximum(secant, self._stiffness)

    def __iter__(self) -> Iterator[None]:
        if self.factor is None and self.hessian_passes < 25:
            self._refresh()
        self._aim()
        while self.decrement > 0:
            yield
            here, before, there = self.state, self.decrement, self._search()
            if there is None:
                break
            move, turn = there.theta - here.theta, there.gradient - here.gradient
            self.state, curve = there, _dot(move, turn)
            if curve > 0:
                self._pairs = [*self._pairs[1 - _MEMORY :], (move, turn, curve)]
            price, far = self.hessian_passes, there.value < 0.95 * here.value
            slope = min(_dot(here.gradient, move), -1e-300)
            left, whole = 1 + curve / slope, slope <= -0.99 * before  # of the slope; of the step
            stale = far and self.factor is not None and self._age >= price / 5
            if not stale:
                self._aim()
                stale = self.decrement > 0.1 * before and self._age >= price / 2
                if stale and self.factor is not None and self._age <= 2 and left < 0.2:
                    self.exact = self.sample_size >= self.data.n
                    self.sample_size = min(2 * self.sample_size, self.data.n)
            longer = min(max(self._length * (1 + left), 1.0), self.longest_step)
            self._length = longer if stale and far and whole else 1.0
            if stale:
                self._refresh()
                self._aim()
        self.step, self.decrement = np.zeros_like(self.step), 0.0
        yield

    def expected_gap(self) -> float:
        """About what `point` would be judged to have."""
        plain = _dot(self.state.gradient, self.state.gradient) / 2
        if self.factor is None:
            return plain
        # Correcting α on a share of the rows costs the decrement over that share.
        corrected = self.decrement / 2 * self.data.n / self.sample_size
        return float(min(corrected, max(2 * plain, self.decrement)))

    def _change(self, sample: Sample, factor: Factor) -> tuple[Array | slice, Array]:
        """The rows of a sample, and the change in their α that cancels the gradient."""
        index, rows, h = sample
        step = factor.solve(self.state.gradient)
        return index, h * self.data.y[index] * (rows.times(step[:-1]) + step[-1])

    def _cheap_change(self, alpha: Array, allowance: float) -> tuple[Array | slice, Array] | None:
        """The change from the Hessian that is already at hand, if it has not grown too stale."""
        drawn, self._drawn = self._drawn, None
        if drawn is None:
            return None
        index, change = self._change(drawn, self.factor)
        h = curvature(alpha[index], self.problem.cost[index])
        kept = np.clip(change, -h, h)
        # The dual loses by the change itself, and by the residual that clipping it leaves.
        left = np.abs(change - kept).sum() * np.linalg.norm(self.data.columns.size)
        price = kept**2 @ (1 / (h + 1e-300)) / 2 + left**2
        return (index, kept) if price < 1.8 * allowance else None

    def point(self, allowance: float) -> Point:
        """θ and α, where α = c σ(−m) is corrected if its residual would cost over `allowance`.

        That residual is the gradient g, and it costs ½‖g‖² however badly the columns are scaled.
        One Newton step's change in α, on a sample of rows alone, cancels it.
        """
        data, (theta, _, gradient, beta, gram) = self.data, self.state
        alpha = beta * data.y
        # Restoring Σ αy = 0 adds about the intercept's gradient times a typical row.
        residual = math.sqrt(gradient @ gradient)
        residual += abs(gradient[-1]) * math.sqrt(data.columns.size @ data.columns.size)
        if residual**2 / 2 > allowance and self.factor is not None:
            change = self._cheap_change(alpha, allowance)
            if change is None:
                sample = _, rows, h = self._sample(2 * data.n / self.sample_size, stiff=False)
                factor = Factor(rows, h, self.ridge, data.fit_intercept, gram=gram)
                change = self._change(sample, factor)
            alpha[change[0]] += change[1]
        close = self.decrement < 100 * allowance
        coef, intercept = data.from_local(theta + self.step if close else theta)
        return Point(coef, intercept, alpha)
