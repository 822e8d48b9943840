"""Each method alone on least squares, against LAPACK's and SciPy's answers."""

import dask
import numpy as np
import pytest
from scipy.optimize import lsq_linear

import dualgap as dg
from tests.solvers.smooth.test_logistic import LAYOUTS

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(3000, 5)) * [1, 10, 0.1, 1, 1] + [0, 5, 0, 1, 0]
OFFSET, WEIGHTS = RANDOM.normal(size=3000), RANDOM.uniform(size=3000)
Y = X @ [1, -0.2, 3, 0, 0.4] + OFFSET + RANDOM.normal(size=3000) + 7


def stacked(ridge):
    """The ordinary least squares problem that has the same solution."""
    root = np.sqrt(WEIGHTS)
    A = np.vstack(
        [np.c_[X, np.ones(len(X))] * root[:, None], np.eye(5, 6) * np.sqrt(ridge)[:, None]]
    )
    return A, np.append((Y - OFFSET) * root, np.zeros(5))


def problem(ridge, layout="dense", **options):
    penalty = dg.L2(ridge) if ridge.any() else None
    return dg.LeastSquares(
        LAYOUTS[layout](X), Y, penalty=penalty, offset=OFFSET, sample_weight=WEIGHTS, **options
    )


each_ridge = pytest.mark.parametrize(
    "ridge", [np.zeros(5), np.full(5, 30.0), np.array([0, 9, 9, 0, 900.0])]
)


@each_ridge
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("method", ["factorise", "newton"])
def test_each_method_finishes_alone(method, layout, ridge):
    solution = dg.solve(problem(ridge, layout), method)
    found = np.append(solution.coef, solution.intercept)
    np.testing.assert_allclose(found, np.linalg.lstsq(*stacked(ridge))[0], atol=1e-9)
    assert solution.iterations <= 3


@each_ridge
def test_bounds(ridge):
    solution = dg.solve(problem(ridge, bounds=(0, 2)), "newton")
    box = ([0] * 5 + [-np.inf], [2] * 5 + [np.inf])
    expected = lsq_linear(*stacked(ridge), box, method="bvls")
    assert solution.objective == pytest.approx(expected.cost, rel=1e-6)
    assert solution.iterations <= 4


@pytest.mark.parametrize("method", ["factorise", "newton"])
def test_an_exact_fit_to_a_polynomial(method):
    """Wampler's first problem, in which every coefficient is 1."""
    powers = np.arange(21.0)[:, None] ** np.arange(1, 6)
    solution = dg.solve(dg.LeastSquares(powers, 1 + powers.sum(axis=1)), method)
    np.testing.assert_allclose(np.append(solution.coef, solution.intercept), 1, rtol=1e-7)


def test_repeated_columns_share_their_coefficient():
    solution = dg.solve(dg.LeastSquares(X[:, [0, 0, 1]], Y), "factorise")
    alone = np.linalg.lstsq(np.c_[X[:, :2], np.ones(len(X))], Y)[0]
    np.testing.assert_allclose(solution.coef, [alone[0] / 2, alone[0] / 2, alone[1]])


def test_ridge_regression_on_dask_takes_three_passes():
    ready, passes = problem(np.ones(5), "dask"), []

    def counting(*args, **options):
        passes.append(1)
        return dask.get(*args, **options)

    with dask.config.set(scheduler=counting):
        assert dg.solve(ready).status == "optimal"
    assert len(passes) == 3
