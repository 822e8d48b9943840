"""What the figures draw, read back from matplotlib."""

import pickle

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import dualgap as dg
from tests.samples import blobs

matplotlib.use("Agg")
pytestmark = pytest.mark.filterwarnings("ignore::dualgap.SolveWarning")
SIX, LABELS = [[1, 2], [2, 3], [3, 1], [4, 3], [5, 3], [6, 2]], [0, 0, 0, 1, 1, 1]


@pytest.fixture(autouse=True)
def closed():
    yield
    plt.close("all")


def drawn(ax):
    handles, labels = ax.get_legend_handles_labels()
    return dict(zip(labels, handles, strict=True))


@pytest.mark.parametrize("make", [dg.SoftMarginSVM, dg.KernelSVM, dg.Logistic])
@pytest.mark.parametrize("features", [None, (0, 3)])
def test_boundary_projects_wide_data(make, features):
    X, y = blobs()
    ax = dg.plot.boundary(dg.solve(make(X, np.where(y > 0, "$a^$", "b"))), features=features)
    ax.figure.canvas.draw()
    assert "projected" in ax.get_title() and ax.get_xlabel() and ax.get_ylabel()
    assert "class b" in drawn(ax)
    assert dg.plot.losses(ax=ax) is ax


def test_lists_are_drawn_on_equal_axes_and_never_pickled():
    solution = dg.solve(dg.SoftMarginSVM([list(row) for row in SIX], LABELS, C=0.1))
    ax = dg.plot.boundary(solution)
    assert_allclose(drawn(ax)["class 1"].get_offsets(), SIX[3:])
    assert ax.get_aspect() == 1
    ends = drawn(ax)["slack ξ"].get_xydata()[1::3]
    assert_allclose(np.abs(solution.decision_function(ends)), 1, atol=1e-5)
    assert pickle.loads(pickle.dumps(solution)).training.rows is None


def test_columns_of_very_different_sizes_are_said_to_be_on_unequal_axes():
    ax = dg.plot.boundary(dg.solve(dg.Logistic(np.multiply(SIX, [1, 1e3]), LABELS, C=1)))
    assert "unequal axes" in ax.get_title() and ax.get_aspect() == "auto"


def test_a_pipeline_is_drawn_over_its_own_input():
    X = np.random.default_rng(0).uniform(-1.5, 1.5, (300, 2))
    y = (X**2).sum(axis=1) > 1
    steps = make_pipeline(FunctionTransformer(np.square), dg.LogisticRegression(C=1e3)).fit(X, y)
    ax = dg.plot.boundary(steps, X, y)
    [contour] = [c for c in ax.collections if list(getattr(c, "levels", ())) == [0]]
    assert_allclose(np.linalg.norm(contour.get_paths()[0].vertices, axis=1), 1, atol=0.03)


@pytest.mark.parametrize("kind", ["solution", "estimator", "ensemble"])
def test_many_classes_are_shaded_as_they_are_predicted(kind):
    X, y = load_iris(return_X_y=True)
    X, y = X[::3, 2:], y[::3]
    fitted = dg.SVC().fit(X, y)
    model = {"estimator": fitted, "ensemble": fitted.solution_}.get(kind)
    model = model or dg.solve(dg.Multinomial(X, y, C=1))
    ax = dg.plot.boundary(model, X, y)
    mesh = ax.collections[0]
    corners = np.asarray(mesh.get_coordinates())
    centres = ((corners[1:, 1:] + corners[:-1, :-1]) / 2).reshape(-1, 2)[::97]
    assert (model.predict(centres) == mesh.get_array().ravel()[::97]).all()
    assert {"class 0", "class 1", "class 2"} <= drawn(ax).keys()


def test_one_column_gives_the_sigmoid_and_a_line_can_join_it():
    x, y = np.arange(8.0)[:, None], np.array([0, 0, 1, 0, 1, 0, 1, 1])
    sigmoid, line = dg.solve(dg.Logistic(x, y)), dg.solve(dg.LeastSquares(x, y))
    ax = dg.plot.curve(line, ax=dg.plot.boundary(sigmoid))
    (u, p), (v, f) = (each.get_data() for each in ax.lines)
    assert_allclose(p, sigmoid.predict_proba(u[:, None])[:, 1])
    assert_allclose(f, np.polyval(np.polyfit(x[:, 0], y, 1), v), atol=1e-6)


def test_candidates_state_their_margins():
    hard = dg.solve(dg.HardMarginSVM(SIX, LABELS))
    ax = dg.plot.candidates(SIX, LABELS, [([2, 0], -7), ([1, 0], -2.5), hard])
    assert list(drawn(ax))[:3] == ["margin 0.5", "1 on the wrong side", "margin 0.894"]
    assert_allclose(ax.lines[0].get_xdata(), 3.5)


def test_the_gap_shows_both_bounds_and_the_history_a_descent():
    problem = dg.Logistic(SIX, LABELS, C=1)
    traced = dg.solve(problem, "gd", trace=True)
    primal, dual = (line.get_ydata() for line in dg.plot.gap(traced).lines)
    assert (dual <= traced.objective + 1e-12).all() and (primal >= traced.certificate.dual).all()
    assert primal[0] - dual[0] > 1e3 * (primal[-1] - dual[-1])
    assert_allclose(dg.plot.history(traced).lines[0].get_ydata(), traced.history)
    with pytest.raises(ValueError, match="trace=True"):
        dg.plot.gap(dg.solve(problem))
