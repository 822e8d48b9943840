"""Every formulation, in both forms, by every solver that can take it, reaches one optimum."""

from functools import cache

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

import dualgap as dg
from dualgap.benchmarks import datasets
from tests.samples import FORMULATIONS, blobs, each_formulation, example, separable

CONIC = ["clarabel", "scs"]
CROSSED = [
    (kind, solver, form)
    for kind in FORMULATIONS
    for solver in CONIC + ["osqp", "piqp", "highs"] * (kind not in ("logistic", "unpenalised"))
    for form in ("primal", "dual")
]


@cache
def optimum(kind):
    return dg.solve(example(kind), "native", tol=1e-10)


@pytest.mark.parametrize(("kind", "solver", "form"), CROSSED)
def test_route_reaches_the_optimum(kind, solver, form):
    problem, best = example(kind), optimum(kind)
    solution = dg.solve(problem, solver, form)
    assert solution.status == "optimal"
    assert solution.route[0] == f"cvxpy:{solver}"
    assert solution.objective == pytest.approx(best.objective, rel=1e-6)
    X = problem.data.X
    np.testing.assert_allclose(solution.decision_function(X), best.decision_function(X), atol=3e-3)
    np.testing.assert_allclose(solution.alpha, best.alpha, atol=5e-3 * best.alpha.max())
    if best.support is not None:
        np.testing.assert_array_equal(solution.support, best.support)


@pytest.mark.parametrize(("kind", "solver", "form"), CROSSED)
def test_declared_program_has_the_optimum(kind, solver, form):
    program = example(kind).to_cvxpy(form)
    options = {"max_iter": 10**6} if solver == "osqp" else {}
    assert program.solve(solver=solver.upper(), **options) == pytest.approx(
        optimum(kind).objective, rel=2e-4
    )


def test_programs_name_their_variables_and_cones():
    assert set(example("soft").to_cvxpy().var_dict) == {"w", "b", "xi"}
    assert set(example("hard").to_cvxpy().var_dict) == {"w", "b"}
    assert set(example("rbf").to_cvxpy("dual").var_dict) == {"alpha"}
    assert sum(isinstance(c, cp.ExpCone) for c in example("logistic").to_cvxpy().constraints) == 2


def test_program_is_in_the_callers_units():
    X, y = blobs()
    problem = dg.SoftMarginSVM(X + 500, y)
    program = problem.to_cvxpy()
    program.solve(solver="CLARABEL")
    assert program.var_dict["b"].value == pytest.approx(dg.solve(problem).intercept, rel=1e-4)


@each_formulation
@pytest.mark.parametrize("route", [("native", None), ("clarabel", "primal"), ("clarabel", "dual")])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_sparse_weighted_rows_match_dense_ones(kind, route, fit_intercept):
    make, sample = FORMULATIONS[kind]
    X, y = sample()
    options = {"sample_weight": np.arange(80) % 4 / 2, "fit_intercept": fit_intercept}
    expected = dg.solve(make(X, y, **options), "native")
    solution = dg.solve(make(sp.csc_array(X), y, **options), *route)
    assert solution.objective == pytest.approx(expected.objective, rel=2e-6)
    assert fit_intercept or solution.intercept == 0


