"""Answers that are within `tol` and yet would mislead, and proofs of some other model."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import dualgap as dg
from tests.samples import SIX_X, SIX_Y, blobs


def test_a_far_target_does_not_excuse_a_model_that_explains_nothing():
    random = np.random.default_rng(0)
    X = random.normal(size=(1000, 2))
    y = 1.7e9 + X @ [60, 30] + random.normal(size=1000)
    problem = dg.LeastSquares(X, y)
    assert dg.certify(problem, [0, 0], y.mean()).gap > 0.99
    best = np.linalg.lstsq(np.c_[X, np.ones(1000)], y - 1.7e9)[1][0] / 2
    assert dg.solve(problem).objective == pytest.approx(best, rel=1e-6)
    assert dg.solve(dg.RegressionSVM(X, y)).status == "optimal"


def test_a_kernel_model_is_judged_as_given():
    X, y = blobs()
    problem = dg.KernelSVM(X, y, gamma=0.3)
    best = dg.solve(problem, tol=1e-10)
    alpha = np.where(best.alpha > 1 - 1e-9, 50, np.where(best.alpha == 0, -5, best.alpha))
    K, beta = np.exp(-0.3 * cdist(X, X, "sqeuclidean")), alpha * y
    true = beta @ K @ beta / 2 + np.maximum(0, 1 - y * (K @ beta + best.intercept)).sum()
    proof = dg.certify(problem, alpha=alpha, intercept=best.intercept)
    assert proof.primal == pytest.approx(true) and proof.gap > 0.9


def test_a_series_is_matched_by_name():
    X, y = blobs()
    problem = dg.Logistic(pd.DataFrame(X, columns=list("zyxw")), y)
    best = dg.solve(problem)
    coef = pd.Series(best.coef, list("zyxw")).sort_index()
    assert dg.certify(problem, coef, best.intercept).proves(1e-9)


@pytest.mark.parametrize("solver", ["auto", "native"])
@pytest.mark.parametrize(("scale", "C"), [(1e-5, 1), (1, 1e-9)])
@pytest.mark.parametrize("n", [300, 3000])
def test_a_faint_signal_is_still_fitted(scale, C, n, solver):
    X, y = blobs(n)
    expected = C * scale * X.T @ ((y > 0) - np.mean(y > 0))  # the Hessian is all but the identity
    coef = dg.solve(dg.Logistic(scale * X, y, C), solver).coef
    np.testing.assert_allclose(coef, expected, rtol=1e-2)
    many = dg.solve(dg.Multinomial(scale * X, y, C), solver).coef
    np.testing.assert_allclose(many[1], expected, rtol=1e-2)
    along = dg.path(dg.Logistic(scale * X, y), [C / 2, C])[1].coef
    np.testing.assert_allclose(along, expected, rtol=1e-2)


@pytest.mark.parametrize("solver", ["auto", "native", "clarabel"])
def test_a_row_on_the_margin_with_no_multiplier_is_no_support_vector(solver):
    solution = dg.solve(dg.SoftMarginSVM(SIX_X, SIX_Y, C=0.1), solver)
    assert list(solution.support) == [1, 2, 3, 4]


@pytest.mark.parametrize("solver", ["auto", "native", "scs"])
def test_noise_is_not_a_model(solver):
    solution = dg.solve(dg.SoftMarginSVM(SIX_X, SIX_Y, 0.1, norm="unsquared"), solver)
    assert not solution.coef.any() and solution.margin == np.inf


def test_a_warm_start_is_taken_to_full_precision():
    X, y = blobs(3000)
    cold = dg.solve(dg.Logistic(X, y))
    near = dg.solve(dg.Logistic(X, y, C=100), tol=1e-12)
    assert dg.certify(dg.Logistic(X, y), near.coef, near.intercept).proves(1e-6)
    warm = dg.solve(dg.Logistic(X, y), warm_start=near)
    np.testing.assert_allclose(warm.coef, cold.coef, rtol=1e-9)


def test_a_users_solver_is_judged_as_it_comes():
    problem = dg.SoftMarginSVM(SIX_X, SIX_Y, C=10)
    right = dg.solve(problem, lambda problem: ([1, 0.5], -4.5, None))
    assert right.status == "optimal" and right.route == ("<lambda>",)
    with pytest.warns(dg.SolveWarning, match="what <lambda> returned"):
        wrong = dg.solve(problem, lambda problem: ([2, 1], -9, None))
    assert list(wrong.coef) == [2, 1] and wrong.certificate.gap == pytest.approx(0.75)
    with pytest.raises(TypeError, match="must return"):
        dg.solve(problem, lambda problem: [1, 0.5])


@pytest.mark.parametrize(
    ("problem", "rigorous"),
    [
        (dg.Logistic(*blobs(), 1), True),
        (dg.Multinomial(*blobs(), 1), True),
        (dg.KernelSVM(*blobs()), True),
        (dg.Logistic(*blobs()), False),
        (dg.Logistic(*blobs(), 1, bounds=(0, None)), False),
    ],
    ids=repr,
)
def test_which_certificates_are_rigorous(problem, rigorous):
    assert dg.solve(problem).certificate.rigorous is rigorous
