"""What a column's cells mean: numbers, or levels. docs/files.md states the rule."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dualgap.cli.tables import Table, is_empty, is_text
from dualgap.problems.data.encoding import folded
from dualgap.problems.support.arrays import Array

_FIRST_ROWS = 20  # these usually prove the decimal mark, which spares a pass over the rest
_SAMPLE_ROWS = 1000  # a column that starts with so many numbers is numeric
_OTHER_MARK = {".": ",", ",": "."}
_GROUPING = " '’"  # these group thousands under either decimal mark
# Also amounts and dates, such as "$1,200", "(5)", "12 kg" or "2024-01-31T08:30Z".
_LIKE_A_NUMBER = (
    r"^[^\pL\pN]*(\pN\PL*([eE][-+]?\d+|T\d\d:[^\pL]*Z?)?|\pN\PL* \pL+\S*|\d+[.,]\d+\pL+)$"
)
_ZERO_PADDED = r"^0\d+$"


def number_pattern(mark: str) -> str:
    """A number with this decimal mark. The other mark may group its thousands."""
    groups = "|".join(rf"([{grouping}]\d{{3}})+" for grouping in _OTHER_MARK[mark] + _GROUPING)
    whole = rf"(\d+|[1-9]\d{{0,2}}({groups}))"
    return rf"^[-+]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"


def is_number(word: str) -> bool:
    return any(re.match(number_pattern(mark), word) for mark in _OTHER_MARK)


def _matches(cells: Any, pattern: str) -> Array:
    return np.asarray(pc.match_substring_regex(cells, pattern))


def _as_ascii(cells: Any) -> Any:
    """Full-width digits, no-break spaces and the typographic minus become the plain ones."""
    if pc.all(pc.string_is_ascii(cells)).as_py():
        return cells
    return pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "\u2212", "-")


def _is_boolean(cells: Any) -> bool:
    parts = (cells[:1], cells)
    return all(_matches(part, "(?i)^(true|false)$").all() for part in parts)


def is_quantity(column: Any) -> bool:
    """Whether a Parquet file stores it as numbers."""
    kind = column.type
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or kind == pa.bool_())


def cell(table: Table, name: str, mask: Any) -> str:
    """The start of a message about the first cell in the mask."""
    row = int(np.argmax(mask))
    held = str(table.columns[name][row].as_py())[:60]
    return f"Column {name!r}, data row {row + 1}, holds {held!r}"


def refuse_empty(table: Table, name: str) -> None:
    empty = is_empty(table.columns[name])
    if pc.any(empty).as_py():
        raise ValueError(
            f"Column {name!r}, data row {np.argmax(np.asarray(empty)) + 1}, is empty. Fill it in, "
            "delete that row, or fit with --drop for the column."
        )


def text(table: Table, name: str) -> Any:
    column = table.columns[name]
    if is_text(column):
        return column
    if pa.types.is_nested(column.type) or "binary" in str(column.type):
        raise ValueError(f"Column {name!r} holds {column.type}. Convert it, or pass --drop for it.")
    return pa.chunked_array([pa.array(column.to_pandas().astype("string").str.strip())])


def holds_numbers(table: Table, name: str) -> bool:
    """Whether half of its cells, or half of its different values, look like numbers."""
    column = table.columns[name]
    if is_quantity(column) or pa.types.is_dictionary(column.type):
        return is_quantity(column)
    cells = text(table, name)
    if _plain_numbers(cells[:_SAMPLE_ROWS]) is not None or _is_boolean(cells):
        return True
    counts = pc.value_counts(cells)
    alike = _matches(counts.field("values"), _LIKE_A_NUMBER)
    return bool(max(alike.mean(), np.average(alike, weights=counts.field("counts"))) >= 0.5)


def decimal_mark(table: Table, names: Sequence[str], usual: str | None = None) -> str | None:
    """The mark that these columns' cells prove, as 0.5 does. If none does, `usual` decides."""
    if table.source.decimal:
        return table.source.decimal
    columns = {name: table.columns[name] for name in names if is_text(table.columns[name])}
    chunks = [chunk for column in columns.values() for chunk in column.cast(pa.string()).chunks]
    for parts in ([chunk[:_FIRST_ROWS] for chunk in chunks], chunks):
        cells = pa.chunked_array(parts, pa.string())
        cells = _as_ascii(cells.filter(pc.invert(pc.ascii_is_decimal(cells))))
        point, comma = (_matches(cells, number_pattern(mark)) for mark in ".,")
        if (point != comma).any():
            return "." if point.sum() >= comma.sum() else ","
    if usual or not point.any():
        return usual
    # Where commas separate the fields, a point is taken for what it nearly always is.
    marks = "," if table.separator in (",", None) else ".,"
    for name, column in columns.items():
        doubtful = _matches(_as_ascii(column), rf"^[-+]?[1-9]\d{{0,2}}[{marks}]\d{{3}}$")
        if doubtful.any():
            raise ValueError(
                f"{cell(table, name, doubtful)}, whose mark could be for decimals or for thousands. "
                "Pass the file's decimal mark: --decimal . or --decimal ,"
            )
    return None


