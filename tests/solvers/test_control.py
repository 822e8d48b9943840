"""Limits, warm starts, interruption, silence and size."""

import os
import signal
import subprocess
import sys
import tracemalloc
from contextlib import contextmanager

import numpy as np
import osqp
import pytest
import scipy.sparse as sp
import scs

import dualgap as dg
from dualgap.benchmarks import datasets
from tests.samples import blobs, each_formulation, example

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")
ROUTES = [
    (kind, solver)
    for kind in ("logistic", "unpenalised", "soft", "hard", "rbf")
    for solver in ["auto", "native", "gd", "sgd", "accelerated", "clarabel", "scs"]
    + ["osqp", "piqp", "highs"] * (kind in ("soft", "hard", "rbf"))
]


def assert_true_gap(problem, solution):
    if solution.objective < np.inf:
        proof = dg.certify(problem, solution.coef, solution.intercept, solution.alpha)
        assert proof.primal == pytest.approx(solution.objective)
    assert solution.certificate.dual <= dg.solve(problem, "native").objective <= solution.objective


@pytest.mark.parametrize(("kind", "solver"), ROUTES)
@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"time_limit": 1e-6}])
def test_limits_hold_and_a_warm_start_finishes(kind, solver, limit):
    problem = example(kind, 200)
    with pytest.warns(dg.SolveWarning, match=next(iter(limit))) as caught:
        solution = dg.solve(problem, solver, **limit)
    assert len(caught) == 1
    assert solution.status == ("iteration_limit" if "max_iter" in limit else "time_limit")
    assert solution.iterations <= 1
    assert_true_gap(problem, solution)
    assert dg.solve(problem, warm_start=solution).status == "optimal"


@each_formulation
def test_a_warm_start_saves_iterations(kind):
    problem = example(kind, 1500)
    cold = dg.solve(problem, "native", tol=1e-9)
    rough = dg.solve(problem, "native", tol=1e-4)
    assert dg.solve(problem, "native", tol=1e-9, warm_start=rough).iterations < cold.iterations
    assert dg.solve(problem, warm_start=cold).iterations == 0


def test_a_baseline_carries_on_from_a_warm_start():
    problem, options = example("logistic"), {"solver": "gd", "learning_rate": 0.01}
    with pytest.warns(dg.SolveWarning):
        half = dg.solve(problem, max_iter=10, **options)
        resumed = dg.solve(problem, max_iter=10, warm_start=half, **options)
        whole = dg.solve(problem, max_iter=20, **options)
    np.testing.assert_allclose(resumed.coef, whole.coef)


@pytest.mark.filterwarnings("ignore::dualgap.SolveWarning")
@pytest.mark.parametrize("solver", ["native", "osqp", "scs", "highs", "clarabel", "piqp"])
def test_nothing_is_printed(solver, capfd):
    X, y = blobs(40)
    for problem in (dg.SoftMarginSVM(X * 1e9, y, C=1e9), dg.KernelSVM(X, y, C=np.inf, gamma=50)):
        dg.solve(problem, solver, time_limit=1)
    assert capfd.readouterr() == ("", "")


def test_verbose_shows_the_gap(capsys):
    dg.solve(example("rbf", 500), verbose=True)
    output, errors = capsys.readouterr()
    assert not output and "gap" in errors and "100%" in errors


@contextmanager
def ctrl_c_after(seconds):
    """The signal comes from another process, as a solver may hold the GIL."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job has none
    sender = subprocess.Popen(["sh", "-c", f"sleep {seconds}; kill -INT {os.getpid()}"])
    try:
        yield
    finally:
        sender.kill()
        sender.wait()
        signal.signal(signal.SIGINT, handler)


@posix_only
def test_ctrl_c_stops_a_native_solve():
    X, y = blobs(30_000, 20, shift=0)
    dg.solve(dg.KernelSVM(X[:3500], y[:3500]))  # so that the signal meets no compiler
    problem = dg.KernelSVM(X, y, C=1e4)
    with pytest.raises(KeyboardInterrupt), ctrl_c_after(0.3):
        dg.solve(problem, time_limit=60)


@posix_only
@pytest.mark.parametrize(("solver", "owner"), [("osqp", osqp.OSQP), ("scs", scs.SCS)])
def test_ctrl_c_is_not_swallowed_by_a_solver_that_catches_it(solver, owner, monkeypatch):
    problem = dg.SoftMarginSVM(*blobs(4000, 20), C=1e6)
    solve, returned = owner.solve, []

    def interrupted(*arguments, **options):
        with ctrl_c_after(0.1):
            returned.append(solve(*arguments, **options))
        return returned[-1]

    monkeypatch.setattr(owner, "solve", interrupted)
    with pytest.raises(KeyboardInterrupt):
        dg.solve(problem, solver, tol=1e-13, screen=False, polish=False, time_limit=60)
    assert len(returned) == 1  # the solver took the signal itself, and returned as if all were well


def test_a_kernel_too_large_for_cvxpy_is_refused():
    problem = dg.KernelSVM(*blobs(100_000))
    for request in (lambda: dg.solve(problem, "osqp"), problem.to_cvxpy):
        with pytest.raises(ValueError, match=r"100,000.*80.*GB.*native"):
            request()


@pytest.mark.filterwarnings("ignore::dualgap.SolveWarning")
@pytest.mark.parametrize(
    "make",
    [
        dg.Logistic,
        lambda X, y: dg.Logistic(X, y, C=1),
        dg.SoftMarginSVM,
        dg.HardMarginSVM,
        dg.KernelSVM,
    ],
)
def test_a_million_sparse_columns_stay_sparse(make):
    X, y = datasets.text(600, 1_000_000)
    tracemalloc.start()
    solution = dg.solve(make(sp.csr_array(X), y))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert solution.status in ("optimal", "separated")
    assert peak < 600 * 1_000_000  # an eighth of X made dense


def test_a_small_solve_loads_neither_numba_nor_scikit_learn():
    script = """
import sys, dualgap as dg
assert not {"cvxpy", "numba", "pandas", "sklearn"} & set(sys.modules)
X, y = [[1, 2], [2, 3], [3, 1], [4, 3], [5, 3], [6, 2]], [0, 0, 0, 1, 1, 1]
for make in (dg.Logistic, dg.SoftMarginSVM, dg.KernelSVM):
    dg.solve(make(X, y, C=1)).predict(X)
assert not {"numba", "pandas", "sklearn"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
