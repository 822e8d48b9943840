"""It behaves as a CVXPY solver does."""

import gc
import inspect
import subprocess
import sys
import weakref
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest

import dualgap as dg
from dualgap.cvxpy_bridge import backend
from dualgap.cvxpy_bridge.reader import Reader
from dualgap.solvers.solve import solve_quietly
from tests.cvxpy_bridge import models
from tests.cvxpy_bridge.models import N, X, apart, log_loss, shortfall, y

pytestmark = pytest.mark.filterwarnings("error:dualgap hands")


@pytest.fixture(autouse=True)
def registered():
    dg.register()


def ridge(strength=1.0):
    w, b = cp.Variable(4, name="w"), cp.Variable()
    return cp.Problem(cp.Minimize(cp.sum(log_loss(w, b)) + strength * cp.sum_squares(w)))


def test_solve_keeps_its_signature_and_leaves_cvxpy_alone():
    assert list(inspect.signature(dg.solve).parameters) == list(
        inspect.signature(solve_quietly).parameters
    )
    code = "import sys, dualgap; assert 'cvxpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_solve_fills_the_model_and_returns_the_certificate():
    problem = ridge()
    solution = dg.solve(problem)
    assert solution.certificate.proves(1e-6)
    assert problem.solver_stats.extra_stats is solution
    assert problem.solver_stats.num_iters == solution.iterations > 0
    assert problem.value == pytest.approx(2 * solution.objective, rel=1e-12)
    np.testing.assert_allclose(problem.var_dict["w"].value, solution.coef)


def test_an_infeasible_model_and_its_unbounded_dual():
    w, b, a = cp.Variable(4, value=np.ones(4)), cp.Variable(), cp.Variable(N, nonneg=True)
    primal = cp.Problem(cp.Maximize(-cp.sum_squares(w)), [shortfall(w, b) <= 0])
    gain = cp.sum(a) - cp.sum_squares(X.T @ cp.multiply(y, a))
    dual = cp.Problem(cp.Maximize(gain), [y @ a == 0])
    clash = cp.Problem(cp.Minimize(cp.sum(log_loss(w, b))), [w >= 1, cp.sum(w) <= 0])
    values = [problem.solve(method="dualgap") for problem in (primal, dual, clash)]
    assert values == [-np.inf, np.inf, np.inf]
    assert [p.status for p in (primal, dual, clash)] == ["infeasible", "unbounded", "infeasible"]
    assert w.value is None
    with pytest.raises(dg.InfeasibleError):
        dg.solve(primal)


def test_a_likelihood_with_no_maximum_is_not_called_optimal():
    w = cp.Variable(4)
    problem = cp.Problem(cp.Minimize(cp.sum(cp.logistic(-cp.multiply(y, apart @ w)))))
    with pytest.warns(dg.SolveWarning, match="separated"):
        assert problem.solve(method="dualgap") < 1e-5
    assert problem.status == "optimal_inaccurate"


@pytest.mark.parametrize("limit", [{"time_limit": 1e-9}, {"max_iter": 1}])
def test_a_limit_is_a_user_limit(limit):
    problem = ridge()
    with pytest.warns(dg.SolveWarning, match="limit"):
        problem.solve(method="dualgap", **limit)
    assert problem.status == "user_limit"
    assert problem.value > ridge().solve()


def test_cvxpy_gets_its_options_and_the_time_limit():
    problem = models.unknown_penalty()
    with pytest.warns(UserWarning, match="dualgap hands|inaccurate"):
        problem.solve(method="dualgap", time_limit=1e-9)
    assert problem.status == "user_limit"
    with pytest.warns(UserWarning, match="dualgap hands"):
        problem.solve(method="dualgap", solver="SCS")
    assert problem.solver_stats.solver_name == "SCS"


def test_verbose_shows_the_certificate(capsys):
    ridge().solve(method="dualgap")
    assert not capsys.readouterr().out
    ridge().solve(method="dualgap", verbose=True)
    assert "lower bound" in capsys.readouterr().out


def test_a_sweep_reuses_the_reading_and_the_last_solution(monkeypatch):
    strength = cp.Parameter(nonneg=True, value=1.0)
    problem = ridge(strength)
    problem.solve(method="dualgap")
    for strength.value in (2.0, 0.0, 0.5):
        with monkeypatch.context() as patch:
            patch.delattr(Reader, "_product")
            value = problem.solve(method="dualgap")
        assert problem.solver_stats.extra_stats.route[0] == "warm-start"
        assert value == pytest.approx(ridge(strength.value).solve(), rel=1e-7)
    problem.solve(method="dualgap", warm_start=False)
    assert "warm-start" not in problem.solver_stats.extra_stats.route


def test_every_kind_of_parameter_is_read_at_each_solve():
    data, labels = cp.Parameter(X.shape), cp.Parameter(N)
    knee, limit = cp.Parameter(nonneg=True), cp.Parameter(nonneg=True)
    w = cp.Variable(4, bounds=[-limit, limit])
    problem = cp.Problem(cp.Minimize(cp.sum(cp.huber(data @ w - labels, knee))))
    with pytest.raises(cp.error.ParameterError):
        problem.solve(method="dualgap")
    for values in ((X, y, 0.5, 0.2), (X, y, 0.1, 0.2), (apart, models.target, 1.0, 0.3)):
        data.value, labels.value, knee.value, limit.value = values
        value = problem.solve(method="dualgap")
        assert value == pytest.approx(problem.solve(solver="CLARABEL"), rel=1e-6)


def test_a_solved_problem_can_be_freed():
    problem = ridge()
    problem.solve(method="dualgap")
    gone = weakref.ref(problem)
    del problem
    gc.collect()
    assert gone() is None


def test_a_misreading_is_caught_by_the_users_own_expressions(monkeypatch):
    read = backend.recognise

    def with_another_C(problem):
        match = read(problem)
        return replace(match, problem=match.problem.with_C(1.0001 * match.problem.C))

    def unconstrained(problem):
        match = read(problem)
        return replace(match, problem=match.problem.unconstrained())

    for misread, shown in ((with_another_C, "certificate is for"), (unconstrained, "breaks")):
        monkeypatch.setattr(backend, "recognise", misread)
        problem = models.ridge_about_a_prior()
        with pytest.warns(UserWarning, match=shown):
            problem.solve(method="dualgap")
        assert problem.solver_stats.solver_name == "CLARABEL"


def test_what_is_not_certified_is_handed_on():
    problem = ridge()
    with pytest.warns(UserWarning, match="not certified"):
        problem.solve(method="dualgap", tol=1e-17)
    assert (problem.status, problem.solver_stats.solver_name) == ("optimal", "CLARABEL")


def test_a_concave_term_gets_cvxpys_own_error():
    with pytest.warns(UserWarning, match="wrong sign"), pytest.raises(cp.error.DCPError):
        ridge(-1.0).solve(method="dualgap")
