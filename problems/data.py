"""A validated training set, and the statistics of its columns."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dualgap.problems import inputs
from dualgap.problems.arrays import WORTH_COMPILING, Array, Intercept, Matrix, dense, is_dense
from dualgap.problems.certificate import Point
from dualgap.problems.rows import Rows, rows_of, total
from dualgap.problems.threads import using_threads

_FAR_OFFSET = 100  # a mean this many spreads from zero costs the Gram matrix four digits
_LARGEST = 1e150  # squares must not overflow


@dataclass(frozen=True)
class Columns:
    """The rows that solvers see, X − origin, with each column's mean and root mean square.

    The origin is zero except in columns far from zero, such as timestamps. An intercept absorbs
    that shift exactly, so it changes no objective.
    """

    rows: Rows
    origin: Array
    mean: Array
    size: Array
    fourth: Array  # the mean fourth power

    @classmethod
    def of(cls, X: Matrix, may_shift: bool) -> "Columns":
        rows = rows_of(X)
        origin = np.zeros(rows.d)
        mean, square, fourth = _moments(rows)
        far = np.abs(mean) * (1 + 0.5 / _FAR_OFFSET**2) > (size := np.sqrt(square))
        far &= (mean != 1) | (square != 1)  # a column of ones is common, and harmless
        if may_shift and far.any() and size.max() < _LARGEST:
            if rows.sparse:
                far &= np.bincount(X.indices, minlength=rows.d) == rows.n
            # The first row, unlike the mean, leaves a constant column exactly zero.
            origin[far] = dense(rows.take(np.arange(1)))[0, far]
            rows = rows.shifted(origin)
            mean, square, fourth = _moments(rows)
        return cls(rows, origin, mean, np.sqrt(square), fourth)

    @property
    def has_rare_values(self) -> bool:
        """Whether a few rows carry some column, so that a plain sample would miss it."""
        return bool((self.fourth > 60 * self.size**4).any())

    @cached_property
    def spread(self) -> Array:
        return np.asarray(np.sqrt(np.maximum(self.size**2 - self.mean**2, 0)))


@dataclass(frozen=True, eq=False)
class Dataset:
    X: Matrix
    columns: Columns
    y: Array  # −1 or +1 for two classes
    weights: Array
    fit_intercept: bool
    classes: Array | None = None
    names: inputs.Names = None
    counts: bool = True  # whether the weights are numbers of repeated rows
    source: Any = None  # the object that the caller passed as X

    @classmethod
    def read(
        cls, X: Any, y: Any, sample_weight: Any, class_weight: Any, fit_intercept: bool
    ) -> "Dataset":
        """Two classes, of which the later in sorted order is positive."""
        data, codes = cls.read_classes(X, y, sample_weight, class_weight, fit_intercept, most=2)
        return replace(data, y=2.0 * codes - 1.0)

    @classmethod
    def read_classes(
        cls, X: Any, y: Any, sample_weight: Any, class_weight: Any, fit_intercept: bool,
        most: float = math.inf,
    ) -> tuple["Dataset", Array]:  # fmt: skip
        """The data, with y yet to be set, and each row's position among the classes."""
        if inputs.is_lazy(X):
            from dualgap.problems import dask_rows

            names = tuple(X.columns) if hasattr(X, "columns") else None
            matrix, y, sample_weight = dask_rows.read(X, y, sample_weight)
        else:
            matrix, names = inputs.read_matrix(X)
        classes, codes = inputs.read_labels(y, matrix.shape[0])
        if len(classes) > most:
            raise ValueError(
                f"y has {len(classes)} classes, starting {classes[:4].tolist()}, but this problem "
                "takes two. Use Multinomial, or the estimators LinearSVC and SVC."
            )
        weights, counts = inputs.read_weights(sample_weight, len(codes)), True
        if sample_weight is not None or class_weight is not None:
            weights = inputs.weigh_classes(weights, class_weight, classes, codes)
            counts = class_weight is None and np.array_equal(weights, np.round(weights))
        columns = checked_columns(matrix, names, fit_intercept)
        return cls(matrix, columns, codes, weights, fit_intercept, classes, names, counts, X), codes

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


def checked_columns(X: Matrix, names: inputs.Names, fit_intercept: bool) -> Columns:
    """Refuses non-finite values, which the columns' sums reveal at no further cost."""
    columns = Columns.of(X, inputs.flag("fit_intercept", fit_intercept))
    if not columns.size.max() < _LARGEST:
        inputs.refuse_non_finite(X, names)
        raise ValueError(
            f"X {inputs.column_label(names, int(columns.size.argmax()))} has values beyond "
            f"{_LARGEST:.0e}, whose squares overflow. Rescale it."
        )
    return columns


def _moments(rows: Rows) -> Array:
    """Each column's mean, mean square and mean fourth power."""
    if rows.entries < WORTH_COMPILING:
        with np.errstate(all="ignore"):
            return total(rows.map(_power_sums)) / rows.n
    from dualgap.problems.compiled_rows import power_sums

    with using_threads():
        return total(rows.map(power_sums)) / rows.n


def _power_sums(block: Matrix) -> Array:
    if is_dense(block):
        square = block * block
        return np.array([block.sum(axis=0), square.sum(axis=0), (square * square).sum(axis=0)])
    return np.array([np.bincount(block.indices, block.data**k, block.shape[1]) for k in (1, 2, 4)])
