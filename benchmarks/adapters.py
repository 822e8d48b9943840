"""How each contender is called. Each function prepares, off the clock, the call that is timed."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import scipy.sparse as sp

import dualgap as dg
from dualgap.benchmarks.tasks import GRID, MANY_CLASSES, PATH, Task, inequalities
from dualgap.problems.points import Point
from dualgap.problems.support.arrays import Array, dense
from dualgap.solvers.solve import solve_quietly

_ENDLESS = 10**8  # iterations; the time limit stops a run
_HARD_C = 1e6  # how peers with no hard margin are given one
_CHUNK_ROWS = 100_000

Timed = Callable[[], Point | list[Point] | Array]


def with_ones(X: Any) -> Any:
    ones = np.ones((X.shape[0], 1))
    return sp.hstack([X, ones], "csr") if sp.issparse(X) else np.hstack([X, ones])


def _lazy(array: Array) -> Any:
    import dask.array as da

    return da.from_array(array, (_CHUNK_ROWS, *array.shape[1:])).persist()


def _point(solution: dg.Solution) -> Point:
    return Point(solution.coef, solution.intercept, solution.alpha)


def ours(solver: str, task: Task, X: Any, y: Array, setting: float, **variant: Any) -> Timed:
    """The setting is `tol`, or above 1 an iteration limit."""
    limit: dict[str, Any] = {"max_iter": int(setting)} if setting > 1 else {"tol": setting}
    if task.model in MANY_CLASSES:
        kind = {"multinomial": dg.LogisticRegression, "ovr": dg.LinearSVC, "ovo": dg.SVC}
        return _fit(partial(kind[task.model], C=task.C, **limit), task, X, y, **variant)
    make = task.maker(X.shape[1])
    if task.mode == "path":
        return lambda: [_point(found) for found in dg.path(make(X, y), PATH, **limit)]
    if task.mode == "lazy":
        X, y = _lazy(X), _lazy(y)
    if task.model == "predict":
        return partial(solve_quietly(make(X, y), solver, **limit).decision_function, X)
    return lambda: _point(solve_quietly(make(X, y), solver, **limit))


def separately(task: Task, X: Any, y: Array, tol: float) -> Timed:
    problem = task.maker(X.shape[1])
    return lambda: [_point(solve_quietly(problem(X, y, C=C), "native", tol=tol)) for C in PATH]


def _fit(make: Callable[[], Any], task: Task, X: Any, y: Array, jobs: int = 1) -> Timed:
    from sklearn.model_selection import GridSearchCV

    if task.model == "predict":
        return partial(make().fit(X, y).decision_function, X)

    def timed() -> Point:
        if task.mode == "search":
            refit = partial(_position_in_grid, task.C)
            search = GridSearchCV(make(), {"C": GRID}, n_jobs=jobs, refit=refit)
            return _fitted_point(search.fit(X, y).best_estimator_, task, len(y))
        return _fitted_point(make().fit(X, y), task, len(y))

    return timed


def _position_in_grid(C: float, scores: Any) -> int:
    return GRID.index(C)


def _fitted_point(model: Any, task: Task, n: int) -> Point:
    coef: Any = None
    alpha, intercept = None, np.ravel(getattr(model, "intercept_", 0.0))
    if hasattr(model, "kernel"):
        beta = dense(model.dual_coef_)
        alpha = np.zeros((len(beta), n))
        alpha[:, model.support_] = np.abs(beta)
    else:
        coef = np.atleast_2d(model.coef_)
    if task.model in MANY_CLASSES:
        return Point(coef, intercept, alpha)
    return Point(coef[0], intercept[0]) if alpha is None else Point(None, intercept[0], alpha[0])


def logistic(
    package: str, task: Task, X: Any, y: Array, tol: float, jobs: int = 1, **options: Any
) -> Timed:
    kind = import_module(f"{package}.linear_model").LogisticRegression
    return _fit(partial(kind, C=task.C, tol=tol, max_iter=_ENDLESS, **options), task, X, y, jobs)


def liblinear_svm(task: Task, X: Any, y: Array, tol: float, jobs: int = 1, **options: Any) -> Timed:
    from sklearn.svm import LinearSVC

    make = partial(LinearSVC, C=min(task.C, _HARD_C), tol=tol, max_iter=_ENDLESS, **options)
    return _fit(make, task, X, y, jobs)


def svc(
    package: str, task: Task, X: Any, y: Array, tol: float, jobs: int = 1, **options: Any
) -> Timed:
    kernel = "linear" if task.model in ("soft", "hard") else "rbf"
    kind = import_module(f"{package}.svm").SVC
    make = partial(kind, C=min(task.C, _HARD_C), kernel=kernel, tol=tol, **options)
    return _fit(make, task, X, y, jobs)


def glum(task: Task, X: Any, y: Array, tol: float) -> Timed:
    from glum import GeneralizedLinearRegressor

    options: dict[str, Any] = {"alpha": 1 / (task.C * len(y)), "l1_ratio": 0, "gradient_tol": tol}
    if task.mode == "constrained":
        options["A_ineq"], options["b_ineq"] = inequalities(X.shape[1])
    make = partial(GeneralizedLinearRegressor, family="binomial", max_iter=1000, **options)
    return _fit(make, task, X, y)


def _intercept_last(coef: Any) -> Point:
    return Point(coef[:-1], float(coef[-1]))


def rehline(task: Task, X: Any, y: Array, tol: float) -> Timed:
    from rehline import plqERM_Ridge

    limits = []
    if task.mode == "constrained":
        A, h = inequalities(X.shape[1])
        limits.append({"name": "custom", "A": np.pad(-A, ((0, 0), (0, 1))), "b": h})
    make = partial(
        plqERM_Ridge, {"name": "svm"}, limits, C=min(task.C, _HARD_C), tol=tol, max_iter=_ENDLESS
    )
    X, signs = with_ones(X), 2.0 * y - 1
    return lambda: _intercept_last(make().fit(X, signs).coef_)


def dask_glm(method: str, task: Task, X: Any, y: Array, tol: float) -> Timed:
    """Its Newton's method ignores the penalty, which on millions of rows hardly moves w."""
    options = {"regularizer": "l2", "lamduh": 1 / task.C, "normalize": False, "max_iter": 1000}
    options |= {"abstol": tol, "reltol": tol} if method == "admm" else {"tol": tol}
    fit = getattr(import_module("dask_glm.algorithms"), method)
    X, y = _lazy(with_ones(X)), _lazy(y)
    return lambda: _intercept_last(np.asarray(fit(X, y, **options)))


def textbook(solver: str, task: Task, X: Any, y: Array, tol: float) -> Timed:
    import cvxpy as cp

    options: dict[str, Any] = {"tol_gap_abs": tol, "tol_gap_rel": tol, "tol_feas": tol}
    if solver == "OSQP":
        options = {"eps_abs": tol, "eps_rel": tol, "max_iter": _ENDLESS}
    A, h = inequalities(X.shape[1])

    def timed() -> Point:
        w, b = cp.Variable(X.shape[1]), cp.Variable()
        margins = cp.multiply(2.0 * y - 1, X @ w + b)
        losses = cp.logistic(-margins) if task.model == "logistic" else cp.pos(1 - margins)
        objective = cp.Minimize(cp.sum_squares(w) / 2 + task.C * cp.sum(losses))
        limits = [A @ w <= h] if task.mode == "constrained" else []
        cp.Problem(objective, limits).solve(solver, **options)
        return Point(w.value, float(b.value))

    return timed
