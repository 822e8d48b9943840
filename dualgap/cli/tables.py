"""Splits a CSV, TSV or Parquet file into named columns. The cells of a text file stay text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dualgap.cli.source import Source
from dualgap.problems.data.encoding import folded
from dualgap.problems.support import arguments

_SEPARATORS = "\t;,|"  # of two that fit equally well, the earlier is less likely inside a cell
_HEAD_ROWS = 60  # enough for the table to outnumber the lines of a title
_BLOCK_BYTES = 1 << 24  # Arrow parses blocks of this size, and a row must fit in one
_UNIT_SEPARATOR = "\x1f"
UNNAMED = "Unnamed: "


@dataclass(frozen=True)
class Table:
    source: Source
    columns: dict[str, Any]  # Arrow arrays
    separator: str | None  # None for Parquet
    repeats: dict[str, str]  # a header's second "age" is called "age.1", which maps to "age"

    @property
    def has_names(self) -> bool:
        return self.separator is None or self.source.header is not False

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for name in self.columns:
            spellings.setdefault(folded(name), []).append(name)
        return spellings

    def find(self, name: str) -> str | None:
        """The column of exactly this name, or else the only one that is another spelling of it."""
        if name in self.columns:
            return name
        alike = self._spellings.get(folded(name), [])
        return alike[0] if len(alike) == 1 else None

    def named(self, option: str, name: str) -> str:
        return arguments.choice(f"{option} column", self.find(name) or name, list(self.columns))

    def all_named(self, option: str, names: Iterable[str]) -> list[str]:
        return [self.named(option, name) for name in names]

    def refuse_repeats(self, used: Collection[str], settled: Collection[str]) -> None:
        for repeat, name in self.repeats.items():
            if name in used and repeat not in settled:
                raise ValueError(
                    f"{self.source} repeats the name {name!r} in its header. Rename one, or pass "
                    f"--drop {repeat!r} to leave out the later."
                )


def _head(content: bytes, separator: str) -> list[tuple[int, list[str]]]:
    """The first rows that are not blank, each with the number of lines above it."""
    csv.field_size_limit(_BLOCK_BYTES)
    reader = csv.reader(io.TextIOWrapper(io.BytesIO(content), "utf-8"), delimiter=separator)
    rows, above = [], 0
    for row in reader:
        if "".join(row).strip():
            rows.append((above, row))
        if len(rows) == _HEAD_ROWS:
            break
        above = reader.line_num
    return rows


def _usual(counts: Iterable[int]) -> tuple[int, int]:
    """The commonest count, the larger of two that tie, and how often it occurs."""
    return max(Counter(counts).items(), key=lambda item: item[::-1], default=(0, 0))


def _separator(content: bytes) -> str:
    """The one that splits the most rows into the same number of fields."""
    lines = b"".join(islice(io.BytesIO(content), 10 * _HEAD_ROWS))  # a row may span several

    def regular_rows(separator: str) -> int:
        head = _head(_tightened(lines, separator), separator)
        width, rows = _usual(len(row) for _, row in head)
        return rows if width > 1 else 0

    best = max(_SEPARATORS, key=regular_rows)
    return best if regular_rows(best) else ","


def _outside_quotes(pattern: bytes, replacement: bytes, content: bytes) -> bytes:
    return re.sub(rb'("[^"]*")|' + pattern, lambda match: match[1] or replacement, content)


def _tightened(content: bytes, separator: str) -> bytes:
    """A quote opens a cell only straight after the separator, so spaces before it must go."""
    mark = separator.encode()
    if b'"' not in content or mark + b' "' not in content:
        return content
    return _outside_quotes(re.escape(mark) + b" +", mark, content)


def _delimited(source: Source) -> tuple[bytes, str]:
    """The text, and a separator of one byte, which is all that Arrow takes."""
    content, separator = source.content, (source.sep or "").replace("\\t", "\t")
    if declared := re.match(rb'"?sep=(.)"?[,;\t ]*(?=\n)', content, re.IGNORECASE):  # Excel's
        content, separator = content[declared.end() :], separator or declared[1].decode()
    separator = separator or _separator(content)
    if separator in (" ", r"\s+"):
        content = b"\n".join(line.strip() for line in content.split(b"\n"))
        pattern = rb"[ \t]+"
    elif len(separator.encode()) > 1:
        pattern = re.escape(separator.encode())
    else:
        return _tightened(content, separator), separator
    return _outside_quotes(pattern, _UNIT_SEPARATOR.encode(), content), _UNIT_SEPARATOR


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _first_row(source: Source, head: list[tuple[int, list[str]]]) -> tuple[int, list[str]]:
    """The first row of the table, which is below any title."""
    width = _usual(len(row) for _, row in head)[0]
    filled = _usual(_filled(row) for _, row in head)[0]
    for above, row in head:
        comment = row[0].startswith("#") and len(row) != width
        # A line that is just one field short may be a header that lacks a name.
        title = _filled(row) == 1 < filled or len(row) < width - 1
        if comment or (title and source.header is not False):
            continue
        if len(row) != width and len(head) > 2:
            raise ValueError(
                f"{source}, line {source.skip_rows + above + 1}, starting {row[0][:40]!r}, has "
                f"{len(row)} fields where most have {width}. If it is a title, pass --skip-rows "
                f"{source.skip_rows + above + 1}; if not, correct it, or check --sep."
            )
        return above, row
    raise ValueError(f"{source} has no rows of data.")


def _split(source: Source, content: bytes, separator: str, above: int, width: int) -> list[Any]:
    """Every cell as trimmed text, from the line after the first `above`."""
    ragged = []

    def on_ragged(row: Any) -> str:
        if not row.text.replace(separator, "").strip():
            return "skip"
        ragged.append(row)
        return "error"

    names = [str(position) for position in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content if content.endswith(b"\n") else content + b"\n"),
            pyarrow.csv.ReadOptions(
                column_names=names, skip_rows=above, block_size=_BLOCK_BYTES, use_threads=False
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=b'"' in content,
                ignore_empty_lines=False,  # so that rows are numbered as lines are
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        row = ragged[0]
        raise ValueError(
            f"{source}, line {source.skip_rows + row.number}, {row.text[:40]!r}, has "
            f"{row.actual_columns} fields, not {width}. Check that line, its quotes, and --sep."
        ) from None
    last = table.columns[-1][-1].as_py()
    if last.endswith("\n") and not content.rstrip().endswith(b'\n"'):
        raise ValueError(f"In {source}, the quote before {last[:40]!r} is never closed. Close it.")
    padding = {" ", "\t", '"'} - {separator}  # quotes may hold a separator or a line end
    if content.isascii() and not any(mark.encode() in content for mark in padding):
        return list(table.columns)  # trimming takes nearly as long as parsing
    return [pc.utf8_trim_whitespace(column) for column in table.columns]


def _read_text(source: Source) -> tuple[list[str], list[Any], str]:
    content, separator = _delimited(source)
    above, first = _first_row(source, _head(content, separator))
    columns = _split(source, content, separator, above, len(first))
    if source.header is False:
        return [""] * len(columns), columns, separator
    return [column[0].as_py() for column in columns], [column[1:] for column in columns], separator


def _read_parquet(source: Source) -> tuple[list[str], list[Any], None]:
    from pyarrow import parquet

    try:
        table = parquet.ParquetFile(pa.BufferReader(source.content)).read()
        index = (table.schema.pandas_metadata or {}).get("index_columns", [])  # is not data
        table.validate(full=True)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise ValueError(f"{source} is damaged, or is not Parquet ({error}).") from None
    table = table.drop_columns([n for n in index if isinstance(n, str) and n not in source.keep])
    columns = [
        pc.utf8_trim_whitespace(column) if is_text(column) else column for column in table.columns
    ]
    return [name.strip() for name in table.column_names], columns, None


def is_text(column: Any) -> bool:
    return column.type in (pa.string(), pa.large_string())


def is_empty(column: Any) -> Any:
    if is_text(column):
        return pc.fill_null(pc.equal(column, ""), True)
    return pc.is_null(column, nan_is_null=True)


def _without_blank_rows(columns: list[Any]) -> list[Any]:
    if not columns or not pc.any(is_empty(columns[0])).as_py():
        return columns
    filled = pc.invert(reduce(pc.and_, map(is_empty, columns)))
    return [column.filter(filled) for column in columns]


def read(source: Source) -> Table:
    """The file's columns, less blank rows and the columns that have neither a name nor a value."""
    try:
        names, arrays, separator = (_read_parquet if source.is_parquet else _read_text)(source)
    except (pa.ArrowException, csv.Error) as error:
        raise ValueError(f"{source} cannot be read as a table: {error}") from None
    table = Table(source, {}, separator, {})
    taken = set(names)
    for position, (name, column) in enumerate(zip(names, _without_blank_rows(arrays), strict=True)):
        if not len(column) or (not name and pc.all(is_empty(column)).as_py()):
            continue
        if name in table.columns:
            numbered = (f"{name}.{k}" for k in range(1, len(names) + 1))
            repeat = next(other for other in numbered if other not in taken)
            taken.add(repeat)
            table.repeats[repeat], name = name, repeat
        default = f"{UNNAMED}{position}" if table.has_names else f"column{position + 1}"
        table.columns[name or default] = column
    if not table.columns:
        raise ValueError(f"{source} has no rows of data.")
    return table
