"""--penalty and --cv."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dualgap as dg
from tests.cli.loans import TABLE

X = pd.get_dummies(TABLE.drop(columns="result"), dtype=float)


@pytest.mark.parametrize(
    ("option", "penalty"),
    [
        ("l1", dg.L1()),
        ("elasticnet --l1-ratio 0.7", dg.ElasticNet(0.7)),
        ("group", dg.GroupLasso([0, 1, 2, 3, 3, 3])),
    ],
)
def test_a_penalty_is_fitted_saved_and_verified(option, penalty, facts):
    found = facts(f"solve data.csv --model logistic -C 0.2 --penalty {option} --out model")
    wanted = dg.solve(dg.Logistic(X, TABLE["result"], C=0.2, penalty=penalty))
    assert found["objective"] == pytest.approx(wanted.objective) and 0 in found["coef"]
    assert facts("verify model data.csv")["objective"] == pytest.approx(wanted.objective)


def test_each_fold_is_standardized_by_its_own_rows(facts):
    table = TABLE.drop(columns="city")
    table.loc[:9, "pay"] *= 30
    table.to_csv("data.csv", index=False)
    found = facts("solve data.csv --model logistic --standardize --cv 3 --out model")["cv"]
    row = found["scores"][5]
    model = make_pipeline(StandardScaler(), dg.LogisticRegression(C=row["C"]))
    wanted = cross_val_score(
        model, table.iloc[:, :3], table["result"], cv=3, scoring="neg_log_loss"
    )
    assert_allclose([row[f"fold_{k}"] for k in range(3)], -wanted, rtol=1e-3)
    assert found["C"] == min(found["scores"], key=lambda row: row["mean"])["C"]
    assert dg.load("model").recipe["settings"]["C"] == found["C"]
    assert facts("verify model data.csv")["optimal"]


@pytest.mark.parametrize("model", ["soft", "kernel"])
def test_many_classes_in_libsvm_text(model, run):
    lines = (f"{k % 3} 1:{k % 3 + np.sin(k):.2f} 2:{k % 3 % 2 + np.cos(k):.2f}" for k in range(30))
    Path("three.svm").write_text("\n".join(lines))
    code, output, _ = run(f"solve three.svm --model {model} --standardize --cv 2 --out model")
    assert code == 0 and "with accuracy" in output and "3 classes" in output
    assert run("verify model three.svm")[0] == 0


def test_each_fold_of_many_classes_learns_its_own_gamma(facts):
    table = TABLE.drop(columns="city").assign(result=np.digitize(TABLE["age"], [-0.7, 0.3]))
    table.loc[:29, "pay"] *= 30
    table.to_csv("data.csv", index=False)
    row = facts("solve data.csv --model kernel --cv 2")["cv"]["scores"][10]
    wanted = cross_val_score(dg.SVC(C=row["C"]), table.iloc[:, :3], table["result"], cv=2)
    assert_allclose([row["fold_0"], row["fold_1"]], wanted)


def test_a_search_that_runs_out_of_time_fails(run):
    code, output, _ = run("solve data.csv --model soft --cv --time-limit 1e-9")
    assert code == 1 and "Time ran out" in output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--model kernel --penalty l1", "does not take penalty"),
        ("--model soft --penalty elasticnet", "--l1-ratio"),
        ("--model soft --l1-ratio 0.5", "--penalty elasticnet"),
        ("--model soft --cv -C 2", "Leave out -C"),
        ("--model hard --cv", "has none"),
        ("--model soft --cv --solver osqp", "--solver"),
        ("--model soft --cv 1", "from 2"),
        ("--model soft --score f1", "Add --cv"),
    ],
)
def test_options_that_conflict_are_refused(options, message, refusal):
    assert message in refusal(f"solve data.csv {options}")
