"""Random samples of rows that stand in for all of them. Always the same, for the same data."""

import numpy as np

from ..problems.arrays import Array
from ..problems.data import Dataset


def draw(importance: Array, size: float, seed: int = 0) -> tuple[Array, Array]:
    """About `size` rows, in proportion to their importance, and 1/probability for each."""
    rate = size / importance.sum()
    lottery = np.random.default_rng(seed).random(len(importance), dtype=np.float32)
    lottery *= np.float32(1) / rate
    index = np.flatnonzero(lottery < importance)
    return index, np.maximum(1 / (rate * importance[index]), 1)


def stratified(data: Dataset, size: float) -> tuple[Array, Array]:
    """About `size` rows that favour a rare class, and weights that keep each class's total."""
    positive = data.weights * (data.y > 0)
    negative = data.weights - positive
    totals = np.array([negative.sum(), positive.sum()])
    importance = negative * totals[0] ** -0.75 + positive * totals[1] ** -0.75
    for group in (negative, positive):
        importance[group.argmax()] += importance.sum() / size  # so that no class is left out
    index, inflation = draw(importance, size, seed=data.n)
    weights, group = data.weights[index] * inflation, (data.y[index] > 0).astype(np.intp)
    return index, weights * (totals / np.bincount(group, weights, 2))[group]
