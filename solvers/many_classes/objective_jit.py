"""The compiled loops for many classes. α = c(Y − P) has a column for each."""

import numpy as np

from dualgap.problems.support import exp_log_jit as compiled_elementary  # noqa: F401  (supplies exp and log)
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.exp_log import exp, log1p
from dualgap.problems.support.jit import compiled

_TILE = 512


@compiled
def softmax_terms(
    scores: Array, b: Array, labels: Array, cost: Array
) -> tuple[float, Array, Array]:
    """The loss of `scores + b`, Σα and α, which overwrites `scores`.

    Here each class has a line of its own, so that the loops run along the rows and vectorise.
    """
    classes, n = scores.shape
    loss, balance = 0.0, np.zeros(classes)
    top, own, lag, others = np.empty(_TILE), np.empty(_TILE), np.empty(_TILE), np.empty(_TILE)
    scale = np.empty(_TILE)
    for start in range(0, n, _TILE):
        cut = slice(start, start + _TILE)
        label, c = labels[cut], cost[cut]
        for i in range(len(c)):
            top[i], own[i], lag[i], others[i] = -np.inf, 0.0, 0.0, 0.0
        for k in range(classes):
            line, shift = scores[k][cut], b[k]
            for i in range(len(c)):
                line[i] += shift
                top[i] = max(top[i], line[i])
        for k in range(classes):
            line = scores[k][cut]
            for i in range(len(c)):
                behind, is_own = top[i] - line[i], 1.0 * (label[i] == k)
                line[i] = odds = exp(-behind)
                lag[i] += is_own * behind
                own[i] += is_own * odds
                others[i] += (1 - is_own) * odds
        for i in range(len(c)):
            loss += c[i] * (lag[i] + log1p(others[i] if own[i] == 1 else others[i] + own[i] - 1))
            scale[i] = c[i] / (others[i] + own[i])
        for k in range(classes):
            line, total = scores[k][cut], 0.0
            for i in range(len(c)):
                odds, rest = line[i], others[i]
                line[i] = alpha = scale[i] * (rest if label[i] == k else -odds)
                total += alpha
            balance[k] += total
    return loss, balance, scores
