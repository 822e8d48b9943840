"""How each contender is called. Each function prepares, off the clock, the call that is timed."""

import os
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import scipy.sparse as sp

import dualgap as dg
from dualgap.benchmarks import textbook
from dualgap.benchmarks.tasks import (
    CV_GRID,
    EPSILON,
    GRID,
    KERNEL_MODELS,
    MANY_CLASSES,
    NU,
    Answer,
    Task,
    inequalities,
)
from dualgap.problems.support.arrays import Array, dense

ENDLESS = 10**8  # iterations; the time limit stops a run
_HARD_C = 1e6  # how peers with no hard margin are given one
_CHUNK_ROWS = 100_000

Timed = Callable[[], Any]  # gives an Answer, a path's list of them, predictions or a SelfTimed


def with_ones(X: Any) -> Any:
    ones = np.ones((X.shape[0], 1))
    return sp.hstack([X, ones], "csr") if sp.issparse(X) else np.hstack([X, ones])


def _lazy(array: Array) -> Any:
    import dask.array as da

    return da.from_array(array, (_CHUNK_ROWS, *array.shape[1:])).persist()


def _answer(solution: dg.Solution) -> Answer:
    return Answer(solution.coef, solution.intercept, solution.alpha)


def _estimator(task: Task, **options: Any) -> Any:
    if task.model in KERNEL_MODELS:
        return dg.SVC(C=task.C, **options)
    if task.model in ("logistic", "multinomial"):
        return dg.LogisticRegression(C=task.C, **options)
    return dg.LinearSVC(
        C=task.C, loss="hinge" if task.model == "soft" else "squared_hinge", **options
    )


def ours(solver: str, task: Task, X: Any, y: Array, setting: float, **variant: Any) -> Timed:
    """The setting is `tol`, or above 1 an iteration limit."""
    limit: dict[str, Any] = {"max_iter": int(setting)} if setting > 1 else {"tol": setting}
    if task.mode == "cvxpy":
        timed: Timed = textbook.solved_by("dualgap", task, X, y, setting)
        return timed
    if task.model in MANY_CLASSES and task.mode != "lazy":
        return _fit(partial(_estimator, task, **limit), task, X, y, **variant)
    make = task.maker(X.shape[1])
    if task.mode == "path":
        return lambda: [_answer(found) for found in dg.path(make(X, y), task.Cs, **limit)]
    if task.mode == "cv":
        return lambda: _cross_validated(make(X, y))
    if task.mode == "lazy":
        X, y = _lazy(X), _lazy(y)
    if task.model == "predict":
        return partial(dg.solve(make(X, y), solver, **limit).decision_function, X)
    return lambda: _answer(dg.solve(make(X, y), solver, **limit))


def _cross_validated(problem: dg.Problem) -> Answer:
    found = dg.cross_validate(problem, CV_GRID, folds=5)
    return _answer(found.solution)._replace(C=float(found.C))


def grid_search(task: Task, X: Any, y: Array, tol: float, jobs: int = 1) -> Timed:
    """What `cross_validate` does, through scikit-learn and our estimator."""
    from sklearn.model_selection import GridSearchCV

    score = "neg_log_loss" if task.model == "logistic" else "accuracy"

    def timed() -> Answer:
        search = GridSearchCV(_estimator(task, tol=tol), {"C": CV_GRID}, scoring=score, n_jobs=jobs)
        best = search.fit(X, y).best_estimator_
        return _fitted(best, task, len(y))._replace(C=best.C)

    return timed


def separately(task: Task, X: Any, y: Array, tol: float) -> Timed:
    problem = task.maker(X.shape[1])
    return lambda: [_answer(dg.solve(problem(X, y, C=C), "native", tol=tol)) for C in task.Cs]


def _fit(make: Callable[[], Any], task: Task, X: Any, y: Array, jobs: int = 1) -> Timed:
    from sklearn.model_selection import GridSearchCV

    if task.model.endswith("predict"):
        model = make().fit(X, y)
        return partial(model.decision_function if task.model == "predict" else model.predict, X)

    def timed() -> Answer:
        if task.mode == "search":
            refit = partial(_position_in_grid, task.C)
            search = GridSearchCV(make(), {"C": GRID}, n_jobs=jobs, refit=refit)
            return _fitted(search.fit(X, y).best_estimator_, task, len(y))
        return _fitted(make().fit(X, y), task, len(y))

    return timed


def _position_in_grid(C: float, scores: Any) -> int:
    return GRID.index(C)


