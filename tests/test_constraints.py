"""Constraints with their prices, and standard errors."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import dualgap as dg

from .samples import FORMULATIONS, SIX_X, SIX_Y, blobs, needs_shared, separable
from .test_real_data import fit_published, published

LINEAR = ["logistic", "unpenalised", "soft", "hard"]


def with_slack_variables(w, b, t):
    size = cp.Variable(4)
    return [cp.sum(size) <= 1.2 + t, w.all <= size, -w.all <= size]


# The first of each binds, and `t` relaxes it. The hard margin's data needs a larger w.
RULES = {
    "linear": lambda w, b, t: [w["a"] - w["b"] <= -0.3 + t, w[2] >= -9, w["d"] == w["c"]],
    "intercept": lambda w, b, t: [b <= -1.5 + t, w[1:3] <= 50],
    "l1": lambda w, b, t: [cp.norm1(w[["a", "b"]] - 6) <= 1.5 + t],
    "ball": lambda w, b, t: [cp.norm(w[:2] - np.array([3, 5])) <= 1 + t],
    "exp": lambda w, b, t: [cp.log_sum_exp(2 - w.all) <= -1 + t],
    "variables": with_slack_variables,
}


def constrained(kind, rule, t=0.0, n=100):
    make, sample = FORMULATIONS[kind]
    X, y = sample(n)
    return make(
        pd.DataFrame(X, columns=list("abcd")), y, constraints=lambda w, b: RULES[rule](w, b, t)
    )


CASES = [(kind, rule) for kind in LINEAR for rule in RULES if (kind, rule) != ("hard", "variables")]


@pytest.mark.parametrize(("kind", "rule"), CASES)
@pytest.mark.parametrize("solver", ["native", "auto"])
def test_optimum_and_prices(kind, rule, solver):
    problem = constrained(kind, rule)
    solution = dg.solve(problem, solver)
    assert solution.objective == pytest.approx(problem.to_cvxpy().solve("CLARABEL"), rel=2e-6)
    above, below = (constrained(kind, rule, t).to_cvxpy().solve("CLARABEL") for t in (1e-3, -1e-3))
    assert solution.prices[0] == pytest.approx((below - above) / 2e-3, rel=2e-2)
    assert 0 in solution.binding and "binds" in str(solution)
    assert dg.certify(problem, solution.coef, solution.intercept, solution.alpha).gap < 1e-5


@pytest.mark.parametrize("kind", LINEAR)
@pytest.mark.parametrize("rule", ["linear", "l1"])
def test_many_rows(kind, rule):
    problem = constrained(kind, rule, n=6000)
    expected = problem.to_cvxpy().solve("CLARABEL")
    assert dg.solve(problem).objective == pytest.approx(expected, rel=2e-6)
    assert dg.solve(problem, "clarabel").objective == pytest.approx(expected, rel=2e-6)


@pytest.mark.parametrize("make", [dg.Logistic, dg.SoftMarginSVM])
@pytest.mark.parametrize("solver", ["native", "clarabel"])
def test_constraints_are_in_the_callers_units(make, solver):
    X, y = blobs(200, 2)
    plain = dg.solve(make(X, y, C=1, constraints=lambda w, b: [b >= 0, w[0] <= 0.1]))
    moved = make(
        X + np.array([1e4, 0]), y, C=1, constraints=lambda w, b: [b + 1e4 * w[0] >= 0, w[0] <= 0.1]
    )
    assert dg.solve(moved, solver).objective == pytest.approx(plain.objective, rel=2e-6)


def test_the_certificate_rejects_a_model_that_breaks_a_constraint():
    X, y = blobs()
    X[:, 0] *= 1e9  # so the offending coefficient is far below any absolute tolerance
    free = dg.solve(dg.Logistic(X, y, C=1))
    proof = dg.certify(dg.Logistic(X, y, C=1, bounds=(None, {0: 0})), free.coef, free.intercept)
    assert proof.gap == np.inf and proof.primal_residual > 0.01


@pytest.mark.parametrize("kind", ["logistic", "soft"])
def test_bounds_and_projected_descent(kind):
    make, sample = FORMULATIONS[kind]
    comparison = dg.compare(make(*sample(), bounds=([0, 0, 1, None], 1.2)))
    assert comparison.agree and comparison.to_frame().verdict["gd"] == "confirms"
    assert all(s.coef[2] >= 1 - 1e-8 for s in comparison.solutions.values())


def test_a_conflict_is_named():
    def rules(w, b):
        return {"idle": w[2] <= 1, "low": w[0] + w[1] <= 0, "first": w[0] >= 1, "second": w[1] >= 0}

    with pytest.raises(dg.InfeasibleError, match="constraints 'low', 'first', 'second' contradict"):
        dg.solve(dg.Logistic(*blobs(), constraints=rules))
    with pytest.raises(dg.InfeasibleError, match="'upper bounds' leave no hyperplane"):
        dg.solve(dg.HardMarginSVM(*separable(), bounds=(None, 0.1)), "native")


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (lambda w, b: {"far": cp.norm(w.all) >= 1}, "'far' is not convex"),
        (lambda w, b: {"truth": True}, "'truth' is True"),
        (lambda w, b: [w["agee"] <= 0], "Did you mean 'age'"),
        ([], "must be a function"),
    ],
)
def test_bad_constraints(rules, message):
    with pytest.raises((ValueError, TypeError), match=message):
        dg.Logistic(pd.DataFrame(SIX_X, columns=["age", "pay"]), SIX_Y, constraints=rules)


@pytest.mark.parametrize("solver", ["native", "auto"])
def test_constraints_may_or_may_not_stop_separation(solver):
    assert dg.solve(dg.Logistic(SIX_X, SIX_Y, bounds=(-2, 2)), solver).coef[0] == pytest.approx(2)
    with pytest.warns(dg.SolveWarning, match="separated"):
        assert dg.solve(dg.Logistic(SIX_X, SIX_Y, bounds=(0, None)), solver).status == "separated"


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
