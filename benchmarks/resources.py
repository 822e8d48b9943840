"""Start-up time, memory and scaling in n, each beside its target."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import dualgap as dg
from dualgap.benchmarks import datasets
from dualgap.problems.support import buffers
from dualgap.solvers.results.tables import duration

HEADER = ["check", "measured", "target", "met"]

_DATA = (
    "import numpy as np; r = np.random.default_rng(0); X = r.normal(size=({rows}, 10)); "
    "y = X[:, 0] + r.normal(size=len(X)) > 0; "
)
_SKLEARN = "from sklearn.svm import SVC; SVC(kernel='linear').fit(X, y)"
_OURS = "import dualgap as dg; dg.solve(dg.{problem}, solver='{solver}')"
_WIDE = "import scipy.sparse as s; X = s.random(len(y), 50000, 2e-4, 'csr', rng=0); "
_SPARSE = "import scipy.sparse as s; X = s.csr_array(X * (X > 1)); "


def row(check: str, measured: str, target: str, met: bool) -> list[str]:
    return [check, measured, target, "yes" if met else "NO"]


def _process_seconds(code: str, rows: int, repeats: int, **environment: str) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        command = [sys.executable, "-c", _DATA.format(rows=rows) + code]
        subprocess.run(command, check=True, env=os.environ | environment)
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def start_up(full: bool) -> Iterator[list[str]]:
    repeats = 7 if full else 3
    peer = _process_seconds(_SKLEARN, 200, repeats)
    for solver in ("auto", "native"):
        code = _OURS.format(problem="SoftMarginSVM(X, y)", solver=solver)
        ours = _process_seconds(code, 200, repeats)
        yield row(
            f"Cold start, solver={solver}", duration(ours),
            f"scikit-learn's {duration(peer)}", ours <= peer,
        )  # fmt: skip
    routes = {
        "logistic": ("", "Logistic(X, y, C=1)"),
        "linear SVM": ("", "SoftMarginSVM(X, y)"),
        "sparse linear SVM": (_SPARSE, "SoftMarginSVM(X, y)"),
        "text SVM": (_WIDE, "SoftMarginSVM(X, y)"),
        "kernel SVM": ("", "KernelSVM(X, y)"),
    }
    for name, (before, problem) in routes.items() if full else ():
        with tempfile.TemporaryDirectory() as empty:
            code = before + _OURS.format(problem=problem, solver="native")
            ours = _process_seconds(code, 6000, 1, NUMBA_CACHE_DIR=empty)
        yield row(f"First compile, {name}", duration(ours), duration(10 * peer), ours <= 10 * peer)


def _peak_bytes(action: Callable[..., Any], *arguments: Any) -> int:
    buffers.release()  # or what an earlier solve left would not be counted
    tracemalloc.start()
    action(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def _solve(kind: Any, X: Any, y: Any, **options: Any) -> float:
    began = time.perf_counter()
    dg.solve(kind(X, y, C=1.0), "native", **options)
    return time.perf_counter() - began


def memory(full: bool) -> Iterator[list[str]]:
    X, y = datasets.gaussian(400_000 if full else 100_000, 100)
    layouts = {"float64": X, "float32": X.astype(np.float32), "Fortran": np.asfortranarray(X)}
    for kind in (dg.Logistic, dg.SoftMarginSVM):
        for layout, matrix in layouts.items():
            _solve(kind, matrix, y)
            peak, allowed = _peak_bytes(_solve, kind, matrix, y), matrix.nbytes / 4 + 8 * 8 * len(y)
            yield row(
                f"Memory, {kind.__name__}, {layout}", f"{peak / matrix.nbytes:.0%} of X",
                f"25% and 8 vectors: {allowed / matrix.nbytes:.0%}", peak <= allowed,
            )  # fmt: skip
    X, y = datasets.gaussian(200_000 if full else 20_000, 30, 0.3)
    budget = 1024 if full else 64
    _solve(dg.KernelSVM, X[:5000], y[:5000])  # loads compiled code
    peak = _peak_bytes(lambda: _solve(dg.KernelSVM, X, y, memory_mb=budget))
    allowed = budget * 2**20 + 4 * X.nbytes
    yield row(
        f"Memory, KernelSVM, {len(y):,} rows", f"{peak / 2**20:.0f} MB",
        f"memory_mb and 4 X: {allowed / 2**20:.0f} MB", peak <= allowed,
    )  # fmt: skip


def scaling(full: bool) -> Iterator[list[str]]:
    sizes = (10_000, 100_000, 1_000_000) if full else (10_000, 100_000)
    for kind in (dg.Logistic, dg.SoftMarginSVM):
        times = []
        for n in sizes:
            X, y = datasets.gaussian(n, 50)
            times.append(statistics.median(_solve(kind, X, y) for _ in range(7)))
        for n, before, after in zip(sizes[1:], times, times[1:], strict=False):
            ratio = after / before
            yield row(
                f"{kind.__name__}, {n // 10:,} to {n:,} rows", f"{ratio:.1f}x", "12x", ratio <= 12
            )
