"""SMO alone, against LIBSVM and closed forms."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn import svm
from sklearn.metrics.pairwise import rbf_kernel

import dualgap as dg
from dualgap.problems.certificate import kernel_products
from dualgap.problems.judge import judge
from dualgap.problems.losses.regression import Squared
from dualgap.problems.points import Point
from dualgap.problems.spaces.kernel import FlatRows, KernelSpace
from dualgap.problems.support.threads import using_threads
from dualgap.solvers.core.run import Run
from dualgap.solvers.smo import flat_rows
from dualgap.solvers.smo.cache import KernelRows
from dualgap.solvers.smo.solver import solve_path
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


def test_folds_share_one_cache_of_rows(monkeypatch):
    X, y = blobs(2400, 30)
    whole, caches, within = dg.KernelSVM(X, y), [], KernelRows.within
    monkeypatch.setattr(
        KernelRows, "within", lambda *arguments: caches.append(within(*arguments)) or caches[-1]
    )
    runs = []
    for fold in range(3):
        data = replace(whole.data, weights=1.0 * (np.arange(2400) // 800 != fold))
        problem = whole.on(KernelSpace(data, whole.space.kernel, whole.space.points))
        runs += [Run(problem.with_C(C), 1e-6) for C in (0.1, 1)]
    with using_threads(1):
        solve_path(runs)
    assert all(run.certified and run.seconds > 0 for run in runs)
    assert len(caches) == 1 and caches[0].evaluated <= 2400**2
    peer = svm.SVC(gamma=whole.gamma, tol=1e-6).fit(X[:1600], y[:1600])
    held_out = runs[-1].best.fitted(whole.data)[1600:]
    assert held_out == pytest.approx(peer.decision_function(X[1600:]), abs=1e-2)


def test_subsets_inherit_the_right_rows_when_memory_is_short():
    X, y = blobs(1500, 30)
    space, random = dg.KernelSVM(X, y).space, np.random.default_rng(0)
    K = space.gram(None)
    cache = KernelRows(space.kernel, space.points, np.arange(1500), np.empty(1500 * 400), 512)
    cache.times(np.arange(0, 1200, 3), np.ones(400))
    for size in (700, 1100, 900):  # the rows get shorter, longer and shorter
        chosen = np.sort(random.choice(1500, size, replace=False))
        subset = cache.restrict(chosen)
        rows, change = random.choice(size, 500, replace=False), random.normal(size=500)
        assert subset.times(rows, change) == pytest.approx(K[np.ix_(chosen, chosen[rows])] @ change)
        assert cache.taken_over and subset.evaluated < 450 * size


def test_wide_rows_are_certified_with_far_ones_in_float32(monkeypatch):
    X, y = blobs(4000, 128, shift=2.0)
    monkeypatch.setattr(flat_rows, "_LEAST_WORK", 0)
    proved, original = [], kernel_products.proved_flat
    monkeypatch.setattr(
        kernel_products, "proved_flat", lambda *given: proved.append(original(*given)) or proved[-1]
    )
    problem = dg.KernelSVM(X, y)
    solution = dg.solve(problem, "smo", memory_mb=8)
    ((rows, scores, error),) = proved
    assert solution.certificate.rounding < 1e-9 and len(rows) > 2000
    assert (np.abs(scores - problem.space.times(solution.signed_alpha)[rows]) < error).all()
    assert (y * solution.decision_function(X))[rows].min() > 1


def test_a_wrong_belief_about_flat_rows_proves_nothing():
    X, y = blobs(600, 128, shift=2.0)
    problem = dg.KernelSVM(X, y)
    fewer = dg.KernelSVM(X, y, sample_weight=np.arange(600) < 400)
    point = Point(beta=dg.solve(fewer, "smo").signed_alpha)
    everywhere = FlatRows(np.arange(400, 600), np.full(200, -np.inf), np.full(200, np.inf), 2)
    honest = judge(problem, point, 1e-6).certificate
    misled = judge(problem.on(problem.space.with_flat(everywhere)), point, 1e-6).certificate
    assert abs(misled.gap - honest.gap) <= misled.rounding
    assert misled.rounding > 1e4 * honest.rounding and not misled.proves(1e-6)
