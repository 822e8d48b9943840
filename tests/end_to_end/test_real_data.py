"""Published answers, and certified optima on public data sets."""

import json
import lzma

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_svmlight_file

import dualgap as dg
from dualgap.benchmarks import datasets
from tests.samples import SHARED, needs_shared

pytestmark = needs_shared
PUBLISHED = SHARED / "data" / "published"


def published(model):
    cases = (
        json.loads((PUBLISHED / "answers.json").read_text())["cases"] if PUBLISHED.exists() else []
    )
    cases = [case for case in cases if case["model"] == model]
    return pytest.mark.parametrize("case", cases, ids=[case["id"] for case in cases])


def libsvm(name, width):
    with (lzma.open if name.endswith(".xz") else open)(PUBLISHED / name, "rb") as file:
        X, y = load_svmlight_file(file, n_features=width)
    return X.toarray(), y


@published("c_svc")
def test_published_svm(case):
    settings, expected = case["settings"], case["computed"]["tol_1e-9"]
    (X, y), (new, labels) = (libsvm(case[part], case["n_features"]) for part in ("train", "test"))
    if settings["scaled"]:
        low, span = X.min(axis=0), np.ptp(X, axis=0)
        X, new = (2 * (Z - low)[:, span > 0] / span[span > 0] - 1 for Z in (X, new))
    solution = dg.solve(dg.KernelSVM(X, y, C=settings["C"], gamma=settings["gamma"]), tol=1e-10)
    assert -expected["obj"] * (1 - 1e-13) <= solution.objective <= expected["primal_objective"]
    assert abs(np.sum(solution.predict(new) == labels) - expected["correct"]) <= 1


def fit_published(case, solver="auto"):
    from statsmodels.datasets import spector

    frame = (
        spector.load_pandas().data
        if case["id"] == "spector"
        else pd.read_csv(PUBLISHED / case["train"])
    )
    return dg.solve(
        dg.Logistic(frame[case["settings"]["features"]], frame[case["settings"]["label"]]), solver
    )


@pytest.mark.filterwarnings("ignore::dualgap.SolveWarning")
@pytest.mark.parametrize("solver", ["auto", "native"])
@published("logistic")
def test_published_logistic(case, solver):
    solution = fit_published(case, solver)
    assert solution.status == ("separated" if "separation" in case["published"] else "optimal")
    found = dict(
        zip(solution.feature_names, solution.coef, strict=True), intercept=solution.intercept
    )
    for name, value in case["computed"]["coef"].items():
        assert found[name] == pytest.approx(value, abs=1e-6)


def load(name, scaled=False):
    [source] = [source for source in datasets.in_folder(SHARED / "data") if source.name == name]
    return datasets.standardised(source.load) if scaled else source.load()


TWO_CLASS = ["a9a", "codrna", "colon", "ijcnn1_12col", "leukemia", "magic", "mushrooms"]
TWO_CLASS += ["phishing", "skin", "spambase", "w8a"]


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("name", TWO_CLASS)
def test_two_class_sets_are_certified(name, scaled):
    X, y = load(name, scaled)
    few = datasets.at_most(8000, lambda: (X, y))
    for problem in (dg.Logistic(X, y, C=1), dg.SoftMarginSVM(X, y), dg.KernelSVM(*few)):
        assert dg.solve(problem).certificate.gap <= 1e-6


@pytest.mark.parametrize("name", ["mushrooms", "leukemia", "colon"])
def test_separable_sets_have_a_hard_margin(name):
    X, y = load(name)
    solution = dg.solve(dg.HardMarginSVM(X, y))
    assert np.min((2 * y - 1) * solution.decision_function(X)) == pytest.approx(1)


@pytest.mark.parametrize("name", ["magic", "codrna", "a9a"])
def test_osqp_at_real_sizes(name):
    solution = dg.solve(dg.SoftMarginSVM(*load(name)), "osqp")
    assert solution.status == "optimal" and "cvxpy:osqp" in solution.route
