import pickle
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

import dualgap as dg
from dualgap.problems.certificate.kernel_pairs_jit import check_pair
from dualgap.problems.support import deadline
from dualgap.solvers.multiclass import Split
from dualgap.solvers.results.pairs import Pairs
from dualgap.solvers.smo import batch, batch_jit


def classes(sizes, seed=0):
    random = np.random.default_rng(seed)
    y = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return random.normal(size=(len(sizes), 5))[y] + random.normal(size=(len(y), 5)), y


X, y = classes([3, 9, 1, 14, 6, 6, 20])
WEIGHTS = np.where(np.arange(len(y)) % 9 == 4, 0, np.linspace(0.5, 3, len(y)))
WEIGHTS[y == 2] = 1


@pytest.fixture(autouse=True)
def several_groups(monkeypatch):
    monkeypatch.setattr(batch, "_GROUP_ROWS", 16)


@pytest.mark.parametrize(
    ("rows", "settings", "weights"),
    [
        (X, {}, {}),
        (X, {"C": 1000}, {"sample_weight": WEIGHTS, "class_weight": {1: 3.0}}),
        (sp.csr_array(X), {"kernel": "poly", "coef0": 1.0, "C": 0.1}, {}),
        (X, {"kernel": "laplacian", "C": 5}, {"class_weight": "balanced"}),
        (rbf_kernel(X), {"kernel": "precomputed"}, {}),
    ],
)
def test_each_pair_is_what_the_ordinary_route_and_certificate_find(rows, settings, weights):
    split = Split.of(partial(dg.KernelSVM, **settings), rows, y, True, **weights)
    model, ordinary = split.solve(solver="native"), split.solve(solver="smo", tol=1e-9)
    assert list(model.solutions.alone) == [0]
    for problem, part, other in zip(
        split.problems(), model.solutions, ordinary.solutions, strict=True
    ):
        own, proof = part.certificate, dg.certify(problem, None, part.intercept, part.alpha)
        assert part.status == "optimal" and proof.proves(1e-6) and own.rigorous
        assert_allclose([own.primal, own.dual], [proof.primal, proof.dual], rtol=1e-10)
        assert proof.rounding / 10 < own.rounding < 1e-8
        assert part.title == other.title
        assert_array_equal(part.training.positive, other.training.positive)
        assert_array_equal(part.recipe["sample_weight"], other.recipe["sample_weight"])
        for name in ("slack", "margin", "intercept", "intercept_interval"):
            assert_allclose(getattr(part, name), getattr(other, name), atol=1e-4)
    assert_array_equal(np.concatenate(model.rows), np.concatenate(ordinary.rows))
    assert model.objective == pytest.approx(ordinary.objective, rel=1e-6)
    assert dg.verify(model, rows, y).optimal


def checked(K, signs, beta, b, shift=0.0):
    n = len(signs)
    lengths = np.sqrt(K.diagonal() + shift)
    return check_pair(K, lengths, np.zeros(n), shift, signs, np.ones(n), beta, b, np.empty(n))


def test_the_check_rejects_what_is_not_optimal():
    K, signs = rbf_kernel(X[:20]), np.where(y[:20] > 3, 1.0, -1.0)
    best = dg.solve(dg.KernelSVM(K, signs, kernel="precomputed"), "native", tol=1e-10)
    beta, b = best.alpha * signs, best.intercept

    def bound(*point):
        _, _, gap, rounding, *_ = checked(K, signs, *point)
        return abs(gap) + rounding

    free = np.arange(20) == np.flatnonzero((best.alpha > 0.1) & (best.alpha < 0.9))[0]
    assert bound(beta, b) < 1e-9
    assert bound(beta, b + 0.01) > 1e-5 and bound(0.99 * beta, b) > 1e-5
    assert checked(K, signs, beta + 1e-4 * free, b)[3] > 1e-6  # Σβ is not 0
    assert bound(1.001 * beta, b) == np.inf  # outside the box
    assert bound(beta, b, 1e-4) > 1e-5  # K may be indefinite
    assert not bound(beta, np.nan) < np.inf and not bound(np.where(free, np.nan, beta), b) < np.inf


