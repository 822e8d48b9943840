"""Sums of squares along the rows and the columns of X, each in one compiled pass."""

import numpy as np

from dualgap.problems.data.rows import Rows, join, total
from dualgap.problems.support.arrays import Array


def weighted_norms(rows: Rows, weights: Array) -> Array:
    """Σⱼ weightsⱼ xᵢⱼ², for each row."""
    from dualgap.problems.data.rows_jit import pack, weighted_norms

    return join(rows.map(lambda block: weighted_norms(pack(block), block.shape[0], weights)))


def distances_from(rows: Rows, point: Array) -> tuple[Array, Array]:
    """x·point and ‖x − point‖², for each row."""
    from dualgap.problems.data.rows_jit import pack, products_and_norms

    parts = rows.map(lambda block: products_and_norms(pack(block), block.shape[0], point))
    products, norms = map(join, zip(*parts, strict=True))
    norms += point @ point
    return products, np.maximum(norms - 2 * products, 1e-12 * norms)


def weighted_squares(rows: Rows, weights: Array) -> Array:
    """Σᵢ weightsᵢ xᵢⱼ², for each column."""
    from dualgap.problems.data.rows_jit import pack, weighted_squares

    d = rows.d
    return total(rows.map(lambda block, part: weighted_squares(pack(block), part, d), weights))
