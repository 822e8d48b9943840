"""Shapes that take a native route of their own, against independent answers."""

import numpy as np
import pytest
import scipy.sparse as sp
import statsmodels.api as sm
from sklearn.svm import SVC

import dualgap as dg
from dualgap.benchmarks import datasets
from tests.samples import blobs


def one_hot(n, groups=8, levels=6):
    random = np.random.default_rng(n)
    X = np.hstack([np.eye(levels)[random.integers(levels, size=n)] for _ in range(groups)])
    scores = (X - X.mean(axis=0)) @ random.normal(size=X.shape[1])
    return X, scores > random.logistic(size=n)


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array, np.float32, np.asfortranarray])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(("C", "route"), [(0.01, "coordinate"), (10, "lagrangian")])
def test_one_hot_svm(layout, fit_intercept, C, route):
    X, y = one_hot(5000, groups=14)
    weights = np.arange(len(y)) % 3
    problem = dg.SoftMarginSVM(layout(X), y, C, sample_weight=weights, fit_intercept=fit_intercept)
    solution = dg.solve(problem, "native")
    signs = 2 * y - 1
    slack = np.maximum(1 - signs * (X @ solution.coef + solution.intercept), 0)
    primal = solution.coef @ solution.coef / 2 + C * weights @ slack
    dual = solution.alpha.sum() - np.sum((X.T @ (solution.alpha * signs)) ** 2) / 2
    assert solution.route == (route,) and primal - dual <= 1e-6 * primal
    assert (solution.alpha >= 0).all() and (solution.alpha <= C * weights).all()
    assert not fit_intercept or abs(solution.alpha @ signs) < 1e-9


def test_sweeps_respect_max_iter_and_a_warm_start():
    problem = dg.SoftMarginSVM(*one_hot(5000), 0.01)
    with pytest.warns(dg.SolveWarning):
        short = dg.solve(problem, "native", max_iter=3)
    assert short.status == "iteration_limit" and short.iterations == 3
    assert dg.solve(problem, warm_start=short).objective == pytest.approx(
        dg.solve(problem).objective
    )


def test_dense_logistic_with_a_small_C():
    X, y = blobs(1500, 300)
    X += 3
    solution = dg.solve(dg.Logistic(X, y, C=1e-3), "native")
    residuals = (y > 0) - solution.predict_proba(X)[:, 1]
    assert solution.route == ("coordinate",)
    np.testing.assert_allclose(solution.coef, 1e-3 * (X - X.mean(0)).T @ residuals, atol=1e-3)


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("noise", [0, 1e-6])
def test_aliased_columns_are_told_from_nearly_aliased_ones(layout, noise):
    """H cannot see a difference of 1e-6 clearly, but the rows can, and here it predicts."""
    X, y = one_hot(3000, groups=1)
    hidden = np.random.default_rng(0).normal(size=len(y)) + y
    solution = dg.solve(dg.Logistic(layout(np.c_[X, X[:, 0] + noise * hidden]), y), "native")
    expected = sm.Logit(y, np.c_[X, hidden] if noise else X).fit(disp=False)
    assert solution.log_likelihood == pytest.approx(expected.llf, rel=1e-7)


@pytest.mark.parametrize("make", [dg.Logistic, dg.SoftMarginSVM, dg.KernelSVM])
def test_a_path_in_two_chains(make):
    (X, y), Cs = blobs(2100), [3, 0.01, 0.1, 10, 0.03, 1, 0.3]
    one, two = (dg.path(make(X, y, C=1), Cs, threads=count) for count in (1, 2))
    for C, alone, together in zip(Cs, one, two, strict=True):
        np.testing.assert_array_equal(alone.alpha, together.alpha)
        assert alone.objective == pytest.approx(dg.solve(make(X, y, C=C)).objective, rel=2e-6)


def test_a_kernel_on_wide_sparse_rows():
    X = sp.random_array((600, 5000), density=0.02, format="csr", rng=0)
    y = X @ np.sin(np.arange(5000)) > 0
    solution = dg.solve(dg.KernelSVM(X, y), "native")
    expected = SVC(tol=1e-8).fit(X.toarray(), y).decision_function(X.toarray())
    np.testing.assert_allclose(solution.decision_function(X), expected, atol=1e-4)


def test_long_rows_taken_one_at_a_time_agree_with_blas():
    X, y = blobs(20_001, 110)
    by_row, by_blas = (
        dg.solve(dg.Logistic(layout(X), y, C=1), tol=1e-10)
        for layout in (np.ascontiguousarray, np.asfortranarray)
    )
    margins = np.where(y == y.max(), 1, -1) * (X @ by_row.coef + by_row.intercept)
    objective = by_row.coef @ by_row.coef / 2 + np.logaddexp(0, -margins).sum()
    assert by_row.objective == pytest.approx(objective, rel=1e-12)
    assert by_row.certificate.dual == pytest.approx(by_blas.certificate.dual, rel=2e-10)


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
@pytest.mark.parametrize("memory_mb", [1024, 8], ids=["whole", "by rows"])
def test_kernels_on_text(kernel, memory_mb):
    X, y = datasets.text(900, 20_000)
    problem = dg.KernelSVM(X, y, C=2, kernel=kernel)
    solution = dg.solve(problem, "native", tol=1e-9, memory_mb=memory_mb)
    peer = SVC(C=2, kernel=kernel, tol=1e-8).fit(X, y)
    assert solution.decision_function(X) == pytest.approx(peer.decision_function(X), abs=1e-4)
