"""Multinomial regression where the whole Hessian costs too much."""

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import softmax

import dualgap as dg
from dualgap.problems.data import dask_rows
from dualgap.solvers.many_classes import blocks
from dualgap.solvers.many_classes.objective import SoftmaxObjective

METHOD = "softmax-newton"


def features(n=3000, d=120, classes=10, seed=0):
    """Correlated columns far from zero, of which each class varies in only some."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % classes
    centres = 0.12 * rng.normal(size=(classes, d))
    latent = centres[y] + rng.normal(size=(n, d)) * np.exp(rng.normal(size=(classes, d)))[y] / 2
    rotation = np.linalg.qr(rng.normal(size=(d, d)))[0]
    return 10 * latent * np.geomspace(1, 0.01, d) @ rotation + 2, y


def assert_stationary(solution, X, y, cost, ridge=1.0, fit_intercept=True):
    """By the gradient, in plain NumPy: a ridge of p leaves the objective within Σg²/2p of its least."""
    beta = np.eye(y.max() + 1)[y] - softmax(X @ solution.coef.T + solution.intercept, axis=1)
    beta *= np.reshape(cost, (-1, 1))
    gradient = ridge * solution.coef - beta.T @ (X - X.mean(axis=0) * fit_intercept)
    assert solution.status == "optimal"
    assert (gradient**2).sum() / 2 < 1e-4 * solution.certificate.primal


@pytest.mark.parametrize(
    ("classes", "C", "most"), [(10, 0.1, 30), (10, 100, 70), (60, 1, 45)]
)  # a diagonal preconditioner takes several times as many
def test_correlated_columns_take_few_steps(classes, C, most):
    X, y = features(classes=classes)
    solution = dg.solve(dg.Multinomial(X, y, C=C), METHOD)
    assert_stationary(solution, X, y, C)
    assert solution.iterations <= most


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        sp.csr_array,
        lambda X: X.astype(np.float32),
        lambda X: da.from_array(X, chunks=(1100, -1)),
        lambda X: da.from_array(X, chunks=(1100, -1)).map_blocks(sp.csr_array),
    ],
    ids=["fortran", "csr", "float32", "dask", "dask of csr"],
)
def test_every_form_of_the_data_gives_the_same_model(form, monkeypatch):
    monkeypatch.setattr(dask_rows, "MOST_GATHERED_BYTES", 0)
    X, y = features()
    solution = dg.solve(dg.Multinomial(form(X), y, C=1), METHOD)
    assert_stationary(solution, X, y, 1)
    assert solution.iterations <= 60


def test_narrow_dask_data_is_never_gathered_and_needs_a_penalty(monkeypatch):
    monkeypatch.setattr(dask_rows, "MOST_GATHERED_BYTES", 0)
    X, y = features(n=900, d=3, classes=3)
    lazy = da.from_array(X, chunks=(400, -1))
    assert_stationary(dg.solve(dg.Multinomial(lazy, y, C=1)), X, y, 1)
    with pytest.raises(ValueError, match="Set a finite C"):
        dg.solve(dg.Multinomial(lazy, y))


def test_weights_of_zero_and_no_intercept():
    X, y = features()
    weights = np.random.default_rng(1).choice([0, 0.5, 3], len(y))
    problem = dg.Multinomial(X, y, C=1, sample_weight=weights, fit_intercept=False)
    solution = dg.solve(problem, METHOD)
    assert_stationary(solution, X, y, weights, fit_intercept=False)
    assert solution.iterations <= 70 and not solution.intercept.any()


def test_a_ridge_with_zeros_beyond_the_reach_of_a_whole_hessian():
    X, y = features(classes=45)
    ridge = np.r_[0, 0, np.linspace(1, 5, 118)]
    solution = dg.solve(dg.Multinomial(X, y, C=0.1, penalty=dg.L2(weights=ridge)), METHOD)
    assert_stationary(solution, X, y, 0.1, ridge)
    assert solution.iterations <= 60


@pytest.mark.parametrize(("scale", "tol"), [(1, 1e-8), (30, 1e-6)])
def test_digits_that_float32_lacks_come_from_float64(scale, tol):
    X, y = features()
    solution = dg.solve(dg.Multinomial(scale * X, y, C=10), METHOD, tol=tol)
    assert solution.status == "optimal" and solution.iterations <= 120


def test_a_copy_is_made_only_where_it_helps_and_fits():
    X, y = features(n=9000)

    def copied(X, memory_mb):
        objective = SoftmaxObjective(dg.Multinomial(X, y, C=1))
        objective.copy_if_useful(memory_mb)
        return not np.shares_memory(objective.rows.resident(), X)

    awkward = np.asfortranarray(X)
    assert copied(awkward, 5) and not copied(awkward, 4) and not copied(X, 1000)


def test_classes_confused_only_with_each_other_form_a_cluster():
    family = np.arange(15) % 5
    joined = np.where(family[:, None] == family, 1.0, 0.001)
    found = blocks.clusters(np.diag(joined.sum(axis=1)) - joined)
    assert sorted(map(sorted, found)) == [[k, k + 5, k + 10] for k in range(5)]
    assert blocks.clusters(9 * np.eye(9) - 1) == []
