"""The smooth losses, as proximal Newton sees them. Scores and β have a row for each class."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dualgap.problems.losses.base import BoxQP
from dualgap.problems.losses.logistic import LogLoss
from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import Array
from dualgap.solvers.proximal import losses_jit

_LEAST_SCORE = -300.0  # below the best class's, so that no product of probabilities is subnormal


class Terms(NamedTuple):
    """The loss at some scores. Each row's Hessian over its classes is diag(h) − aaᵀ."""

    value: float
    beta: Array
    h: Array
    a: Array  # it has no rows unless there are many classes
    level: float  # the Hessian's size, by which an earlier one is scaled to stand in for it


SmoothLoss = Callable[[Array], Terms]  # of scores that lack the offset


def smooth_loss(problem: Problem) -> SmoothLoss:
    if (qp := problem.box_qp) is not None:
        assert qp.q is not None
        return box_quadratic(qp, 1 / np.where(qp.q > 0, qp.q, np.inf))
    y, cost, offset = problem.data.y, problem.cost, problem.data.offset
    rows = np.arange(len(y))

    def logistic(scores: Array) -> Terms:
        beta, h = np.empty_like(scores), np.empty_like(scores)
        f = scores[0] if offset is None else scores[0] + offset
        value = losses_jit.logistic(f, y, cost, beta[0], h[0])
        return Terms(value, beta, h, h[:0], float(h.sum()) + 1e-100)

    def softmax(scores: Array) -> Terms:
        f = scores if offset is None else scores + offset.T
        f = f - f.max(axis=0)
        odds = np.exp(np.maximum(f, _LEAST_SCORE))
        total = odds.sum(axis=0)
        h = odds * (cost / total)
        beta = -h
        beta[y, rows] = 0
        beta[y, rows] = -beta.sum(axis=0)  # a sum of small terms keeps its digits
        odds *= np.sqrt(cost) / total
        level = float(np.vdot(h[y, rows] / (cost + 1e-300) + 1e-12, beta[y, rows])) + 1e-100
        return Terms(float(cost @ (np.log(total) - f[y, rows])), beta, h, odds, level)

    return logistic if isinstance(problem.loss, LogLoss) else softmax


def box_quadratic(qp: BoxQP, sigma: Array) -> SmoothLoss:
    """The loss whose dual is `qp` with q = 1/σ: a square, a squared hinge or a Huber loss."""
    level = float(sigma.sum())

    def terms(scores: Array) -> Terms:
        beta, h = np.empty_like(scores), np.empty_like(scores)
        value = losses_jit.box_quadratic(
            scores[0], qp.p, qp.low, qp.high, float(qp.epsilon), sigma, beta[0], h[0]
        )
        return Terms(value, beta, h, h[:0], level)

    return terms
