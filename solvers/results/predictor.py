"""What every fitted model does with new rows, and how it is kept."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np

from dualgap.problems.data import inputs
from dualgap.problems.data.encoding import Encoding
from dualgap.problems.data.tables import column_names
from dualgap.problems.support import arguments
from dualgap.problems.support.arrays import Array, Matrix
from dualgap.problems.support.threads import using_threads
from dualgap.solvers.results import archive
from dualgap.solvers.results.training import Weighting

_BLOCK_VALUES = 2**21  # decision values computed at once: 16 MB, however many classes there are


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Predictor(ABC):
    """Checks new rows, and applies a model to them. A Dask input gives a lazy result."""

    classes: Array | None
    feature_names: inputs.Names
    n_features: int
    encoding: Encoding | None = None  # how a file's columns become the model's

    @abstractmethod
    def _decide(self, X: Matrix) -> Array: ...

    @property
    @abstractmethod
    def _values_per_row(self) -> int: ...

    def _choose(self, values: Array) -> Array:
        return np.asarray(values.argmax(axis=1) if values.ndim > 1 else (values > 0).view(np.int8))

    @property
    def _needs_offset(self) -> bool:
        return False

    def _on_rows(self, X: Any, finish: Callable[[Array], Array], offset: Any = None) -> Any:
        if offset is None and self._needs_offset:
            raise ValueError(
                "This model was fitted with an offset, so it needs offset= to predict: one number "
                "for each row, or 0 for none."
            )
        if offset is not None and self._values_per_row > 1:
            raise ValueError("A model with a score for each class takes no offset.")
        if inputs.is_lazy(X):
            from dualgap.problems.data.dask_rows import lazily

            names = column_names(X)
            inputs.check_columns(X.shape[1], names, self.n_features, self.feature_names)
            if np.ndim(offset) == 0:
                return lazily(lambda block: self._on_rows(block, finish, offset), X)
            scores = self._on_rows(X, lambda values: values, 0.0) + offset
            return lazily(lambda block: finish(block[:, 0]), scores[:, None])
        matrix, names = inputs.read_matrix(X if self.encoding is None else self.encoding.apply(X))
        inputs.check_columns(matrix.shape[1], names, self.n_features, self.feature_names)
        if offset is not None:
            inputs.refuse_misaligned(X, offset=offset)
            offset = offset if np.ndim(offset) else np.full(matrix.shape[0], offset)
            offset = inputs.read_numbers("offset", offset, matrix.shape[0])

        def finished(block: Matrix, start: int) -> Array:
            values = self._decide(block)
            if offset is not None:
                values = values + offset[start : start + len(values)]
            if not (finite := np.isfinite(values)).all():
                inputs.refuse_non_finite(matrix, names)
                row = start + np.argwhere(~finite)[0, 0]
                raise ValueError(f"The model overflows at row {row} of X. Check that row's scale.")
            return finish(values)

        n, height = matrix.shape[0], max(_BLOCK_VALUES // self._values_per_row, 1)
        with using_threads():
            if n <= height:
                return finished(matrix, 0)
            first = finished(matrix[:height], 0)
            out = np.empty((n, *first.shape[1:]), first.dtype)
            out[:height] = first
            for start in range(height, n, height):
                out[start : start + height] = finished(matrix[start : start + height], start)
            return out

    def labels_of(self, values: Array) -> Array:
        """The caller's label for each row's decision values.

        Parameters
        ----------
        values : ndarray
            What `decision_function` gave.
        """
        return values if self.classes is None else self.classes[self._choose(values)]

    def decision_function(self, X: Any, offset: Any = None) -> Any:
        """f(x) for each row.

        Parameters
        ----------
        X : array, sparse matrix or frame
            Rows with the columns that were fitted.
        offset : number or array, optional
            Added to the scores. A model that was fitted with one needs it, if only as 0.
        """
        return self._on_rows(X, lambda values: values, offset)

    def predict(self, X: Any, offset: Any = None) -> Any:
        """The caller's label for each row.

        Parameters
        ----------
        X : array, sparse matrix or frame
            Rows with the columns that were fitted.
        offset : number or array, optional
            Added to the scores. A model that was fitted with one needs it, if only as 0.
        """
        return self._on_rows(X, self.labels_of, offset)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(Predictor):
    """A Predictor that came from a solve. It leaves the process without its training rows."""

    weighting: Weighting = field(default_factory=Weighting)

    @abstractmethod
    def without_rows(self) -> Self:
        """The same model, less what it holds about single training rows and can do without."""

    def save(self, path: str | os.PathLike[str], rows: bool = False) -> None:
        """Write the model, atomically and with no pickle, for `dualgap.load`.

        Parameters
        ----------
        path : str or path-like
            The file to write or replace.
        rows : bool, default False
            Keep each training row's α, slack, weight and outcome too.
        """
        archive.write(path, self if arguments.flag("rows", rows) else self.without_rows())

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **archive.saved_fields(self.without_rows())), ()

    def __copy__(self) -> Self:
        return self  # it is immutable, and `__reduce__` would drop its rows

    def __deepcopy__(self, memo: Any) -> Self:
        return self


def probabilities(values: Array) -> Array:
    """A column for each class, from a logistic model's decision values."""
    from scipy.special import expit, softmax

    if values.ndim > 1:
        return np.asarray(softmax(values, axis=1))
    return np.column_stack([expit(-values), expit(values)])
