"""The linear methods for box QPs, each alone, against an independent evaluator and LIBSVM."""

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from sklearn.svm import SVR, OneClassSVM

import dualgap as dg
from dualgap.solvers.core.run import Run
from dualgap.solvers.semismooth import alm, linear, systems, working_set
from tests import reference
from tests.samples import blobs, separable

LOSSES = ["hinge", "squared_hinge", "insensitive", "novelty"]


def example(loss, n, ridge=None, offset=False, intercept=True, layout=np.asarray):
    """A problem with weights, some of them 0, and its mathematics for the reference."""
    X, y = blobs(n)
    X, random = X.astype(np.float32).astype(float), np.random.default_rng(1)
    weights, shift = np.arange(n) % 4 / 2, random.normal(size=n) * offset
    options = {"sample_weight": weights}
    if loss == "novelty":
        X, y, C = X + 1.1, np.ones(n), 1.0
        problem = dg.NoveltySVM(layout(X), 0.3, "linear", **options)
    else:
        options |= {"penalty": dg.L2(ridge), "offset": shift if offset else None}
        options |= {"fit_intercept": intercept, "C": (C := 3.0)}
        if loss == "insensitive":
            y = 50 + X @ [1, -2, 3, 0] + random.standard_t(3, n)
            problem = dg.RegressionSVM(layout(X), y, epsilon=0.4, **options)
        else:
            problem = dg.SoftMarginSVM(layout(X), y, loss=loss, **options)
    l2 = reference.long(np.ones(4) if ridge is None else np.array(ridge))
    exact = reference.Mathematics(
        loss, reference.long(X), y, reference.long(C * weights), 0 * l2, l2,
        intercept=intercept, offset=shift, epsilon=0.4, nu=0.3,
    )  # fmt: skip
    return problem, exact


def assert_optimal(solution, exact):
    w, b = reference.long(solution.coef), solution.intercept
    beta = exact.signed(reference.long(solution.alpha))
    assert solution.status == "optimal"
    assert exact.lower_bound(beta, exact.scores(w, b)) == pytest.approx(exact.primal(w, b), 1e-6)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(
    ("solver", "n"), [("lagrangian", 300), ("lagrangian", 30_000), ("gram", 200)]
)
def test_every_loss(loss, solver, n):
    problem, exact = example(loss, n)
    solution = dg.solve(problem, solver)
    assert_optimal(solution, exact)
    assert 0 < solution.iterations <= 70
    assert ("screen" in solution.route) == (n > 300 and loss != "squared_hinge")


@pytest.mark.parametrize("loss", LOSSES[:3])
@pytest.mark.parametrize("n", [300, 30_000])
@pytest.mark.parametrize(
    "options",
    [{"offset": True}, {"intercept": False}, {"ridge": [0, 50, 0.1, 0], "offset": True}],
    ids=["offset", "no intercept", "free columns"],
)
def test_options(loss, n, options):
    problem, exact = example(loss, n, **options)
    solution = dg.solve(problem, "lagrangian")
    assert_optimal(solution, exact)
    assert solution.iterations <= 80


@pytest.mark.parametrize("layout", [sp.csr_array, np.float32])
@pytest.mark.parametrize("intercept", [True, False])
def test_one_hot_columns_start_from_sweeps(layout, intercept):
    random = np.random.default_rng(0)
    X = np.hstack([np.eye(6)[random.integers(6, size=5000)] for _ in range(14)])
    y = np.where((X - X.mean(axis=0)) @ random.normal(size=84) > random.logistic(size=5000), 1, -1)
    weights = np.arange(5000) % 3
    problem = dg.SoftMarginSVM(layout(X), y, 10, sample_weight=weights, fit_intercept=intercept)
    solution = dg.solve(problem, "lagrangian")
    primal, dual = reference.bounds(solution, X, y, "hinge", 10, weights, intercept)
    assert dual == pytest.approx(primal, rel=1e-6) and solution.iterations <= 100


def test_regression_and_novelty_match_libsvm():
    X, _ = blobs(400)
    y = X @ [1, -2, 3, 0] + np.sin(5 * X[:, 0])
    ours = dg.solve(dg.RegressionSVM(X, y, C=0.5, epsilon=0.2), "lagrangian", tol=1e-10)
    peer = SVR(kernel="linear", C=0.5, epsilon=0.2, tol=1e-8).fit(X, y)
    assert_allclose(ours.predict(X), peer.predict(X), atol=1e-4)
    assert list(ours.support) == list(peer.support_)
    ours = dg.solve(dg.NoveltySVM(X + 2, 0.211, "linear"), "lagrangian", tol=1e-10)
    peer = OneClassSVM(kernel="linear", nu=0.211, tol=1e-8).fit(X + 2)
    assert_allclose(ours.coef, peer.coef_[0], rtol=1e-5)
    assert ours.intercept == pytest.approx(peer.intercept_[0], rel=1e-5)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_units_of_a_regression_change_nothing(scale):
    X, _ = blobs(5000)
    y = X @ [1, -2, 3, 0] + np.sin(5 * X[:, 0])
    plain, scaled = (
        dg.solve(dg.RegressionSVM(X, k * y, C=k, epsilon=k / 10), "lagrangian") for k in (1, scale)
    )
    assert scaled.objective == pytest.approx(scale**2 * plain.objective, rel=2e-6)
    assert scaled.iterations <= plain.iterations + 5


