"""What is timed: a model on a data set, in one of the groups that have a speed target."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import scipy.sparse as sp

import dualgap as dg
from dualgap.benchmarks import datasets
from dualgap.benchmarks.cvxpy_models import SPELLINGS
from dualgap.benchmarks.datasets import Pair, Source
from dualgap.benchmarks.tasks import Task


class Workload(NamedTuple):
    group: str
    source: Source
    task: Task
    baselines: bool = False  # whether gradient descent and the CVXPY routes are rows too

    @property
    def name(self) -> str:
        return f"{self.task} {self.source.name}"


def _made(make: Callable[..., Pair], *sizes: Any, held_out: bool = False) -> Source:
    name = f"{make.__name__}-{'x'.join(map(str, sizes))}"
    if make is datasets.gaussian and sizes[2:]:
        name = f"separable-{sizes[0]}x{sizes[1]}"
    return Source(f"{name} (held out)" if held_out else name, partial(make, *sizes), held_out)


def _scaled(source: Source) -> Source:
    return source._replace(
        name=f"{source.name} (std)", load=partial(datasets.standardised, source.load)
    )


def _bundled(name: str) -> Source:
    return _scaled(Source(name, partial(datasets.bundled, name)))


def _fewer(source: Source, rows: int) -> Source:
    return Source(f"{source.name} ({rows} rows)", partial(datasets.at_most, rows, source.load))


def _linear(source: Source, C: float = 1.0, baselines: bool = False) -> Iterator[Workload]:
    yield Workload("logistic", source, Task("logistic", C), baselines)
    yield Workload("svm", source, Task("soft", C), baselines)


def _each(
    group: str, source: Source, models: str, Cs: Sequence[float] = (1,), mode: str = "plain"
) -> Iterator[Workload]:
    for model in models.split():
        for C in (math.inf,) if model == "hard" else Cs:
            yield Workload(group, source, Task(model, C, mode))


# What each of these groups runs on a data set: models, values of C, and the mode.
_EVENTS: dict[str, tuple[str, tuple[float, ...], str]] = {
    "probe": ("multinomial", (0.1, 1, 100), "plain"),
    "one-hot": ("logistic soft", (0.01, 1, 100), "plain"),
    "wide": ("logistic soft", (1,), "plain"),
    "wide-kernel": ("kernel", (1,), "plain"),
    "kernel-classes": ("ovo ovo-predict", (1,), "plain"),
    "lasso-path": ("logistic+l1 logistic+enet", (1,), "path"),
    "lasso": ("logistic+l1 squared+l1", (20,), "plain"),
    "group-path": ("logistic+group", (1,), "path"),
    "losses": ("svr linear-svr novelty", (1,), "plain"),
    "cv": ("logistic soft", (1,), "cv"),
    "l1-hinge": ("soft+l1", (20,), "plain"),
    "backend": ("logistic soft squared logistic+l1 soft+l1", (20,), "cvxpy"),
    "small-backend": ("logistic soft squared logistic+l1 soft+l1", (20,), "cvxpy"),
}
_held_out = partial(_made, held_out=True)
# Generated data, its groups, and its models where they are not the group's own.
_GENERATED = (
    (_made(datasets.features, 20_000, 512, 10), "probe wide-kernel", ""),
    (_made(datasets.features, 30_000, 768, 100), "probe", ""),
    (_held_out(datasets.features, 20_000, 300, 1000), "probe", ""),
    (_held_out(datasets.features, 10_000, 2000, 5), "probe", ""),
    (_made(datasets.clicks, 50_000, 12), "one-hot", ""),
    (_made(datasets.clicks, 200_000, 2000), "one-hot", ""),
    (_held_out(datasets.clicks, 100_000, 200), "one-hot", ""),
    (_made(datasets.markers, 4000, 12_000), "wide", ""),
    (_held_out(datasets.gaussian, 3000, 6000), "wide", ""),
    (_held_out(datasets.features, 25_000, 320, 4), "wide-kernel", ""),
    (_made(datasets.features, 10_000, 64, 10), "kernel-classes", ""),
    (_made(datasets.features, 3000, 64, 300), "kernel-classes", ""),
    (_held_out(datasets.features, 6000, 128, 60), "kernel-classes", ""),
    (_made(datasets.curve, 8000, 10), "losses", ""),
    (_made(datasets.curve, 50_000, 30), "losses", "linear-svr"),
    (_made(datasets.features, 20_000, 64, 5), "losses", "novelty linear-novelty"),
    (_held_out(datasets.curve, 4000, 40), "losses", ""),
    (_made(datasets.gaussian, 20_000, 100), "lasso-path lasso l1-hinge", ""),
    (_made(datasets.markers, 500, 5000), "lasso-path lasso l1-hinge", ""),
    (_made(datasets.text, 5000, 50_000), "lasso-path lasso", ""),
    (_held_out(datasets.features, 5000, 300, 2), "lasso-path lasso l1-hinge", ""),
    (_made(datasets.markers, 500, 5000), "group-path", ""),
    (_made(datasets.customers, 5000, 6), "group-path", "multinomial+l1 multinomial+group"),
    (_held_out(datasets.features, 2000, 200, 5), "group-path", "logistic+group multinomial+group"),
    (_made(datasets.gaussian, 20_000, 20), "backend", ""),
    (_made(datasets.curve, 20_000, 20), "backend", "linear-svr"),
    (_made(datasets.features, 20_000, 20, 3), "backend", "multinomial"),
    (_made(datasets.gaussian, 200, 20), "small-backend", ""),
    (_made(datasets.gaussian, 100_000, 200), "cv", ""),
    (_made(datasets.rings, 6000, 10), "cv", "kernel"),
)


def _events(groups: str, source: Source, models: str = "") -> Iterator[Workload]:
    for group in groups.split():
        own, Cs, mode = _EVENTS[group]
        for workload in _each(group, source, models or own, Cs, mode):
            yield workload
            for spelling in SPELLINGS.get(workload.task.model, ()) if mode == "cvxpy" else ():
                yield workload._replace(task=replace(workload.task, spelling=spelling))


def _built_in(full: bool) -> Iterator[Workload]:
    yield from _linear(_made(datasets.gaussian, 5_000, 20), baselines=True)
    yield from _linear(_made(datasets.gaussian, 50_000, 20))
    yield from _linear(_scaled(_made(datasets.survey, 20_000)))
    yield from _each("svm", _made(datasets.gaussian, 10_000, 20, 0.05), "hard")
    yield from _each("text", _made(datasets.text, 10_000, 100_000), "logistic soft")
    yield from _each("kernel", _made(datasets.rings, 8_000, 10), "kernel")
    yield from _each("predict", _made(datasets.rings, 8_000, 10), "predict")
    yield from _each("small", _bundled("breast_cancer"), "logistic soft kernel")
    yield from _each("cvxpy", _made(datasets.gaussian, 20_000, 10), "soft")
    yield from _each("path", _made(datasets.gaussian, 20_000, 20), "logistic soft", mode="path")
    if not full:
        return
    yield from _each("path", _made(datasets.rings, 8_000, 10), "kernel", mode="path")
    tall = _made(datasets.gaussian, 200_000, 50)
    yield from _each("constraints", tall, "logistic soft", mode="constrained")
    yield from _each("dask", _made(datasets.gaussian, 2_000_000, 50), "logistic soft", mode="lazy")
    yield from _linear(_made(datasets.gaussian, 500_000, 20))
    yield from _linear(_made(datasets.gaussian, 500_000, 50))
    yield from _each("svm", _made(datasets.gaussian, 100_000, 50, 0.02), "hard")
    yield from _each("kernel", _made(datasets.gaussian, 30_000, 50), "kernel")
    for name in ("wine", "digits"):
        yield from _each("small", _bundled(name), "logistic soft kernel")
    yield from _each("cvxpy", _made(datasets.gaussian, 50_000, 50), "soft")
    yield from _linear(_scaled(_made(datasets.survey, 20_000)), 0.01)
    yield from _each("dask", _made(datasets.features, 500_000, 50, 5), "multinomial", mode="lazy")
    for source, groups, models in _GENERATED:
        yield from _events(groups, source, models)


def _heavy_groups(X: Any, classes: int) -> str:
    """The groups whose shape the data has."""
    (n, d), sparse = X.shape, sp.issparse(X)
    fits = {
        "probe": not sparse and n >= 4000 and 300 <= d <= 2000 and classes >= 5,
        "one-hot": sparse and n >= 50_000 and d >= 2000 and (X.data == 1).all(),
        "wide": not sparse and d > n >= 2000,
        "wide-kernel": not sparse and 20_000 <= n <= 60_000 and 300 <= d <= 1000,
        "kernel-classes": not sparse and n <= 60_000 and classes >= 10,
        "lasso-path lasso": d >= 50 and X.size <= 3e6,
        "l1-hinge": max(n, d) >= 5000 and X.size <= 5e5,
    }
    return " ".join(group for group, suits in fits.items() if suits)


def _for_file(source: Source, full: bool) -> Iterator[Workload]:
    """Workloads that suit the data's shape."""
    X, y = source.load()
    (n, d), sparse = X.shape, sp.issparse(X)
    scaled = source if sparse or 0 <= X.min() <= X.max() <= 1 else _scaled(source)
    heavy = _heavy_groups(X, y.max() + 1) if full else ""
    yield from _events(heavy, source if "probe" in heavy else scaled)
    if {"one-hot", "wide"} & set(heavy.split()):
        return
    if y.max() > 1 and n >= 4000 and X.size <= 1e7:
        for version in dict.fromkeys([source, scaled]):
            yield from _each("classes", version, "multinomial ovr")
        yield from _each("classes", scaled, "ovo")
    if n < 4000:
        for version in dict.fromkeys([source, scaled]):
            yield from _each("small", version, "logistic soft")
        yield from _each("small", scaled, "kernel hard" if d > n else "kernel")
        return
    if sparse and d > 10_000:
        yield from _each("text", source, "logistic soft", (1, 10))
        return
    if X.size > 1e7 and not full:
        return
    for version in dict.fromkeys([source, scaled]):
        yield from _linear(version)
    if full and X.size <= 1e7:
        yield from _linear(scaled, 0.01)
        yield from _linear(scaled, 100)
    if _separable(X, datasets.two_classes(y)):
        yield from _each("svm", source, "hard")
    most = (12_000 if d > 500 else 60_000) if full else 10_000
    part = scaled if n <= most else _fewer(scaled, most)
    yield from _each("kernel", part, "kernel", (1, 100) if full and n <= 20_000 else (1,))
    if full and n <= 20_000:
        yield from _each("predict", part, "predict")
        yield from _events("losses", part, "novelty")
        yield from _each("path", part, "logistic soft kernel", mode="path")
    if full and 19_000 <= n <= 60_000 and d < 200:
        yield from _each("cvxpy", scaled, "soft")


def _separable(X: Any, y: Any) -> bool:
    try:
        return X.shape[1] < 500 and dg.solve(dg.HardMarginSVM(X, y), "native").status == "optimal"
    except dg.InfeasibleError:
        return False


def workloads(folders: Sequence[Path], full: bool, sets: Sequence[str]) -> Iterator[Workload]:
    def wanted(source: Source) -> bool:
        return not sets or any(part in source.name for part in sets)

    yield from (workload for workload in _built_in(full) if wanted(workload.source))
    for folder in folders:
        for source in filter(wanted, datasets.in_folder(folder)):
            yield from _for_file(source._replace(load=cache(source.load)), full)
