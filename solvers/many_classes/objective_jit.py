"""The compiled pass for many classes, in float32 or float64.

Scores and β have a line for each class here, so that the loops run along the rows and vectorise.
"""

import numpy as np

from dualgap.problems.support import exp_log_jit  # noqa: F401  (supplies exp and log)
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.exp_log import exp, log1p
from dualgap.problems.support.jit import compiled, in_place


@compiled
def softmax_terms(scores: Array, b: Array, labels: Array, cost: Array, balance: Array) -> float:
    """The loss of `scores + b`. β overwrites `scores`, and Σβ is added to `balance`."""
    classes, n = scores.shape
    work = np.empty((3, n), scores.dtype)
    top, rivals, scale = work[0], work[1], work[2]
    own = np.empty(n)
    for i in range(n):
        top[i], rivals[i] = -np.inf, 0
    for k in range(classes):
        line, shift = scores[k], b[k]
        for i in range(n):
            line[i] += shift
            top[i] = max(top[i], line[i])
    for i in range(n):  # the own class is kept apart, so that a tiny loss keeps its digits
        own[i] = scores[labels[i], i] - top[i]
        scores[labels[i], i] = -np.inf
    for k in range(classes):
        line = scores[k]
        for i in range(n):
            line[i] = exp(line[i] - top[i])
            rivals[i] += line[i]
    loss = 0.0
    for i in range(n):
        shortfall = min(exp(own[i]) - 1, 0.0)  # the comparison keeps the sum from being reordered
        excess = rivals[i] + shortfall  # Σ odds − 1
        loss += cost[i] * (log1p(excess) - own[i])
        scale[i] = -cost[i] / (1 + excess)
    for i in range(n):
        scores[labels[i], i] = -rivals[i]
    for k in range(classes):
        line, total = scores[k], 0.0
        for i in range(n):
            line[i] *= scale[i]
            total += line[i]
        balance[k] += total
    return loss


@in_place
def _subtract(values: Array, pattern: Array, out: Array) -> None:
    """`values` less as many repeats of `pattern` as they are long."""
    for start in range(0, len(values), len(pattern)):
        source, target = values[start : start + len(pattern)], out[start:]
        for j in range(len(source)):
            target[j] = source[j] - pattern[j]


@compiled
def dense_terms(
    X: Array, centre: Array, W: Array, b: Array, labels: Array, cost: Array, height: int,
    beta: Array, first: int,
) -> tuple[float, Array, Array]:  # fmt: skip
    """The loss of W(x − centre) + b, Σβ and Σ β(x − centre), in W's precision.

    Both products use a tile of rows while it is in cache. β is written from column `first` on.
    """
    (classes, d), loss = W.shape, 0.0
    balance, image = np.zeros(classes), np.zeros(W.shape)
    tile, part = np.empty((height, d), W.dtype), np.empty(W.shape, W.dtype)
    centres = np.empty((512 // d + 1) * d, W.dtype)  # repeated, so that short rows vectorise
    for j in range(len(centres)):
        centres[j] = centre[j % d]
    space = np.empty(classes * height, W.dtype)
    for start in range(0, len(X), height):
        count = min(height, len(X) - start)
        _subtract(X[start : start + count].reshape(-1), centres, tile.reshape(-1))
        scores = space[: classes * count].reshape(classes, count)
        np.dot(W, tile[:count].T, scores)
        cut = slice(start, start + count)
        loss += softmax_terms(scores, b, labels[cut], cost[cut], balance)
        np.dot(scores, tile[:count], part)
        for k in range(classes):
            line = beta[k][first + start :]
            for i in range(count):
                line[i] = scores[k, i]
            for j in range(d):
                image[k, j] += part[k, j]
    return loss, balance, image


@in_place
def gather(X: Array, index: Array, centres: Array, which: Array, scale: Array, out: Array) -> None:
    """Rows (x − centre, 1)·scale, where `which` picks each chosen row's centre."""
    d = X.shape[1]
    for i in range(len(index)):
        row, centre, line, factor = X[index[i]], centres[which[i]], out[i], scale[i]
        for j in range(d):
            line[j] = (row[j] - centre[j]) * factor
        line[d] = factor
