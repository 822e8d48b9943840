"""How far each model is from what the machine can do: stream X, or multiply matrices."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import dualgap as dg
from dualgap.benchmarks import datasets
from dualgap.benchmarks.clock import median_seconds
from dualgap.solvers.results.tables import duration

HEADER = ["model", "dualgap", "the machine's rate", "the floor", "time over the floor"]


def _solve(kind: Any, X: Any, y: Any) -> dg.Solution:
    return dg.solve(kind(X, y, C=1.0), "native")


def _product_rate(precision: type[Any]) -> float:
    A = np.ones((2000, 2000), precision)
    return 2 * 2000**3 / median_seconds(partial(np.matmul, A, A.copy()))


def distances() -> Iterator[list[str]]:
    """A linear model must read X to validate it, to fit it and to certify the fit.

    A kernel model needs its support vectors' rows of K in float32 to fit, and in float64 to certify.
    """
    X, y = datasets.gaussian(1_000_000, 50)
    one_pass = median_seconds(partial(np.matmul, X, np.ones(50)))
    for kind in (dg.Logistic, dg.SoftMarginSVM):
        seconds = median_seconds(partial(_solve, kind, X, y))
        yield [
            f"{kind.__name__}, 1,000,000 x 50", duration(seconds), f"{X.nbytes / one_pass / 1e9:.0f} GB/s",
            f"3 passes, {duration(3 * one_pass)}", f"{seconds / (3 * one_pass):.1f}x",
        ]  # fmt: skip
    single, double = _product_rate(np.float32), _product_rate(np.float64)
    for n, d in ((20_000, 50), (8_000, 784)):
        X, y = datasets.gaussian(n, d)
        seconds = median_seconds(partial(_solve, dg.KernelSVM, X, y), 1)
        support = np.count_nonzero(_solve(dg.KernelSVM, X, y).signed_alpha)
        floor = 2 * d * support * (n - support / 2) * (1 / single + 1 / double)
        yield [
            f"KernelSVM, {n:,} x {d}", duration(seconds),
            f"{single / 1e9:.0f} and {double / 1e9:.0f} GFLOP/s",
            f"2 products, {duration(floor)}", f"{seconds / floor:.1f}x",
        ]  # fmt: skip
