"""Logistic regression with no penalty: full precision, dependent columns and separation."""

import math
from dataclasses import replace

import numpy as np
from scipy.linalg import null_space

from dualgap.problems.points import Point
from dualgap.problems.data.dataset import Dataset
from dualgap.problems.data.factor import MOST_COLUMNS, Factor
from dualgap.problems.formulations.logistic import Logistic
from dualgap.problems.spaces.linear import LinearSpace
from dualgap.problems.support.arrays import Array
from dualgap.solvers.core.run import Run
from dualgap.solvers.smooth.descent import Descent
from dualgap.solvers.smooth.newton import begin


def maximum_likelihood(problem: Logistic, run: Run, start: Point | None) -> None:
    run.enter("newton")
    data, descent = problem.data, begin(problem, run, start)
    for _ in range(3):
        theta = _converge(descent, run)
        if descent.factor is None or descent.factor.deficient:
            theta = least_norm(data, theta)
        verdict = run.offer(Point(*data.from_local(theta)))
        if verdict.witness is not None:
            direction = data.to_local(verdict.witness[:-1], verdict.witness[-1])
            run.offer(Point(*data.from_local(_to_the_limit(problem, run, theta, direction))))
        if run.finished:
            return
        descent.make_exact()


def _converge(descent: Descent, run: Run) -> Array:
    """Iterate to full precision, or for a few steps past `tol` where convergence is only linear."""
    cost = descent.problem.cost
    all_correct, extra = 0.69 * cost[cost > 0].min(), 0  # one wrong row costs more
    for count, _ in enumerate(descent):
        value = descent.state.value
        extra += descent.decrement < 0.1 * min(run.tol, 1e-6) * value
        if descent.decrement < descent.last_decrement * value:
            return np.asarray(descent.state.theta + descent.step)
        if extra > 10 or value < all_correct or run.spent or count >= 2000:
            break
        run.advance(1, descent.decrement / value)
    return descent.state.theta


def _to_the_limit(problem: Logistic, run: Run, theta: Array, direction: Array) -> Array:
    """Fit the inseparable rows alone, then go along `direction` until the rest cost nothing."""
    data = problem.data
    gain = data.margins(direction)
    noise = 1e-12 * (data.columns.size @ np.abs(direction[:-1]) + abs(direction[-1]))
    separated = (gain > noise) & (data.weights > 0)
    if (rest := data.weights * ~separated).any():
        core = problem.on(LinearSpace(replace(data, weights=rest)))
        theta = _converge(Descent(core, theta), run)
    needed = math.log(max(data.weights @ separated, 1) / (1e-3 * run.tol))
    length = ((needed - data.margins(theta))[separated] / gain[separated]).max(initial=0)
    return np.asarray(theta + length * direction)


def least_norm(data: Dataset, theta: Array) -> Array:
    """Of all θ with the same scores, the one with the shortest w in standardised columns."""
    if data.d > min(max(data.n, 500), MOST_COLUMNS):
        return theta
    share = data.weights / data.weights.sum()
    factor = Factor(data.rows, share, 0.0, data.fit_intercept)
    if not factor.deficient:
        return theta
    free = np.zeros((data.d + 1, factor.width - factor.rank))
    free[: factor.width] = null_space(factor.row_space) / factor.scale[:, None]
    mean = data.rows.transposed_times(share) * data.fit_intercept
    spread = np.sqrt(np.maximum(factor.scale[: data.d] ** 2 - mean**2, 1e-8 * mean**2))
    move = np.linalg.lstsq(spread[:, None] * free[:-1], -spread * theta[:-1])[0]
    return np.asarray(theta + free @ move)
