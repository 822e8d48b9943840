"""Turns the tables of pandas, Polars and Arrow, and nested lists, into arrays of numbers."""

from typing import Any

import numpy as np

from dualgap.problems.support.arrays import Array, Matrix

Names = tuple[Any, ...] | None


def column_label(names: Names, j: int) -> str:
    return f"column {j}" if names is None else f"column {names[j]!r}"


def column_names(X: Any) -> Names:
    if hasattr(X, "column_names"):  # Arrow, whose `columns` are the data
        return tuple(X.column_names)
    if hasattr(X, "collect_schema"):  # Polars, lazy or not
        return tuple(X.collect_schema())
    return tuple(X.columns) if hasattr(X, "columns") else None


def _from_pandas(X: Any, names: tuple[Any, ...]) -> Matrix:
    kinds = set(X.dtypes)
    if names and all(getattr(kind, "fill_value", None) == 0 for kind in kinds):
        return X.sparse.to_coo()
    if all(kind.kind in "biuf" for kind in kinds):
        plain = all(isinstance(kind, np.dtype) and kind.kind != "b" for kind in kinds)
        return X.to_numpy() if plain else X.to_numpy(np.float64, na_value=np.nan)
    for j, kind in enumerate(X.dtypes):
        if kind.name.startswith(("category", "dictionary")):  # the second is Arrow's word
            raise TypeError(
                f"X {column_label(names, j)} is not numeric, but categorical. Encode it "
                "(pandas.get_dummies), or convert it with astype(float) if it holds quantities."
            )
    return X.to_numpy(object, na_value=None)


def _from_polars(X: Any, names: tuple[Any, ...]) -> Array:
    if hasattr(X, "collect"):
        raise TypeError(
            "X is a Polars LazyFrame, whose order of rows may differ each time that it runs. Call "
            "collect() on the whole frame, and take X and y from the result."
        )
    for j, kind in enumerate(X.dtypes):
        if kind.is_temporal():  # which Polars would turn into numbers
            raise TypeError(f"X {column_label(names, j)} holds {kind}. Convert it to numbers.")
        if kind.is_nested():
            raise TypeError(
                f"X {column_label(names, j)} holds {kind}, not one number a row. Unnest it into "
                f"columns. For an Array column, X[{names[j]!r}].to_numpy() is the matrix."
            )
    return np.asarray(X)


def to_array(X: Any, names: Names) -> Matrix:
    if names is not None:
        if hasattr(X, "iloc"):
            return _from_pandas(X, names)
        if hasattr(X, "collect_schema"):
            return _from_polars(X, names)
        if hasattr(X, "column_names") and hasattr(X, "to_pandas"):  # Arrow
            index = (X.schema.pandas_metadata or {}).get("index_columns", [])
            if stored := [name for name in index if isinstance(name, str) and name in names]:
                raise ValueError(
                    f"X holds a pandas index as the columns {stored}. Drop them with "
                    f"X.drop_columns({stored}), or keep them with X.replace_schema_metadata()."
                )
            return _from_pandas(X.to_pandas(ignore_metadata=True), names)
    if np.ma.isMaskedArray(X):
        return np.ma.filled(X.astype(np.float64), np.nan)
    try:
        array = np.asarray(X)
    except ValueError:
        raise ValueError("The rows of X differ in length. Give each the same columns.") from None
    # One word in nested lists turns every number into text.
    return np.asarray(X, dtype=object) if array.dtype.kind in "US" else array


def numbers_only(X: Array, names: Names) -> Array:
    for j, column in enumerate(X.T):
        for i, cell in enumerate(column.tolist()):
            if cell is not None and (isinstance(cell, str) or not hasattr(cell, "__float__")):
                raise TypeError(
                    f"X {column_label(names, j)} is not numeric: row {i} holds {cell!r}. Convert "
                    "it to numbers, encode categories (pandas.get_dummies), or drop the column."
                )
    return X.astype(np.float64)
