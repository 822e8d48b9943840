"""Where rows lie on the pieces of a piecewise linear loss, given their residuals r = p − f."""

from typing import NamedTuple

import numpy as np

from dualgap.problems.losses.base import BoxQP
from dualgap.problems.problem import Problem
from dualgap.problems.support import buffers
from dualgap.problems.support.arrays import Array


class Hint(NamedTuple):
    """What is known of a start that has no β."""

    level: float  # a typical |β| per unit weight
    rank: float  # about how many rows it puts on the wrong piece


def distance_to_corner(qp: BoxQP, residuals: Array) -> Array:
    distance = np.abs(residuals, out=buffers.empty(len(residuals)))
    if qp.epsilon:
        distance -= qp.epsilon
        np.abs(distance, out=distance)
    return distance


def typical_multiplier(problem: Problem, beta: Array) -> float:
    """The mean |β| per unit weight, over the support vectors."""
    support = beta != 0
    mass = np.count_nonzero(support) if problem.hard else problem.data.weights @ support
    return float(np.abs(beta).sum() / mass) if mass else min(problem.C, 1.0)
