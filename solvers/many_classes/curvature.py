"""The parts from which preconditioners are built.

The loss's Hessian is Σ c (diag p − ppᵀ) ⊗ zzᵀ, with z = (x, 1). Each preconditioner keeps the first
factor as its sum over the rows, and the second as Gram matrices of weighted samples.
"""

from typing import Any, NamedTuple

import numpy as np

from dualgap.problems.data.rows import Rows, total
from dualgap.problems.support.arrays import Array, Matrix, dense
from dualgap.problems.support.threads import parallel_map
from dualgap.solvers.many_classes.objective import SoftmaxObjective

_LEAST_PROBABILITY = 1e-15  # products of smaller ones would be subnormal in float32
_GATHERED_ROWS = 512  # at a time, for a Gram matrix
_TASKS = 4


def probabilities(beta: Array, labels: Array, cost: Array) -> Array:
    """P from β = c(Y − P), with a line for each class."""
    P = np.multiply(beta.T, -np.divide(1, cost + (cost == 0), dtype=beta.dtype), order="C")
    P[labels, np.arange(len(labels))] += 1
    return np.asarray(np.maximum(P, _LEAST_PROBABILITY, out=P))


def class_curvatures(beta: Array, cost: Array) -> Array:
    """c p(1 − p), with a line for each class. The floor keeps rows far on the wrong side."""
    size = np.abs(beta.T, order="C")
    rest = size * -np.divide(1 - 1e-6, cost + (cost == 0), dtype=beta.dtype)
    rest += 1
    size *= rest
    return np.asarray(size)


def class_laplacian(objective: SoftmaxObjective, beta: Array) -> Array:
    """Σ c (diag p − ppᵀ): the Laplacian of a graph that joins the classes which are confused."""
    labels, cost = objective.data.y, objective.problem.cost
    height = max(1024, (1 << 17) // objective.classes)

    def share(first: int) -> Array:
        products = np.zeros((objective.classes, objective.classes))
        for start in range(first * height, len(cost), _TASKS * height):
            cut = slice(start, start + height)
            P = probabilities(beta[cut], labels[cut], cost[cut])
            P *= np.sqrt(cost[cut], dtype=P.dtype)
            products += P @ P.T
        return products

    laplacian = -total(parallel_map(share, range(min(_TASKS, -(-len(cost) // height)))))
    np.fill_diagonal(laplacian, 0)
    np.fill_diagonal(laplacian, -laplacian.sum(axis=1))  # p − p² would cancel
    return laplacian


class Sample(NamedTuple):
    """Rows, their weights, and for each the line of `centres` that is taken from it."""

    chosen: Array
    weights: Array
    centres: Array
    which: Array

    def part(self, cut: slice) -> "Sample":
        return Sample(self.chosen[cut], self.weights[cut], self.centres, self.which[cut])


def sampled_gram(rows: Rows, sample: Sample, precision: type[Any]) -> Array:
    """The lower triangle of Σ weight·zzᵀ for z = (x − centre, 1), from rows on this machine."""
    from dualgap.solvers.core.lapack_jit import add_gram
    from dualgap.solvers.many_classes.objective_jit import gather

    X: Matrix = rows.resident()
    width = rows.d + 1
    direct = X is not None and not rows.sparse and X.flags.c_contiguous
    gram, tile = np.zeros((width, width), precision), np.empty((_GATHERED_ROWS, width), precision)
    centres = sample.centres.astype(precision, "C")
    for start in range(0, len(sample.chosen), _GATHERED_ROWS):
        index, weights, _, which = sample.part(slice(start, start + _GATHERED_ROWS))
        if not direct:
            X, index = dense(rows.take(index)), np.arange(len(index))
        gather(X, index, centres, which, np.sqrt(weights).astype(precision), tile)
        add_gram(tile, len(index), 1.0, gram)
    return gram


def cholesky_factor(gram: Array, scale: float, ridge: Array) -> Array:
    """The lower factor of scale·gram + diag(ridge), damped until it exists, in gram's precision.

    It covers the first `len(ridge)` columns. Above the diagonal it is zero if `gram` is.
    """
    from dualgap.solvers.core.lapack_jit import cholesky

    width, damping = len(ridge), 4 * float(np.finfo(gram.dtype).eps)
    while True:
        matrix = np.multiply(gram[:width, :width], scale, dtype=np.float64)
        diagonal = np.einsum("jj->j", matrix)
        diagonal += ridge + damping * diagonal
        diagonal[diagonal <= 0] = 1  # an empty column with no penalty, whose gradient is zero
        if cholesky(matrix) or damping > 1:
            return matrix.astype(gram.dtype, copy=False)
        damping *= 30


def row_cost(d: int) -> float:
    """Of one row of a float32 `sampled_gram`, as in `costs`."""
    return 30 + 0.5 * d + 0.0055 * d**2
