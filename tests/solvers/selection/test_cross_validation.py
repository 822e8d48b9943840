"""Fold scores, against separate fits that see only their own rows."""

from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    StratifiedKFold,
    TimeSeriesSplit,
)

import dualgap as dg
from dualgap.problems.support import deadline
from dualgap.solvers.multiclass import Split
from dualgap.solvers.selection import chain
from dualgap.solvers.selection.cross_validation import search
from dualgap.solvers.selection.subjects import Many
from tests.samples import blobs

X, Y = blobs(90, 4)
X[:30] *= 2  # so that each fold has a "scale" of its own
NUMBERS = X @ [1, -2, 0, 0.5] + np.sin(np.arange(90))
THREE = np.array(list("abc"))[np.digitize(NUMBERS + 2 * np.cos(np.arange(90)), [-1, 2])]
SKEWED = np.where(np.arange(90) % np.repeat([2, 3, 9], 30) == 0, "yes", "no")
WEIGHTS, OFFSET = 0.2 + np.arange(90) % 4, np.cos(np.arange(90))
WIDE = X @ np.random.default_rng(1).normal(size=(4, 120)) / 10
CS, FOLDS, TOL = [0.05, 0.5, 3.0], KFold(3), 1e-10


def by_fold(result):
    return result.scores.filter(like="fold_").to_numpy()


def log_loss(fit, rows, y, weights, **offset):
    chances = fit.predict_proba(rows, **offset)
    return metrics.log_loss(y, chances, sample_weight=weights, labels=fit.classes)


def hinge(fit, rows, y, weights, **offset):
    return -metrics.hinge_loss(y, fit.decision_function(rows, **offset), sample_weight=weights)


def squared_error(fit, rows, y, weights, **offset):
    return metrics.mean_squared_error(y, fit.predict(rows, **offset), sample_weight=weights)


def accuracy(fit, rows, y, weights, **offset):
    return metrics.accuracy_score(y, fit.predict(rows, **offset), sample_weight=weights)


def separately(make, rows, y, measure, folds, **vectors):
    table = np.empty((len(CS), len(folds)))
    for k, (train, test) in enumerate(folds):
        own = {name: vector[train] for name, vector in vectors.items()}
        weights = vectors["sample_weight"][test] if "sample_weight" in vectors else None
        offset = {"offset": vectors["offset"][test]} if "offset" in vectors else {}
        for c, C in enumerate(CS):
            fit = dg.solve(make(rows[train], y[train], C=C, **own), "native", tol=TOL)
            table[c, k] = measure(fit, rows[test], y[test], weights, **offset)
    return table


BOTH = {"sample_weight": WEIGHTS, "offset": OFFSET}
WEIGHTED = {"sample_weight": WEIGHTS}
CASES = {
    "logistic": (dg.Logistic, X + 1e4, Y, log_loss, BOTH),
    "balanced": (partial(dg.Logistic, class_weight="balanced"), X, SKEWED, log_loss, WEIGHTED),
    "class weights": (partial(dg.Logistic, class_weight={"yes": 3}), X, SKEWED, log_loss, {}),
    "lasso": (partial(dg.Logistic, penalty=dg.L1()), sp.csr_array(X), Y, log_loss, {}),
    "bounded": (partial(dg.Logistic, bounds=(0, 0.3)), X + 1e4, Y, log_loss, {}),
    "multinomial": (partial(dg.Multinomial, class_weight="balanced"), X, THREE, log_loss, {}),
    "soft": (dg.SoftMarginSVM, X, Y, accuracy, BOTH),
    "scale": (partial(dg.KernelSVM, class_weight="balanced"), X, SKEWED, hinge, BOTH),
    "shared cache": (partial(dg.KernelSVM, gamma=0.1), WIDE, Y, hinge, BOTH),
    "ridge": (dg.LeastSquares, X, NUMBERS, squared_error, BOTH),
    "regression": (partial(dg.RegressionSVM, kernel="rbf"), X, NUMBERS, squared_error, {}),
}


