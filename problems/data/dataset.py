"""A validated training set."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dualgap.problems.data import inputs
from dualgap.problems.data.columns import Columns
from dualgap.problems.data.grouping import Trials
from dualgap.problems.data.rows import Rows, rows_of
from dualgap.problems.points import Point
from dualgap.problems.support.arrays import Array, Intercept, Matrix


@dataclass(frozen=True, eq=False)
class Dataset:
    """X is in the caller's units, and `rows` is X − origin: see `Columns`.

    Solvers work with θ = (w, b), where b is measured for `rows`. Z stands for [rows 1].
    """

    X: Matrix
    columns: Columns
    y: Array  # −1 or +1 for two classes, positions among `classes` for many, or else numbers
    weights: Array
    fit_intercept: bool
    classes: Array | None = None
    names: inputs.Names = None
    sample_weight: Array | None = None  # as given: `weights` is this times each class's weight
    source: Any = None  # the object that the caller passed as X
    offset: Array | None = None  # added to each row's score
    balanced: bool = False  # whether the classes' weights were learnt from these rows
    trials: Trials | None = None  # its counts are a further factor in `weights`
    clusters: Array | None = None  # each row's, numbered from 0

    @cached_property
    def rows(self) -> Rows:
        return self.columns.rows

    @cached_property
    def n(self) -> int:
        return self.rows.n

    @cached_property
    def d(self) -> int:
        return self.rows.d

    @cached_property
    def class_shape(self) -> tuple[int, ...]:
        """The shape of one row's score: there is one for each class where y holds positions."""
        return (len(self.classes),) if self.classes is not None and self.y.dtype.kind == "i" else ()

    @property
    def observation_weights(self) -> Array:
        """The weight of each of the trials that a row stands for."""
        return self.weights if self.trials is None else self.weights / self.trials.counts

    @cached_property
    def class_weights(self) -> Array:
        """The total weight of the negative class, and of the positive."""
        both, lead = self.weights.sum(), self.weights @ self.y
        if abs(lead) < 0.999 * both:
            return np.array([(both - lead) / 2, (both + lead) / 2])
        return np.bincount(self.y > 0, self.weights, 2)  # the difference would lose the rare one

    def to_local(self, coef: Array, intercept: Intercept) -> Array:
        """θ, from the caller's model."""
        return np.concatenate([coef, [intercept + self.columns.origin @ coef]])

    def theta_of(self, point: Point) -> Array:
        assert point.coef is not None
        return self.to_local(point.coef, 0.0 if point.intercept is None else point.intercept)

    def from_local(self, theta: Array) -> tuple[Array, Intercept]:
        return theta[:-1], theta[-1] - self.columns.origin @ theta[:-1]

    def times(self, theta: Array) -> Array:
        """Zθ: how the scores change along θ."""
        change = self.rows.times(theta[:-1])
        change += theta[-1]
        return change

    def transposed_times(self, beta: Array) -> Array:
        """Zᵀβ."""
        return np.concatenate([self.rows.transposed_times(beta), [beta.sum(axis=0)]])

    def scores(self, theta: Array) -> Array:
        """f on every row."""
        scores = self.times(theta)
        if self.offset is not None:
            scores += self.offset
        return scores

    def margins(self, theta: Array) -> Array:
        """For two classes, y·Zθ: how the margins change along θ."""
        margins = self.times(theta)
        margins *= self.y
        return margins

    def among(self, index: Array) -> "Dataset":
        """The chosen rows, as a training set of their own."""
        X, origin = self.X[index], self.columns.origin  # constraints are stated about that origin
        columns = Columns.of(self.rows.take(index) if origin.any() else X, may_shift=False)
        return replace(
            self,
            X=X,
            columns=replace(columns, origin=origin),
            y=self.y[index],
            weights=self.weights[index],
            sample_weight=None if self.sample_weight is None else self.sample_weight[index],
            source=None,
            offset=None if self.offset is None else self.offset[index],
            trials=self.trials and self.trials.among(index),
            clusters=None if self.clusters is None else self.clusters[index],
        )

    def stand_in(self, X: Matrix, y: Array, weights: Array, offset: Array | None) -> "Dataset":
        """A sample or mixture of `rows`, for a solver's own use, which borrows their statistics."""
        columns = replace(self.columns, rows=rows_of(X), origin=np.zeros(self.d))
        return Dataset(X, columns, y, weights, self.fit_intercept, self.classes, offset=offset)

    def with_columns(self, X: Matrix, may_shift: bool = True) -> "Dataset":
        """The same rows in other coordinates."""
        columns = Columns.of(X, may_shift and self.fit_intercept)
        return replace(self, X=X, columns=columns, names=None, source=None)
