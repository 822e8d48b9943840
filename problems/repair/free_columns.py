"""A feasible dual point where some columns have no penalty. Each of those needs Xⱼᵀβ = 0."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from dualgap.problems.certificate.check import STATIONARY
from dualgap.problems.data.columns import Columns
from dualgap.problems.data.dataset import Dataset
from dualgap.problems.data.factor import Factor, can_factorise
from dualgap.problems.data.rows import rows_of
from dualgap.problems.losses.logistic import LogLoss
from dualgap.problems.losses.softmax import Softmax
from dualgap.problems.penalties.sparse import SparsePenalty
from dualgap.problems.points import DualPoint, Point
from dualgap.problems.problem import Problem
from dualgap.problems.repair import obstacles, separation
from dualgap.problems.repair.many_classes import multinomial_multipliers
from dualgap.problems.repair.prices import curvature_of_penalty, prices_for, sparse_metric
from dualgap.problems.repair.two_classes import logistic_multipliers
from dualgap.problems.support.arrays import Array

# Where too few rows are inside their box to be moved, β is shrunk by these shares to make room.
_SHRINKAGES = (0.0, 0.0, 1e-11, 1e-9, 1e-7, 1e-4, 1e-1)
_ORTHOGONAL = 1e-6  # a cosine. The objective may fall by about this share along such a direction
_SETTLED = 1e-16  # of its terms: a residual this small is all rounding, so refinement can stop


def with_free_columns(problem: Problem, point: Point) -> DualPoint:
    data, loss, constraints = problem.data, problem.loss, problem.constraints
    assert problem.penalty.free is not None and point.coef is not None
    chosen, free = np.append(problem.penalty.free, True), free_part(problem)
    if point.beta is not None and not (constraints or isinstance(loss, LogLoss | Softmax)):
        clipped = loss.clip(data.y, problem.cost, point.beta)
        return _projected(problem, free, clipped, np.zeros(free.d + 1))  # which needs no scores
    zero = np.zeros(data.class_shape)[()]
    theta = data.to_local(point.coef, zero if point.intercept is None else point.intercept)
    scores = data.scores(theta)
    if point.intercept is None and data.fit_intercept:
        change = sum(loss.best_intercepts(data.y, problem.cost, scores)) / 2
        theta[-1] += change
        scores += change

    if isinstance(loss, Softmax):
        beta = None if chosen.all() else point.beta
        return _widened(multinomial_multipliers(free, data.y, theta[chosen], scores, beta), chosen)
    alpha = None if point.beta is None else point.beta * data.y
    if isinstance(loss, LogLoss) and (chosen.all() or not constraints):
        dual = logistic_multipliers(free, theta[chosen], data.y * scores, alpha, constraints)
        return _widened(dual, chosen)

    beta = loss.multipliers(data.y, problem.cost, scores) if point.beta is None else point.beta
    beta = loss.clip(data.y, problem.cost, beta)
    if not constraints:
        return _projected(problem, free, beta, np.zeros(free.d + 1))
    if isinstance(problem.penalty, SparsePenalty):
        H = sparse_metric(problem, beta)
    else:
        H = data.rows.gram(_room(problem, beta))
        H[np.diag_indices(data.d)] += curvature_of_penalty(problem)
    prices = prices_for(problem, point, beta, H)
    total = constraints.normal(prices)[chosen]
    if isinstance(loss, LogLoss):
        dual = logistic_multipliers(free, theta[chosen], data.y * scores, alpha, total=total)
        if dual.witness is not None:  # the constraints may or may not stop that direction
            return DualPoint(0 * beta, obstacle=obstacles.UNDECIDED)
    else:
        dual = _projected(problem, free, beta, total)
    return constraints.charged(dual.beta, prices) if dual.beta.any() else dual


def free_part(problem: Problem) -> Dataset:
    """The columns that have no penalty, with the rows' costs as their weights."""
    data, free = replace(problem.data, weights=problem.cost), problem.penalty.free
    assert free is not None
    if free.all():
        return data
    blocks, whole = data.rows.map(lambda block: block[:, np.flatnonzero(free)]), data.columns
    X = sp.vstack(blocks, "csr") if data.rows.sparse else np.vstack(blocks)
    columns = Columns(
        rows_of(X), whole.origin[free], whole.mean[free], whole.size[free], whole.fourth[free]
    )
    names = tuple((data.names or range(data.d))[j] for j in np.flatnonzero(free).tolist())
    return replace(data, X=X, columns=columns, names=names)


def _widened(dual: DualPoint, chosen: Array) -> DualPoint:
    """With a witness over the free columns spread over all of them."""
    if dual.witness is None:
        return dual
    witness = np.zeros((len(chosen), *dual.witness.shape[1:]))
    witness[chosen] = dual.witness
    return dual._replace(witness=witness)


def _room(problem: Problem, beta: Array) -> Array:
    """How far each β is from its nearer bound. Where it has none, its cost stands in."""
    low, high = problem.loss.box(problem.data.y, problem.cost)
    room = np.minimum(beta - low, high - beta)
    return np.where(room < np.inf, room, problem.cost)


def _hides_a_direction(free: Dataset, beta: Array, residual: Array) -> bool:
    """Whether β still has a part along the free columns, though each Xⱼᵀβ is small.

    It can along the difference of two columns that nearly repeat, if no row with room shows that.
    """
    live = free.weights > 0
    step = Factor(free.rows, free.weights, 0.0, free.fit_intercept).solve(residual)
    return bool(residual @ step > _ORTHOGONAL**2 * np.sum(beta[live] ** 2 / free.weights[live]))


def _projected(problem: Problem, free: Dataset, beta: Array, total: Array) -> DualPoint:
    """The least change that gives Zᵀβ = total, with each row's share weighted by its room."""
    y, cost, loss, nothing = free.y, problem.cost, problem.loss, DualPoint(0 * beta)
    if not can_factorise(free.n, free.d):
        return nothing._replace(obstacle=str(obstacles.too_large(free.n, free.d)))
    sizes = np.append(free.columns.size, 1.0 if free.fit_intercept else np.inf)
    for shrinkage in _SHRINKAGES:
        if obstacles.out_of_time(free.n, free.d):
            break
        beta = beta * (1 - shrinkage)
        room = _room(problem, beta)
        factor = Factor(free.rows, room, 0.0, free.fit_intercept)
        if factor.deficient and room[cost > 0].all():
            unsigned = replace(free, y=np.ones(free.n))
            if not separation.truly_aliased(unsigned, room > 0, factor):
                return nothing._replace(
                    obstacle=obstacles.collinearity(free) or obstacles.DOMINANT_ROWS
                )
        residual = free.transposed_times(beta) - total
        for _ in range(3):  # iterative refinement
            beta = loss.clip(y, cost, beta - room * free.times(factor.solve(residual)))
            residual = free.transposed_times(beta) - total
            terms = sizes * np.abs(beta).sum() + np.abs(total)
            if (np.abs(residual) <= _SETTLED * terms).all():
                return DualPoint(beta)
        stationary = (np.abs(residual) <= STATIONARY / 100 * terms).all()
        if stationary and not (factor.deficient and _hides_a_direction(free, beta, residual)):
            return DualPoint(beta)
        if room[cost > 0].min() == cost[cost > 0].min() and factor.rank >= np.count_nonzero(cost):
            break  # an exact fit, whose β is all rounding
    return nothing._replace(obstacle=obstacles.collinearity(free))
