"""Standard errors, against statsmodels and published tables."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import dualgap as dg
from dualgap.problems.inference.errors import Inference
from dualgap.problems.inference.fit import infer
from dualgap.problems.judge import judge
from dualgap.problems.points import Point
from tests.end_to_end.test_real_data import fit_published, published
from tests.samples import blobs, needs_shared


def glm(X, y, **options):
    design = sm.add_constant(X, prepend=False)
    return sm.GLM(y > 0, design, sm.families.Binomial(), **options)


def converged(model, **options):
    """IRLS takes its errors from the weights of its last step but one, so go on from its answer."""
    return model.fit(model.fit(tol=1e-13).params, tol=1e-13, **options)


@pytest.mark.parametrize("solver", ["native", "auto"])
def test_summary_matches_statsmodels(solver):
    X, y = blobs(300)
    X, counts = X * [1, 100, 1, 1] + [0, 0, 500, 0], np.arange(300) % 3 + 1
    solution = dg.solve(dg.Logistic(X, y, sample_weight=counts), solver)
    peer = converged(glm(X, y, freq_weights=counts))
    expected = np.column_stack([peer.params, peer.bse, peer.tvalues, peer.pvalues, peer.conf_int()])
    assert_allclose(solution.summary(weights="counts").iloc[:, :6], expected, rtol=1e-7)
    assert_allclose(solution.covariance(weights="counts"), peer.cov_params(), rtol=1e-7)
    assert_allclose(
        [solution.log_likelihood, solution.deviance, solution.aic],
        [peer.llf, peer.deviance, peer.aic],
    )
    peer = converged(glm(X, y, var_weights=counts / 7), cov_type="HC0")
    fractional = dg.solve(dg.Logistic(X, y, sample_weight=counts / 7), solver)
    assert_allclose(fractional.summary().std_err, peer.bse, rtol=1e-7)
    assert_allclose(solution.covariance(weights="sampling"), peer.cov_params(), rtol=1e-7)


@pytest.mark.parametrize("blur", [0, 1e-13, 1e-3])
def test_the_meaning_of_whole_weights_is_not_guessed(blur):
    X, y = blobs(300)
    solution = dg.solve(dg.Logistic(X, y, sample_weight=np.arange(300) % 4 + blur))
    for robust in None, True, False:
        with pytest.raises(ValueError, match=r'weights="counts".*weights="sampling"'):
            solution.summary(robust)


def test_weights_of_zero_and_one_need_no_word():
    X, y = blobs(300)
    kept = np.arange(300) % 4 > 0
    table = dg.solve(dg.Logistic(X, y, sample_weight=1.0 * kept)).summary()
    assert_allclose(table.std_err, converged(glm(X[kept], y[kept])).bse, rtol=1e-7)


@pytest.mark.parametrize(("positive", "robust"), [(1, True), (3, None)])
def test_counts_with_class_weights_are_the_rows_written_out(positive, robust):
    X, y = blobs(100)
    y, counts, classes = y > 0, np.arange(100) % 4, {False: 1, True: positive}
    rows = np.repeat(np.arange(100), counts)
    model = glm(X[rows], y[rows], var_weights=np.where(y[rows], positive, 1))
    expected = converged(model, cov_type="HC0").bse
    grouped = dg.solve(dg.Logistic(X, y, sample_weight=counts, class_weight=classes))
    assert_allclose(grouped.summary(robust, weights="counts").std_err, expected, rtol=1e-7)
    written_out = dg.solve(dg.Logistic(X[rows], y[rows], class_weight=classes))
    assert_allclose(written_out.summary(robust).std_err, expected, rtol=1e-7)


@pytest.mark.parametrize("option", [{"robust": "cluster"}, {"robust": 0.5}, {"weights": "survey"}])
def test_unknown_options_are_refused(option):
    with pytest.raises(ValueError, match="Unknown"):
        dg.solve(dg.Logistic(*blobs())).summary(**option)


def test_the_table_says_what_it_holds():
    X, y = blobs()
    solution = dg.solve(dg.Logistic(X, np.where(y > 0, "ill", "<fit>")))
    table = solution.summary()
    assert isinstance(table, pd.DataFrame)
    for text in str(table), table.round(2)[["coef"]].to_string():
        assert text.startswith("Log-odds of 'ill' against '<fit>'. Standard errors: classical.\n")
    assert "&lt;fit&gt;" in table._repr_html_()
    assert "sandwich (HC0)" in str(solution.summary(robust=True))


@pytest.mark.parametrize("bounds", [None, (-50, 50)])
def test_a_huge_column_pins_no_other(bounds):
    X, y = blobs(300)
    expected = converged(glm(X, y)).bse[:4] / [1e6, 2e9, 1, 1]
    X = X * [1e6, 2e9, 1, 1] + [1.7e9, 0, 0, 0]
    table = dg.solve(dg.Logistic(X, y, bounds=bounds)).summary()
    assert (table.note == "").all()
    assert_allclose(table.std_err[:4], expected, rtol=1e-6)


def test_sandwich_of_nearly_collinear_columns():
    X, y = blobs(300)
    expected = converged(glm(X, y), cov_type="HC0").bse
    X[:, 1] = X[:, 0] + 1e-7 * X[:, 1]
    errors = dg.solve(dg.Logistic(X, y)).summary(robust=True).std_err
    assert_allclose(errors[1:], expected[1:] * [1e7, 1, 1, 1], rtol=1e-5)


@pytest.mark.parametrize("norm", [1, 2])
def test_a_binding_norm_budget_gives_no_p_values(norm):
    X, y = blobs(300)

    def table(budget):
        problem = dg.Logistic(X, y, constraints=lambda w, b: [cp.norm(w.all, norm) <= budget])
        return dg.solve(problem).summary()

    tight = table(0.5)
    assert tight.p_value.isna().all() and "budget" in tight.note["x0"]
    assert_allclose(table(100).std_err, converged(glm(X, y)).bse, rtol=1e-6)


def test_a_fit_that_is_only_within_tol_gives_no_errors():
    problem = dg.Logistic(*blobs(300))
    best = dg.solve(problem)
    verdict = judge(problem, Point(best.coef + 1e-4, best.intercept), 1e-6)
    assert verdict.certificate.proves(1e-6)
    inference = infer(problem, verdict)
    assert inference.classical is None and "not converged" in inference.notes[0]


def test_a_record_of_format_1_gives_the_errors_that_it_holds():
    old = Inference(-1.0, ("",), 1, np.array([1.0]), np.array([2.0]), robust=False)
    assert old.errors(None, None).standard == 1 and old.errors(True, "counts").standard == 2
    assert replace(old, robust=True).errors(None, None).standard == 2
    with pytest.raises(ValueError, match="Fit it again"):
        old.errors(None, "sampling")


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
        assert solution.summary(weights="counts").std_err[name] == pytest.approx(value, abs=1e-6)
    assert solution.deviance == pytest.approx(expected["deviance"], abs=1e-6)
