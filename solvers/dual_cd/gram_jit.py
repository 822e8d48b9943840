"""The compiled steps of `gram`. They work in tiles, as each reads one way and writes the other."""

from dualgap.problems.support.arrays import Array
from dualgap.problems.support.jit import in_place

_TILE = 16


@in_place
def load_columns(X: Array, mean: Array, first: int, count: int, out: Array) -> None:
    """Centred columns of X, from `first` on, as the rows of `out`."""
    for top in range(0, len(X), _TILE):
        for j in range(count):
            line, centre = out[j], mean[first + j]
            for i in range(top, min(top + _TILE, len(X))):
                line[i] = X[i, first + j] - centre


@in_place
def symmetrise(lower: Array, other: Array) -> None:
    """Make `lower` the symmetric matrix whose lower triangle is the sum of the two."""
    for top in range(0, len(lower), _TILE):
        bottom = min(top + _TILE, len(lower))
        for j in range(bottom):
            for i in range(max(top, j), bottom):
                lower[j, i] = lower[i, j] = lower[i, j] + other[i, j]