def _plain_numbers(cells: Any) -> Array | None:
    try:
        return np.asarray(pc.cast(cells, pa.float64(), safe=False))
    except pa.ArrowInvalid:
        return None


def _written_numbers(cells: Any, mark: str) -> Array:
    """The cells' values, with NaN for those that are not numbers."""
    if mark == "." and (values := _plain_numbers(cells)) is not None:
        return values
    if _is_boolean(cells):
        return _matches(cells, "^[tT]").astype(np.float64)
    cells = _as_ascii(cells)
    cells = pc.if_else(pc.match_substring_regex(cells, number_pattern(mark)), cells, "nan")
    for grouping in _OTHER_MARK[mark] + _GROUPING + "+":
        cells = pc.replace_substring(cells, grouping, "")
    return np.asarray(pc.cast(pc.replace_substring(cells, mark, "."), pa.float64()))


def numbers(table: Table, name: str, mark: str | None, cure: str = "") -> Array:
    mark = mark or "."
    column = table.columns[name]
    if is_quantity(column):
        values = np.asarray(column).astype(np.float64, copy=False)
    else:
        values = _written_numbers(text(table, name), mark if is_text(column) else ".")
    if not (finite := np.isfinite(values)).all():
        raise ValueError(
            f"{cell(table, name, ~finite)}, which is not a plain, finite number with the decimal "
            f"mark {mark!r}. Correct it, or check --decimal.{cure}"
        )
    return values


def refuse_codes(table: Table, name: str, values: Array) -> None:
    """A postcode is not a quantity, but a month written 01 may be."""
    column = table.columns[name]
    if not is_text(column) or (values != np.rint(values)).any():
        return
    if _matches(column.filter(pc.starts_with(column, "0")), _ZERO_PADDED).any():
        raise ValueError(
            f"{cell(table, name, _matches(column, _ZERO_PADDED))}, whose leading zero suggests a "
            f"code. Pass --categorical {name!r} if it is one, or --numeric {name!r} if not."
        )


def words(table: Table, name: str) -> Any:
    """The cells as a pandas Categorical, spelt as they are written."""
    encoded = pc.dictionary_encode(text(table, name)).combine_chunks()
    return pd.Categorical.from_codes(np.asarray(encoded.indices), encoded.dictionary.to_pylist())


def levels(table: Table, name: str) -> Any:
    """As `words`, but each takes its commonest spelling, and the categories are sorted."""
    cells = words(table, name)
    written = cells.categories.tolist()
    keys = [folded(word) for word in written]
    spelling: dict[str, str] = {}
    for position in np.argsort(-np.bincount(cells.codes), kind="stable"):
        word = written[position]
        usual = spelling.setdefault(keys[position], word)
        if len(word) == 1 and usual != word and usual == word.swapcase():
            raise ValueError(
                f"Column {name!r} has both {word!r} and {usual!r}. Use one spelling or, if they "
                "differ in meaning, rename one."
            )
    names = pd.Index(sorted(spelling.values()))
    codes = names.get_indexer([spelling[key] for key in keys])
    return pd.Categorical.from_codes(codes[cells.codes], names)
