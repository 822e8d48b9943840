"""What users of scikit-learn rely on, beyond its own estimator checks."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, svm
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import dualgap as dg
from tests.samples import blobs

X, TWO = blobs(90, 3)
FOUR = np.array(list("abcd"))[(X[:, 0] > 0) + 2 * (X[:, 1] + X[:, 2] > 0)]
WEIGHTS = 0.2 + X[:, 0] ** 2
each_linear = pytest.mark.parametrize("kind", [dg.LogisticRegression, dg.LinearSVC])
each_kind = pytest.mark.parametrize("kind", [dg.LogisticRegression, dg.LinearSVC, dg.SVC])


@each_linear
@pytest.mark.parametrize("y", [TWO, FOUR])
def test_predictions_follow_coef_and_intercept(kind, y):
    model = kind().fit(X, y)
    model.intercept_ += 2
    model.coef_ = model.coef_.round(1)
    wanted = np.squeeze(X @ model.coef_.T + model.intercept_)
    bare = kind()
    bare.coef_, bare.intercept_, bare.classes_ = model.coef_, model.intercept_, model.classes_
    assert_allclose(model.decision_function(X), wanted)
    assert_allclose(bare.sparsify().decision_function(X), wanted)
    assert_array_equal(bare.densify().coef_, model.coef_)


def test_svc_refuses_edits_that_it_would_ignore():
    model = dg.SVC().fit(X, TWO)
    with pytest.raises(ValueError, match="read-only"):
        model.intercept_ += 1
    with pytest.raises(AttributeError):
        model.intercept_ = np.zeros(1)


@pytest.mark.parametrize("y", [TWO, FOUR])
def test_svc_on_sparse_weighted_rows_is_libsvms(y):
    ours, peer = (
        kind(kernel="linear", gamma=0.0, shrinking=False, class_weight="balanced", tol=1e-9).fit(
            sp.csr_matrix(X), y, WEIGHTS
        )
        for kind in (dg.SVC, svm.SVC)
    )
    for name in ("coef_", "dual_coef_", "support_vectors_"):
        assert_allclose(getattr(ours, name).toarray(), getattr(peer, name).toarray(), atol=1e-3)
    for name in ("class_weight_", "fit_status_", "shape_fit_"):
        assert_allclose(getattr(ours, name), getattr(peer, name))


@each_kind
@pytest.mark.parametrize("absent", ["a", "c", "bd"])
def test_a_class_with_no_weight_is_kept_and_never_predicted(kind, absent):
    kept = ~np.isin(FOUR, list(absent))
    options = {"gamma": 0.5} if kind is dg.SVC else {}
    model = kind(tol=1e-10, **options).fit(X, FOUR, WEIGHTS * kept)
    scores = model.decision_function(X)
    assert list(model.classes_) == list("abcd") and np.isfinite(scores).all()
    assert scores.shape == (90, 4) and not set(model.predict(X)) & set(absent)
    if kind is dg.LogisticRegression:
        peer = linear_model.LogisticRegression(tol=1e-10, max_iter=999).fit(X, FOUR, WEIGHTS * kept)
        assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-4)
    else:
        without = kind(tol=1e-10, **options).fit(X[kept], FOUR[kept], WEIGHTS[kept])
        assert_array_equal(model.predict(X), without.predict(X))


@each_linear
@pytest.mark.parametrize(("y", "label"), [(TWO, 1), (TWO, -1), (FOUR, "c")])
def test_weight_on_one_class_only_predicts_that_class(kind, y, label):
    assert set(kind().fit(X, y, y == label).predict(X)) == {label}


@each_kind
def test_class_weight_may_name_a_class_that_a_fold_lacks(kind):
    got, wanted = (
        kind(class_weight=weights).fit(X, TWO).decision_function(X)
        for weights in ({-1: 1, 1: 3, 7: 20}, {1: 3})
    )
    assert_allclose(got, wanted)
    with pytest.raises(ValueError, match="names '1'"):
        kind(class_weight={"1": 3}).fit(X, TWO)


def test_a_warm_start_survives_new_classes_and_columns():
    model = dg.LogisticRegression(warm_start=True)
    for rows, y in [(X, TWO), (X, FOUR), (X, np.arange(90) % 3), (X[:, :2], FOUR)]:
        assert_allclose(model.fit(rows, y).coef_, dg.LogisticRegression().fit(rows, y).coef_)
    assert "warm-start" in pickle.loads(pickle.dumps(model)).fit(rows, y).solution_.route


@pytest.mark.parametrize(
    ("options", "C"),
    [
        ({"alpha": 0.1, "intercept_scaling": "deprecated", "C": "deprecated"}, 10),
        ({"alpha": 0}, np.inf),
        ({"l1_ratio": 1, "C": np.inf, "solver": "saga"}, np.inf),
        ({"solver": "lbfgs"}, 1),
    ],
)
def test_scikit_learns_spellings_of_the_same_problem(options, C):
    model = dg.LogisticRegression(**options).fit(X, TWO)
    assert_allclose(model.coef_[0], dg.solve(dg.Logistic(X, TWO, C=C)).coef, rtol=1e-3)


@each_kind
def test_a_failed_fit_leaves_an_unfitted_estimator(kind):
    model = kind().fit(X, FOUR)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X * np.nan, TWO)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_an_arrow_table_keeps_its_names():
    table = pa.table(dict(zip(["age", "pay", "debt"], X.T, strict=True)))
    model = dg.LogisticRegression(bounds=(None, {"pay": 0})).fit(table, TWO)
    assert list(model.feature_names_in_) == ["age", "pay", "debt"]
    assert model.coef_[0, 1] == pytest.approx(0, abs=1e-9) and model.score(table, TWO) > 0.6


@each_kind
def test_labels_in_another_order_are_refused(kind):
    with pytest.raises(ValueError, match="another order"):
        kind().fit(pd.DataFrame(X), pd.Series(FOUR)[::-1])


def test_a_callable_kernel_takes_strings():
    def kernel(A, B):
        return np.array([[len(set(a) & set(b)) for b in B] for a in A], float)

    words, y = ["ab", "abc", "bca", "xy", "xyz", "zy", "pq", "qrp"], [0, 0, 0, 1, 1, 1, 2, 2]
    options = {"kernel": kernel, "tol": 1e-9, "decision_function_shape": "ovo"}  # votes have ties
    ours, peer = (kind(**options).fit(words, y) for kind in (dg.SVC, svm.SVC))
    new = ["cab", "zx", "rq"]
    assert_allclose(ours.decision_function(new), peer.decision_function(new), atol=1e-4)


def test_the_warning_is_a_convergence_warning():
    with pytest.warns(ConvergenceWarning, match="iteration_limit"):
        model = dg.LogisticRegression(max_iter=1, tol=1e-12).fit(X, TWO)
    assert model.solution_.status == "iteration_limit"


def test_a_successful_solve_does_not_import_scikit_learn():
    code = (
        "import sys, dualgap as dg\n"
        "dg.solve(dg.Logistic([[0], [1], [2]], [0, 1, 0], C=1), 'native')\n"
        "assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
