"""Newton's method for a smooth loss, organised to make few passes over X.

It starts from the solution on a random eighth of the rows. The Hessian comes from a sample drawn
by curvature, and serves as the initial matrix of L-BFGS (Nocedal and Wright, §7.2) until progress
slows. Samples then grow, so that at worst this is the exact damped Newton's method.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ..problems.arrays import Array, Matrix
from ..problems.certificate import Point
from ..problems.factor import MOST_COLUMNS, Factor
from ..problems.logistic import Logistic
from ..problems.rows import join, total
from ..problems.space import LinearSpace
from . import costs
from .run import Run
from .sampling import draw, stratified

_MEMORY = 12
_COMPILED_ROWS = 4000


class State(NamedTuple):
    theta: Array  # (w, b)
    value: float
    gradient: Array
    beta: Array  # αy, where α is minus the slope of each row's loss


def _terms(problem: Logistic) -> Callable[[Array, float, Array, Array], tuple[float, float, Array]]:
    if problem.data.n >= _COMPILED_ROWS:
        from .logistic_terms import logistic_terms

        return logistic_terms

    def terms(scores: Array, b: float, y: Array, cost: Array) -> tuple[float, float, Array]:
        margins = y * (scores + b)
        beta = y * problem.multipliers_at(margins, cost)
        return problem.row_losses(margins, cost), float(beta.sum()), beta

    return terms


class Descent:
    """Iterates on one problem. Each step leaves `state`, the next `step`, and its `decrement`."""

    def __init__(self, problem: Logistic, theta: Array, factor: Factor | None = None) -> None:
        self.problem, self.data, self._terms = problem, problem.data, _terms(problem)
        self.ridge = float(problem.penalised)
        rows = self.data.rows
        self._pass_cost = costs.one_pass(rows)
        affordable = self._pass_cost / costs.gram_row(rows)
        self.sample_size = min(rows.n, max(40 * rows.d, 2000, affordable / 2))
        self.factor, self.exact = factor, False
        self._pairs: list[tuple[Array, Array, float]] = []
        self._age = 0  # passes since the Hessian was built
        self._diagonal: Array | None = None
        self.state = self.evaluate(theta)
        self.step, self.decrement = np.zeros_like(theta), math.inf

    def evaluate(self, theta: Array) -> State:
        w, b = theta[:-1], float(theta[-1])

        def on_block(block: Matrix, y: Array, cost: Array) -> tuple[float, float, Array, Array]:
            loss, balance, beta = self._terms(block @ w, b, y, cost)
            return loss, balance, beta, block.T @ beta

        parts = self.data.rows.map(on_block, self.data.y, self.problem.cost)
        losses, balances, betas, pulls = zip(*parts, strict=True)
        gradient = np.empty(len(theta))
        np.subtract(self.ridge * w, total(pulls), out=gradient[:-1])
        gradient[-1] = -sum(balances) if self.data.fit_intercept else 0.0
        self._age += 1
        return State(theta, sum(losses) + self.ridge * float(w @ w) / 2, gradient, join(betas))

    @property
    def hessian_passes(self) -> float:
        """What a fresh Hessian costs, in passes."""
        rows = self.data.rows
        if rows.d > MOST_COLUMNS:
            return math.inf
        cost = self.sample_size * costs.gram_row(rows) + costs.cholesky(rows.d)
        return (cost + costs.CALL / 2) / self._pass_cost

    def curvature(self) -> Array:
        return self.problem.curvature(self.state.beta * self.data.y)

    def _refresh(self) -> None:
        data, h = self.data, self.curvature()
        rows = data.rows
        if 1.5 * self.sample_size < data.n and h.any():
            index, inflation = draw(h, self.sample_size)
            rows, h = rows.subset(index), h[index] * inflation
        single = not self.exact and data.d > 32 and rows.entries > 200_000
        self.factor = Factor(rows, h, self.ridge, data.fit_intercept, single)
        self._pairs, self._age = [], 0

    def make_exact(self) -> None:
        """From here on, use float64 Hessians of all rows."""
        self.exact, self.sample_size = True, self.data.n
        if self.hessian_passes < math.inf:
            self._refresh()

    def _diagonal_solve(self, gradient: Array) -> Array:
        """The inverse Hessian, were the columns uncorrelated and all rows equally curved."""
        columns = self.data.columns
        if self._diagonal is None:
            mass = self.problem.cost.sum() / 20
            variance = columns.spread**2 if self.data.fit_intercept else columns.size**2
            self._diagonal = 1 / np.append(self.ridge + mass * variance + 1e-300, mass)
        if not self.data.fit_intercept:
            return np.asarray(gradient * self._diagonal)
        step = gradient * self._diagonal
        step[:-1] -= (gradient[-1] * columns.mean) * self._diagonal[:-1]
        step[-1] -= columns.mean @ step[:-1]
        return np.asarray(step)

    def _direction(self) -> Array:
        """The two-loop recursion."""
        q, shares = self.state.gradient, []
        for move, turn, curve in reversed(self._pairs):
            shares.append(move @ q / curve)
            q = q - shares[-1] * turn
        if self.factor is not None:
            q = self.factor.solve(q)
        else:
            q = self._diagonal_solve(q)
            if self._pairs:
                _, turn, curve = self._pairs[-1]
                q *= curve / (turn @ self._diagonal_solve(turn))
        for move, turn, curve in self._pairs:
            q += (shares.pop() - turn @ q / curve) * move
        return -q

    def _aim(self) -> None:
        self.step = self._direction()
        self.decrement = -float(self.state.gradient @ self.step)

    def _search(self) -> State | None:
        """Backtrack until Armijo's condition holds, allowing for rounding in the objective."""
        here, length = self.state, 1.0
        for _ in range(60):
            there = self.evaluate(here.theta + length * self.step)
            rise = there.value - here.value
            if rise <= 1e-14 * here.value - 1e-4 * length * self.decrement:
                return there
            fall = length * self.decrement
            length *= max(fall / (2 * (rise + fall)), 0.05) if math.isfinite(rise) else 0.05
        return None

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
            self.state = there
            far = there.value < 0.97 * here.value
            price = self.hessian_passes
            if self.factor is not None and (price < 1.5 or (far and self._age >= price / 5)):
                if not far and price < 1.5 and self._age > 1:
                    self.sample_size = min(2 * self.sample_size, self.data.n)
                if far or self.sample_size >= self.data.n:
                    self._refresh()
            if self._age and (curve := float(move @ turn)) > 0:
                self._pairs = [*self._pairs[1 - _MEMORY :], (move, turn, curve)]
            self._aim()
            # A slow step is worth a better Hessian once as much has been spent without one.
            if self.decrement > 0.1 * before and self._age >= max(price, 2):
                self.exact = self.sample_size >= self.data.n
                if self.factor is not None:
                    self.sample_size = min(3 * self.sample_size, self.data.n)
                self._refresh()
                self._aim()
        self.step, self.decrement = np.zeros_like(self.step), 0.0
        yield

    def dual_point(self, allowance: float) -> tuple[Array, Array]:
        """θ and α, where α = c σ(−m) is corrected if its residual would cost over `allowance`.

        That residual is the gradient g, and it costs ½‖g‖² however badly the columns are scaled.
        One Newton step's change in α, on a sample of rows alone, cancels it.
        """
        data, (theta, _, gradient, beta) = self.data, self.state
        alpha = beta * data.y
        # Restoring Σ αy = 0 adds about the intercept's gradient times a typical row.
        residual = math.sqrt(gradient @ gradient)
        residual += abs(gradient[-1]) * math.sqrt(data.columns.size @ data.columns.size)
        if residual**2 / 2 > allowance and self.factor is not None:
            rows, h, index = data.rows, self.curvature(), np.arange(data.n)
            if 1.5 * self.sample_size < data.n:
                index, inflation = draw(h, self.sample_size)
                rows = rows.subset(index)
                h = h[index] * np.minimum(inflation, 2 * data.n / self.sample_size)
            step = Factor(rows, h, self.ridge, data.fit_intercept).solve(gradient)
            alpha[index] += h * data.y[index] * (rows.times(step[:-1]) + step[-1])
        return (theta + self.step if self.decrement < 100 * allowance else theta), alpha


