"""Regression and novelty detection, against LIBSVM."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.utils.estimator_checks import parametrize_with_checks

import dualgap as dg
from tests.samples import blobs

X = blobs(700)[0] + 2.5
TARGET, WEIGHTS = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2], 1 + np.arange(700) % 3
_INEXACT = "gamma='scale' ignores weights, and a gap of 1e-6 cannot fix predictions to 1e-7"


@parametrize_with_checks(
    [dg.SVR(), dg.OneClassSVM()],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": _INEXACT for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize(
    ("name", "options"), [("SVR", {"epsilon": 0.3}), ("OneClassSVM", {"nu": 0.213})]
)
def test_libsvms_answers(name, options, kernel):
    ours = getattr(dg, name)(kernel=kernel, tol=1e-10, **options).fit(X, TARGET, WEIGHTS)
    peer = getattr(svm, name)(kernel=kernel, tol=1e-9, **options).fit(X, TARGET, WEIGHTS)
    values = "predict" if name == "SVR" else "decision_function"
    # LIBSVM holds its kernel in float32.
    assert_allclose(getattr(ours, values)(X), getattr(peer, values)(X), rtol=1e-4, atol=2e-3)
    assert_array_equal(ours.support_, peer.support_)
    assert_allclose(ours.support_vectors_, peer.support_vectors_)
    assert_allclose(ours.dual_coef_, peer.dual_coef_, atol=0.05)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_saved_models_predict_and_verify_with_repeated_rows(kernel, tmp_path):
    rows, target = np.round(X[:200]), TARGET[:200]
    for problem, y in (
        (dg.RegressionSVM(rows, target, kernel=kernel), target),
        (dg.NoveltySVM(sp.csr_array(rows), 0.3, kernel), None),
    ):
        solution = dg.solve(problem)
        solution.save(tmp_path / "model")
        model = dg.load(tmp_path / "model")
        assert_array_equal(model.predict(rows), solution.predict(rows))
        assert dg.verify(model, rows[::-1], None if y is None else y[::-1]).optimal
        assert not dg.verify(model, rows + 1, y).optimal


@pytest.mark.parametrize("solver", ["auto", "native"])
def test_rows_around_the_origin_have_no_linear_boundary(solver):
    solution = dg.solve(dg.NoveltySVM(X[:100] - X[:100].mean(axis=0), kernel="linear"), solver)
    assert abs(solution.objective) < 1e-9 and not solution.coef.any()


@pytest.mark.parametrize("solver", ["auto", "native"])
def test_a_tube_that_holds_every_row_costs_nothing(solver):
    solution = dg.solve(dg.RegressionSVM(X[:100], TARGET[:100], epsilon=100), solver)
    assert solution.objective == 0 and not solution.coef.any() and not len(solution.support)