@pytest.mark.parametrize("name", CASES)
def test_fold_scores_are_those_of_separate_fits(name):
    make, rows, y, measure, vectors = CASES[name]
    wanted = separately(make, rows, y, measure, list(FOLDS.split(X)), **vectors)
    score = None
    if measure is hinge:  # unlike accuracy, it shows any change in the model
        score = metrics.make_scorer(
            metrics.hinge_loss, greater_is_better=False, response_method="decision_function"
        )
    problem = make(rows, y, C=1.0, **vectors)
    for memory_mb in (1024, 1e-3)[: 1 if measure is hinge else 2]:  # copied, and in place
        result = dg.cross_validate(problem, CS, FOLDS, score, tol=TOL, memory_mb=memory_mb)
        assert_allclose(by_fold(result), wanted, rtol=1e-4)
        assert result.status == "optimal" and (result.scores["gap"] <= TOL).all()
    best = wanted.mean(axis=1).argmax() if measure in (hinge, accuracy) else wanted.mean(1).argmin()
    assert CS[best] == result.C
    refit = dg.solve(make(rows, y, C=result.C, **vectors), "native")
    assert result.solution.objective == pytest.approx(refit.objective, rel=2e-6)


@pytest.mark.parametrize(
    "folds",
    [list(TimeSeriesSplit(2).split(X)), [(np.arange(120) % 50, np.arange(50, 90))]],
    ids=["some rows in neither", "repeated rows"],
)
@pytest.mark.parametrize("memory_mb", [1024, 1e-3])
def test_any_splits_will_do(folds, memory_mb):
    result = dg.cross_validate(dg.Logistic(X, Y), CS, folds, tol=TOL, memory_mb=memory_mb)
    assert_allclose(by_fold(result), separately(dg.Logistic, X, Y, log_loss, folds), rtol=1e-4)


def test_a_rows_successes_and_failures_stay_together():
    trials = 2 + np.arange(90) % 5
    successes = np.round(trials / (1 + np.exp(-NUMBERS / 3)))
    make = partial(dg.Logistic, C=1, class_weight="balanced")
    result = dg.cross_validate(make(X, successes, trials=trials), [1], 3, tol=TOL)
    fit = dg.solve(make(X[30:], successes[30:], trials=trials[30:]), tol=TOL)
    counts = np.column_stack([trials - successes, successes])[:30]
    wanted = -np.average(np.log(fit.predict_proba(X[:30])), weights=counts)
    assert by_fold(result)[0, 0] == pytest.approx(wanted, rel=1e-4)


def test_groups_reach_the_splitter_and_are_never_ignored():
    groups = np.arange(90) % 7
    result = dg.cross_validate(dg.Logistic(X, Y), CS, GroupKFold(2), groups=groups, tol=TOL)
    folds = list(GroupKFold(2).split(X, Y, groups))
    assert_allclose(by_fold(result), separately(dg.Logistic, X, Y, log_loss, folds), rtol=1e-4)
    with pytest.raises(ValueError, match="GroupKFold"):
        dg.cross_validate(dg.Logistic(X, Y), CS, groups=groups)


def grid_search(estimator, rows, y, scoring=None, folds=3, **more):
    found = GridSearchCV(estimator, {"C": CS, **more}, scoring=scoring, cv=folds).fit(rows, y)
    return found, np.array([found.cv_results_[f"split{k}_test_score"] for k in range(3)]).T


def test_gammas_and_named_scores_agree_with_grid_search():
    gammas = [0.02, "scale", 2.0]
    found, wanted = grid_search(dg.SVC(tol=TOL), X, Y, "roc_auc", gamma=gammas)
    result = dg.cross_validate(dg.KernelSVM(X, Y), CS, 3, "roc_auc", gammas, tol=TOL)
    assert_allclose(by_fold(result).reshape(3, 3, 3).swapaxes(0, 1).reshape(9, 3), wanted)
    assert {"C": result.C, "gamma": result.gamma} == found.best_params_
    assert_allclose(result.solution.decision_function(X), found.decision_function(X), atol=1e-3)


def test_a_precomputed_kernel_is_cut_both_ways():
    K = metrics.pairwise.rbf_kernel(X)
    wanted = grid_search(dg.SVC(kernel="precomputed"), K, Y, "roc_auc")[1]
    result = dg.cross_validate(dg.KernelSVM(K, Y, kernel="precomputed"), CS, 3, "roc_auc")
    assert_allclose(by_fold(result), wanted)