def test_rounding_covers_the_error_against_exact_arithmetic():
    random, exact = np.random.default_rng(0), np.vectorize(Fraction)
    K, signs = rbf_kernel(X[:12]) + 1e9, np.repeat([1.0, -1.0], 6)  # the constant cancels
    K, alpha = (K + K.T) / 2, random.random(6)
    beta = np.concatenate([alpha, -alpha[::-1]])
    primal, dual, _, rounding, *_ = checked(K, signs, beta, 0.25)
    scores = exact(K) @ exact(beta)
    loss = np.maximum(1 - exact(signs) * (scores + Fraction(1, 4)), 0).sum()
    gap = exact(beta) @ scores + loss - exact(np.abs(beta)).sum()
    assert 1e-10 < abs(gap - Fraction(primal - dual)) < rounding * primal


def test_many_classes_match_libsvm_without_a_solution_for_each_pair(monkeypatch, tmp_path):
    rows, labels = classes([2, 3, 5] * 15)
    made, make = [], Pairs._item
    monkeypatch.setattr(Pairs, "_item", lambda self, k: made.append(k) or make(self, k))
    settings = {"C": 3, "class_weight": {4: 0.3}, "decision_function_shape": "ovo"}
    weights = np.linspace(0.5, 2, len(labels))
    fitted = dg.SVC(**settings).fit(rows, labels, weights)
    ours = pickle.loads(pickle.dumps(fitted))
    peer = SVC(tol=1e-9, **settings).fit(rows, labels, weights)
    assert_array_equal(ours.support_, peer.support_)
    assert_allclose(ours.dual_coef_, peer.dual_coef_, atol=1e-3)
    assert_allclose(ours.intercept_, peer.intercept_, atol=1e-4)
    assert_allclose(ours.decision_function(rows), peer.decision_function(rows), atol=1e-4)
    assert_array_equal(ours.predict(rows), peer.predict(rows))
    assert ours.solution_.status == "optimal" and len(set(made)) < 4
    held = ours.solution_.solutions
    assert held.rows is held.slacks is held.weights is held[7].alpha is held[0].slack is None
    fitted.solution_.save(tmp_path / "model")
    assert_array_equal(dg.load(tmp_path / "model").predict(rows), peer.predict(rows))
    rows[70, 1] = np.inf
    with pytest.raises(ValueError, match="row 70"):
        ours.predict(rows)


@pytest.mark.parametrize("rows", [False, True])
def test_a_saved_batch_verifies(tmp_path, rows):
    model = dg.SVC().fit(X, y, WEIGHTS).solution_
    model.save(tmp_path / "model", rows=rows)
    loaded = dg.load(tmp_path / "model")
    assert dg.verify(loaded, X, y, sample_weight=WEIGHTS).optimal
    assert not dg.verify(loaded, X, y, sample_weight=2 * WEIGHTS).optimal
    assert_array_equal(loaded.solutions[5].slack, model.solutions[5].slack if rows else None)


@pytest.mark.parametrize(("limit", "value"), [("MOST_CLASS_ROWS", 10), ("_STEPS_PER_ROW", 0)])
def test_large_or_unproved_pairs_are_solved_alone(monkeypatch, limit, value):
    expected = dg.SVC().fit(X, y)
    monkeypatch.setattr(batch, limit, value)
    model = dg.SVC().fit(X, y)
    assert len(model.solution_.solutions.alone) == (12 if value else 21)
    assert model.solution_.status == "optimal" and dg.verify(model.solution_, X, y).optimal
    assert_allclose(model.dual_coef_, expected.dual_coef_, atol=1e-3)


def test_the_time_limit_stops_a_batch(monkeypatch):
    solve = batch_jit.solve_pairs
    with deadline.time_limited(None) as limit:
        monkeypatch.setattr(batch_jit, "solve_pairs", lambda *a: (solve(*a), limit.expire()))
        model = Split.of(dg.KernelSVM, X, y, True).solve(threads=1, solver="native")
    assert model.solutions[1].status == "optimal" and list(model.solutions.alone) == [0]
    assert model.solutions[-1].status == model.status == "time_limit"
    assert not model.solutions[-1].alpha.any() and model.predict(X).shape == y.shape


def test_ctrl_c_stops_a_batch(monkeypatch):
    calls = []

    def interrupted(*arguments):
        calls.append(arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(batch_jit, "solve_pairs", interrupted)
    with pytest.raises(KeyboardInterrupt):
        Split.of(dg.KernelSVM, X, y, True).solve(threads=2, solver="native")
    assert len(calls) <= 2
