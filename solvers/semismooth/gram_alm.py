"""Finishes a loose SVM answer on the Gram matrix of the rows near the margin. NumPy only.

With β = αy, the dual maximises yᵀβ − ½βᵀKβ over a box with Σβ = 0. Proximal steps of length σ
make it strictly concave, so repeated rows and low rank do no harm. Each is solved by semismooth
Newton steps on the free block, K_JJ + I/σ, which move many rows at once.
"""

import math

import numpy as np
from scipy.linalg import lapack

from dualgap.problems.certificate.judge import Point, Verdict
from dualgap.problems.formulations.hinge import HingeProblem
from dualgap.problems.support.arrays import Array, smallest
from dualgap.solvers.core.piecewise import piecewise_root
from dualgap.solvers.core.run import Run

MOST_ROWS = 4000


def polish(problem: HingeProblem, run: Run, verdict: Verdict) -> None:
    """Free the rows whose α or margin is in doubt, solve for them exactly, and check the rest."""
    run.enter("polish")
    y, cost, (low, high) = problem.data.y, problem.cost, problem.signed_box()
    chosen, previous = np.zeros(len(y), dtype=bool), -math.inf
    for _ in range(8):
        alpha, shortfall = verdict.alpha, 1 - verdict.margins
        settled = ((alpha == 0) & (shortfall < 0)) | ((alpha == cost) & (shortfall > 0))
        doubt = np.where(cost > 0, np.abs(shortfall) * (settled & ~chosen), np.inf)
        wanted = max(2 * int(np.count_nonzero(doubt == 0)), 300)
        chosen = smallest(doubt, min(wanted, MOST_ROWS)) & (cost > 0)
        index, beta = np.flatnonzero(chosen), alpha * y
        slopes = y - problem.space.times(beta)
        beta[index] = maximise(
            problem.space.gram(index), slopes[index], beta[index], low[index], high[index],
            problem.data.fit_intercept, run,
        )  # fmt: skip
        verdict = run.offer(Point(alpha=beta * y))
        if run.certified or run.seconds_left <= 0:
            return
        if chosen.all() or not verdict.certificate.dual > previous:
            return
        previous = verdict.certificate.dual


def maximise(
    K: Array, slopes: Array, beta: Array, low: Array, high: Array, balance: bool, run: Run
) -> Array:
    """The best β in the box with the same sum, given the dual's gradient at `beta`."""
    size = max(float(K.diagonal().max()), 1e-300)
    free = (low < beta) & (beta < high)
    b = float(np.median(slopes[free] if free.any() else slopes)) * balance
    residual, total = slopes - b, beta.sum()  # y − f
    model = beta.copy()  # the β that f is made from, which may leave the box
    sigma, settled = 10 / size, 0
    for _ in range(40):
        centre, steps = beta, 0
        u = centre + sigma * residual
        pattern = np.zeros(len(u))
        while steps < 200 and run.seconds_left > 0:
            beta = np.clip(u, low, high)
            before, pattern = pattern, np.sign(u - beta)
            if steps and np.array_equal(before, pattern):
                break
            move, shift = _newton_step(
                K, beta - model, pattern == 0, sigma, balance, beta.sum() - total
            )
            bend = K @ move
            change = bend + shift
            slope = float((model - beta) @ bend - shift * (beta.sum() - total))
            if not slope < 0:
                break
            length = _line_search(u, beta, low, high, sigma, change, slope, float(move @ bend))
            model += length * move
            residual -= length * change
            u -= length * sigma * change
            steps += 1
        beta = np.clip(u, low, high)
        violation = np.abs(beta - centre).max() / sigma
        settled += violation < 1e-3 * run.tol or sigma * size >= 1e13
        if settled >= 2 or run.seconds_left <= 0 or not np.isfinite(violation):
            break
        sigma = min(sigma * (30 if steps <= 3 else 5), 1e13 / size)
    return beta


def _newton_step(
    K: Array, error: Array, free: Array, sigma: float, balance: bool, excess: float
) -> tuple[Array, float]:
    """The change in the model's β and b that would make it agree with the clipped β."""
    index = np.flatnonzero(free)
    if not len(index):
        return error, balance * excess / sigma
    rows = K[index]
    block = rows[:, index]
    block[np.diag_indices(len(index))] += 1 / sigma
    right = np.column_stack([-(rows @ error), np.ones(len(index))])
    _, solved, failed = lapack.dposv(block, right, lower=True)
    if failed:  # rounding made K slightly indefinite
        solved = np.linalg.lstsq(block, right)[0]
    shift = (solved[:, 0].sum() + excess) / solved[:, 1].sum() if balance else 0.0
    error[index] += solved[:, 0] - shift * solved[:, 1]
    return error, float(shift)


def _line_search(
    u: Array, beta: Array, low: Array, high: Array,
    sigma: float, change: Array, slope: float, curve: float,
) -> float:  # fmt: skip
    """The exact minimiser along the step."""

    def derivative(length: float) -> float:
        moved = np.minimum(np.maximum(u - length * sigma * change, low), high)
        return slope + length * curve - float((moved - beta) @ change)

    kinks = np.concatenate([u - low, u - high]) / np.tile(sigma * change, 2)
    return piecewise_root(derivative, np.append(kinks[kinks > 0], 0.0))
