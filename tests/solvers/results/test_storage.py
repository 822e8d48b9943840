"""Saved and pickled models."""

import copy
import errno
import json
import os
import pickle
from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import dualgap as dg
from dualgap.solvers.results import archive
from dualgap.solvers.verify import verify
from tests.models.cases import CASES, FOLDER, SINCE_FORMAT_2, WEIGHTS
from tests.samples import SIX_X, SIX_Y, blobs

X, y = blobs(60, 3)
TABLE = pd.DataFrame(X.round(2), columns=["age", "pay", "debt"]).assign(
    city=["Oslo", "Lima", "Pune", "Lima"] * 15, result=np.where(y > 0, "yes", "no")
)


@pytest.mark.parametrize(
    "problem",
    [
        dg.Logistic(TABLE.iloc[:, :3], TABLE.result),
        dg.Logistic(X, y, bounds=(0.5, None)),
        dg.SoftMarginSVM(X, y, sample_weight=np.arange(60)),
        dg.KernelSVM(sp.csr_array(X), y),
        dg.KernelSVM(X, y, kernel="poly"),
        dg.KernelSVM(X @ X.T, y, kernel="precomputed"),
        dg.Multinomial(X, TABLE.city, C=1),
    ],
    ids=repr,
)
def test_a_loaded_model_is_whole(problem, tmp_path):
    solution = dg.solve(problem)
    solution.save(tmp_path / "model", rows=True)
    loaded, rows = dg.load(tmp_path / "model"), problem.data.X
    assert str(loaded) == str(solution) and loaded.status is dg.Status.OPTIMAL
    assert_array_equal(loaded.decision_function(rows), solution.decision_function(rows))
    assert_array_equal(loaded.predict(rows), solution.predict(rows))
    assert dg.certify(problem, loaded.coef, loaded.intercept, loaded.alpha).gap < 1e-6


def test_format_1_still_opens():
    linear = dg.load(FOLDER / "v1-logistic.npz")
    assert linear.summary().std_err["age"] == pytest.approx(
        dg.solve(dg.Logistic(X, y)).summary().std_err["x0"]
    )
    kernel = dg.load(FOLDER / "v1-kernel-classes.npz")
    assert list(kernel.predict(pd.DataFrame({"x": [0.1, 5.2, 9.7], "colour": "red"}))) == list(
        "abc"
    )


@cache
def fitted(name):
    fit, rows, labels = CASES[name]
    return fit(rows, labels)


def header_and_arrays(path):
    with np.load(path) as file:
        arrays = dict(file)
    return json.loads(arrays.pop("header").tobytes()), arrays


def parts(model):
    return getattr(model, "solutions", [model])


each_case = pytest.mark.parametrize("name", CASES)
pytestmark = pytest.mark.filterwarnings("ignore::dualgap.SolveWarning")


@each_case
def test_format_1_opens_whole_and_migrates(name, tmp_path):
    _, rows, labels = CASES[name]
    old = dg.load(FOLDER / f"v1-{name}.npz")
    old.save(tmp_path / "model", rows=True)
    header, arrays = header_and_arrays(FOLDER / f"v1-{name}.npz")
    top = header["model"]["record"][1]
    stored = top["solutions"]["tuple"] if "solutions" in top else [header["model"]]
    with np.load(FOLDER / "v1-decision-values.npz") as values:
        wanted = values[name]
    for model in (old, dg.load(tmp_path / "model")):
        assert_allclose(model.decision_function(rows), wanted, rtol=1e-12, atol=1e-12)
        for part, record in zip(parts(model), stored, strict=True):
            for field, value in record["record"][1].items():
                if isinstance(value, dict) and "array" in value:
                    assert_array_equal(getattr(part, field), arrays[value["array"]])
                elif not isinstance(value, dict):
                    assert getattr(part, field) == value
        if name != "bounded":
            assert verify(model, rows, labels).optimal == (name != "separated")


@pytest.mark.parametrize("name", CASES | SINCE_FORMAT_2)
def test_format_2_opens_and_verifies(name):
    _, rows, labels = (CASES | SINCE_FORMAT_2)[name]
    model = dg.load(FOLDER / f"v2-{name}.npz")
    with np.load(FOLDER / "v2-decision-values.npz") as values:
        assert_allclose(model.decision_function(rows), values[name], rtol=1e-12, atol=1e-12)
    weights = WEIGHTS if model.weighting.by_row else None
    assert verify(model, rows, labels, weights).optimal == (name != "separated")


