"""Standard errors, against statsmodels and published tables."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import dualgap as dg
from tests.samples import blobs, needs_shared
from tests.test_real_data import fit_published, published


def glm(X, y, **options):
    design = sm.add_constant(X, prepend=False)
    return sm.GLM(y > 0, design, sm.families.Binomial(), **options)


@pytest.mark.parametrize("solver", ["native", "auto"])
def test_summary_matches_statsmodels(solver):
    X, y = blobs(300)
    X, counts = X * [1, 100, 1, 1] + [0, 0, 500, 0], np.arange(300) % 3 + 1
    solution, peer = (
        dg.solve(dg.Logistic(X, y, sample_weight=counts), solver),
        glm(X, y, freq_weights=counts).fit(tol=1e-13),
    )
    expected = np.column_stack([peer.params, peer.bse, peer.tvalues, peer.pvalues, peer.conf_int()])
    assert_allclose(solution.summary().iloc[:, :6], expected, rtol=1e-6)
    assert_allclose(
        [solution.log_likelihood, solution.deviance, solution.aic],
        [peer.llf, peer.deviance, peer.aic],
    )
    robust = glm(X, y, var_weights=counts / 7).fit(cov_type="HC0", tol=1e-13).bse
    assert_allclose(
        dg.solve(dg.Logistic(X, y, sample_weight=counts / 7), solver).summary().std_err,
        robust,
        rtol=1e-6,
    )


def test_summary_marks_what_it_cannot_estimate():
    X, y = blobs(300)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(
        twin=X[:, 1], flag=(np.arange(300) < 20) & (y > 0)
    )
    with pytest.warns(dg.SolveWarning):
        table = dg.solve(dg.Logistic(frame, y)).summary()
    assert [note.split(",")[0] for note in table.note] == [
        "",
        "aliased",
        "",
        "",
        "aliased",
        "diverges to +inf",
        "",
    ]
    peer = glm(X[~frame.flag], y[~frame.flag]).fit(tol=1e-13)
    assert_allclose(
        table.std_err,
        [*peer.bse[:1], np.nan, *peer.bse[2:4], np.nan, np.nan, peer.bse[4]],
        rtol=1e-6,
    )
    penalised = dg.solve(dg.Logistic(X, y, C=1)).summary()
    assert penalised.p_value.isna().all() and "penalised" in penalised.note["x0"]


@pytest.mark.parametrize("solver", ["native", "auto"])
def test_errors_respect_binding_constraints(solver):
    X, y = blobs(300)
    problem = dg.Logistic(X, y, constraints=lambda w, b: [w[0] <= 0, w[1] == w[2], w[3] <= 9])
    solution, peer = (
        dg.solve(problem, solver),
        glm(np.column_stack([X[:, 1] + X[:, 2], X[:, 3]]), y).fit(tol=1e-13),
    )
    assert solution.summary().note["x0"] == "pinned by a constraint"
    assert_allclose(solution.summary().std_err, [np.nan, peer.bse[0], *peer.bse], rtol=1e-6)
    assert solution.aic == pytest.approx(peer.aic) and solution.binding == (0, 1)


@needs_shared
@pytest.mark.filterwarnings("ignore::dualgap.SolveWarning")
@published("logistic")
def test_published_standard_errors(case):
    solution, expected = fit_published(case), case["computed"]
    for name, value in expected["std_err"].items():
        assert solution.summary().std_err[name] == pytest.approx(value, abs=1e-6)
    assert solution.deviance == pytest.approx(expected["deviance"], abs=1e-6)
