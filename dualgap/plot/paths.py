"""Figures against C."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dualgap.plot.style import COLOURS, MARKERS, axes_for, colour, finish, plain
from dualgap.problems.support.arrays import Array
from dualgap.solvers.results.solution import Solution
from dualgap.solvers.selection.choice import CrossValidation

_MOST_LINES, _MOST_MARKERS, _MOST_COUNTS = 100, 12, 8


def path(solutions: Sequence[Solution], *, ax: Any = None) -> Any:
    """The coefficients along `dualgap.path`, naming the largest; for a kernel, the support count.

    Where columns enter along the way, the top axis counts those in the model.

    Parameters
    ----------
    solutions : list of Solution
    ax : matplotlib axes, optional
    """
    ordered = sorted((s for s in solutions if np.isfinite(_C(s))), key=_C)
    if not ordered:
        raise ValueError("path() needs at least one solution with a finite C.")
    ax, Cs, last = axes_for(ax), np.array([_C(s) for s in ordered]), ordered[-1]
    ax.set_xscale("log")
    if last.coef is None:
        counts = [np.count_nonzero(s.signed_alpha) for s in ordered]
        ax.plot(Cs, counts, "o-", color=COLOURS[0], label="support vectors")
        return finish(ax, "Regularisation path", "C", "rows")

    coefs = np.array([np.asarray(s.coef).ravel() for s in ordered])
    sizes = np.abs(coefs).max(axis=0)
    order = np.argsort(-sizes)[: max(np.count_nonzero(sizes), 1)]
    marked = {"markersize": 4, "markevery": max(len(Cs) // _MOST_MARKERS, 1)}
    for rank, j in enumerate(order[: len(COLOURS)]):
        label = plain(_name(last, int(j)))
        ax.plot(Cs, coefs[:, j], color=COLOURS[rank], marker=MARKERS[rank], label=label, **marked)
    for rank, j in enumerate(order[len(COLOURS) : _MOST_LINES]):
        ax.plot(Cs, coefs[:, j], color="0.8", zorder=1, label=None if rank else "others")
    _count_columns(ax, Cs, coefs.reshape(len(Cs), -1, last.n_features).any(axis=1).sum(axis=1))
    return finish(ax, "Regularisation path", "C", "coefficient")


def _C(solution: Solution) -> float:
    return float(solution.recipe["settings"].get("C", np.inf))


def _name(solution: Solution, position: int) -> str:
    k, column = divmod(position, solution.n_features)
    name = solution.feature_names[column] if solution.feature_names else f"x{column}"
    if np.ndim(solution.intercept) == 0 or solution.classes is None:
        return str(name)
    return f"{name}, class {solution.classes[k]}"


def _count_columns(ax: Any, Cs: Array, counts: Array) -> None:
    if np.ptp(counts):
        shown = np.unique(np.linspace(0, len(Cs) - 1, _MOST_COUNTS).round().astype(int))
        top = ax.secondary_xaxis("top")
        top.set_xticks(Cs[shown], [f"{count:,}" for count in counts[shown]])
        top.set_xticks([], minor=True)
        top.set_xlabel("columns in the model", fontsize="small")


def cross_validation(result: CrossValidation, *, ax: Any = None) -> Any:
    """The mean held-out score against C, with one standard error, and the two chosen values.

    Parameters
    ----------
    result : CrossValidation
    ax : matplotlib axes, optional
    """
    if not isinstance(result, CrossValidation):
        raise TypeError(f"Expected the result of cross_validate, not {type(result).__name__}.")
    ax, scores = axes_for(ax), result.scores[np.isfinite(result.scores["C"])]
    curves = [(None, scores)] if result.gamma is None else scores.groupby("gamma", sort=False)
    for position, (gamma, curve) in enumerate(curves):
        label = "mean ± standard error"
        if gamma is not None:
            label = f"γ = {gamma if isinstance(gamma, str) else format(gamma, '.3g')}"
        ax.errorbar(
            curve["C"],
            curve["mean"],
            curve["standard_error"],
            color=colour(position),
            marker=MARKERS[position % len(MARKERS)],
            markersize=4,
            elinewidth=0.6,
            label=label,
        )
    ax.axvline(result.C, color="black", linestyle="--", label=f"C = {result.C:.3g}")
    ax.axvline(
        result.C_one_se, color="0.4", linestyle=":", label=f"C_one_se = {result.C_one_se:.3g}"
    )
    ax.set_xscale("log")
    return finish(ax, "Cross-validation", "C", f"held-out {result.score}")