def _fitted(model: Any, task: Task, n: int) -> Answer:
    intercept, many = np.ravel(getattr(model, "intercept_", 0.0)), task.model in MANY_CLASSES
    if task.model not in KERNEL_MODELS:
        coef = np.atleast_2d(dense(model.coef_))
        return Answer(coef, intercept) if many else Answer(coef[0], intercept[0])
    beta = dense(model.dual_coef_)
    alpha = np.zeros((len(beta), n))
    alpha[:, model.support_] = beta if task.model == "svr" else np.abs(beta)
    return Answer(None, intercept, alpha) if many else Answer(None, intercept[0], alpha[0])


def logistic(
    package: str, task: Task, X: Any, y: Array, tol: float, jobs: int = 1, float32: bool = False,
    **options: Any,
) -> Timed:  # fmt: skip
    """These solvers compute in X's own precision, and float32 may stall short of the accuracy."""
    kind = import_module(f"{package}.linear_model").LogisticRegression
    make = partial(kind, C=task.C, tol=tol, **{"max_iter": ENDLESS} | options)
    return _fit(make, task, X if float32 else X.astype(float, copy=False), y, jobs)


def liblinear_svm(task: Task, X: Any, y: Array, tol: float, jobs: int = 1, **options: Any) -> Timed:
    from sklearn.svm import LinearSVC, LinearSVR

    kind = partial(LinearSVR, epsilon=EPSILON) if task.model == "linear-svr" else LinearSVC
    make = partial(kind, C=min(task.C, _HARD_C), tol=tol, max_iter=ENDLESS, **options)
    return _fit(make, task, X, y, jobs)


def liblinear_multicore(solvers: dict[str, str], task: Task, X: Any, y: Array, tol: float) -> Timed:
    """`solvers` has each model's own options. X is put into LIBLINEAR's format off the clock."""
    from liblinear import liblinearutil

    problem = liblinearutil.problem(y.astype(float), sp.csr_matrix(X, dtype=float))
    options = (
        f"-q -c {min(task.C, _HARD_C)!r} -e {tol!r} -p {EPSILON} -n {NU} {solvers[task.model]}"
    )

    def timed() -> Answer:
        model = liblinearutil.train(problem, options.format(threads=os.cpu_count()))
        if task.model == "linear-novelty":
            return Answer(np.ctypeslib.as_array(model.w, X.shape[1:]).copy(), -model.rho)
        width = model.nr_class if task.model == "ovr" else 1
        W = np.ctypeslib.as_array(model.w, (X.shape[1] + 1, width)).T.copy()
        if task.model == "ovr":
            W = W[np.argsort(model.get_labels())]
            return Answer(W[:, :-1], W[:, -1])
        first_is_negative = task.model != "linear-svr" and model.get_labels()[0] == 0
        return _intercept_last(-W[0] if first_is_negative else W[0])

    return timed


def svm(
    package: str, task: Task, X: Any, y: Array, tol: float, jobs: int = 1, **options: Any
) -> Timed:
    module = import_module(f"{package}.svm")
    if "novelty" in task.model:
        kind = partial(module.OneClassSVM, nu=NU)
    elif "svr" in task.model:
        kind = partial(module.SVR, C=task.C, epsilon=EPSILON)
    else:
        kind = partial(module.SVC, C=min(task.C, _HARD_C))
    kernel = "rbf" if task.model in KERNEL_MODELS else "linear"
    return _fit(partial(kind, kernel=kernel, tol=tol, **options), task, X, y, jobs)


def glum(task: Task, X: Any, y: Array, tol: float) -> Timed:
    from glum import GeneralizedLinearRegressor

    options: dict[str, Any] = {"alpha": 1 / (task.C * len(y)), "l1_ratio": 0, "gradient_tol": tol}
    if task.mode == "constrained":
        options["A_ineq"], options["b_ineq"] = inequalities(X.shape[1])
    make = partial(GeneralizedLinearRegressor, family="binomial", max_iter=1000, **options)
    return _fit(make, task, X, y)


def _intercept_last(coef: Any) -> Answer:
    return Answer(coef[:-1], float(coef[-1]))


def rehline(task: Task, X: Any, y: Array, tol: float) -> Timed:
    from rehline import plqERM_Ridge

    limits = []
    if task.mode == "constrained":
        A, h = inequalities(X.shape[1])
        limits.append({"name": "custom", "A": np.pad(-A, ((0, 0), (0, 1))), "b": h})
    make = partial(
        plqERM_Ridge, {"name": "svm"}, limits, C=min(task.C, _HARD_C), tol=tol, max_iter=ENDLESS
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
