"""The compiled sweeps of the logistic and multinomial losses.

Each returns the duality gap as it was met along the way. A change enters θ `shards` times: once
for itself, and once for each other shard's like change. That is CoCoA+'s σ′.
"""

import math

import numpy as np

from dualgap.problems.data.rows_jit import column, span, value
from dualgap.problems.support import exp_log_jit  # noqa: F401  (compiles exp)
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.exp_log import exp
from dualgap.problems.support.jit import compiled, in_place
from dualgap.solvers.dual_cd.sweeps_jit import (
    IMBALANCE,
    INTERCEPT,
    Swept,
    fetch_ahead,
    follow,
    row_record,
    score,
)

_RESIDUAL_LEFT = 0.05  # of a row's equation: the other rows' moves will undo any more accuracy
_SHORT_LOGIT_STEP = 0.7  # up to which the midpoint rule errs by under 10%
_LEAST_SHARE = 1e-300  # of c, so that a logit is finite
_SHORT_STEP = 0.2  # in the logits, after which Newton's method has all but converged
_LONGEST_STEP = 2.0


RECORD = row_record("y", "cost", "offset")  # with many classes, z and u have arrays of their own


@in_place
def _far_solution(t: float, margin: float, curvature: float, old: float, c: float) -> float:
    """Newton's method in t, inside a bracket."""
    alpha, residual = old, t + margin
    enough = _RESIDUAL_LEFT * min(abs(residual), 5.0)
    low, high = -margin - curvature * (c - old), -margin + curvature * old
    for attempt in range(50):
        low, high = (low, min(high, t)) if residual > 0 else (max(low, t), high)
        t -= residual / (1 + curvature * alpha * (1 - alpha / c))
        if not low <= t <= high:
            t = (low + high) / 2 if attempt else min(max(t, low), high)
        alpha = c / (1 + math.exp(-t))
        residual = t + margin + curvature * (alpha - old)
        if abs(residual) <= enough:
            break
    return alpha


@in_place
def logistic_sweep(
    rows: Swept, theta: Array, order: Array, schedule: Array, shards: float
) -> float:
    """Maximise in each α = c σ(t), where t + margin + curvature·(α − α₀) = 0.

    Each row waits on the last one's step, so a short step is taken with no exponential: the
    curvature h = dα/dt is taken halfway along Newton's step.
    """
    a, gap = schedule[0].a, 0.0
    into_u = (a - 1) / schedule[0].gamma
    for position in range(len(order)):
        fetch_ahead(rows, order, position, theta)
        i = order[position]
        row = rows.records[i]
        y, c, curvature = row.y, row.cost, a * row.curvature
        old = y * row.z
        p = old / c
        t = math.log(max(p, _LEAST_SHARE) / max(1 - p, _LEAST_SHARE))
        h = old * (1 - p)
        damping = 1 / (1 + curvature * h)

        margin = y * (score(rows, i, theta) + row.offset)
        residual = t + margin
        gap += 0.5 * h * residual**2
        step = -residual * damping
        if abs(step) < _SHORT_LOGIT_STEP and h > 0:
            h += h * (0.5 - p) * step
            change = -residual * h / (1 + curvature * h)
        else:
            change = _far_solution(t, margin, curvature, old, c) - old
        follow(rows, i, shards * a * y * change, theta)
        row.z = y * (old + change)
        row.u += into_u * y * change
    return gap


@compiled
def multinomial_sweep(
    rows: Swept, theta: Array, order: Array, schedule: Array, shards: float, z: Array, u: Array
) -> float:
    """Maximise in each row's P = softmax(t), where t − f + c·curvature·(P − P₀) = 0."""
    X, classes, gap = rows.X, theta.shape[1], 0.0
    a = schedule[0].a
    into_u = (a - 1) / schedule[0].gamma
    scores, t, p = np.empty(classes), np.empty(classes), np.empty(classes)
    old, step = np.empty(classes), np.empty(classes)
    for position, i in enumerate(order):
        fetch_ahead(rows, order, position, theta)
        row = rows.records[i]
        c = row.cost
        for k in range(classes):
            scores[k] = theta[INTERCEPT, k] - row.along_mean * theta[IMBALANCE, k]
            old[k] = (k == row.y) - z[i, k] / c
        for entry in range(span(X, i, 0), span(X, i, 1)):
            j, x = column(X, i, entry), value(X, i, entry)
            for k in range(classes):
                scores[k] += x * theta[j, k]
        curvature, longest = a * c * row.curvature, np.inf
        for k in range(classes):
            t[k] = scores[k]
        for attempt in range(50):  # Newton's method; the Jacobian is diagonal plus rank one
            top, total = t.max(), 0.0
            for k in range(classes):
                p[k] = exp(t[k] - top)
                total += p[k]
            for k in range(classes):
                p[k] /= total
                if attempt == 0:
                    gap += c * (p[k] - old[k]) ** 2 / (p[k] + old[k] + 1e-300)
            if longest**2 * (1 + curvature / 4) < _SHORT_STEP**2:  # about the residual it left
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
            change = c * (old[k] - p[k])
            step[k] = shards * a * change
            z[i, k] += change
            u[i, k] += into_u * change
            theta[IMBALANCE, k] += step[k]
            theta[INTERCEPT, k] += (rows.coupling - row.along_mean) * step[k]
        for entry in range(span(X, i, 0), span(X, i, 1)):
            j, x = column(X, i, entry), value(X, i, entry)
            for k in range(classes):
                theta[j, k] += x * step[k]
    return gap
