"""Screening: solve a piecewise linear loss exactly, showing a solver only the rows near a corner.

The working set grows as in Joachims (1999). The other rows are merged, as in Park and Klabjan,
An aggregate and iterative disaggregate algorithm with proven optimality in machine learning (2016).
"""

import math
from collections.abc import Callable

import numpy as np

from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.problems.support import buffers
from dualgap.problems.support.arrays import Array, smallest
from dualgap.solvers.core.run import Run
from dualgap.solvers.semismooth.working_set_jit import locate, share_out

# Solves a restricted problem from a start, and says whether it succeeded.
Inner = Callable[[Problem, Point], tuple[Point, bool]]

_UNLIKELY = 0.1  # of tol, for an error that is only estimated


class Restriction:
    """The problem on the working rows, and on the mean of the others that have each `side`.

    By Jensen's inequality merging can only lower the objective, and it changes nothing where the
    sides are right. Rows with no loss are dropped, unless Σβ depends on their weight.
    """

    def __init__(self, problem: Problem, working: Array, side: Array) -> None:
        data = problem.data
        self.whole, self.rows = problem, np.flatnonzero(working)
        shares, sides, totals = buffers.empty((2, data.n)), [], list[float]()
        for wanted in (1, 0) if problem.balance else (-1, 1):
            if total := share_out(data.weights, side, working, wanted, shares[len(totals)]):
                sides.append(wanted)
                totals.append(total)
        self.sides = np.array(sides, dtype=float)
        self.shares = shares[: len(sides)]  # each row's, in each merged row
        labels = self.sides if problem.loss.targets == "two classes" else self.shares @ data.y
        offset = data.offset
        if offset is not None:
            offset = np.append(offset[self.rows], self.shares @ offset)
        y = np.append(data.y[self.rows], labels)
        weights = np.append(data.weights[self.rows], totals)
        self.small = problem.on(problem.space.reduced(self.rows, self.shares, y, weights, offset))

    def lift(self, point: Point) -> Point:
        assert point.beta is not None and point.intercept is not None
        merged = point.beta[len(self.rows) :]
        beta = np.dot(merged, self.shares, out=buffers.empty(self.whole.data.n))
        beta[self.rows] = point.beta[: len(self.rows)]
        if point.coef is None:
            return point._replace(beta=beta)
        coef, intercept = self.whole.data.from_local(np.append(point.coef, point.intercept))
        return Point(coef, intercept, beta, point.prices)

    def lower(self, point: Point) -> Point:
        beta, qp = point.beta, self.small.box_qp
        assert qp is not None
        if beta is not None:
            merged = slice(len(self.rows), None)
            bounds = np.where(self.sides > 0, qp.high[merged], qp.low[merged])
            beta = np.append(beta[self.rows], np.where(self.sides == 0, 0.0, bounds))
        if point.coef is None:
            return point._replace(beta=beta)
        return Point(point.coef, self.whole.data.theta_of(point)[-1], beta)

    def likely_error(self, start: Point, found: Point, distance: Array) -> float:
        """About how much the misplaced rows would add to the objective. The estimate is our own.

        Suppose that the other rows' scores moved as the working rows' did, half of them towards
        the corner that was at this `distance`.
        """
        data = self.small.data
        moved = np.abs(data.times(data.theta_of(found) - data.theta_of(start))[: len(self.rows)])
        moved.sort()
        near = distance < np.float32(moved[-1])
        near[self.rows] = False
        rows = np.flatnonzero(near)
        gaps = distance[rows].astype(np.float64)
        beyond = len(moved) - np.searchsorted(moved, gaps)  # how many moved further than each gap
        overshoot = np.append(0.0, np.cumsum(moved[::-1]))[beyond] - beyond * gaps
        return float(self.whole.cost[rows] @ overshoot) / (2 * len(moved))


def _located(problem: Problem, point: Point) -> tuple[Array, Array]:
    """Each row's side, and its distance from a corner."""
    qp, n, scores = problem.box_qp, problem.data.n, problem.space.scores(point)
    assert qp is not None
    if problem.data.offset is not None:  # p has it too
        scores -= problem.data.offset
    side, distance = np.empty(n, np.int8), buffers.empty(n, np.float32)
    locate(qp.p, qp.low, qp.high, float(qp.epsilon), scores, side, distance)
    return side, distance


def screened(
    problem: Problem, run: Run, start: Point, size: int, inner: Inner, tol: float, sure: bool
) -> tuple[Point, bool]:
    """Solve on the `size` rows nearest a corner at the start, add the misplaced rows, and repeat.

    The working set only grows, so this ends. Unless the caller must be `sure`, the pass that looks
    for misplaced rows is left to the certificate where it is unlikely to find any.
    """
    run.enter("screen")
    qp, cost = problem.box_qp, problem.cost
    assert qp is not None
    live, (side, distance) = cost > 0, _located(problem, start)
    if problem.hard:  # no row may have a loss, and those that do come first
        np.negative(distance, out=distance, where=side != 0)
        side[:], sure = 0, True
    working = smallest(distance, size)
    # Rows on both sides must hold the intercept in place.
    for wanted, present in ((-1, side.min() < 0), (1, side.max() > 0)):
        if present:
            continue
        members = qp.high > 0 if wanted > 0 else qp.low < 0
        if members.any() and not (members & working).any():
            working |= members & smallest(np.where(members, distance, np.inf), size // 4 + 1)

    while True:
        restriction = Restriction(problem, working & live, side)
        guess = restriction.lower(start)
        found, solved = inner(restriction.small, guess)
        point = restriction.lift(found)
        scale = problem.gap_scale(_objective_size(restriction.small, found), False)
        if not solved or run.spent:
            return point, False
        if not sure and restriction.likely_error(guess, found, distance) < _UNLIKELY * tol * scale:
            return point, True
        del restriction
        new_side, new_distance = _located(problem, point)
        misplaced = np.flatnonzero((new_side != side) & ~working)
        crossed_tube = new_side[misplaced] * side[misplaced] < 0
        error = new_distance[misplaced] + 2.0 * qp.epsilon * crossed_tube
        # The merged rows understate the objective by about Σ c·error.
        excess = error.max(initial=0) if problem.hard else cost[misplaced] @ error / scale
        if not excess > tol / 5:
            return point, math.isfinite(excess)
        held = int(np.count_nonzero(working))
        working[misplaced[smallest(-error, held // 2)]] = True
        if len(misplaced) > held // 4:  # the set was too narrow to hold the model in place
            working |= smallest(distance, held + held // 2)
        else:
            working |= smallest(new_distance, min(4 * len(misplaced), held // 2))
            if not problem.hard:
                distance = new_distance
                distance[misplaced] = 0.0
            start = point


def _objective_size(problem: Problem, point: Point) -> float:
    """The objective, within a factor of two at an optimum."""
    qp, beta = problem.box_qp, point.beta
    assert qp is not None and beta is not None and point.intercept is not None
    size = qp.p @ beta - qp.epsilon * np.abs(beta).sum() + problem.balance * point.intercept
    return abs(float(size)) + 1e-300
