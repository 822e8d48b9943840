"""Reads LIBSVM text, whose lines are `label index:value ...`."""

import io
import re
from typing import Any

import numpy as np
from sklearn.datasets import load_svmlight_file

from dualgap.cli.source import Source
from dualgap.problems.support.arrays import Array

# A fit takes about 100 bytes a column, used or not. This admits 24-bit feature hashing.
_MOST_COLUMNS = 2**24
_STARTS_WITH_ENTRY = re.compile(rb"^(?=[ \t]*\d+:)", re.MULTILINE)


def _parse(text: bytes) -> tuple[Any, Array]:
    X, y = load_svmlight_file(io.BytesIO(text), zero_based=True)
    if not (np.isfinite(X.data).all() and np.isfinite(y).all()):
        raise ValueError("it holds NaN or infinity")
    return X, y


def _first_bad_line(lines: list[bytes]) -> int:
    """By bisection, since the parser does not say where it stopped."""
    low, high = 0, len(lines)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            _parse(b"\n".join(lines[low:middle]))
            low = middle
        except (ValueError, OverflowError):
            high = middle
    return low


def _read(source: Source, text: bytes) -> tuple[Any, Array]:
    """X has a column for index 0, whatever the file counts from."""
    for option in ("weights", "drop", "keep", "numeric"):
        if getattr(source, option):
            raise ValueError(f"{source} is LIBSVM text, with no named columns. Omit --{option}.")
    if set(source.categorical) - {"label"}:
        raise ValueError(f"{source} is LIBSVM text, for which --categorical takes only 'label'.")
    try:
        X, y = _parse(text)
    except (ValueError, OverflowError) as error:
        lines = text.split(b"\n")
        bad = _first_bad_line(lines)
        cause = "an index is 2³¹ or more" if isinstance(error, OverflowError) else error
        raise ValueError(
            f"{source}, line {source.skip_rows + bad + 1}, {lines[bad].decode()[:40]!r}, is not "
            f"valid LIBSVM text ({cause}). A line is one numeric label, then index:value pairs."
        ) from None
    if not len(y):
        raise ValueError(f"{source} has no rows of data.")
    whole = not (y % 1).any() and np.abs(y).max() <= 2**53
    return X, y.astype(np.int64) if whole else y


def _columns(source: Source, X: Any, base: int, width: int) -> Any:
    if base == 1 and (X.indices == 0).any():
        raise ValueError(
            f"{source} uses index 0, but indices were taken to count from 1. Pass --index-base 0: "
            "here if only this file counts from 0, or to solve if the training file did too."
        )
    X = X[:, base:]
    X.resize(X.shape[0], width)  # columns that training never saw are not in the model
    return X


def read_training(source: Source) -> tuple[Any, Array, int]:
    """X, y and the index of X's first column."""
    X, y = _read(source, source.content)
    base = source.index_base
    if base is None:  # at worst this leaves out an empty column, and `_columns` guards its use
        base = 0 if (X.indices == 0).any() else 1
        serial = np.arange(1, len(y) + 1)
        if base == 0 and np.array_equal(X[:, :1].toarray().ravel(), serial) and len(y) > 2:
            raise ValueError(
                f"In {source}, index 0 holds each row's serial number, as for a precomputed kernel. "
                "Remove the 0: entries or, if they are a feature, pass --index-base 0."
            )
    width = max(X.shape[1] - base, 1)
    if width > max(_MOST_COLUMNS, X.nnz):
        raise ValueError(
            f"{source} has an index of {X.shape[1] - 1:,} but only {X.nnz:,} entries. The limit is "
            f"{_MOST_COLUMNS:,} columns, or one for each entry. Renumber the indices without gaps."
        )
    return _columns(source, X, base, width), y, base


def read_new(source: Source, width: int, saved_base: int | None) -> tuple[Any, Array | None]:
    """X in a model's columns, and y unless every line starts with an entry."""
    text = source.content.strip()
    unlabelled = bool(_STARTS_WITH_ENTRY.match(text))
    if unlabelled:
        text, count = _STARTS_WITH_ENTRY.subn(b"0 ", text)
        unlabelled = count == text.count(b"\n") + 1
    X, y = _read(source, text if unlabelled else source.content)
    base = source.index_base
    if base is None:
        uses_zero = (X.indices == 0).any()
        fits_only_from_one = not uses_zero and X.shape[1] == width + 1
        if saved_base is None and (uses_zero or fits_only_from_one):
            base = 0 if uses_zero else 1
        elif saved_base is None or (saved_base == 0 and fits_only_from_one):
            raise ValueError(
                f"The indices of {source} could count from 0 or from 1. Pass --index-base 0 (as "
                "scikit-learn writes them) or --index-base 1 (as LIBSVM does)."
            )
        else:
            base = saved_base
    return _columns(source, X, base, width), None if unlabelled else y
