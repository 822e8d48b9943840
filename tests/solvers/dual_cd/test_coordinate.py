"""Dual coordinate descent alone, against independent answers."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVR, OneClassSVM

import dualgap as dg


def text(n, d, lead=0):
    """tf-idf rows of 30 words each. The positive class has n/2 + lead rows."""
    random, frequency = np.random.default_rng(0), 1 / np.arange(1, d + 1)
    words = random.choice(d, n * 30, p=frequency / frequency.sum()).astype(np.int32)
    counts = sp.csr_array(
        (np.ones(n * 30), (np.arange(n * 30, dtype=np.int32) // 30, words)), (n, d)
    )
    X = TfidfTransformer().fit_transform(counts)
    return X, np.argsort(np.argsort(X @ random.normal(size=d))) >= n // 2 - lead


@pytest.mark.parametrize("sparse", [True, False])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_svm_with_weights_and_an_offset(sparse, fit_intercept, loss):
    X, y = text(600, 900)
    weights, offset, signs = np.arange(600) % 3, np.sin(np.arange(600)), 2 * y - 1
    problem = dg.SoftMarginSVM(
        X if sparse else X.toarray(), y, 2.0,
        loss=loss, sample_weight=weights, offset=offset, fit_intercept=fit_intercept,
    )  # fmt: skip
    solution = dg.solve(problem, "coordinate")
    alpha, cost = solution.alpha, 2.0 * weights
    slack = np.maximum(1 - signs * (X @ solution.coef + solution.intercept + offset), 0)
    primal = solution.coef @ solution.coef / 2 + cost @ (slack if loss == "hinge" else slack**2)
    dual = alpha @ (1 - signs * offset) - np.sum((X.T @ (alpha * signs)) ** 2) / 2
    if loss == "hinge":
        assert (alpha <= cost).all()
    else:
        dual -= np.sum(alpha[cost > 0] ** 2 / cost[cost > 0]) / 4
    assert primal - dual <= 1e-6 * primal and solution.iterations < 80
    assert (alpha >= 0).all() and (not fit_intercept or abs(alpha @ signs) < 1e-9)


@pytest.mark.parametrize("C", [1e-4, 0.01])
@pytest.mark.parametrize("lead", [0, 1, 6, -6])
def test_a_small_C_on_nearly_balanced_classes(C, lead):
    """Every β starts at a bound, and the intercept must travel to near ±1 with no row to help."""
    solution = dg.solve(dg.SoftMarginSVM(*text(2000, 10_000, lead), C), "coordinate")
    assert solution.status == "optimal" and solution.iterations < 100


def test_regression_matches_libsvm():
    X, _ = text(400, 900)
    y = X @ np.cos(np.arange(900)) + 3
    solution = dg.solve(dg.RegressionSVM(X, y, C=1.0, epsilon=0.1), "coordinate", tol=1e-10)
    peer = SVR(kernel="linear", epsilon=0.1, tol=1e-9).fit(X, y)
    assert solution.predict(X) == pytest.approx(peer.predict(X), abs=1e-4)
    assert solution.iterations < 120


def test_one_class_matches_libsvm():
    X, _ = text(400, 900)
    solution = dg.solve(dg.NoveltySVM(X, nu=0.3, kernel="linear"), "coordinate", tol=1e-10)
    peer = OneClassSVM(kernel="linear", nu=0.3, tol=1e-9).fit(X)
    assert solution.decision_function(X) == pytest.approx(peer.decision_function(X), abs=1e-3)
    assert solution.iterations < 200


@pytest.mark.parametrize("n", [500, 14_000], ids=["whole", "in shards"])
def test_logistic_with_an_offset_is_stationary(n):
    X, y = text(n, 2000)
    offset = np.sin(np.arange(n))
    solution = dg.solve(dg.Logistic(X, y, C=1, offset=offset), "coordinate", tol=1e-12)
    residuals = y - expit(X @ solution.coef + solution.intercept + offset)
    assert solution.coef == pytest.approx(X.T @ residuals, abs=1e-3)
    assert abs(residuals.sum()) < 1e-2 and solution.iterations < 40


def test_multinomial_matches_scikit_learn():
    X, _ = text(500, 900)
    y = (X @ np.random.default_rng(1).normal(size=(900, 4))).argmax(axis=1)
    solution = dg.solve(dg.Multinomial(X, y, C=3), "coordinate", tol=1e-10)
    peer = LogisticRegression(C=3, solver="newton-cg", tol=1e-10).fit(X, y)
    assert solution.predict_proba(X) == pytest.approx(peer.predict_proba(X), abs=1e-4)
    assert solution.iterations < 40


@pytest.mark.parametrize("make", [dg.SoftMarginSVM, dg.Logistic])
def test_max_iter_and_a_warm_start(make):
    problem = make(*text(600, 900), C=1.0)
    with pytest.warns(dg.SolveWarning):
        short = dg.solve(problem, "coordinate", max_iter=3)
    assert short.status == "iteration_limit" and short.iterations == 3
    warm, cold = (dg.solve(problem, "coordinate", warm_start=start) for start in (short, None))
    assert warm.objective == pytest.approx(cold.objective, rel=2e-6)


def test_multinomial_rows_are_solved_closely_enough_for_a_large_C():
    X, y = np.random.default_rng(0).random((200, 5)), np.arange(200) % 3
    problem = dg.Multinomial(X, y, C=300, fit_intercept=False)
    solution = dg.solve(problem, "coordinate", max_iter=1500)
    peer = LogisticRegression(C=300, fit_intercept=False, solver="newton-cg", tol=1e-10).fit(X, y)
    assert solution.predict_proba(X) == pytest.approx(peer.predict_proba(X), abs=1e-3)
