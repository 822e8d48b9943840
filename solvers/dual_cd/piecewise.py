"""Dual coordinate descent on a box QP (Hsieh and others, 2008; Ho and Lin, 2012, for regression).

Settled rows are left out, as in Joachims' shrinking (1999), and checked from time to time.
"""

import math

import numpy as np

from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import Array
from dualgap.solvers.core.run import Run
from dualgap.solvers.dual_cd import iterate
from dualgap.solvers.dual_cd.difficulty import steps_to_bound
from dualgap.solvers.dual_cd.piecewise_jit import LEAST_WORK, PROGRESS, RECORD, State, settle
from dualgap.solvers.dual_cd.sweeps_jit import IMBALANCE, INTERCEPT

_FIRST_TARGET = 0.6  # of tol, for the sweeps' own estimate of the gap; halved by each failed offer
_LAST_TARGET = 1e-4
_WORK_BETWEEN_CHECKS = 6.0  # in sweeps of all rows
_FIRST_WORK = 2.0  # enough to tell whether the Gram matrix will pay
_NEARLY = 30  # after a check within this factor of the target, rows left out seldom move again


class _Sweeps(iterate.Iterate):
    def __init__(self, problem: Problem, start: Point | None) -> None:
        qp = problem.box_qp
        assert qp is not None
        super().__init__(problem, RECORD, start, 0.0 if qp.q is None else float(qp.q.mean()))
        self.qp, records = qp, self.records
        records["p"], records["low"], records["high"] = qp.p, qp.low, qp.high
        if qp.q is not None:
            records["q"] = qp.q
        self._progress = np.array([(math.inf, math.inf, 0.0)], PROGRESS)
        self.progress = self._progress[0]
        self.unsettled = self.live
        self.scale = math.inf  # the size of the objective

    def _settle(self, order: Array, enough: float, work: float, shuffled: bool) -> None:
        # At a classifier's optimum, Σα is at most twice the objective.
        margins = self.problem.loss.targets == "two classes" and self.data.offset is None
        state = State(
            self.theta, self.last_theta, self.schedule, self._progress,
            float(self.qp.epsilon), 2 * self.scale if margins else math.inf,
        )  # fmt: skip
        most_work = float(self.progress["work"] + work)
        self.unsettled = order[: settle(self.rows, state, order, enough, most_work, shuffled)]

    def check(self) -> float:
        """Sweep all rows once, and return the relative gap that was met.

        If few will move, they are taken in their stored order, which is faster.
        """
        shuffled = 8 * len(self.unsettled) > len(self.live)
        self.progress["gap"] = math.inf
        self._settle(self.live.copy(), 0.0, 0.0, shuffled)
        beta, qp = self.beta(), self.qp
        dual = beta @ qp.p - self.squared_norm(beta) / 2
        if qp.q is not None:
            dual -= (qp.q * beta) @ beta / 2
        if qp.epsilon:
            dual -= qp.epsilon * np.abs(beta).sum()
        self.scale = abs(float(dual)) + 1e-300
        return self.gap

    def settle(self, gap: float, work: float) -> None:
        """Sweep the unsettled rows, as far as this relative gap."""
        self._settle(self.unsettled, gap * self.scale, work, True)

    @property
    def gap(self) -> float:
        return float(self.progress["gap"]) / self.scale

    def balanced_beta(self) -> Array | None:
        """β with the right sum, if the free rows can restore it. That costs the dual little."""
        beta, qp = self.beta(), self.qp
        if not self.data.fit_intercept:
            return beta
        room = np.minimum(np.minimum(beta - qp.low, qp.high - beta), np.abs(beta))
        excess, total = float(beta.sum()) - self.problem.balance, float(room.sum())
        if total > abs(excess):
            return np.asarray(beta - (excess / total) * room)
        return beta if abs(excess) <= 1e-12 * np.abs(beta).sum() else None

    def move_to_best_intercept(self) -> None:
        """With no row free, Σβ does not answer to b, whose updates would creep to the next kink."""
        data, problem = self.data, self.problem
        scores = problem.space.scores(self.point(self.beta()))
        low, high = problem.loss.best_intercepts(data.y, problem.cost, scores)
        self.theta[INTERCEPT] += (low + high) / 2 + self.rows.rho * self.theta[IMBALANCE]


def solve(problem: Problem, run: Run, start: Point | None, most_sweeps: float) -> None:
    sweeps = _Sweeps(problem, start)
    share, goal, work = _FIRST_TARGET, 0.0, 0.0
    while share > _LAST_TARGET:
        target, plain = share * run.tol, not sweeps.now["streak"]
        count_before, work_before = sweeps.now["sweeps"], sweeps.progress["work"]
        checked_gap = sweeps.check()
        if plain:
            goal = max(iterate.RESTART_FALL * min(checked_gap, 1e3), target / 2)
        if not (plain and checked_gap <= target) and run.iterations_left > 1:
            between_checks = _WORK_BETWEEN_CHECKS if count_before else _FIRST_WORK
            sweeps.settle(goal, min(between_checks, LEAST_WORK * (run.iterations_left - 1.5)))
        gap, new_work = sweeps.gap, sweeps.progress["work"] - work_before
        run.advance(int(sweeps.now["sweeps"] - count_before), min(gap, 1.0))
        work += new_work * sweeps.sweep_cost
        if gap <= goal or sweeps.restart_is_due:
            sweeps.restart()

        last = run.spent or work >= most_sweeps or math.isnan(gap)
        arrived = plain and gap <= target and checked_gap <= _NEARLY * target
        if not (arrived or last):
            if checked_gap > 0:
                sweeps.consider_gram(run, gap, (gap / checked_gap) ** (1 / new_work))
            continue
        sweeps.restart()
        beta = sweeps.balanced_beta()
        if beta is None and not last:
            sweeps.move_to_best_intercept()
            continue
        point = sweeps.point(sweeps.beta() if beta is None else beta)
        run.offer(problem.with_best_intercept(point))
        if run.finished or last:
            return
        sweeps.refine(point)
        share /= 2


def rough_point(problem: Problem) -> Point:
    """Two sweeps, at a C so small that they get somewhere."""
    easy = 1 / (steps_to_bound(problem.with_C(1.0)) + 1e-100)
    sweeps = _Sweeps(problem.with_C(min(problem.C, easy)), None)
    sweeps.check()
    sweeps.settle(math.inf, 0.0)
    return sweeps.point(sweeps.beta())
