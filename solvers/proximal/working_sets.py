"""Chooses the blocks on which proximal Newton works, for one value of C.

The set grows as in celer (Massias, Gramfort and Salmon, 2018) and skglm (Bertrand and others,
2022), among the blocks that the gap-safe rule (Fercoq, Gramfort and Salmon, 2015) has not
discarded. Only the certificate, which reads every column, says that nothing was missed.
"""

import math

import numpy as np

from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import Array
from dualgap.solvers.core.run import Run
from dualgap.solvers.proximal.newton import Iterate

FEW_ENTRIES = 64  # a model this small is worked on whole
_FIRST_BLOCKS = 60
_GROWTH = 2  # new blocks in a round, for each that is in the support
# A zero block may soon move if its saturation is as far below 1 as the worst is above, within:
_NEAR = 0.85, 0.97
_BALANCED = 1e-6  # |Σβ| against Σ|β|, below which β counts as meeting the intercept's constraint
_MOST_ROUNDS = 100
_ROUGH = 1e-2  # the gap that is enough while many blocks have yet to enter


def settle(iterate: Iterate, problem: Problem, tol: float, run: Run) -> bool:
    """Minimise over all of θ, to a relative gap of about `tol`. Says whether that worked."""
    entries = iterate.all
    if len(entries) <= FEW_ENTRIES:
        iterate.work_on(np.ones(len(entries), dtype=bool))
        return iterate.minimise(tol, run)
    if not iterate.theta[entries.l1 > 0].any():
        iterate.work_on(entries.l1 == 0)
        iterate.minimise(_ROUGH, run)

    candidates, reached, converged = np.ones(len(entries), dtype=bool), math.inf, False
    for _ in range(_MOST_ROUNDS):
        if run.spent:
            break
        v = entries.flat(iterate.store.overestimate(iterate.beta))
        saturation = entries.saturation(v)
        support = (entries.norms(iterate.theta) > 0) | (entries.l1 == 0)
        known = iterate.chosen if reached < math.inf else support
        excess = float(np.max(saturation, where=~known, initial=1.0)) - 1
        if reached <= tol and not excess:
            return converged
        candidates |= saturation > 1
        candidates &= ~_surely_zero(iterate, problem, v, saturation)
        if excess or reached == math.inf:
            iterate.work_on(_grown(iterate, support, saturation * candidates))
        left_out = candidates & ~iterate.chosen
        crowded = np.max(saturation, where=left_out, initial=0.0) > 1
        reached = _ROUGH if crowded else min(_ROUGH, excess**2 / 100)
        reached = tol if reached < 30 * tol or not left_out.any() else reached
        converged = iterate.minimise(reached, run)
        if not left_out.any() and reached <= tol:
            return converged
    return False


def _grown(iterate: Iterate, support: Array, saturation: Array) -> Array:
    """The support, and the most saturated of the other blocks."""
    first = iterate.all.starts[:-1]
    outside = np.where(support, 0.0, saturation)
    room, scores = max(_FIRST_BLOCKS, _GROWTH * int(support[first].sum())), outside[first]
    near = min(max(2 - scores.max(), _NEAR[0]), _NEAR[1])
    scores = scores[scores > near]
    threshold = np.partition(scores, -room)[-room] if len(scores) > room else near
    return np.asarray(support | (outside >= threshold))


def _surely_zero(iterate: Iterate, problem: Problem, v: Array, saturation: Array) -> Array:
    """The gap-safe rule: the optimal β is within √(2·gap·max h) of a feasible one.

    It is applied only where β is feasible or scaling makes it so, which needs Σβ = 0.
    """
    entries, data, smoothness = iterate.all, problem.data, problem.loss.smoothness
    beta = iterate.beta.T if data.class_shape else iterate.beta[0]
    balanced = np.abs(v[entries.l1 == 0]).sum() <= _BALANCED * np.abs(beta).sum()
    if not (smoothness and balanced) or problem.penalty.free is not None or problem.constraints:
        return np.zeros(len(v), dtype=bool)
    scale, conjugate = 1.0, 0.0
    if (ridged := entries.l2 > 0).any():
        excess = np.maximum(saturation[ridged] - 1, 0) * entries.l1[ridged]
        conjugate = float(excess @ (excess / entries.l2[ridged])) / 2
    else:
        scale /= np.max(saturation, where=entries.l1 > 0, initial=1.0)
    beta = problem.loss.clip(data.y, problem.cost, scale * beta)
    dual = problem.loss.dual_total(data.y, problem.cost, beta).value - conjugate
    dual -= 0 if data.offset is None else np.vdot(beta, data.offset)
    primal = iterate.terms.value + entries.penalty(iterate.theta)
    radius = math.sqrt(
        2 * (abs(primal - dual) + _BALANCED * primal) * smoothness * problem.cost.max()
    )
    lengths = entries.norms(iterate.store.sizes[entries.column]) * math.sqrt(data.n)
    return np.asarray(scale * saturation + radius * lengths / entries.l1 < 1)
