"""The unsquared norm, the squared hinge, least squares, the 0-1 loss and many classes."""

import itertools

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import dualgap as dg
from dualgap.benchmarks import datasets
from tests.samples import SIX_X, SIX_Y, blobs


def three_classes(n=90, d=3):
    X, y = blobs(n, d)
    return X, np.where(X[:, 0] + np.random.default_rng(1).normal(size=n) > 0.7, 2, y)


PROBLEMS = {
    "unsquared": lambda **k: dg.SoftMarginSVM(*blobs(), norm="unsquared", **k),
    "squared-hinge": lambda **k: dg.SoftMarginSVM(*blobs(), loss="squared_hinge", **k),
    "least-squares": lambda **k: dg.LeastSquares(*blobs(), **k),
    "multinomial": lambda **k: dg.Multinomial(*three_classes(80), C=2, **k),
    "unpenalised-multinomial": lambda **k: dg.Multinomial(*three_classes(80), **k),
}


@pytest.mark.parametrize("kind", PROBLEMS)
@pytest.mark.parametrize(
    "options", [{}, {"sample_weight": np.arange(80) % 4, "fit_intercept": False}]
)
def test_forms_and_routes_agree(kind, options):
    problem = PROBLEMS[kind](**options)
    comparison = dg.compare(problem)
    assert comparison.agree, comparison
    best = comparison.solutions["native"]
    assert "gd" not in comparison.solutions or comparison.to_frame().verdict["gd"] == "confirms"
    for form in ("primal", "dual"):
        assert problem.to_cvxpy(form).solve("CLARABEL") == pytest.approx(best.objective, rel=2e-6)
    assert dg.certify(problem, best.coef, best.intercept, best.alpha).gap < 1e-6
    assert dg.certify(problem, 1.1 * best.coef, best.intercept).gap > 1e-5


@pytest.mark.parametrize("solver", ["auto", "native"])
def test_unsquared_norm_matches_the_squared_one(solver):
    X, y = blobs()
    unsquared = dg.solve(dg.SoftMarginSVM(X, y, C=0.3, norm="unsquared"), solver, tol=1e-9)
    squared = dg.solve(dg.SoftMarginSVM(X, y, C=0.3 / unsquared.margin), tol=1e-9)
    assert_allclose(unsquared.coef, squared.coef, atol=1e-4)
    flat = dg.solve(dg.SoftMarginSVM(SIX_X, SIX_Y, C=0.1, norm="unsquared"), solver)
    assert_allclose([*flat.coef, flat.objective], [0, 0, 0.6], atol=1e-6)


@pytest.mark.parametrize("data", [blobs(5000, 8), blobs(50, 400), datasets.text(1500, 20_000)])
def test_squared_hinge_matches_liblinear(data):
    peer = LinearSVC(fit_intercept=False, tol=1e-10, max_iter=10**5).fit(*data)
    problem = dg.SoftMarginSVM(*data, loss="squared_hinge", fit_intercept=False)
    assert_allclose(dg.solve(problem, "native", tol=1e-10).coef, peer.coef_[0], atol=1e-4)


@pytest.mark.parametrize("solver", ["auto", "native", "gd"])
def test_least_squares_lesson(solver):
    prices = [828.659973, 833.450012, 819.23999, 828.349976, 831.659973]
    solution = dg.solve(dg.LeastSquares(np.arange(1, 6)[:, None], prices), solver, tol=1e-11)
    assert_allclose([*solution.coef, solution.intercept], [0.089996, 828.001996], atol=1e-5)
    assert solution.predict([[0]]) == solution.intercept


@pytest.mark.parametrize("solver", ["auto", "native"])
@pytest.mark.parametrize("shape", [(40, 3), (5, 9)])
def test_an_exact_fit_is_optimal(solver, shape):
    X = blobs(*shape)[0]
    assert dg.solve(dg.LeastSquares(X, X.sum(axis=1) + 3), solver).objective < 1e-12


def test_squared_error_on_a_sigmoid_is_not_convex():
    from scipy.special import expit

    low, middle, high = (np.mean((expit(b) - SIX_Y) ** 2) / 2 for b in (0, 4, 8))
    assert_allclose([low, middle, high], [0.125, 0.2412, 0.2498], atol=1e-4)
    assert middle > (low + high) / 2
    low, middle, high = (dg.certify(dg.Logistic(SIX_X, SIX_Y), [0, 0], b).primal for b in (0, 4, 8))
    assert middle < (low + high) / 2


def test_zero_one_lesson():
    problem = dg.ZeroOneSVM([*SIX_X, [5, 2.5]], [*SIX_Y.ravel(), 0], C=10)
    solution = dg.solve(problem)
    assert solution.objective == pytest.approx(11.118034, abs=1e-6)
    assert list(solution.slack) == [0] * 6 + [1] and "branch and bound" in str(solution)
    assert problem.to_cvxpy().solve("SCIP") == pytest.approx(11.118034, abs=1e-3)
    hinge = dg.solve(dg.SoftMarginSVM(problem.data.X, problem.data.y, C=10, norm="unsquared"))
    assert hinge.objective > solution.objective
    assert "convex stand-in" in str(dg.compare(problem))


