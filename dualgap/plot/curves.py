"""Functions of one number: a model along one column, and the losses along the margin."""

from typing import Any

import numpy as np

from dualgap.plot.plane import column_of
from dualgap.plot.style import DASHES, axes_for, colour, finish, plain
from dualgap.plot.subject import subject_of
from dualgap.problems.support.arrays import dense
from dualgap.solvers.results.predictor import probabilities


def curve(solution: Any, X: Any = None, y: Any = None, *, feature: Any = 0, ax: Any = None) -> Any:
    """A model along one column: the probability for a logistic one, and otherwise the score.

    Several curves can share an `ax`.

    Parameters
    ----------
    solution : Solution, estimator or pipeline
        A regression, or a classifier of two classes.
    X, y : array-like, optional
        The rows to draw. For two classes they default to those fitted, if they still exist.
    feature : name or position
        The column. Any others are held at their means.
    ax : matplotlib Axes, optional
    """
    subject = subject_of(solution, X, y)
    if subject.classes is not None and len(subject.classes) > 2:
        raise ValueError(f"curve() draws one score, and {subject.title} has several.")
    j, ax = column_of(subject, feature), axes_for(ax)
    position = len(ax.lines)
    values = subject.mean[j] + subject.spread[j] * np.array([-2.5, 2.5])
    if subject.X is not None and subject.y is not None:
        values = dense(subject.X[:, [j]])[:, 0]
        signed = subject.classes is not None and not subject.probabilistic
        heights = 2 * subject.y - 1 if signed else subject.y
        ax.scatter(values, heights, 24, "k", label=None if position else "rows", zorder=3)
    pad = 0.1 * (np.ptp(values) or 10)
    points = np.tile(subject.mean, (200, 1))
    points[:, j] = np.linspace(values.min() - pad, values.max() + pad, len(points))
    heights, name = subject.scores(points), "f(x)"
    if subject.probabilistic and subject.classes is not None:
        heights, name = probabilities(heights)[:, 1], f"P({subject.classes[1]})"
    label = plain(f"{subject.title.partition('(')[0]}: {name}")
    dashes = DASHES[position % len(DASHES)]
    ax.plot(points[:, j], heights, dashes, color=colour(position), linewidth=2, label=label)
    held = ["other columns held at their means"] if len(subject.names) > 1 else []
    title = "\n".join(["Models along one column" if position else subject.title, *held])
    return finish(ax, "\n".join([title, *subject.notes]), subject.names[j], "prediction")


def losses(*, ax: Any = None) -> Any:
    """The 0-1 loss, two convex bounds on it, and squared error on a sigmoid, which is not convex.

    Parameters
    ----------
    ax : matplotlib Axes, optional
    """
    ax, m = axes_for(ax), np.linspace(-3, 3, 601)
    curves = {
        "0-1": m < 0,
        "hinge": np.maximum(1 - m, 0),
        "logistic, in bits": np.logaddexp(0, -m) / np.log(2),
        "squared error on a sigmoid": (1 + np.exp(m)) ** -2.0,
    }
    for position, (name, heights) in enumerate(curves.items()):
        ink = colour(position - 1) if position else "k"
        ax.plot(m, heights, DASHES[position], color=ink, linewidth=2, label=name)
    return finish(ax, "Losses for classification", "margin y f(x)", "loss")
