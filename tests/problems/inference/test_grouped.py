"""Counts, clusters and many classes, against statsmodels on its own real data."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import statsmodels.api as sm
from numpy.testing import assert_allclose

import dualgap as dg
from tests.problems.inference.test_summary import converged

STAR = sm.datasets.star98.load_pandas()  # pupils above and below a median, by district
X = STAR.exog[["LOWINC", "PERASIAN", "PERBLACK", "AVYRSEXP", "PTRATIO"]]
ABOVE, TRIALS = STAR.endog["NABOVE"], STAR.endog.sum(axis=1)
COUNTY, OFFSET = np.arange(len(X)) % 37, STAR.exog["PCTCHRT"] / 100
VOTES = sm.datasets.anes96.load_pandas().data  # seven shades of party, and the vote
VOTERS = VOTES[["selfLR", "age", "educ", "income"]]


def design(frame):
    return sm.add_constant(frame, prepend=False)


def assert_same_table(solution, peer, **options):
    table = solution.summary(**options)
    expected = np.column_stack([peer.params, peer.bse, peer.tvalues, peer.conf_int()])
    assert_allclose(table[["coef", "std_err", "z", "ci_low", "ci_high"]], expected, rtol=1e-6)
    assert_allclose(table[["odds_ratio_low", "odds_ratio_high"]], np.exp(peer.conf_int()), 1e-6)
    assert_allclose(solution.covariance(**options), peer.cov_params(), rtol=1e-6, atol=1e-14)


@pytest.mark.parametrize("offset", [None, OFFSET])
@pytest.mark.parametrize("counts", [None, 1 + np.arange(len(X)) % 3])
def test_successes_out_of_trials(offset, counts):
    model = sm.GLM(STAR.endog, design(X), sm.families.Binomial(), offset, freq_weights=counts)
    peer = converged(model)
    solution = dg.solve(dg.Logistic(X, ABOVE, trials=TRIALS, offset=offset, sample_weight=counts))
    assert_same_table(solution, peer, weights="counts")
    ours = solution.deviance, solution.df_resid, solution.log_likelihood, solution.aic
    assert_allclose(ours, [peer.deviance, peer.df_resid, peer.llf, peer.aic], rtol=1e-9)


def test_a_binomial_count_is_one_observation_in_a_sandwich():
    model = sm.GLM(STAR.endog, design(X), sm.families.Binomial())
    solution = dg.solve(dg.Logistic(X, ABOVE, trials=TRIALS, clusters=COUNTY))
    assert_same_table(solution, converged(model, cov_type="cluster", cov_kwds={"groups": COUNTY}))
    assert "cluster-robust, on 37 clusters" in str(solution.summary())
    assert_same_table(solution, converged(model), robust=False)
    alone = dg.solve(dg.Logistic(X, ABOVE, trials=TRIALS))
    assert_same_table(alone, converged(model, cov_type="HC0"), robust=True)


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
@pytest.mark.parametrize("layout", [pd.DataFrame, sp.csr_array])
@pytest.mark.parametrize("weights", [None, 0.5 + np.cos(np.arange(len(VOTES))) ** 2])
def test_clusters(layout, weights):
    ids = VOTES["popul"].astype(int).to_numpy()
    model = sm.GLM(VOTES.vote, design(VOTERS), sm.families.Binomial(), var_weights=weights)
    peer = converged(model, cov_type="cluster", cov_kwds={"groups": ids})
    problem = dg.Logistic(
        layout(VOTERS), VOTES.vote, clusters=ids.astype(str), sample_weight=weights
    )
    assert_same_table(dg.solve(problem), peer)


def test_counts_in_clusters_are_the_rows_written_out():
    counts, ids = 1 + np.arange(len(VOTES)) % 3, np.arange(len(VOTES)) % 40
    rows = np.repeat(np.arange(len(VOTES)), counts)
    short = dg.solve(dg.Logistic(VOTERS, VOTES.vote, clusters=ids, sample_weight=counts))
    long = dg.solve(dg.Logistic(VOTERS.iloc[rows], VOTES.vote.iloc[rows], clusters=ids[rows]))
    assert_allclose(short.covariance(weights="counts"), long.covariance(), rtol=1e-7)


def test_clusters_under_a_binding_constraint():
    model = sm.GLM(STAR.endog, design(X), sm.families.Binomial())
    options = {"cov_type": "cluster", "cov_kwds": {"groups": COUNTY}, "tol": 1e-14}
    peer = model.fit_constrained("LOWINC = PERBLACK", **options)
    problem = dg.Logistic(
        X, ABOVE, trials=TRIALS, clusters=COUNTY,
        constraints=lambda w, b: [w["LOWINC"] == w["PERBLACK"]],
    )  # fmt: skip
    solution = dg.solve(problem)
    assert_same_table(solution, peer)
    assert solution.df_resid == peer.df_resid


@pytest.mark.parametrize("errors", ["nonrobust", "HC0", "cluster"])
@pytest.mark.parametrize("reference", [None, 3.0])
def test_many_classes(reference, errors):
    ids = np.arange(len(VOTES)) % 60 if errors == "cluster" else None
    order = sorted(range(7), key=lambda k: k != (reference or 0))
    model = sm.MNLogit(np.argsort(order)[VOTES.PID.astype(int)], design(VOTERS))
    options = {"groups": ids} if errors == "cluster" else None
    peer = model.fit(disp=False, tol=1e-13, cov_type=errors, cov_kwds=options)
    solution = dg.solve(dg.Multinomial(VOTERS, VOTES.PID, clusters=ids))
    asked = {"reference": reference, "robust": errors != "nonrobust"}
    table = solution.summary(**asked)
    assert table.index[5] == (order[2], "selfLR")
    assert_allclose(table.coef, np.ravel(peer.params, "F"), rtol=1e-6)
    assert_allclose(solution.covariance(**asked), peer.cov_params(), rtol=1e-6, atol=1e-12)
    assert_allclose([solution.log_likelihood, solution.aic], [peer.llf, peer.aic], rtol=1e-9)
    assert f"against {reference or 0.0}" in str(table)


def test_many_classes_mark_what_they_cannot_estimate():
    party = np.minimum(VOTES.PID // 2, 2)
    frame = VOTERS[["age"]].assign(twice=2 * VOTERS.age, rare=(party == 2) & (VOTES.index < 60))
    with pytest.warns(dg.SolveWarning, match="separated"):
        solution = dg.solve(dg.Multinomial(frame, party))
    notes = solution.summary().note
    assert notes[2, "rare"] == "diverges to +inf" and notes[1, "intercept"] == ""
    assert notes[1, "age"].startswith("aliased")
    assert solution.summary(reference=2).note[0, "rare"] == "diverges to -inf"
    assert "coef for 2.0" in str(solution)


@pytest.mark.parametrize("make", [dg.Logistic, dg.SoftMarginSVM, dg.KernelSVM])
def test_the_positive_class_can_be_chosen(make):
    rows, vote = VOTERS[:150] / 10, np.where(VOTES.vote[:150], "Dole", "Clinton")
    usual, flipped = (dg.solve(make(rows, vote, positive=name)) for name in (None, "Clinton"))
    assert list(flipped.classes) == ["Dole", "Clinton"]
    assert_allclose(flipped.decision_function(rows), -usual.decision_function(rows), atol=1e-3)
    assert (flipped.predict(rows) == usual.predict(rows)).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": ABOVE / TRIALS}, "proportions.*trials"),
        ({"y": ABOVE / TRIALS, "trials": TRIALS}, r"y \* trials"),
        ({"y": TRIALS + 1, "trials": TRIALS}, "Row 0 has"),
        ({"y": 0 * ABOVE, "trials": 5}, "same outcome"),
        ({"y": ABOVE > 99, "clusters": np.zeros(len(X))}, "only one id"),
        ({"y": ABOVE > 99, "clusters": TRIALS[::-1]}, "another order"),
        ({"y": ABOVE > 99, "positive": "yes"}, "not one of"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        dg.Logistic(X, **arguments)


def coverage(draw, runs):
    random, hits = np.random.default_rng(0), 0
    for _ in range(runs):
        problem, truth, options = draw(random)
        row = dg.solve(problem, "native").summary(**options).iloc[0]
        hits += row.ci_low <= truth <= row.ci_high
    return hits / runs


def _counts(random):
    x, trials = random.normal(size=(40, 1)), random.integers(5, 50, 40)
    return dg.Logistic(x, random.binomial(trials, 1 / (1 + np.exp(-x[:, 0]))), trials=trials), 1, {}


def _survey(random):
    """Cases are kept, and one control in five."""
    x = random.normal(size=(3000, 1))
    y = random.logistic(size=3000) < x[:, 0] - 2
    kept = y | (random.random(3000) < 0.2)
    problem = dg.Logistic(x[kept], y[kept], sample_weight=np.where(y[kept], 1, 5))
    return problem, 1, {"weights": "sampling"}


def _clustered(random):
    """Half of each cluster's rows share their noise, and all of them their x."""
    ids = np.repeat(np.arange(150), 6)
    x, shared = random.normal(size=150)[ids], random.logistic(size=150)[ids]
    noise = np.where(random.random(900) < 0.5, shared, random.logistic(size=900))
    return dg.Logistic(x[:, None], noise < x, clusters=ids), 1, {}


@pytest.mark.parametrize("draw", [_counts, _survey, _clustered])
def test_intervals_cover(draw):
    assert 0.92 <= coverage(draw, 400) <= 0.98
