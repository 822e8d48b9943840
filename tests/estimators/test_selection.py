"""Sparse penalties and the choice of C, against scikit-learn's own estimators."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model, svm
from sklearn.model_selection import GridSearchCV, KFold

import dualgap as dg
from tests.samples import blobs

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:.*l1_ratio:UserWarning")
X, TWO = blobs(90, 6)
THREE = np.array(list("abc"))[np.digitize(X[:, 0] + np.cos(np.arange(90)), [-0.5, 0.5])]
SAGA = {"solver": "saga", "tol": 1e-9, "max_iter": 10_000, "random_state": 0}


@pytest.mark.parametrize("y", [TWO, THREE])
@pytest.mark.parametrize(
    "spelling",
    [
        {"l1_ratio": 1},
        {"l1_ratio": 0.6},
        {"penalty": "l1"},
        {"penalty": "elasticnet", "l1_ratio": 0.6},
    ],
)
def test_sparse_logistic_regression_is_scikit_learns(y, spelling):
    ours = dg.LogisticRegression(C=0.1, tol=1e-10, **spelling).fit(X, y)
    ratio = spelling.get("l1_ratio", 1)  # scikit-learn 1.10 has only this spelling
    peer = linear_model.LogisticRegression(C=0.1, l1_ratio=ratio, **SAGA).fit(X, y)
    assert_allclose(ours.coef_, peer.coef_, atol=1e-4)
    assert ((ours.coef_ == 0) == (peer.coef_ == 0)).all() and not ours.coef_.all()


@pytest.mark.parametrize("y", [TWO, THREE])
def test_the_sparse_svm_is_liblinears(y):
    ours, peer = (
        kind("l1", C=0.03, fit_intercept=False, tol=1e-10).fit(X, y)
        for kind in (dg.LinearSVC, svm.LinearSVC)
    )
    assert_allclose(ours.coef_, peer.coef_, atol=1e-4)
    assert ((ours.coef_ == 0) == (peer.coef_ == 0)).all() and not ours.coef_.all()


@pytest.mark.parametrize("y", [TWO, THREE])
@pytest.mark.parametrize("legacy", [True, False])
@pytest.mark.parametrize("ratios", [None, (0.0, 0.5)])
def test_the_search_has_scikit_learns_attributes(y, legacy, ratios):
    shared = {"Cs": [1.0, 0.2, 0.5], "cv": 2, "scoring": "neg_log_loss"}
    shared["use_legacy_attributes"] = legacy
    if ratios:
        shared["l1_ratios"] = ratios
    ours = dg.LogisticRegressionCV(tol=1e-10, **shared).fit(X, y)
    peer = linear_model.LogisticRegressionCV(**SAGA, **shared).fit(X, y)
    for name in ("Cs_", "C_", "scores_", "coefs_paths_", "coef_", "intercept_", "n_iter_"):
        mine, wanted = getattr(ours, name), getattr(peer, name)
        if isinstance(wanted, dict):
            assert list(mine) == list(wanted)
            mine, wanted = list(mine.values()), list(wanted.values())
        if legacy and not ratios and name in ("scores_", "coefs_paths_", "n_iter_"):
            # scikit-learn 1.10 has an axis for its one default ratio.
            mine, wanted = np.squeeze(mine), np.squeeze(wanted)
        assert np.shape(mine) == np.shape(wanted), name
        if name != "n_iter_":
            assert_allclose(mine, wanted, atol=2e-3, err_msg=name)
    assert ours.score(X, y) == pytest.approx(peer.score(X, y), abs=1e-4)
    if ratios:
        assert_allclose(ours.l1_ratio_, peer.l1_ratio_)


def test_a_lasso_with_constraints_or_a_hard_margin_finds_its_solver():
    capped = dg.LogisticRegression(l1_ratio=1, constraints=lambda w, b: [w[0] + w[1] <= 0.1])
    assert capped.fit(X, TWO).coef_[0, :2].sum() == pytest.approx(0.1)
    hard = dg.LinearSVC("l1", C=np.inf).fit([[-2, -1], [2, 1]], [0, 1])
    assert_allclose(hard.coef_, [[0.5, 0]], atol=1e-6)


def test_each_fold_is_balanced_by_its_own_rows():
    y = np.arange(90) % np.repeat([2, 9], 45) == 0
    shared = {"cv": KFold(2), "scoring": "neg_log_loss"}
    ours = dg.LogisticRegressionCV(Cs=[1.0], class_weight="balanced", **shared).fit(X, y)
    peer = GridSearchCV(dg.LogisticRegression(class_weight="balanced"), {"C": [1.0]}, **shared)
    assert ours.scores_[True].mean() == pytest.approx(peer.fit(X, y).best_score_, rel=1e-3)
