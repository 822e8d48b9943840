"""A start from Fisher's linear discriminant, which is the optimum for normal classes.

Other data make it too confident, so its scores are scaled by the best factor for a sample of rows.
"""

import numpy as np
from scipy.optimize import minimize_scalar

from dualgap.problems.losses.softmax import own_class
from dualgap.problems.penalties.base import by_column
from dualgap.problems.support.arrays import Array
from dualgap.solvers.core.sampling import draw
from dualgap.solvers.many_classes import kronecker
from dualgap.solvers.many_classes.objective import SoftmaxObjective
from dualgap.solvers.smooth.objective import dot

_SAMPLE = 1000  # rows, to fit one number


def start_pays(objective: SoftmaxObjective, memory_mb: float) -> bool:
    """It saves up to three passes."""
    cheap = kronecker.cost(objective) < 2 * objective.pass_cost
    return cheap and kronecker.memory(objective) <= 1e6 * memory_mb


def discriminant(objective: SoftmaxObjective) -> Array:
    data, cost = objective.data, objective.problem.cost
    totals = np.bincount(data.y, cost, objective.classes)
    laplacian = np.diag(totals) - np.outer(totals, totals / totals.sum())
    own = np.zeros((objective.classes, data.n), objective.precision).T
    own[own_class(data.y)] = cost / 2  # each row then has curvature for its own class alone
    factor = kronecker.Kronecker(objective, laplacian, own)
    objective.spent += kronecker.cost(objective)

    means, mean = factor.means.T, totals @ factor.means / totals.sum()
    step = factor.solve(np.vstack([totals * (means - mean[:, None]), 0 * totals]))
    step[-1] = (step[-1] - mean @ step[:-1]) / 2
    step[-1] -= step[-1].mean()

    null, (index, inflation) = objective.null_model(), draw(cost, _SAMPLE)
    scores = data.rows.take(index) @ step[:-1] + step[-1]
    penalty = dot(step[:-1], by_column(objective.ridge, step[:-1]) * step[:-1]) / 2

    def value(log_factor: float) -> float:
        factor = np.exp(log_factor)
        losses = objective.problem.loss.value(data.y[index], null[-1] + factor * scores)
        return float(cost[index] * inflation @ losses + factor**2 * penalty)

    best = minimize_scalar(value, bounds=(-6, 1), options={"xatol": 0.1})
    return np.asarray(null + np.exp(best.x) * step)
