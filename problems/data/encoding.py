"""How a file's columns became X, kept with the model so that new rows go the same way."""

import unicodedata
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse as sp

from dualgap.problems.data import inputs
from dualgap.problems.support.arrays import Array, is_dense


def folded(word: str) -> str:
    """The same for spellings that differ only in case, or in how accents are encoded."""
    return unicodedata.normalize("NFC", word).casefold()


@dataclass(frozen=True, eq=False)
class Encoding:
    label: str
    width: int  # of X, after encoding
    columns: list[str] | None = None  # a table's features, by name
    categories: dict[str, list[str]] = field(default_factory=dict)  # the levels of text columns
    first_index: int | None = None  # of a LIBSVM file
    centre: Array | None = None
    scale: Array | None = None

    def names(self) -> list[str] | None:
        if self.columns is None:
            return None
        return [
            name if level is None else f"{name}={level}"
            for name in self.columns
            for level in self.categories.get(name, [None])
        ]

    def apply(self, table: Any) -> Any:
        """X, from a frame whose columns are matched by name, or from an array of them in order."""
        import pandas as pd

        if self.columns is None:
            X = inputs.read_matrix(table)[0]
            inputs.check_columns(X.shape[1], None, self.width, None)
        else:
            if not hasattr(table, "columns"):
                table = pd.DataFrame(table.toarray() if sp.issparse(table) else table)
                inputs.check_columns(table.shape[1], None, len(self.columns), None)
                table = table.set_axis(self.columns, axis=1)
            if missing := [name for name in self.columns if name not in table.columns]:
                raise ValueError(
                    f"The data lacks the model's columns {missing[:8]}: its own start with "
                    f"{list(table.columns[:3])}. Add or rename them, or pass --skip-rows for a title."
                )
            X = self._one_hot(table)
        if self.scale is not None:
            X = (
                (X - self.centre) / self.scale
                if is_dense(X)
                else X @ sp.diags_array(1 / self.scale)
            )
        return X if self.columns is None else pd.DataFrame(X, columns=self.names(), copy=False)

    def _one_hot(self, table: Any) -> Array:
        import pandas as pd

        assert self.columns is not None
        if not self.categories:
            return np.asarray(inputs.read_matrix(table[self.columns])[0], dtype=np.float64)
        parts = []
        for name in self.columns:
            if name not in self.categories:
                parts.append(inputs.read_matrix(table[[name]])[0])
                continue
            levels = self.categories[name]
            cells = pd.Series(np.asarray(table[name])).astype(str).str.strip()
            codes = pd.Index(levels).get_indexer(cells)
            by_case = {folded(level): position for position, level in enumerate(levels)}
            codes[codes < 0] = [by_case.get(folded(cell), -1) for cell in cells[codes < 0]]
            if (codes < 0).any():
                unseen = list(cells[codes < 0].unique()[:5])
                warnings.warn(
                    f"Column {name!r} has levels unseen in training, which count as none: {unseen}",
                    stacklevel=2,
                )
            parts.append(codes[:, None] == np.arange(len(levels)))
        return np.hstack(parts, dtype=np.float64)
