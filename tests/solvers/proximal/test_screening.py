import numpy as np
import pytest
import scipy.sparse as sp

import dualgap as dg
from dualgap.solvers.core.run import Run
from dualgap.solvers.proximal import columns, path, working_sets
from dualgap.solvers.proximal.hessian import Hessian
from dualgap.solvers.proximal.losses import smooth_loss
from dualgap.solvers.proximal.solver import started
from tests.problems.penalties.textbook import PENALTIES, make, penalty_of, sample

pytestmark = pytest.mark.filterwarnings("ignore:divide by zero")  # a solve silences these itself


def iterate_of(problem, start=None):
    return started(Run(problem, 1e-6), smooth_loss(problem), start)


@pytest.mark.parametrize("name", PENALTIES)
@pytest.mark.parametrize("loss", ["logistic", "squares"])
def test_the_gap_safe_rule_discards_more_as_the_gap_closes_and_never_the_support(loss, name):
    problem = make(loss, *sample(loss, n=45, d=200), penalty=penalty_of(name, 200)[0])
    best, discarded = dg.solve(problem, "proximal-newton", tol=1e-12), []
    for share in (0.5, 0.97, 0.9999):
        iterate = iterate_of(problem, problem.read_point(share * best.coef, best.intercept, None))
        iterate.beta = problem.signed(best.alpha)[None]
        v = iterate.all.flat(iterate.store.image(iterate.beta))
        zero = working_sets._surely_zero(iterate, problem, v, iterate.all.saturation(v))[:-1]
        assert not best.coef[zero].any()
        discarded.append(zero.sum())
    assert discarded[0] < discarded[1] < discarded[2] > 170


@pytest.mark.parametrize("loss", ["logistic", "multinomial"])
@pytest.mark.parametrize("kind", [np.asarray, sp.csr_array])
def test_the_gram_matrix_is_the_derivative_of_the_gradient(loss, kind):
    X, y = sample(loss)
    iterate = iterate_of(make(loss, kind(X), y, penalty=dg.L1()))
    m, random = len(iterate.all), np.random.default_rng(0)
    iterate.move_to(random.normal(size=m) / 3, iterate.loss)
    design, p = iterate.store.design(iterate.all), random.normal(size=m)
    if kind is np.asarray:  # in two parts
        hessian = Hessian(iterate.store.design(iterate.all[: m - 4]), iterate.terms, True, True)
        hessian.extend(design)
    else:
        hessian = Hessian(design, iterate.terms, True, True)
    change = 1e-6 * design.times(p, iterate.shape)
    fall = iterate.loss(iterate.scores - change).beta - iterate.loss(iterate.scores + change).beta
    assert hessian.gram[:m, :m] @ p == pytest.approx(design.transposed_times(fall) / 2e-6, abs=1e-6)


def test_rounded_columns_give_a_close_overestimate(monkeypatch):
    monkeypatch.setattr(columns, "WORTH_ROUNDING", 0)
    store = iterate_of(make("logistic", *sample("logistic", 203, 300), penalty=dg.L1())).store
    beta = np.random.default_rng(1).normal(size=(1, 203))
    exact, estimate = np.abs(store.image(beta)), np.abs(store.overestimate(beta))
    assert (estimate > exact).mean() > 0.98
    assert np.abs(estimate - exact).max() < 0.05 * exact.max()


@pytest.mark.parametrize("kind", [np.asarray, np.float32, np.asfortranarray, sp.csr_array])
def test_a_wide_path_is_certified_without_second_attempts(kind, monkeypatch):
    """It is large enough for float32 Gram matrices, and is screened as a larger one would be."""
    monkeypatch.setattr(columns, "WORTH_ROUNDING", 0)
    monkeypatch.setattr(path, "WORTH_ROUNDING", 0)
    monkeypatch.setattr(path, "certify", lambda *_: pytest.fail("A fit had to be made again."))
    X, y = sample("logistic", 300, 900)
    solutions = dg.path(dg.Logistic(kind(X), y, penalty=dg.L1()), np.geomspace(0.01, 1, 40))
    assert {solution.status for solution in solutions} == {"optimal"}
    assert sum(solution.iterations for solution in solutions) < 110


def test_a_path_mends_the_fits_whose_columns_it_missed(monkeypatch):
    monkeypatch.setattr(path._Path, "_missed_any", lambda *_: False)
    problem = make("logistic", *sample("logistic", 60, 200), penalty=dg.L1())
    solutions = dg.path(problem, np.geomspace(0.02, 1, 12))
    assert {(each.status, each.route) for each in solutions} == {("optimal", ("proximal-newton",))}


def test_dask_is_gathered_or_refused_with_the_alternative(monkeypatch):
    da = pytest.importorskip("dask.array")
    X, y = sample("logistic")
    problem = dg.Logistic(da.from_array(X, chunks=(25, 9)), y, penalty=dg.L1())
    expected = dg.solve(dg.Logistic(X, y, penalty=dg.L1())).objective
    assert dg.solve(problem).objective == pytest.approx(expected, rel=1e-6)
    monkeypatch.setattr("dualgap.problems.data.dask_rows.MOST_GATHERED_BYTES", 100)
    with pytest.raises(ValueError, match=r"sparse penalty.*X\.compute\(\)"):
        dg.solve(problem)
