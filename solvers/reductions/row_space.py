"""Wide data. Under the plain ridge the optimal w lies in the span of the rows, so n coordinates
are enough (Hastie and Tibshirani, Efficient quadratic regularization for expression arrays, 2004).
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, qr

from dualgap.problems.data.dataset import Dataset
from dualgap.problems.data.factor import MOST_COLUMNS
from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.problems.spaces.linear import LinearSpace
from dualgap.problems.support.arrays import Array, dense
from dualgap.solvers.core import costs
from dualgap.solvers.core.continuation import with_starts
from dualgap.solvers.core.ordering import in_turn
from dualgap.solvers.core.run import Method, Run

_MOST_QR_ENTRIES = 5e7  # it works on a dense copy of X
_QR_OVER_CHOLESKY = 10  # in cost


class Basis(NamedTuple):
    coordinates: Array  # of the rows
    expand: Callable[[Array], Array]  # w, from its coordinates


def _by_cholesky(data: Dataset) -> Basis:
    """XXᵀ = LLᵀ. Fast, but it squares the condition number."""
    factor, order, rank, _ = lapack.dpstrf(LinearSpace(data).gram(None), lower=True)
    factor, rank = np.tril(factor), max(rank, 1)

    def expand(u: Array) -> Array:
        mixture = np.zeros((data.n, *data.class_shape))
        mixture[order[:rank] - 1] = lapack.dtrtrs(factor[:rank, :rank], u, lower=True, trans=1)[0]
        return data.rows.transposed_times(mixture)

    return Basis(factor[np.argsort(order), :rank], expand)


def _by_qr(data: Dataset) -> Basis:
    """Xᵀ = QR, with the largest columns first so that the small ones keep their digits."""
    size = data.columns.size
    order = np.argsort(-size)[: max(np.count_nonzero(size), 1)]
    X = np.asarray(dense(data.rows.in_memory()[:, order]), dtype=np.float64)
    q, r, pivots = qr(X.T, mode="economic", pivoting=True)

    def expand(u: Array) -> Array:
        w = np.zeros((data.d, *data.class_shape))
        w[order] = q @ u
        return w

    return Basis(r.T[np.argsort(pivots)], expand)


def in_coordinates(problem: Problem, coordinates: Array) -> Problem:
    """The problem on these columns. Shifting them would change an objective with a term in b."""
    X = np.ascontiguousarray(coordinates)
    return problem.on(LinearSpace(problem.data.with_columns(X, may_shift=not problem.balance)))


def _solve(
    basis: Callable[[Dataset], Basis],
    inner_methods: Sequence[Method],
    problem: Problem,
    run: Run,
    start: Point | None,
) -> None:
    data = problem.data
    coordinates, expand = basis(data)
    inner_start = None
    if start is not None and start.beta is not None:
        b = problem.origin().intercept if start.coef is None else data.theta_of(start)[-1]
        inner_start = Point(coordinates.T @ start.beta, b, start.beta)
    inner = run.within(in_coordinates(problem, coordinates), run.tol / 2)
    in_turn(inner, inner_methods, inner_start)
    if (best := inner.best) is not None:
        coef, intercept = data.from_local(np.concatenate([expand(best.coef), [best.intercept]]))
        run.offer(Point(coef, intercept if best.interval is None else None, best.beta))


def _solve_path(inner_methods: Sequence[Method], runs: Sequence[Run]) -> None:
    """The basis does not depend on C."""
    with runs[0].timed():
        basis = _by_cholesky(runs[0].problem.data)
    for run, start in with_starts(runs):
        if not run.spent:
            run.enter("row-space")
            _solve(lambda data: basis, inner_methods, run.problem, run, start)


def _supports(inner_methods: Sequence[Method], problem: Problem) -> bool:
    data = problem.data
    if not (problem.space.explicit and problem.plain_ridge) or problem.constraints:
        return False
    if data.n >= data.d or data.n > MOST_COLUMNS:
        return False
    if not data.rows.local and (data.d <= MOST_COLUMNS or not data.rows.gatherable):
        return False
    narrow = in_coordinates(problem, np.zeros((data.n, 1)))
    return any(method.supports(narrow) for method in inner_methods)


def _cost(problem: Problem) -> float:
    rows = problem.data.rows
    gram = (0.5 if rows.sparse else 0.015) * rows.n * rows.entries
    if rows.sparse:  # two rows meet only in the columns that they share
        gram = min(gram, 20.0 * rows.n**2)
    factorisations = 40 if problem.piecewise_linear else 10
    return gram + factorisations * (costs.cholesky(rows.n) + costs.CALL)


def methods(inner_methods: Sequence[Method]) -> tuple[Method, Method]:
    """The two reductions, each of which hands its n columns to `inner_methods`."""

    def supports_qr(problem: Problem) -> bool:
        data = problem.data
        if not _supports(inner_methods, problem):
            return False
        return bool(data.n * np.count_nonzero(data.columns.size) <= _MOST_QR_ENTRIES)

    return (
        Method(
            "row-space",
            partial(_solve, _by_cholesky, inner_methods),
            partial(_supports, inner_methods),
            _cost,
            partial(_solve_path, inner_methods),
        ),
        Method(
            "row-space-qr",
            partial(_solve, _by_qr, inner_methods),
            supports_qr,
            lambda problem: _QR_OVER_CHOLESKY * _cost(problem),
        ),
    )
