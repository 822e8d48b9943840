"""Turns what callers pass into arrays, or says what is wrong with it. Never changes its input."""

import math
from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import scipy.sparse as sp

from dualgap.problems.data.rows import canonical, rows_of
from dualgap.problems.data.tables import Names as Names
from dualgap.problems.data.tables import column_label as column_label
from dualgap.problems.data.tables import column_names, numbers_only, to_array
from dualgap.problems.support import buffers
from dualgap.problems.support.arguments import number
from dualgap.problems.support.arrays import Array, Matrix, is_dense


def is_lazy(X: Any) -> bool:
    """Whether X is one of Dask's own collections. xarray's have the same method, lazy or not."""
    return hasattr(X, "__dask_graph__") and type(X).__module__.startswith("dask")


def gathered(X: Any) -> Any:
    """X, brought into memory if it is a Dask input small enough for that."""
    if not is_lazy(X):
        return X
    import pandas as pd

    matrix, names, _ = read_paired(X, in_memory=True)
    return matrix if names is None else pd.DataFrame(matrix, columns=X.columns)


def read_paired(X: Any, in_memory: bool, **vectors: Any) -> tuple[Matrix, Names, dict[str, Any]]:
    """X, its names, and the vectors that go with its rows, computed if they are lazy.

    A Dask X stays where it is, as `Rows`, unless it is wanted `in_memory`. Whatever might pair
    the rows wrongly is refused.
    """
    lazy = {name: values for name, values in {"X": X, **vectors}.items() if is_lazy(values)}
    if lazy:
        from dualgap.problems.data import dask_reading

        for name, values in lazy.items():
            dask_reading.refuse_shuffled(name, values)
    if "X" not in lazy:
        vectors = {name: v.compute() if name in lazy else v for name, v in vectors.items()}
        refuse_misaligned(X, **vectors)
        return *read_matrix(X), vectors
    rows, labelled, vectors = dask_reading.read(X, vectors)
    refuse_misaligned(labelled, **vectors)
    _refuse_empty(rows.shape)
    return rows.in_memory() if in_memory else rows, column_names(X), vectors


def _refuse_empty(shape: tuple[int, int]) -> None:
    if 0 in shape:
        missing = "columns" if shape[0] else "rows"
        raise ValueError(f"X has no {missing}: its shape is {shape}. Check how it was selected.")


def read_matrix(X: Any) -> tuple[Matrix, Names]:
    """A 2-D real array (of any type and order) or a canonical float64 CSR array, and its names."""
    names = column_names(X)
    X = gathered(X)
    if type(X) is not np.ndarray and not sp.issparse(X):
        X = to_array(X, names)
    if X.ndim != 2:
        raise ValueError(
            f"X must be 2-D, rows by columns, but its shape is {X.shape}. Use X.reshape(-1, 1) "
            "for one column, or X.reshape(1, -1) for one row."
        )
    _refuse_empty(X.shape)
    if X.dtype.kind in "OUST":
        X = numbers_only(X, names)
    if X.dtype.kind not in "biuf":
        raise TypeError(f"X must hold real numbers, not {X.dtype}. Convert it to float first.")
    if X.dtype.type is np.longdouble:  # no method can use the further digits
        with np.errstate(over="ignore"):
            X = X.astype(np.float64)
    return X if is_dense(X) else canonical(X), names


def refuse_non_finite(X: Matrix, names: Names) -> None:
    """Name the first NaN or infinity."""
    start = 0
    for height, row, column, cell in rows_of(X).map(_first_non_finite):
        if row is not None:
            raise ValueError(
                f"X has {'NaN (a missing value)' if np.isnan(cell) else 'infinity'} at row "
                f"{start + row}, {column_label(names, column)}. Impute such values, or drop their rows."
            )
        start += height


