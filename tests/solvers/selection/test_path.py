"""The default grid, against closed forms and against the fits on either side of its start."""

import time

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import dualgap as dg
from dualgap.solvers.core import progress
from dualgap.solvers.selection import grid
from dualgap.solvers.selection.grid import default_grid
from tests.samples import blobs

X, Y = blobs(60, 5)
NUMBERS = X @ [1, -2, 0, 0, 0.5] + np.sin(np.arange(60))
THREE = np.digitize(NUMBERS, [-1, 1])
EXTRAS = {"offset": np.cos(np.arange(60)), "sample_weight": 1 + np.arange(60) % 4}
FREE = dg.L1([0, 1, 2, 1, 0])
SPARSE = {
    "logistic": lambda: dg.Logistic(X, Y, penalty=dg.L1()),
    "free columns and offset": lambda: dg.Logistic(X + 1e4, Y, penalty=FREE, **EXTRAS),
    "no intercept": lambda: dg.Logistic(sp.csr_array(X), Y, penalty=FREE, fit_intercept=False),
    "net": lambda: dg.LeastSquares(X, NUMBERS, penalty=dg.ElasticNet(0.3), **EXTRAS),
    "groups": lambda: dg.Multinomial(X, THREE, penalty=dg.GroupLasso([0, 0, 1, 2, 2])),
    "squared hinge": lambda: dg.SoftMarginSVM(X, Y, penalty=dg.L1(), loss="squared_hinge"),
    "hinge": lambda: dg.SoftMarginSVM(X, Y, penalty=dg.L1(), **EXTRAS),
    "regression": lambda: dg.RegressionSVM(X, NUMBERS, penalty=dg.L1()),
    "norm": lambda: dg.SoftMarginSVM(X, Y, norm="unsquared", **EXTRAS),
}


@pytest.mark.parametrize("name", SPARSE)
def test_the_grid_starts_just_where_the_model_is_empty(name, monkeypatch):
    monkeypatch.setattr(grid, "_SPARSE_VALUES", 2)
    monkeypatch.setattr(grid, "_TALL_RANGE", 1.05)
    problem = SPARSE[name]()
    penalised = slice(None) if problem.penalty.free is None else ~problem.penalty.free
    empty, entered = dg.path(problem)
    assert not empty.coef.T[penalised].any() and entered.coef.T[penalised].any()


def test_the_lasso_grid_is_glmnets():
    strongest = np.abs(X.T @ ((Y > 0) - np.mean(Y > 0))).max()
    solutions = dg.path(dg.Logistic(X, Y, penalty=dg.L1()))
    Cs = [solution.recipe["settings"]["C"] for solution in solutions]
    assert_allclose(Cs, np.geomspace(1, 1000, 50) / strongest, rtol=1e-5)
    assert not solutions[0].coef.any() and solutions[-1].coef.all()
    wide = default_grid(dg.Logistic(*blobs(10, 30), penalty=dg.L1()))
    assert wide[-1] / wide[0] == pytest.approx(100)


def test_a_hinge_whose_rows_tie_at_the_margin_starts_empty():
    problem = dg.SoftMarginSVM(X, Y, penalty=dg.L1())
    Cs = default_grid(problem)
    first, last = dg.path(problem, [Cs[0], Cs[-1]])
    assert not first.coef.any() and last.coef.any()


def test_a_ridge_grid_follows_the_units_and_spans_the_fits():
    Cs = np.array(default_grid(dg.Logistic(X, Y)))
    assert_allclose(default_grid(dg.Logistic(1000 * X + 7, Y)), Cs / 1e6)
    first, last = dg.path(dg.Logistic(X, Y), Cs[[0, -1]])
    unpenalised = dg.solve(dg.Logistic(X, Y)).coef
    assert np.linalg.norm(first.coef) < 0.1 * np.linalg.norm(unpenalised)
    assert_allclose(last.coef, unpenalised, rtol=0.02)
    small, large = (default_grid(dg.RegressionSVM(X, k * NUMBERS, epsilon=k)) for k in (1, 64))
    assert_allclose(large, 64 * np.array(small))


def test_columns_that_say_nothing_still_give_a_grid():
    Cs = default_grid(dg.Logistic(np.ones((60, 2)), Y, penalty=dg.L1()))
    assert np.isfinite(Cs).all() and min(Cs) > 0


def test_a_kernel_paths_seconds_include_the_solve(monkeypatch):
    from dualgap.solvers.smo.search import Search

    descend = Search.descend

    def slowly(*arguments, **options):
        time.sleep(0.02)
        return descend(*arguments, **options)

    monkeypatch.setattr(Search, "descend", slowly)
    solutions = dg.path(dg.KernelSVM(*blobs(700, 5)), [0.1, 1, 3])
    assert min(solution.seconds for solution in solutions) >= 0.02


@pytest.mark.parametrize("make", [dg.KernelSVM, dg.Logistic])
def test_a_slow_path_has_one_bar_and_closes_it(make, bars, monkeypatch):
    monkeypatch.setattr(progress.Progress, "_worth_showing", lambda self: True)
    dg.path(make(X, Y), [0.01, 0.1, 1, 10, 100])
    [bar] = bars
    assert bar.closed and bar.shares == sorted(bar.shares) and bar.shares[-1] == pytest.approx(1)


def test_a_time_limit_holds_for_the_whole_path():
    with pytest.warns(dg.SolveWarning, match="time_limit: at C=0.1 and 2 more") as caught:
        solutions = dg.path(dg.Logistic(X, Y), [10, 1, 0.1], time_limit=1e-9)
    assert len(caught) == 1 and caught[0].filename == __file__
    assert [(fit.status, fit.iterations) for fit in solutions] == [("time_limit", 0)] * 3


def test_a_count_is_not_taken_for_a_value():
    with pytest.raises(TypeError, match="list of values"):
        dg.path(dg.Logistic(X, Y), 10)


def test_a_sparse_path_is_drawn_with_its_counts_and_no_unused_column():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    problem = dg.LeastSquares(X, NUMBERS, penalty=dg.L1())
    first = default_grid(problem)[0]
    ax = dg.plot.path(dg.path(problem, [first, 1.2 * first]))
    assert [line.get_label() for line in ax.lines] == ["x1"]
    assert [label.get_text() for label in ax.child_axes[0].get_xticklabels()] == ["0", "1"]
    pyplot.close(ax.figure)
