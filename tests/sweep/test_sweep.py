"""Random problems over size, scale, C, sparsity and weights, checked by `reference`.

DUALGAP_SWEEP=5000 runs the long sweep.
"""

import os
import warnings

import numpy as np
import pytest
import scipy.sparse as sp

import dualgap as dg
from tests import reference

# Seeds that once found a fault.
FOUND = [54, 127, 196, 221, 341, 465, 530, 616, 938, 2685, 3445]
SEEDS = sorted({*range(int(os.environ.get("DUALGAP_SWEEP", "150"))), *FOUND})


def draw(seed):
    random = np.random.default_rng(seed)

    def maybe(chance):
        return random.random() < chance

    kind = random.choice(["logistic", "unpenalised", "soft", "soft", "hard", "kernel"])
    n = int(np.exp(random.uniform(np.log(6), np.log(300 if kind == "kernel" else 12_000))))
    d = int(np.exp(random.uniform(0, np.log(60))))
    X = random.normal(size=(n, d))
    if maybe(0.25):
        X = np.round(X)
    if sparse := maybe(0.3):
        X *= random.random((n, d)) < random.uniform(0.05, 0.5)
    if d > 2 and maybe(0.2):
        X[:, 1] = X[:, 0] + random.choice([0, 1e-7, 1e-4]) * X[:, 1]
    if d > 4 and maybe(0.15):
        X[:, -3:] = np.eye(3)[random.integers(3, size=n)]
    if maybe(0.2):
        X = X[random.integers(max(n // 3, 3), size=n)]
    noise = 0 if maybe(0.75 if kind == "hard" else 0.15) else 10 ** random.uniform(-1.5, 0.5)
    scores = X @ random.normal(size=d) / np.sqrt(d) + noise * random.normal(size=n)
    y = np.where(scores > np.quantile(scores, random.choice([0.5, 0.5, 0.8, 0.97])), 1, -1)
    if abs(y.sum()) == n:
        y[0] = -y[0]
    if maybe(0.3):
        order = np.argsort(y)
        X, y = X[order], y[order]
    if d > 3 and maybe(0.1):
        X[:, 2] = 0.3

    intercept = maybe(0.85)
    if maybe(0.3):
        X = X * 10 ** random.uniform(-6, 9 if maybe(0.4) else 4, d if maybe(0.7) else 1)
    if not sparse and maybe(0.2):
        X = X + X.std(axis=0) * 10 ** random.uniform(0, 6 if intercept else 3, d)
    if maybe(0.1):
        X = X.astype(np.float32)
    weights = None
    if maybe(0.3):
        weights = 10 ** random.uniform(-2, 2, n) * (random.random(n) < 0.9)
        weights[[y.argmin(), y.argmax()]] = 1
    C = (
        np.inf
        if kind in ("hard", "unpenalised")
        else 10 ** random.uniform(*((-6, 9) if maybe(0.4) else (-2, 2)))
    )
    kernel = {}
    if kind == "kernel":
        name = random.choice(["rbf", "rbf", "laplacian", "poly"])
        size = (
            np.mean(X.astype(float) ** 2) if name == "poly" else X.astype(float).var(axis=0).mean()
        )
        gamma = 10 ** random.uniform(-3, 1) / (d * size + 1e-12) ** (
            0.5 if name == "laplacian" else 1
        )
        kernel = {
            "kernel": str(name),
            "gamma": gamma,
            "degree": int(random.integers(1, 5)),
            "coef0": 1.0,
        }
        C = np.inf if maybe(0.1) else C
    return kind, sp.csr_array(X) if sparse else X, y, C, weights, intercept, kernel


def check(seed, solver):
    """Returns the solution, after checking all that it claims."""
    kind, X, y, C, weights, intercept, kernel = draw(seed)
    logistic = kind in ("logistic", "unpenalised")
    make = dg.Logistic if logistic else dg.KernelSVM if kernel else dg.SoftMarginSVM
    problem = make(X, y, C, sample_weight=weights, fit_intercept=intercept, **kernel)
    K = reference.gram(X, **kernel) if kernel else None
    try:
        with warnings.catch_warnings(action="ignore", category=dg.SolveWarning):
            solution = dg.solve(problem, solver)
    except dg.InfeasibleError as error:
        assert np.inf == C and (weights is None or not error.witness[weights == 0].any())
        reference.assert_overlap(error.witness, X if K is None else K, y, intercept)
        return None
    if solution.status in ("optimal", "separated"):
        loss = "logistic" if logistic else "hinge"
        primal, dual = reference.bounds(solution, X, y, loss, C, weights, intercept, K)
        scale = max(primal, 1) if solution.status == "separated" else primal
        assert abs(primal - dual) <= 1e-6 * scale
        assert abs(primal - solution.objective) <= 1e-6 * scale
    if solution.status == "separated":
        reference.assert_separates(solution.witness, X, y, weights)
    return solution


@pytest.mark.parametrize("seed", SEEDS)
def test_random_problem(seed):
    solution = check(seed, "native" if seed % 4 else "auto")
    if solution is not None and solution.status not in ("optimal", "separated"):
        assert seed not in FOUND
        assert solution.status == "inaccurate" and "float64" in solution.message


@pytest.mark.parametrize("seed", [seed for seed in range(120) if len(draw(seed)[2]) < 150])
def test_a_named_solver_is_right_or_says_that_it_is_not(seed):
    conic = draw(seed)[0] in ("logistic", "unpenalised")
    solvers = ["clarabel", "scs"] if conic else ["osqp", "clarabel", "scs", "piqp", "highs"]
    check(seed, solvers[seed % len(solvers)])


@pytest.mark.parametrize("seed", [111170, 124333], ids=["repeated rows", "huge intercept"])
def test_rounding_that_hides_a_gap_is_not_certified(seed):
    check(seed, "native")
