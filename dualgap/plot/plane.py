"""The plane through the columns' space on which a model is drawn."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dualgap.plot.subject import Subject
from dualgap.problems.support import arguments
from dualgap.problems.support.arrays import Array, Matrix, dense

_MOST_ENTRIES = 10**7  # of the rows whose principal components are found


class Plane(NamedTuple):
    """The points origin + u·axes[0] + v·axes[1]."""

    origin: Array
    axes: Array
    labels: list[str]
    note: str

    def coordinates(self, X: Matrix) -> Array:
        return np.asarray(X @ self.axes.T - self.origin @ self.axes.T)


def column_of(subject: Subject, feature: Any) -> int:
    """The position of a column that is given by position or by name."""
    if not isinstance(feature, int | np.integer):
        return subject.names.index(arguments.choice("column", feature, subject.names))
    if not 0 <= feature < len(subject.names):
        raise ValueError(f"There is no column {feature} among {len(subject.names)}.")
    return int(feature)


def plane_for(subject: Subject, features: Sequence[Any] | None) -> Plane:
    d, mean, w = len(subject.names), subject.mean, subject.coef
    if features is not None or d == 2:
        chosen = [column_of(subject, feature) for feature in features or (0, 1)]
        if len(chosen) != 2 or chosen[0] == chosen[1]:
            raise ValueError(f"features must be two of the {d} columns, not {features!r}.")
        axes = (np.arange(d) == np.array(chosen)[:, None]).astype(float)
        note = "other columns held at their means; rows projected" if d > 2 else ""
        return Plane(mean * (1 - axes.sum(axis=0)), axes, [subject.names[j] for j in chosen], note)
    if subject.X is None:
        cloud = np.random.default_rng(0).normal(size=(2, d))
    else:
        cloud = dense(subject.X[: max(_MOST_ENTRIES // d, 3)]) - mean
    if w is None or not w.any():
        axes = np.linalg.svd(cloud, full_matrices=False)[2][:2]
        labels = ["first principal component", "second principal component"]
        return Plane(mean, axes, labels, "the model on the principal plane; rows projected")
    along = w / np.linalg.norm(w)
    across = np.linalg.svd(cloud - np.outer(cloud @ along, along), full_matrices=False)[2][0]
    labels = ["along w", "principal component across w"]
    note = "projected so that distances to the boundary are true"
    return Plane(mean, np.array([along, across]), labels, note)