@each_case
def test_saved_and_pickled_models_predict_the_same(name, tmp_path):
    model, rows = fitted(name), CASES[name][1]
    model.save(tmp_path / "model")
    for again in (dg.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(again.decision_function(rows), model.decision_function(rows))
        assert_array_equal(again.predict(rows), model.predict(rows))
        assert again.status is model.status and again.objective == model.objective
        assert_array_equal(parts(again)[0].coef, parts(model)[0].coef)


@pytest.mark.parametrize(
    "estimator", [dg.LogisticRegression(), dg.LinearSVC(), dg.SVC(kernel="linear")], ids=repr
)
@pytest.mark.parametrize("classes", [2, 3])
def test_a_linear_model_leaves_with_nothing_for_each_row(estimator, classes, tmp_path):
    rows, path = blobs(900, 3)[0], tmp_path / "model"
    estimator.fit(rows, np.arange(900) % classes, sample_weight=1 + rows[:, 0] ** 2)
    estimator.solution_.save(path)
    assert max(array.size for array in header_and_arrays(path)[1].values()) <= 9
    leaving = estimator.solution_ if isinstance(estimator, dg.SVC) else estimator
    # A byte for each row would be seen: the same model on a tenth of the rows is as large.
    size = len(pickle.dumps(leaving))
    assert len(parts(copy.deepcopy(estimator).solution_)[0].alpha) >= 600
    estimator.fit(rows[:90], np.arange(90) % classes, sample_weight=1 + rows[:90, 0] ** 2)
    leaving = estimator.solution_ if isinstance(estimator, dg.SVC) else estimator
    assert size < len(pickle.dumps(leaving)) + 300


@pytest.mark.parametrize("name", ["hard", "multinomial"])
def test_w_is_held_once(name, tmp_path):
    model = fitted(name)
    model.save(tmp_path / "model")
    for content in ((tmp_path / "model").read_bytes(), pickle.dumps(model)):
        assert content.count(model.coef.flat[0].tobytes()) == 1


@pytest.mark.parametrize("classes", [2, 5])
def test_each_support_vector_is_held_once(classes, tmp_path):
    model = dg.SVC().fit(X, np.arange(60) % classes)
    model.predict(X)
    model.solution_.save(tmp_path / "model")
    for content in ((tmp_path / "model").read_bytes(), pickle.dumps(model)):
        assert {content.count(row.tobytes()) for row in X[model.support_]} == {1}
    assert b"_points" not in content


def test_a_field_that_a_file_lacks_takes_its_default(tmp_path):
    fitted("hard").save(path := tmp_path / "model.npz")
    header, arrays = header_and_arrays(path)
    del header["model"]["record"][1]["iterations"]
    np.savez(path, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    assert dg.load(path).iterations == 0


def test_a_solution_does_not_share_its_problems_weights():
    problem = dg.Logistic(X, y, sample_weight=np.arange(60.0))
    weights = dg.solve(problem).recipe["sample_weight"]
    assert not weights.flags.writeable and not np.shares_memory(weights, problem.data.weights)


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (path := tmp_path / "model").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        fitted("hard").save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_a_callable_kernel_is_not_saved(tmp_path):
    with pytest.raises(TypeError, match="callable kernel"):
        dg.solve(dg.KernelSVM(X, y, kernel=lambda A, B: A @ B.T)).save(tmp_path / "model")


def test_every_flipped_bit_in_an_arrays_header_is_caught(tmp_path):
    solution, path = dg.solve(dg.Logistic(*blobs(12, 3000), C=1)), tmp_path / "model"
    solution.save(path)
    whole = path.read_bytes()
    end = whole.index(solution.coef.tobytes())
    for position in range(end - 128, end - 56):
        damaged = bytearray(whole)
        damaged[position] ^= 1 << (2 + position % 4)
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="damaged"):
            dg.load(path)


def test_damaged_and_newer_files(tmp_path, monkeypatch):
    solution, path = dg.solve(dg.HardMarginSVM(SIX_X, SIX_Y)), tmp_path / "model"
    solution.save(path)
    whole = path.read_bytes()
    for damaged in (b"", b"text", whole[:-99], whole.replace(solution.coef.tobytes(), bytes(16))):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="damaged"):
            dg.load(path)
    with monkeypatch.context() as patch:
        patch.setattr(archive, "VERSION", 3)
        solution.save(path)
    with pytest.raises(ValueError, match="version 3"):
        dg.load(path)


@pytest.mark.parametrize("name", ["hard", "sparse-rbf"])
def test_a_model_without_its_rows_is_drawn_once_given_their_labels(name):
    model, (_, rows, labels) = fitted(name).without_rows(), CASES[name]
    with pytest.raises(ValueError, match="Pass y"):
        dg.plot.boundary(model, rows)
    ax = dg.plot.boundary(model, rows, labels)
    assert ("support vectors" in ax.get_legend_handles_labels()[1]) == (model.coef is None)
    plt.close(ax.figure)
