"""Where w lives. A space does the certificate's products, so the certificate needs no cases."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import scipy.sparse as sp

from dualgap.problems.certificate.judge import Image, Multipliers, Point
from dualgap.problems.data.dataset import Dataset
from dualgap.problems.data.rows import both_products, join, total
from dualgap.problems.spaces.models import LinearModel, Model
from dualgap.problems.support.arrays import ROUNDOFF, Array, Intercept, Matrix, dense, is_dense


class Space(ABC):
    data: Dataset
    threaded = True  # whether it may be used from several threads at once

    @abstractmethod
    def image(self, coef: Array | None, dual: Multipliers, penalised: bool, care: float) -> Image:
        """Evaluate a model and a dual point on every row. A missing w is Σ αyx.

        Errors in the scores that may exceed `care` are worth estimating row by row.
        """

    @abstractmethod
    def times(self, beta: Array) -> Array:
        """Kβ, where K is the matrix of which `gram` gives blocks."""

    @abstractmethod
    def margins(self, point: Point) -> Array:
        """y f(x) on every row, for a complete point."""

    @abstractmethod
    def model(self, coef: Array, intercept: Intercept) -> Model:
        """What predicts on new rows."""

    @abstractmethod
    def gram(self, index: Array | None) -> Array:
        """Inner products between the chosen rows, or all, about any one origin if b is free."""

    @abstractmethod
    def features(self) -> Matrix:
        """Explicit coordinates for the rows."""

    @abstractmethod
    def squared_norm(self, beta: Any) -> Any:
        """‖Σ βᵢxᵢ‖², as a CVXPY expression."""

    @abstractmethod
    def reduced(self, index: Array, mixtures: Array, y: Array, weights: Array) -> "Space":
        """The space of the chosen rows followed by `mixtures @ rows`, labelled and weighted."""

    @abstractmethod
    def among(self, index: Array, data: Dataset) -> "Space":
        """The space of the chosen rows, with the labels and weights that they have in `data`."""

    @abstractmethod
    def contradiction(self, hint: Array) -> Array | None:
        """Row weights whose class means coincide, if found. `hint` ranks the likely rows."""

    def scaling_advice(self) -> str:
        return "Standardise the columns, lower C (or a kernel's gamma and degree), or raise tol."

    @property
    def explicit(self) -> bool:
        """Whether a model is a vector w over the columns of X."""
        return False


class LinearSpace(Space):
    def __init__(self, data: Dataset) -> None:
        self.data = data

    @property
    def explicit(self) -> bool:
        return True

    def image(self, coef: Array | None, dual: Multipliers, penalised: bool, care: float) -> Image:
        columns, alpha = self.data.columns, dual.alpha
        beta, force = alpha * self.data.y, 0.0 if dual.force is None else dual.force
        if coef is None:
            w = v = columns.rows.transposed_times(beta) - force
            scores = columns.rows.times(w)
        else:
            scores, pull = both_products(columns.rows, coef, beta)
            w, v = coef, pull - force

        # Rounding follows the size of the terms in each score, and in each entry of v.
        magnitude = np.abs(w)
        reach = columns.size @ magnitude
        terms = np.multiply.outer(columns.size, np.abs(alpha).sum(axis=0))
        if ROUNDOFF * reach.max() > care:
            # Typical sizes may mislead either way, and here it matters, so add up the real ones.
            sizes = columns.rows.map(lambda block, part: _term_sizes(block, magnitude, part), alpha)
            reach, terms = join([part[0] for part in sizes]), total([part[1] for part in sizes])
        terms += abs(force)
        if penalised:
            residual = np.abs(w - v) / (terms + magnitude + 1e-300)
            norm2_error = ROUNDOFF * np.vdot(terms, np.abs(v) + ROUNDOFF / 2 * terms)
        else:
            residual = np.abs(v) / (terms + 1e-300)
            norm2_error = ROUNDOFF * np.vdot(terms, magnitude)
        return Image(
            coef=w,
            scores=scores,
            offset=columns.origin @ w,
            coef_norm2=float(np.vdot(w, w)),
            dual_norm2=float(np.vdot(v, v)),
            inner=float(np.vdot(w, v)),
            stationarity=float(residual.max()),
            score_error=2 * ROUNDOFF * (reach + np.abs(columns.origin) @ magnitude),
            norm2_error=float(norm2_error),
        )

    def times(self, beta: Array) -> Array:
        return self.data.rows.times(self.data.rows.transposed_times(beta))

    def margins(self, point: Point) -> Array:
        assert point.coef is not None
        return self.data.margins(self.data.theta_of(point))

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
        if not self.data.rows.sparse and self.data.d > self.data.n:
            return cp.quad_form(beta, cp.psd_wrap(X @ X.T))
        return cp.sum_squares(X.T @ beta)  # thinner than the Gram matrix, and better conditioned

    def reduced(self, index: Array, mixtures: Array, y: Array, weights: Array) -> Space:
        rows, chosen = self.data.rows, np.zeros(self.data.n, dtype=bool)
        chosen[index] = True
        blocks, sums = zip(*rows.map(_choose_and_mix, chosen, mixtures.T), strict=True)
        means = total(sums).T
        X = (
            sp.vstack([*blocks, sp.csr_array(means)], "csr")
            if rows.sparse
            else np.ascontiguousarray(np.vstack([*blocks, means]))
        )
        return LinearSpace(self.data.part(X, y, weights))

    def among(self, index: Array, data: Dataset) -> Space:
        return LinearSpace(data.among(index))

    def contradiction(self, hint: Array) -> Array | None:
        from dualgap.problems.repair.overlap import overlap_witness

        return overlap_witness(self.data, hint)


def _term_sizes(block: Matrix, magnitude: Array, alpha: Array) -> tuple[Array, Array]:
    sizes = abs(block)
    return sizes @ magnitude, sizes.T @ np.abs(alpha)


def _choose_and_mix(block: Matrix, chosen: Array, shares: Array) -> tuple[Matrix, Array]:
    index, sums = np.flatnonzero(chosen), np.zeros((block.shape[1], shares.shape[1]))
    for k in range(shares.shape[1]):
        sums[:, k] = block.T @ shares[:, k]
    contiguous = is_dense(block) and block.flags.c_contiguous
    return block.take(index, axis=0) if contiguous else block[index], sums
