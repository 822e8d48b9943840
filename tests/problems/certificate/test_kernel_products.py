"""The bounds on Kβ against 60-digit arithmetic, and the charge for a kernel that is not quite PSD."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

import dualgap as dg
from dualgap.problems.certificate import kernel_entries_jit as entries
from dualgap.problems.certificate.kernel_products import kernel_products
from dualgap.problems.kernels.products_jit import powers_of_sums
from tests.samples import blobs

exact = np.vectorize(Decimal, otypes=[object])


@pytest.fixture(autouse=True)
def _sixty_digits():
    with localcontext(prec=60):
        yield


def exact_row(X, i, kernel, gamma, degree=3, coef0=0.0):
    if kernel == "poly":
        return (Decimal(gamma) * (X @ X[i]) + Decimal(coef0)) ** degree
    distances = (abs(X - X[i]) ** (2 if kernel == "rbf" else 1)).sum(axis=1)
    return np.array([(-Decimal(gamma) * t).exp() for t in distances])


def far_clusters(X):
    """Centring these would round away the digits that tell neighbours apart."""
    return X + np.where(np.arange(len(X)) % 2, 0, 1e9)[:, None]


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    ("n", "d", "move", "kernel"),
    [
        (30, 3, None, {"kernel": "rbf", "gamma": 1e-7}),
        (700, 3, None, {"kernel": "rbf", "gamma": 0.5}),
        (300, 2, None, {"kernel": "rbf", "gamma": 300.0}),
        (40, 150, None, {"kernel": "rbf", "gamma": 0.02}),
        (40, 3, lambda X: X + 1e8, {"kernel": "rbf", "gamma": 0.5}),
        (40, 3, far_clusters, {"kernel": "rbf", "gamma": 0.5}),
        (40, 3, lambda X: X.astype(np.float32), {"kernel": "rbf", "gamma": 0.5}),
        (300, 6, lambda X: X.astype(np.float32), {"kernel": "laplacian", "gamma": 0.3}),
        (300, 4, None, {"kernel": "poly", "gamma": 0.7, "degree": 5, "coef0": 1.5}),
        (40, 4, lambda X: X * [1e6, 1, 1e-6, 3], {"kernel": "poly", "gamma": 0.1, "degree": 2}),
    ],
)
def test_both_bounds_hold_and_the_accurate_one_is_sharp(n, d, move, kernel, layout):
    X, y = blobs(n, d)
    X *= np.abs(X) > 0.3
    X = move(X) if move else X
    space, random = dg.KernelSVM(layout(X), y, **kernel).space, np.random.default_rng(n)
    beta = random.normal(size=n) * (random.random(n) < 0.9)
    X = exact(X.astype(float))
    rows = [0, 1, n - 1, int(np.argmin(np.abs(beta)))]
    K = np.array([exact_row(X, i, **kernel) for i in rows])
    beta[0] -= float(K[0] @ exact(beta) / K[0, 0])  # so that nothing but error is left of score 0
    for accurate in (False, True):
        products = kernel_products(space, beta, beta, accurate)
        errors = abs(exact(products.scores[rows]) - K @ exact(beta))
        assert (errors <= exact(products.score_error[rows])).all()
        assert products.score_error[0] < (1e-18 if accurate else 1e-11) * products.score_terms[0]
        assert products.rigorous


def test_both_exponentials_are_as_accurate_as_the_bounds_assume():
    t = np.concatenate([np.geomspace(1e-20, 99, 500), np.linspace(0, 3, 500)])
    high, low = t.copy(), 1e-17 * t
    wanted = np.array([(-x).exp() for x in exact(high) + exact(low)])
    entries.decay(high, low, 1.0)
    assert max(abs((exact(high) + exact(low)) / wanted - 1)) < entries.EXP_ERROR
    tile = -t[None]
    powers_of_sums(tile, np.zeros(1), np.zeros(len(t)))
    assert max(abs(exact(tile[0]) * 2 ** exact(t) - 1)) < 4 * 2.0**-53


def test_a_float32_gram_matrix_that_is_indefinite_is_not_certified():
    X, y = blobs(60, 5)
    X = (30 * X + 300).astype(np.float32)
    problem = dg.KernelSVM(X @ X.T, y, kernel="precomputed")
    least = np.linalg.eigvalsh((X @ X.T).astype(float))[0]
    assert -least < problem.space.shift.size < -2.1 * least
    with pytest.warns(dg.SolveWarning):
        assert dg.solve(problem, "smo", max_iter=20).certificate.rounding > 1e-3


@pytest.mark.parametrize("saved", ["{:.6f}", "{:.5e}"])
def test_a_gram_matrix_from_a_text_file_is_fitted(saved):
    X, y = blobs(300, 2)
    K = np.vectorize(lambda entry: float(saved.format(entry)))(rbf_kernel(X))
    problem = dg.KernelSVM(K, y, kernel="precomputed")
    assert "rounded" in problem.space.shift.advice
    with pytest.warns(dg.SolveWarning, match="looks rounded"):
        solution = dg.solve(problem, "smo")
    wanted = SVC(kernel="precomputed", tol=1e-6).fit(K, y).decision_function(K)
    assert solution.decision_function(K) == pytest.approx(wanted, abs=1e-2)
    assert dg.solve(problem, "smo", tol=1e-3).certificate.rigorous


def test_only_a_verified_shift_is_rigorous():
    X, y = blobs(300, 2)

    def rigorous(K, tol, **options):
        problem = dg.KernelSVM(K, y, kernel="precomputed", **options)
        return dg.solve(problem, "smo", tol=tol).certificate.rigorous

    singular, definite = rbf_kernel(X), rbf_kernel(X) + np.eye(300)
    assert rigorous(singular, 1e-6)
    assert not rigorous(singular, 1e-11)
    assert rigorous(definite, 1e-11)
    assert not rigorous(definite, 1e-6, assume_psd=True)


def test_a_callable_is_certified_on_the_values_that_were_checked():
    X, y = blobs(300, 2)
    calls = []

    def kernel(A, B):
        calls.append(len(A))
        return rbf_kernel(A, B)

    problem = dg.KernelSVM(X, y, kernel=kernel)
    calls.clear()
    assert dg.solve(problem.rows(np.arange(250)), "smo").certificate.rigorous
    assert not calls


def test_the_float32_exponential_is_as_accurate_as_its_bound_assumes():
    t = np.linspace(0, 69, 100_000, dtype=np.float32)
    tile = -t[None]
    powers_of_sums(tile, np.zeros(1, np.float32), np.zeros_like(t))
    assert np.abs(tile[0] * np.exp2(t.astype(float)) - 1).max() < 4 * 2.0**-24


def test_sparse_distances_keep_the_digits_of_close_rows():
    X = sp.random_array((250, 3000), density=0.01, format="csr", rng=0)
    X = sp.vstack([X * 1e6, X * (1e6 + 0.01)], "csr")
    space = dg.KernelSVM(X, np.arange(500) % 2, kernel="laplacian", gamma=1.0).space
    wanted = np.exp(-abs(X[:250] - X[250:]).sum(axis=1))
    tile = space.kernel.tile(space.points[:250], space.points[250:])
    assert tile.diagonal() == pytest.approx(wanted, rel=1e-14)
    assert np.triu(tile, 1).max() < 1e-200


def test_a_negative_square_counts_as_doubt():
    problem = dg.KernelSVM([[1.0, 3.0], [3.0, 1.0]], [0, 1], kernel="precomputed", assume_psd=True)
    proof = dg.certify(problem, None, 0.0, [0.5, 0.5])  # βᵀKβ = −1
    assert proof.rounding * proof.scale >= 0.5
