"""Compiled loops for the decision values and votes of very many pairs of classes."""

import numpy as np

from dualgap.problems.support.arrays import Array
from dualgap.problems.support.jit import compiled, in_place


@in_place
def pair_values(K: Array, starts: Array, beta: Array, intercepts: Array, out: Array) -> None:
    """out[pair, row], from K[support vector, row] and an `Expansion`'s β."""
    count, rows, pair = len(starts) - 1, K.shape[1], 0
    for i in range(count):
        for j in range(i + 1, count):
            values = out[pair]
            for r in range(rows):
                values[r] = intercepts[pair]
            for own, line in ((i, j - 1), (j, i)):
                for v in range(starts[own], starts[own + 1]):
                    factor, entries = beta[line, v], K[v]
                    if factor != 0:
                        for r in range(rows):
                            values[r] += factor * entries[r]
            pair += 1


@compiled
def pair_wins(values: Array, count: int) -> Array:
    """wins[class, row], from values[pair, row]. A pair's first class wins where it is positive."""
    wins, pair = np.zeros((count, values.shape[1])), 0
    for i in range(count):
        for j in range(i + 1, count):
            own, first, second = values[pair], wins[i], wins[j]
            for r in range(len(own)):
                won = 1.0 if own[r] > 0 else 0.0
                first[r] += won
                second[r] += 1 - won
            pair += 1
    return wins
