"""Exact zeros in w, where an outside solver leaves a sparse penalty's blocks only nearly zero."""

import numpy as np

from dualgap.problems.judge import judge
from dualgap.problems.penalties.base import by_column
from dualgap.problems.penalties.sparse import SparsePenalty
from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.problems.repair.prices import score_unit

# A block is dropped if its size is below this share of its slack. The first is the natural rule.
# The others spare a small true coefficient, where the solver was loose or the optimum degenerate.
_SHARES = (1.0, 1e-2, 1e-4, 1e-6)
_HELD = 1e-7  # of the largest entry: what an interior-point method leaves of one at its bound


def sparsified(problem: Problem, point: Point, tol: float) -> Point:
    """By complementarity, either w_B or the slack 1 − ‖v_B‖/λ is zero. The smaller one is."""
    penalty, data, w = problem.penalty, problem.data, point.coef
    if not isinstance(penalty, SparsePenalty) or w is None or point.beta is None:
        return point
    v = data.rows.transposed_times(point.beta) if point.subgradient is None else point.subgradient
    slack = (1 - penalty.saturation(v)) * by_column(penalty.l1 > 0, w)
    spread = data.columns.spread if data.fit_intercept else data.columns.size
    entries = np.abs(w) * by_column(np.where(spread > 0, spread, 1.0), w) / score_unit(problem)
    size = penalty.block_norms(entries)
    # A constraint such as w ≥ 0 can hold one entry at zero in a block that is kept.
    faint = _HELD * entries.max() if problem.constraints else 0.0

    candidates = []
    for share in _SHARES:
        coef = np.where((size < share * slack) | (entries < share * faint), 0.0, w)
        candidate = point._replace(coef=coef)
        if point.intercept is not None and data.fit_intercept and not problem.constraints:
            mean = data.columns.origin + data.columns.mean
            candidate = candidate._replace(intercept=point.intercept + mean @ (w - coef))
        proof = judge(problem, problem.with_best_intercept(candidate), tol).certificate
        if proof.proves(tol):
            return candidate
        candidates.append((proof.primal, candidate))
    return min(candidates, key=lambda pair: pair[0])[1]
