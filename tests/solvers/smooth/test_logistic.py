"""Each method alone on logistic regression, against answers from other code."""

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
import statsmodels.api as sm
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.datasets import load_digits

import dualgap as dg
from dualgap.solvers.smooth import float32
from tests.samples import blobs

LAYOUTS = {
    "dense": np.asarray,
    "fortran": np.asfortranarray,
    "sparse": sp.csr_array,
    "dask": lambda X: da.from_array(X, chunks=(len(X) // 2, -1)),
}


def by_scipy(X, y, C, ridge=1.0, offset=0.0, bounds=None):
    """The optimal value, and (w, b)."""

    def objective(theta):
        w, margins = theta[:-1], y * (X @ theta[:-1] + theta[-1] + offset)
        beta = C * y * expit(-margins)
        value = (ridge * w) @ w / 2 + C * np.logaddexp(0, -margins).sum()
        return value, np.append(ridge * w - X.T @ beta, -beta.sum())

    box = [bounds or (None, None)] * X.shape[1] + [(None, None)]
    result = minimize(objective, np.zeros(len(box)), jac=True, bounds=box, method="L-BFGS-B", tol=0)
    return result.fun, result.x


def one_hot(n, levels=6):
    random = np.random.default_rng(n)
    X = np.eye(levels)[random.integers(levels, size=n)]
    return X, X @ random.normal(size=levels) > random.logistic(size=n)


@pytest.mark.parametrize("method", ["newton", "float32-newton"])
@pytest.mark.parametrize("layout", ["dense", "fortran", "sparse"])
@pytest.mark.parametrize("plain", [True, False])
def test_each_method_finishes_alone(method, layout, plain):
    X, y = blobs(5000, 8)
    ridge, offset = (1.0, 0.0) if plain else (np.geomspace(0.3, 300, 8), np.sin(X[:, 0]) + 1)
    options = {} if plain else {"penalty": dg.L2(ridge), "offset": offset}
    solution = dg.solve(dg.Logistic(LAYOUTS[layout](X), y, C=0.1, **options), method)
    assert solution.route == (method,)
    assert solution.iterations <= 8
    assert solution.objective == pytest.approx(by_scipy(X, y, 0.1, ridge, offset)[0], rel=1e-6)


def test_newton_supplies_the_digits_that_float32_lacks():
    X, y = blobs(2000, 8)
    solution = dg.solve(
        dg.Logistic(X * np.geomspace(1, 1e6, 8), y, C=1), "float32-newton", tol=1e-11
    )
    assert (solution.status, solution.route) == ("optimal", ("float32-newton", "newton"))


def test_a_path_shares_one_float32_copy(monkeypatch):
    copies, make = [], float32.Float32Copy
    monkeypatch.setattr(float32, "Float32Copy", lambda p: copies.append(p) or make(p))
    (X, y), Cs = blobs(1500, 6), np.geomspace(0.01, 10, 7)
    solutions = dg.path(dg.Logistic(X, y, C=1), Cs)
    assert len(copies) == 1
    for C, solution in zip(Cs, solutions, strict=True):
        assert solution.route[-1] == "float32-newton"
        assert solution.objective == pytest.approx(by_scipy(X, y, C)[0], rel=1e-6)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_unpenalised_fit_with_an_offset_has_full_precision(layout):
    X, y = blobs(4200, 4)
    offset = np.cos(X[:, 1]) - 2
    solution = dg.solve(dg.Logistic(LAYOUTS[layout](X), y, offset=offset), "newton")
    model = sm.GLM(y > 0, np.c_[X, np.ones(len(y))], sm.families.Binomial(), offset=offset)
    found = np.append(solution.coef, solution.intercept)
    np.testing.assert_allclose(found, model.fit(tol=1e-13).params, rtol=1e-10)
    assert solution.iterations <= 12


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_ridge_with_zeros(layout):
    (X, y), ridge = blobs(4200, 4), np.array([0, 500, 0, 50.0])
    solution = dg.solve(dg.Logistic(LAYOUTS[layout](X), y, penalty=dg.L2(ridge)), "newton")
    np.testing.assert_allclose(solution.coef, by_scipy(X, y, 1, ridge)[1][:-1], rtol=1e-5)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_free_column_that_separates_leaves_the_fit_to_the_other_rows(layout):
    X, y = blobs(600, 3)
    flag = (y > 0) & (np.arange(600) < 60)
    X_all = LAYOUTS[layout](np.c_[X, flag])
    with pytest.warns(dg.SolveWarning, match="separated"):
        solution = dg.solve(dg.Logistic(X_all, y, penalty=dg.L2([9, 9, 9, 0])), "newton")
    value, theta = by_scipy(X[~flag], y[~flag], 1, 9.0)
    assert solution.objective == pytest.approx(value, rel=1e-8)
    np.testing.assert_allclose(solution.coef[:3], theta[:3], rtol=1e-5)


def test_an_outlier_does_not_hide_which_rows_are_separated():
    X, y = blobs(300, 2)
    flag = 1.0 * ((y > 0) & (np.arange(300) < 60))
    flag[0] = 1e15
    with pytest.warns(dg.SolveWarning, match="separated"):
        solution = dg.solve(dg.Logistic(np.c_[X, flag], y), "newton")
    rest = flag == 0
    assert solution.objective == pytest.approx(by_scipy(X[rest], y[rest], 1, 0.0)[0], rel=1e-8)


def test_digits_are_separated():
    with pytest.warns(dg.SolveWarning, match="separated"):
        solution = dg.solve(dg.Multinomial(*load_digits(return_X_y=True)), "native")
    assert solution.objective < 1e-6


@pytest.mark.parametrize("C", [0.5, np.inf])
def test_bounds(C):
    X, y = blobs(4200, 5)
    solution = dg.solve(dg.Logistic(X, y, C=C, offset=X[:, 0], bounds=(0, 0.9)), "newton")
    value = by_scipy(X, y, min(C, 1), float(C < 1), X[:, 0], (0, 0.9))[0]
    assert solution.objective == pytest.approx(value, rel=1e-6)
    assert solution.iterations <= 8


def test_too_many_columns_for_a_hessian():
    X = sp.random_array((500, 6000), density=0.01, format="csr", rng=0)
    y = np.where(X @ np.sin(np.arange(6000)) > 0, 1, -1)
    solution = dg.solve(dg.Logistic(X, y, C=1), "newton")
    assert solution.objective == pytest.approx(by_scipy(X, y, 1)[0], rel=1e-6)
    assert solution.iterations <= 30


def test_a_warm_start_within_tol_still_gets_full_precision():
    X, y = blobs(3000, 3)
    old = dg.solve(dg.Logistic(X + 1e-5 * y[:, None], y), "newton")
    cold, warm = (dg.solve(dg.Logistic(X, y), warm_start=start) for start in (None, old))
    assert np.abs(old.coef - cold.coef).max() > 1e-6
    np.testing.assert_allclose(warm.coef, cold.coef, rtol=1e-11)


@pytest.mark.parametrize("method", ["newton", "float32-newton"])
@pytest.mark.parametrize(("scale", "C"), [(1e-5, 1.0), (1.0, 1e-12), (1e-60, 1.0)])
def test_a_faint_signal_points_where_the_optimum_does(method, scale, C):
    X, y = blobs(2000, 5)
    solution = dg.solve(dg.Logistic(scale * X, y, C=C), method)
    expected = C * scale * X.T @ ((y > 0) - np.mean(y > 0))  # as the Hessian is the identity
    np.testing.assert_allclose(solution.coef, expected, rtol=1e-2)


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("noise", [0, 1e-6])
def test_aliased_columns_are_told_from_nearly_aliased_ones(layout, noise):
    """H cannot see a difference of 1e-6 clearly, but the rows can, and here it predicts."""
    X, y = one_hot(3000)
    hidden = np.random.default_rng(0).normal(size=len(y)) + y
    solution = dg.solve(dg.Logistic(layout(np.c_[X, X[:, 0] + noise * hidden]), y), "newton")
    expected = sm.Logit(y, np.c_[X, hidden] if noise else X).fit(disp=False)
    assert solution.log_likelihood == pytest.approx(expected.llf, rel=1e-7)


def test_rows_that_the_check_takes_one_at_a_time_agree_with_blas():
    X, y = blobs(20_001, 110)
    by_row, by_blas = (
        dg.solve(dg.Logistic(layout(X), y, C=1), "newton", tol=1e-10)
        for layout in (np.ascontiguousarray, np.asfortranarray)
    )
    margins = y * (X @ by_row.coef + by_row.intercept)
    objective = by_row.coef @ by_row.coef / 2 + np.logaddexp(0, -margins).sum()
    assert by_row.objective == pytest.approx(objective, rel=1e-12)
    assert by_row.certificate.dual == pytest.approx(by_blas.certificate.dual, rel=2e-10)


@pytest.mark.parametrize("C", [1.0, np.inf])
def test_the_iteration_limit_holds(C):
    X, y = blobs(900, 5, shift=3)
    with pytest.warns(dg.SolveWarning):
        solution = dg.solve(dg.Logistic(X, y, C=C), "newton", max_iter=1)
    assert solution.iterations == 1


def test_thinned_rows_save_steps_and_are_not_misled_by_rare_columns(monkeypatch):
    X, y = blobs(12_000, 6, shift=2)
    rare = np.arange(len(y))[:, None] // 7 == [0, 300, 601]
    problem = dg.Logistic(np.c_[X, rare], y, C=100)
    thinned = dg.solve(problem, "float32-newton")
    monkeypatch.setattr(float32, "_LEAST_STRIDE", len(y))
    whole = dg.solve(problem, "float32-newton")
    assert thinned.route == ("float32-newton",)
    assert thinned.iterations < whole.iterations
    assert thinned.objective == pytest.approx(whole.objective, rel=2e-6)
