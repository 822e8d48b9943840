"""The space of the columns of X, where a model is a vector w."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from dualgap.problems.data.dataset import Dataset
from dualgap.problems.data.rows import total
from dualgap.problems.points import Point
from dualgap.problems.spaces.base import Space
from dualgap.problems.spaces.models import LinearModel, Model
from dualgap.problems.support.arrays import Array, Intercept, Matrix, dense, is_dense


class LinearSpace(Space):
    explicit = True

    def __init__(self, data: Dataset) -> None:
        self.data = data

    def times(self, beta: Array) -> Array:
        return self.data.rows.times(self.data.rows.transposed_times(beta))

    def scores(self, point: Point) -> Array:
        assert point.coef is not None
        return self.data.scores(self.data.theta_of(point))

    def model(self, coef: Array, intercept: Intercept) -> Model:
        return LinearModel(coef, intercept)

    def gram(self, index: Array | None) -> Array:
        rows = self.data.rows
        chosen = rows.resident() if index is None else None
        if chosen is None or chosen.dtype != np.float64:
            chosen = rows.take(np.arange(rows.n) if index is None else index)
        return dense(chosen @ chosen.T)

    def features(self) -> Matrix:
        X = self.data.X
        return X if self.data.rows.sparse else np.asarray(X, dtype=np.float64)

    def squared_norm(self, beta: Any) -> Any:
        import cvxpy as cp

        X = self.features()
        if not self.data.rows.sparse and self.data.d > self.data.n and beta.ndim == 1:
            return cp.quad_form(beta, cp.psd_wrap(X @ X.T))
        return cp.sum_squares(X.T @ beta)  # thinner than the Gram matrix, and better conditioned

    def reduced(
        self, index: Array, mixtures: Array, y: Array, weights: Array, offset: Array | None
    ) -> Space:
        rows, chosen = self.data.rows, np.zeros(self.data.n, dtype=bool)
        chosen[index] = True
        blocks, sums = zip(*rows.map(_choose_and_mix, chosen, mixtures.T), strict=True)
        means = total(sums).T
        X = (
            sp.vstack([*blocks, sp.csr_array(means)], "csr")
            if rows.sparse
            else np.ascontiguousarray(np.vstack([*blocks, means]))
        )
        return LinearSpace(self.data.stand_in(X, y, weights, offset))

    def among(self, index: Array, data: Dataset) -> Space:
        return LinearSpace(data.among(index))


def _choose_and_mix(block: Matrix, chosen: Array, shares: Array) -> tuple[Matrix, Array]:
    index, sums = np.flatnonzero(chosen), np.zeros((block.shape[1], shares.shape[1]))
    for k in range(shares.shape[1]):
        sums[:, k] = block.T @ shares[:, k]
    contiguous = is_dense(block) and block.flags.c_contiguous
    return block.take(index, axis=0) if contiguous else block[index], sums
