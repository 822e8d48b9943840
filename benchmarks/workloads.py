"""What is timed: a model on a data set, in one of the groups that have a speed target."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import scipy.sparse as sp

import dualgap as dg
from dualgap.benchmarks import datasets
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


def _made(make: Callable[..., Pair], *sizes: Any) -> Source:
    shape = "x".join(str(size) for size in sizes[:2])
    return Source(f"{'separable' if sizes[2:] else make.__name__}-{shape}", partial(make, *sizes))


def _scaled(source: Source) -> Source:
    return Source(f"{source.name} (std)", partial(datasets.standardised, source.load))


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


def _for_file(source: Source, full: bool) -> Iterator[Workload]:
    """Workloads that suit the data's shape."""
    X, y = source.load()
    (n, d), sparse = X.shape, sp.issparse(X)
    scaled = source if sparse or 0 <= X.min() <= X.max() <= 1 else _scaled(source)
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
