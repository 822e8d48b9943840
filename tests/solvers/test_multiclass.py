import threading
import time
import tracemalloc
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import SVC

import dualgap as dg
from dualgap.problems.support import deadline
from dualgap.solvers import multiclass
from dualgap.solvers.multiclass import Split
from dualgap.solvers.results import predictor
from tests.samples import blobs

X = blobs(300, 3)[0]
y = np.arange(300) % 3


def test_one_time_limit_covers_all_pairs(monkeypatch):
    solve = multiclass.solve_quietly

    def slow(problem, **options):
        time.sleep(0.06)
        return solve(problem, **options)

    monkeypatch.setattr(multiclass, "solve_quietly", slow)
    model = Split.of(dg.KernelSVM, X, y, True).solve(threads=1, time_limit=0.15, solver="smo")
    assert model.solutions[-1].status == model.status == "time_limit"
    assert model.solutions[-1].iterations == 0 and model.predict(X).shape == y.shape


def test_ctrl_c_stops_the_other_threads(monkeypatch):
    started, stopped = threading.Event(), threading.Event()

    def solve(problem, **options):
        if threading.current_thread() is threading.main_thread():
            started.wait(5)
            raise KeyboardInterrupt
        started.set()
        for _ in range(500):
            if deadline.seconds_left() <= 0:
                return stopped.set()
            time.sleep(0.01)
        return None

    monkeypatch.setattr(multiclass, "solve_quietly", solve)
    with pytest.raises(KeyboardInterrupt):
        Split.of(dg.KernelSVM, X, y, True).solve(threads=2)
    assert stopped.wait(5)


def test_prediction_works_in_blocks(monkeypatch):
    model = dg.SVC().fit(X[:36], np.arange(36) % 12)
    rows = np.tile(X, (20, 1))
    labels, scores = model.predict(rows), model.decision_function(rows)
    monkeypatch.setattr(predictor, "_BLOCK_VALUES", 66 * 170)
    tracemalloc.start()
    blocked = model.predict(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 66 * len(rows) / 2  # half of what one value for each row and pair takes
    assert_array_equal(blocked, labels)
    assert_allclose(model.decision_function(rows), scores)
    rows[5000, 1] = np.nan
    with pytest.raises(ValueError, match="row 5000"):
        model.predict(rows)


def test_the_ensemble_predicts_as_its_pairs_do():
    model = dg.SVC().fit(X[:60], y[:60]).solution_
    each = [pair.decision_function(X) for pair in model.solutions]
    assert_allclose(model.decision_function(X).T, each, atol=1e-12)


def test_too_many_pairs_are_refused():
    with pytest.raises(ValueError, match="at most 1,000 classes"):
        dg.SVC().fit(np.zeros((2002, 1)), np.arange(2002) // 2)


def test_only_a_hard_margin_is_blamed_on_the_margin():
    with pytest.raises(ValueError) as caught:
        dg.LinearSVC(constraints=lambda w, b: [w[0] >= 1, w[0] <= 0]).fit(X, y)
    assert "hard margin" not in str(caught.value)
    with pytest.raises(dg.InfeasibleError, match="No hard margin exists for 0 and 1") as caught:
        dg.SVC(kernel="linear", C=np.inf).fit(X[:60], y[:60])
    assert len(caught.value.witness) == 60


def test_many_tiny_pairs_take_one_step_each_and_keep_the_whole_gamma():
    labels = np.arange(120) % 12
    rows = X[:120] + 0.5 * labels[:, None]
    split = Split.of(dg.KernelSVM, rows, labels, True)
    model = split.solve()
    assert model.status == "optimal"
    assert {(part.route, part.iterations) for part in model.solutions} == {(("smo",), 1)}
    assert {part.recipe["settings"]["gamma"] for part in model.solutions} == {split.whole.gamma}
    peer = SVC(tol=1e-8, decision_function_shape="ovo").fit(rows, labels)
    assert_allclose(model.decision_function(rows), peer.decision_function(rows), atol=1e-4)


def test_a_constrained_pairs_witness_is_on_the_callers_rows():
    rows, labels = np.array([[4.0], [0], [1], [5], [9], [8]]), np.array([1, 0, 0, 1, 2, 2])
    make = partial(dg.HardMarginSVM, bounds=(0, None))
    with pytest.raises(dg.InfeasibleError, match="For 0 and 1") as raised:
        Split.of(make, rows, labels, True).solve()
    weights = raised.value.witness["row weights"]
    assert len(weights) == 6 and weights[:4].any() and not weights[4:].any()
