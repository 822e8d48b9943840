"""Who is timed. Each contender offers settings from loose to tight, and gets the best of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from typing import Any

from dualgap.benchmarks import adapters
from dualgap.benchmarks.tasks import MODELS, Task

_DECADES = tuple(10.0**-power for power in range(1, 13))
_FROM_ONE = (1.0, *_DECADES)
_ITERATIONS = (3.0, 10.0, 30.0, 100.0, 300.0, 1000.0, 3000.0)
_CACHES = ({"cache_size": 2000}, {"cache_size": 200})

_LOGISTIC, _SOFTMAX, _HINGE = ("logistic",), ("logistic", "multinomial"), ("soft", "hard")
_LINEAR, _SVM = ("logistic", "soft"), ("soft", "hard", "kernel", "predict", "ovo")


@dataclass(frozen=True)
class Contender:
    name: str
    module: str  # imported before the clock starts
    models: tuple[str, ...]
    prepare: Callable[..., adapters.Timed]  # (task, X, y, setting, **variant), which is not timed
    settings: tuple[float, ...] = _DECADES
    variants: tuple[dict[str, Any], ...] = ({},)
    role: str = "peer"  # or "ours", "yardstick", "route", "baseline", "textbook"
    modes: tuple[str, ...] = ("plain", "search")  # the kinds of task that it takes
    penalises_intercept: bool = False
    most_columns: int = 10**9

    @property
    def installed(self) -> bool:
        return find_spec(self.module.partition(".")[0]) is not None

    @property
    def certifies(self) -> bool:
        return self.role not in ("peer", "textbook")

    def version_of(self, task: Task) -> Task:
        """A yardstick shows what constraints, or Dask, cost us, so it goes without them."""
        without = self.role == "yardstick" and task.mode != "path"
        return replace(task, mode="plain") if without else task


def _native(name: str, role: str, *modes: str) -> Contender:
    prepare = adapters.separately if modes == ("path",) else partial(adapters.ours, "native")
    return Contender(name, "dualgap", MODELS, prepare, (1e-6,), role=role, modes=modes)


def _logistic(name: str, solver: str, dual: bool = False, **facts: Any) -> Contender:
    package = "sklearnex" if name.startswith("oneDAL") else "sklearn"
    prepare = partial(adapters.logistic, package, solver=solver, dual=dual)
    models, own = (_LOGISTIC, True) if solver == "liblinear" else (_SOFTMAX, False)
    module = f"{package}.linear_model"
    return Contender(name, module, models, prepare, _FROM_ONE, penalises_intercept=own, **facts)


def _liblinear_svm(name: str, models: tuple[str, ...], **options: Any) -> Contender:
    prepare = partial(adapters.liblinear_svm, **options)
    return Contender(name, "sklearn.svm", models, prepare, _FROM_ONE, penalises_intercept=True)


def _through_cvxpy(solver: str, models: tuple[str, ...], loosest: int) -> tuple[Contender, ...]:
    ours, textbook = partial(adapters.ours, solver), partial(adapters.textbook, solver.upper())
    return (
        Contender(f"dualgap {solver}", "cvxpy", models, ours, (1e-6,), role="route"),
        Contender(f"textbook {solver}", "cvxpy", models, textbook, _DECADES[loosest:],
                  role="textbook", modes=("plain", "constrained")),
    )  # fmt: skip


CONTENDERS = (
    _native("dualgap", "ours", "plain", "search", "constrained", "lazy", "path"),
    _native("dualgap, unconstrained", "yardstick", "constrained"),
    _native("dualgap, in memory", "yardstick", "lazy"),
    _native("dualgap, 20 solves", "yardstick", "path"),
    _logistic("sklearn newton-cholesky", "newton-cholesky", most_columns=5000),
    _logistic("LIBLINEAR dual", "liblinear", dual=True),
    _logistic("LIBLINEAR primal", "liblinear"),
    _logistic("oneDAL lbfgs", "lbfgs"),
    _logistic("oneDAL newton-cg", "newton-cg"),
    _logistic("sklearn lbfgs", "lbfgs"),
    _logistic("sklearn newton-cg", "newton-cg"),
    replace(_logistic("sklearn sag", "sag"), models=("multinomial",)),
    Contender("glum", "glum", _LOGISTIC, adapters.glum, modes=("plain", "constrained"),
              most_columns=5000),
    Contender("ReHLine", "rehline", _HINGE, adapters.rehline, _FROM_ONE,
              modes=("plain", "constrained"), penalises_intercept=True),
    _liblinear_svm("LIBLINEAR hinge", _HINGE, loss="hinge"),
    _liblinear_svm("LIBLINEAR squared primal", ("ovr",), dual=False),
    _liblinear_svm("LIBLINEAR squared dual", ("ovr",), dual=True),
    Contender("oneDAL SVC", "sklearnex.svm", _SVM, partial(adapters.svc, "sklearnex"),
              _DECADES[1:], _CACHES),
    Contender("LIBSVM", "sklearn.svm", _SVM, partial(adapters.svc, "sklearn"),
              _DECADES[2:], _CACHES),
    *(Contender(f"dask-glm {name}", "dask_glm.algorithms", _LOGISTIC,
                partial(adapters.dask_glm, name), (1e4, 1e3, 100, 10, *_FROM_ONE)[loosest:],
                modes=("lazy",), penalises_intercept=True)
      for name, loosest in (("lbfgs", 0), ("newton", 4), ("admm", 6))),
    *_through_cvxpy("clarabel", _LINEAR, 3),
    *_through_cvxpy("osqp", ("soft",), 2),
    *(Contender(f"dualgap {name}", "dualgap", _LINEAR, partial(adapters.ours, name),
                _ITERATIONS, role="baseline") for name in ("gd", "sgd", "accelerated")),
)  # fmt: skip
BY_NAME = {contender.name: contender for contender in CONTENDERS}
