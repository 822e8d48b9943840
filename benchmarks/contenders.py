"""Who is timed. Each contender offers settings from loose to tight, and gets the best of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from typing import Any

from dualgap.benchmarks import adapters, sparse_peers, textbook
from dualgap.benchmarks.tasks import MODELS, Task
from dualgap.problems.support import arguments

_DECADES = tuple(10.0**-power for power in range(1, 13))
_LASSO_DECADES = (*_DECADES, 1e-13, 1e-14, 1e-15, 1e-16)  # some bound a squared step
_FROM_ONE = (1.0, *_DECADES)
_ITERATIONS = (3.0, 10.0, 30.0, 100.0, 300.0, 1000.0, 3000.0)
_CACHES = ({"cache_size": 2000}, {"cache_size": 200})

_PRECISIONS: tuple[dict[str, Any], ...] = ({}, {"float32": True})
_FROM_EMPTY: tuple[dict[str, Any], ...] = ({}, {"steps": 10})  # a short path may beat a cold fit

_LOGISTIC, _SOFTMAX, _HINGE = ("logistic",), ("logistic", "multinomial"), ("soft", "hard")
_LINEAR = ("logistic", "soft")
_SVM = (*_HINGE, "kernel", "predict", "ovo", "ovo-predict", "svr", "linear-svr")
_LASSO = ("logistic+l1", "logistic+enet")
_QUADRATIC = ("soft", "squared", "soft+l1", "linear-svr")
_CONIC = (*_QUADRATIC, *_SOFTMAX, "logistic+l1")

# -R leaves the intercept unpenalised, which only the primal solvers can. -m is for those that
# have a parallel version.
_MULTICORE_PRIMAL = {
    model: f"-s {solver} -B 1 -R -m {{threads}}"
    for model, solver in {"logistic": 0, "ovr": 2, "squared+l1": 5, "logistic+l1": 6}.items()
}
_MULTICORE_DUAL = {
    "soft": "-s 3 -B 1 -m {threads}", "hard": "-s 3 -B 1 -m {threads}", "ovr": "-s 1 -B 1 -m {threads}",
}  # fmt: skip


@dataclass(frozen=True)
class Contender:
    name: str
    module: str  # imported before the clock starts
    models: tuple[str, ...]
    prepare: Callable[..., adapters.Timed]  # (task, X, y, setting, **variant), which is not timed
    settings: tuple[float, ...] = _DECADES
    variants: tuple[dict[str, Any], ...] = ({},)
    role: str = "peer"  # or "ours", "yardstick", "route", "baseline", "textbook", "default"
    modes: tuple[str, ...] = ("plain", "search")  # the kinds of task that it takes
    penalises_intercept: bool = False
    most_columns: int = 10**9
    probe: Callable[[], bool] | None = None  # whether a peer from outside Python is installed
    start_up: float = 0.0  # seconds that each call may spend off the clock
    warms_up: bool = False  # whether it always gets a first run off the clock

    @property
    def installed(self) -> bool:
        if self.probe:
            return self.probe()
        return find_spec(self.module.partition(".")[0]) is not None

    @property
    def certifies(self) -> bool:
        return self.role not in ("peer", "textbook", "default")

    def version_of(self, task: Task) -> Task:
        """A yardstick shows what constraints, or Dask, cost us, so it goes without them."""
        without = self.role == "yardstick" and task.mode in ("constrained", "lazy")
        return replace(task, mode="plain") if without else task


def _native(name: str, role: str, *modes: str) -> Contender:
    prepare = adapters.separately if modes == ("path",) else partial(adapters.ours, "native")
    return Contender(name, "dualgap", MODELS, prepare, (1e-6,), role=role, modes=modes)


def _logistic(name: str, solver: str, dual: bool = False, **facts: Any) -> Contender:
    package = "sklearnex" if name.startswith("oneDAL") else "sklearn"
    prepare = partial(adapters.logistic, package, solver=solver, dual=dual)
    models, own = (_LOGISTIC, True) if solver == "liblinear" else (_SOFTMAX, False)
    module = f"{package}.linear_model"
    variants = ({},) if solver == "liblinear" else _PRECISIONS
    return Contender(
        name, module, models, prepare, _FROM_ONE, variants, penalises_intercept=own, **facts
    )


def _liblinear_svm(name: str, models: tuple[str, ...], **options: Any) -> Contender:
    prepare = partial(adapters.liblinear_svm, **options)
    return Contender(name, "sklearn.svm", models, prepare, _FROM_ONE, penalises_intercept=True)


def _multicore(name: str, solvers: dict[str, str], **facts: Any) -> Contender:
    prepare = partial(adapters.liblinear_multicore, solvers)
    return Contender(
        name,
        "liblinear.liblinearutil",
        tuple(solvers),
        prepare,
        _FROM_ONE,
        modes=("plain",),
        **facts,
    )


def _lasso(
    name: str, module: str, models: tuple[str, ...], loosest: int, **facts: Any
) -> Contender:
    prepare = getattr(sparse_peers, name.split()[0])
    return Contender(
        name, module, models, prepare, _LASSO_DECADES[loosest:], modes=("plain", "path"), **facts
    )


def _textbook(
    solver: str, models: tuple[str, ...], loosest: int, *modes: str, **facts: Any
) -> Contender:
    prepare = partial(textbook.solved_by, solver.upper())
    return Contender(
        f"textbook {solver}",
        "cvxpy",
        models,
        prepare,
        _DECADES[loosest:],
        role="textbook",
        modes=("cvxpy", *modes),
        **facts,
    )


def _route(solver: str, models: tuple[str, ...]) -> Contender:
    prepare = partial(adapters.ours, solver)
    return Contender(f"dualgap {solver}", "cvxpy", models, prepare, (1e-6,), role="route")


CONTENDERS = (
    _native("dualgap", "ours", "plain", "search", "constrained", "lazy", "path", "cv", "cvxpy"),
    _native("dualgap, unconstrained", "yardstick", "constrained"),
    _native("dualgap, in memory", "yardstick", "lazy"),
    _native("dualgap, 20 solves", "yardstick", "path"),
    Contender("dualgap, GridSearchCV", "sklearn.model_selection", (*_LINEAR, "kernel"),
              adapters.grid_search, (1e-6,), ({"jobs": 2}, {"jobs": 1}), "yardstick", ("cv",)),
    Contender("sklearn default", "sklearn.linear_model", ("multinomial",),
              partial(adapters.logistic, "sklearn", float32=True, max_iter=100), (1e-4,),
              role="default"),
    _lasso("adelie", "adelie", (*_LASSO, "logistic+group", "multinomial+group"), 4,
           variants=({}, {"threads": True}, {"steps": 10})),
    _lasso("glmnet", "subprocess", (*_LASSO, "multinomial+l1", "multinomial+group"), 4,
           variants=_FROM_EMPTY, probe=sparse_peers.has_glmnet, start_up=10),
    _lasso("celer", "celer", ("logistic+l1",), 1, penalises_intercept=True),
    _lasso("skglm", "skglm", _LASSO, 1),
    _lasso("glum lasso", "glum", _LASSO, 1),
    _multicore("LIBLINEAR multi-core primal", _MULTICORE_PRIMAL),
    _multicore("LIBLINEAR multi-core dual", _MULTICORE_DUAL, penalises_intercept=True),
    _multicore("LIBLINEAR one-class", {"linear-novelty": "-s 21"}),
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
    _liblinear_svm("LIBLINEAR SVR", ("linear-svr",)),
    Contender("oneDAL SVM", "sklearnex.svm", _SVM, partial(adapters.svm, "sklearnex"),
              _DECADES[1:], _CACHES),
    Contender("LIBSVM", "sklearn.svm", (*_SVM, "novelty", "linear-novelty"),
              partial(adapters.svm, "sklearn"), _DECADES[2:], _CACHES),
    *(Contender(f"dask-glm {name}", "dask_glm.algorithms", _LOGISTIC,
                partial(adapters.dask_glm, name), (1e4, 1e3, 100, 10, *_FROM_ONE)[loosest:],
                modes=("lazy",), penalises_intercept=True)
      for name, loosest in (("lbfgs", 0), ("newton", 4), ("admm", 6))),
    _route("clarabel", _LINEAR),
    _textbook("clarabel", _CONIC, 3, "plain", "constrained"),
    _route("osqp", ("soft",)),
    _textbook("osqp", _QUADRATIC, 2, "plain", "constrained"),
    _textbook("highs", ("soft+l1",), 4, "plain",
              variants=({"highs_options": {"solver": "ipm"}}, {"highs_options": {"solver": "simplex"}})),
    _textbook("scs", _CONIC, 2),
    *(Contender(f"dualgap {name}", "dualgap", _LINEAR, partial(adapters.ours, name),
                _ITERATIONS, role="baseline") for name in ("gd", "sgd", "accelerated")),
)  # fmt: skip
BY_NAME = {contender.name: contender for contender in CONTENDERS}


def chosen(solvers: Sequence[str]) -> tuple[list[Contender], list[str]]:
    """Ours, and the installed rivals whose names contain one of these. A note names the rest."""
    for part in solvers:
        if not any(part.lower() in name.lower() for name in BY_NAME):
            arguments.choice("solver", part, list(BY_NAME))
    wanted = [
        contender
        for contender in CONTENDERS
        if contender.role in ("ours", "yardstick")
        or not solvers
        or any(part.lower() in contender.name.lower() for part in solvers)
    ]
    missing = ", ".join(contender.name for contender in wanted if not contender.installed)
    note = (
        f'Not installed: {missing}. In the checkout, pip install ".[bench]" brings all but adelie '
        "and R's glmnet."
    )
    return [contender for contender in wanted if contender.installed], [note] if missing else []
