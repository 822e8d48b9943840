"""Momentum and the Gram matrix, on the shapes that need them."""

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import entr
from sklearn.svm import SVC

import dualgap as dg


def one_hot(n, fields, levels):
    """Power-law levels. The last field is the parent of the first."""
    random, frequency = np.random.default_rng(0), 1 / np.arange(1, levels + 1)
    codes = random.choice(levels, (n, fields), p=frequency / frequency.sum())
    codes[:, -1] = codes[:, 0] // 10
    columns = (codes + levels * np.arange(fields)).ravel().astype(np.int32)
    starts = np.arange(0, columns.size + 1, fields, dtype=np.int32)
    X = sp.csr_array((np.ones(columns.size), columns, starts), (n, fields * levels))
    scores = X @ random.normal(size=X.shape[1])
    return X, np.where(scores - scores.mean() > 2 * random.logistic(size=n), 1, -1)


def factors(n=600, d=1800):
    """A few strong directions in noise, away from the origin."""
    random = np.random.default_rng(0)
    hidden = random.normal(size=(n, 20))
    X = hidden @ random.normal(size=(20, d)) / 3 + random.normal(size=(n, d)) + 5
    return X, np.where(hidden[:, 0] > random.logistic(size=n) / 2, 1, -1)


def gap(solution, X, y, C, logistic):
    w, alpha = solution.coef, solution.alpha
    assert abs(alpha @ y) < 1e-9 * alpha.sum() and alpha.min() >= 0 and alpha.max() <= C
    margins = y * (X @ w + solution.intercept)
    losses = np.logaddexp(0, -margins) if logistic else np.maximum(1 - margins, 0)
    gains = C * (entr(alpha / C) + entr(1 - alpha / C)) if logistic else alpha
    dual = gains.sum() - np.sum((X.T @ (alpha * y)) ** 2) / 2
    return 1 - dual / (w @ w / 2 + C * losses.sum())


@pytest.mark.parametrize(("make", "most"), [(dg.Logistic, 200), (dg.SoftMarginSVM, 6000)])
@pytest.mark.parametrize("value", [1.0, 0.5])
def test_one_hot_with_a_large_C(make, most, value):
    X, y = one_hot(3000, 6, 200)
    C = 100 / value**2
    solution = dg.solve(make(X * value, y, C=C), "coordinate", max_iter=most)
    assert gap(solution, X * value, y, C, make is dg.Logistic) <= 1e-6


@pytest.mark.parametrize(("make", "most"), [(dg.Logistic, 90), (dg.SoftMarginSVM, 300)])
@pytest.mark.parametrize("tol", [1e-6, 1e-10])
def test_wide_dense_rows_go_by_their_gram_matrix(make, most, tol):
    """The smaller tol is past what float32 gives without refinement."""
    X, y = factors()
    solution = dg.solve(make(X, y, C=100.0), tol=tol)
    assert solution.route == ("coordinate", "gram-matrix") and solution.iterations < most
    assert gap(solution, X, y, 100.0, make is dg.Logistic) <= tol


def test_the_gram_matrix_must_fit_the_memory():
    X, y = factors()
    solution = dg.solve(dg.SoftMarginSVM(X, y), "coordinate", memory_mb=2)
    expected = SVC(kernel="precomputed", tol=1e-6).fit((X - 5) @ (X - 5).T, y)
    assert solution.route == ("coordinate",)
    assert solution.coef == pytest.approx(expected.dual_coef_[0] @ X[expected.support_], abs=1e-5)


def test_sparse_dask_chunks_are_gathered_only_within_the_memory():
    X, y = one_hot(6000, 6, 1000)
    lazy = da.from_array(sp.csr_matrix(X), chunks=(2000, -1), asarray=False)
    problem = dg.SoftMarginSVM(lazy, y)
    assert gap(dg.solve(problem), X, y, 1.0, False) <= 1e-6
    with pytest.raises(ValueError, match="Pass memory_mb=1,"):
        dg.solve(problem, memory_mb=0.1)
