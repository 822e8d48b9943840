"""A preconditioner for any number of classes: (class Laplacian) ⊗ (covariance) + ridge.

This is the Kronecker factorisation of Martens and Grosse (2015), with two changes of our own. Each
class measures the rows from its own curvature-weighted mean, which keeps the direction in which
the classes' Hessians differ most. And the Laplacian's eigenvalues are rounded to a few levels,
each with a Cholesky factor, as all of those cost less than one eigendecomposition in d.
"""

import math
from functools import partial

import numpy as np
from scipy.linalg import cho_solve, eigh, solve_triangular

from dualgap.problems.data.rows import Rows, join, rows_of, total
from dualgap.problems.data.slabs import sum_over_slabs
from dualgap.problems.support.arrays import Array, Matrix
from dualgap.problems.support.threads import parallel_map
from dualgap.solvers.core import costs
from dualgap.solvers.core.sampling import draw
from dualgap.solvers.many_classes import curvature
from dualgap.solvers.many_classes.objective import SoftmaxObjective

ROWS_PER_COLUMN = 10
_LEVEL_RATIO = 1.6  # of the eigenvalues that share a factor
_MOST_LEVELS = 6
_PROBES = 16  # random directions that estimate a row's leverage, to about a third
_GOLDEN = (math.sqrt(5) - 1) / 2


def cost(objective: SoftmaxObjective) -> float:
    rows, K = objective.rows, objective.classes
    gram = min(rows.n, ROWS_PER_COLUMN * rows.d) * curvature.row_cost(rows.d)
    laplacian = rows.n * K * (2 + K / 200) + K**3 / 6
    return gram + 3 * costs.cholesky(rows.d) + laplacian + objective.pass_cost + 10 * costs.CALL


def memory(objective: SoftmaxObjective) -> float:
    """In bytes, at its peak."""
    levels = min(_MOST_LEVELS, objective.classes - 1)
    return (levels * np.dtype(objective.precision).itemsize + 24.0) * objective.data.d**2


class Kronecker:
    def __init__(self, objective: SoftmaxObjective, laplacian: Array, beta: Array) -> None:
        self._objective, data = objective, objective.data
        values, vectors = eigh(laplacian, driver="evd")
        # The first is the direction that moves all classes alike, and changes no probability.
        self._values, self._vectors = np.maximum(values[1:], 1e-12 * values[-1]), vectors[:, 1:]
        self.means, h = _class_means(objective, beta)
        covariance = self._covariance(beta, h)

        heights = np.log(self._values[-1] / self._values)
        spacing = max(math.log(_LEVEL_RATIO), 1.001 * heights[0] / _MOST_LEVELS)
        levels = heights // spacing
        self._members = [np.flatnonzero(levels == level) for level in np.unique(levels)]
        ridge = np.broadcast_to(objective.ridge, data.d)

        def factor(members: Array) -> Array:
            value = math.exp(np.log(self._values[members]).mean())
            return curvature.cholesky_factor(covariance, value, ridge)

        self._factors = parallel_map(factor, self._members)

    def _covariance(self, beta: Array, h: Array) -> Array:
        """Of the rows about the means of their classes, with a class drawn for each by curvature."""
        objective, rows = self._objective, self._objective.rows
        index, inflation = draw(h, min(ROWS_PER_COLUMN * rows.d, rows.most_gathered))
        shares = curvature.class_curvatures(beta[index], objective.problem.cost[index]).cumsum(0)
        which = (shares[:-1] < shares[-1] * (np.arange(len(index)) * _GOLDEN % 1)).sum(axis=0)
        weights = h[index] * inflation / h.sum()
        if not rows.local:
            rows, index = rows_of(rows.take(index)), np.arange(len(index))
        sample = curvature.Sample(index, weights, self.means, which)
        halves = [sample.part(slice(first, None, 2)) for first in range(2)]
        gram = partial(curvature.sampled_gram, rows, precision=objective.precision)
        return total(parallel_map(gram, halves))

    def solve(self, gradient: Array) -> Array:
        means, vectors, step = self.means.T, self._vectors, np.zeros_like(gradient)
        precision = self._factors[0].dtype
        basis = vectors.astype(precision)
        modes = basis.T @ (gradient[:-1] - means * gradient[-1]).astype(precision).T
        for members, factor in zip(self._members, self._factors, strict=True):
            modes[members] = cho_solve((factor.T, False), modes[members].T, check_finite=False).T
        step[:-1] = modes.T @ basis.T
        if self._objective.data.fit_intercept:
            step[-1] = vectors @ (gradient[-1] @ vectors / self._values)
            step[-1] -= np.einsum("jk,jk->k", means, step[:-1])
        return np.asarray(step - step.mean(axis=1, keepdims=True))

    def leverage(self) -> Array:
        """About xᵀG⁻¹x for each centred row, by a random projection (Drineas and others, 2012)."""
        objective, factor = self._objective, self._factors[0]
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(factor), _PROBES))
        probes = solve_triangular(factor, signs, trans="T", lower=True, check_finite=False)
        task = partial(_lengths, probes.astype(factor.dtype), objective.centre @ probes)
        lengths = join(objective.rows.visit(task))
        return np.asarray(lengths / (lengths.mean() + 1e-300) + 0.1)  # every row bears on b


def _lengths(probes: Array, origin: Array, rows: Rows) -> Array:
    lengths = np.empty(rows.n)

    def task(X: Matrix, cut: slice) -> tuple[()]:
        lengths[cut] = np.square(X @ probes - origin).sum(axis=1)
        return ()

    sum_over_slabs(rows, task, 1)
    return lengths


def _class_means(objective: SoftmaxObjective, beta: Array) -> tuple[Array, Array]:
    """Each class's mean row under the weights c p(1 − p), and each row's sum of those weights."""
    parts = objective.rows.visit(_weighted_sums, beta, objective.problem.cost)
    sums, masses, h = zip(*parts, strict=True)
    means = total(sums) / (total(masses)[:, None] + 1e-300)
    return means * objective.data.fit_intercept, join(h) + 1e-300


def _weighted_sums(rows: Rows, beta: Array, cost: Array) -> tuple[Array, Array, Array]:
    h = np.empty(rows.n)

    def task(X: Matrix, cut: slice) -> tuple[Array, Array]:
        weights = curvature.class_curvatures(beta[cut], cost[cut])
        h[cut] = weights.sum(axis=0)
        return np.asarray(weights @ X, np.float64), weights.sum(axis=1).astype(np.float64)

    sums, masses = sum_over_slabs(rows, task, beta.shape[1] * rows.d)
    return sums, masses, h
