"""Projected gradient ascent on the dual of a piecewise linear loss with the plain ridge."""

import math

import numpy as np

from dualgap.problems.losses.base import BoxQP
from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.problems.repair.dual import feasible
from dualgap.problems.support.arrays import Array
from dualgap.solvers.baselines.steps import Iterate, Iterates, Steps, largest_eigenvalue, momentum
from dualgap.solvers.core.piecewise import piecewise_root

_MOST_HELD_ROWS = 4000  # of a kernel matrix that is formed once


def _project(beta: Array, low: Array, high: Array, threshold: float, total: float | None) -> Array:
    """The prox of threshold·‖β‖₁ over the box, with the given sum if there is one."""

    def clipped(shift: float) -> Array:
        moved = beta + shift
        if threshold:
            moved -= np.clip(moved, -threshold, threshold)
        return np.asarray(np.minimum(np.maximum(moved, low), high))

    if total is None:
        return clipped(0.0)
    kinks = [low - threshold - beta, high + threshold - beta]
    if threshold:
        kinks += [threshold - beta, -threshold - beta]
    shift = piecewise_root(lambda shift: float(clipped(shift).sum()) - total, np.concatenate(kinks))
    return clipped(shift)


def ascend_dual(problem: Problem, steps: Steps, start: Point | None) -> Iterates:
    """The stochastic kind moves a random quarter of the rows."""
    data, space, qp = problem.data, problem.space, problem.box_qp
    assert isinstance(qp, BoxQP)
    held = not space.explicit and data.n <= _MOST_HELD_ROWS
    times = space.gram(None).__matmul__ if held else space.times

    def centred(vector: Array) -> Array:
        return np.asarray(vector - vector.mean()) if data.fit_intercept else vector

    if steps.learning_rate is None:
        length = 1.0 if steps.name == "accelerated" else 1.8  # plain steps are safe below 2/L
        step = length / largest_eigenvalue(
            lambda vector: centred(times(centred(vector))), (data.n,)
        )
    else:
        step = steps.learning_rate / float((data.weights if problem.hard else problem.cost).sum())
    step = min(step, 1e12)  # all rows are equal

    beta = feasible(problem, Point(beta=start and start.beta)).beta
    scores = times(beta)
    ahead, scores_ahead, since_restart = beta, scores, 0
    random = np.random.default_rng(0)
    while True:
        before, scores_before = beta, scores
        if steps.name == "sgd":
            rows = random.permutation(data.n)[: max(data.n // 4, 4)]
            beta, total = beta.copy(), None if qp.total is None else float(beta[rows].sum())
            moved = beta[rows] + step * (qp.p - scores)[rows]
            beta[rows] = _project(moved, qp.low[rows], qp.high[rows], step * qp.epsilon, total)
        else:
            moved = ahead + step * (qp.p - scores_ahead)
            beta = _project(moved, qp.low, qp.high, step * qp.epsilon, qp.total)
        scores = times(beta)
        uphill = (beta - ahead) @ (beta - before) < 0
        since_restart = since_restart + 1 if steps.name == "accelerated" and not uphill else 0
        ahead = beta + momentum(since_restart) * (beta - before)
        scores_ahead = scores + momentum(since_restart) * (scores - scores_before)
        yield Iterate(_objective(problem, float(beta @ scores), scores), Point(beta=beta))


def _objective(problem: Problem, norm2: float, scores: Array) -> float:
    """Of the model that β implies, at its best intercept and scale."""
    data, loss = problem.data, problem.loss
    f = scores if data.offset is None else scores + data.offset
    b = sum(loss.best_intercepts(data.y, problem.cost, f)) / 2 if data.fit_intercept else 0.0
    scale = 1.0
    if data.offset is None:
        scale = loss.best_scale(data.y, problem.cost, f + b, 0.0, lambda t: t**2 * norm2 / 2)
    total = loss.total(data.y, problem.cost, scale * (f + b)).value
    return math.fsum([scale**2 * norm2 / 2, total, problem.balance * b])
