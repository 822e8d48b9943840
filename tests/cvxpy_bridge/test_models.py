"""Each model gets Clarabel's answer, or is handed on."""

import cvxpy as cp
import numpy as np
import pytest

import dualgap as dg
from tests.cvxpy_bridge import models, rewriting
from tests.cvxpy_bridge.models import DECLINED, RECOGNISED, X, apart, target, weights, y

pytestmark = pytest.mark.filterwarnings("error:dualgap hands")
TIGHT = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), 1e-10)


def answer(problem):
    duals = [dual.value for rule in problem.constraints for dual in rule.dual_variables]
    return [variable.value for variable in problem.variables()] + duals


def assert_agrees_with_clarabel(problem):
    dg.register()
    value = problem.solve(method="dualgap")
    assert (problem.status, problem.solver_stats.solver_name) == ("optimal", "DUALGAP")
    ours = answer(problem)
    assert value == pytest.approx(problem.solve(solver="CLARABEL", **TIGHT), rel=2e-7)
    for mine, theirs in zip(ours, answer(problem), strict=True):
        assert np.shape(mine) == np.shape(theirs)
        np.testing.assert_allclose(mine, theirs, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("name", RECOGNISED)
def test_variables_and_duals_are_clarabels(name):
    build, kind = RECOGNISED[name]
    assert type(dg.from_cvxpy(build())).__name__ == kind
    assert_agrees_with_clarabel(build())


@pytest.mark.parametrize("name", DECLINED)
def test_what_is_not_recognised_is_shown_and_handed_on(name):
    build, shown = DECLINED[name]
    for function in (dg.from_cvxpy, dg.solve):
        with pytest.raises(ValueError, match=shown):
            function(build())
    dg.register()
    with pytest.warns(UserWarning, match=shown) as caught:
        value = build().solve(method="dualgap")
    assert [w.filename for w in caught if "dualgap hands" in str(w.message)] == [__file__]
    assert value == pytest.approx(build().solve())


OWN = {
    "logistic": lambda: dg.Logistic(X, y, C=0.5, sample_weight=weights, offset=target / 3),
    "soft": lambda: dg.SoftMarginSVM(X, y, C=2.0, sample_weight=weights),
    "weighted ridge": lambda: dg.SoftMarginSVM(X, y, penalty=dg.L2([1, 2, 3, 4])),
    "squared": lambda: dg.SoftMarginSVM(X, y, loss="squared_hinge", fit_intercept=False),
    "hard": lambda: dg.HardMarginSVM(apart, y),
    "kernel": lambda: dg.KernelSVM(X, y),
    "ridge": lambda: dg.LeastSquares(X, target, C=1.0),
    "novelty": lambda: dg.NoveltySVM(X, nu=0.33),
}
PRIMAL_ONLY = {
    "svr": lambda: dg.RegressionSVM(X, target),
    "lasso": lambda: dg.Logistic(X, y, penalty=dg.L1([1, 2, 0, 1])),
    "net": lambda: dg.LeastSquares(X, target, penalty=dg.ElasticNet(0.5)),
    "groups": lambda: dg.Logistic(X, y, penalty=dg.GroupLasso([0, 0, 1, 1])),
    "softmax": lambda: dg.Multinomial(X, models.Y.argmax(axis=1), C=1.0),
    "bounded": lambda: dg.SoftMarginSVM(X, y, bounds=(-0.5, 0.5)),
    "bounded lasso": lambda: dg.Logistic(X, y, penalty=dg.L1(), bounds=(-0.5, 0.5)),
}


@pytest.mark.parametrize(
    ("name", "form"), [(name, "primal") for name in OWN | PRIMAL_ONLY] + [(n, "dual") for n in OWN]
)
def test_our_own_programs_come_back(name, form):
    problem = (OWN | PRIMAL_ONLY)[name]()
    program = problem.to_cvxpy(form)
    assert dg.solve(program).status == "optimal"
    assert program.value == pytest.approx(dg.solve(problem).objective, rel=2e-6)
    assert rewriting.stationarity(program) < 1e-2 * abs(program.value)


def test_our_own_program_can_be_extended():
    program = dg.Logistic(X, y, C=1.0).to_cvxpy()
    extra = cp.norm1(program.var_dict["w"]) <= 1
    assert_agrees_with_clarabel(cp.Problem(program.objective, [*program.constraints, extra]))


def test_the_users_matrix_and_labels_are_kept():
    w, b = cp.Variable(4), cp.Variable()
    features = cp.Constant(X)
    loss = cp.mean(cp.pos(1 - cp.multiply(y, features @ w + b)))
    ours = dg.from_cvxpy(cp.Problem(cp.Minimize(loss + 0.05 * cp.sum_squares(w))))
    assert np.shares_memory(ours.data.X, features.value)
    assert np.array_equal(ours.data.y, y)
    assert ours.recipe()["settings"] == {"C": pytest.approx(1 / 6), "fit_intercept": True}


def test_a_slack_may_be_charged_through_pos():
    w, b, xi = cp.Variable(4), cp.Variable(), cp.Variable(len(y))
    cost = cp.sum_squares(w) + cp.sum(cp.pos(xi))
    problem = cp.Problem(cp.Minimize(cost), [models.shortfall(w, b) <= xi])
    assert isinstance(dg.from_cvxpy(problem), dg.SoftMarginSVM)
    dg.solve(problem)
    assert problem.value == pytest.approx(problem.solve(solver="CLARABEL"), rel=2e-6)


def test_random_rewritings_get_no_wrong_value():
    outcomes = [rewriting.outcome(seed, duals=seed % 10 < 2) for seed in range(80)]
    assert set(outcomes[::2]) == {"equivalent, solved"}
    assert outcomes.count("changed, solved") > 25
