"""`benchmark`: the suite's race, on a user's own data and with any contenders of their own."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from dualgap.benchmarks import contenders as built_in
from dualgap.benchmarks import datasets, report, summary
from dualgap.benchmarks.contenders import Contender
from dualgap.benchmarks.datasets import Source
from dualgap.benchmarks.runner import Result, measure
from dualgap.benchmarks.targets import OWN_DATA
from dualgap.benchmarks.tasks import KERNEL_MODELS, MANY_CLASSES, MODELS, Answer, Task
from dualgap.benchmarks.workloads import Workload
from dualgap.problems.data import inputs
from dualgap.problems.support import arguments
from dualgap.problems.support.arrays import Array
from dualgap.solvers.results import tables

Fit = Callable[[Any, Array, float, float], tuple[Any, Any]]


@dataclass(frozen=True, repr=False)
class Standings:
    """What `benchmark` measured. Printing it shows each contender's time."""

    results: list[Result]
    notes: list[str]

    def tables(self) -> list[tuple[str, list[list[str]], list[str]]]:
        leads = ("Time to 1e-6", summary.lead_rows(self.results), summary.LEAD_HEADER)
        entries = [(r.name, summary.entry_rows(r), summary.ENTRY_HEADER) for r in self.results]
        return [table for table in (leads, *entries) if table[1]]

    def record(self) -> dict[str, Any]:
        return {"machine": report.machine(), "results": list(map(asdict, self.results))}

    def __repr__(self) -> str:
        return "\n\n".join([*(tables.text(*table) for table in self.tables()), *self.notes])


def benchmark(
    X: Any,
    y: Any,
    models: Sequence[str] = (),
    C: float = 1.0,
    *,
    contenders: Mapping[str, Fit] | None = None,
    solvers: Sequence[str] = (),
    time_limit: float = 20.0,
    name: str = "your data",
    out: str | os.PathLike[str] | None = None,
) -> Standings:
    """Time dualgap, the installed peers and your own solvers, each to within 1e-6 of the optimum.

    Each runs in a process of its own, so a script needs `if __name__ == "__main__":`.

    Parameters
    ----------
    X : array, sparse matrix or frame
    y : n labels, or numbers for an SVR
    models : list of str, optional
        Such as "logistic", "soft", "kernel" or "logistic+l1". By default the first two or, with
        many classes, "multinomial" and "ovr".
    C : float
    contenders : dict of functions by name, optional
        Each is called as `fit(X, y, C, tol)`, with the classes numbered from 0, and returns
        (coef, intercept), or (alpha, intercept) for a kernel. It needs exactly one of `models`.
        `tol` falls from 0.1 to 1e-12 until the answer is accurate, and that call is timed.
    solvers : list of str, optional
        Only the peers whose names contain one of these.
    time_limit : float
        The seconds after which one fit is stopped.
    name : str
        Of the data, in the report.
    out : str or path-like, optional
        Write OUT.html and OUT.json.
    """
    X = inputs.read_matrix(X)[0]
    X = datasets.for_every_peer(sp.csr_matrix(X)) if sp.issparse(X) else np.ascontiguousarray(X)
    C, time_limit = arguments.number("C", C), arguments.number("time_limit", time_limit)
    models = [models] if isinstance(models, str) else list(models)
    if contenders and len(models) != 1:
        raise ValueError('Say which one model your contenders fit, as in models=["logistic"].')
    if not models:
        many = len(inputs.read_labels(y, X.shape[0])[0]) > 2
        models = ["multinomial", "ovr"] if many else ["logistic", "soft"]
    targets = [_targets(model, y, X.shape[0]) for model in models]
    field, notes = built_in.chosen(solvers)
    field += [_contender(own, fit, models[0]) for own, fit in (contenders or {}).items()]
    if len({contender.name for contender in field}) < len(field):
        raise ValueError("One of your contenders has the name of a built-in one. Rename it.")

    results = []
    for model, target in zip(models, targets, strict=True):
        task = Task(model, np.inf if model == "hard" else C, relative=False)
        workload = Workload(OWN_DATA, Source(name, partial(_pair, X, target)), task)
        results += measure(workload, field, time_limit, search=False)
    standings = Standings(results, notes)
    if out is not None:
        leads = summary.lead_rows(results)
        top = [tables.html("Time to 1e-6", leads, summary.LEAD_HEADER)] if leads else []
        record = standings.record()
        notes.append(report.write(Path(out), record, report.page(results, top, record["machine"])))
    return standings


def _pair(X: Any, y: Array) -> datasets.Pair:
    return X, y


def _targets(model: str, y: Any, n: int) -> Array:
    if "svr" in arguments.choice("model", model, MODELS):
        return inputs.read_numbers("y", y, n)
    classes, codes = inputs.read_labels(y, n)
    many = Task(model).base in MANY_CLASSES
    if "novelty" not in model and many != (len(classes) > 2):
        raise ValueError(
            f"{model!r} is for {'three or more' if many else 'two'} classes, and the data has "
            f"{len(classes):,}. Choose {'logistic or soft' if many else 'multinomial, ovr or ovo'}."
        )
    return codes


def _contender(name: str, fit: Fit, model: str) -> Contender:
    from joblib import wrap_non_picklable_objects

    if model.startswith("ovo") or model == "predict":
        raise ValueError(f"Your own contenders cannot enter {model!r}. Choose another model.")
    prepare = partial(_prepared, wrap_non_picklable_objects(fit, keep_wrapper=False))
    return Contender(name, "numpy", (model,), prepare, modes=("plain",), warms_up=True)


def _prepared(fit: Fit, task: Task, X: Any, y: Array, tol: float) -> Callable[[], Answer]:
    def timed() -> Answer:
        first, intercept = fit(X, y, task.C, tol)
        if task.model in KERNEL_MODELS:
            return Answer(None, intercept, first)
        return Answer(first if task.base in MANY_CLASSES else np.ravel(first), intercept)

    return timed
