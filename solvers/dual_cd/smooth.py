"""Dual coordinate descent for the logistic and multinomial losses (Yu, Huang and Lin, 2011).

On large data two shards of rows are swept at once, each with its own copy of w, and the copies
are then averaged, after Ma and others' CoCoA+ (2015).
"""

import math
from collections.abc import Callable

import numpy as np

from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.problems.repair.dual import feasible
from dualgap.problems.support.threads import parallel_map
from dualgap.solvers.core.run import Run
from dualgap.solvers.dual_cd import smooth_jit
from dualgap.solvers.dual_cd.iterate import Iterate
from dualgap.solvers.dual_cd.smooth_jit import LogisticRows, MultinomialRows
from dualgap.solvers.dual_cd.sweeps_jit import IMBALANCE, INTERCEPT, shuffle

_LOGIT_OF_ZERO = -40.0
_LAST_TARGET = 1e-4  # of tol, for the sweeps' own estimate of the gap
_SHARDED_ENTRIES = 300_000  # with fewer, or under 3 to a column, merging costs more than it saves

Loss = LogisticRows | MultinomialRows


def solve(problem: Problem, run: Run, start: Point | None, most_sweeps: float) -> None:
    data, cost = problem.data, problem.cost
    if data.class_shape:
        beta = feasible(problem, start or problem.origin()).beta
        iterate = Iterate(problem, beta, start, data.class_shape[0] / cost.mean())
        many = MultinomialRows(data.y, cost, beta)
        _descend(iterate, smooth_jit.multinomial_sweep, many, run, int(most_sweeps))
        return
    beta, logits = np.zeros(data.n), np.full(data.n, _LOGIT_OF_ZERO)
    if start is not None and start.beta is not None:
        share = np.clip(start.beta * data.y / (cost + 1e-300), 1e-12, 1 - 1e-12)
        beta, logits = share * cost * data.y, np.log(share / (1 - share))
    iterate = Iterate(problem, beta, start, 4 / cost.mean())
    offset = np.empty(0) if data.offset is None else data.offset
    two = LogisticRows(data.y, cost, offset, beta, logits)
    _descend(iterate, smooth_jit.logistic_sweep, two, run, int(most_sweeps))


def _descend(
    iterate: Iterate, sweep: Callable[..., float], loss: Loss, run: Run, most_sweeps: int
) -> None:
    share, previous = 1.0, math.inf
    for count in range(most_sweeps + 1):
        gap = _sweep_once(iterate, sweep, loss, count)
        v, beta = iterate.theta[:IMBALANCE], iterate.beta
        objective = max(np.abs(beta).sum() / beta.ndim + np.vdot(v, v) / 2, 1e-300)  # roughly
        run.advance(1, gap / objective if count else None)
        # Each row was met before its own update, so the gap that is left is smaller.
        expected = gap * min(gap / previous, 1)
        previous = gap or math.inf
        last = run.spent or count == most_sweeps
        if last or (count > 1 and expected < share * run.tol * objective):
            run.offer(iterate.point())
            share /= 3
            if run.finished or share < _LAST_TARGET:
                return


def _sweep_once(iterate: Iterate, sweep: Callable[..., float], loss: Loss, seed: int) -> float:
    rows, order, theta, data = iterate.rows, iterate.live, iterate.theta, iterate.data
    shuffle(order, seed)
    if data.rows.entries < max(3 * data.d, _SHARDED_ENTRIES):
        gap = sweep(rows, loss, theta, order, 1.0)
    else:
        copies, halves = (theta, theta.copy()), np.array_split(order, 2)
        gap = sum(parallel_map(lambda k: sweep(rows, loss, copies[k], halves[k], 2.0), range(2)))
        theta += copies[1]
        theta *= 0.5
    theta[INTERCEPT] += rows.rho * theta[IMBALANCE]
    return gap
