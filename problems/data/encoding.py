"""How a file's columns became X, kept with the model so that new rows go the same way."""

import unicodedata
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np
import scipy.sparse as sp

from dualgap.problems.data import inputs
from dualgap.problems.support.arrays import Array, is_dense

_TYPOGRAPHY = str.maketrans("‘’“”–—−", "''\"\"---", "\0\u200b\ufeff")


def folded(word: str) -> str:
    """The same for spellings that differ only in case, spacing, typography or a final full stop."""
    word = " ".join(unicodedata.normalize("NFKC", word).translate(_TYPOGRAPHY).casefold().split())
    return word.removesuffix(".") or word


def _value(word: str) -> Decimal | None:
    try:
        value = Decimal(word)
    except InvalidOperation:
        return None
    return value if value.is_finite() else None


def positions(words: Sequence[str], levels: Sequence[str]) -> Array:
    """Each word's level, or −1: the level it is, else the only one of its spelling or its value."""
    found = np.full(len(words), -1)
    keys: list[Callable[[str], Any]] = [str, folded, _value]
    for key in keys:
        unmatched = np.flatnonzero(found < 0)
        if not len(unmatched):
            break
        index: dict[Any, int] = {None: -1}
        for position, level in enumerate(map(key, levels)):
            index[level] = -1 if level in index else position
        found[unmatched] = [index.get(key(words[i]), -1) for i in unmatched.tolist()]
    return found


@dataclass(frozen=True, eq=False)
class Encoding:
    """Saved in model files, so a field's default is what a file without it means."""

    label: str
    width: int  # of X, after encoding
    columns: list[str] | None = None  # a table's features, by name
    categories: dict[str, list[str]] = field(default_factory=dict)  # the levels of text columns
    first_index: int | None = None  # of a LIBSVM file
    centre: Array | None = None
    scale: Array | None = None
    weights: str | None = None  # the column of the rows' weights
    fields: list[str] | None = None  # all the training file's columns, in order
    separator: str | None = None  # of the training file
    decimal: str | None = None  # its decimal mark, if it showed one
    sparse: bool = False  # whether a table's X is sparse
    references: dict[str, str] = field(default_factory=dict)  # levels that have no column of X

    def with_references(self) -> "Encoding":
        """Treatment coding: each text column's first level is left to the intercept."""
        several = {name: levels for name, levels in self.categories.items() if len(levels) > 1}
        return replace(
            self,
            width=self.width - len(several),
            categories=self.categories | {name: levels[1:] for name, levels in several.items()},
            references={name: levels[0] for name, levels in several.items()},
        )

    def names(self) -> list[str] | None:
        if self.columns is None:
            return None
        return [
            name if level is None else f"{name}={level}"
            for name in self.columns
            for level in self.categories.get(name, [None])
        ]

    def dense_columns(self) -> Array:
        """Which of X's columns are stored in full, and so can be centred."""
        if self.columns is None or not self.sparse:
            return np.full(self.width, self.columns is not None)
        numeric = [name not in self.categories for name in self.columns]
        return np.repeat(numeric, self._widths())

    def _widths(self) -> list[int]:
        return [len(self.categories.get(name, [name])) for name in self.columns or ()]

    def apply(self, table: Any) -> Any:
        """X, from a frame whose columns are matched by name, or from an array of them in order."""
        import pandas as pd

        if self.columns is None:
            X = inputs.read_matrix(table)[0]
            inputs.check_columns(X.shape[1], None, self.width, None)
            return self._standardized(X)
        if not hasattr(table, "columns"):
            table = pd.DataFrame(table.toarray() if sp.issparse(table) else table)
            inputs.check_columns(table.shape[1], None, len(self.columns), None)
            table = table.set_axis(self.columns, axis=1)
        if missing := [name for name in self.columns if name not in table.columns]:
            raise ValueError(
                f"The data lacks the model's columns {missing[:8]}: its own start with "
                f"{list(table.columns[:3])}. Add or rename them."
            )
        X = self._standardized(self._one_hot(table))
        return X if self.sparse else pd.DataFrame(X, columns=self.names(), copy=False)

    def _standardized(self, X: Any) -> Any:
        if self.scale is None or self.centre is None:
            return X
        if is_dense(X):
            return (X - self.centre) / self.scale
        values = (X.data - self.centre[X.indices]) * (1 / self.scale)[X.indices]
        return sp.csr_array((values, X.indices, X.indptr), shape=X.shape)

    def _one_hot(self, table: Any) -> Any:
        assert self.columns is not None
        if not self.categories:
            return np.asarray(inputs.read_matrix(table[self.columns])[0], dtype=np.float64)
        n, count = len(table), len(self.columns)
        if not self.sparse:
            X, rows = np.zeros((n, self.width)), np.arange(n)
            for column, values in self._entries(table):
                X[rows if np.ndim(column) else slice(None), column] = values
            return X
        # Each cell of the table is stored, even if it is zero, so that it can be centred.
        index_type = sp.get_index_dtype(maxval=max(n * count, self.width))
        data, indices = np.empty((n, count)), np.empty((n, count), index_type)
        for j, (column, values) in enumerate(self._entries(table)):
            indices[:, j], data[:, j] = column, values
        starts = np.arange(0, n * count + 1, count, dtype=index_type)
        return sp.csr_array((data.ravel(), indices.ravel(), starts), shape=(n, self.width))

    def _entries(self, table: Any) -> Iterator[tuple[Any, Any]]:
        """For each column of the table, its cells' columns in X and their values there."""
        start = 0
        for name, width in zip(self.columns or (), self._widths(), strict=True):
            if name in self.categories:
                codes = self._codes(name, table[name])
                yield start + np.maximum(codes, 0), codes >= 0
            else:
                yield start, inputs.read_matrix(table[[name]])[0][:, 0]
            start += width

    def _codes(self, name: str, cells: Any) -> Array:
        """Each cell's position among the column's `categories`, or a negative number."""
        import pandas as pd

        cells = cells if isinstance(cells, pd.Series) else np.asarray(cells)
        codes, seen = pd.factorize(cells, use_na_sentinel=False)
        words = [str(word).strip() for word in seen]
        reference = [self.references[name]] if name in self.references else []
        found = positions(words, [*reference, *self.categories[name]])
        if unseen := [words[i] for i in np.flatnonzero(found < 0)[:5]]:
            instead = repr(reference[0]) if reference else "none"
            warnings.warn(
                f"Column {name!r} has levels unseen in training, which count as {instead}: {unseen}",
                stacklevel=2,
            )
        return np.asarray(found[codes] - len(reference))
