"""Reads CSV, TSV, Parquet and LIBSVM files with library readers, and refuses what is ambiguous."""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from dualgap.problems.data import inputs
from dualgap.problems.data.encoding import Encoding, folded
from dualgap.problems.support import arguments
from dualgap.problems.support.arrays import Array, Matrix

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_LIBSVM_LINE = re.compile(rb"^\S+\s+(qid|\d+):\S", re.MULTILINE)
_NUMBER_LIKE = r"\W*\d[\d\W]*(e\W?\d+)?"  # also amounts such as "$1,200" or "5 %", and dates
_MOST_ONE_HOT_CELLS = 5e8


@dataclass(frozen=True)
class Source:
    """A file, and what the user says about it."""

    path: Path
    label: str | None = None
    sep: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int = 0
    encoding: str = "utf-8-sig"
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()

    def open(self) -> IO[bytes]:
        file: IO[bytes] = _OPENERS.get(self.path.suffix.lower(), open)(self.path, "rb")
        return file

    def is_a(self, *suffixes: str) -> bool:
        return any(suffix.lower() in suffixes for suffix in self.path.suffixes)

    @property
    def is_libsvm(self) -> bool:
        if self.is_a(".csv", ".tsv", ".parquet", ".pq"):
            return False
        with self.open() as file:
            return self.is_a(".libsvm", ".svm") or bool(_LIBSVM_LINE.search(file.read(1 << 16)))


def read_libsvm(source: Source, known: Encoding | None = None) -> tuple[Matrix, Array, Encoding]:
    from sklearn.datasets import load_svmlight_file

    with source.open() as file:
        text = io.BytesIO(file.read().removeprefix(codecs.BOM_UTF8).replace(b"\r", b"\n"))
    try:
        X, y = load_svmlight_file(text, zero_based=True)
    except ValueError as error:
        raise ValueError(f"{source.path} is not valid LIBSVM text: {error}") from None
    uses_zero = bool((X.indices == 0).any())
    first = int(not uses_zero) if known is None else known.first_index
    if first is None:
        raise ValueError("The model was fitted on a table, so DATA must be one, not LIBSVM text.")
    if first and uses_zero:
        raise ValueError(
            f"{source.path} uses index 0, but the model's file counted from 1. Renumber it."
        )
    known = known or Encoding("first field", max(X.shape[1] - first, 1), first_index=first)
    X = X[:, first:]
    X.resize(X.shape[0], known.width)  # columns that training never saw are not in the model
    inputs.refuse_non_finite(X, None)
    return X, y if (y % 1).any() else y.astype(np.int64), known


def _read_text(source: Source, text_columns: Sequence[str]) -> Any:
    with io.TextIOWrapper(source.open(), source.encoding) as file:
        head = [
            line for line in islice(file, source.skip_rows, source.skip_rows + 40) if line.strip()
        ]
    if not head:
        raise ValueError(f"{source.path} is empty.")
    sep = (source.sep or "").replace("\\t", "\t") or max(",;\t|", key=head[0].count)
    comma = sep == ";" and re.search(r"\d,\d", "".join(head[1:]))
    widths = [
        len(row) for row in islice(csv.reader(head, delimiter=sep[0], skipinitialspace=True), 2)
    ]
    if widths[0] < widths[-1] or (widths[0] == 1 and re.search("[,;\t]", head[-1])):
        raise ValueError(
            f"The first line of {source.path}, {head[0].strip()[:40]!r}, has fewer fields than the "
            "next. If it is a title, pass --skip-rows; if not, check --sep and --decimal."
        )
    with source.open() as file:
        table = pd.read_csv(
            file, sep=sep, decimal=source.decimal or ("," if comma else "."),
            header=None if source.header is False else 0, skiprows=source.skip_rows,
            encoding=source.encoding, skipinitialspace=True, keep_default_na=False, na_values=[""],
            dtype=dict.fromkeys(text_columns, str), low_memory=False,
        )  # fmt: skip
    if source.header is False:
        return table.rename(columns=lambda position: f"column{position + 1}")
    numeric = pd.to_numeric(table.columns.str.replace(",", "."), errors="coerce").notna()
    if source.header is None and numeric.any():
        raise ValueError(
            f"{source.path} seems to have no header, as its first line holds the number "
            f"{table.columns[numeric][0]}. Pass --no-header, or --header if that is a name."
        )
    return table


def read_table(source: Source, text_columns: Sequence[str] = ()) -> Any:
    try:
        parquet = source.is_a(".parquet", ".pq")
        table = pd.read_parquet(source.path) if parquet else _read_text(source, text_columns)
    except UnicodeError:
        raise ValueError(
            f"{source.path} is not UTF-8 text. Pass --encoding, such as cp1252 or utf-16."
        ) from None
    except pd.errors.ParserError as error:
        raise ValueError(
            f"{source.path}: {str(error).strip()}. Check that line, and --sep."
        ) from None
    table = table.rename(columns=lambda name: str(name).strip()).reset_index(drop=True)
    for name in table.columns[[kind.kind not in "biuf" for kind in table.dtypes]]:
        cells = table[name].astype("string").str.strip()
        table[name] = cells.mask(cells == "")
    unnamed = table.columns.str.startswith("Unnamed: ")
    table = table.loc[:, ~(unnamed & table.isna().all())].dropna(how="all")
    if table.columns.has_duplicates:
        raise ValueError(
            f"{source.path} repeats the name {table.columns[table.columns.duplicated()][0]!r}. Rename one."
        )
    if table.empty:
        raise ValueError(f"{source.path} has no rows of data.")
    return table


