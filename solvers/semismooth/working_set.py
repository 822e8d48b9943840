"""Screening: solve an SVM exactly while showing the solver only the rows near the margin."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dualgap.problems.points import Point
from dualgap.problems.formulations.hinge import HingeProblem
from dualgap.problems.support.arrays import smallest
from dualgap.solvers.core.run import Run

# Solves a restricted problem from a start, and says whether it succeeded.
Inner = Callable[[HingeProblem, Point], tuple[Point, bool]]


class Hint(NamedTuple):
    """What is known of a start that has no α."""

    level: float  # a typical α per unit weight
    rank: float  # about how many rows it puts on the wrong side of the margin


def screened(
    problem: HingeProblem, run: Run, start: Point, size: int, inner: Inner, tol: float
) -> tuple[Point, bool]:
    """Solve on the `size` rows nearest the start's margin, add the misplaced rows, and repeat.

    The working set only grows, so this ends.
    """
    run.enter("screen")
    cost, margins = problem.cost, problem.space.margins(start)
    live = cost > 0
    distance = margins if problem.hard else np.abs(margins - 1)
    if not live.all():
        distance = np.where(live, distance, np.inf)
    working = smallest(distance, size)
    inside = (margins < 1) & (not problem.hard)
    for label in (-1, 1):  # with a class missing, nothing would hold the intercept
        members = live & (problem.data.y == label)
        if not (members & (working | inside)).any():
            working |= members & smallest(np.where(members, distance, np.inf), size // 4 + 1)

    while True:
        restriction = problem.restricted(working & live, inside)
        found, solved = inner(restriction.small, restriction.lower(start))
        point = restriction.lift(found)
        del restriction
        if not solved or run.spent:
            return point, False
        shortfall = 1 - problem.space.margins(point)
        misplaced = np.flatnonzero(((shortfall > 0) != inside) & ~working & live)
        error = np.abs(shortfall[misplaced])
        assert point.alpha is not None
        # The objective is at least Σα/2, and the merged rows understate it by Σ c·error.
        excess = (
            error.max(initial=0) if problem.hard else cost[misplaced] @ error / point.alpha.sum()
        )
        if not excess > tol / 5:
            return point, math.isfinite(excess)
        held = int(np.count_nonzero(working))
        working[misplaced[smallest(-error, held // 2)]] = True
        if len(misplaced) > held // 4:  # the set was too narrow to hold the model in place
            working |= smallest(distance, held + held // 2)
        else:
            working |= smallest(np.abs(shortfall), min(4 * len(misplaced), held // 2))
            start = point
