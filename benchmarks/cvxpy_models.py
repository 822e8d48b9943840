"""Each model as CVXPY's users write it. Every spelling of a task has the same minimiser."""

from typing import Any

import numpy as np

from dualgap.benchmarks.tasks import EPSILON, Task, inequalities
from dualgap.problems.support.arrays import Array

# Besides the plain one.
SPELLINGS = {
    "logistic": ("likelihood", "folded labels", "cones"),
    "logistic+l1": ("log-sum-exp",),
    "soft": ("slack", "two matrices"),
}


def written(task: Task, X: Any, y: Array) -> tuple[Any, Any, Any]:
    """The `cvxpy.Problem`, and its w and b."""
    import cvxpy as cp

    n, d = X.shape
    limits: list[Any] = []
    if task.base == "multinomial":
        Y = np.eye(y.max() + 1)[y]
        w, b = cp.Variable((d, Y.shape[1])), cp.Variable(Y.shape[1])
        f = X @ w + np.ones((n, 1)) @ b[None, :]
        loss = cp.sum(cp.log_sum_exp(f, axis=1) - cp.sum(cp.multiply(Y, f), axis=1))
    else:
        w, b = cp.Variable(d), cp.Variable()
        loss, limits = _loss(task, X, y, w, b)
    penalty = cp.norm1(w) if task.penalty else cp.sum_squares(w) / 2
    if task.mode == "constrained":
        A, h = inequalities(d)
        limits.append(A @ w <= h)
    return cp.Problem(cp.Minimize(penalty + task.C * loss), limits), w, b


def _loss(task: Task, X: Any, y: Array, w: Any, b: Any) -> tuple[Any, list[Any]]:
    """The sum over the rows, and the constraints that it needs. Labels are 0 or 1."""
    import cvxpy as cp

    n, f = len(y), X @ w + b
    margins = cp.multiply(2.0 * y - 1, f)
    # For HiGHS, CVXPY 1.10 derives false bounds on `pos`.
    match task.spelling or ("slack" if task.model == "soft+l1" else task.base):
        case "logistic":
            return cp.sum(cp.logistic(-margins)), []
        case "likelihood":
            return cp.sum(cp.logistic(f) - cp.multiply(y, f)), []
        case "folded labels":
            return cp.sum(cp.logistic(f)) - y @ X @ w - y.sum() * b, []
        case "log-sum-exp":
            return cp.sum(cp.log_sum_exp(cp.vstack([np.zeros(n), f]), axis=0)) - y @ f, []
        case "cones":
            t, p, q = (cp.Variable(n) for _ in range(3))
            cones = cp.ExpCone(-margins - t, np.ones(n), p), cp.ExpCone(-t, np.ones(n), q)
            return cp.sum(t), [*cones, p + q <= 1]
        case "soft":
            return cp.sum(cp.pos(1 - margins)), []
        case "slack":
            xi = cp.Variable(n, nonneg=True)
            return cp.sum(xi), [margins >= 1 - xi]
        case "two matrices":
            above, below = X[y == 1], X[y == 0]
            u, v = (cp.Variable(rows.shape[0], nonneg=True) for rows in (above, below))
            return cp.sum(u) + cp.sum(v), [above @ w + b >= 1 - u, below @ w + b <= v - 1]
        case "squared":
            return cp.sum(cp.square(cp.pos(1 - margins))), []
        case "linear-svr":
            return cp.sum(cp.pos(cp.abs(f - y) - EPSILON)), []
    raise ValueError(f"There is no CVXPY model of {task}.")