def _cell(table: Any, name: str, mask: Any) -> str:
    row = mask.idxmax()
    held = "" if pd.isna(table[name][row]) else f" holds {table[name][row]!r}, which"
    return f"Column {name!r}, data row {row + 1},{held}"


def check_cells(
    table: Any, names: Sequence[str], categorical: Sequence[str], numeric: bool
) -> None:
    """No cell is empty, and no column of numbers has become text. With `numeric`, none is text."""
    for name in names:
        cells = table[name]
        if cells.isna().any():
            raise ValueError(
                f"{_cell(table, name, cells.isna())} is empty. Fill it in, or delete that row."
            )
        if cells.dtype.kind in "biuf" or name in categorical:
            continue
        levels = cells.value_counts()
        alike = levels[levels.index.str.fullmatch(_NUMBER_LIKE, case=False)].sum()
        if numeric or alike >= len(cells) / 2:
            words = ~cells.str.fullmatch(_NUMBER_LIKE, case=False)
            stray = words if words.any() else pd.to_numeric(cells, errors="coerce").isna()
            if not stray.any():
                table[name] = pd.to_numeric(cells)
                continue
            raise ValueError(
                f"{_cell(table, name, stray)} is not a plain number. Correct it, check --decimal, "
                f"or pass --categorical or --drop for that column."
            )


def one_spelling(cells: Any) -> Any:
    """Words that differ only in case take their commonest spelling."""
    if cells.dtype.kind in "biuf":
        return cells
    spellings: dict[str, str] = {}
    for word in cells.value_counts().index:
        if spellings.setdefault(folded(word), word) != word and len(word) == 1:
            raise ValueError(
                f"Column {cells.name!r} has both {word!r} and {spellings[folded(word)]!r}. "
                "Use one spelling or, if they differ in meaning, rename one."
            )
    return cells.map({word: spellings[folded(word)] for word in cells.unique()})


def read_training(source: Source) -> tuple[Any, Array, Encoding]:
    """The features as the file has them, the labels, and how the features become X."""
    if source.is_libsvm:
        return read_libsvm(source)
    table = read_table(source, source.categorical)
    for name in (*source.drop, *source.categorical):
        arguments.choice("column", name, list(table.columns))
    names = [name for name in table.columns if name not in source.drop]
    for name in names:
        if name.startswith("Unnamed: "):
            raise ValueError(
                f"A column of {source.path} has no name. If a title stands above the header, pass "
                f"--skip-rows; if it numbers the rows, pass --drop {name!r}."
            )
    label = arguments.choice("--label", source.label or names[-1], names)
    check_cells(table, names, source.categorical, numeric=False)
    names.remove(label)
    if not names:
        raise ValueError(f"{source.path} has only the column {label!r}. Check --sep.")
    categories = {}
    for name in names:
        if name in source.categorical or table[name].dtype.kind not in "biuf":
            table[name] = cells = one_spelling(table[name].astype("string"))
            categories[name] = levels = sorted(cells.unique())
            unique = len(levels) > max(len(table) / 2, 20) and name not in source.categorical
            if unique or len(levels) * len(table) > _MOST_ONE_HOT_CELLS:
                raise ValueError(
                    f"Column {name!r} has {len(levels):,} different texts, too many to be categories. "
                    "Pass --drop for it, or convert it to numbers."
                )
    width = len(names) + sum(len(levels) - 1 for levels in categories.values())
    return table, one_spelling(table[label]).to_numpy(), Encoding(label, width, names, categories)


def read_new(source: Source, known: Encoding, classes: Array) -> tuple[Any, Array | None]:
    """Features for a fitted model, and the labels if they are there, spelt as the model's are."""
    if source.is_libsvm:
        return read_libsvm(source, known)[:2]
    if known.columns is None:
        raise ValueError("The model was fitted on LIBSVM text, so DATA must be LIBSVM text too.")
    table = read_table(source, list(known.categories))
    absent = {folded(name): name for name in [*known.columns, known.label] if name not in table}
    others = table.columns.difference([*known.columns, known.label])
    respelt = {name: absent.pop(folded(name)) for name in others if folded(name) in absent}
    if text := [name for name in respelt if respelt[name] in known.categories]:
        table = read_table(source, [*known.categories, *text])  # a level such as 007 stays text
    table = table.rename(columns=respelt)
    check_cells(
        table,
        [name for name in known.columns if name in table],
        list(known.categories),
        numeric=True,
    )
    label = arguments.choice("--label", source.label, list(table)) if source.label else known.label
    if label not in table or table[label].isna().any():
        return table, None
    labels = table[label]
    if labels.dtype.kind not in "biuf":
        spelt = {folded(str(name)): name for name in classes.tolist()}
        labels = labels.map({word: spelt.get(folded(word), word) for word in labels.unique()})
    return table, labels.to_numpy()
