"""Wide data. The optimal w lies in the span of the rows, so n coordinates are enough."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack, qr

from dualgap.problems.points import Point
from dualgap.problems.data.dataset import Dataset
from dualgap.problems.problem import Problem
from dualgap.problems.spaces.linear import LinearSpace
from dualgap.problems.support.arrays import Array, dense
from dualgap.solvers.core.run import Method, Run

Basis = tuple[Array, Callable[[Array], Array]]  # the rows' coordinates, and w from its coordinates


def by_cholesky(data: Dataset) -> Basis:
    """XXᵀ = LLᵀ. Fast, but it squares the condition number."""
    factor, order, rank, _ = lapack.dpstrf(LinearSpace(data).gram(None), lower=True)
    factor, rank = np.tril(factor), max(rank, 1)

    def expand(u: Array) -> Array:
        mixture = np.zeros(data.n)
        mixture[order[:rank] - 1] = lapack.dtrtrs(factor[:rank, :rank], u, lower=True, trans=1)[0]
        return data.rows.transposed_times(mixture)

    return factor[np.argsort(order), :rank], expand


def by_qr(data: Dataset) -> Basis:
    """Xᵀ = QR, with the largest columns first so that the small ones keep their digits."""
    size = data.columns.size
    order = np.argsort(-size)[: max(np.count_nonzero(size), 1)]
    X = np.asarray(dense(data.rows.in_memory()[:, order]), dtype=np.float64)
    q, r, pivots = qr(X.T, mode="economic", pivoting=True)
    return r.T[np.argsort(pivots)], lambda u: np.bincount(order, q @ u, data.d)


def in_row_space(basis: Callable[[Dataset], Basis], method: Method) -> Method:
    def solve(problem: Problem, run: Run, start: Point | None) -> None:
        run.enter("row-space")
        data = problem.data
        coordinates, expand = basis(data)
        small = problem.on(LinearSpace(data.with_columns(np.ascontiguousarray(coordinates))))
        if start is not None and start.alpha is not None:
            u = coordinates.T @ (start.alpha * data.y)
            b = data.theta_of(start)[-1] if start.coef is not None else 0
            start = Point(u, b, start.alpha)
        else:
            start = None
        with run.within(small, run.tol / 2) as inner:
            method(small, inner, start)
        if (best := inner.best) is not None:
            coef, intercept = data.from_local(np.append(expand(best.coef), best.intercept))
            run.offer(Point(coef, intercept if best.interval is None else None, best.alpha))

    return solve
