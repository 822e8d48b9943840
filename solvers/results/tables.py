"""Reports as aligned text, as HTML for notebooks, or ready for JSON."""

import math
from collections.abc import Sequence
from html import escape
from typing import Any

Cells = Sequence[Sequence[str]]


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def text(title: str, rows: Cells, header: Sequence[str] = (), notes: Sequence[str] = ()) -> str:
    rows = [header, *rows] if header else rows
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n  ".join([title, *lines, *notes])


def html(title: str, rows: Cells, header: Sequence[str] = (), notes: Sequence[str] = ()) -> str:
    def line(cells: Sequence[str], tag: str) -> str:
        inner = "".join(f'<{tag} style="text-align:left">{escape(cell)}</{tag}>' for cell in cells)
        return f"<tr>{inner}</tr>" if cells else ""

    body = line(header, "th") + "".join(line(row, "td") for row in rows)
    below = "".join(f"<p>{escape(note)}</p>" for note in notes)
    # The classes stop MathJax from reading a label such as "$5 to $10" as a formula.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<table><caption>{escape(title)}</caption>{body}</table>{below}</div>"
    )


def finite_or_none(value: Any) -> Any:
    """JSON has no infinity."""
    if isinstance(value, dict):
        return {key: finite_or_none(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [finite_or_none(part) for part in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
