"""The compiled sweeps of the logistic and multinomial losses.

Each returns the duality gap as it was met along the way. A change enters θ `shards` times: once
for itself, and once for each other shard's like change. That is CoCoA+'s σ′.
"""

import math
from typing import NamedTuple

import numpy as np

from dualgap.problems.data.rows_jit import column, span, value
from dualgap.problems.support import exp_log_jit  # noqa: F401  (compiles exp)
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.exp_log import exp
from dualgap.problems.support.jit import compiled, in_place
from dualgap.solvers.dual_cd.sweeps_jit import (
    IMBALANCE,
    INTERCEPT,
    CentredRows,
    fetch_ahead,
    follow,
    score,
)

_RESIDUAL_LEFT = 0.05  # of a row's equation: the other rows' moves will undo any more accuracy
_SHORT_STEP = 0.2  # in the logits, after which Newton's method has all but converged
_LONGEST_STEP = 2.0


class LogisticRows(NamedTuple):
    y: Array
    cost: Array
    offset: Array  # empty if there is none
    beta: Array
    logits: Array  # t, with β = yc σ(t)


class MultinomialRows(NamedTuple):
    labels: Array
    cost: Array
    beta: Array  # c(Y − P), with a column for each class


@in_place
def logistic_sweep(
    rows: CentredRows, loss: LogisticRows, theta: Array, order: Array, shards: float
) -> float:
    """Maximise in each α = c σ(t), where t + margin + curvature·(α − α₀) = 0."""
    gap = 0.0
    for position in range(len(order)):
        fetch_ahead(rows.X, order, position)
        i = order[position]
        y, c, curvature = loss.y[i], loss.cost[i], rows.curvature[i]
        margin = y * (score(rows, i, theta) + (loss.offset[i] if len(loss.offset) else 0.0))
        t = loss.logits[i]
        alpha = old = y * loss.beta[i]
        gap += 0.5 * old * (1 - old / c) * (t + margin) ** 2
        enough = _RESIDUAL_LEFT * min(abs(t + margin), 1.0)
        low, high = -margin - curvature * (c - old), -margin + curvature * old
        for attempt in range(50):  # Newton's method inside a bracket
            residual = t + margin + curvature * (alpha - old)
            if attempt and abs(residual) <= enough:
                break
            low, high = (low, min(high, t)) if residual > 0 else (max(low, t), high)
            t -= residual / (1 + curvature * alpha * (1 - alpha / c))
            t = t if low <= t <= high else (low + high) / 2
            alpha = c / (1 + math.exp(-t))
        follow(rows, i, shards * y * (alpha - old), theta)
        loss.beta[i], loss.logits[i] = y * alpha, t
    return gap


@compiled
def multinomial_sweep(
    rows: CentredRows, loss: MultinomialRows, theta: Array, order: Array, shards: float
) -> float:
    """Maximise in each row's P = softmax(t), where t − f + c·curvature·(P − P₀) = 0."""
    X, classes, gap = rows.X, theta.shape[1], 0.0
    scores, t, p = np.empty(classes), np.empty(classes), np.empty(classes)
    old, step = np.empty(classes), np.empty(classes)
    for position, i in enumerate(order):
        fetch_ahead(X, order, position)
        c = loss.cost[i]
        for k in range(classes):
            scores[k] = theta[INTERCEPT, k] - rows.along_mean[i] * theta[IMBALANCE, k]
            old[k] = (k == loss.labels[i]) - loss.beta[i, k] / c
        for entry in range(span(X, i, 0), span(X, i, 1)):
            j, x = column(X, i, entry), value(X, i, entry)
            for k in range(classes):
                scores[k] += x * theta[j, k]
        curvature, longest = c * rows.curvature[i], np.inf
        for k in range(classes):
            t[k] = scores[k]
        for attempt in range(12):  # Newton's method; the Jacobian is diagonal plus rank one
            top, total = t.max(), 0.0
            for k in range(classes):
                p[k] = exp(t[k] - top)
                total += p[k]
            for k in range(classes):
                p[k] /= total
                if attempt == 0:
                    gap += c * (p[k] - old[k]) ** 2 / (p[k] + old[k] + 1e-300)
            if longest < _SHORT_STEP:
                break
            mean = mass = longest = 0.0
            for k in range(classes):
                step[k] = (scores[k] - t[k] - curvature * (p[k] - old[k])) / (1 + curvature * p[k])
                mean += p[k] * step[k]
                mass += p[k] / (1 + curvature * p[k])
            for k in range(classes):
                step[k] += curvature * p[k] / (1 + curvature * p[k]) * mean / mass
                longest = max(longest, abs(step[k]))
            for k in range(classes):
                t[k] += step[k] * min(1.0, _LONGEST_STEP / (longest + 1e-300))
        for k in range(classes):
            step[k] = shards * c * (old[k] - p[k])
            loss.beta[i, k] += c * (old[k] - p[k])
            theta[IMBALANCE, k] += step[k]
            theta[INTERCEPT, k] += (rows.coupling - rows.along_mean[i]) * step[k]
        for entry in range(span(X, i, 0), span(X, i, 1)):
            j, x = column(X, i, entry), value(X, i, entry)
            for k in range(classes):
                theta[j, k] += x * step[k]
    return gap
