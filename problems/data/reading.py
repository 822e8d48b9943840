"""Builds a Dataset from what the caller passed, and notices if that changes afterwards."""

from typing import Any, Literal

import numpy as np

from dualgap.problems.data import inputs
from dualgap.problems.data.columns import checked_columns
from dualgap.problems.data.dataset import Dataset
from dualgap.problems.data.grouping import read_clusters, read_trials
from dualgap.problems.support import buffers
from dualgap.problems.support.arrays import Array

# What y holds. Two classes become ±1, by default with the later in sorted order positive, and many
# become their positions in that order. With no targets, y is 1 on every row.
Targets = Literal["two classes", "classes", "numbers", "none"]


def read(
    X: Any,
    y: Any,
    targets: Targets,
    *,
    sample_weight: Any = None,
    class_weight: Any = None,
    offset: Any = None,
    trials: Any = None,
    clusters: Any = None,
    positive: Any = None,
    fit_intercept: bool = True,
    in_memory: bool = False,
) -> Dataset:
    """With `in_memory`, a Dask input is gathered, or refused if it is too large for that."""
    vectors = {"y": y, "sample_weight": sample_weight, "offset": offset}
    vectors |= {"trials": trials, "clusters": clusters}
    matrix, names, vectors = inputs.read_paired(X, in_memory or trials is not None, **vectors)
    y, sample_weight, offset, trials, clusters = vectors.values()
    n, classes = matrix.shape[0], None
    weights = given = inputs.read_weights(sample_weight, n)
    offset = None if offset is None else inputs.read_numbers("offset", offset, n)
    clusters = None if clusters is None else read_clusters(clusters, n)
    if targets != "two classes" and (trials is not None or positive is not None):
        raise ValueError("`trials` and `positive` are for problems with two classes.")
    if trials is not None:
        trials, y = read_trials(y, trials, n)
        matrix, given = matrix[trials.origins], given[trials.origins]
        offset = None if offset is None else offset[trials.origins]
        clusters = None if clusters is None else clusters[trials.origins]
        weights, X = given * trials.counts, None

    if targets in ("two classes", "classes"):
        classes, y = inputs.read_labels(y, len(weights))
        if targets == "two classes":
            _require_two(classes)
        if sample_weight is not None or class_weight is not None:
            weights = inputs.weigh_classes(weights, class_weight, classes, y)
        y = _signs(y) if targets == "two classes" else y.astype(np.intp)
        if positive is not None and _position(positive, classes) == 0:
            classes, y = classes[::-1], -y
    elif class_weight is not None:
        raise ValueError("This problem has no classes, so it takes no class_weight.")
    else:
        y = inputs.read_numbers("y", y, n) if targets == "numbers" else np.ones(n)
    # With no targets the objective has a term in b, which shifting the columns would change.
    may_shift = fit_intercept and targets != "none"
    return Dataset(
        X=matrix,
        columns=checked_columns(matrix, names, may_shift),
        y=y,
        weights=weights,
        fit_intercept=fit_intercept,
        classes=classes,
        names=names,
        sample_weight=None if sample_weight is None else given,
        source=X,
        balanced=isinstance(class_weight, str),
        offset=offset,
        trials=trials,
        clusters=clusters,
    )


def _signs(codes: Array) -> Array:
    signs: Array = np.multiply(codes, 2.0, out=buffers.empty(len(codes)))
    signs -= 1
    return signs


def _require_two(classes: Array) -> None:
    if len(classes) == 2:
        return
    found = f"y has {len(classes)} classes, starting {classes[:4].tolist()}, but this problem takes two."
    if classes.dtype.kind == "f" and classes[0] >= 0 and classes[-1] <= 1:
        raise ValueError(
            "y holds proportions, not labels. Pass the number of successes as y, and the number "
            "of trials as Logistic(X, y, trials=...)."
        )
    counted = (
        " If y counts successes, pass `trials` to Logistic." if classes.dtype.kind in "iuf" else ""
    )
    raise ValueError(f"{found} Use Multinomial, or the estimators LinearSVC and SVC.{counted}")


def _position(positive: Any, classes: Array) -> int:
    labels = classes.tolist()
    if positive not in labels:
        raise ValueError(f"positive={positive!r} is not one of y's classes, {labels}.")
    return int(labels.index(positive))


def refuse_if_changed(data: Dataset) -> None:
    """X is not copied, so the caller can change it under the problem.

    Its statistics, and whatever else was derived from it, would then be wrong.
    """
    checksum = data.columns.checksum
    if checksum is not None and data.X is data.columns.watched and not checksum.matches(data.X):
        raise ValueError(
            "X has changed since the problem was built, and the problem holds no copy of it. "
            "Build the problem again, or give it X.copy() if X is to be reused."
        )
