"""Dual coordinate descent on a box QP (Hsieh and others, 2008; Ho and Lin, 2012, for regression).

Settled rows are left out, as in Joachims' shrinking (1999), and checked each time that the gap
has fallen far. The momentum is our own: without it, nearly repeated rows make the sweeps crawl.
It restarts when the dual falls, after O'Donoghue and Candès (2015).
"""

import math

import numpy as np

from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.problems.repair.dual import feasible
from dualgap.problems.support.arrays import Array
from dualgap.solvers.core.run import Run
from dualgap.solvers.dual_cd.difficulty import steps_to_bound
from dualgap.solvers.dual_cd.iterate import Iterate
from dualgap.solvers.dual_cd.piecewise_jit import LEAST_WORK, PROGRESS, Box, State, settle
from dualgap.solvers.dual_cd.sweeps_jit import IMBALANCE, INTERCEPT

_FIRST_TARGET = 0.3  # of tol, for the sweeps' own estimate of the gap; halved by each failed offer
_LAST_TARGET = 1e-4
_FIRST_CHECK = 1e-4  # the gap at which the rows that were left out are first checked
_FALL_BETWEEN_CHECKS = 1e-3
_ENTRIES_BETWEEN_CLOCKS = 1e7


class _Sweeps(Iterate):
    def __init__(self, problem: Problem, start: Point | None) -> None:
        qp, n = problem.box_qp, problem.data.n
        assert qp is not None
        beta = feasible(problem, start or problem.origin()).beta
        q = np.zeros(n) if qp.q is None else qp.q
        super().__init__(problem, beta, start, float(q.mean()))
        self.problem = problem
        # At a classifier's optimum, Σα is at most twice the objective.
        margins = problem.loss.targets == "two classes" and problem.data.offset is None
        p, low, high = (np.require(part, float, "CW") for part in (qp.p, qp.low, qp.high))
        self.box = Box(p, low, high, float(qp.epsilon), q, 2.0 if margins else math.inf)
        record = np.zeros(1, PROGRESS)
        self.state = State(beta, self.theta, beta.copy(), self.theta.copy(), np.zeros(n), record)
        self.progress = record[0]
        self.progress["separable"] = beta @ (p - q * beta / 2) - qp.epsilon * np.abs(beta).sum()
        self.unsettled = self.live.copy()

    def settle(self, enough: float, most_work: float, checking: bool) -> float:
        """Sweep the unsettled rows, or check them all, and return the estimated relative gap."""
        order = self.live.copy() if checking else self.unsettled
        count = settle(self.rows, self.box, self.state, order, enough, float(most_work), checking)
        self.unsettled = order[:count]
        if self.progress["sweeps"] == 1:
            return 1.0
        return min(float(self.progress["gap"] / (abs(self.progress["dual"]) + 1e-300)), 1.0)

    def balanced_beta(self) -> Array | None:
        """β with the right sum, if the free rows can restore it. That costs the dual little."""
        beta, box = self.beta, self.box
        if not self.data.fit_intercept:
            return beta
        room = np.minimum(np.minimum(beta - box.low, box.high - beta), np.abs(beta))
        excess, total = float(beta.sum()) - self.problem.balance, float(room.sum())
        if total > abs(excess):
            return np.asarray(beta - (excess / total) * room)
        return beta if abs(excess) <= 1e-12 * np.abs(beta).sum() else None

    def move_to_best_intercept(self) -> None:
        """With no row free, Σβ does not answer to b, whose updates would creep to the next kink."""
        data, problem = self.data, self.problem
        scores = data.scores(np.append(self.coef(), 0.0))
        low, high = problem.loss.best_intercepts(data.y, problem.cost, scores)
        best = (low + high) / 2 + self.rows.rho * self.theta[IMBALANCE]
        self.state.last_theta[INTERCEPT] += best - self.theta[INTERCEPT]
        self.theta[INTERCEPT] = best


def solve(problem: Problem, run: Run, start: Point | None, most_sweeps: float) -> None:
    sweeps = _Sweeps(problem, start)
    progress = sweeps.progress
    between_clocks = _ENTRIES_BETWEEN_CLOCKS / (problem.data.rows.entries + 1)
    share, next_check = _FIRST_TARGET, _FIRST_CHECK
    checking = trusted = False
    while share > _LAST_TARGET:
        target, before = share * run.tol, progress["sweeps"]
        enough = max(target, next_check)
        work = min(between_clocks, LEAST_WORK * run.iterations_left)
        gap = sweeps.settle(enough, min(progress["work"] + work, most_sweeps), checking)
        run.advance(int(progress["sweeps"] - before), gap)
        last = run.spent or progress["work"] >= most_sweeps
        # After one good check, the rows that were left out seldom move again.
        converged = gap <= 2 * target if checking else trusted and gap <= target
        if checking:
            next_check = _FALL_BETWEEN_CHECKS * gap
            trusted = next_check < _FIRST_CHECK
        checking = gap <= enough and not checking
        if not (checking or converged or last):
            continue
        beta = sweeps.balanced_beta()
        if beta is None and not last:
            sweeps.move_to_best_intercept()
            checking, trusted = True, False
        elif converged or last:
            point = sweeps.point()._replace(beta=sweeps.beta if beta is None else beta)
            run.offer(problem.with_best_intercept(point))
            if run.finished or last:
                return
            share /= 2


def rough_point(problem: Problem) -> Point:
    """Two sweeps, at a C so small that they get somewhere."""
    easy = 1 / (steps_to_bound(problem.with_C(1.0)) + 1e-100)
    sweeps = _Sweeps(problem.with_C(min(problem.C, easy)), None)
    sweeps.settle(0.0, 1.5, False)
    return sweeps.point()
