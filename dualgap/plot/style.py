"""What all the figures share: colours, labels and saving."""

import os
from typing import Any

from dualgap.solvers.results.output import replacing

try:
    import matplotlib.pyplot as plt
except ModuleNotFoundError:
    raise ModuleNotFoundError(
        'Plots need matplotlib. In the checkout, run: pip install ".[plot]"'
    ) from None

# Okabe and Ito's colours, which colour-blind readers can tell apart. Markers differ too.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000"]
MARKERS, DASHES = "o^sDvPX", ["-", "--", "-.", ":"]
_LONGEST_TITLE = 55  # characters on one line


def colour(position: int) -> str:
    return COLOURS[position % len(COLOURS)]


def marker(position: int) -> str:
    """It shifts each time that the colours repeat, so the first 49 pairs all differ."""
    return MARKERS[(position + position // len(COLOURS)) % len(MARKERS)]


def axes_for(ax: Any) -> Any:
    return ax or plt.subplots(figsize=(7.5, 4.8), layout="constrained")[1]


def plain(text: Any) -> str:
    """Users' text, which matplotlib would read as mathematics, or hide if it starts with _."""
    escaped = str(text).replace("$", r"\$")
    return "\u200b" + escaped if escaped.startswith("_") else escaped


def finish(ax: Any, title: str, across: str, up: str) -> Any:
    ax.set(xlabel=plain(across), ylabel=plain(up))
    if len(title) > _LONGEST_TITLE:
        title = title.replace(" columns, ", " columns,\n", 1)
    ax.set_title(plain(title), fontsize="medium")
    ax.legend(loc="upper left", bbox_to_anchor=(1.01, 1), fontsize="small", frameon=False)
    return ax


def save(ax: Any, path: str | os.PathLike[str]) -> None:
    """Write the figure that holds `ax`, and close it.

    Parameters
    ----------
    ax : matplotlib Axes
    path : str or path-like
        Its suffix names the format.
    """
    with replacing(path) as file:
        ax.figure.savefig(
            file, format=os.path.splitext(path)[1][1:] or None, dpi=130, bbox_inches="tight"
        )
    plt.close(ax.figure)
