import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import dualgap as dg
from tests.samples import SIX_X, SIX_Y, blobs


def four_classes():
    X = blobs(200, 5)[0]
    return X, np.array(list("abcd"))[(X[:, 0] > 0) + 2 * (X[:, 1] + X[:, 2] > 0)]


def expected_failures(estimator):
    if not isinstance(estimator, dg.SVC):
        return {}
    reason = "gamma='scale' ignores weights, and a gap of 1e-6 cannot fix predictions to 1e-7"
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@parametrize_with_checks(
    [dg.LogisticRegression(), dg.LinearSVC(), dg.SVC(), dg.LogisticRegressionCV(Cs=[1], cv=2)],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("data", [blobs(), four_classes()])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed"])
def test_svc_has_libsvms_attributes(data, kernel):
    X, y = data
    X = np.exp(-np.abs(X[:, None] - X).sum(axis=2)) if kernel == "precomputed" else X
    ours, peer = (
        kind(kernel=kernel, tol=1e-10, class_weight="balanced").fit(X, y)
        for kind in (dg.SVC, svm.SVC)
    )
    for name in ["support_", "n_support_", "support_vectors_", "dual_coef_", "intercept_"] + [
        "coef_"
    ] * (kernel == "linear"):
        assert_allclose(getattr(ours, name), getattr(peer, name), atol=1e-3, err_msg=name)
    assert_allclose(ours.decision_function(X), peer.decision_function(X), atol=1e-3)
    assert_array_equal(ours.predict(X), peer.predict(X))


@pytest.mark.parametrize(("data", "weights"), [(blobs(), {1: 3}), (four_classes(), {"b": 3})])
@pytest.mark.parametrize(
    ("ours", "peer"),
    [(dg.LinearSVC, svm.LinearSVC), (dg.LogisticRegression, linear_model.LogisticRegression)],
)
def test_linear_models_match(ours, peer, data, weights):
    options = {"fit_intercept": False, "tol": 1e-11, "class_weight": weights, "max_iter": 10_000}
    X, y = sp.csr_array(data[0]), data[1]
    assert_allclose(ours(**options).fit(X, y).coef_, peer(**options).fit(X, y).coef_, atol=1e-4)


def test_linear_svc_has_a_hard_margin_with_duals():
    model = dg.LinearSVC(C=np.inf).fit(SIX_X, SIX_Y.ravel())
    assert list(model.support_) == [1, 2, 3]
    assert_allclose(model.dual_coef_ @ model.support_vectors_, [[1, 0.5]], atol=1e-6)


def test_works_inside_scikit_learn():
    X, y = load_iris(return_X_y=True)
    search = GridSearchCV(
        make_pipeline(StandardScaler(), dg.SVC()), {"svc__C": [0.01, 1]}, n_jobs=2
    )
    assert search.fit(X, y).best_score_ > 0.95
    assert CalibratedClassifierCV(dg.LinearSVC()).fit(X, y).score(X, y) > 0.9


def test_bounds_use_a_frames_names():
    X, y = blobs(d=2)
    model = dg.LogisticRegression(bounds=(None, {"pay": 0})).fit(
        pd.DataFrame(X, columns=["age", "pay"]), y
    )
    assert model.coef_[0, 1] == pytest.approx(0, abs=1e-10)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (dg.LogisticRegression(solver="lbgfs"), "'native'"),
        (dg.LogisticRegression("l2", l1_ratio=1), "contradicts"),
        (dg.LogisticRegression("elasticnet", l1_ratio=None), "needs an l1_ratio"),
        (dg.LogisticRegression(l1_ratio=2), "between 0 and 1"),
        (dg.LogisticRegressionCV(refit=False), "refit"),
        (dg.LinearSVC("elasticnet"), "penalty"),
        (dg.LinearSVC(multi_class="crammer_singer"), "multi_class"),
        (dg.SVC(probability=True), "CalibratedClassifierCV"),
    ],
)
def test_nothing_is_silently_ignored(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(*blobs())
