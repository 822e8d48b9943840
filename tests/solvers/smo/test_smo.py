"""SMO alone, against LIBSVM and closed forms."""

import numpy as np
import pytest
from sklearn import svm
from sklearn.metrics.pairwise import rbf_kernel

import dualgap as dg
from dualgap.problems.losses.regression import Squared
from tests.samples import blobs, separable

GAMMA = 0.3


def solved(problem, most_iterations, tol=1e-8):
    solution = dg.solve(problem, "smo", tol=tol)
    assert solution.status == "optimal"
    assert solution.iterations <= most_iterations
    return solution


def waves(n):
    X, _ = blobs(n)
    return X, np.sin(2 * X[:, 0]) + X[:, 1] + 0.2 * np.random.default_rng(1).normal(size=n)


@pytest.mark.parametrize(("n", "most_iterations"), [(300, 12), (2300, 60)])
def test_the_three_machines_match_libsvm(n, most_iterations):
    (X, labels), targets = blobs(n), waves(n)[1]
    weights = np.random.default_rng(2).integers(0, 3, n).astype(float)
    shared = {"kernel": "rbf", "gamma": GAMMA}
    for problem, peer, y in [
        (dg.KernelSVM(X, labels, 2.0, sample_weight=weights, **shared), svm.SVC(C=2), labels),
        (dg.RegressionSVM(X, targets, 2.0, sample_weight=weights, **shared), svm.SVR(C=2), targets),
        (dg.NoveltySVM(X, 0.2, sample_weight=weights, **shared), svm.OneClassSVM(nu=0.2), None),
    ]:
        peer.set_params(tol=1e-6, **shared).fit(X, y, sample_weight=weights)
        wanted = getattr(peer, "decision_function", peer.predict)(X[:200])
        found = solved(problem, most_iterations).decision_function(X[:200])
        assert found == pytest.approx(wanted, abs=1e-3 * np.abs(wanted).max())


@pytest.mark.parametrize("unit", [1e-25, 1e25])
def test_regression_does_not_depend_on_the_unit_of_y(unit):
    X, y = waves(300)
    plain = solved(dg.RegressionSVM(X, y, 1.0, 0.1, "rbf"), 12)
    scaled = solved(dg.RegressionSVM(X, unit * y, unit, 0.1 * unit, "rbf"), 12)
    assert scaled.objective / unit**2 == pytest.approx(plain.objective, rel=1e-7)


def test_a_tube_that_holds_every_row_needs_no_support():
    X, y = waves(300)
    assert not solved(dg.RegressionSVM(X, y, 1.0, 10.0, "rbf"), 0).alpha.any()


def test_nu_of_one_puts_every_row_at_its_bound():
    assert solved(dg.NoveltySVM(blobs(300)[0], 1.0), 0).alpha == pytest.approx(1)


def test_kernel_ridge_matches_its_closed_form():
    X, y = waves(300)
    problem = dg.Problem(X, y, Squared(), C=2.0, kernel="rbf", gamma=GAMMA, fit_intercept=False)
    wanted = np.linalg.solve(rbf_kernel(X, gamma=GAMMA) + np.eye(300) / 2, y)
    assert solved(problem, 12, 1e-9).alpha == pytest.approx(wanted, abs=1e-3)


def test_an_offset_matches_the_explicit_program():
    X, y = blobs(120)
    problem = dg.KernelSVM(X, y, 2.0, gamma=GAMMA, offset=np.cos(np.arange(120)))
    wanted = problem.to_cvxpy("primal").solve("CLARABEL")
    assert solved(problem, 12).objective == pytest.approx(wanted, rel=1e-6)


def test_a_hard_margin_is_met():
    X, y = separable(300)
    solution = solved(dg.KernelSVM(X, y, np.inf, gamma=GAMMA), 12)
    assert (y * solution.decision_function(X)).min() == pytest.approx(1)


def test_a_path_counts_its_time_and_matches_single_solves():
    X, y = waves(300)
    problem = dg.RegressionSVM(X, y, kernel="rbf")
    for C, solution in zip([0.01, 0.03, 1], dg.path(problem, [0.01, 0.03, 1]), strict=True):
        assert list(solution.route) == ["smo"]
        assert solution.objective == pytest.approx(solved(problem.with_C(C), 12).objective, 2e-6)
