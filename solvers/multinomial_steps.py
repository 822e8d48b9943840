"""The compiled loops for many classes. α = c(Y − P) has a column for each."""

import numpy as np

from dualgap.problems import compiled_elementary  # noqa: F401  (supplies exp and log)
from dualgap.problems.arrays import Array
from dualgap.problems.compiled_rows import Packed, column, span, value
from dualgap.problems.elementary import exp, log1p
from dualgap.problems.jit import compiled
from dualgap.solvers.coordinate_steps import Rowwise, fetch_ahead


@compiled
def softmax_terms(
    scores: Array, b: Array, labels: Array, cost: Array
) -> tuple[float, Array, Array]:
    """The loss of `scores + b`, Σα and α, which overwrites `scores`."""
    n, classes = scores.shape
    loss, balance, flat = 0.0, np.zeros(classes), scores.reshape(-1)
    for i in range(n):
        line, top = scores[i], -np.inf
        for k in range(classes):
            line[k] += b[k]
            top = max(top, line[k])
        for k in range(classes):
            line[k] -= top
        loss -= cost[i] * line[labels[i]]
    for position in range(len(flat)):
        flat[position] = exp(flat[position])
    for i in range(n):
        line, others = scores[i], 0.0
        own, line[labels[i]] = line[labels[i]], 0.0
        for k in range(classes):
            others += line[k]
        loss += cost[i] * log1p(others if own == 1 else others + own - 1)
        line[labels[i]] = -others
        factor = -cost[i] / (others + own)
        for k in range(classes):
            line[k] *= factor
            balance[k] += line[k]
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
