import re

import cvxpy as cp
import numpy as np
import pytest

import dualgap as dg
from dualgap.cli import main
from dualgap.problems.programs.terms import Program
from tests.samples import SIX_X, SIX_Y, blobs, each_formulation, example


@each_formulation
def test_default_routes_agree(kind):
    comparison = dg.compare(example(kind, 50))
    frame = comparison.to_frame()
    assert comparison.agree
    assert [name.split()[0] for name in frame.index] == ["primal", "dual", "native", "gd"]
    assert frame.decision_difference.iloc[:3].max() < 1e-2
    assert frame.verdict["gd"] == "confirms"


def test_reports_a_wrong_solver():
    def wrong(problem):
        return dg.solve(dg.SoftMarginSVM(problem.data.X, problem.data.y, C=0.1))

    comparison = dg.compare(example("soft"), ["native", "osqp:dual", wrong])
    assert not comparison.agree
    assert comparison.solutions["wrong"].status == "inaccurate"
    assert list(comparison.to_frame().verdict == "DISAGREES") == [False, False, True]


def test_polish_does_not_hide_a_wrongly_declared_program():
    class Misdeclared(dg.SoftMarginSVM):
        def dual_program(self):
            return dg.SoftMarginSVM(self.data.X, self.data.y, C=self.C / 2).dual_program()

    comparison = dg.compare(Misdeclared(*blobs()), ["native", "clarabel:dual"])
    assert all(solution.status == "optimal" for solution in comparison.solutions.values())
    assert not comparison.agree
    assert "reported an objective" in str(comparison)


def test_baselines_do_not_make_agreement():
    comparison = dg.compare(
        example("soft"), {"own": "native", "short": {"solver": "gd", "max_iter": 2}}
    )
    assert not comparison.agree
    assert comparison.to_frame().verdict["short"].startswith("not converged")


def test_separated_routes_agree():
    assert dg.compare(dg.Logistic(SIX_X, SIX_Y), ["clarabel", "clarabel:dual", "native"]).agree


def test_explains_what_is_not_unique():
    routes = ["clarabel", "highs:dual", "native"]
    assert "every b in [-1.13, 0.42]" in str(
        dg.compare(dg.SoftMarginSVM(SIX_X, SIX_Y, C=0.01), routes)
    )
    twice = dg.HardMarginSVM(np.tile(SIX_X, (2, 1)), np.tile(SIX_Y, (2, 1)))
    assert "α is not unique" in str(dg.compare(twice, routes))


def test_costly_routes_are_skipped_with_a_reason():
    comparison = dg.compare(example("logistic", 50_000))
    assert comparison.to_frame().status["primal (clarabel)"] == "skipped"
    assert "50,000 rows" in comparison.skipped["dual (clarabel)"]
    assert comparison.agree and "The routes agree on the sample." in str(comparison)
    assert [row.verdict for row in comparison.sample.rows].count("agrees") == 2


def test_notebook_tables_escape_names():
    import pandas as pd

    X, y = blobs(d=2)
    problem = dg.SoftMarginSVM(pd.DataFrame(X, columns=["<b>", "&"]), np.where(y > 0, "<i>", "no"))
    for shown in (dg.solve(problem), dg.compare(problem, {"<b>": "native", "<i>": "osqp"})):
        page = shown._repr_html_()
        assert "&lt;b&gt;" in page and "&lt;i&gt;" in page and "<b>" not in page


def test_command_compares_the_four_formulations(capsys):
    assert main(["compare"]) == 0
    output = capsys.readouterr().out
    assert output.count("The routes agree.") == output.count("confirms") == 4


def test_command_fails_when_routes_disagree(monkeypatch, capsys):
    honest = dg.compare
    monkeypatch.setattr(
        dg,
        "compare",
        lambda p, _: honest(
            p,
            ["native", lambda p: (np.ones(13) if p.space.explicit else None, 5.0, p.data.weights)],
        ),
    )
    assert main(["compare"]) == 1
    assert "DO NOT agree" in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore::dualgap.SolveWarning")
