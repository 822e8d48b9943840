"""Figures of how solves go: the two bounds, a baseline's descent, and the routes side by side."""

from typing import Any

import numpy as np

from dualgap.plot.style import DASHES, axes_for, colour, finish, marker, plain
from dualgap.plot.subject import thinned
from dualgap.problems.support import arguments
from dualgap.solvers.comparison.table import Comparison
from dualgap.solvers.results.solution import Solution

_LEAST_SHOWN = 1e-16  # of a relative gap, on a logarithmic axis
_FEW_ITERATIONS = 30  # which a linear axis shows well


def gap(solution: Solution, *, ax: Any = None) -> Any:
    """The primal and dual bounds closing on the optimum, with an inset of the gap between them.

    Parameters
    ----------
    solution : Solution
        From `solve(..., trace=True)`.
    ax : matplotlib Axes, optional
    """
    if solution.trace is None:
        raise ValueError("This solution has no trace. Solve with trace=True.")
    ax, proof = axes_for(ax), solution.certificate
    steps = np.maximum(solution.trace.iterations, 1)
    primal, dual = solution.trace.primal, solution.trace.dual
    ax.plot(steps, primal, "o-", color=colour(0), markersize=4, label="primal: a model's objective")
    ax.plot(steps, dual, "^-", color=colour(1), markersize=4, label="dual: no model does better")
    ax.fill_between(steps, dual, primal, color="0.5", alpha=0.15, linewidth=0, label="the gap")
    if np.isfinite(proof.primal):  # an early bound can be too far off to share an axis
        low, high = ax.get_ylim()
        ax.set_ylim(max(low, proof.primal - 1.1 * proof.scale), min(high, 4 * proof.scale))
    inset = ax.inset_axes([0.62, 0.62, 0.35, 0.3])
    inset.plot(steps, np.maximum((primal - dual) / proof.scale, _LEAST_SHOWN), "k.-", linewidth=1)
    inset.axhline(solution.tol, color="0.5", linestyle=":")
    inset.set_yscale("log")
    inset.set_title("relative gap, and tol", fontsize="x-small")
    inset.tick_params(labelsize="x-small")
    for each in (ax, inset):
        if steps[-1] > _FEW_ITERATIONS:
            each.set_xscale("log")
        else:
            each.xaxis.get_major_locator().set_params(integer=True)
    return finish(ax, f"{solution.title}\n{', '.join(solution.route)}", "iterations", "objective")


def history(solution: Solution, label: str | None = None, *, ax: Any = None) -> Any:
    """A baseline's objective after each update: the plain loss curve. Several can share an `ax`.

    Parameters
    ----------
    solution : Solution
        From the solver "gd", "sgd" or "accelerated".
    label : str, optional
        Its name in the legend.
    ax : matplotlib Axes, optional
    """
    if solution.history is None:
        raise ValueError('Only a baseline has a history. Solve with solver="gd", or use gap().')
    ax = axes_for(ax)
    position, updates = len(ax.lines), np.arange(1, len(solution.history) + 1)
    look = {"color": colour(position), "label": plain(label or solution.route[-1])}
    ax.plot(updates, solution.history, DASHES[position % len(DASHES)], **look)
    return finish(ax, solution.title, "updates", "objective")


def convergence(comparison: Comparison, against: str = "iterations", *, ax: Any = None) -> Any:
    """How far above the certified optimum each route is.

    Parameters
    ----------
    comparison : Comparison
    against : "iterations" or "time"
    ax : matplotlib Axes, optional
    """
    timed = arguments.choice("against", against, ("iterations", "time")) == "time"
    ax, best = axes_for(ax), comparison.solutions[comparison.reference]
    scale = comparison.problem.gap_scale(best.objective, best.witness is not None)
    for position, (name, solution) in enumerate(comparison.solutions.items()):
        look = {"color": colour(position), "label": plain(name)}
        values = np.array([solution.objective]) if solution.history is None else solution.history
        excess = np.maximum((values - best.certificate.dual) / scale, _LEAST_SHOWN)
        end = solution.seconds if timed else max(solution.iterations, 1)
        steps = np.arange(1, len(values) + 1) * end / len(values)
        if solution.history is None:
            ax.plot(steps, excess, marker(position), markersize=8, **look)
        else:
            ax.plot(steps, excess, DASHES[position % len(DASHES)], **look)
    ax.axhline(best.tol, color="0.5", linestyle=":", label="tol")
    ax.set(xscale="log", yscale="log")
    across = "seconds" if timed else "iterations"
    return finish(ax, repr(comparison.problem), across, "objective above the optimum, relative")


def primal_dual(comparison: Comparison, *, ax: Any = None) -> Any:
    """α against y f(x) for each route, with an inset of the two forms' decision values.

    Parameters
    ----------
    comparison : Comparison
        Of a problem with two classes.
    ax : matplotlib Axes, optional
    """
    exact = {
        n: s for n, s in comparison.solutions.items() if s.history is None and s.alpha is not None
    }
    if not exact or comparison.problem.loss.targets != "two classes":
        raise ValueError("primal_dual() needs a two-class comparison with a route that has α.")
    ax, shown = axes_for(ax), thinned(comparison.problem.data.n)
    for position, (name, solution) in enumerate(exact.items()):
        assert solution.alpha is not None
        look = {"marker": marker(position), "facecolors": "none", "edgecolors": colour(position)}
        size = 110 / (1 + position) ** 1.5  # so that each shows inside the last
        margins = comparison.margins[name][shown]
        ax.scatter(margins, solution.alpha[shown], size, label=plain(name), **look)
    if solution.support is not None:
        ax.axvline(1, color="0.5", linestyle=":", label="the margin: α = 0 beyond it")
    if len(exact) > 1:
        names, inset = list(exact)[:2], ax.inset_axes([0.68, 0.6, 0.29, 0.34])
        one, other = (comparison.margins[name][shown] for name in names)
        inset.axline((one[0], one[0]), slope=1, color="0.7", linewidth=1)
        inset.plot(one, other, "k.", markersize=3)
        inset.set_xlabel(plain(names[0]), fontsize="x-small")
        inset.set_ylabel(plain(names[1]), fontsize="x-small")
        apart = np.abs(one - other).max()
        inset.set_title(f"y f(x), at most {apart:.0e} apart", fontsize="x-small")
        inset.tick_params(labelsize="x-small")
    return finish(ax, repr(comparison.problem), "y f(x)", "α")
