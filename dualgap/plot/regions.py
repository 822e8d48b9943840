"""A classifier's regions in a plane, and lines that compete to separate two classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dualgap.plot.curves import curve
from dualgap.plot.plane import Plane, plane_for
from dualgap.plot.style import DASHES, axes_for, colour, finish, marker, plain
from dualgap.plot.subject import Subject, subject_of, thinned
from dualgap.problems.data import inputs
from dualgap.problems.support.arrays import Array, dense

_MOST_STRETCH = 10  # columns whose ranges differ by more are drawn on unequal axes
_LEAST_SHAPE = 0.6  # the shorter side of a figure with equal axes, as a share of the longer
_GRID_ENTRIES = 2e7  # of the points at which the model is evaluated
_MOST_NAMED_CLASSES = 20
_CHANCES = np.array([0.1, 0.3, 0.7, 0.9])
_LEAST_SLACK = 1e-6  # a smaller ξ is the solver's noise


def boundary(
    solution: Any,
    X: Any = None,
    y: Any = None,
    *,
    features: Sequence[Any] | None = None,
    ax: Any = None,
) -> Any:
    """The regions, with an SVM's margins, support vectors and slack, or probability contours.

    Parameters
    ----------
    solution : Solution, Ensemble, estimator or pipeline
        A fitted classifier. A pipeline is drawn over its own input. One column gives a `curve`.
    X, y : array-like, optional
        The rows to draw. For two classes they default to those fitted, if they still exist.
    features : two names or positions, optional
        The columns to draw over. Without them, the title says how more than two were projected.
    ax : matplotlib Axes, optional
    """
    subject = subject_of(solution, X, y)
    if len(subject.names) == 1:
        return curve(solution, X, y, ax=ax)
    if subject.classes is None:
        raise ValueError(f"boundary() draws classes, and {subject.title} has none. Use curve().")
    plane = plane_for(subject, features)
    if subject.X is None:
        centre = plane.coordinates(subject.mean[None])
        points = centre + np.outer([-2.5, 2.5], np.sqrt(plane.axes**2 @ subject.spread**2))
    else:
        points = plane.coordinates(subject.X)
    ax = axes_for(ax)
    corners, equal = _frame(ax, points)
    side = int(np.clip((_GRID_ENTRIES / len(subject.names)) ** 0.5, 8, 250))
    u, v = np.meshgrid(*np.linspace(corners[0], corners[1], side).T)
    scores = subject.scores(plane.origin + np.column_stack([u.ravel(), v.ravel()]) @ plane.axes)
    if scores.ndim > 1:
        _shade_winners(ax, u, v, scores)
    else:
        _draw_contours(ax, u, v, scores.reshape(u.shape), subject)
    notes = [*subject.notes, plane.note, "" if equal else "unequal axes"]
    if subject.y is None:
        notes.append("pass X and y to draw the rows")
    else:
        _draw_rows(ax, points, subject.y, subject.classes)
        _draw_multipliers(ax, points, subject, plane)
    return finish(ax, f"{subject.title}\n{'; '.join(filter(None, notes))}".strip(), *plane.labels)


def candidates(X: Any, y: Any, lines: Sequence[Any], *, ax: Any = None) -> Any:
    """Several lines through two classes, each with the band out to its nearest row.

    Parameters
    ----------
    X : array-like, n rows by 2 columns
    y : n labels of two classes
        The later in sorted order belongs where w·x + b > 0.
    lines : list of (w, b), or of linear Solutions
    ax : matplotlib Axes, optional
    """
    X, names = inputs.read_matrix(X)
    classes, codes = inputs.read_labels(y, X.shape[0])
    if X.shape[1] != 2 or len(classes) != 2:
        raise ValueError("candidates() draws two classes on two columns.")
    ax, X, shown = axes_for(ax), dense(X), thinned(len(codes))
    corners, _ = _frame(ax, X)
    length = np.linalg.norm(corners[1] - corners[0])
    for position, line in enumerate(lines):
        w, b = (line.coef, line.intercept) if hasattr(line, "coef") else line
        w = inputs.read_numbers("w", w, 2, "columns")
        if not w.any():
            raise ValueError(f"lines[{position}] has w = 0, which is no line.")
        normal, shift = w / np.linalg.norm(w), b / np.linalg.norm(w)
        distances = (2 * codes - 1) * (X @ normal + shift)
        middle = corners.mean(axis=0)
        foot = middle - (middle @ normal + shift) * normal
        ends = foot + np.outer([-length, length], [-normal[1], normal[0]])
        margin, wrong = distances.min(), np.count_nonzero(distances <= 0)
        label = f"{wrong:,} on the wrong side" if wrong else f"margin {margin:.3g}"
        ink = colour(position + 2)
        ax.plot(*ends.T, DASHES[position % len(DASHES)], color=ink, label=label)
        if not wrong:
            band = np.vstack([ends + margin * normal, ends[::-1] - margin * normal])
            ax.fill(*band.T, color=ink, alpha=0.15, linewidth=0)
    _draw_rows(ax, X[shown], codes[shown], classes)
    return finish(ax, "Candidate lines and their margins", *(names or ("x0", "x1")))


def _frame(ax: Any, points: Array) -> tuple[Array, bool]:
    """Set the limits. Returns the two corners, and whether lengths and angles are true."""
    ranges = np.ptp(points, axis=0)
    ranges = np.where(ranges > 0, ranges, ranges.max() or 1.0)
    equal = bool(ranges.max() <= _MOST_STRETCH * ranges.min())
    if equal:
        ranges = np.maximum(ranges, _LEAST_SHAPE * ranges.max())
        ax.set_aspect("equal")
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    corners = middle + np.outer([-0.62, 0.62], ranges)
    ax.set(xlim=corners[:, 0], ylim=corners[:, 1])
    return corners, equal


def _shade_winners(ax: Any, u: Array, v: Array, scores: Array) -> None:
    from matplotlib.colors import ListedColormap

    count = scores.shape[1]
    palette = ListedColormap([colour(k) for k in range(count)])
    winners = scores.argmax(axis=1).reshape(u.shape)
    ax.pcolormesh(u, v, winners, cmap=palette, vmin=-0.5, vmax=count - 0.5, alpha=0.15)


def _draw_contours(ax: Any, u: Array, v: Array, scores: Array, subject: Subject) -> None:
    assert subject.classes is not None
    far = np.abs(scores).max() + 1
    ax.contourf(u, v, scores, [-far, 0, far], colors=[colour(0), colour(1)], alpha=0.12)
    ax.contour(u, v, scores, [0], colors="black", linewidths=1.6)
    ax.plot([], [], "k-", label="boundary")
    levels = np.log(_CHANCES / (1 - _CHANCES)) if subject.probabilistic else np.array([-1.0, 1.0])
    lines = ax.contour(u, v, scores, levels, colors="0.35", linewidths=1, linestyles="--")
    name = "margins, f = ±1"
    if subject.probabilistic:
        ax.clabel(lines, fmt=dict(zip(levels, map(str, _CHANCES), strict=True)), fontsize="small")
        name = plain(f"P({subject.classes[1]})")
    ax.plot([], [], "--", color="0.35", label=name)


def _size(points: Array) -> int:
    return 36 if len(points) < 200 else 12


def _draw_rows(ax: Any, points: Array, codes: Array, classes: Array) -> None:
    for k, name in enumerate(classes.tolist()):
        label = plain(f"class {name}") if k < _MOST_NAMED_CLASSES else None
        own = points[codes == k]
        ax.scatter(*own.T, _size(points), color=colour(k), marker=marker(k), label=label, zorder=3)


def _draw_multipliers(ax: Any, points: Array, subject: Subject, plane: Plane) -> None:
    size, w = _size(points), subject.coef
    if subject.support is not None:
        ring = {"facecolors": "none", "edgecolors": "k", "linewidths": 0.8, "zorder": 4}
        ax.scatter(*points[subject.support].T, 4 * size, label="support vectors", **ring)
    if (
        subject.slack is None
        or subject.y is None
        or not (short := subject.slack > _LEAST_SLACK).any()
    ):
        return
    if w is None or not w.any():
        cross = {"marker": "x", "linewidths": 0.8, "zorder": 5}
        ax.scatter(*points[short].T, size, "k", label="slack ξ > 0", **cross)
        return
    # Each segment runs along w, from a row to its own margin.
    lengths = (subject.slack * (2 * subject.y - 1))[short] / (w @ w)
    ends = points[short] + np.outer(lengths, plane.axes @ w)
    segments = np.stack([points[short], ends, ends * np.nan], axis=1).reshape(-1, 2)
    ax.plot(*segments.T, color=colour(4), linewidth=1.2, label="slack ξ")