def _first_non_finite(block: Matrix) -> tuple[int, Any, Any, Any]:
    if is_dense(block):
        rows, columns = np.nonzero(~np.isfinite(block))
    else:
        stored = np.flatnonzero(~np.isfinite(block.data))
        rows, columns = np.searchsorted(block.indptr, stored, "right") - 1, block.indices[stored]
    found = (rows[0], columns[0], block[rows[0], columns[0]]) if len(rows) else (None,) * 3
    return block.shape[0], *found


def check_columns(width: int, names: Names, fitted_width: int, fitted_names: Names) -> None:
    """New rows must have the columns that the model was fitted on."""
    if names is not None and fitted_names is not None and names != fitted_names:
        missing = [name for name in fitted_names if name not in set(names)]
        unknown = [name for name in names if name not in set(fitted_names)]
        fault = (
            f"missing {missing[:5]}, unexpected {unknown[:5]}"
            if missing or unknown
            else "reordered"
        )
        raise ValueError(
            f"X's columns differ from those that were fitted ({fault}). Select them in order, as "
            "in X[list(solution.feature_names)]."
        )
    if width != fitted_width:
        raise ValueError(
            f"X has {width} columns, but the model was fitted on {fitted_width}. Pass the same columns."
        )


def by_name(name: str, values: Any, names: Names) -> Any:
    """One value for each column: a Series or dict in the order of `names`, anything else as it is.

    A Series is left to be read by position if X has no names, or if it has pandas' default index.
    """
    if isinstance(values, Mapping):
        labels, entries = list(values), list(values.values())
    elif _is_pandas(values) and values.ndim == 1 and names is not None:
        labels, entries = list(values.index), list(values)
        if labels == list(range(len(labels))) and set(labels) != set(names):
            return values
    else:
        return values
    wanted = list(range(len(labels)) if names is None else names)
    if labels == wanted:
        return np.asarray(entries)
    found, known = dict(zip(labels, entries, strict=True)), set(wanted)
    missing = [label for label in wanted if label not in found]
    unknown = [label for label in labels if label not in known]
    if missing or unknown:
        raise ValueError(
            f"{name} is matched to X's columns by name, but it lacks {missing[:5]} and has "
            f"{unknown[:5]} besides. Name each column once, or pass an array in X's order."
        )
    if len(found) < len(labels) or len(known) < len(wanted):
        raise ValueError(
            f"{name} cannot be matched to X's columns, as a name is repeated. Pass an array in "
            "X's order."
        )
    return np.asarray([found[label] for label in wanted])


def refuse_misaligned(X: Any, **vectors: Any) -> None:
    """Refuse a pandas vector whose index holds X's row labels, but not in X's order.

    Pairing by position and pairing by label then give different answers, and either may be meant.
    An index with other labels offers no second reading, so that vector is taken by position.
    """
    labelled = [(name, v.index) for name, v in {"X": X, **vectors}.items() if _is_pandas(v)]
    for (first, rows), (name, index) in combinations(labelled, 2):
        if len(index) != len(rows) or index.nlevels != rows.nlevels or index.equals(rows):
            continue
        if index.isin(rows).all() and rows.isin(index).all():
            raise ValueError(
                f"{name} has the index of {first} in another order, so it is unclear which rows "
                f"belong together. Pass {name}.loc[{first}.index] to pair them by index, or "
                f"{name}.to_numpy() to pair them by position."
            )


def _is_pandas(values: Any) -> bool:
    return hasattr(values, "iloc") and not is_lazy(values)


def read_vector(name: str, values: Any, n: int, of: str = "rows") -> Array:
    vector = np.asarray(values)
    if vector.ndim == 2 and 1 in vector.shape:
        vector = vector.ravel()
    if vector.ndim != 1:
        raise ValueError(
            f"{name} must be one value for each of X's {of}, not shape {vector.shape}."
        )
    if len(vector) != n:
        raise ValueError(f"X has {n} {of} but {name} has length {len(vector)}. They must match.")
    return vector


