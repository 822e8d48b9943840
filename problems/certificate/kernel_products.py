"""`Products` in a kernel's feature space, where the penalty sees only ‖w‖ = √(βᵀKβ)."""

import math

import numpy as np

from dualgap.problems.certificate.products import Products
from dualgap.problems.spaces.kernel import KernelSpace
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.rounding import accurate_sum, gamma


def kernel_products(space: KernelSpace, coef: Array, beta: Array, accurate: bool) -> Products:
    """`coef` is the model's expansion. It is β itself, unless a given model is not feasible."""
    lengths = np.sqrt(np.abs(space.diagonal))  # |Kᵢⱼ| ≤ √(KᵢᵢKⱼⱼ) bounds the terms
    scores, error = _times(space, coef, lengths)
    w, w_error = _norm(coef, scores, error)
    v, v_error = w, w_error
    if not np.array_equal(coef, beta):
        v, v_error = _norm(beta, *_times(space, beta, lengths))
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
    )


def _times(space: KernelSpace, beta: Array, lengths: Array) -> tuple[Array, Array]:
    """Kβ, and its error: that of the entries of K, and that of summing them."""
    roundoffs, terms = space.kernel.roundoffs(space.points), lengths * np.abs(beta)
    own = (roundoffs + np.count_nonzero(beta)) * terms.sum()
    return space.times(beta), gamma(1) * lengths * (own + np.sum(roundoffs * terms))


def _norm(beta: Array, scores: Array, error: Array) -> tuple[float, float]:
    """√(βᵀKβ), and an error by which its square is at least as uncertain, either way."""
    terms = beta * scores
    square, rounding = accurate_sum(terms)
    rounding += np.abs(beta) @ error + gamma(3) * np.abs(terms).sum()
    square = max(float(square), 0.0)
    return math.sqrt(square), rounding / (math.sqrt(square + rounding) + math.sqrt(square) + 1e-300)
