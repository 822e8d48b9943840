"""Saved models, and the command line."""

import gzip
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import dualgap as dg
from dualgap import files
from dualgap.cli import main
from tests.samples import blobs

X, y = blobs(60, 3)
TABLE = pd.DataFrame(X.round(2), columns=["age", "pay", "debt"]).assign(
    city=["Oslo", "Lima", "Pune", "Lima"] * 15, result=np.where(y > 0, "yes", "no")
)
CSV = TABLE.to_csv(index=False)


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data.csv").write_text(CSV)

    def command(line):
        return main(line.split()), *capsys.readouterr()

    return command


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


def objective(run, name, options=""):
    return json.loads(run(f"solve {name} --model soft --json {options}")[1])["objective"]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("\ufeff" + CSV.replace("\n", "\r\n"), ""),
        (TABLE.to_csv(index=False, sep=";", decimal=","), ""),
        (TABLE.to_csv(index=False, sep="\t"), ""),
        (CSV.replace(",", " , "), ""),
        (CSV.replace("\n", "\n\n,,,,\n", 3), ""),
        (CSV.replace("yes", "YES", 3).replace("Oslo", "oslo", 1), ""),
        ("Loans\n" + CSV, "--skip-rows 1"),
        (TABLE.to_csv(index=False, header=False), "--no-header"),
    ],
    ids=range(8),
)
def test_files_as_people_save_them(run, text, options):
    Path("saved.csv.gz").write_bytes(gzip.compress(text.encode()))
    assert objective(run, "saved.csv.gz", options) == pytest.approx(objective(run, "data.csv"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Loans\n" + CSV, "--skip-rows"),
        ("Loans,,,,\n" + CSV, "--skip-rows"),
        (TABLE.to_csv(index=False, header=False), "--no-header"),
        (TABLE.to_csv(), "--drop"),
        (CSV + "1,n/a,1,Oslo,no\n", "'pay', data row 61, holds 'n/a'"),
        (CSV + "1,,1,Oslo,no\n", "'pay', data row 61, is empty"),
        (CSV + "1,1,1,1,Oslo,no\n", "line 62"),
        ("", "empty"),
    ],
    ids=range(8),
)
def test_ambiguous_files_are_refused_in_one_line(run, text, message):
    Path("saved.csv").write_text(text)
    code, _, errors = run("solve saved.csv --model soft")
    assert code == 2 and message in errors and errors.count("\n") == 1


def test_libsvm_keeps_its_index_base_and_width(run):
    Path("train").write_text(
        "\ufeff# note\n1 qid:1 0:3 2:5\r\n\r\n-1 qid:1 0:1\n", encoding="utf-8"
    )
    Path("new").write_text("1 1:9\n1 2:9 7:1\n")
    assert run("solve train --model hard --out m")[0] == 0
    assert [line.split(",")[0] for line in run("predict m new")[1].split()] == ["label", "-1", "1"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 0:2 1:7\n-1 0:4\n", [[2, 7], [4, 0]]),
        ("# title\n1 qid:3 1:2 2:7 # remark\n-1 qid:3 1:4\n", [[2, 7], [4, 0]]),
        ("+1 1:2 2:7\r\n\r\n-1\r\n", [[2, 7], [0, 0]]),
        ("\ufeff1 1:2 2:7\n-1 1:4\n", [[2, 7], [4, 0]]),
        ("1 2:7 1:2\n-1 1:4\n", "sorted and unique"),
        ("1 1:2 1:7\n-1 2:4\n", "sorted and unique"),
        ("1 1:nan 2:7\n-1 1:4\n", "NaN"),
    ],
    ids=["zero-based", "comments", "empty row", "mark", "unsorted", "repeated", "nan"],
)
def test_libsvm_as_people_save_it(text, expected, tmp_path):
    (path := tmp_path / "data.svm").write_bytes(text.encode())
    if isinstance(expected, str):
        with pytest.raises(ValueError, match=expected):
            files.read_libsvm(files.Source(path))
    else:
        assert_array_equal(files.read_libsvm(files.Source(path))[0].toarray(), expected)


def test_exit_codes_and_safe_output(run):
    assert run("solve data.csv --model hard")[0] == 3
    assert run("solve data.csv --model soft --out data.csv")[0] == 2
    assert run("compare data.csv --model soft --solver osqp")[0] == 0
    Path("risky.csv").write_text(CSV.replace("yes", "=1+1"))
    assert run("solve risky.csv --model logistic --out m --plot m.png")[0] == 0
    assert "\n'=1+1," in run("predict m risky.csv")[1] and Path("m.png").exists()
