"""Gives each column of a file its role: decided at training, and saved for new rows."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from dualgap.cli import cells, labels, tables
from dualgap.cli.source import Source
from dualgap.cli.tables import Table
from dualgap.problems.data.encoding import Encoding
from dualgap.problems.support.arrays import Array

_FEW_LEVELS = 20  # so many are believed in a file of any length
# X is sparse when one-hot encoding makes it this many times as wide as the table, and wider
# than _NARROW. Short of that, dense products are as fast.
_SPARSE_GROWTH = 8
_NARROW = 50


class Rows(NamedTuple):
    features: Any  # a frame or a matrix, for `encoding.apply`
    y: Any  # None if new rows have no labels
    weights: Array | None
    encoding: Encoding
    kept: dict[str, Array]  # the text of the columns that --keep names


def _refuse_data_as_header(table: Table) -> None:
    """A header holds no number. Over text alone, its names must not recur in their columns."""
    if table.separator is None or table.source.header is not None:
        return
    names = {table.repeats.get(name, name): column for name, column in table.columns.items()}
    signs = [f"the number {name}" for name in names if cells.is_number(name)]
    if not any(cells.is_number(column[0].as_py()) for column in table.columns.values()):
        recurring = (name for name, column in names.items() if pc.index(column, name).as_py() >= 0)
        signs += [f"{name!r}, as later rows do" for name in recurring]
    if signs:
        raise ValueError(
            f"{table.source} seems to have no header, as its first row holds {signs[0]}. Pass "
            "--no-header, or --header if that is a name."
        )


def _weights(table: Table, name: str | None, mark: str | None) -> Array | None:
    if name is None:
        return None
    weights = cells.numbers(table, name, mark)
    if (weights < 0).any():
        raise ValueError(f"{cells.cell(table, name, weights < 0)}. A weight cannot be negative.")
    return weights


def _roles(table: Table) -> tuple[list[str], str, str | None]:
    """The names of the features, the label and the weights."""
    source = table.source
    if len(table.columns) == 1:
        raise ValueError(
            f"{source} has only the column {next(iter(table.columns))[:60]!r}. Pass its separator, "
            "such as --sep ' ' for spaces."
        )
    _refuse_data_as_header(table)
    dropped = table.all_named("--drop", source.drop)
    weights = table.named("--weights", source.weights) if source.weights else None
    names = [name for name in table.columns if name not in dropped and name != weights]
    if len(names) < 2:
        raise ValueError(f"{source} needs a label and a feature, but only {names} is left.")
    label = table.named("--label", source.label) if source.label else names[-1]
    if label not in names:
        raise ValueError(f"The label {label!r} cannot also be given to --drop or --weights.")
    for name in names:
        if name.startswith(tables.UNNAMED) and not (source.label and name == label):
            raise ValueError(
                f"A column of {source} has no name. If other lines stand above the header, pass "
                f"--skip-rows; if it numbers the rows, pass --drop {name!r}."
            )
    used = [*names, weights] if weights else names
    table.refuse_repeats(used, settled=dropped)
    for name in used:
        cells.refuse_empty(table, name)
    return [name for name in names if name != label], label, weights


def _training_table(table: Table) -> Rows:
    names, label, weights = _roles(table)
    categorical = table.all_named("--categorical", table.source.categorical)
    declared = table.all_named("--numeric", table.source.numeric)
    if both := set(categorical) & set(declared):
        raise ValueError(f"Column {both.pop()!r} cannot be both --categorical and --numeric.")
    quantities = [
        name
        for name in names
        if name in declared or (name not in categorical and cells.holds_numbers(table, name))
    ]
    mark = cells.decimal_mark(table, [*quantities, weights] if weights else quantities)
    cure = " If the column is not one of numbers, pass --categorical or --drop for it."
    numeric = {name: cells.numbers(table, name, mark, cure) for name in quantities}
    for name in quantities:
        if name not in declared:
            cells.refuse_codes(table, name, numeric[name])
    text = {name: cells.levels(table, name) for name in names if name not in numeric}
    categories = {name: levels.categories.tolist() for name, levels in text.items()}
    for name, levels in categories.items():
        if len(levels) > max(len(text[name]) / 2, _FEW_LEVELS) and name not in categorical:
            raise ValueError(
                f"Column {name!r} has {len(levels):,} different texts, so it may be an identifier. "
                "Pass --drop for it or, if they are categories, --categorical."
            )
    y = labels.read_training(table, label, as_written=label in categorical)
    width = len(numeric) + sum(map(len, categories.values()))
    encoding = Encoding(
        label,
        width,
        names,
        categories,
        weights=weights,
        fields=list(table.columns),
        separator=table.separator,
        decimal=mark,
        sparse=width > max(_SPARSE_GROWTH * len(names), _NARROW),
    )
    features = pd.DataFrame(numeric | text, copy=False)
    return Rows(features, y, _weights(table, weights, mark), encoding, {})


def read_training(source: Source) -> Rows:
    if not source.is_libsvm:
        return _training_table(tables.read(source))
    from dualgap.cli import libsvm

    X, y, base = libsvm.read_training(source)
    encoding = Encoding("first field", X.shape[1], first_index=base)
    if not source.categorical:
        labels.question_libsvm(y)
    return Rows(X, y, None, encoding, {})


def _by_position(table: Table, free: list[str], known: Encoding) -> dict[str, str]:
    """The `free` columns must be those of the training file, or the features alone."""
    source = table.source
    assert known.columns is not None and known.fields is not None
    named = [known.label if source.label else None, known.weights if source.weights else None]
    fields = [name for name in known.fields if name not in named]
    layouts = [fields, known.columns]
    if source.drop:
        used = {*known.columns, known.label, known.weights}
        layouts.insert(0, [name for name in fields if name in used])
    for layout in layouts:
        if len(layout) == len(free):
            return dict(zip(layout, free, strict=True))
    raise ValueError(
        f"The columns of {source} can only be matched by position, but it has {len(free)} and the "
        f"model has {len(known.columns)} features. Name the others with --drop and --label."
    )


def _by_name(table: Table, free: list[str], known: Encoding) -> dict[str, str]:
    assert known.columns is not None
    wanted = [*known.columns, known.label, *filter(None, [known.weights])]
    # A column that has exactly one of the model's names cannot stand in for another.
    spare = set(free) - set(wanted)
    found = {name: table.find(name) for name in wanted}
    matched = {name: at for name, at in found.items() if at and (at == name or at in spare)}
    if missing := [name for name in known.columns if name not in matched]:
        _refuse_data_as_header(table)
        raise ValueError(
            f"{table.source} lacks the model's columns {missing[:8]}: its own start with "
            f"{list(table.columns)[:3]}. Add or rename them, or check --sep and --skip-rows."
        )
    return matched


def _python_encoding(model: Any, table: Table, free: list[str]) -> Encoding:
    """For a model saved from Python. Its label is the last column that is not a feature."""
    names = [str(name) for name in model.feature_names or range(model.n_features)]
    features = {table.find(name) for name in names}
    others = [name for name in free if name not in features]
    label = others[-1] if others and model.feature_names and table.has_names else ""
    return Encoding(label, model.n_features, names, fields=[*names, label])


def _new_labels(table: Table, name: str | None, classes: Array | None, mark: str | None) -> Any:
    if name is None or pc.any(tables.is_empty(table.columns[name])).as_py():
        return None
    return cells.numbers(table, name, mark) if classes is None else cells.words(table, name)


def _new_table(table: Table, model: Any, weighted: bool) -> Rows:
    source = table.source
    label = table.named("--label", source.label) if source.label else None
    weights = table.named("--weights", source.weights) if source.weights else None
    dropped = table.all_named("--drop", source.drop)
    free = [name for name in table.columns if name not in (label, weights, *dropped)]
    known = model.encoding or _python_encoding(model, table, free)
    assert known.columns is not None
    nameless = model.encoding is None and model.feature_names is None
    positional = nameless or (not table.has_names and known.fields is not None)
    if positional:
        _refuse_data_as_header(table)
    where = (_by_position if positional else _by_name)(table, free, known)
    if label in map(where.get, known.columns):
        raise ValueError(f"--label names {label!r}, which is one of the model's features.")
    label = label or where.get(known.label)
    weights = (weights or where.get(known.weights or "")) if weighted else None
    table.refuse_repeats([*where.values(), label or ""], settled={*where.values(), *dropped})

    used = [where[name] for name in known.columns] + ([weights] if weights else [])
    for name in used:
        cells.refuse_empty(table, name)
    text = {where[name]: cells.words(table, where[name]) for name in known.categories}
    quantities = [name for name in used if name not in text]
    usual = known.decimal if known.separator == table.separator else None
    mark = cells.decimal_mark(table, quantities, usual)
    features = {
        name: text[at] if (at := where[name]) in text else cells.numbers(table, at, mark)
        for name in known.columns
    }
    y = _new_labels(table, label, model.classes, mark)
    if positional and label and not source.label and y is not None and model.classes is not None:
        unknown = labels.among(y, model.classes) < 0
        if unknown.any():
            raise ValueError(
                f"{cells.cell(table, label, unknown)}, which is not one of the model's classes, so "
                "the columns may be shifted. Name those that are not features with --drop or --label."
            )
    kept = {
        name: np.asarray(pc.fill_null(cells.text(table, name), ""))
        for name in table.all_named("--keep", source.keep)
    }
    frame = pd.DataFrame(features, copy=False)
    return Rows(frame, y, _weights(table, weights, mark), known, kept)


def read_new(source: Source, model: Any, weighted: bool = False) -> Rows:
    """Rows for a saved model, with their labels as written and, if `weighted`, their weights."""
    known = model.encoding
    if known is not None and source.is_libsvm != (known.columns is None):
        kind = "LIBSVM text" if known.columns is None else "a table"
        raise ValueError(f"The model was fitted on {kind}, so {source} must be {kind} too.")
    if not source.is_libsvm:
        return _new_table(tables.read(source), model, weighted)
    from dualgap.cli import libsvm

    known = known or Encoding("first field", model.n_features)
    X, y = libsvm.read_new(source, known.width, known.first_index)
    return Rows(X, y, None, known, {})


def standardized(rows: Rows) -> Encoding:
    """With unit variance in each column, and mean zero where that leaves a sparse X sparse."""
    from sklearn.preprocessing import StandardScaler

    encoding = rows.encoding
    X = encoding.apply(rows.features)
    scaler = StandardScaler(with_mean=False).fit(X, sample_weight=rows.weights)
    centre = np.where(encoding.dense_columns(), scaler.mean_, 0.0)
    return replace(encoding, centre=centre, scale=scaler.scale_)
