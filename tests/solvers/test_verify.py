from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp

import dualgap as dg
from dualgap.solvers.verify import verify
from tests.models.cases import APART, CASES, GRAM, THREE, TWO, WEIGHTS, X
from tests.samples import blobs

pytestmark = pytest.mark.filterwarnings("ignore::dualgap.SolveWarning")
WEIGHTED = ("weighted", "rest", "pairs-poly")


def fit(name):
    return CASES[name][0](*CASES[name][1:])


def edited(solution, **changes):
    return replace(solution, model=replace(solution.model, **changes))


@pytest.mark.parametrize("name", [name for name in CASES if name != "separated"])
def test_a_saved_model_verifies_in_any_order_and_on_no_other_labels(name, tmp_path):
    _, rows, y = CASES[name]
    (model := fit(name)).save(tmp_path / "model")
    loaded = dg.load(tmp_path / "model")
    order = np.arange(24) if "precomputed" in name else np.arange(24) * 7 % 24
    rows = rows.to_numpy() if hasattr(rows, "iloc") else rows
    weights = WEIGHTS[order] if name in WEIGHTED else None
    found = verify(loaded, rows[order], y[order], weights)
    assert found.optimal and found.objective == pytest.approx(model.objective, rel=1e-9)
    assert not verify(loaded, rows[order], np.roll(y[order], 1), weights).optimal


def test_dropped_weights_are_asked_for():
    with pytest.raises(ValueError, match="weights again"):
        verify(fit("weighted").without_rows(), X, TWO)


def test_the_stored_norm_is_not_trusted():
    solution = fit("precomputed")
    worse = edited(solution, coef=solution.model.coef * 0.5)
    beta, y = worse.model.coef, np.where(TWO == "yes", 1, -1)
    loss = np.maximum(1 - y * worse.decision_function(GRAM), 0).sum()
    found = verify(
        replace(worse, coef_norm=np.sqrt(abs(2 * (solution.objective - loss)))), GRAM, TWO
    )
    assert not found.optimal
    assert found.objective == pytest.approx(beta @ GRAM @ beta / 2 + loss)


def test_the_stored_tol_status_and_witness_are_not_trusted():
    solution = dg.solve(dg.Logistic(X, TWO, C=1))
    assert not verify(replace(edited(solution, coef=solution.coef * 1.2), tol=0.9), X, TWO).optimal
    assert verify(replace(solution, status="separated", witness=np.ones(4)), X, TWO).optimal
    found = verify(replace(fit("separated"), status="optimal", witness=None), X, APART)
    assert not found.optimal and "separated" in found.message


def test_stored_standard_errors_are_recomputed():
    solution = dg.solve(dg.Logistic(X, TWO))
    assert verify(solution, X, TWO).optimal
    inference = replace(solution.inference, classical=solution.inference.classical / 10)
    found = verify(replace(solution, inference=inference), X, TWO)
    assert not found.optimal and "standard errors" in found.message
    independent = {name: np.eye(4) for name in solution.inference.correlations}
    inference = replace(solution.inference, correlations=independent)
    assert not verify(replace(solution, inference=inference), X, TWO).optimal


def test_a_hard_margin_is_not_scaled_until_it_passes():
    solution = fit("hard")
    halved = edited(solution, coef=solution.coef / 2, intercept=solution.intercept / 2)
    assert not verify(halved, X, APART).optimal


def test_a_kernel_model_is_judged_with_the_kernel_and_vectors_that_predict():
    solution = dg.solve(dg.KernelSVM(X, TWO))
    assert verify(solution, sp.csr_array(X), TWO).optimal
    wider = edited(solution, kernel=replace(solution.model.kernel, gamma=0.01))
    assert "kernel" in verify(wider, X, TWO).message.split(". ")[-1]
    moved = edited(solution, vectors=solution.model.vectors + 0.01)
    assert "support vectors" in verify(moved, X, TWO).message


def test_repeated_rows_with_unequal_weights_verify():
    rows, y, weights = np.vstack([X, X]), np.tile(TWO, 2), np.r_[WEIGHTS, WEIGHTS[::-1]]
    solution = dg.solve(dg.KernelSVM(rows, y, sample_weight=weights))
    assert verify(solution, rows[::-1], y[::-1], weights[::-1]).optimal


def test_swapped_classes_and_pairs_do_not_verify():
    model = fit("pairs-linear")
    assert not verify(replace(model, classes=model.classes[::-1]), X, THREE).optimal
    assert not verify(replace(model, solutions=model.solutions[::-1]), X, THREE).optimal


def test_a_users_own_problem_is_refused_by_name():
    class Mine(dg.Logistic):
        pass

    with pytest.raises(ValueError, match="Mine"):
        verify(dg.solve(Mine(X, TWO, C=1)), X, TWO)


@pytest.mark.parametrize(
    "penalty", [dg.L1([0, 1, 2]), dg.ElasticNet(0.5), dg.GroupLasso(["a", "b", "a"], {"b": 3})]
)
def test_a_saved_model_is_checked_against_its_own_penalty(penalty, tmp_path):
    solution = dg.solve(dg.Logistic(X, TWO, C=0.5, penalty=penalty))
    solution.save(tmp_path / "model")
    found = verify(dg.load(tmp_path / "model"), X, TWO)
    assert found.optimal and found.objective == pytest.approx(solution.objective)
    ridge = dg.solve(dg.Logistic(X, TWO, C=0.5))
    assert not verify(replace(solution, model=ridge.model), X, TWO).optimal


def test_linear_constraints_are_saved_and_held_against_the_model(tmp_path):
    X, y = blobs(80, 3)
    limits = {"C": 1, "constraints": lambda w, b: [w[0] + w[1] <= 0.1, b == 0.2], "bounds": (-1, 1)}
    model = dg.solve(dg.Logistic(X, y, **limits))
    model.save(tmp_path / "model")
    loaded = dg.load(tmp_path / "model")
    assert model.binding and verify(loaded, X, y).optimal
    free = dg.solve(dg.Logistic(X, y, C=1))  # a lower objective, but not allowed
    assert not verify(replace(loaded, model=free.model), X, y).optimal
    curved = dg.solve(dg.Logistic(X, y, C=1, constraints=lambda w, b: [w[0] ** 2 <= 0.01]))
    with pytest.raises(ValueError, match="only linear"):
        verify(curved, X, y)


def test_trials_clusters_and_the_positive_class_are_restated():
    X, y = blobs(80, 3)
    turned = dg.solve(dg.Logistic(X, y, C=1, positive=-1, class_weight={-1: 2, 1: 1}))
    assert verify(turned, X, y).optimal and not verify(turned, X, -y).optimal
    more, successes = {"trials": 5, "clusters": np.arange(80) // 4}, np.arange(80) * 7 % 6
    grouped = dg.solve(dg.Logistic(X, successes, **more))
    assert verify(grouped, X, successes, **more).optimal
    assert not verify(grouped, X, successes, trials=6, clusters=more["clusters"]).optimal
    assert not verify(grouped, X, successes, trials=5, clusters=np.arange(80) % 5).optimal
    with pytest.raises(ValueError, match="with clusters=, so pass it"):
        verify(grouped, X, successes, trials=5)
