"""The benchmark as a user runs it."""

import json
import time
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from dualgap.benchmarks import benchmark
from dualgap.cli import main
from dualgap.problems.support import cpus
from tests.cli.loans import TABLE
from tests.samples import blobs


def test_a_users_contenders_are_judged_and_stopped(tmp_path):
    cores = cpus.available()

    def newton(X, y, C, tol):
        assert cpus.available() == cores  # no peer's import may take any from the others
        model = LogisticRegression(C=C, tol=tol, solver="newton-cholesky").fit(X, y)
        return model.coef_, model.intercept_

    own = {
        "newton": newton,
        "<wrong>": lambda X, y, C, tol: newton(X, y, 2 * C, tol),
        "asleep": lambda *_: time.sleep(60),
        "broken": lambda *_: 1 / 0,
    }
    X, y = blobs(200)
    options = {"solvers": ["dualgap"], "time_limit": 1.0, "out": tmp_path / "report"}
    [result] = benchmark(X, y, ["logistic"], C=0.3, contenders=own, **options).results
    entries = {entry.contender: entry for entry in result.entries}
    assert [name for name in entries if entries[name].reached] == ["dualgap", "newton"]
    assert entries["<wrong>"].accuracy > 1e-4 and entries["asleep"].seconds == 1.0
    assert "ZeroDivisionError" in entries["broken"].error
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "&lt;wrong&gt;" in page and "<wrong>" not in page
    assert not [word for word in ("Targets", "Scaling", "profile") if word in page]


def test_the_command_times_one_file_with_its_label_and_C(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("loans.csv", index=False)
    line = "bench --data loans.csv --label city -C 0.5 --models multinomial --solvers cholesky"
    assert main(line.split()) == 0
    [result] = json.loads(Path("dualgap-bench.json").read_text())["results"]
    assert (result["name"], result["columns"]) == ("multinomial C=0.5 loans.csv", 5)
    assert all(entry["reached"] for entry in result["entries"])
    assert "Targets" not in capsys.readouterr().out
    assert main(["bench", "--label", "city"]) == 2


def test_classes_are_never_merged_to_suit_a_model():
    with pytest.raises(ValueError, match="for two classes, and the data has 3"):
        benchmark(np.eye(3), [0, 1, 2], ["soft"])


def test_bench_writes_its_reports(tmp_path, capsys):
    filters = ["--sets", "breast", "--models", "logistic", "--solvers", "newton-cholesky"]
    assert main(["bench", *filters, "--out", str(tmp_path / "report")]) == 0
    [result] = json.loads((tmp_path / "report.json").read_text())["results"]
    assert [entry["reached"] and entry["accuracy"] <= 1e-6 for entry in result["entries"]] == [
        True
    ] * 2
    assert "<svg" in (tmp_path / "report.html").read_text("utf-8")
    assert "newton-cholesky" in capsys.readouterr().out
