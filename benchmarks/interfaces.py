"""`dualgap bench --interfaces`: every call that users make, beside its nearest yardstick.

Peers run at their defaults here, which are mostly less accurate than ours.
"""

import os
import pickle
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn import linear_model, svm
from sklearn.datasets import dump_svmlight_file
from tqdm import tqdm

import dualgap as dg
from dualgap.benchmarks import datasets
from dualgap.benchmarks.clock import median_seconds
from dualgap.benchmarks.summary import times
from dualgap.benchmarks.tasks import PATH, Task
from dualgap.benchmarks.textbook import solved_by
from dualgap.problems.support.arguments import choice
from dualgap.solvers.results.tables import duration

HEADER = ["interface", "input", "dualgap", "yardstick", "its time", "lead"]
_SIZES = (100, 10_000, 1_000_000)
_FORMS = ("array", "frame", "float32", "sparse", "6 classes")
_MOST_FOR_SLOW = 10_000  # rows, for kernels and for programs that CVXPY sees whole

Call = Callable[[], Any]


class Race(NamedTuple):
    interface: str
    ours: Call
    yardstick: str
    theirs: Call


def _input(n: int, form: str) -> tuple[Any, Any]:
    X, y = datasets.customers(n, 6 if form == "6 classes" else 2)
    if form == "frame":
        return pd.DataFrame(X).add_prefix("x"), pd.Series(np.array(["stayed", "left"])[y])
    if form == "sparse":
        return sp.csr_matrix(X * (np.abs(X) > 0.9)), y
    return X.astype(np.float32) if form == "float32" else X, y


def _estimators(X: Any, y: Any) -> Iterator[Race]:
    for name, module in (("LogisticRegression", linear_model), ("LinearSVC", svm), ("SVC", svm)):
        if name != "SVC" or len(y) <= _MOST_FOR_SLOW:
            ours, theirs = getattr(dg, name)(), getattr(module, name)()
            calls = {"fit": (X, y), "predict": (X,), "predict, one row": (X[:1],)}
            for call, arguments in calls.items():
                one, other = (
                    partial(getattr(model, call.partition(",")[0]), *arguments)
                    for model in (ours, theirs)
                )
                yield Race(f"{name}.{call}", one, "scikit-learn", other)


def _solve(kind: Any, X: Any, y: Any, *route: Any, **options: Any) -> Callable[[], dg.Solution]:
    return lambda: dg.solve(kind(X, y, C=1.0), *route, **options)


def _routes(X: Any, y: Any) -> Iterator[Race]:
    small = len(y) <= _MOST_FOR_SLOW
    peers = {dg.Logistic: linear_model.LogisticRegression(), dg.SoftMarginSVM: svm.LinearSVC()}
    for kind, peer in (peers | ({dg.KernelSVM: svm.SVC()} if small else {})).items():
        for solver in ("auto", "native") if len(y) < 1000 else ("auto",):
            ours, theirs = _solve(kind, X, y, solver), partial(peer.fit, X, y)
            yield Race(f"solve {kind.__name__} {solver}", ours, "scikit-learn", theirs)


def _solvers(X: Any, y: Any) -> Iterator[Race]:
    small = len(y) <= _MOST_FOR_SLOW
    pairs = [("soft", "osqp"), ("soft", "clarabel")]
    if small:
        pairs.append(("logistic", "clarabel"))
    for model, solver in pairs:
        kind, name = (dg.Logistic if model == "logistic" else dg.SoftMarginSVM), "textbook CVXPY"
        theirs: Call = solved_by(solver.upper(), Task(model), X, y, 1e-6)
        if not small or (solver == "osqp" and len(y) > 1000):  # it would take minutes
            name, theirs = "solver=native", _solve(kind, X, y, "native")
        yield Race(f"solve {kind.__name__} {solver}", _solve(kind, X, y, solver), name, theirs)
    for solver in ("gd", "sgd", "accelerated"):
        ours = _solve(dg.Logistic, X, y, solver, max_iter=20)
        yield Race(f"solve Logistic {solver}", ours, "20 passes", partial(_passes, X, 20))


