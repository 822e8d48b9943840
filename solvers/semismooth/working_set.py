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
from dualgap.solvers.semismooth.pieces import distance_to_corner, sides

# Solves a restricted problem from a start, and says whether it succeeded.
Inner = Callable[[Problem, Point], tuple[Point, bool]]


class Restriction:
    """The problem on the working rows, and on the mean of the others that have each `side`.

    By Jensen's inequality merging can only lower the objective, and it changes nothing where the
    sides are right. Rows with no loss are dropped, unless Σβ depends on their weight.
    """

    def __init__(self, problem: Problem, working: Array, side: Array) -> None:
        data = problem.data
        self.whole, self.rows = problem, np.flatnonzero(working)
        groups = {k: (side == k) & ~working for k in ((1, 0) if problem.balance else (-1, 1))}
        totals = {k: total for k, group in groups.items() if (total := data.weights @ group)}
        self.sides = np.array(list(totals), dtype=float)
        self.shares = buffers.empty((len(totals), data.n))  # each row's, in each merged row
        for share, k in zip(self.shares, totals, strict=True):
            np.multiply(data.weights, groups[k], out=share)
            share *= 1 / totals[k]
        labels = self.sides if problem.loss.targets == "two classes" else self.shares @ data.y
        offset = data.offset
        if offset is not None:
            offset = np.append(offset[self.rows], self.shares @ offset)
        y = np.append(data.y[self.rows], labels)
        weights = np.append(data.weights[self.rows], list(totals.values()))
        self.small = problem.on(problem.space.reduced(self.rows, self.shares, y, weights, offset))

    def lift(self, point: Point) -> Point:
        assert point.beta is not None and point.intercept is not None
        beta = point.beta[len(self.rows) :] @ self.shares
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


def _residuals(problem: Problem, point: Point) -> Array:
    assert problem.box_qp is not None
    scores = problem.space.scores(point)
    if problem.data.offset is not None:  # p has it too
        scores -= problem.data.offset
    return np.subtract(problem.box_qp.p, scores, out=scores)


def screened(
    problem: Problem, run: Run, start: Point, size: int, inner: Inner, tol: float
) -> tuple[Point, bool]:
    """Solve on the `size` rows nearest a corner at the start, add the misplaced rows, and repeat.

    The working set only grows, so this ends.
    """
    run.enter("screen")
    qp, cost, y = problem.box_qp, problem.cost, problem.data.y
    assert qp is not None
    live, residuals = cost > 0, _residuals(problem, start)
    if problem.hard:  # no row may have a loss, and those that do come first
        side, distance = np.zeros(len(y), np.int8), -y * residuals
    else:
        side, distance = sides(qp, residuals), distance_to_corner(qp, residuals)
    del residuals
    if not live.all():
        distance[~live] = np.inf
    working = smallest(distance, size)
    for members in (qp.low < 0, qp.high > 0):  # without both, nothing would hold the intercept
        if members.any() and not (members & (working | (side != 0))).any():
            working |= members & smallest(np.where(members, distance, np.inf), size // 4 + 1)

    while True:
        restriction = Restriction(problem, working & live, side)
        found, solved = inner(restriction.small, restriction.lower(start))
        point, scale = restriction.lift(found), _objective_size(restriction.small, found)
        del restriction
        if not solved or run.spent:
            return point, False
        residuals = _residuals(problem, point)
        misplaced = np.flatnonzero((sides(qp, residuals) != side) & ~working)
        error = np.abs(residuals[misplaced] - qp.epsilon * side[misplaced])
        error -= qp.epsilon * (side[misplaced] == 0)
        # The merged rows understate the objective by about Σ c·error.
        excess = error.max(initial=0) if problem.hard else cost[misplaced] @ error / scale
        if not excess > tol / 5:
            return point, math.isfinite(excess)
        held = int(np.count_nonzero(working))
        working[misplaced[smallest(-error, held // 2)]] = True
        if len(misplaced) > held // 4:  # the set was too narrow to hold the model in place
            working |= smallest(distance, held + held // 2)
        else:
            nearest = min(4 * len(misplaced), held // 2)
            working |= smallest(distance_to_corner(qp, residuals), nearest)
            start = point


def _objective_size(problem: Problem, point: Point) -> float:
    """The objective, within a factor of two at an optimum."""
    qp, beta = problem.box_qp, point.beta
    assert qp is not None and beta is not None and point.intercept is not None
    size = qp.p @ beta - qp.epsilon * np.abs(beta).sum() + problem.balance * point.intercept
    return abs(float(size)) + 1e-300