@pytest.mark.parametrize(("seed", "scale"), [(0, 1), (1, 1), (2, 100), (3, 0.05)])
def test_zero_one_matches_enumeration(seed, scale):
    X, y = blobs(7, 2, seed, shift=0.5)
    best = 3.0 * 3  # give up the smaller class
    for kept in itertools.product([0, 1], repeat=7):
        try:
            widest = dg.solve(dg.HardMarginSVM(scale * X, y, sample_weight=kept), "native")
        except ValueError:
            continue
        best = min(best, 1 / widest.margin + 3 * (7 - sum(kept)))
    assert dg.solve(dg.ZeroOneSVM(scale * X, y, C=3)).objective == pytest.approx(best, rel=2e-6)


def test_zero_one_keeps_to_its_limits():
    with pytest.warns(dg.SolveWarning, match="time_limit"):
        solution = dg.solve(dg.ZeroOneSVM(*blobs(300, 8)), time_limit=1)
    assert solution.certificate.dual < solution.objective <= 100
    with pytest.raises(ValueError, match="NP-hard"):
        dg.ZeroOneSVM(*blobs(5000))


@pytest.mark.parametrize("C", [1, np.inf])
@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
def test_multinomial_matches_scikit_learn(C, convert):
    X, y = three_classes(6000, 5)
    peer = LogisticRegression(C=C, solver="newton-cholesky", tol=1e-12).fit(X, y)
    solution = dg.solve(dg.Multinomial(convert(X), y, C=C), tol=1e-11)
    assert_allclose(solution.predict_proba(X), peer.predict_proba(X), atol=1e-6)
    assert_allclose(solution.coef, peer.coef_, atol=1e-5)


def test_multinomial_on_text():
    X, y = datasets.text(900, 5000)[0], np.arange(900) % 4
    solution, peer = (
        dg.solve(dg.Multinomial(X, y, C=5), tol=1e-9),
        LogisticRegression(C=5, tol=1e-10, max_iter=2000).fit(X, y),
    )
    assert solution.route == ("coordinate",)
    assert_allclose(solution.coef, peer.coef_, atol=1e-3)


def test_multinomial_with_heavy_tails_and_a_rare_class():
    random = np.random.default_rng(3)
    X = random.standard_t(1.2, (6000, 4))
    scores = X @ random.normal(size=(4, 5)) - [0, 1, 2, 3, 12]
    y = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    solution = dg.solve(dg.Multinomial(X, y, C=1), tol=1e-9)
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-10, max_iter=500).fit(X, y)
    assert solution.status == "optimal"
    assert_allclose(solution.coef, peer.coef_, atol=1e-3)


@pytest.mark.parametrize("seed", range(12))
def test_multinomial_that_is_all_but_separable(seed):
    random = np.random.default_rng(seed)
    X = random.standard_cauchy((5000 if seed % 2 else 400, 16))
    scores = 10 * X @ random.normal(size=(16, 7))
    y = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    solution = dg.solve(dg.Multinomial(X * np.geomspace(0.01, 100, 16), y, C=1e4), "native")
    assert solution.status == "optimal" and solution.iterations < 200


def test_iris_is_partly_separated():
    with pytest.warns(dg.SolveWarning, match="separated"):
        solution = dg.solve(dg.Multinomial(*load_iris(return_X_y=True)), "native")
    X, y = load_iris(return_X_y=True)
    assert solution.status == "separated"
    assert solution.objective == pytest.approx(
        dg.solve(dg.Logistic(X[50:], y[50:])).objective, rel=2e-6
    )


@pytest.mark.parametrize(
    "make",
    [
        dg.Logistic,
        dg.SoftMarginSVM,
        dg.KernelSVM,
        dg.Multinomial,
        lambda X, y, C: dg.KernelSVM(X, y, C, "poly"),
    ],
)
def test_path_matches_separate_solves(make):
    (X, y), Cs = blobs(1200), [1, 0.01, 30, 0.1, 1, 3]
    for C, solution in zip(Cs, dg.path(make(X, y, C=5), Cs), strict=True):
        assert solution.objective == pytest.approx(dg.solve(make(X, y, C=C)).objective, rel=2e-6)


def test_a_subset_of_rows_reports_the_gamma_that_it_uses():
    X, y = blobs(60, 3)
    whole = dg.KernelSVM(X * np.arange(1, 61)[:, None], y)
    part = dg.solve(whole.rows(np.arange(30)))
    assert part.recipe["settings"]["gamma"] == whole.gamma == part.model.kernel.gamma