def _passes(X: Any, count: int) -> None:
    """The least that a gradient needs: Xw, an exponential for each row, and Xᵀv."""
    for _ in range(count):
        X.T @ np.exp(X @ np.zeros(X.shape[1]))


def _analysis(X: Any, y: Any) -> Iterator[Race]:
    problem, fit = dg.Logistic(X, y, C=1.0), linear_model.LogisticRegression
    found = dg.solve(problem)
    certify = partial(dg.certify, problem, found.coef, found.intercept)
    yield Race("certify", partial(certify, found.alpha), "one pass", partial(_passes, X, 1))
    yield Race("certify, no alpha", certify, "a solve", partial(dg.solve, problem))

    def warm_fits() -> None:
        model = fit(warm_start=True)
        for C in PATH:
            model.set_params(C=C).fit(X, y)

    yield Race("path", partial(dg.path, problem, PATH), "scikit-learn, warm starts", warm_fits)
    yield Race(
        "summary, with its fit", lambda: dg.solve(dg.Logistic(X, y), "native").summary(),
        "newton-cholesky, fit alone", partial(fit(C=np.inf, solver="newton-cholesky").fit, X, y),
    )  # fmt: skip
    if len(y) <= _MOST_FOR_SLOW:
        textbook = solved_by("CLARABEL", Task("logistic"), X, y, 1e-8)
        yield Race("compare", partial(dg.compare, problem), "one textbook solve", textbook)
    else:
        yield Race("compare", partial(dg.compare, problem), "a solve", partial(dg.solve, problem))
    if find_spec("matplotlib"):
        boundary = _drawn(partial(dg.plot.boundary, found, X))
        scatter = _drawn(lambda ax: ax.scatter(*X[:3000, :2].T, c=y[:3000]))
        yield Race("plot.boundary", boundary, "a scatter plot", scatter)


def _models(X: Any, y: Any) -> Iterator[Race]:
    """Sparse penalties, the choice of C, the other losses, and a model written in CVXPY."""
    C, Cs, target = 100 / len(y), np.geomspace(1e-3, 100, 10), X[:, 0] * X[:, 1] + y
    pairs = {
        "LogisticRegression.fit, L1": (
            dg.LogisticRegression(C=C, l1_ratio=1),
            linear_model.LogisticRegression(C=C, l1_ratio=1, solver="liblinear"),
        ),
        "LogisticRegressionCV.fit": (
            dg.LogisticRegressionCV(Cs=Cs),
            linear_model.LogisticRegressionCV(Cs=Cs, scoring="neg_log_loss"),
        ),
    }
    for name, (ours, theirs) in pairs.items():
        yield Race(name, partial(ours.fit, X, y), "scikit-learn", partial(theirs.fit, X, y))
    found = _solve(dg.Logistic, X, y)
    yield Race("verify", partial(dg.verify, found(), X, y), "a solve", found)
    if len(y) > _MOST_FOR_SLOW:
        return
    for name in ("SVR", "OneClassSVM"):
        one, other = (partial(getattr(module, name)().fit, X, target) for module in (dg, svm))
        yield Race(f"{name}.fit", one, "scikit-learn", other)
    dg.register()

    def written(**how: str) -> None:
        dg.Logistic(X, y, C=C, penalty=dg.L1()).to_cvxpy().solve(**how)

    bridged, plain = partial(written, method="dualgap"), partial(written, solver="CLARABEL")
    yield Race('method="dualgap", with building', bridged, "Clarabel", plain)


def _drawn(draw: Callable[..., Any]) -> Call:
    from matplotlib.figure import Figure

    def call() -> None:
        figure = Figure(layout="constrained")
        draw(ax=figure.subplots())
        figure.savefig(os.devnull, format="png")

    return call


