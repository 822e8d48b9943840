"""Figures of one solution, of a comparison, and of the losses."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dualgap.plot.style import COLOURS, DASHES, MARKERS, axes_for, finish, plain
from dualgap.problems.data import inputs
from dualgap.problems.support import arguments
from dualgap.problems.support.arrays import Array, Matrix, dense
from dualgap.solvers.comparison.table import Comparison
from dualgap.solvers.results.solution import Solution

_MOST_POINTS = 3000


def _thinned(n: int) -> Array:
    return np.sort(np.random.default_rng(0).permutation(n)[:_MOST_POINTS])


class _Plane(NamedTuple):
    """The points origin + u·axes[0] + v·axes[1]."""

    origin: Array
    axes: Array
    labels: list[str]
    note: str


def _plane(
    solution: Solution, X: Matrix | None, mean: Array, features: Sequence[Any] | None
) -> _Plane:
    d = solution.n_features
    names = [str(name) for name in solution.feature_names or (f"x{j}" for j in range(d))]
    if d < 2:
        return _Plane(np.zeros(1), np.array([[1.0], [0.0]]), [names[0], "(one column only)"], "")
    if features is not None or d == 2:
        chosen = [
            f if isinstance(f, int) else names.index(arguments.choice("column", f, names))
            for f in features or (0, 1)
        ]
        if len(set(chosen)) != 2 or len(chosen) != 2 or max(chosen) >= d:
            raise ValueError(f"features must be two of the {d} columns, not {features!r}.")
        axes = (np.arange(d) == np.array(chosen)[:, None]) * 1.0
        note = "other columns held at their means; rows projected" * (d > 2)
        return _Plane(mean * (1 - axes.sum(axis=0)), axes, [names[j] for j in chosen], note)
    cloud = (
        np.random.default_rng(0).normal(size=(2, d))
        if X is None
        else dense(X[: max(10**7 // d, 3)]) - mean
    )
    if solution.coef is None or not solution.coef.any():
        axes = np.linalg.svd(cloud, full_matrices=False)[2][:2]
        labels = ["first principal component", "second principal component"]
        return _Plane(mean, axes, labels, "the model on the principal plane; rows projected")
    along = solution.coef / np.linalg.norm(solution.coef)
    across = np.linalg.svd(cloud - np.outer(cloud @ along, along), full_matrices=False)[2][0]
    labels = ["along w", "principal component across w"]
    return _Plane(
        mean,
        np.array([along, across]),
        labels,
        "projected so that distances to the boundary are true",
    )


def boundary(
    solution: Solution, X: Any = None, y: Any = None, *,
    features: Sequence[Any] | None = None, ax: Any = None,
) -> Any:  # fmt: skip
    """The regions, with an SVM's margins, support vectors and slack, or probability contours.

    A Solution keeps no rows, so they are drawn if `X` is passed or the array that was fitted still
    exists. With over two columns, `features` picks two; otherwise the title states the projection.
    """
    training, classes = solution.training, solution.classes
    if (
        training is None
        or classes is None
        or np.ndim(solution.intercept)
        or solution.recipe["settings"].get("kernel") == "precomputed"
    ):
        raise ValueError(f"boundary() draws two classes over X's columns, not {solution.title}.")
    if X is None and training.rows is not None:
        X = training.rows()
    positive, shown = training.positive, None
    if X is not None:
        X = inputs.read_matrix(X)[0]
        if y is None and (positive is None or X.shape[0] != len(positive)):
            raise ValueError("The model does not hold the labels of these rows. Pass y too.")
        if y is not None:
            positive = inputs.read_vector("y", y, X.shape[0]) == classes[1]
        shown = _thinned(X.shape[0])
        X = X[shown]
    plane = _plane(solution, X, training.mean, features)

    centre = plane.axes @ (training.mean - plane.origin)
    half_width = 2.5 * np.sqrt(plane.axes**2 @ training.spread**2)
    points = np.array([centre - half_width, centre + half_width])
    if X is not None:
        points = X @ plane.axes.T - plane.origin @ plane.axes.T
    pad = 0.12 * np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 8)
    side = int(np.clip((2e7 / solution.n_features) ** 0.5, 8, 200))
    u, v = np.meshgrid(*np.linspace(points.min(axis=0) - pad, points.max(axis=0) + pad, side).T)
    values = solution.model.decide(
        plane.origin + np.column_stack([u.ravel(), v.ravel()]) @ plane.axes
    ).reshape(u.shape)

    ax = axes_for(ax)
    far = np.abs(values).max() + 1
    ax.contourf(u, v, values, [-far, 0, far], colors=COLOURS[:2], alpha=0.12)
    ax.contour(u, v, values, [0], colors="black", linewidths=1.6)
    ax.plot([], [], "k-", label="boundary")
    chances = np.array([0.1, 0.3, 0.7, 0.9])
    levels = np.log(chances / (1 - chances)) if solution.probabilistic else np.array([-1.0, 1.0])
    lines = ax.contour(u, v, values, levels, colors="0.35", linewidths=1, linestyles="--")
    if solution.probabilistic:
        ax.clabel(lines, fmt=dict(zip(levels, map(str, chances), strict=True)), fontsize="small")
    name = plain(f"P({classes[1]})") if solution.probabilistic else "margins, f = ±1"
    ax.plot([], [], "--", color="0.35", label=name)
    if shown is not None and positive is not None:
        per_row = solution.alpha if training.positive is None else training.positive
        fitted = per_row is not None and len(per_row) == len(positive)
        _draw_rows(ax, solution, plane, points, shown, positive[shown], fitted)
    ax.set(xlim=(u.min(), u.max()), ylim=(v.min(), v.max()))
    note = plane.note if X is not None else f"{plane.note}; pass X to draw the rows".lstrip("; ")
    return finish(ax, f"{solution.title}\n{note}".strip(), *plane.labels)


def _draw_rows(
    ax: Any,
    solution: Solution,
    plane: _Plane,
    points: Array,
    shown: Array,
    positive: Array,
    fitted: bool,
) -> None:
    assert solution.classes is not None
    size = 36 if len(points) < 200 else 12
    for side, label in enumerate(solution.classes.tolist()):
        mine = points[positive == side].T
        ax.scatter(
            *mine,
            size,
            COLOURS[side],
            marker=MARKERS[side],
            label=plain(f"class {label}"),
            zorder=3,
        )
    if not fitted:
        return
    if solution.support is not None:
        ringed = points[np.isin(shown, solution.support)].T
        ax.scatter(
            *ringed,
            4 * size,
            facecolors="none",
            edgecolors="k",
            linewidths=0.8,
            label="support vectors",
            zorder=4,
        )
    if solution.slack is None or not (short := solution.slack[shown] > 1e-6).any():
        return
    if solution.coef is not None and solution.alpha is not None and solution.coef.any():
        # Each segment runs from a row to its own margin.
        lengths = (solution.slack[shown] * (2 * positive - 1))[short] / solution.coef_norm**2
        ends = points[short] + np.outer(lengths, plane.axes @ solution.coef)
        segments = np.stack([points[short], ends, ends * np.nan], axis=1).reshape(-1, 2)
        ax.plot(
            *segments.T,
            color=COLOURS[4],
            linewidth=1.2,
            label="slack ξ",
            scalex=False,
            scaley=False,
        )
    else:
        ax.scatter(
            *points[short].T, size, "k", marker="x", linewidths=0.8, label="slack ξ > 0", zorder=5
        )


def convergence(comparison: Comparison, against: str = "iterations", *, ax: Any = None) -> Any:
    """How far above the certified optimum each route is, against "iterations" or "time"."""
    timed = arguments.choice("against", against, ("iterations", "time")) == "time"
    ax, best = axes_for(ax), comparison.solutions[comparison.reference]
    scale = comparison.problem.gap_scale(best.objective, best.witness is not None)
    for position, (name, solution) in enumerate(comparison.solutions.items()):
        look = {"color": COLOURS[position % 7], "label": plain(name)}
        history = np.array([solution.objective]) if solution.history is None else solution.history
        excess = np.maximum((history - best.certificate.dual) / scale, 1e-16)
        end = solution.seconds if timed else max(solution.iterations, 1)
        steps = np.arange(1, len(history) + 1) * end / len(history)
        if solution.history is None:
            ax.plot(steps, excess, MARKERS[position % 7], markersize=8, **look)
        else:
            ax.plot(steps, excess, DASHES[position % 4], **look)
    ax.axhline(best.tol, color="0.5", linestyle=":", label="tol")
    ax.set(xscale="log", yscale="log")
    return finish(
        ax,
        repr(comparison.problem),
        "seconds" if timed else "iterations",
        "objective above the optimum, relative",
    )


def primal_dual(comparison: Comparison, *, ax: Any = None) -> Any:
    """α against y f(x) for each route, with an inset of the two forms' decision values."""
    exact = {
        n: s for n, s in comparison.solutions.items() if s.history is None and s.alpha is not None
    }
    if not exact or comparison.problem.data.y.ndim > 1:
        raise ValueError("primal_dual() needs a two-class comparison with a route that has α.")
    ax, shown = axes_for(ax), _thinned(comparison.problem.data.n)
    for position, (name, solution) in enumerate(exact.items()):
        assert solution.alpha is not None
        ax.scatter(
            comparison.margins[name][shown], solution.alpha[shown], 110 / (1 + position) ** 1.5,
            marker=MARKERS[position % 7], facecolors="none", edgecolors=COLOURS[position % 7],
            label=plain(name),
        )  # fmt: skip
    if solution.support is not None:
        ax.axvline(1, color="0.5", linestyle=":", label="the margin: α = 0 beyond it")
    if len(exact) > 1:
        names, inset = list(exact)[:2], ax.inset_axes([0.68, 0.6, 0.29, 0.34])
        one, other = (comparison.margins[name][shown] for name in names)
        inset.axline((one[0], one[0]), slope=1, color="0.7", linewidth=1)
        inset.plot(one, other, "k.", markersize=3)
        inset.set_xlabel(plain(names[0]), fontsize="x-small")
        inset.set_ylabel(plain(names[1]), fontsize="x-small")
        inset.set_title(
            f"y f(x), at most {np.abs(one - other).max():.0e} apart", fontsize="x-small"
        )
        inset.tick_params(labelsize="x-small")
    return finish(ax, repr(comparison.problem), "y f(x)", "α")


def losses(*, ax: Any = None) -> Any:
    """The 0-1 loss, two convex bounds on it, and squared error on a sigmoid, which is not convex."""
    ax, m = axes_for(ax), np.linspace(-3, 3, 601)
    curves = {
        "0-1": m < 0,
        "hinge": np.maximum(1 - m, 0),
        "logistic, in bits": np.logaddexp(0, -m) / np.log(2),
        "squared error on a sigmoid": (1 + np.exp(m)) ** -2.0,
    }
    for (name, curve), colour, dashes in zip(curves.items(), ["k", *COLOURS], DASHES, strict=False):
        ax.plot(m, curve, dashes, color=colour, linewidth=2, label=name)
    return finish(ax, "Losses for classification", "margin y f(x)", "loss")