@pytest.mark.parametrize("C", [0.1, 10, np.inf])
def test_logistic_matches_scikit_learn(C):
    X, y = blobs(9000, 6)
    peer = LogisticRegression(C=C, solver="newton-cholesky", tol=1e-12).fit(X, y)
    solution = dg.solve(dg.Logistic(X, y, C=C), tol=1e-12)
    np.testing.assert_allclose(solution.coef, peer.coef_[0], atol=1e-6)
    np.testing.assert_allclose(solution.predict_proba(X), peer.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("n", [150, 3500])
@pytest.mark.parametrize(
    "options",
    [
        {"kernel": "linear"},
        {"kernel": "rbf"},
        {"kernel": "rbf", "gamma": "auto", "class_weight": "balanced"},
        {"kernel": "poly", "degree": 2, "coef0": 1.0},
        {"kernel": lambda A, B: rbf_kernel(A, B, gamma=0.2)},
    ],
)
def test_kernel_matches_libsvm(options, n):
    X, y = blobs(n, 5)
    peer = SVC(tol=1e-7, **options).fit(X, y)
    solution = dg.solve(dg.KernelSVM(X, y, **options), tol=1e-9)
    np.testing.assert_allclose(solution.decision_function(X), peer.decision_function(X), atol=2e-3)


def test_precomputed_and_laplacian_kernels_agree():
    from sklearn.metrics.pairwise import laplacian_kernel

    (X, y), (new, _) = blobs(300), blobs(20, seed=1)
    named = dg.solve(dg.KernelSVM(X, y, kernel="laplacian", gamma=0.4), tol=1e-10)
    given = dg.solve(
        dg.KernelSVM(laplacian_kernel(X, gamma=0.4), y, kernel="precomputed"), tol=1e-10
    )
    values = given.decision_function(laplacian_kernel(new, X, gamma=0.4))
    np.testing.assert_allclose(values, named.decision_function(new), atol=1e-4)
    assert named.coef is None and given.coef is None


@pytest.mark.parametrize("solver", ["osqp", "clarabel"])
@pytest.mark.parametrize("form", ["primal", "dual"])
@pytest.mark.parametrize(("kind", "n"), [("soft", 20_000), ("hard", 20_000), ("rbf", 1500)])
def test_large_svms_are_screened(kind, n, solver, form):
    problem = example(kind, n, 4)
    solution = dg.solve(problem, solver, form)
    assert solution.route[:2] == ("screen", f"cvxpy:{solver}")
    assert solution.objective == pytest.approx(dg.solve(problem, "native").objective, rel=2e-6)


def test_screen_and_polish_can_be_turned_off():
    problem, loose = example("soft", 1200), {"eps_abs": 1e-2, "eps_rel": 1e-2, "polishing": False}
    assert dg.solve(problem, "osqp", screen=False, **loose).route == ("cvxpy:osqp", "polish")
    with pytest.warns(dg.SolveWarning, match="osqp ended with 'optimal'"):
        solution = dg.solve(problem, "osqp", screen=False, polish=False, **loose)
    assert (solution.status, solution.route) == ("inaccurate", ("cvxpy:osqp",))


def test_a_qp_solver_refuses_cones_and_names_those_that_can():
    with pytest.raises(ValueError, match=r"osqp cannot take.*clarabel"):
        dg.solve(example("logistic"), "osqp")


def test_auto_uses_cvxpy_only_for_small_problems():
    assert dg.solve(example("soft")).route[0] == "cvxpy:osqp"
    assert dg.solve(example("logistic")).route[0] == "cvxpy:clarabel"
    assert dg.solve(example("logistic", 5000)).route == ("float32-newton",)


@pytest.mark.parametrize("make", [dg.Logistic, dg.SoftMarginSVM])
def test_text_goes_by_coordinate_descent(make):
    X, y = datasets.text(1500, 20_000)
    solution = dg.solve(make(X, y, C=5.0))
    assert solution.route[0] == "coordinate"
    eigenvalues, vectors = np.linalg.eigh((X @ X.T).toarray())
    same_geometry = vectors * np.sqrt(np.maximum(eigenvalues, 0))
    assert solution.objective == pytest.approx(
        dg.solve(make(same_geometry, y, C=5.0)).objective, rel=2e-6
    )


@pytest.mark.parametrize("kind", ["logistic", "soft", "hard"])
def test_wide_data_is_solved_in_the_row_space(kind):
    problem = example(kind, 40, 900)
    solution = dg.solve(problem, "native")
    assert solution.route[0] == "row-space"
    assert solution.objective == pytest.approx(dg.solve(problem, "clarabel").objective, rel=2e-6)


@pytest.mark.parametrize("memory_mb", [1, 12])
def test_a_small_cache_changes_nothing(memory_mb):
    problem = dg.KernelSVM(*blobs(3000, 40), C=10)
    expected = dg.solve(problem).objective
    assert dg.solve(problem, memory_mb=memory_mb).objective == pytest.approx(expected, rel=2e-6)


@pytest.mark.parametrize("kind", ["logistic", "soft"])
@pytest.mark.parametrize("convert", [np.asfortranarray, np.float32, sp.csr_array])
def test_layout_changes_nothing_on_large_data(kind, convert):
    X, y = separable(60_000, 20)
    X, y = X.astype(np.float32).astype(float), np.where(np.arange(len(y)) % 7, y, -y)
    make = FORMULATIONS[kind][0]
    expected = dg.solve(make(X, y)).objective
    assert dg.solve(make(convert(X), y)).objective == pytest.approx(expected, rel=2e-6)
