"""The Hessian of the multinomial loss."""

from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import lapack

from dualgap.problems.data.factor import with_ones
from dualgap.problems.data.rows import Rows, total
from dualgap.problems.data.slabs import slab
from dualgap.problems.support.arrays import Array, Matrix
from dualgap.problems.support.threads import parallel_map

NEGLIGIBLE = 1e-12  # products of smaller probabilities would be subnormal in float32
_BLOCK_ROWS = 1024  # two threads take alternate blocks


def complements(P: Array) -> Array:
    """1 − p, as the sum of the other classes' probabilities, which keeps its digits near p = 1."""
    return np.asarray(P @ (1 - np.eye(P.shape[1])))


class Hessian:
    """A factor of I ⊗ diag(ridge) + Σ weight·(diag p − ppᵀ) ⊗ zzᵀ, with z = (x, 1).

    `ridge` is one number, or one for each column. The factor is damped until it exists, so it
    serves for steps, and says nothing about rank.
    """

    def __init__(
        self,
        rows: Rows,
        P: Array,
        weights: Array,
        ridge: float | Array,
        fit_intercept: bool,
        precision: type[Any] = np.float64,
    ) -> None:
        K, width = P.shape[1], rows.d + fit_intercept
        H, size = hessian_blocks(rows, P, weights, width, precision), K * width
        diagonal = np.einsum("kjkj->kj", H)
        diagonal[:, : rows.d] += ridge
        # Adding one vector to every class changes no probability, so give that some curvature.
        np.einsum("kjlj->klj", H)[...] += diagonal.min(axis=0) / K
        H, self._shape = H.reshape(size, size), (K, width)
        damping = 10 * np.finfo(precision).eps
        while True:
            damped = H + np.diag(damping * H.diagonal() + 1e-200)
            self._lower, failed = lapack.dpotrf(damped, lower=True, overwrite_a=True, clean=False)
            if not failed or damping > 1:
                break
            damping *= 30

    def solve(self, gradient: Array) -> Array:
        step, width = np.zeros_like(gradient), self._shape[1]
        flat = lapack.dpotrs(self._lower, gradient[:width].T.ravel(), lower=True)[0]
        step[:width] = flat.reshape(self._shape).T
        return np.asarray(step - step.mean(axis=1, keepdims=True))


def hessian_blocks(rows: Rows, P: Array, weights: Array, width: int, precision: type[Any]) -> Array:
    """Σ weight·(diag p − ppᵀ) ⊗ zzᵀ, indexed by class, column, class and column."""
    return total(rows.visit(partial(_chunk_hessian, width, precision), P, weights))


def _chunk_hessian(width: int, precision: type[Any], rows: Rows, P: Array, weights: Array) -> Array:
    K = P.shape[1]

    def share(first: int) -> Array:
        H = np.zeros((K, width, K, width))
        for start in range(first * _BLOCK_ROWS, rows.n, 2 * _BLOCK_ROWS):
            cut = slice(start, min(start + _BLOCK_ROWS, rows.n))
            H += _block_hessian(slab(rows, cut), P[cut], weights[cut], width, precision)
        return H

    return total(parallel_map(share, range(2 if rows.n > _BLOCK_ROWS else 1)))


def _block_hessian(X: Matrix, P: Array, weights: Array, width: int, precision: type[Any]) -> Array:
    n, K = P.shape
    # Everything is transposed, so that the products run along the rows.
    Z = (with_ones(X, width).T * np.sqrt(weights)).astype(precision, "C")
    P = (P * (P > NEGLIGIBLE)).T
    spread = (P.astype(precision, "C")[:, None] * Z).reshape(-1, n)
    H = -(spread @ spread.T).reshape(K, width, K, width)
    # The diagonal blocks are formed from p(1 − p) itself, which would cancel if left to the sum.
    own = ((P * complements(P.T).T).astype(precision, "C")[:, None] * Z).reshape(-1, n)
    np.einsum("kjkl->kjl", H)[...] = (own @ Z.T).reshape(K, width, width)
    return np.asarray(H)
