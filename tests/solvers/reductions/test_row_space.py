"""The reduction of wide data to n coordinates, alone."""

import dask.array as da
import numpy as np
import pytest
from scipy.special import expit
from sklearn.svm import SVC, OneClassSVM

import dualgap as dg
from tests.samples import blobs

each_basis = pytest.mark.parametrize("method", ["row-space", "row-space-qr"])


@each_basis
def test_svm_with_repeated_rows_matches_libsvm(method):
    X, y = blobs(60, 300)
    X[30:40] = X[:10]
    solution = dg.solve(dg.SoftMarginSVM(X, y, C=0.01), method, tol=1e-10)
    peer = SVC(kernel="linear", C=0.01, tol=1e-10).fit(X, y)
    assert solution.coef == pytest.approx(peer.coef_[0], abs=1e-5)


@each_basis
def test_logistic_with_an_offset_is_stationary(method):
    (X, y), offset = blobs(60, 300), np.sin(np.arange(60))
    solution = dg.solve(dg.Logistic(X, y, C=1, offset=offset), method, tol=1e-12)
    residuals = (y > 0) - expit(X @ solution.coef + solution.intercept + offset)
    assert solution.coef == pytest.approx(X.T @ residuals, abs=1e-4)


def test_one_class_rows_far_from_the_origin_are_not_shifted():
    X = blobs(40, 100)[0] + 200
    solution = dg.solve(dg.NoveltySVM(X, nu=0.5, kernel="linear"), "row-space", tol=1e-9)
    peer = OneClassSVM(kernel="linear", nu=0.5, tol=1e-9).fit(X)
    assert solution.coef == pytest.approx(peer.coef_[0], rel=1e-3)


def test_a_weighted_ridge_is_refused():
    problem = dg.Logistic(*blobs(20, 50), C=1, penalty=dg.L2(weights=np.arange(1, 51)))
    with pytest.raises(ValueError, match="does not support"):
        dg.solve(problem, "row-space")


def test_a_wide_svm_on_dask_needs_no_matrix_over_the_columns():
    X, y = blobs(30, 200_000)  # that matrix would take 320 GB
    solution = dg.solve(dg.SoftMarginSVM(da.from_array(X, chunks=(10, -1)), y))
    assert solution.coef == pytest.approx(
        SVC(kernel="linear", tol=1e-9).fit(X, y).coef_[0], abs=1e-7
    )
