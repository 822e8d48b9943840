"""A validated training set."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dualgap.problems.certificate.judge import Point
from dualgap.problems.data import inputs
from dualgap.problems.data.columns import Columns
from dualgap.problems.data.rows import Rows, rows_of
from dualgap.problems.support.arrays import (
    Array,
    Intercept,
    Matrix,
)


@dataclass(frozen=True, eq=False)
class Dataset:
    X: Matrix
    columns: Columns
    y: Array  # −1 or +1 for two classes
    weights: Array
    fit_intercept: bool
    classes: Array | None = None
    names: inputs.Names = None
    sample_weight: Array | None = None  # as given: `weights` is this times each class's weight
    source: Any = None  # the object that the caller passed as X
    offset: Array | None = None  # added to each row's score

    @property
    def rows(self) -> Rows:
        return self.columns.rows

    @property
    def n(self) -> int:
        return self.rows.n

    @property
    def d(self) -> int:
        return self.rows.d

    @cached_property
    def class_weights(self) -> Array:
        """The total weight of the negative class, and of the positive."""
        both, lead = self.weights.sum(), self.weights @ self.y
        if abs(lead) < 0.999 * both:
            return np.array([(both - lead) / 2, (both + lead) / 2])
        return np.bincount(self.y > 0, self.weights, 2)  # the difference would lose the rare one

    def to_local(self, coef: Array, intercept: Intercept) -> Array:
        """θ = (w, b), with b measured for `rows`, from the caller's model."""
        return np.concatenate([coef, [intercept + self.columns.origin @ coef]])

    def theta_of(self, point: Point) -> Array:
        assert point.coef is not None
        return self.to_local(point.coef, 0.0 if point.intercept is None else point.intercept)

    def from_local(self, theta: Array) -> tuple[Array, Intercept]:
        return theta[:-1], theta[-1] - self.columns.origin @ theta[:-1]

    def pull(self, alpha: Array) -> Array:
        """Zᵀα, where Z = y·[X 1]: the transpose of `margins`."""
        beta = alpha * self.y
        return np.concatenate([self.rows.transposed_times(beta), [beta.sum(axis=0)]])

    def margins(self, theta: Array) -> Array:
        margins = self.rows.times(theta[:-1])
        margins += theta[-1]
        margins *= self.y
        return margins

    def part(self, X: Matrix, y: Array, weights: Array) -> "Dataset":
        """Rows that were drawn from `rows`, and so keep its statistics."""
        columns = replace(self.columns, rows=rows_of(X), origin=np.zeros(self.d))
        return Dataset(X, columns, y, weights, self.fit_intercept)

    def among(self, index: Array) -> "Dataset":
        """The chosen rows, in the caller's units."""
        return replace(
            self, X=self.X[index], y=self.y[index], weights=self.weights[index],
            columns=replace(self.columns, rows=self.rows.subset(index)),
        )  # fmt: skip

    def with_columns(self, X: Matrix) -> "Dataset":
        """The same rows in other coordinates."""
        return Dataset(
            X, Columns.of(X, self.fit_intercept), self.y, self.weights, self.fit_intercept
        )