def null_model(problem: Logistic) -> Array:
    """w = 0, and the intercept of the base rate."""
    data, theta = problem.data, np.zeros(problem.data.d + 1)
    if data.fit_intercept:
        positive = data.weights * (data.y > 0)
        theta[-1] = math.log(positive.sum() / (data.weights - positive).sum())
    return theta


def begin(problem: Logistic, run: Run, start: Point | None) -> Descent:
    data = problem.data
    if start is not None and start.coef is not None:
        descent = Descent(problem, data.to_local(start.coef, start.intercept or 0.0))
    elif data.n >= max(50 * data.d, 8000):
        index, weights = stratified(data, data.n / 8)
        sample = data.part(data.rows.take_compactly(index), data.y[index], weights)
        rough = begin(problem.on(LinearSpace(sample)), run, None)
        for count, _ in enumerate(rough):
            # Sampling alone puts the optimum about d/2 rows' loss away.
            enough = min(0.3 * data.d / sample.n, 0.02) * rough.state.value
            if rough.decrement < enough or count == 15 or run.seconds_left <= 0:
                break
        descent = Descent(problem, rough.state.theta + rough.step, rough.factor)
    else:
        return Descent(problem, null_model(problem))
    if descent.state.value <= problem.cost.sum() * math.log(2):
        return descent
    return Descent(problem, null_model(problem))


def newton(problem: Logistic, run: Run, start: Point | None, patience: float = 5000) -> None:
    """Minimise a penalised smooth loss."""
    run.enter("newton")
    descent, caution, failures = begin(problem, run, start), 0.5, 0
    data = problem.data
    for count, _ in enumerate(descent):
        allowance = caution * run.tol * descent.state.value
        if descent.factor is None:
            estimate = float(descent.state.gradient @ descent.state.gradient) / 2
        else:  # correcting α on a share of the rows costs the decrement over that share
            estimate = descent.decrement / 2 * data.n / descent.sample_size
            estimate = min(
                estimate, max(descent.state.gradient @ descent.state.gradient, descent.decrement)
            )
        last = run.spent or descent.decrement == 0 or count >= patience
        if estimate <= allowance or last:
            theta, alpha = descent.dual_point(allowance)
            run.offer(Point(*data.from_local(theta), alpha))
            failures += 1
            if run.finished or last or failures == 6:
                return
            caution /= 100
            if failures == 2:
                descent.make_exact()
        run.advance(1, estimate / descent.state.value)
