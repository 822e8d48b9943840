"""`Products` in a kernel's feature space, where the penalty sees only ‖w‖ = √(βᵀKβ).

A kernel that is not semidefinite by theorem is certified as K + δI, which has been verified to be
so. The scores are still those of K, so δβ counts among their errors.
"""

import math

import numpy as np

from dualgap.problems.certificate.kernel_single import proved_flat
from dualgap.problems.certificate.products import Products
from dualgap.problems.spaces.kernel import KernelSpace
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.rounding import accurate_sum, gamma

# Past this many roundoffs an entry, K|β| is worth computing. Its rows are then wide, which makes
# more columns all but free, or far apart, which makes it much less than Σ|β|.
_MANY_ROUNDOFFS = 200
_FLOOR = 2.0**-800  # the compiled exp2 returns nothing far below this, whatever the true value


def kernel_products(space: KernelSpace, coef: Array, beta: Array, accurate: bool) -> Products:
    """`coef` is the model's expansion. It is β itself, unless a given model is not feasible."""
    shift, rigorous = space.shift.size, space.shift.verified
    if accurate and space.shift.only_rounding:  # it could not certify with the shift
        shift, rigorous = 0.0, False
    lengths = np.sqrt(np.abs(space.diagonal) + shift)  # |Kᵢⱼ| ≤ lengthᵢ·lengthⱼ bounds the terms

    def times(weights: Array) -> tuple[Array, Array]:
        flat, flat_scores, flat_error = proved_flat(space, weights)
        scores, error = (_accurate if accurate else _fast)(space, weights, lengths, flat)
        scores[flat], error[flat] = flat_scores, flat_error
        return scores, error + shift * np.abs(weights)

    scores, error = times(coef)
    w, w_error = _norm(coef, scores, error)
    v, v_error = (w, w_error) if np.array_equal(coef, beta) else _norm(beta, *times(beta))
    return Products(
        coef=coef,
        beta=beta,
        scores=scores,
        score_error=error,
        score_terms=lengths * float(lengths @ np.abs(coef)),
        w=np.array([w]),
        w_error=w_error,
        v=np.array([v]),
        v_error=np.array([v_error]),
        v_terms=np.array([max(lengths @ np.abs(beta), lengths @ np.abs(coef))]),
        longest=np.array([lengths.max()]),
        accurate=accurate,
        rigorous=rigorous,
    )


def multiplicands(space: KernelSpace, beta: Array) -> Array:
    """What the fast pass multiplies by K: β, and perhaps the two columns that bound its error."""
    roundoffs = space.roundoffs
    if not (space.kernel.errs_relatively and roundoffs.sum() > _MANY_ROUNDOFFS * len(beta)):
        return beta
    return np.column_stack([beta, np.abs(beta), roundoffs * np.abs(beta)])


def _fast(space: KernelSpace, beta: Array, lengths: Array, skipped: Array) -> tuple[Array, Array]:
    """Kβ, and its error: that of the entries of K, and that of summing them."""
    products, terms = space.times(multiplicands(space, beta), skipped), lengths * np.abs(beta)
    own = space.roundoffs + space.summation_depth(beta)
    if products.ndim == 1:
        return products, gamma(1) * lengths * (own * terms.sum() + space.roundoffs @ terms)
    scores, sizes, weighted_sizes = products.T.copy()
    return scores, gamma(1) * (own * sizes + weighted_sizes) + _FLOOR * terms.sum()


def _accurate(
    space: KernelSpace, beta: Array, lengths: Array, skipped: Array
) -> tuple[Array, Array]:
    from dualgap.problems.certificate.kernel_accurate import accurate_times

    rows = np.delete(np.arange(len(beta)), skipped)
    scores, error = np.zeros(len(beta)), np.zeros(len(beta))
    scores[rows], error[rows] = accurate_times(space, beta, lengths, rows)
    return scores, error


def _norm(beta: Array, scores: Array, error: Array) -> tuple[float, float]:
    """√(βᵀKβ), and an error by which its square is at least as uncertain, either way."""
    terms = beta * scores
    square, rounding = accurate_sum(terms)
    rounding += np.abs(beta) @ error + gamma(3) * np.abs(terms).sum()
    rounding += max(-float(square), 0.0)  # K is not semidefinite along β, by that much
    square = max(float(square), 0.0)
    return math.sqrt(square), rounding / (math.sqrt(square + rounding) + math.sqrt(square) + 1e-300)
