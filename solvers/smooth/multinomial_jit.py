"""The compiled loops for many classes. α = c(Y − P) has a column for each."""

import numpy as np

from dualgap.problems.data.rows_jit import Packed, column, span, value
from dualgap.problems.support import exp_log_jit as compiled_elementary  # noqa: F401  (supplies exp and log)
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.exp_log import exp, log1p
from dualgap.problems.support.jit import compiled
from dualgap.solvers.dual_cd.sweeps_jit import Rowwise, fetch_ahead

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


@compiled
def multinomial_sweep(
    X: Packed, order: Array, rows: Rowwise, theta: Array, stiffness: float, echo: float
) -> float:
    """Maximise in each row's P = softmax(t), where t − f + c·curve·(P − P₀) = 0. Returns the gap."""
    _, cost, curves, lean, alpha, labels = rows
    classes, gap = theta.shape[1], 0.0
    scores, t, p = np.empty(classes), np.empty(classes), np.empty(classes)
    old, move = np.empty(classes), np.empty(classes)
    for position, i in enumerate(order):
        fetch_ahead(X, order, position)
        for k in range(classes):
            scores[k] = theta[-1, k] - lean[i] * theta[-2, k]
            old[k] = (k == labels[i]) - alpha[i, k] / cost[i]
        for entry in range(span(X, i, 0), span(X, i, 1)):
            j, x = column(X, i, entry), value(X, i, entry)
            for k in range(classes):
                scores[k] += x * theta[j, k]
        curve, longest = cost[i] * curves[i], np.inf
        for k in range(classes):
            t[k] = scores[k]
        for attempt in range(12):  # Newton's method; the Jacobian is diagonal plus rank one
            top, total = t.max(), 0.0
            for k in range(classes):
                p[k] = exp(t[k] - top)
                total += p[k]
            for k in range(classes):
                p[k] /= total
                gap += cost[i] * (p[k] - old[k]) ** 2 / (p[k] + old[k] + 1e-300) * (not attempt)
            if longest < 0.2:
                break
            mean = mass = longest = 0.0
            for k in range(classes):
                move[k] = (scores[k] - t[k] - curve * (p[k] - old[k])) / (1 + curve * p[k])
                mean += p[k] * move[k]
                mass += p[k] / (1 + curve * p[k])
            for k in range(classes):
                move[k] += curve * p[k] / (1 + curve * p[k]) * mean / mass
                longest = max(longest, abs(move[k]))
            for k in range(classes):
                t[k] += move[k] * min(1.0, 2 / (longest + 1e-300))
        for k in range(classes):
            move[k] = echo * cost[i] * (old[k] - p[k])
            alpha[i, k] += cost[i] * (old[k] - p[k])
            theta[-2, k] += move[k]
            theta[-1, k] += (stiffness - lean[i]) * move[k]
        for entry in range(span(X, i, 0), span(X, i, 1)):
            j, x = column(X, i, entry), value(X, i, entry)
            for k in range(classes):
                theta[j, k] += x * move[k]
    return gap
