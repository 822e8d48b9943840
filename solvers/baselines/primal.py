"""Gradient steps on the mean loss, and proximal steps for a penalty that is not a ridge.

See Beck and Teboulle, A fast iterative shrinkage-thresholding algorithm (2009).
"""

import math
from itertools import count
from typing import Any

import numpy as np

from dualgap.problems.penalties.base import by_column
from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.problems.repair.prices import score_unit
from dualgap.problems.support.arrays import Array
from dualgap.solvers.baselines.steps import Iterate, Iterates, Steps, largest_eigenvalue, momentum


class _Geometry:
    """The coordinates in which steps are taken: standardised columns, or with a rate, raw ones."""

    def __init__(self, problem: Problem, standardise: bool) -> None:
        self.problem, data = problem, problem.data
        self.mass = float(problem.cost.sum())
        self.ridge = 0.0 if problem.penalty.ridge is None else problem.penalty.ridge / self.mass
        # θ is measured for X − origin, so a step in the caller's raw columns has centre −origin.
        self.centre, self.variance = -data.columns.origin, np.ones(data.d)
        if standardise:
            self.centre = data.columns.mean * data.fit_intercept
            variance = data.columns.size**2 - self.centre**2
            variance += self.ridge / (problem.loss.smoothness or 1.0)
            if not problem.penalty.separable:  # its prox takes one step for all columns
                variance[:] = variance.max()
            self.variance = np.where(variance > 0, variance, 1.0)
        self.bounds = problem.constraints.box() if problem.constraints else None

    def moved(self, theta: Array, image: Array, total: Any, rate: float) -> Array:
        """θ after one step, where minus the mean loss's gradient is (Xᵀβ, Σβ) = (image, total)."""
        problem, w = self.problem, theta[:-1]
        rates = rate / by_column(self.variance, w)
        descent = image - np.multiply.outer(self.centre, total) - by_column(self.ridge, w) * w
        new = w + rates * descent
        if problem.penalty.ridge is None:
            step = rates if problem.penalty.separable else float(rates.max())
            new = problem.penalty.prox(new, step / self.mass)
        if self.bounds is not None:
            new = np.clip(new, *self.bounds)
        b = theta[-1] + rate * total * problem.data.fit_intercept - self.centre @ (new - w)
        return np.concatenate([new, [b]])

    def second_moment(self, u: Array) -> Array:
        """The mean of zzᵀ in these coordinates, times u."""
        data, spread = self.problem.data, np.sqrt(self.variance)
        w = u[:-1] / spread
        beta = data.times(np.append(w, u[-1] - self.centre @ w)) * self.problem.cost / self.mass
        image = (data.rows.transposed_times(beta) - self.centre * beta.sum()) / spread
        return np.append(image, beta.sum() * data.fit_intercept)


def descend_primal(problem: Problem, steps: Steps, start: Point | None) -> Iterates:
    data, loss, y, cost = problem.data, problem.loss, problem.data.y, problem.cost
    geometry = _Geometry(problem, standardise=steps.learning_rate is None)
    smooth, mass, batch = loss.smoothness is not None, geometry.mass, max(16, data.n // 100)
    unit = score_unit(problem)
    # The largest curvature of the ridge, and the largest eigenvalue of the rows' second moment.
    floor, top = float(np.max(geometry.ridge / geometry.variance)), 0.0
    if steps.learning_rate is None:
        top = largest_eigenvalue(geometry.second_moment, (data.d + 1,))
        if steps.name == "sgd":  # a batch can be as curved as its longest row makes it
            top += (data.d + 1) * cost.max() * data.n / mass / batch

    def rate(iteration: int, width: float) -> float:
        if steps.learning_rate is not None:
            return steps.learning_rate
        decay = math.sqrt(1 + iteration / 10)
        if not (smooth or width):  # a subgradient is bounded, so only the penalty limits the step
            return 1 / (top / (8 * unit) + floor) / decay
        curvature = loss.smoothness or 1 / width
        return 1 / (top * curvature + floor) / (decay if steps.name == "sgd" else 1)

    def multipliers(f: Array, width: float, rows: Any = slice(None)) -> Array:
        """β, with any corner of the loss rounded by averaging its slope over `width`."""
        if not width:
            return loss.multipliers(y[rows], cost[rows], f)
        fall = loss.value(y[rows], f - width / 2) - loss.value(y[rows], f + width / 2)
        return np.asarray(cost[rows] * fall / width)

    def moved(theta: Array, X: Any, beta: Array, rate: float) -> Array:
        image = data.rows.transposed_times(beta) if X is None else X.T @ beta
        return geometry.moved(theta, image, beta.sum(axis=0) - problem.balance / mass, rate)

    theta = np.zeros((data.d + 1, *data.class_shape))
    if start is not None and start.coef is not None:
        theta = data.theta_of(start)
    theta = geometry.moved(theta, 0 * theta[:-1], 0 * theta[-1], 1e-300)  # into any bounds
    scores, average = data.scores(theta), np.zeros((data.n, *data.class_shape))
    ahead, scores_ahead, since_restart = theta, scores, 0
    random = np.random.default_rng(0)
    for iteration in count():
        # Acceleration needs a gradient, so it rounds a corner, ever less.
        width = unit / (1 + iteration / 10) if steps.name == "accelerated" and not smooth else 0.0
        step, before, scores_before = rate(iteration, width), theta, scores
        if steps.name == "sgd":
            for rows in np.array_split(random.permutation(data.n), -(-data.n // batch)):
                rows.sort()
                X = data.rows.take(rows)
                f = X @ theta[:-1] + theta[-1] + (0 if data.offset is None else data.offset[rows])
                beta = multipliers(f, width, rows) * (data.n / len(rows) / mass)
                theta = moved(theta, X, beta, step)
        else:
            theta = moved(ahead, None, multipliers(scores_ahead, width) / mass, step)
        scores = data.scores(theta)
        uphill = smooth and np.vdot(scores_ahead - scores, scores - scores_before) > 0
        since_restart = since_restart + 1 if steps.name == "accelerated" and not uphill else 0
        ahead = theta + momentum(since_restart) * (theta - before)
        scores_ahead = scores + momentum(since_restart) * (scores - scores_before)

        # Subgradients jump about, but their running mean tends to a dual solution.
        beta = multipliers(scores, width)
        average = beta if smooth else average + (beta - average) * 4 / (iteration + 4)
        coef, intercept = data.from_local(theta)
        objective = problem.penalty.value(coef) + loss.total(y, cost, scores).value
        objective += problem.balance * float(np.sum(intercept))
        yield Iterate(objective, Point(coef, intercept, average))
