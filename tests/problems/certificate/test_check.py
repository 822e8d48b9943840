from dataclasses import FrozenInstanceError

import numpy as np
import pytest
from scipy.special import entr, expit, log_expit
from sklearn.svm import SVC, LinearSVC

import dualgap as dg
from dualgap.problems.kernels.products_jit import powers_of_sums
from dualgap.problems.losses import logistic_jit as compiled_log_loss
from tests.samples import SIX_X, SIX_Y, blobs, each_formulation, example


@each_formulation
def test_accepts_the_optimum_and_rejects_a_perturbed_answer(kind):
    problem = example(kind)
    best = dg.solve(problem, tol=1e-9)
    proof = dg.certify(problem, best.coef, best.intercept, best.alpha)
    assert proof.proves(1e-8)
    assert max(proof.primal_residual, proof.dual_residual, proof.complementarity) < 1e-4
    assert dg.certify(problem, best.coef, best.intercept + 0.05, best.alpha).gap > 1e-4
    noise = 1 + 0.1 * np.cos(np.arange(80))
    assert dg.certify(problem, best.coef, best.intercept, best.alpha * noise).gap > 1e-5
    if best.coef is not None:
        assert dg.certify(problem, best.coef * noise[:4]).gap > 1e-4


def test_values_by_hand():
    proof = dg.certify(dg.SoftMarginSVM(SIX_X, SIX_Y, C=2), [1, 0], -3.5, [0, 0, 0.5, 0.5, 0, 0])
    assert proof.primal == 0.5 + 2 * (0.5 + 0.5)
    assert proof.dual == 1 - (0.5**2 + 1**2) / 2
    assert proof.gap == (2.5 - 0.375) / 2.5
    assert proof.complementarity == pytest.approx(2 * 1.5 * 0.5 / 2.5)


def test_an_infeasible_alpha_cannot_raise_the_bound():
    problem = dg.SoftMarginSVM(SIX_X, SIX_Y, C=0.01)
    best = dg.solve(problem)
    proof = dg.certify(problem, best.coef, best.intercept, 5 * best.alpha)
    assert proof.dual <= best.objective + 1e-15
    assert proof.dual_residual > 0.5


def test_hard_margin_is_rescaled_or_infeasible():
    problem = dg.HardMarginSVM(SIX_X, SIX_Y)
    halved = dg.certify(problem, [0.5, 0.25], -2.25)
    assert (halved.primal, halved.primal_residual) == (pytest.approx(0.625), 0.5)
    wrong = dg.certify(problem, [0, 1], 0)
    assert wrong.primal == wrong.gap == np.inf


@pytest.mark.parametrize("kind", ["logistic", "soft", "hard"])
def test_missing_halves_are_completed(kind):
    problem = example(kind)
    best = dg.solve(problem, tol=1e-11)
    assert dg.certify(problem, coef=best.coef).gap < 1e-8
    assert dg.certify(problem, alpha=best.alpha).gap < 1e-5


def test_judges_scikit_learn():
    X, y = blobs(200)
    X += 3
    exact, penalised = SVC(kernel="linear", tol=1e-8).fit(X, y), LinearSVC().fit(X, y)
    problem = dg.SoftMarginSVM(X, y)
    assert 0 <= dg.certify(problem, exact.coef_, exact.intercept_).gap < 1e-5
    assert dg.certify(problem, penalised.coef_, penalised.intercept_).gap > 1e-2


def test_solution_is_immutable_and_leaves_the_callers_arrays_alone():
    X, y = blobs()
    X.flags.writeable = y.flags.writeable = False
    solution = dg.solve(dg.SoftMarginSVM(X, y), "native")
    with pytest.raises(FrozenInstanceError):
        solution.status = "optimal"
    with pytest.raises(ValueError, match="read-only"):
        solution.coef[0] = 1


@pytest.mark.parametrize(("precision", "lowest"), [(np.float32, -69), (np.float64, -850)])
def test_compiled_exponential_is_within_two_ulps(precision, lowest):
    x = np.linspace(lowest, 1, 100_001, dtype=precision)
    tile = x[None].copy()
    powers_of_sums(tile, np.zeros(1, precision), np.zeros_like(x))
    exact = np.exp2(x.astype(np.longdouble))
    np.testing.assert_allclose(tile[0], exact, rtol=2 * np.finfo(precision).eps)


def test_compiled_loss_and_entropy_match_scipy():
    one = np.ones(1)
    for margin in np.concatenate([np.linspace(-40, 40, 401), [-1e5, 500]]):
        beta = margin * one
        loss, _ = compiled_log_loss.loss_terms(beta, 0.0, one, one)
        assert loss == pytest.approx(-log_expit(margin), rel=2e-15, abs=0)
        assert beta[0] == pytest.approx(expit(-margin), rel=2e-15, abs=0)
    for p in np.concatenate([np.geomspace(1e-200, 0.5, 300), np.linspace(0.5, 0.999, 100)]):
        expected = entr(p) - (1 - p) * np.log1p(-p)
        assert compiled_log_loss.total_entropy(one, one, p * one) == pytest.approx(
            expected, rel=2e-15, abs=0
        )
