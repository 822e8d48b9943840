"""Reads a column of labels as classes, and questions those that are probably not."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd

from dualgap.cli import cells
from dualgap.cli.tables import Table
from dualgap.problems.data.encoding import positions
from dualgap.problems.support.arrays import Array

# What R, pandas, SQL, SAS, Stata and spreadsheets write for a missing value.
_MISSING = re.compile(r"(?i:n/?a|n\.a\.|<na>|nan|null|missing)|None|\\N|#N/A|#.*[!?]|\?+|-+|\.")
_PLAIN_NUMBER = re.compile(r"[-+]?(0|[1-9][0-9]{0,14})(\.[0-9]*)?([eE][-+]?[0-9]{1,2})?")
_FEW_CLASSES = 20  # so many are believed in a file of any length
_LARGE_CLASS = 10  # where classes average this many rows, one with a single row is a slip


def _typed(words: list[str]) -> Array:
    """Booleans or numbers if that loses nothing, as it would for 01, or for 1.1 beside 1.10."""
    if {word.lower() for word in words} <= {"true", "false"}:
        return np.array([word.lower() == "true" for word in words])
    if all(_PLAIN_NUMBER.fullmatch(word) for word in words):
        values = np.array([float(word) for word in words])
        if all(word.lstrip("+-").isdigit() for word in words):
            return values.astype(np.int64)
        if not (values % 1).any() or len(set(values)) == len(words):
            return values
    return np.array(words, dtype=object)


def _refuse_measurements(classes: Array, rows: int, name: str, chosen: bool) -> None:
    """A label that the user has `chosen` may have as few as two rows for each class."""
    fractions = len(classes) > 2 and classes.dtype.kind == "f" and (classes % 1).any()
    if fractions or len(classes) > max(_FEW_CLASSES, rows / (2 if chosen else 4)):
        raise ValueError(
            f"The label {name!r} has {len(classes):,} values, such as {classes.tolist()[0]!r}, so it "
            "does not look like a class. "
            f"If they are classes, pass --categorical {name!r}; in a table, --label names another."
        )


def _alone(codes: Array) -> Array:
    counts = np.bincount(codes)
    return np.asarray((counts == 1) & (counts.mean() >= _LARGE_CLASS))


def question_libsvm(y: Array) -> None:
    classes, codes = np.unique(y, return_inverse=True)
    _refuse_measurements(classes, len(y), "label", chosen=True)
    if len(classes) > 2 and (alone := _alone(codes)[codes]).any():
        raise ValueError(
            f"Data row {alone.argmax() + 1} has the label {y[alone][0]}, which no other row has. "
            "Correct it or delete that row. If it is a class, pass --categorical label."
        )


def _refuse_strays(table: Table, name: str, classes: Array, codes: Array) -> None:
    missing = np.array([bool(_MISSING.fullmatch(str(label))) for label in classes.tolist()])
    alone = _alone(codes)
    for stray, why in ((missing, "looks like a missing label"), (alone, "no other row has")):
        if stray.any():
            raise ValueError(
                f"{cells.cell(table, name, stray[codes])}, which {why}. Correct it or delete that "
                f"row. If it is a class, pass --categorical {name!r}."
            )


def read_training(table: Table, name: str, as_written: bool) -> Array:
    """Each row's class. With `as_written`, classes are text, and none is questioned."""
    column = table.columns[name]
    if cells.is_quantity(column) and not as_written:
        classes, codes = np.unique(np.asarray(column), return_inverse=True)
    else:
        levels = cells.levels(table, name)
        words = levels.categories.tolist()
        values = np.array(words, dtype=object) if as_written else _typed(words)
        classes, merged = np.unique(values, return_inverse=True)
        codes = merged[levels.codes]
    if len(classes) == 1:
        raise ValueError(
            f"The label {name!r} has only one class, {classes.tolist()[0]!r}. If the label is "
            "another column, pass --label."
        )
    if not as_written:
        _refuse_measurements(classes, len(codes), name, chosen=table.source.label is not None)
        if len(classes) > 2:
            _refuse_strays(table, name, classes, codes)
    return np.asarray(classes[codes])


def among(labels: Any, classes: Array) -> Array:
    """Each label's position among a model's classes, or −1."""
    codes, seen = pd.factorize(labels)
    found = positions([str(label) for label in seen], [str(label) for label in classes.tolist()])
    return np.asarray(found[codes])


def count_right(labels: Any, predicted: Array, classes: Array) -> int | None:
    """How many predictions agree with the labels. None if no label is one of the classes."""
    codes = among(labels, classes)
    known = codes >= 0
    if not known.all():
        unknown = pd.unique(np.asarray(labels)[~known])[:5].tolist()
        effect = "They count as wrong" if known.any() else "So there is no accuracy"
        warnings.warn(
            f"{np.sum(~known):,} rows have labels, such as {unknown}, that are not among the "
            f"model's classes, {classes[:5].tolist()}. {effect}.",
            stacklevel=2,
        )
    return int(np.sum(known & (classes[codes] == predicted))) if known.any() else None
