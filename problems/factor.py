"""A factor of H = ridge·I + [X 1]ᵀ diag(h) [X 1], whatever its rank and conditioning."""

import numpy as np
from scipy.linalg import lapack

from dualgap.problems.arrays import Array, Matrix, dense
from dualgap.problems.rows import Rows

MOST_COLUMNS = 5000  # a d x d matrix is never formed beyond this
RANK_TOLERANCE = 1e-13  # singular values of the equilibrated data below this are rounding


class Factor:
    """Cholesky's where that is accurate. Otherwise an SVD, from a QR that never forms H.

    The intercept has no ridge, and without `fit_intercept` it is held at zero.
    """

    def __init__(
        self,
        rows: Rows,
        h: Array,
        ridge: float,
        fit_intercept: bool,
        single: bool = False,
        gram: Array | None = None,
    ) -> None:
        """`single` tries float32 first. `gram` is `rows.gram(h)`, if that is already known."""
        self._fit_intercept = fit_intercept
        self._cholesky: Array | None = None
        self.width = self.rank = rows.d + fit_intercept
        if single and self._try_cholesky(rows.gram(h, np.float32), ridge, 1e-5):
            return
        if ridge or rows.n > rows.d:
            gram = rows.gram(h) if gram is None else gram.copy()
            if self._try_cholesky(gram, ridge, 1e-11):
                return
        parts = rows.map(lambda block, part: _triangle(block, part, self.width), h)
        if ridge:
            parts.append(np.sqrt(ridge) * np.eye(rows.d, self.width))
        root = np.vstack(parts)
        size = np.sqrt(np.einsum("ij,ij->j", root, root))
        self.empty = size == 0  # columns that are zero on every weighted row
        self.scale = np.where(size > 0, size, 1.0)
        _, singular, right = np.linalg.svd(root / self.scale, full_matrices=False)
        self.rank = int(np.count_nonzero(singular > RANK_TOLERANCE))
        self._singular = singular[: self.rank]
        self.row_space = (
            right[: self.rank] * ~self.empty
        )  # orthonormal, for columns divided by `scale`

    def _try_cholesky(self, gram: Array, ridge: float, least_pivot: float) -> bool:
        H = gram[: self.width, : self.width]
        penalised = np.arange(len(gram) - 1)
        H[penalised, penalised] += ridge
        diagonal = H.diagonal().copy()
        lower, failed = lapack.dpotrf(H.T, lower=True, overwrite_a=True, clean=False)
        if failed or not (lower.diagonal() ** 2 > least_pivot * diagonal).all():
            return False
        self._cholesky = lower
        return True

    def solve(self, gradient: Array) -> Array:
        """H⁺ g. Both vectors end with the intercept's entry."""
        g = gradient[: self.width]
        if self._cholesky is not None:
            step = lapack.dpotrs(self._cholesky, g, lower=True)[0]
        else:
            step = self.row_space @ (g / self.scale) / self._singular**2 @ self.row_space
            step /= self.scale
        return np.asarray(step) if self._fit_intercept else np.append(step, 0.0)

    def root(self) -> Array:
        """R with RᵀR = H."""
        if self._cholesky is not None:
            return np.tril(self._cholesky).T
        return np.asarray(self._singular[:, None] * self.row_space * self.scale)

    @property
    def deficient(self) -> bool:
        return self.rank < self.width

    def null_part(self, vectors: Array) -> Array:
        """Project equilibrated vectors, given as rows, onto the null space of a deficient H."""
        return np.asarray(vectors - vectors @ self.row_space.T @ self.row_space)


def with_ones(block: Matrix, width: int) -> Array:
    """[X 1], or X alone if that is `width` wide."""
    out = np.ones((block.shape[0], width))
    out[:, : block.shape[1]] = dense(block)
    return out


def _triangle(block: Matrix, h: Array, width: int) -> Array:
    triangle, index = np.zeros((1, width)), np.flatnonzero(h)
    height = max(2048, 2 * width)  # bounds how much of a sparse block is dense at once
    for start in range(0, len(index), height):
        part = index[start : start + height]
        scaled = with_ones(block[part], width) * np.sqrt(h[part])[:, None]
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, scaled]), mode="r"))
    return triangle