@pytest.mark.parametrize(("cell", "weight"), [(1e13, 1), (1e20, 0)])
def test_a_hard_margin_with_one_huge_cell(cell, weight):
    X, y = separable(800, 3)
    row, weights = int(np.argmax(X[:, 0])), np.ones(800)
    expected = dg.solve(dg.HardMarginSVM(X, y), "clarabel").objective
    X[row, 0], weights[row] = cell, weight
    solution = dg.solve(dg.HardMarginSVM(X, y, sample_weight=weights), "lagrangian")
    assert solution.objective == pytest.approx(expected, rel=2e-6)


@pytest.mark.parametrize("scale", [1e6, 1e8])
@pytest.mark.parametrize("seed", range(3))
def test_constraints_that_bind_on_large_columns(scale, seed):
    """The ridge is negligible there, so the optimum is that of a linear program."""
    X, y = blobs(60, 7, seed)
    problem = dg.SoftMarginSVM(scale * X, y, bounds=(-0.1 / scale, 0.2 / scale))
    margins = np.column_stack([y[:, None] * X, y, np.eye(60)])
    bounds = [(-0.1, 0.2)] * 7 + [(None, None)] + [(0, None)] * 60
    expected = linprog(np.arange(68) >= 8, -margins, -np.ones(60), bounds=bounds).fun
    assert dg.solve(problem, "lagrangian").objective == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("loss", ["hinge", "insensitive", "novelty"])
@pytest.mark.parametrize("solver", ["osqp", "clarabel"])
def test_an_outside_solver_sees_few_rows(loss, solver, monkeypatch):
    problem, exact = example(loss, 3000, offset=loss != "novelty")
    sizes, build = [], dg.Problem.program
    monkeypatch.setattr(dg.Problem, "program", lambda p, f: sizes.append(p.data.n) or build(p, f))
    assert_optimal(dg.solve(problem, solver), exact)
    assert max(sizes) < 500


@pytest.mark.parametrize("loss", ["hinge", "insensitive", "novelty"])
def test_screening_recovers_from_a_bad_start(loss):
    problem, exact = example(loss, 3000)
    run = Run(problem, 1e-6)
    best = dg.solve(problem, "lagrangian")
    start = problem.read_point(best.coef * [1.3, 0.7, 1, 1], best.intercept, None)
    sizes = []

    def inner(small, guess):
        sizes.append(small.data.n)
        return linear.estimate(small, run, guess, 1e-7)

    point, solved = working_set.screened(problem, run, start, 100, inner, 1e-7, sure=False)
    assert solved and len(sizes) > 1 and max(sizes) < 2000
    assert exact.primal(point.coef, point.intercept) == pytest.approx(best.objective, rel=1e-6)


@pytest.mark.parametrize("loss", ["insensitive", "novelty"])
def test_on_dask(loss):
    problem, exact = example(loss, 20_000, layout=lambda X: da.from_array(X, chunks=(7000, -1)))
    solution = dg.solve(problem, "lagrangian")
    assert_optimal(solution, exact)
    assert "screen" in solution.route


def test_the_compiled_and_interpreted_loops_take_the_same_steps(monkeypatch):
    class Plain(systems.LinearSystem):
        def step_cost(self, band):
            return self.pass_cost

        def solve(self, band, gradient, same_hessian):
            state = self.state
            Z = np.column_stack([state.X, np.ones(len(state.X))])[state.free]
            H = np.diag(state.ridge) + band.sigma * Z.T * state.weights[state.free] @ Z
            return -np.linalg.solve(H, gradient)

    problem, _ = example("squared_hinge", 300)
    compiled, plain = (Run(problem, 1e-9) for _ in range(2))
    linear.solve(problem, compiled, None)
    monkeypatch.setattr(alm, "CholeskySystem", Plain)
    linear.solve(problem, plain, None)
    assert plain.certified and abs(plain.iterations - compiled.iterations) <= 2
    assert_allclose(plain.best.coef, compiled.best.coef, atol=1e-12)


@pytest.mark.parametrize("solver", ["lagrangian", "gram"])
def test_max_iter_and_a_warm_start(solver):
    problem, exact = example("hinge", 200)
    with pytest.warns(dg.SolveWarning):
        short = dg.solve(problem, solver, max_iter=3)
    assert short.status == "iteration_limit" and short.iterations == 3
    assert_optimal(dg.solve(problem, solver, warm_start=short), exact)


def test_a_one_class_hull_far_from_the_origin_takes_a_few_passes():
    X = np.round(blobs(5000)[0], 1) + 5
    solution = dg.solve(dg.NoveltySVM(X, 0.2, "linear"), "lagrangian")
    lowest = np.argsort(X @ solution.coef)[:1000]
    assert_allclose(solution.coef, X[lowest].sum(axis=0), rtol=1e-3)
    assert solution.status == "optimal" and solution.iterations <= 4


@pytest.mark.parametrize("solver", ["lagrangian", "clarabel"])
def test_a_one_class_hull_that_holds_the_origin(solver):
    solution = dg.solve(dg.NoveltySVM(blobs(1500)[0], 0.3, "linear"), solver, max_iter=300)
    assert solution.status == "optimal" and not solution.coef.any()
