"""Samples of rows that stand in for all of them. Always the same, for the same data."""

import numpy as np

from dualgap.problems.data.dataset import Dataset
from dualgap.problems.data.rows import weighted_norms, weighted_squares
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


def leverage(data: Dataset, ridge: float, h: Array | None = None) -> Array | None:
    """Each row's squared length against the diagonal of a Hessian, or of the mean of xxᵀ.

    Rare values make a row long, and a plain sample would miss them. None if there are none.
    """
    rows, columns = data.rows, data.columns
    if rows.entries < WORTH_COMPILING or not columns.has_rare_values:
        return None
    diagonal = columns.size**2 if h is None else weighted_squares(rows, h)
    lengths = weighted_norms(rows, 1 / (diagonal + ridge + 1e-300))
    return np.asarray(lengths + np.median(lengths[:: rows.n // 500 + 1]) / 2 + 1e-100)


def stratified(data: Dataset, size: float, lengths: Array | None = None) -> tuple[Array, Array]:
    """About `size` rows that favour a rare class, and weights that keep each class's total."""
    totals = data.class_weights
    low, high = (totals / totals.sum()) ** -0.5
    importance = np.multiply(data.y, (high - low) / 2, out=buffers.empty(data.n))
    importance += (high + low) / 2
    importance *= data.weights if lengths is None else data.weights * lengths
    index, inflation = draw(importance, size)
    weights, group = data.weights[index] * inflation, (data.y[index] > 0).view(np.int8)
    drawn = np.bincount(group, weights, 2)
    if not drawn.all():  # a class too rare to be drawn is kept whole
        rare = (data.y == 2 * drawn.argmin() - 1) & (data.weights > 0)
        index, inflation = draw(importance + rare * importance.sum() / size, size)
        weights, group = data.weights[index], (data.y[index] > 0).view(np.int8)
        drawn = np.bincount(group, weights, 2)
    return index, weights * (totals / drawn)[group]
