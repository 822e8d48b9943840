"""Figures against C."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dualgap.plot.style import COLOURS, MARKERS, axes_for, finish, plain
from dualgap.solvers.results.solution import Solution


def path(solutions: Sequence[Solution], *, ax: Any = None) -> Any:
    """The coefficients along `dualgap.path`, naming the largest; for a kernel, the support count."""
    ordered = sorted(
        (s for s in solutions if s.recipe["settings"]["C"] < np.inf),
        key=lambda s: s.recipe["settings"]["C"],
    )
    if not ordered:
        raise ValueError("path() needs at least one solution with a finite C.")
    ax, Cs, last = axes_for(ax), [s.recipe["settings"]["C"] for s in ordered], ordered[-1]
    ax.set_xscale("log")
    if last.coef is None:
        ax.plot(
            Cs,
            [np.count_nonzero(s.signed_alpha) for s in ordered],
            "o-",
            color=COLOURS[0],
            label="support vectors",
        )
        return finish(ax, "Regularisation path", "C", "rows")
    coefs = np.array([np.asarray(s.coef).ravel() for s in ordered])
    order = np.argsort(-np.abs(coefs).max(axis=0))
    for rank, j in enumerate(order[:7]):
        column = j % last.n_features
        name = last.feature_names[column] if last.feature_names else f"x{column}"
        ax.plot(
            Cs,
            coefs[:, j],
            color=COLOURS[rank],
            marker=MARKERS[rank],
            markersize=4,
            label=plain(name),
        )
    for rank, j in enumerate(order[7:100]):
        ax.plot(Cs, coefs[:, j], color="0.8", zorder=1, label=None if rank else "others")
    return finish(ax, "Regularisation path", "C", "coefficient")
