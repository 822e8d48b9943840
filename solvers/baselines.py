"""Gradient descent: plain, stochastic and accelerated. An independent check on the other solvers.

Nothing here comes from another solver, and nothing is polished. Each method is a stream of
iterates; `Baseline` records them and asks the certificate now and then.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np

from dualgap.problems.certificate.judge import Point, judge
from dualgap.problems.formulations.hinge import HingeProblem
from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import Array
from dualgap.solvers.core import costs
from dualgap.solvers.core.piecewise import piecewise_root
from dualgap.solvers.core.run import Run

NAMES = ("gd", "sgd", "accelerated")
_MOST_ITERATIONS = 10_000
_DEFAULT_WORK = 3e9  # nanoseconds, by the cost model


class Iterate(NamedTuple):
    objective: float
    point: Point


@dataclass(frozen=True)
class Baseline:
    name: str
    form: str
    learning_rate: float | None = None

    def __call__(self, problem: Problem, run: Run, start: Point | None) -> None:
        run.enter(self.name)
        if run.max_iter is None:
            run.max_iter = default_iterations(problem, self.name)
        if self.form == "dual":
            assert isinstance(problem, HingeProblem)
            iterates = _ascend_dual(problem, self, start)
        else:
            iterates = _descend_primal(problem, self, start)
        history, next_check = [], 20
        best: Iterate | None = None
        for latest in iterates:
            history.append(latest.objective)
            if best is None or latest.objective <= best.objective:
                best = latest
            run.advance(1)
            diverged = not np.isfinite(latest.point.alpha).all() or math.isnan(latest.objective)  # type: ignore[arg-type]
            if run.spent or diverged or len(history) == next_check:
                point = best.point
                if self.form == "primal" and not diverged:  # any α bounds the optimum
                    point = point._replace(alpha=latest.point.alpha)
                if isinstance(problem, HingeProblem):
                    point = problem.without_strays(judge(problem, point))
                run.offer(point)
                next_check = int(1.5 * next_check)
            if diverged:
                run.trouble = "the steps diverged, so lower learning_rate"
            if run.finished or diverged:
                break
        run.history = np.array(history)


def forms(problem: Problem) -> tuple[str, ...]:
    """The forms that have a first-order method, the default first."""
    return problem.baseline_forms if problem.has_baselines else ()


def iteration_cost(problem: Problem) -> float:
    return costs.one_pass(problem.data.rows) if problem.space.explicit else 2.0 * problem.data.n**2


def default_iterations(problem: Problem, name: str) -> int:
    most = _MOST_ITERATIONS // (5 if name == "sgd" and forms(problem)[0] == "primal" else 1)
    return int(np.clip(_DEFAULT_WORK / iteration_cost(problem), 20, most))


def _largest_eigenvalue(operator: Callable[[Array], Array], size: int) -> float:
    """By power iteration, with a margin for stopping early."""
    vector = np.random.default_rng(0).normal(size=size)
    length = 0.0
    for _ in range(20):
        vector = operator(vector / (np.linalg.norm(vector) + 1e-300))
        length = float(np.linalg.norm(vector))
    return 1.1 * length + 1e-300


def _descend_primal(problem: Problem, method: Baseline, start: Point | None) -> Iterator[Iterate]:
    """Steps on the mean loss. By default they are taken in standardised columns."""
    data, y, mass = problem.data, problem.data.y, float(problem.cost.sum())
    columns, origin, smooth = data.columns, data.columns.origin, problem.differentiable
    ridge, bend = problem.penalised / mass, problem.most_curvature
    # θ is measured for X − origin, so a step in the caller's raw columns has centre −origin.
    centre, scale = -origin, np.ones(data.d)
    if method.learning_rate is None:
        centre = columns.mean * data.fit_intercept
        variance = columns.size**2 - centre**2 + ridge / bend
        scale = np.sqrt(np.where(variance > 0, variance, 1.0))

    def to_theta(u: Array) -> Array:
        w = u[:-1] / scale
        return np.append(w, u[-1] - centre @ w)

    def from_pull(pull: Array, balance: float) -> Array:
        """The transpose of `to_theta`, applied to (Xᵀβ, Σβ)."""
        return np.append((pull - centre * balance) / scale, balance * data.fit_intercept)

    def direction(theta: Array, pull: Array, balance: float) -> Array:
        w = theta[:-1]
        penalty = ridge * problem.penalty_slope(float(w @ w)) * w
        return to_theta(from_pull(pull - penalty, balance))

    def second_moment(u: Array) -> Array:
        beta = data.margins(to_theta(u)) * y * problem.cost / mass
        return from_pull(data.rows.transposed_times(beta), beta.sum())

    batch = max(16, data.n // 100)
    top, floor = 0.0, ridge / float(scale.min()) ** 2
    if method.learning_rate is None:
        top = _largest_eigenvalue(second_moment, data.d + 1)
        if method.name == "sgd":  # a batch can be as curved as its longest row makes it
            top += (data.d + 1) * problem.cost.max() * data.n / mass / batch

    def rate(iteration: int, width: float) -> float:
        if method.learning_rate is not None:
            return method.learning_rate
        if not (smooth or width):  # a subgradient is bounded, so only the penalty limits the step
            return 1 / (top / 8 + floor) / math.sqrt(1 + iteration / 10)
        noisy = method.name == "sgd"
        return 1 / (top * bend / (width or 1) + floor) / math.sqrt(1 + noisy * iteration / 10)

    theta = np.zeros(data.d + 1)
    if start is not None and start.coef is not None:
        theta = data.theta_of(start)
    low, high = (problem.constraints and problem.constraints.box()) or (-np.inf, np.inf)

    def moved(theta: Array, step: Array) -> Array:
        """θ + step, projected onto any bounds in the coordinates that the steps are taken in."""
        theta = theta + step
        if problem.constraints:
            change = np.clip(theta[:-1], low, high) - theta[:-1]
            theta += np.append(change, -centre @ change)
        return theta

    theta = moved(theta, 0 * theta)
    margins, average = data.margins(theta), np.zeros(data.n)
    ahead, margins_ahead, momentum = theta, margins, 0
    random = np.random.default_rng(0)
    for iteration in count():
        # Acceleration needs a gradient, so it rounds the hinge's corner, ever less.
        width = (1 + iteration / 10) ** -1 if method.name == "accelerated" and not smooth else 0.0
        step, before, margins_before = rate(iteration, width), theta, margins
        if method.name == "sgd":
            for rows in np.array_split(random.permutation(data.n), -(-data.n // batch)):
                rows.sort()
                block, signs = data.rows.take(rows), y[rows]
                slopes = problem.slopes(signs * (block @ theta[:-1] + theta[-1]), rows, width)
                beta = signs * slopes * (data.n / len(rows) / mass)
                theta = moved(theta, step * direction(theta, block.T @ beta, beta.sum()))
        else:
            beta = y * problem.slopes(margins_ahead, slice(None), width) / mass
            pull = data.rows.transposed_times(beta)
            theta = moved(ahead, step * direction(ahead, pull, beta.sum()))
        ahead = theta
        margins_ahead = margins = data.margins(theta)
        if method.name == "accelerated":
            # Nesterov's momentum, restarted when it points uphill (O'Donoghue and Candès, 2015).
            uphill = smooth and beta @ (y * (margins - margins_before)) < ridge * (
                theta[:-1] @ (theta - before)[:-1]
            )
            momentum = 0 if uphill else momentum + 1
            push = momentum / (momentum + 3)
            ahead = theta + push * (theta - before)
            margins_ahead = margins + push * (margins - margins_before)
        alpha = problem.slopes(margins, slice(None), width)
        # Subgradients jump about, but their running mean tends to a dual solution.
        average = alpha if smooth else average + (alpha - average) * 4 / (iteration + 4)
        objective = problem.penalty(float(theta[:-1] @ theta[:-1])) + problem.loss(margins)
        yield Iterate(objective, Point(*data.from_local(theta), average))


def _project(beta: Array, low: Array, high: Array, total: float | None) -> Array:
    """The nearest point in the box, with the given sum if there is one."""

    def clipped(shift: float) -> Array:
        return np.asarray(np.minimum(np.maximum(beta + shift, low), high))

    if total is None:
        return clipped(0.0)
    kinks = np.concatenate([low - beta, high - beta])
    return clipped(piecewise_root(lambda shift: float(clipped(shift).sum()) - total, kinks))


def _ascend_dual(problem: HingeProblem, method: Baseline, start: Point | None) -> Iterator[Iterate]:
    """Projected ascent in β = αy. The stochastic kind moves a random quarter of the rows."""
    data, space, (low, high) = problem.data, problem.space, problem.signed_box()
    y, balance = data.y, data.fit_intercept
    times = space.gram(None).__matmul__ if not space.explicit and data.n <= 4000 else space.times

    def level(vector: Array) -> Array:
        return np.asarray(vector - balance * vector.mean())

    if method.learning_rate is None:
        reach = 1.0 if method.name == "accelerated" else 1.8  # plain steps are safe below 2/L
        step = reach / _largest_eigenvalue(lambda vector: level(times(level(vector))), data.n)
    else:
        step = method.learning_rate / float((data.weights if problem.hard else problem.cost).sum())
    step = min(step, 1e12)  # all rows are equal

    beta = problem.feasible_multipliers(start or Point()).alpha * y
    scores = times(beta)
    ahead, scores_ahead, momentum = beta, scores, 0
    random = np.random.default_rng(0)
    while True:
        before, scores_before = beta, scores
        if method.name == "sgd":
            rows = random.permutation(data.n)[: max(data.n // 4, 4)]
            beta, total = beta.copy(), float(beta[rows].sum()) if balance else None
            moved = beta[rows] + step * (y - scores)[rows]
            beta[rows] = _project(moved, low[rows], high[rows], total)
        else:
            beta = _project(ahead + step * (y - scores_ahead), low, high, 0.0 if balance else None)
        scores = times(beta)
        uphill = (beta - ahead) @ (beta - before) < 0
        momentum = momentum + 1 if method.name == "accelerated" and not uphill else 0
        push = momentum / (momentum + 3)
        ahead, scores_ahead = (
            beta + push * (beta - before),
            scores + push * (scores - scores_before),
        )

        alpha, norm2 = beta * y, float(beta @ scores)
        margins = y * (scores + (sum(problem.best_intercepts(scores)) / 2 if balance else 0.0))
        scale = problem.rescaling(margins, alpha, norm2, 0.0, True)
        objective = problem.penalty(scale**2 * norm2) + problem.loss(scale * margins)
        yield Iterate(objective, Point(alpha=alpha))
