"""The command's output files: where they may go, and CSV that is safe to open."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from dualgap.problems.support.arrays import Array
from dualgap.solvers.results.output import replacing

_FORMULA = r"[=@\t\r]|[+-](?!\d*\.?\d*$)"


def _same_file(one: Path, other: Path) -> bool:
    """A device, such as a terminal, may serve twice."""
    if one.exists() and other.exists():
        return one.is_file() and one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)


def check_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path]) -> None:
    """Refuses, before any work is done, an output that has no place or would replace another file."""
    taken = dict.fromkeys(inputs, "an input")
    for output in filter(None, outputs):
        if output.is_dir():
            raise ValueError(f"{str(output)!r} is a folder. Give the name of a file.")
        if not output.parent.is_dir():
            raise ValueError(f"The folder {output.parent} does not exist. Create it first.")
        for path, role in taken.items():
            if _same_file(output, path):
                raise ValueError(f"Writing to {output} would destroy {role}. Choose another name.")
        taken[output] = "another output"


def _as_text(cells: Any) -> Any:
    """A spreadsheet would run a cell that starts like a formula."""
    cells = pd.Series(cells, dtype=object).map(str).astype(object)
    return cells.mask(cells.str.match(_FORMULA), "'" + cells).to_numpy()


def write_csv(columns: dict[str, Array], path: Path | None) -> None:
    """To standard output if there is no path."""
    safe = {}
    for name, cells in zip(_as_text(list(columns)), columns.values(), strict=True):
        if cells.dtype.kind in "biuf":
            safe[name] = cells
        else:
            codes, seen = pd.factorize(cells)
            safe[name] = _as_text(seen)[codes]
    frame = pd.DataFrame(safe, copy=False)
    if path is None:
        frame.to_csv(sys.stdout, index=False, lineterminator="\n")
        return
    with replacing(path) as file:
        frame.to_csv(file, index=False, mode="wb")
