"""A start for the linear one-class SVM, which is often the answer.

Its dual seeks the point of a reduced convex hull that is nearest the origin. Where the hull is far
from the origin, a few steps of Frank and Wolfe (1956) find it. Each costs a pass and a quantile.
"""

import numpy as np

from dualgap.problems.losses.base import weighted_quantiles
from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.problems.support import buffers
from dualgap.solvers.core.run import Run

_SLOWEST = 0.4  # the largest ratio of successive gaps at which these steps beat Newton's


def nearest_point(problem: Problem, run: Run, tol: float) -> tuple[Point, float]:
    """Steps while they pay. Returns the point and its relative gap."""
    rows, cost, total = problem.data.rows, problem.cost, problem.balance
    beta = cost * (total / cost.sum())
    w, gap = rows.transposed_times(beta), np.inf
    vertex = buffers.empty(rows.n)
    while True:
        scores = rows.times(w)
        vertex[:] = scores
        threshold = weighted_quantiles(vertex, cost, total)[0]
        np.multiply(cost, scores < threshold, out=vertex)
        ties = np.flatnonzero(scores == threshold)
        vertex[ties] = cost[ties] * ((total - vertex.sum()) / cost[ties].sum())
        step = rows.transposed_times(vertex) - w
        descent, previous = -float(w @ step), gap
        gap = 2 * descent / float(w @ w) if descent > 0 else 0.0
        if gap <= tol or not gap < _SLOWEST * previous or run.spent:
            return Point(w, -threshold, beta), gap
        length = min(descent / float(step @ step), 1.0)
        w = w + length * step
        beta *= 1 - length
        vertex *= length
        beta += vertex
        run.advance(1)
