"""What each command does with a clean file."""

import io
import json
import os
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

import dualgap as dg
from tests.cli.loans import CSV, TABLE


@pytest.mark.parametrize("label", ["result", "city"])
@pytest.mark.parametrize("model", ["logistic", "soft --standardize", "kernel -C 5"])
def test_solve_predict_verify(run, model, label):
    code, output, _ = run(f"solve data.csv --model {model} --label {label} --out m --json")
    assert code == 0 and json.loads(output)["gap"] <= 1e-6
    TABLE.iloc[::-1, ::-1].to_parquet("turned.parquet")
    code, output, errors = run("predict m turned.parquet")
    labels = pd.read_csv(io.StringIO(output)).iloc[::-1, 0]
    assert list(labels) == list(dg.load("m").predict(TABLE))
    assert f"({np.sum(labels.to_numpy() == TABLE[label])} of 60)" in errors
    assert run("verify m data.csv")[0] == run("verify m turned.parquet")[0] == 0
    TABLE.assign(age=-TABLE.age).to_csv("other.csv", index=False)
    assert run("verify m other.csv")[0] == 1


def test_prediction_ignores_case_and_how_accents_are_encoded(run):
    text = CSV.replace("Lima", "Bogot\u00e1")
    Path("data.csv").write_text(text, encoding="utf-8")
    Path("new.csv").write_text(text.replace("\u00e1", "a\u0301").upper(), encoding="utf-8")
    assert run("solve data.csv --model logistic --out m")[0] == 0
    assert run("predict m new.csv") == run("predict m data.csv")


def test_exit_codes_and_safe_output(run):
    assert run("solve data.csv --model hard")[0] == 3
    assert run("solve data.csv --model soft --out data.csv")[0] == 2
    assert run("compare data.csv --model soft --solver osqp")[0] == 0
    Path("risky.csv").write_text(CSV.replace("yes", "=1+1"))
    assert run("solve risky.csv --model logistic --out m --plot m.png")[0] == 0
    assert "\n'=1+1," in run("predict m risky.csv")[1] and Path("m.png").exists()


@pytest.mark.parametrize(
    "model", ["logistic --label result --standardize", "soft --label city", "kernel --gamma 0.3"]
)
def test_weights_count_as_repeated_rows(run, facts, model):
    counts = np.resize([1, 3, 2, 5, 1], 60)
    TABLE.assign(n=counts).to_csv("counted.csv", index=False)
    TABLE.loc[TABLE.index.repeat(counts)].to_csv("repeated.csv", index=False)
    weighted = facts(f"solve counted.csv --model {model} --weights n --out m")
    repeated = facts(f"solve repeated.csv --model {model}")
    assert weighted["objective"] == pytest.approx(repeated["objective"], rel=1e-5)
    assert run("verify m counted.csv")[0] == run("predict m data.csv")[0] == 0
    code, _, errors = run("verify m data.csv")
    assert code == 2 and "--weights" in errors


def test_kept_columns_are_copied_as_safe_text(run):
    ids = ["007", "=HYPERLINK(1)", "", "-5", "a,b"] * 12
    TABLE.assign(id=ids).to_csv("new.csv", index=False)
    run("solve data.csv --model logistic --out m")
    assert run("predict m new.csv --keep ID --out p.csv")[0] == 0
    written = pd.read_csv("p.csv", dtype=str, keep_default_na=False)
    assert list(written) == ["id", "label", "p(no)", "p(yes)"]
    assert list(written.id[:5]) == ["007", "'=HYPERLINK(1)", "", "-5", "a,b"]


def test_wide_one_hot_columns_are_sparse_and_keep_their_names(run, facts):
    table = pd.concat([TABLE] * 4).assign(city=[f"town{k % 70}" for k in range(240)])
    table.to_csv("towns.csv", index=False)
    fit = facts("solve towns.csv --model logistic --standardize --tol 1e-10 --out m")
    dense = pd.get_dummies(table.drop(columns="result"), prefix_sep="=", dtype=float)
    standard = (dense - dense.mean()) / dense.std(ddof=0)
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(standard, table.result)
    model = dg.load("m")
    assert fit["columns"] == list(dense) == list(model.feature_names)
    assert model.encoding.apply(table).nnz == 240 * 4
    assert_allclose(model.predict_proba(table), peer.predict_proba(standard), atol=1e-4)
    assert run("verify m towns.csv")[0] == 0


def test_no_output_replaces_another_file(run):
    os.symlink("m.png", "link.png")
    os.link("data.csv", "twin.csv")
    for outputs in ("m.png --plot m.png", "m.png --plot link.png", "twin.csv", ".", "absent/m"):
        assert run(f"solve data.csv --model soft --out {outputs}")[0] == 2
    assert not Path("m.png").exists() and Path("data.csv").read_text() == CSV


def test_predictions_appear_whole_or_not_at_all(run, monkeypatch):
    run("solve data.csv --model soft --out m")
    Path("old.csv").write_text("old")
    Path("old.csv").chmod(0o600)
    os.symlink("old.csv", "link.csv")

    def fill_the_disk(frame, file, **options):
        file.write(b"label")
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(pd.DataFrame, "to_csv", fill_the_disk)
        assert run("predict m data.csv --out link.csv")[0] == 2
    assert Path("old.csv").read_text() == "old"
    assert run("predict m data.csv --out link.csv")[0] == 0
    assert Path("link.csv").is_symlink() and Path("old.csv").stat().st_mode & 0o777 == 0o600
    assert len(pd.read_csv("old.csv")) == 60


def test_a_model_from_the_first_release_predicts_and_verifies_as_it_did(run):
    """`solve --model logistic --standardize --categorical zone` made it, and read 01 as class 1."""
    model = shlex.quote(str(Path(__file__).with_name("models") / "v1-table.npz"))
    rows = ["01,1.5,True,01", "02,-2,False,02", "01,0.25,False,01"]
    rows += ["10,3,True,02", "02,1,True,01", "10,-1,False,02"]
    Path("v1.csv").write_text("\n".join(["zone,pay,owner,y", *rows]))
    _, output, errors = run(f"predict {model} v1.csv")
    chances = pd.read_csv(io.StringIO(output))["p(1)"]
    assert_allclose(
        chances, [0.891011, 0.333763, 0.759931, 0.288931, 0.638238, 0.088126], atol=1e-6
    )
    assert "(6 of 6)" in errors and run(f"verify {model} v1.csv")[0] == 0
