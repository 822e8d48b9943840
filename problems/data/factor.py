"""A factor of H = diag(ridge) + [X 1]ᵀ diag(h) [X 1], whatever its rank and conditioning."""

import numpy as np
from scipy.linalg import lapack, solve_triangular

from dualgap.problems.data.rows import Rows, total
from dualgap.problems.support.arrays import Array, Matrix, dense

MOST_COLUMNS = 5000  # a d x d matrix is never formed beyond this
RANK_TOLERANCE = 1e-13  # singular values of the equilibrated data below this are rounding
_MOST_ENTRIES = 1e8  # of wide data, which the factor holds densely
# A squared Cholesky pivot below this share of its diagonal entry has too few digits left.
_LEAST_PIVOT, _LEAST_SINGLE_PIVOT = 1e-11, 1e-5
_DOUBTFUL_PIVOT = 1e-3  # below this, an H that may be singular has its least eigenvalue estimated
_LEAST_EIGENVALUE = 1e-13  # of an equilibrated H, which rounding alone cannot explain
_ALIASED_PIVOT = 1e-7  # a column with a smaller one may be a combination of the others
_VECTORS_AT_ONCE = 32  # bounds the scores that are held


def can_factorise(height: int, width: int) -> bool:
    too_wide = height**2 < _MOST_ENTRIES < height * width
    return min(height, width) <= MOST_COLUMNS and not too_wide


class Factor:
    """Cholesky's where that is accurate. Otherwise an SVD, from a QR that never forms H.

    `ridge` is one number, or one for each column, and may be zero for some or all.
    The intercept has no ridge, and without `fit_intercept` it is held at zero.
    """

    def __init__(
        self,
        rows: Rows,
        h: Array,
        ridge: float | Array,
        fit_intercept: bool,
        single: bool = False,
        gram: Array | None = None,
    ) -> None:
        """`single` tries float32 first. `gram` is `rows.gram(h)`, if that is already known."""
        self._fit_intercept = fit_intercept
        self._cholesky: Array | None = None
        self.width = self.rank = rows.d + fit_intercept
        self.least_singular = 1.0  # of the equilibrated root, rounding aside; Cholesky estimates it
        if single and self._try_cholesky(rows.gram(h, np.float32), ridge, _LEAST_SINGLE_PIVOT):
            return
        root, ridges = None, np.broadcast_to(ridge, rows.d)
        penalised = np.flatnonzero(ridges)
        if rows.n + len(penalised) > rows.d:
            gram = rows.gram(h) if gram is None else gram
            if self._try_cholesky(gram.copy(), ridge, _LEAST_PIVOT):
                return
            if not len(penalised):
                root = _root_if_aliased(rows, h, gram[: self.width, : self.width])
        if root is None:
            parts = rows.map(lambda block, part: _triangle(block, part, self.width), h)
            penalty = np.zeros((len(penalised), self.width))
            penalty[np.arange(len(penalised)), penalised] = np.sqrt(ridges[penalised])
            root = np.vstack([*parts, penalty])
        size = np.sqrt(np.einsum("ij,ij->j", root, root))
        self.empty = size == 0  # columns that are zero on every weighted row
        self.scale = np.where(size > 0, size, 1.0)
        _, singular, right = np.linalg.svd(root / self.scale, full_matrices=False)
        self.rank = int(np.count_nonzero(singular > RANK_TOLERANCE))
        self._singular = singular[: self.rank]
        self.least_singular = float(self._singular.min(initial=1.0))
        # Orthonormal, for columns divided by `scale`.
        self.row_space = right[: self.rank] * ~self.empty

    def _try_cholesky(self, gram: Array, ridge: float | Array, least_pivot: float) -> bool:
        H = gram[: self.width, : self.width]
        penalised = np.arange(len(gram) - 1)
        H[penalised, penalised] += ridge
        diagonal = H.diagonal().copy()
        lower, failed = lapack.dpotrf(H.T, lower=True, overwrite_a=True, clean=False)
        if failed or not (lower.diagonal() ** 2 > least_pivot * diagonal).all():
            return False
        least = float((lower.diagonal() / np.sqrt(diagonal)).min(initial=1.0))
        if least**2 < _DOUBTFUL_PIVOT and not np.all(ridge):
            # Without pivoting, earlier small pivots magnify the rounding left in a zero one.
            equilibrated = np.tril(lower) / np.sqrt(diagonal)[:, None]
            if not lapack.dpocon(equilibrated, 1.0, uplo="L")[0] > _LEAST_EIGENVALUE:
                return False
        self._cholesky, self.least_singular = lower, least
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


def _root_if_aliased(rows: Rows, h: Array, H: Array) -> Array | None:
    """R with RᵀR = H, if some columns repeat well-conditioned others, as one-hot columns do.

    H has lost half the digits, so it only suggests the null vectors. The rows confirm them.
    """
    size = np.sqrt(H.diagonal())
    scale = np.where(size > 0, size, 1.0)
    upper, order, rank, _ = lapack.dpstrf(H / np.outer(scale, scale), tol=_ALIASED_PIVOT)
    if not 0 < rank < len(H):
        return None
    kept, aliased, R = order[:rank] - 1, order[rank:] - 1, np.triu(upper[:rank, :rank])
    null = np.zeros((rows.d + 1, len(aliased)))
    null[aliased, np.arange(len(aliased))] = 1
    null[kept] = -solve_triangular(R, upper[:rank, rank:], check_finite=False)

    def residuals(block: Matrix, part: Array) -> tuple[Array, Array]:
        squares, gradient = np.empty(len(aliased)), np.empty(null.shape)
        for start in range(0, len(aliased), _VECTORS_AT_ONCE):
            some = slice(start, start + _VECTORS_AT_ONCE)
            scores = block @ vectors[:-1, some] + vectors[-1, some]
            weighted = scores * part[:, None]
            squares[some] = np.einsum("ij,ij->j", scores, weighted)
            gradient[:-1, some], gradient[-1, some] = block.T @ weighted, part @ scores
        return squares, gradient

    for _ in range(2):
        vectors = null / np.append(scale, 1.0)[: rows.d + 1, None]
        squares, gradient = map(total, zip(*rows.map(residuals, h), strict=True))
        # Iterative refinement.
        null[kept] -= lapack.dpotrs(R, gradient[kept] / scale[kept, None])[0]
        if (squares <= RANK_TOLERANCE**2 * (null**2).sum(axis=0)).all():
            root = np.empty((rank, len(H)))
            root[:, kept], root[:, aliased] = R, -R @ null[kept]
            return np.asarray(root * size)
    return None


def _triangle(block: Matrix, h: Array, width: int) -> Array:
    triangle, index = np.zeros((1, width)), np.flatnonzero(h)
    height = max(2048, 2 * width)  # bounds how much of a sparse block is dense at once
    for start in range(0, len(index), height):
        part = index[start : start + height]
        scaled = with_ones(block[part], width) * np.sqrt(h[part])[:, None]
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, scaled]), mode="r"))
    return triangle
