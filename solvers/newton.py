"""Newton's method for a smooth loss, organised to make few passes over X.

It starts from the solution on a random eighth of the rows. The Hessian comes from a sample drawn
by curvature, and serves as the initial matrix of L-BFGS (Nocedal and Wright, §7.2) until progress
slows. Samples then grow, so that at worst this is the exact damped Newton's method.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dualgap.problems.arrays import Array, Matrix
from dualgap.problems.certificate import Point
from dualgap.problems.factor import MOST_COLUMNS, Factor
from dualgap.problems.logistic import Logistic
from dualgap.problems.rows import Rows, join, total
from dualgap.problems.space import LinearSpace
from dualgap.solvers import costs
from dualgap.solvers.run import Method, Run
from dualgap.solvers.sampling import draw, leverage, stratified

_MEMORY = 12
_SAMPLE = 30  # rows for each column, in a sampled Hessian


class State(NamedTuple):
    theta: Array  # (w, b)
    value: float
    gradient: Array
    beta: Array  # αy, where α is minus the slope of each row's loss


class Descent:
    """Iterates on one problem. Each step leaves `state`, the next `step`, and its `decrement`."""

    def __init__(self, problem: Logistic, theta: Array) -> None:
        self.problem, self.data = problem, problem.data
        self.ridge = float(problem.penalised)
        rows = self.data.rows
        self._pass_cost, self._row_cost = costs.one_pass(rows), costs.gram_row(rows)
        self.sample_size = min(
            rows.n, max(_SAMPLE * rows.d, 0.3 * self._pass_cost / self._row_cost)
        )
        if self.sample_size > rows.n / 1.5:  # gathering would cost more
            self.sample_size = rows.n
        self.factor: Factor | None = None
        self.exact = False
        self._pairs: list[tuple[Array, Array, float]] = []
        self._age = 0  # passes since the Hessian was built
        self._length = 1.0
        self._stiffness: Array | None = None
        self._diagonal: Array | None = None
        self.state = self.evaluate(theta)
        self.step, self.decrement = np.zeros_like(theta), math.inf

    def evaluate(self, theta: Array) -> State:
        w, b = theta[:-1], float(theta[-1])

        def on_block(block: Matrix, y: Array, cost: Array) -> tuple[float, float, Array, Array]:
            loss, balance, beta = self.problem.loss_terms(block @ w, b, y, cost)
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
        cost = self.sample_size * self._row_cost + costs.cholesky(rows.d)
        return (cost + costs.CALL / 2) / self._pass_cost

    def _sample(
        self, most_inflation: float = math.inf, stiff: bool = True
    ) -> tuple[Array | slice, Rows, Array]:
        """Rows, and curvatures for them, whose Hessian estimates the whole one."""
        rows, h = self.data.rows, self.problem.curvature(self.state.beta * self.data.y)
        if not self.ridge:  # saturated rows must still pin the directions that only they span
            h += (1e-15 * h.sum() / self.problem.cost.sum()) * self.problem.cost
        if self._stiffness is not None and stiff:
            h, self._stiffness = np.maximum(h, self._stiffness), self._stiffness / 8
        if self.sample_size >= rows.n or rows.entries < 30_000 or not h.any():
            return slice(None), rows, h
        lengths = leverage(self.data, self.ridge, h)
        index, inflation = draw(h if lengths is None else h * lengths, self.sample_size)
        return index, rows.subset(index), h[index] * np.minimum(inflation, most_inflation)

    def _refresh(self) -> None:
        _, rows, h = self._sample()
        single = not self.exact and rows.d > 12
        self.factor = Factor(rows, h, self.ridge, self.data.fit_intercept, single)
        self._pairs, self._age = [], 0

    def make_exact(self) -> None:
        """From here on, use float64 Hessians of all rows."""
        self.exact, self.sample_size, self._stiffness = True, self.data.n, None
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
            self.state, curve = there, float(move @ turn)
            if curve > 0:
                self._pairs = [*self._pairs[1 - _MEMORY :], (move, turn, curve)]
            price, far = self.hessian_passes, there.value < 0.95 * here.value
            left = float(there.gradient @ move / (here.gradient @ move))  # of the slope
            whole = here.gradient @ move <= -0.99 * before
            stale = far and self.factor is not None and self._age >= price / 5
            if not stale:
                self._aim()
                stale = self.decrement > 0.1 * before and self._age >= price / 2
                if stale and self.factor is not None and self._age <= 2 and left < 0.2:
                    self.exact = self.sample_size >= self.data.n
                    self.sample_size = min(2 * self.sample_size, self.data.n)
            self._length = (
                min(max(self._length * (1 + left), 1.0), 2.5) if stale and far and whole else 1.0
            )
            if stale:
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
            index, rows, h = self._sample(2 * data.n / self.sample_size, stiff=False)
            step = Factor(rows, h, self.ridge, data.fit_intercept).solve(gradient)
            alpha[index] += h * data.y[index] * (rows.times(step[:-1]) + step[-1])
        return (theta + self.step if self.decrement < 100 * allowance else theta), alpha


def null_model(problem: Logistic) -> Array:
    """w = 0, and the intercept of the base rate."""
    negative, positive = problem.data.class_weights
    theta = np.zeros(problem.data.d + 1)
    theta[-1] = math.log(positive / negative) * problem.data.fit_intercept
    return theta


def _rough(problem: Logistic, run: Run) -> Array:
    """θ fitted to a sample of the rows, as closely as a sample deserves."""
    from dualgap.solvers import compact

    data = problem.data
    lengths = leverage(data, 4 * problem.penalised / problem.cost.sum())
    index, weights = stratified(data, max(data.n / 8, min(data.n / 3, 30 * data.d)), lengths)
    sample = data.part(data.rows.take_compactly(index), data.y[index], weights)
    problem = problem.on(LinearSpace(sample))
    enough = min(0.3 * data.d / sample.n, 0.05)  # sampling alone costs about d/2 rows' loss
    if compact.fits(sample.rows):
        return compact.compact_newton(problem, null_model(problem), 0.0, enough / 4, 15)[0]
    descent = begin(problem, run, None)
    for count, _ in enumerate(descent):
        if descent.decrement < enough * descent.state.value or count == 15 or run.seconds_left <= 0:
            break
    return np.asarray(descent.state.theta + descent.step)


def begin(problem: Logistic, run: Run, start: Point | None) -> Descent:
    data, theta = problem.data, None
    if start is not None and start.coef is not None:
        theta = data.to_local(start.coef, start.intercept or 0.0)
    elif data.n >= max(50 * data.d, 4000):
        theta = _rough(problem, run)
    if theta is not None:
        descent = Descent(problem, theta)
        wild = not problem.penalised and np.abs(theta[:-1]) @ data.columns.size > 1e12
        if descent.state.value <= problem.cost.sum() * math.log(2) and not wild:
            return descent
    return Descent(problem, null_model(problem))


def first_in_cache(method: Method) -> Method:
    """`method`, after the compiled float32 iteration if the data suits that."""

    def solve(problem: Logistic, run: Run, start: Point | None) -> None:
        from dualgap.solvers import compact

        if start is None and compact.fits(problem.data.rows):
            run.enter("newton")
            tol, enough = (0.7 * run.tol, 0.0) if problem.penalised else (0.0, 1e-8)
            most = min(run.iterations_left, 40 if problem.penalised else 12)
            theta, alpha, steps, done = compact.compact_newton(
                problem, null_model(problem), tol, enough, most
            )
            run.advance(steps)
            start = Point(*problem.data.from_local(theta), alpha)
            if not done and not np.abs(theta[:-1]) @ problem.data.columns.size < 1e4:
                start = None  # float32 lost a direction in which every row had saturated
            elif done:
                run.offer(start)
        if not run.certified:
            method(problem, run, start)

    return solve


def newton(problem: Logistic, run: Run, start: Point | None, patience: float = 5000) -> None:
    """Minimise a penalised smooth loss."""
    run.enter("newton")
    descent, caution, failures = begin(problem, run, start), 0.5, 0
    data = problem.data
    for count, _ in enumerate(descent):
        allowance = caution * run.tol * descent.state.value
        estimate = float(descent.state.gradient @ descent.state.gradient) / 2
        if descent.factor is not None:
            # Correcting α on a share of the rows costs the decrement over that share.
            corrected = descent.decrement / 2 * data.n / descent.sample_size
            estimate = min(corrected, max(2 * estimate, descent.decrement))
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