@pytest.mark.parametrize("y", [THREE, np.where(np.arange(90) < 4, "A", THREE)], ids=["all", "rare"])
@pytest.mark.parametrize("pairwise", [False, True])
def test_many_class_svms_agree_with_grid_search(y, pairwise):
    estimator = dg.SVC() if pairwise else dg.LinearSVC()
    found, wanted = grid_search(estimator, X, y, folds=FOLDS)
    make = dg.KernelSVM if pairwise else partial(dg.SoftMarginSVM, loss="squared_hinge")
    split = Split.of(make, X, y, pairwise)
    result = search(Many(split), CS, FOLDS, None, None, chain.Limits())
    assert_allclose(by_fold(result), wanted)
    assert (result.solution.predict(X) == found.predict(X)).all()


def test_a_class_that_a_fold_never_saw_is_never_predicted():
    y, (train, test) = np.where(np.arange(90) < 4, "b2", THREE), next(FOLDS.split(X))
    result = dg.cross_validate(dg.Multinomial(X, y, class_weight="balanced"), [1], FOLDS, tol=TOL)
    fit = dg.solve(dg.Multinomial(X[train], y[train], C=1, class_weight="balanced"), tol=TOL)
    chances = np.insert(fit.predict_proba(X[test]), 2, 0, axis=1)
    assert by_fold(result)[0, 0] == pytest.approx(metrics.log_loss(y[test], chances), rel=1e-5)
    lone = dg.cross_validate(dg.SoftMarginSVM(X, np.arange(90) < 6), [1], FOLDS)
    assert by_fold(lone)[0, 0] == 24 / 30 and lone.status == "optimal"


def test_a_users_loss_is_scored_by_itself():
    class Pinball(dg.Loss):
        def value(self, y, f):
            return np.maximum(0.9 * (y - f), 0.1 * (f - y))

        def derivative(self, y, f):
            return np.where(y > f, -0.9, 0.1)

        def conjugate(self, y, u):
            return u * y

        def domain(self, y):
            return -0.9, 0.1

        def cvxpy_value(self, y, f):
            return cp.maximum(0.9 * (y - f), 0.1 * (f - y))

        def cvxpy_conjugate(self, y, u):
            return cp.multiply(u, y)

    cp = pytest.importorskip("cvxpy")
    result = dg.cross_validate(dg.Problem(X, NUMBERS, Pinball()), [0.01, 1], 2)
    fit = dg.solve(dg.Problem(X[45:], NUMBERS[45:], Pinball()))
    wanted = metrics.mean_pinball_loss(NUMBERS[:45], fit.predict(X[:45]), alpha=0.9)
    assert result.C == 1 and by_fold(result)[1, 0] == pytest.approx(wanted, rel=1e-4)


def test_dask_rows_give_the_same_scores():
    lazy = pytest.importorskip("dask.array").from_array(X + 1e4, (45, 4))
    one, other = (dg.cross_validate(dg.Logistic(rows, Y), [0.1], 2) for rows in (lazy, X))
    assert_allclose(by_fold(one), by_fold(other), rtol=1e-3)


def test_threads_do_not_change_the_scores():
    problem = dg.SoftMarginSVM(*blobs(2400, 3))
    one, two = (dg.cross_validate(problem, [0.001, 0.1], 3, threads=count) for count in (1, 2))
    assert one.scores.equals(two.scores)


def test_the_one_standard_error_rule_and_its_figure():
    result = dg.cross_validate(dg.Logistic(X, Y), np.geomspace(10, 1e-3, 9))
    table, Cs = by_fold(result), result.scores["C"].to_numpy()
    means, errors = table.mean(axis=1), table.std(axis=1, ddof=1) / np.sqrt(5)
    assert_allclose(result.scores[["mean", "standard_error"]].T, [means, errors])
    assert result.C_one_se == Cs[means <= means.min() + errors[means.argmin()]].min() < result.C
    assert result.gamma is None and f"{result.C_one_se:.4g}" in repr(result)
    stratified = dg.cross_validate(dg.Logistic(X, Y), Cs, StratifiedKFold(5), "neg_log_loss")
    assert_allclose(by_fold(stratified), -table)
    assert (stratified.C, stratified.C_one_se) == (result.C, result.C_one_se)

    pyplot = pytest.importorskip("matplotlib.pyplot")
    ax = dg.plot.cross_validation(result)
    assert_allclose(ax.lines[0].get_ydata().astype(float), means)
    assert [line.get_xdata()[0] for line in ax.lines[-2:]] == [result.C, result.C_one_se]
    pyplot.close(ax.figure)


