"""What must hold on any data."""

import numpy as np
import pytest

import dualgap as dg
from tests.samples import FORMULATIONS, each_formulation

pytestmark = [each_formulation, pytest.mark.parametrize("seed", range(4))]


@pytest.fixture
def case(kind, seed):
    make, sample = FORMULATIONS[kind]
    X, y = sample(60, 3, seed)

    def solve(X, y, **options):
        return dg.solve(make(X, y, **options), "native" if seed % 2 else "auto", tol=1e-10)

    return solve, X, y, np.random.default_rng(seed)


def assert_same(one, other, X, moved=None, sign=1):
    assert other.objective == pytest.approx(one.objective, rel=1e-8)
    values = sign * other.decision_function(X if moved is None else moved)
    np.testing.assert_allclose(values, one.decision_function(X), atol=2e-4)


def test_weak_duality(case, kind):
    solve, X, y, random = case
    problem, best = FORMULATIONS[kind][0](X, y), solve(X, y)
    for spread in (1e-4, 1e-2, 1, 30):
        alpha = best.alpha + spread * random.normal(size=len(y))
        coef = None if best.coef is None else best.coef + spread * random.normal(size=3)
        proof = dg.certify(problem, coef, alpha=alpha)
        assert proof.dual <= best.objective * (1 + 1e-12)
        assert proof.primal >= best.certificate.dual * (1 - 1e-12)


def test_row_order(case):
    solve, X, y, random = case
    order = random.permutation(len(y))
    one, other = solve(X, y), solve(X[order], y[order])
    assert_same(one, other, X)
    np.testing.assert_allclose(other.alpha, one.alpha[order], atol=1e-3 * one.alpha.max())


def test_label_swap(case):
    solve, X, y, _ = case
    assert_same(solve(X, y), solve(X, np.where(y > 0, "a", "b")), X, sign=-1)


def test_shift(case):
    solve, X, y, random = case
    moved = X + random.normal(size=3) * [1, 30, 1e3]
    assert_same(solve(X, y), solve(moved, y), X, moved)


def test_integer_weights_repeat_rows(case):
    solve, X, y, random = case
    counts = random.integers(0, 4, len(y))
    weighted = solve(X, y, sample_weight=counts)
    assert_same(weighted, solve(X.repeat(counts, axis=0), y.repeat(counts)), X)
    assert not weighted.alpha[counts == 0].any()
