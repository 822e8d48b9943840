"""The values of C to try, where the caller names none. They follow the units of X and y."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from dualgap.problems.judge import judge
from dualgap.problems.penalties.ridge import L2
from dualgap.problems.penalties.sparse import SparsePenalty
from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.problems.spaces.kernel import KernelSpace
from dualgap.problems.spaces.linear import LinearSpace
from dualgap.problems.support import arguments
from dualgap.problems.support.arrays import Array
from dualgap.solvers.core.run import Run
from dualgap.solvers.solve import solve_quietly

_SPARSE_VALUES, _RIDGE_VALUES = 50, 20
# The last C over the first. As in glmnet it is less for wide data, which is soon fitted exactly.
_TALL_RANGE, _WIDE_RANGE = 1e3, 1e2
_INSIDE = 1 - 1e-6  # at the threshold itself, rounding would decide whether a column enters
_RIDGE_END = 1e3  # times the C at which one row's multiplier can move its own score by a unit
_EMPTY_TOL = 1e-10  # β is right to about the square root of the gap
_CORNER = 1e-12  # a score this close to a corner of the loss, relatively, is on it
_NOISE = 1e-10  # a correlation this small, against its terms, is rounding


def checked(Cs: Any) -> list[float]:
    if isinstance(Cs, str) or not isinstance(Cs, Iterable):
        raise TypeError(f"Cs must be a list of values of C, or None for the default, not {Cs!r}.")
    return [arguments.number("Each C", C, infinite=True) for C in Cs]


def default_grid(problem: Problem) -> list[float]:
    """Evenly spaced in log C, from a model that is empty or nearly so."""
    problem = problem.with_C(1.0).unconstrained()
    beta = _empty_model(problem).beta
    assert beta is not None
    if (first := _threshold(problem, beta)) is not None:
        data = problem.data
        span = _WIDE_RANGE if data.d > np.count_nonzero(data.weights) else _TALL_RANGE
        grid = _INSIDE * first * np.geomspace(1, span, _SPARSE_VALUES)
    else:
        grid = np.geomspace(*_ridge_range(problem, beta), _RIDGE_VALUES)
    return [float(C) for C in grid]


def keep_empty(run: Run) -> None:
    """At the start of a sparse grid, a model with a column just entering is within `tol` too."""
    problem = run.problem
    if problem.penalty.ridge is not None or run.best is None or run.spent:
        return
    penalised = slice(None) if problem.penalty.free is None else ~problem.penalty.free
    if run.best.coef[penalised].any() and not problem.constraints:
        verdict = judge(problem, _empty_model(problem), run.tol)
        if verdict.certificate.proves(run.tol):
            run.keep(verdict)


def _empty_model(problem: Problem) -> Point:
    """The best model that has only the intercept, the offset and the unpenalised columns."""
    data, loss, cost = problem.data, problem.loss, problem.cost
    if problem.penalty.free is not None and problem.penalty.ridge is None:
        return _fitted_on(problem, np.flatnonzero(problem.penalty.free))
    empty = problem.origin()
    f = np.zeros((data.n, *data.class_shape)) if data.offset is None else data.offset
    if data.fit_intercept:
        intercept = sum(loss.best_intercepts(data.y, cost, f)) / 2
        empty, f = empty._replace(intercept=intercept), f + intercept
    if loss.smoothness or not data.fit_intercept:
        return empty._replace(beta=loss.multipliers(data.y, cost, f))
    # Rows at a corner of the loss may take any β between its two slopes, and must make Σβ = 0.
    step = _CORNER * (np.abs(f).max() + np.abs(data.y).max())
    low, high = (loss.multipliers(data.y, cost, f + shift) for shift in (step, -step))
    room = (high - low).sum()
    share = np.clip(-low.sum() / room, 0, 1) if room > 0 else 0.0
    return empty._replace(beta=low + share * (high - low))


def _fitted_on(problem: Problem, columns: Array) -> Point:
    """The unpenalised fit on these columns alone."""
    data = problem.data
    if data.rows.local:
        X = data.X[:, columns]
    else:
        chosen = 1.0 * (np.arange(data.d)[:, None] == columns)
        X = data.rows.times(chosen) + data.columns.origin[columns]
    small = problem.with_penalty(L2()).on(LinearSpace(data.with_columns(X)))
    fit = solve_quietly(small.with_penalty(L2(np.zeros(len(columns)))), tol=_EMPTY_TOL)
    assert fit.coef is not None and fit.alpha is not None
    coef = np.zeros((data.d, *data.class_shape))
    coef[columns] = fit.coef.T
    return Point(coef, fit.intercept, problem.signed(fit.alpha))


def _threshold(problem: Problem, beta: Array) -> float | None:
    """The C up to which w = 0 is optimal, as CXᵀβ is a subgradient of R there. A ridge has none."""
    data, penalty = problem.data, problem.penalty
    if penalty.ridge is not None:
        return None
    v = data.rows.transposed_times(beta)
    if penalty.free is not None:
        v[penalty.free] = 0
    if not (_NOISE * np.abs(beta).sum() * data.columns.size < np.abs(v).T).any():
        return None
    if isinstance(penalty, SparsePenalty):
        return 1 / penalty.dual_norm(v)
    far = 1 / (_NOISE * np.abs(v).max())  # any other norm shows in where its conjugate ends
    if penalty.conjugate(far * v) < math.inf:
        return None
    return float(far * penalty.dual_scale(far * v, np.zeros_like(v)))


def _ridge_range(problem: Problem, beta: Array) -> tuple[float, float]:
    """From where all the rows together barely move a score, to where one row easily can.

    A row's multiplier Cβᵢ moves its own score by Cβᵢ‖xᵢ‖². The end is set by the median column, so
    that one column in large units does not leave the others unfitted.
    """
    data, space = problem.data, problem.space
    if isinstance(space, KernelSpace):
        length2 = typical_length2 = float(np.abs(space.diagonal).mean()) or 1.0
    else:
        squares = (data.columns.spread if data.fit_intercept else data.columns.size) ** 2
        if isinstance(problem.penalty, L2):
            squares = squares * problem.penalty.inverse
        squares = squares[squares > 0] if squares.any() else np.ones(1)
        length2 = float(squares.sum())
        typical_length2 = min(len(squares) * float(np.median(squares)), length2)
    unit = 1.0  # of the scores, over that of the loss's slope
    if problem.loss.targets == "numbers" and beta.any():
        unit = float(np.std(data.y) * data.weights.sum() / np.abs(beta).sum()) or 1.0
    mean_weight = float(data.weights.sum()) / np.count_nonzero(data.weights)
    first = unit / (float(data.weights.sum()) * length2)
    return first, _RIDGE_END * unit / (mean_weight * typical_length2)