def _storage(X: Any, y: Any, folder: Path) -> Iterator[Race]:
    solution = _solve(dg.KernelSVM if len(y) <= _MOST_FOR_SLOW else dg.Logistic, X, y)()
    model, pickled = folder / "model", folder / "pickle"

    def dump() -> None:
        with pickled.open("wb") as file:
            pickle.dump(solution, file)
            file.flush()
            os.fsync(file.fileno())

    yield Race("save", partial(solution.save, model), "pickle", dump)
    yield Race(
        "load", partial(dg.load, model), "pickle", lambda: pickle.loads(pickled.read_bytes())
    )


_READERS = {
    "csv": "import pandas as pd; X = pd.read_csv('data.csv'); y = X.pop('label')",
    "parquet": "import pandas as pd; X = pd.read_parquet('data.parquet'); y = X.pop('label')",
    "libsvm": "from sklearn.datasets import load_svmlight_file as f; X, y = f('data.libsvm')",
}
_FIT = """import pickle; from sklearn.linear_model import LogisticRegression as L
pickle.dump(L().fit(X, y), open('pickle', 'wb'))"""
_PREDICT = """import pickle, pandas as pd; m = pickle.load(open('pickle', 'rb'))
pd.DataFrame(m.predict_proba(X), m.predict(X)).to_csv('out.csv')"""


def _commands(X: Any, y: Any, folder: Path) -> Iterator[Race]:
    def write(kind: str) -> None:
        if kind == "libsvm":
            dump_svmlight_file(X, y, str(folder / "data.libsvm"), zero_based=False)
        else:
            getattr(X.round(5).assign(label=y), f"to_{kind}")(folder / f"data.{kind}", index=False)

    def python(*arguments: str) -> Call:
        command = [sys.executable, *arguments]
        return partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)

    for kind in ("libsvm",) if sp.issparse(X) else ("csv", "parquet"):
        write(kind)
        lines = {
            "solve": (f"data.{kind} --model logistic --out model", _FIT),
            "predict": (f"model data.{kind} --out out.csv", _PREDICT),
            "verify": (f"model data.{kind}", _FIT),
            "compare": (f"data.{kind} --model soft", _FIT),
        }
        for name, (line, script) in lines.items():
            ours = python("-m", "dualgap", name, *line.split())
            theirs = python("-c", f"{_READERS[kind]}\n{script}")
            yield Race(f"dualgap {name} {kind}", ours, "a scikit-learn script", theirs)


def _races(X: Any, y: Any, form: str, folder: Path, wanted: Sequence[str]) -> Iterator[Race]:
    families: dict[str, tuple[Callable[[], Iterator[Race]], Sequence[str]]] = {
        "estimators": (partial(_estimators, X, y), _FORMS),
        "solve": (partial(_routes, X, y), _FORMS[:-1]),
        "solvers": (partial(_solvers, X, y), ["array"]),
        "analysis": (partial(_analysis, X, y), ["array"]),
        "models": (partial(_models, X, y), ["array"]),
        "storage": (partial(_storage, X, y, folder), ["array"]),
        "commands": (partial(_commands, X, y, folder), ["frame", "sparse"]),
    }
    for name in wanted:
        choice("family of interfaces", name, list(families))
    for name, (races, forms) in families.items():
        if form in forms and (not wanted or name in wanted):
            yield from races()


def sweep(families: Sequence[str], sets: Sequence[str]) -> list[list[str]]:
    """Rows for HEADER, the worst lead first."""
    inputs = {f"{n:,} rows, {form}": (n, form) for n in _SIZES for form in _FORMS}
    names = [name for name in inputs if not sets or any(part in name for part in sets)]
    if not names:
        raise ValueError(f"No input matches --sets. They are named like {next(iter(inputs))!r}.")
    found = []
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # peers' defaults, and 20 steps of descent, stop short
        for name in tqdm(names, unit="input", leave=False, disable=None):
            n, form = inputs[name]
            for race in _races(*_input(n, form), form, Path(folder), families):
                ours, theirs = (median_seconds(call, 1) for call in (race.ours, race.theirs))
                cells = [race.interface, name, duration(ours), race.yardstick, duration(theirs)]
                found.append((theirs / ours, cells))
    return [[*cells, times(lead)] for lead, cells in sorted(found)]