@each_formulation
@pytest.mark.parametrize("solver", ["gd", "sgd", "accelerated"])
def test_baselines_approach_the_optimum_unaided(kind, solver):
    problem = example(kind, 40)
    solution = dg.solve(problem, solver, tol=1e-3, max_iter=3000)
    assert solution.route == (solver,)
    assert solution.objective == pytest.approx(dg.solve(problem).objective, rel=2e-2)
    assert len(solution.history) == solution.iterations
    assert solution.history.min() == pytest.approx(solution.objective, rel=2e-3)


def test_a_diverging_baseline_says_so():
    with pytest.warns(dg.SolveWarning, match="lower learning_rate"):
        dg.solve(example("logistic"), "gd", learning_rate=1e6)


class HalvedBox(dg.SoftMarginSVM):
    def dual_program(self):
        program, read = super().dual_program()
        halved = program.var_dict["alpha"] <= self.cost / 2
        return Program(cp.Problem(program.objective, [*program.constraints, halved]), read)


@pytest.mark.parametrize("n", [500, 60_000])
def test_a_wrong_dual_is_caught_by_default(n):
    routes = None if n < 1000 else ["native", "clarabel:dual"]
    comparison = dg.compare(HalvedBox(*blobs(n, 10)), routes)
    assert comparison.disagree and not comparison.agree


def test_a_polished_answer_does_not_confirm_its_program():
    short = {"solver": "osqp", "form": "dual", "eps_abs": 1e-14, "eps_rel": 1e-14, "alpha": 0.01}
    comparison = dg.compare(example("soft"), {"native": "native", "short": short})
    assert comparison.solutions["short"].status == "optimal"
    assert comparison.to_frame().verdict["short"] == "unchecked"
    assert not comparison.agree and not comparison.disagree and "stopped short" in str(comparison)


@pytest.mark.parametrize("seed", range(6))
def test_the_tolerance_on_constraints_raises_no_alarm(seed):
    problem = dg.SoftMarginSVM(*blobs(150, 4, seed), constraints=lambda w, b: [cp.norm(w) <= 0.5])
    assert dg.compare(problem).agree


def test_a_wrong_program_is_caught_on_a_sample():
    class Misdeclared(dg.Logistic):
        def dual_program(self):
            return dg.Logistic.dual_program(self.with_C(self.C / 2))

    assert dg.compare(Misdeclared(*blobs(50_000), C=1)).disagree


def test_every_column_is_defined_and_the_effort_is_shown():
    comparison = dg.compare(example("soft", 20_000), ["clarabel", "native"])
    headers = [line for line in str(comparison).splitlines() if line.startswith("  route")]
    columns = {name for line in headers for name in re.split(r"  +", line.strip())}
    defined = {re.split(r"  +", line)[0] for line in comparison.legend.splitlines()}
    assert columns - {"route", "status"} == defined
    screened, native = comparison.rows
    assert screened.rows < 5000 < native.rows and 0 < screened.compile_seconds < screened.seconds
    assert native.dual <= native.objective and native.compile_seconds is None


@pytest.mark.parametrize("solver", ["native", "clarabel", "accelerated"])
def test_a_trace_holds_bounds_that_close(solver):
    problem = example("logistic")
    solution = dg.solve(problem, solver, trace=True)
    trace, optimum = solution.trace, dg.solve(problem, tol=1e-12).objective
    assert len(trace.iterations) > 2 and trace.iterations[-1] == solution.iterations
    assert (trace.dual <= optimum + 1e-9).all() and (trace.primal >= optimum - 1e-9).all()
    gaps = trace.primal - trace.dual
    assert gaps[0] > 1e3 * gaps[-1] and dg.solve(problem, solver).trace is None
