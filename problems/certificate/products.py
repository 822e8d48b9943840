"""Xw and Xᵀβ with bounds on their errors: all that the check needs from the data."""

from typing import NamedTuple

import numpy as np

from dualgap.problems.data.rows import both_products, join, total
from dualgap.problems.data.slabs import matrix_products
from dualgap.problems.spaces.linear import LinearSpace
from dualgap.problems.support.arrays import Array, Matrix
from dualgap.problems.support.rounding import accurate_sum, gamma


class Products(NamedTuple):
    """A bound on the scores is an array with one for each row, or a number that bounds their
    Euclidean norm. With many classes it holds for every class."""

    coef: Array  # the model: w, or for a kernel the coefficients of its expansion
    beta: Array
    scores: Array  # Xw, for the shifted rows
    score_error: float | Array
    score_terms: float | Array  # bounds |X||w|
    w: Array  # what the penalty sees: w, or for a kernel the one number ‖w‖
    w_error: float
    v: Array  # what its conjugate sees: Xᵀβ, or for a kernel its norm
    v_error: Array
    v_terms: Array  # bounds |X|ᵀ|β|
    longest: Array  # bounds the entries of each column
    accurate: bool  # whether the sums were compensated
    rigorous: bool = True

    def with_model_scaled(self, scale: float) -> "Products":
        """For the model that float64 makes of scale·w."""
        return self._replace(
            coef=scale * self.coef,
            scores=scale * self.scores,
            score_error=scale * (self.score_error + gamma(2) * self.score_terms),
            score_terms=scale * self.score_terms,
            w=scale * self.w,
            w_error=self.w_error and scale * (self.w_error + gamma(2) * float(self.v_terms.max())),
        )

    def with_dual_scaled(self, scale: float) -> "Products":
        return self._replace(
            beta=scale * self.beta,
            v=scale * self.v,
            v_error=scale * (self.v_error + gamma(2) * self.v_terms),
            v_terms=scale * self.v_terms,
        )


def linear_products(
    space: LinearSpace,
    w: Array,
    beta: Array,
    accurate: bool,
    made: tuple[Array, Array] | None = None,
) -> Products:
    """One pass over X. In the fast one, the Cauchy-Schwarz inequality bounds the terms.

    `made` is that fast pass's Xw and Xᵀβ, from `shared_products`.
    """
    rows, columns = space.data.rows, space.data.columns
    by_column = (-1, *[1] * (w.ndim - 1))
    norms = columns.norms.reshape(by_column)
    score_terms: float | Array
    if accurate:
        shifted = (columns.origin != 0).reshape(by_column)  # X − origin rounds these columns, once
        parts = rows.map(lambda block, part: _compensated(block, w, part), beta)
        score_parts, term_parts, sums, v_parts = zip(*parts, strict=True)
        scores, score_terms, v_terms = join(score_parts), join(term_parts), total(v_parts)
        v, v_error = accurate_sum(np.concatenate(sums))
        sizes = np.abs(scores).reshape(rows.n, -1).max(axis=1)
        score_error = gamma(1) * sizes + (gamma(rows.d) ** 2 + gamma(shifted.any())) * score_terms
        v_error += (gamma(rows.n) ** 2 + gamma(1) * shifted) * v_terms
    else:
        one_pass = both_products if w.ndim == 1 else matrix_products
        scores, v = made or one_pass(rows, w, beta)
        largest = np.abs(w) if w.ndim == 1 else np.abs(w).max(axis=1)
        score_terms = float(columns.norms @ largest)
        X = rows.resident() if rows.sparse else None
        longest_row = rows.d if X is None else np.diff(X.indptr).max()
        score_error = gamma(longest_row + 1) * score_terms
        squares = beta @ beta if beta.ndim == 1 else np.einsum("ik,ik->k", beta, beta)
        v_terms = norms * np.sqrt(squares)
        v_error = gamma(rows.n + 1) * v_terms
    return Products(
        w, beta, scores, score_error, score_terms, w, 0.0, v, v_error, v_terms, norms, accurate
    )


def _compensated(block: Matrix, w: Array, beta: Array) -> tuple[Array, Array, Array, Array]:
    """Xw, |X||w|, Xᵀβ as a leading and a trailing part, and |X|ᵀ|β|."""
    from dualgap.problems.certificate.compensated_jit import compensated_products
    from dualgap.problems.data.rows_jit import pack

    X = pack(np.ascontiguousarray(block) if isinstance(block, np.ndarray) else block)
    if w.ndim == 1:
        return compensated_products(X, w.copy(), beta.copy())
    classes = [
        compensated_products(X, a.copy(), b.copy()) for a, b in zip(w.T, beta.T, strict=True)
    ]
    scores, terms, v, v_terms = (np.stack(part, axis=-1) for part in zip(*classes, strict=True))
    return scores, terms.max(axis=1), v, v_terms
