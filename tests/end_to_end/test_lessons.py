"""The known answers of two textbook lessons, on logistic classification and on SVMs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import dualgap as dg
from tests.samples import SIX_X, SIX_Y

each_solver = pytest.mark.parametrize(
    "route", [("auto", None), ("native", None), ("osqp", "dual"), ("clarabel", "primal")]
)


def test_gradient_descent_on_the_mean_cross_entropy():
    with pytest.warns(dg.SolveWarning, match="Not converged"):
        solution = dg.solve(dg.Logistic(SIX_X, SIX_Y), "gd", learning_rate=0.01, max_iter=1000)
    losses = [0.687379, 0.577564, 0.534857, 0.505398, 0.483836]
    losses += [0.467139, 0.453550, 0.442020, 0.431902, 0.422787]
    assert_allclose(solution.history[::100] / 6, losses, atol=1e-6)
    assert solution.history[-1] / 6 == pytest.approx(0.414490, abs=1e-6)
    assert_allclose(
        [*solution.coef, solution.intercept], [0.776328, -0.515702, -1.028188], atol=1e-6
    )
    assert solution.predict_proba([[5, 2]])[0, 1] == pytest.approx(0.860812, abs=1e-6)
    assert np.mean(solution.predict(SIX_X) == SIX_Y.ravel()) == 5 / 6


@pytest.mark.parametrize("solver", ["native", "clarabel", "scs"])
def test_the_six_points_have_no_maximum_likelihood(solver):
    with pytest.warns(dg.SolveWarning, match="separated"):
        solution = dg.solve(dg.Logistic(SIX_X, SIX_Y), solver)
    assert solution.status == "separated"
    assert list(solution.predict(SIX_X)) == list(SIX_Y.ravel())


@each_solver
def test_hard_margin(route):
    solution = dg.solve(dg.HardMarginSVM(SIX_X, SIX_Y), *route)
    assert_allclose([*solution.coef, solution.intercept], [1, 0.5, -4.5], atol=1e-6)
    assert_allclose(solution.alpha, [0, 0.375, 0.25, 0.625, 0, 0], atol=1e-6)
    assert list(solution.support) == [1, 2, 3]
    assert_allclose([solution.margin, solution.objective], [0.894427, 0.625], atol=1e-6)
    distances = [-2.236, -0.894, -0.894, 0.894, 1.789, 2.236, 1.342]
    assert_allclose(solution.distance([*SIX_X, [5, 2]]), distances, atol=1e-3)


@each_solver
@pytest.mark.parametrize(
    ("C", "model"), [(1000, [1, 0.5, -4.5]), (10, [1, 0.5, -4.5]), (0.1, [0.4, 0.2, -1.8])]
)
def test_soft_margin(route, C, model):
    solution = dg.solve(dg.SoftMarginSVM(SIX_X, SIX_Y, C=C), *route)
    assert_allclose([*solution.coef, solution.intercept], model, atol=1e-4)  # the error is √(2 gap)


@each_solver
def test_every_intercept_in_an_interval_is_optimal(route):
    solution = dg.solve(dg.SoftMarginSVM(SIX_X, SIX_Y, C=0.01), *route)
    assert_allclose(solution.intercept_interval, [-1.13, 0.42], atol=1e-6)
    assert solution.intercept == pytest.approx(-0.355, abs=1e-6)


def test_explicit_slack_avoids_the_trap_in_highs():
    problem = dg.SoftMarginSVM(SIX_X, SIX_Y, C=10)
    assert dg.solve(problem, "highs", polish=False).objective == pytest.approx(0.625, rel=1e-5)


def test_squared_features_give_back_the_circle():
    X = np.random.default_rng(0).uniform(-1.5, 1.5, (2000, 2))
    solution = dg.solve(dg.Logistic(X**2, (X**2).sum(axis=1) > 1, C=100))
    assert_allclose(solution.coef / -solution.intercept, [1, 1], atol=0.01)


def test_an_outlier_narrows_a_hard_margin_but_not_a_soft_one():
    X, y = [*SIX_X, [3.8, 2.8]], [*SIX_Y.ravel(), 0]
    assert dg.solve(dg.HardMarginSVM(X, y)).margin < 0.15
    soft = dg.solve(dg.SoftMarginSVM(X, y, C=1))
    assert soft.margin > 0.89 and soft.slack[-1] > 1


def test_the_kernel_trick():
    def features(X):
        u, v, root = X[:, 0], X[:, 1], np.sqrt(2)
        return np.column_stack([np.ones(len(X)), root * u, root * v, u**2, root * u * v, v**2])

    trick = dg.solve(
        dg.KernelSVM(SIX_X, SIX_Y, kernel="poly", degree=2, gamma=1, coef0=1), tol=1e-10
    )
    explicit = dg.solve(dg.SoftMarginSVM(features(SIX_X), SIX_Y), tol=1e-10)
    new = np.array([[5, 2], [0, 0], [3, 3]])
    assert_allclose(
        trick.decision_function(new), explicit.decision_function(features(new)), atol=1e-5
    )
