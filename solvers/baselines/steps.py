"""What the primal and the dual baselines share."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from dualgap.problems.points import Point
from dualgap.problems.support.arrays import Array


class Steps(NamedTuple):
    name: str  # "gd", "sgd" or "accelerated"
    learning_rate: float | None


class Iterate(NamedTuple):
    objective: float
    point: Point


Iterates = Iterator[Iterate]


def largest_eigenvalue(operator: Callable[[Array], Array], shape: tuple[int, ...]) -> float:
    """By power iteration, with a margin for stopping early."""
    vector, length = np.random.default_rng(0).normal(size=shape), 0.0
    for _ in range(20):
        vector = operator(vector / (np.linalg.norm(vector) + 1e-300))
        length = float(np.linalg.norm(vector))
    return 1.1 * length + 1e-300


def momentum(steps_since_restart: int) -> float:
    """Nesterov's. It is restarted when it points uphill (O'Donoghue and Candès, 2015)."""
    return steps_since_restart / (steps_since_restart + 3)