def read_numbers(name: str, values: Any, n: int, of: str = "rows") -> Array:
    vector = read_vector(name, values, n, of)
    try:
        vector = vector.astype(np.float64)
    except (TypeError, ValueError):
        raise TypeError(f"{name} must hold numbers only, with none missing.") from None
    finite = np.isfinite(vector)
    if not finite.all():
        at = finite.argmin()
        raise ValueError(f"{name} has {vector[at]} at {of[:-1]} {at}. Every value must be finite.")
    return vector


def read_labels(y: Any, n: int) -> tuple[Array, Array]:
    """The sorted classes, and each row's position among them."""
    labels = read_vector("y", y, n)
    if labels.dtype.kind in "biuf" and not np.ma.is_masked(y):
        low, high = labels.min(), labels.max()
        positive = labels == high
        two = np.count_nonzero(positive) + np.count_nonzero(labels == low) == n
        if two and math.isfinite(low) and math.isfinite(high):  # the usual case, with no sort
            return np.array([low, high]), positive.view(np.int8)
    import pandas as pd

    # A list would turn NaN among words into a word.
    as_given = np.asarray(y, dtype=object).ravel() if isinstance(y, list | tuple) else labels
    codes, seen = pd.factorize(y if isinstance(y, pd.Series) else as_given)
    missing = (codes < 0) | np.ravel(np.ma.getmask(y))
    if labels.dtype.kind == "f":
        missing |= np.isinf(labels)
    if missing.any():
        raise ValueError(
            f"y has a missing label (NaN, None or infinity) at row {missing.argmax()}. "
            "Label that row or drop it."
        )
    try:
        classes, rank = np.unique(np.asarray(seen, dtype=labels.dtype), return_inverse=True)
    except TypeError:
        raise TypeError(f"y mixes types of label: {list(seen[:5])}. Use one type.") from None
    if len(classes) == 1:
        raise ValueError(f"y has only one class, {classes.tolist()[0]!r}. A classifier needs two.")
    return classes, rank[codes]


def read_weights(sample_weight: Any, n: int) -> Array:
    if sample_weight is None:
        ones = buffers.empty(n)
        ones.fill(1)
        return ones
    if np.isscalar(sample_weight):
        return np.full(n, number("sample_weight", sample_weight))
    weights = read_numbers("sample_weight", sample_weight, n)
    if weights.min() < 0:
        raise ValueError(
            f"sample_weight is negative at row {np.argmax(weights < 0)}, which would make the "
            "problem non-convex. Use weights ≥ 0; zero leaves a row out."
        )
    if not weights.any():
        raise ValueError("Every sample_weight is zero. Give some rows a positive weight.")
    return weights


def class_factors(class_weight: Any, labels: list[Any], counts: Array) -> Array:
    """scikit-learn's rules. A label that y lacks is taken for a slip unless every class is named."""
    if class_weight is None:
        return np.ones(len(labels))
    if isinstance(class_weight, str) and class_weight == "balanced":
        return np.asarray(counts[counts > 0].mean() / np.where(counts > 0, counts, 1))
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be a dict or 'balanced', not {class_weight!r}.")
    unknown = [label for label in class_weight if label not in labels]
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(
            f"class_weight names {unknown[0]!r}, but the classes are {labels}. If that class is "
            "only missing from this part of the data, give a weight for every class."
        )
    return np.array(
        [number(f"class_weight[{k!r}]", class_weight.get(k, 1), zero=True) for k in labels]
    )


def weigh_classes(weights: Array, class_weight: Any, classes: Array, codes: Array) -> Array:
    """Each row's weight times its class's."""
    totals, labels = np.bincount(codes, weights, len(classes)), classes.tolist()
    factors = class_factors(class_weight, labels, totals)
    if not (totals * factors).all():
        raise ValueError(
            f"The class {labels[np.argmin(totals * factors)]!r} has zero total weight, which removes "
            "it. Give some of its rows a positive sample_weight and class_weight."
        )
    return np.asarray(weights * factors[codes])