@pytest.mark.parametrize("penalty", [None, dg.L1()])
def test_a_selected_model_has_no_p_values(penalty):
    summary = dg.cross_validate(dg.Logistic(X, Y, penalty=penalty), CS, 2).solution.summary()
    plain = dg.solve(dg.Logistic(X, Y)).summary()
    assert plain["p_value"].notna().all() and summary["p_value"].isna().all()


def test_one_bar_counts_every_fit(bars):
    dg.cross_validate(dg.KernelSVM(X, Y), CS, 2, gammas=[0.1, 1], verbose=True)
    [bar] = bars
    assert bar.closed and bar.shares == sorted(bar.shares) and bar.shares[-1] == pytest.approx(1)
    assert len(set(bar.shares)) > 12


def after_two_folds(monkeypatch, action):
    follow, calls = chain.follow, []

    def counted(chains):
        calls.append(chains)
        if len(calls) > 2:
            action()
        follow(chains)

    monkeypatch.setattr(chain, "follow", counted)
    return calls


def test_when_time_runs_out_c_is_chosen_on_the_finished_folds(monkeypatch):
    whole = dg.cross_validate(dg.Logistic(X, Y), CS)
    calls = after_two_folds(monkeypatch, lambda: deadline._current.get().expire())
    with pytest.warns(dg.SolveWarning, match="9 of 15 fits unfinished.* 3 values, on 2 of the 5"):
        result = dg.cross_validate(dg.Logistic(X, Y), CS, time_limit=1000)
    assert len(calls) == 3 and np.isnan(by_fold(result)[:, 2:]).all()
    assert_allclose(result.scores["mean"], by_fold(whole)[:, :2].mean(axis=1))
    assert (result.status, result.solution.status) == ("time_limit", "optimal")


def test_with_no_time_nothing_is_claimed():
    with pytest.warns(dg.SolveWarning, match="merely the smallest"):
        result = dg.cross_validate(dg.KernelSVM(X, Y), CS, time_limit=1e-9)
    assert result.scores["mean"].isna().all() and result.solution.status == "time_limit"


def test_ctrl_c_stops_the_search_and_closes_the_bar(monkeypatch, bars):
    def interrupt():
        raise KeyboardInterrupt

    calls = after_two_folds(monkeypatch, interrupt)
    with pytest.raises(KeyboardInterrupt):
        dg.cross_validate(dg.Logistic(X, Y), CS, verbose=True)
    assert len(calls) == 3 and [bar.closed for bar in bars] == [True]


def test_a_fit_that_is_not_certified_is_reported():
    with pytest.warns(dg.SolveWarning, match="separated: in fold 0 at C=inf"):
        result = dg.cross_validate(dg.Logistic(X, X[:, 0] > 0), [1, np.inf], 2)
    assert result.status == "separated"


@pytest.mark.parametrize(
    ("problem", "options", "message"),
    [
        (dg.NoveltySVM(X), {}, "no path in C"),
        (dg.Logistic(X, Y), {"folds": 1}, "from 2"),
        (dg.Logistic(X, Y), {"folds": 2.5}, "splitter"),
        (dg.Logistic(X, Y), {"folds": [([0, 1], [90])]}, "by position"),
        (dg.Logistic(X, Y), {"Cs": []}, "empty"),
        (dg.Logistic(X, Y), {"gammas": [1]}, "no γ"),
        (dg.Logistic(X, Y), {"score": "acuracy"}, "accuracy"),
        (dg.KernelSVM(X, Y), {"gammas": [-1]}, "gamma"),
        (dg.KernelSVM(X, Y), {"Cs": [1, np.inf]}, "hard margin"),
        (dg.KernelSVM(X, Y), {"score": "neg_log_loss"}, "does not apply"),
        (dg.LeastSquares(X, NUMBERS), {"score": "accuracy"}, "does not apply"),
    ],
)
def test_bad_requests_are_refused_before_any_fit(problem, options, message, monkeypatch):
    monkeypatch.delattr(chain, "follow")
    with pytest.raises((TypeError, ValueError), match=message):
        dg.cross_validate(problem, **options)
