"""Offsets and penalty weights, against statsmodels and changes of variable."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import dualgap as dg
from tests.samples import blobs

X, y = blobs(600)
OFFSET = np.cos(np.arange(600)) + 0.3
TARGET = X @ [1, -2, 0, 1] + OFFSET + np.sin(np.arange(600) ** 2)
LINEAR = {
    "logistic": lambda X, **k: dg.Logistic(X, y, 0.05, **k),
    "hinge": lambda X, **k: dg.SoftMarginSVM(X, y, 0.05, **k),
    "squared hinge": lambda X, **k: dg.SoftMarginSVM(X, y, 0.05, loss="squared_hinge", **k),
    "ridge": lambda X, **k: dg.LeastSquares(X, TARGET, 0.05, **k),
    "tube": lambda X, **k: dg.RegressionSVM(X, TARGET, 0.05, **k),
}


@pytest.mark.parametrize("solver", ["native", "clarabel"])
def test_an_offset_matches_statsmodels(solver):
    design = sm.add_constant(X, prepend=False)
    peer = sm.GLM(y > 0, design, sm.families.Binomial(), offset=OFFSET).fit(tol=1e-14)
    solution = dg.solve(dg.Logistic(X, y, offset=OFFSET), solver)
    assert_allclose(solution.summary().coef, peer.params, rtol=1e-7)
    assert_allclose(solution.summary().std_err, peer.bse, rtol=1e-6)
    assert solution.log_likelihood == pytest.approx(peer.llf)
    assert_allclose(solution.predict_proba(X, offset=OFFSET)[:, 1], peer.fittedvalues, atol=1e-8)


@pytest.mark.parametrize("kind", LINEAR)
@pytest.mark.parametrize("route", [("native",), ("clarabel", "primal"), ("clarabel", "dual")])
def test_weights_are_a_rescaling_of_the_columns(kind, route):
    weights, make = np.array([4, 0.25, 1, 9]), LINEAR[kind]
    weighted = dg.solve(make(X, penalty=dg.L2(weights), offset=OFFSET), *route, tol=1e-8)
    plain = dg.solve(make(X / np.sqrt(weights), offset=OFFSET), "native", tol=1e-8)
    assert_allclose(weighted.coef * np.sqrt(weights), plain.coef, atol=1e-3)
    assert weighted.certificate.rigorous


@pytest.mark.parametrize("kind", LINEAR)
def test_a_free_column_of_ones_is_the_intercept(kind):
    frame = pd.DataFrame(X, columns=list("abcd")).assign(one=1.0)
    make = LINEAR[kind]
    free = dg.solve(make(frame, penalty=dg.L2({"one": 0}), fit_intercept=False))
    assert free.objective == pytest.approx(dg.solve(make(X)).objective, rel=2e-6)
    assert not free.certificate.rigorous


def test_a_free_column_can_separate():
    rare = np.c_[X, (np.arange(600) < 30) & (y > 0)]
    with pytest.warns(dg.SolveWarning, match="column 4.*Penalise"):
        solution = dg.solve(dg.Logistic(rare, y, penalty=dg.L2([1, 1, 1, 1, 0])))
    assert solution.status == "separated" and np.flatnonzero(solution.witness).tolist() == [4]


def test_an_offset_is_needed_to_predict_and_to_verify(tmp_path):
    problem = dg.SoftMarginSVM(X, y, offset=OFFSET, penalty=dg.L2([1, 2, 3, 4]))
    dg.solve(problem).save(tmp_path / "model")
    model = dg.load(tmp_path / "model")
    with pytest.raises(ValueError, match="needs offset="):
        model.predict(X)
    scores = X @ model.coef + model.intercept
    assert_allclose(model.decision_function(X, offset=0), scores)
    assert (model.predict(X, offset=OFFSET) == np.sign(scores + OFFSET)).all()
    lazy = model.decision_function(da.from_array(X, (250, 4)), offset=OFFSET)
    assert_allclose(lazy.compute(), scores + OFFSET)
    assert dg.verify(model, X, y, offset=OFFSET).optimal
    assert not dg.verify(model, X, y, offset=-OFFSET).optimal
    with pytest.raises(ValueError, match="with offset="):
        dg.verify(model, X, y)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: dg.Logistic(X, y, np.inf, penalty=dg.L2()), "no effect"),
        (lambda: dg.Logistic(X, y, penalty=dg.L2([1, -1, 1, 1])), "negative for column 1"),
        (lambda: dg.Logistic(X, y, penalty=dg.L2({"age": 0})), "which X lacks"),
        (lambda: dg.Logistic(X, y, penalty=dg.L2([1, 2])), "length 2"),
        (lambda: dg.Logistic(X, y, penalty="l2"), "must be a Penalty"),
        (lambda: dg.RegressionSVM(X, y, kernel="rbf", penalty=dg.L2([1] * 4)), "no columns"),
        (lambda: dg.SoftMarginSVM(X, y, np.inf, offset=OFFSET), "finite C"),
        (lambda: dg.path(dg.SoftMarginSVM(X, y, loss="squared_hinge"), [1, np.inf]), "no slack"),
    ],
)
def test_refusals(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


def test_a_subclass_of_a_formulation_is_itself():
    class Mine(dg.SoftMarginSVM):
        pass

    problem = Mine(X, y, loss="squared_hinge")
    assert type(problem) is Mine and dg.solve(problem).status == "optimal"


@pytest.mark.parametrize(
    "make",
    [
        lambda X, i: dg.Multinomial(X, np.arange(600)[i] % 3, 1.0),
        lambda X, i: dg.LeastSquares(X, TARGET[i], offset=OFFSET[i]),
        lambda X, i: dg.KernelSVM(X, y[i], gamma=0.5, sample_weight=OFFSET[i] ** 2),
    ],
)
def test_a_subset_of_rows_is_a_problem_of_the_same_kind(make):
    index = np.arange(1, 600, 4)
    part = dg.solve(make(X, slice(None)).rows(index))
    assert part.objective == pytest.approx(dg.solve(make(X[index], index)).objective, rel=2e-6)
