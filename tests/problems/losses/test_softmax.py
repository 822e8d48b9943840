"""The multinomial loss's formulas, in NumPy and compiled, against extended precision."""

import math

import numpy as np
import pytest

import dualgap as dg
from dualgap.problems.certificate.balance import imbalance
from dualgap.problems.losses.softmax import Softmax, own_class
from dualgap.problems.repair.balancing import balanced
from dualgap.problems.support.arrays import COMPILED_ROWS, ROUNDOFF

LOSS = Softmax()
both_paths = pytest.mark.parametrize("n", [200, COMPILED_ROWS])


def sample(n, classes=37):
    rng = np.random.default_rng(0)
    y = np.arange(n) % classes
    f = rng.normal(size=(n, classes)) * np.geomspace(0.01, 30, n)[:, None]
    f[own_class(y)] += rng.choice([0, 40], n)
    return y, rng.choice([0, 0.3, 7.0], n), f


@both_paths
def test_even_tiny_losses_keep_their_digits(n):
    y, _, f = sample(n)
    f = np.round(f * 1024) / 1024  # differences are exact: the check charges those to the scores
    odds = np.exp((f - f[own_class(y)][:, None]).astype(np.longdouble))
    odds[own_class(y)] = 0
    exact = np.log1p(odds.sum(axis=1))
    assert exact.min() < 1e-15
    np.testing.assert_allclose(LOSS.value(y, f), exact.astype(float), rtol=16 * ROUNDOFF)


@both_paths
def test_the_dual_is_the_entropy(n):
    y, cost, f = sample(n)
    beta = LOSS.clip(y, cost, LOSS.multipliers(y, cost, f))
    beta[::7] = 0
    p = -beta.astype(np.longdouble) / np.where(cost > 0, cost, 1)[:, None]
    p[own_class(y)] = 0
    wrong = p.sum(axis=1)
    exact = -cost * ((p * np.log(p + (p == 0))).sum(axis=1) + (1 - wrong) * np.log1p(-wrong))
    allowed = 69 * ROUNDOFF * (exact + beta[own_class(y)])  # as in `check._gain`
    assert (np.abs(LOSS.dual_values(y, cost, beta) - exact) <= allowed).all()


@both_paths
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("column", [0, 3, 5])
def test_a_score_that_is_not_finite_gives_no_finite_loss(n, bad, column):
    y, _, f = sample(n)
    f[5, column] = bad
    with np.errstate(invalid="ignore"):
        assert not np.isfinite(LOSS.value(y, f)[5])


@both_paths
def test_clipping_reaches_the_box_and_leaves_its_inside_alone(n):
    y, cost, f = sample(n)
    assert not LOSS.contains(y, cost, f) and LOSS.contains(y, cost, LOSS.clip(y, cost, f))
    inside = LOSS.multipliers(y, cost, f) / 2
    np.testing.assert_allclose(LOSS.clip(y, cost, inside), inside, rtol=1e-14)


@both_paths
@pytest.mark.parametrize("fault", ["negative flow", "own entry", "too much", "nan"])
def test_one_faulty_row_is_outside_the_box(n, fault):
    y, cost, beta = np.zeros(n, int), np.ones(n), np.tile([0.5, -0.25, -0.25], (n, 1))
    assert LOSS.contains(y, cost, beta)
    beta[-1] = {
        "negative flow": [0.5, -0.5, 1e-300],
        "own entry": [0.5 + 1e-14, -0.25, -0.25],
        "too much": [1 + 2e-15, -0.5 - 2e-15, -0.5],
        "nan": [0.5, np.nan, -0.5],
    }[fault]
    assert not LOSS.contains(y, cost, beta)


@both_paths
def test_balancing_makes_a_circulation_and_keeps_one(n):
    y, _, f = sample(n)
    problem = dg.Multinomial(f[:, :2], y, C=2)
    beta = LOSS.clip(y, problem.cost, LOSS.multipliers(y, problem.cost, f))
    even = balanced(problem, beta.copy(), 0.0)
    assert np.abs(beta.sum(axis=0)).max() > 1 and LOSS.contains(y, problem.cost, even)
    assert (np.abs(even.sum(axis=0)) <= 1e-13 * np.abs(even).sum(axis=0)).all()
    assert (even[own_class(y)] / beta[own_class(y)]).max() == pytest.approx(1)
    np.testing.assert_allclose(balanced(problem, even.copy(), 0.0), even, rtol=1e-12)


@pytest.mark.parametrize("classes", [3, 300])
def test_the_bound_on_the_imbalance_covers_the_exact_one(classes):
    y, _, f = sample(600, classes)
    problem = dg.Multinomial(f[:, :2], y, C=2)
    beta = balanced(problem, LOSS.multipliers(y, problem.cost, f / 30), 0.0)
    exact = sum(abs(math.fsum(line)) for line in [*beta, *beta.T])
    mass = imbalance(beta, 0.0, problem.cost.sum(), accurate=False).mass
    assert 2 * exact <= mass < 40 * ROUNDOFF * np.abs(beta).sum()
