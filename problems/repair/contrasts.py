"""Many classes as one tall matrix, never formed, so that two-class methods apply to it.

Row i of X, with z = (x, 1), and class k give the row (qᵢ − eₖ) ⊗ z, for a distribution qᵢ over the
classes. The last class's columns are left out.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator

from dualgap.problems.data.factor import with_ones
from dualgap.problems.data.rows import Result, Rows
from dualgap.problems.losses.softmax_hessian import complements, hessian_blocks
from dualgap.problems.support.arrays import Array, Matrix


class _Block(LinearOperator):  # type: ignore[misc]
    """As much of an array as `Factor` and the search for a direction use."""

    def __init__(self, X: Matrix, Q: Array, width: int, sign: int = -1) -> None:
        self.X, self.Q, self.width, self.sign = X, Q, width, sign
        super().__init__(np.float64, (Q.size, (Q.shape[1] - 1) * width))

    def _matvec(self, vector: Array) -> Array:
        d, K = self.X.shape[1], self.Q.shape[1]
        theta = np.zeros((d + 1, K))
        theta[: self.width, :-1] = vector.reshape(K - 1, self.width).T
        scores = self.X @ theta[:-1] + theta[-1]
        mean = np.einsum("ik,ik->i", self.Q, scores)
        return np.asarray(mean[:, None] + self.sign * scores).ravel()

    def _rmatvec(self, vector: Array) -> Array:
        V = vector.reshape(self.Q.shape)
        V = self.Q * V.sum(axis=1, keepdims=True) + self.sign * V
        return np.vstack([self.X.T @ V, V.sum(axis=0)])[: self.width, :-1].T.ravel()

    def __getitem__(self, index: Array) -> Array:
        row, k = np.divmod(index, self.Q.shape[1])
        contrast, chosen = self.Q[row], (np.arange(len(row)), k)
        contrast[chosen] = -complements(contrast)[chosen]
        Z = with_ones(self.X[row], self.width)
        return np.asarray(contrast[:, :-1, None] * Z[:, None, :]).reshape(len(row), -1)

    def __abs__(self) -> "_Block":
        return _Block(abs(self.X), self.Q, self.width, sign=1)


class _Contrasts(Rows):
    sparse = False

    def __init__(self, rows: Rows, Q: Array, fit_intercept: bool) -> None:
        self.rows, self.Q, self.width = rows, Q, rows.d + fit_intercept
        self._block = _Block(rows.in_memory(), Q, self.width)
        self.n, self.d = self._block.shape
        self.entries = self.n * self.d

    def map(self, task: Callable[..., Result], *vectors: Array) -> list[Result]:
        return [task(self._block, *vectors)]

    def take(self, index: Array) -> Matrix:
        return self._block[index]

    def shifted(self, origin: Array) -> Rows:
        raise NotImplementedError("Contrasts have no intercept to absorb a shift.")

    def _as_gram(self, blocks: Array) -> Array:
        """In the layout of `Rows.gram`, whose last row and column, the intercept's, go unused."""
        return np.pad(blocks[:-1, :, :-1].reshape(self.d, self.d), (0, 1))


class Rivals(_Contrasts):
    """With one-hot labels for q, a row's product with θ is its own class's lead over class k."""

    def gram(self, weights: Array, precision: type[Any] = np.float64) -> Array:
        K, width = self.Q.shape[1], self.width
        weights, blocks = weights.reshape(-1, K), np.zeros((K, width, K, width))
        for own in np.flatnonzero(self.Q.any(axis=0)):
            index = np.flatnonzero(self.Q[:, own])
            rows = self.rows.subset(index)
            for rival in np.flatnonzero(weights[index].any(axis=0)):
                gram = rows.gram(weights[index, rival])[:width, :width]
                blocks[own, :, own] += gram
                blocks[rival, :, rival] += gram
                blocks[own, :, rival] -= gram
                blocks[rival, :, own] -= gram
        return self._as_gram(blocks)


class Curvature(_Contrasts):
    """With the probabilities for q, and weights cᵢpᵢₖ, the Gram matrix is the loss's Hessian.

    That is because diag p − ppᵀ = Σₖ pₖ (p − eₖ)(p − eₖ)ᵀ.
    """

    def gram(self, weights: Array, precision: type[Any] = np.float64) -> Array:
        cost = weights.reshape(self.Q.shape).sum(axis=1)
        return self._as_gram(hessian_blocks(self.rows, self.Q, cost, self.width, precision))
