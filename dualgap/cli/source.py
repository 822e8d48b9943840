"""A data file and what the user says about it. It is read once, so it may be a pipe."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zlib
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

_DECOMPRESS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
}
_LIBSVM_LINE = re.compile(rb"\s*([^\s:]+\s+)?(qid|\d+):[^\s:,;]+(\s|$)")
_NO_ENTRIES = re.compile(rb"\s*+[-+.\d]*+\s*+(#.*\s*)?")  # a comment, or a label alone


@dataclass(frozen=True)
class Source:
    """Each field is the command's option of that name."""

    data: Path
    label: str | None = None
    weights: str | None = None
    sep: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int = 0
    encoding: str = "utf-8"
    index_base: int | None = None
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()

    @classmethod
    def of(cls, arguments: Namespace) -> "Source":
        given = vars(arguments)
        return cls(**{f.name: given[f.name] for f in fields(cls) if f.name in given})

    def __str__(self) -> str:
        return "Standard input" if self.data == Path("-") else str(self.data)

    @cached_property
    def content(self) -> bytes:
        """The decompressed bytes. Text is in UTF-8 with LF line ends, less the skipped lines."""
        content = sys.stdin.buffer.read() if self.data == Path("-") else self.data.read_bytes()
        suffix = self.data.suffix.lower()
        try:
            content = _DECOMPRESS.get(suffix, bytes)(content)
        except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError) as error:
            raise ValueError(
                f"{self} is damaged, or is not a {suffix} file ({error}). Copy it again, or rename it."
            ) from None
        if self._is_parquet(content):
            return content
        try:
            text = io.TextIOWrapper(io.BytesIO(content), self.encoding).read()
        except UnicodeError:
            raise ValueError(
                f"{self} is not {self.encoding.upper()} text. Pass --encoding, such as cp1252 or "
                "utf-16, or save it as CSV."
            ) from None
        content = text.removeprefix("\ufeff").encode().split(b"\n", self.skip_rows)[-1]
        if not content or content.isspace():
            raise ValueError(f"{self} is empty.")
        return content

    def _named(self, *suffixes: str) -> bool:
        return any(suffix.lower() in suffixes for suffix in self.data.suffixes)

    def _is_parquet(self, content: bytes) -> bool:
        return self._named(".parquet", ".pq") or content[:4] == content[-4:] == b"PAR1"

    @property
    def is_parquet(self) -> bool:
        return self._is_parquet(self.content)

    @property
    def is_libsvm(self) -> bool:
        """By its name, else by the options, else by its first line that has entries."""
        if self._named(".csv", ".tsv") or self.is_parquet:
            return False
        if self._named(".libsvm", ".svm"):
            return True
        if self.sep is not None:
            return False
        lines = (line for line in io.BytesIO(self.content) if not _NO_ENTRIES.fullmatch(line))
        return bool(_LIBSVM_LINE.match(next(lines, b"")))
