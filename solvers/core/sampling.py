"""Samples of rows that stand in for all of them. Always the same, for the same data."""

import numpy as np

from dualgap.problems.data.dataset import Dataset
from dualgap.problems.data.row_norms import weighted_norms, weighted_squares
from dualgap.problems.support import buffers
from dualgap.problems.support.arrays import WORTH_COMPILING, Array

_GOLDEN = 0x9E3779B9  # 2³² over the golden ratio: its multiples spread evenly and never align


def draw(importance: Array, size: float) -> tuple[Array, Array]:
    """About `size` rows, in proportion to their importance, and 1/probability for each."""
    certain = float(importance.sum()) / size
    tickets = np.arange(len(importance), dtype=np.uint32)
    tickets *= np.uint32(_GOLDEN)
    tickets >>= 1
    bars = np.multiply(tickets.view(np.int32), certain / 2**31, out=buffers.empty(len(tickets)))
    index = np.flatnonzero(bars < importance)
    return index, np.maximum(certain / importance[index], 1)


def leverage(data: Dataset, ridge: float | Array, h: Array | None = None) -> Array | None:
    """Each row's squared length against the diagonal of a Hessian, or of the mean of xxᵀ.

    Rare values make a row long, and a plain sample would miss them. None if there are none.
    """
    rows, columns = data.rows, data.columns
    if rows.entries < WORTH_COMPILING or not columns.has_rare_values:
        return None
    diagonal = columns.size**2 if h is None else weighted_squares(rows, h)
    lengths = weighted_norms(rows, 1 / (diagonal + ridge + 1e-300))
    some = np.sort(lengths[:: rows.n // 500 + 1])
    lengths += some[len(some) // 2] / 2 + 1e-100  # so that no row is left out
    return lengths


def stratified(data: Dataset, size: float, lengths: Array | None = None) -> tuple[Array, Array]:
    """About `size` rows that favour rare classes, and weights that keep each class's total.

    Rows without classes form one stratum. `lengths` are further factors, as from `leverage`.
    """
    if data.class_shape:
        strata, totals = data.y, np.bincount(data.y, data.weights, *data.class_shape)
    elif data.classes is not None:
        strata, totals = (data.y > 0).view(np.int8), data.class_weights
    else:
        strata, totals = np.zeros(data.n, np.int8), data.weights.sum(keepdims=True)
    present = totals > 0
    rarity = np.where(present, totals / totals.sum(), 1.0) ** -0.5
    importance = np.take(rarity, strata, out=buffers.empty(data.n), mode="clip")
    importance *= data.weights if lengths is None else data.weights * lengths
    index, inflation = draw(importance, size)
    missed = present & (np.bincount(strata[index], minlength=len(totals)) == 0)
    if missed.any():  # a class too rare to be drawn is kept whole
        rare = np.flatnonzero(missed[strata] & (data.weights > 0))
        order = np.argsort(index := np.concatenate([index, rare]))
        index, inflation = index[order], np.concatenate([inflation, np.ones(len(rare))])[order]
    weights = data.weights[index] * inflation
    drawn = np.bincount(strata[index], weights, len(totals))
    return index, weights * (totals / np.where(present, drawn, 1.0))[strata[index]]
