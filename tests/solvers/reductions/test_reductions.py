"""The norm search, the low-rank factor and column rescaling, each alone."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.svm import SVC, SVR

import dualgap as dg
from dualgap.problems.losses.logistic import LogLoss
from tests import reference
from tests.samples import SIX_X, SIX_Y, blobs

POLY = {"kernel": "poly", "degree": 2, "gamma": 0.5, "coef0": 1.0}


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize(
    "options",
    [{}, {"bounds": (0, 0.3)}, {"constraints": lambda w, b: [w[0] + b <= -1]}],
    ids=["free", "bounded", "tied"],
)
def test_norm_search_agrees_with_the_cone_program(loss, options):
    problem = dg.SoftMarginSVM(*blobs(), C=0.5, norm="unsquared", loss=loss, **options)
    program = problem.to_cvxpy()
    program.solve("CLARABEL", tol_gap_abs=1e-7, tol_gap_rel=1e-7, tol_feas=1e-7)
    solution = dg.solve(problem, "norm-search")
    assert solution.objective == pytest.approx(program.value, rel=1e-6)
    assert solution.iterations <= 250


@pytest.mark.parametrize(("loss", "C"), [("hinge", 0.1), ("squared_hinge", 0.04)])
def test_a_w_that_is_optimally_zero_is_exactly_zero(loss, C):
    problem = dg.SoftMarginSVM(SIX_X, SIX_Y, C, norm="unsquared", loss=loss)
    solution = dg.solve(problem, "norm-search")
    assert not solution.coef.any() and solution.objective == pytest.approx(6 * C)


@pytest.mark.parametrize("solver", ["factor", "gram"])
def test_kernel_machines_match_libsvm(solver):
    X, y = blobs(200, 3)
    ours = dg.solve(dg.KernelSVM(X, y, **POLY), solver, tol=1e-9)
    peer = SVC(tol=1e-8, **POLY).fit(X, y)
    assert_allclose(ours.decision_function(X), peer.decision_function(X), atol=1e-3)
    z = np.sin(X[:, 0]) + X[:, 1] ** 2
    ours = dg.solve(dg.RegressionSVM(X, z, **POLY), solver, tol=1e-9)
    assert_allclose(ours.predict(X), SVR(tol=1e-8, **POLY).fit(X, z).predict(X), atol=1e-3)


def test_a_kernel_of_low_rank_is_factorised_first():
    assert dg.solve(dg.KernelSVM(*blobs(600, 3), **POLY)).route[0] == "factor"


@pytest.mark.parametrize("kernel", [POLY, {"kernel": "rbf", "gamma": 0.5}], ids=["poly", "rbf"])
def test_kernel_logistic_regression(kernel):
    X, y = blobs(200, 3)
    solution = dg.solve(dg.Problem(X, y, LogLoss(), C=5, **kernel), "factor")
    primal, dual = reference.bounds(solution, X, y, "logistic", 5, K=reference.gram(X, **kernel))
    assert dual == pytest.approx(primal, rel=1e-6)


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("make", [dg.SoftMarginSVM, dg.Logistic])
def test_ridge_weights_are_a_change_of_units(make, layout):
    (X, y), p = blobs(40, 90), np.linspace(0.1, 30, 90)
    X[:, 0] += 1e4
    solution = dg.solve(make(layout(X), y, C=1, penalty=dg.L2(p)), "rescale", tol=1e-9)
    expected = dg.solve(make(X / np.sqrt(p), y, C=1), tol=1e-9)
    assert_allclose(solution.coef, expected.coef / np.sqrt(p), atol=1e-4)
    assert solution.objective == pytest.approx(expected.objective, rel=1e-8)


def test_rescaling_keeps_to_the_memory_budget():
    problem = dg.SoftMarginSVM(*blobs(40, 90), penalty=dg.L2(np.full(90, 2.0)))
    with pytest.warns(dg.SolveWarning, match="Raise memory_mb"):
        dg.solve(problem, "rescale", memory_mb=0.01)
