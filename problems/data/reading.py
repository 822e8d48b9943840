"""Builds a Dataset from what the caller passed, and notices if that changes afterwards."""

from typing import Any, Literal

import numpy as np

from dualgap.problems.data import inputs
from dualgap.problems.data.columns import checked_columns
from dualgap.problems.data.dataset import Dataset
from dualgap.problems.support import buffers
from dualgap.problems.support.arrays import Array

# What y holds. Two classes become ±1, with the later in sorted order positive, and many become
# their positions in that order. With no targets, y is 1 on every row.
Targets = Literal["two classes", "classes", "numbers", "none"]


def read(
    X: Any,
    y: Any,
    targets: Targets,
    *,
    sample_weight: Any = None,
    class_weight: Any = None,
    offset: Any = None,
    fit_intercept: bool = True,
    in_memory: bool = False,
) -> Dataset:
    """With `in_memory`, a Dask input is gathered, or refused if it is too large for that."""
    matrix, names, vectors = inputs.read_paired(
        X, in_memory, y=y, sample_weight=sample_weight, offset=offset
    )
    y, sample_weight, offset = vectors.values()
    n, classes = matrix.shape[0], None
    if targets in ("two classes", "classes"):
        classes, y = inputs.read_labels(y, n)
        if targets == "two classes" and len(classes) > 2:
            raise ValueError(
                f"y has {len(classes)} classes, starting {classes[:4].tolist()}, but this problem "
                "takes two. Use Multinomial, or the estimators LinearSVC and SVC."
            )
    else:
        y = inputs.read_numbers("y", y, n) if targets == "numbers" else np.ones(n)
    weights = given = inputs.read_weights(sample_weight, n)
    if classes is not None:
        if sample_weight is not None or class_weight is not None:
            weights = inputs.weigh_classes(given, class_weight, classes, y)
        y = _signs(y) if targets == "two classes" else y.astype(np.intp)
    elif class_weight is not None:
        raise ValueError("This problem has no classes, so it takes no class_weight.")
    return Dataset(
        X=matrix,
        columns=checked_columns(matrix, names, fit_intercept),
        y=y,
        weights=weights,
        fit_intercept=fit_intercept,
        classes=classes,
        names=names,
        sample_weight=None if sample_weight is None else given,
        source=X,
        offset=None if offset is None else inputs.read_numbers("offset", offset, n),
        balanced=isinstance(class_weight, str),
    )


def _signs(codes: Array) -> Array:
    signs: Array = np.multiply(codes, 2.0, out=buffers.empty(len(codes)))
    signs -= 1
    return signs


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
