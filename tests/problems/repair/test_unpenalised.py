"""Fits with no penalty, against a linear program that decides whether an optimum exists."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import linprog

import dualgap as dg
from dualgap.problems.data.factor import Factor
from dualgap.problems.data.rows import rows_of
from dualgap.problems.losses.softmax_hessian import Hessian
from dualgap.problems.points import Point
from dualgap.problems.repair.dual import feasible
from dualgap.problems.repair.two_classes import logistic_multipliers
from dualgap.problems.support.deadline import time_limited

pytestmark = pytest.mark.filterwarnings("ignore::dualgap.SolveWarning")


def leads(X, y, intercept):
    """A row for each row and rival class, whose product with θ is the own class's lead."""
    Z, classes = np.c_[X, np.full(len(X), float(intercept))], np.eye(y.max() + 1)
    pairs = [(i, k) for i in range(len(y)) for k in range(len(classes)) if k != y[i]]
    return np.array([np.outer(Z[i], classes[y[i]] - classes[k]).ravel() for i, k in pairs])


def is_separated(A):
    """Whether some θ has Aθ ≥ 0 and Aθ ≠ 0."""
    limits = np.append(np.zeros(len(A)), 1)
    result = linprog(-A.sum(0), np.vstack([-A, A.sum(0)]), limits, bounds=(None, None))
    assert result.success
    return -result.fun > 0.5


def random_case(seed):
    rng = np.random.default_rng(seed)
    n, d, K = rng.integers(12, 90), rng.integers(1, 5), rng.integers(2, 5)
    X = rng.normal(size=(n, d))
    dummies = rng.random(d) < 0.5
    X[:, dummies] = X[:, dummies] > rng.uniform(0, 1.7)
    if rng.random() < 0.3:
        X = np.c_[X, np.eye(3)[rng.integers(3, size=n)]]
    signal = X @ rng.normal(size=(X.shape[1], K)) * rng.choice([0.3, 1, 4])
    y = (signal + rng.gumbel(size=(n, K))).argmax(axis=1)
    weights = rng.choice([0, 0.5, 1, 3], n) if rng.random() < 0.4 else np.ones(n)
    y[:K], weights[:K] = np.arange(K), 1
    return X, y, weights, 10 ** rng.uniform(-5, 7, X.shape[1]), bool(rng.random() < 0.8)


@pytest.mark.parametrize("seed", range(60))
def test_status_agrees_with_a_linear_program(seed):
    X, y, weights, units, intercept = random_case(seed)
    live, given = weights > 0, sp.csr_array(X * units) if seed % 4 == 0 else X * units
    for make, labels in (dg.Multinomial, y), (dg.Logistic, np.minimum(y, 1)):
        solution = dg.solve(make(given, labels, sample_weight=weights, fit_intercept=intercept))
        separated = is_separated(leads(X[live], labels[live], intercept))
        assert solution.status == ("separated" if separated else "optimal"), solution.message
        if separated:
            theta = solution.witness
            theta = (np.c_[0 * theta, theta] if theta.ndim == 1 else theta).ravel()
            A = leads((X * units)[live], labels[live], intercept)
            gain, noise = A @ theta, 1e-10 * np.abs(A) @ np.abs(theta)
            assert (gain >= -noise).all() and (gain > noise).any()


def test_a_dummy_seen_in_one_class_separates():
    assert dg.solve(dg.Multinomial([[0], [0], [0], [1]], [0, 1, 2, 0])).status == "separated"


def test_an_outlier_does_not_hide_the_one_separable_row():
    rng = np.random.default_rng(0)
    X, y = np.c_[rng.normal(size=200), np.zeros(200)], rng.integers(2, size=200)
    X[:, 0] += y
    X[0], y[0] = (1e13, 1), 1
    assert dg.solve(dg.Logistic(X, y)).status == "separated"


@pytest.mark.parametrize("make", [dg.Logistic, dg.Multinomial])
def test_nearly_collinear_columns_get_no_false_bound(make):
    rng = np.random.default_rng(0)
    start, took = np.round(1.7e12 + 3e10 * rng.normal(size=400)), rng.poisson(10, 400)
    y = np.digitize(took + 3 * rng.normal(size=400), [8, 12][: 1 + (make is dg.Multinomial)])
    optimum = dg.solve(make(np.c_[start, took], y)).objective
    problem = make(np.c_[start, start + took], y)
    assert dg.solve(problem, max_iter=20).certificate.dual <= optimum * (1 + 1e-4)
    obstacle = feasible(problem, problem.origin()._replace(beta=None)).obstacle
    assert "nearly collinear" in obstacle and "column 0, column 1" in obstacle


def test_a_dominant_row_does_not_pass_for_aliasing():
    rng = np.random.default_rng(0)
    x = rng.normal(size=100)
    X, y = np.c_[x, -x], x + rng.logistic(size=100) > 0
    X[:2], y[:2] = 1e16, (0, 1)
    problem = dg.Logistic(X, y, fit_intercept=False)
    dual = feasible(problem, Point(np.zeros(2), 0.0))
    assert not dual.beta.any() and "dwarf" in dual.obstacle


def test_obstacles_name_size_and_time():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2000, 60)), np.arange(2000)
    large, modest = dg.Multinomial(X, y % 100), dg.Multinomial(X, y % 4)
    assert "limit of 5,000" in feasible(large, large.origin()).obstacle
    assert feasible(modest, modest.origin()).beta.any()
    with time_limited(0):
        assert "no time" in feasible(modest, modest.origin()).obstacle


def test_an_offset_that_classifies_every_row_is_no_separation():
    data = dg.Logistic([[1.0], [1], [2], [2]], [0, 1, 0, 1]).data
    dual = logistic_multipliers(data, np.zeros(2), np.full(4, 3.0))
    assert dual.witness is None
    np.testing.assert_allclose(np.abs(dual.beta), 1 / (1 + np.exp(3)))


@pytest.mark.parametrize("aliased", [False, True])
def test_each_column_may_have_its_own_ridge(aliased):
    rng = np.random.default_rng(0)
    X, ridge = rng.normal(size=(30, 4)), np.array([0, 2, 0, 0.5])
    if aliased:
        X[:, 2] = X[:, 0]
    Z, step = np.c_[X, np.ones(30)], rng.normal(size=(5, 3))
    step -= step.mean(axis=1, keepdims=True)
    H = Z.T @ Z + np.diag([*ridge, 0])
    factor = Factor(rows_of(X), np.ones(30), ridge, True)
    assert factor.deficient == aliased
    np.testing.assert_allclose(factor.root().T @ factor.root(), H, atol=1e-11)
    # At equal probabilities, diag p − ppᵀ is I/3 on steps that sum to zero.
    hessian = Hessian(rows_of(X), np.full((30, 3), 1 / 3), np.full(30, 3.0), ridge, True)
    np.testing.assert_allclose(H @ hessian.solve(H @ step), H @ step, atol=1e-9)


def test_rounding_in_the_last_pivot_hides_no_separation():
    """Four points have both labels, and leave a direction in which a fifth is separated."""
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(5, 4))
        X[:, 3] = X[:, :3] @ rng.normal(size=3) + 1e-3 * rng.normal(size=5)
        rows, y = X[[0, 1, 2, 3, 0, 1, 2, 3, 4]], [0] * 4 + [1] * 5
        assert dg.solve(dg.Logistic(rows, y), "native").status != "optimal", seed
