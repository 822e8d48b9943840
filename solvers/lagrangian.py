"""A second-order method for linear SVMs: an augmented Lagrangian with semismooth Newton steps.

Each round takes a proximal step of length σ on the dual (Rockafellar, 1976), which in the primal
minimises a hinge whose corner is rounded over a band of width C/σ. As σ grows the band narrows,
rounds converge superlinearly, and rows far from the band drop out of the work.
"""

import math

import numpy as np

from ..problems.arrays import Array
from ..problems.certificate import Point
from ..problems.compiled_rows import pack
from ..problems.hinge import HingeProblem
from . import costs
from .lagrangian_steps import choose_active, measure, minimise
from .run import Run

_SLICE = 2e8  # nanoseconds of compiled work between looks at the clock and at Ctrl-C


def lagrangian(
    problem: HingeProblem, run: Run, start: Point | None, tol: float, level: float | None = None
) -> tuple[Point, bool]:
    """A point, and whether its own estimate of the gap reached `tol`.

    `level` is the size of a typical α per unit weight, for a start that has no α.
    """
    data, cost = problem.data, problem.cost
    y, n, width = data.y, data.n, data.d + 1
    weights = (cost > 0).astype(np.float64) if problem.hard else data.weights
    matrix = data.rows.resident()
    X = pack(data.rows.take(np.arange(n)) if matrix is None else matrix)

    theta, alpha, margins, moved = np.zeros(width), np.zeros(n), np.zeros(n), np.zeros(n)
    if start is None or start.coef is None:
        size = float(data.columns.size @ data.columns.size) + 1e-300
        centre, sigma = np.zeros(n), min(problem.C / 2, 300 / size / weights.mean(), 1e100)
    else:
        theta = data.to_local(start.coef, start.intercept or 0.0)
        measure(X, y, cost, alpha, theta, margins, moved)
        centre, sigma = _resume(problem, weights, margins, start.alpha, level)

    pull, slack = np.zeros(width), math.inf
    through_blas = data.d >= 20 and 6 * data.rows.entries > n * data.d
    counted, buffer = np.zeros(n, dtype=bool), np.empty((128 * through_blas, width))
    hessian = np.zeros((width, width)), counted, np.empty((width, width)), buffer
    step_cost = costs.one_pass(data.rows) + costs.cholesky(width)
    gap, best, stalled, primal, fresh = 1.0, math.inf, 0, 0.0, False

    while True:
        exact = gap < 30 * tol and tol < 1e-4  # then w = Σ αyx must hold to rounding
        if exact and not fresh:
            pull = np.append(data.rows.transposed_times(alpha * y), alpha @ y)
        fresh = exact and not stalled
        enough = 0.0 if exact else max(0.01 * min(gap, 0.1) * primal, 1e-300)
        active, u = choose_active(
            weights, cost, centre, alpha, counted, margins, moved, sigma, slack
        )
        taken, done = 0, False
        while not (done or run.spent or taken > 100 + 10 * width):
            most = min(int(_SLICE / step_cost) + 1, run.iterations_left, 100)
            steps, done = minimise(
                X, (y, weights, cost), active, u, alpha, theta, pull, hessian,
                sigma, data.fit_intercept, enough, most,
            )  # fmt: skip
            taken += steps
            run.advance(steps)

        loss, credit, least = measure(X, y, cost, alpha, theta, margins, moved)
        norm2 = float(theta[:-1] @ theta[:-1])
        primal = norm2 / 2 + loss if loss < math.inf else math.inf
        dual = norm2 / 2 + credit
        if least > 0:  # the certificate may rescale the model
            primal = min(primal, norm2 / 2 / least**2)
        gap = abs(1 - dual / primal) if primal > 0 else 1.0
        run.advance(0, gap)
        converged = gap <= tol / 2 and (exact or tol >= 1e-4)
        stalled = (
            0 if gap < 0.7 * best else stalled + (gap < 0.5 or sigma >= problem.C or problem.hard)
        )
        best = min(best, gap)
        if converged or run.spent or stalled > 14 or not math.isfinite(norm2):
            return Point(*data.from_local(theta), alpha), converged

        primal = primal if primal < math.inf else abs(dual)
        slack = math.sqrt(moved @ moved / n)
        centre = alpha.copy()
        if gap > tol / 2:
            sigma *= 10 if taken <= 3 else 5 if taken <= 6 else 3


def typical_multiplier(problem: HingeProblem, alpha: Array) -> float:
    """The mean α per unit weight, over the support vectors."""
    support = alpha > 0
    mass = np.count_nonzero(support) if problem.hard else problem.data.weights @ support
    return float(alpha.sum() / mass) if mass else min(problem.C, 1.0)


def _resume(
    problem: HingeProblem, weights: Array, margins: Array, alpha: Array | None, level: float | None
) -> tuple[Array, float]:
    """A centre, and a σ whose band holds enough rows to absorb the start's error."""
    n, d = problem.data.n, problem.data.d
    if alpha is None:
        level = min(problem.C, 1.0) if level is None else level
        centre = weights * (level / 2 if level > problem.C / 2 else 0.0)
        rank = min(
            n // 2,
            int(
                1.5
                * math.sqrt(
                    problem.data.weights.sum() / weights.min(initial=1, where=weights > 0) * d
                )
            ),
        )
    else:
        centre = np.clip(alpha, 0, problem.cost)
        level, rank = typical_multiplier(problem, centre), min(3 * d + 10, n // 2)
    band = float(np.partition(np.abs(margins - 1), rank)[rank])
    return centre, level / min(max(2 * band, 1e-3), 2.0)
