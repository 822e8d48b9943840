"""Who is timed. Each contender offers settings from loose to tight, and gets the best of them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import scipy.sparse as sp

from dualgap.benchmarks.workloads import Task
from dualgap.problems.arrays import Array
from dualgap.problems.certificate import Point
from dualgap.solvers.solve import solve_quietly

_ENDLESS = 10**8  # iterations; the time limit stops a run
_DECADES = tuple(10.0**-power for power in range(1, 13))
_HARD_C = 1e6  # how peers with no hard margin are given one

Timed = Callable[[], Point | Array]


@dataclass(frozen=True)
class Contender:
    name: str
    module: str  # imported before the clock starts
    models: tuple[str, ...]
    prepare: Callable[..., Timed]  # (task, X, y, setting, **variant), which is not timed
    settings: tuple[float, ...] = _DECADES
    variants: tuple[dict[str, Any], ...] = field(default=({},))
    role: str = "peer"  # or "ours", "route", "baseline", "textbook"
    penalises_intercept: bool = False
    most_columns: int = 10**9

    @property
    def installed(self) -> bool:
        return find_spec(self.module.partition(".")[0]) is not None


def with_ones(X: Any) -> Any:
    ones = np.ones((X.shape[0], 1))
    return sp.hstack([X, ones], "csr") if sp.issparse(X) else np.hstack([X, ones])


def _ours(solver: str, task: Task, X: Any, y: Array, setting: float) -> Timed:
    """The setting is `tol`, or above 1 an iteration limit."""
    limit: dict[str, Any] = {"max_iter": int(setting)} if setting > 1 else {"tol": setting}

    def fit() -> Any:
        return solve_quietly(task.problem(X, y), solver, **limit)

    def timed() -> Point:
        solution = fit()
        return Point(solution.coef, solution.intercept, solution.alpha)

    return partial(fit().decision_function, X) if task.model == "predict" else timed


def _linear(make: Callable[[], Any], X: Any, y: Array) -> Timed:
    def timed() -> Point:
        model = make().fit(X, y)
        return Point(np.ravel(model.coef_), float(np.ravel(getattr(model, "intercept_", 0))[0]))

    return timed


def _logistic(package: str, task: Task, X: Any, y: Array, tol: float, **options: Any) -> Timed:
    kind = import_module(f"{package}.linear_model").LogisticRegression
    return _linear(partial(kind, C=task.C, tol=tol, max_iter=_ENDLESS, **options), X, y)


def _liblinear_svm(task: Task, X: Any, y: Array, tol: float) -> Timed:
    from sklearn.svm import LinearSVC

    C = min(task.C, _HARD_C)
    return _linear(partial(LinearSVC, C=C, loss="hinge", tol=tol, max_iter=_ENDLESS), X, y)


def _svc(package: str, task: Task, X: Any, y: Array, tol: float, **options: Any) -> Timed:
    kernel = "rbf" if task.model in ("kernel", "predict") else "linear"
    kind = import_module(f"{package}.svm").SVC
    make = partial(kind, C=min(task.C, _HARD_C), kernel=kernel, tol=tol, **options)

    def timed() -> Point:
        model, alpha = make().fit(X, y), np.zeros(len(y))
        beta = model.dual_coef_
        alpha[model.support_] = np.abs(beta.toarray() if sp.issparse(beta) else beta)[0]
        return Point(None, float(model.intercept_[0]), alpha)

    return partial(make().fit(X, y).decision_function, X) if task.model == "predict" else timed


def _glum(task: Task, X: Any, y: Array, tol: float) -> Timed:
    from glum import GeneralizedLinearRegressor

    options = {"alpha": 1 / (task.C * len(y)), "l1_ratio": 0, "gradient_tol": tol, "max_iter": 1000}
    return _linear(partial(GeneralizedLinearRegressor, family="binomial", **options), X, y)


def _rehline(task: Task, X: Any, y: Array, tol: float) -> Timed:
    from rehline import plqERM_Ridge

    C = min(task.C, _HARD_C)
    make = partial(plqERM_Ridge, {"name": "svm"}, C=C, tol=tol, max_iter=_ENDLESS)
    fit = _linear(make, with_ones(X), 2.0 * y - 1)

    def timed() -> Point:
        coef = fit()[0]
        assert coef is not None
        return Point(coef[:-1], float(coef[-1]))

    return timed


def _textbook(solver: str, task: Task, X: Any, y: Array, tol: float) -> Timed:
    import cvxpy as cp

    options: dict[str, Any] = {"tol_gap_abs": tol, "tol_gap_rel": tol, "tol_feas": tol}
    if solver == "OSQP":
        options = {"eps_abs": tol, "eps_rel": tol, "max_iter": _ENDLESS}

    def timed() -> Point:
        w, b = cp.Variable(X.shape[1]), cp.Variable()
        margins = cp.multiply(2.0 * y - 1, X @ w + b)
        losses = cp.logistic(-margins) if task.model == "logistic" else cp.pos(1 - margins)
        cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + task.C * cp.sum(losses))).solve(
            solver, **options
        )
        return Point(w.value, float(b.value))

    return timed


_LOGISTIC, _LINEAR_SVM, _KERNEL = ("logistic",), ("soft", "hard"), ("kernel", "predict")
_ALL = _LOGISTIC + _LINEAR_SVM + _KERNEL
_ITERATIONS = (3.0, 10.0, 30.0, 100.0, 300.0, 1000.0, 3000.0)
_CACHES = ({"cache_size": 2000}, {"cache_size": 200})
_SKLEARN = "sklearn.linear_model"


def _sklearn(name: str, solver: str, dual: bool = False, **facts: Any) -> Contender:
    prepare = partial(_logistic, "sklearn", solver=solver, dual=dual)
    return Contender(name, _SKLEARN, _LOGISTIC, prepare, (1.0, *_DECADES), **facts)


CONTENDERS = (
    Contender("dualgap", "dualgap", _ALL, partial(_ours, "native"), (1e-6,), role="ours"),
    _sklearn("sklearn newton-cholesky", "newton-cholesky", most_columns=5000),
    _sklearn("LIBLINEAR dual", "liblinear", dual=True, penalises_intercept=True),
    _sklearn("LIBLINEAR primal", "liblinear", penalises_intercept=True),
    _sklearn("sklearn lbfgs", "lbfgs"),
    _sklearn("sklearn newton-cg", "newton-cg"),
    Contender("oneDAL lbfgs", "sklearnex.linear_model", _LOGISTIC, partial(_logistic, "sklearnex")),
    Contender("oneDAL newton-cg", "sklearnex.linear_model", _LOGISTIC,
              partial(_logistic, "sklearnex", solver="newton-cg")),
    Contender("glum", "glum", _LOGISTIC, _glum, most_columns=5000),
    Contender("ReHLine", "rehline", _LINEAR_SVM, _rehline, (1.0, *_DECADES),
              penalises_intercept=True),
    Contender("LIBLINEAR hinge", "sklearn.svm", _LINEAR_SVM, _liblinear_svm, (1.0, *_DECADES),
              penalises_intercept=True),
    Contender("oneDAL SVC", "sklearnex.svm", _LINEAR_SVM + _KERNEL, partial(_svc, "sklearnex"),
              _DECADES[1:], _CACHES),
    Contender("LIBSVM", "sklearn.svm", _LINEAR_SVM + _KERNEL, partial(_svc, "sklearn"),
              _DECADES[2:], _CACHES),
    Contender("dualgap osqp", "cvxpy", ("soft",), partial(_ours, "osqp"), (1e-6,), role="route"),
    Contender("dualgap clarabel", "cvxpy", ("logistic", "soft"), partial(_ours, "clarabel"),
              (1e-6,), role="route"),
    Contender("textbook osqp", "cvxpy", ("soft",), partial(_textbook, "OSQP"), _DECADES[2:],
              role="textbook"),
    Contender("textbook clarabel", "cvxpy", ("logistic", "soft"), partial(_textbook, "CLARABEL"),
              _DECADES[3:], role="textbook"),
    *(Contender(f"dualgap {name}", "dualgap", ("logistic", "soft"), partial(_ours, name),
                _ITERATIONS, role="baseline") for name in ("gd", "sgd", "accelerated")),
)  # fmt: skip
BY_NAME = {contender.name: contender for contender in CONTENDERS}
