"""Saved models, and the command line."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import dualgap as dg
from dualgap.solvers.results import storage
from tests.samples import SIX_X, SIX_Y, blobs

X, y = blobs(60, 3)
TABLE = pd.DataFrame(X.round(2), columns=["age", "pay", "debt"]).assign(
    city=["Oslo", "Lima", "Pune", "Lima"] * 15, result=np.where(y > 0, "yes", "no")
)
CSV = TABLE.to_csv(index=False)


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
    solution.save(tmp_path / "model")
    loaded, rows = dg.load(tmp_path / "model"), problem.data.X
    assert str(loaded) == str(solution) and loaded.status is dg.Status.OPTIMAL
    assert_array_equal(loaded.decision_function(rows), solution.decision_function(rows))
    assert_array_equal(loaded.predict(rows), solution.predict(rows))
    assert dg.certify(problem, loaded.coef, loaded.intercept, loaded.alpha).gap < 1e-6


def test_format_1_still_opens():
    folder = Path(__file__).parents[2] / "models"
    linear = dg.load(folder / "v1-logistic.npz")
    assert linear.summary().std_err["age"] == pytest.approx(
        dg.solve(dg.Logistic(X, y)).summary().std_err["x0"]
    )
    kernel = dg.load(folder / "v1-kernel-classes.npz")
    assert list(kernel.predict(pd.DataFrame({"x": [0.1, 5.2, 9.7], "colour": "red"}))) == list(
        "abc"
    )


def test_a_failed_save_keeps_the_old_file(tmp_path):
    (path := tmp_path / "model").write_text("old")
    with pytest.raises(TypeError, match="callable kernel"):
        dg.solve(dg.KernelSVM(X, y, kernel=lambda A, B: A @ B.T)).save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_damaged_and_newer_files(tmp_path, monkeypatch):
    solution, path = dg.solve(dg.HardMarginSVM(SIX_X, SIX_Y)), tmp_path / "model"
    solution.save(path)
    whole = path.read_bytes()
    for damaged in (b"", b"text", whole[:-99], whole.replace(solution.alpha.tobytes(), bytes(48))):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="damaged"):
            dg.load(path)
    with monkeypatch.context() as patch:
        patch.setattr(storage, "VERSION", 2)
        solution.save(path)
    with pytest.raises(ValueError, match="version 2"):
        dg.load(path)
