"""The inverse of an information matrix, along the directions in which a model may move.

Nothing here knows the likelihood. θ is local (see `Dataset.to_local`), the columns of `free` span
its moves, and the caller's parameters are `to_caller @ θ`.
"""

from typing import NamedTuple

import numpy as np

from dualgap.problems.support.arrays import Array

_SINGULAR = 1e-12  # a singular value of the equilibrated root below this is rounding
_STILL = 1e-7  # a parameter that moves by less than this share of a direction does not move


class Inverse(NamedTuple):
    root: Array  # M, with MMᵀ the inverse. It has a column for each parameter that is estimated.
    null: Array  # columns that span the moves that change no likelihood
    unit: Array  # the size of each entry's column


def invert(root: Array, free: Array, size: Array) -> Inverse:
    """(RᵀR)⁺ along `free`. `size` holds the columns' sizes, for those with no information."""
    unit = np.linalg.norm(root, axis=0)
    unit = np.where(unit > 0, unit, size * (unit[-1] or 1.0))
    free = _normalised(free, unit)
    _, singular, right = np.linalg.svd(np.vstack([root @ free, np.zeros(free.shape[1])]))
    rank = np.count_nonzero(singular > _SINGULAR)
    return Inverse(free @ right[:rank].T / singular[:rank], free @ right[rank:].T, unit)


def moved(directions: Array, to_caller: Array, unit: Array) -> Array:
    """Which of the caller's parameters some direction moves, judged in each column's own unit."""
    directions = _normalised(directions, unit)
    directions[np.abs(directions) * unit[:, None] <= _STILL] = 0
    terms = np.abs(to_caller) @ np.abs(directions)
    return np.asarray((np.abs(to_caller @ directions) > _STILL * terms).any(axis=1))


def _normalised(directions: Array, unit: Array) -> Array:
    length = np.linalg.norm(unit[:, None] * directions, axis=0)
    return np.asarray(directions[:, length > 0] / length[length > 0])


def errors_and_correlation(covariance: Array) -> tuple[Array, Array]:
    errors = np.sqrt(np.maximum(covariance.diagonal(), 0))
    scale = np.where(errors > 0, errors, 1.0)
    return errors, covariance / scale / scale[:, None]
