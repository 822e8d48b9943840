"""One fit under a sparse penalty: for a smooth loss, and for a piecewise linear one."""

import numpy as np

from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.problems.repair.prices import score_unit
from dualgap.problems.support.arrays import Array
from dualgap.solvers.core.run import Report, Run
from dualgap.solvers.proximal.losses import SmoothLoss, box_quadratic, smooth_loss
from dualgap.solvers.proximal.newton import Iterate
from dualgap.solvers.proximal.working_sets import settle

SHARE = 0.3  # of tol, which is what the method's own estimate of the gap must reach
_ATTEMPTS = 4  # each ten times as strict
_NARROWING = 0.2  # of the Huber loss's quadratic part, at each update of the multipliers
_NARROWEST = 1e-7  # of a score's unit; β = residual/width has few digits left beyond this
_MOST_UPDATES = 60
_NO_PROGRESS = 0.05  # an update that changes the gap by a smaller share had a misleading Hessian
_STALLED = 'Proximal Newton stalled. Rescale the columns, raise tol, or use solver="clarabel".'


def solve_smooth(problem: Problem, run: Run, start: Point | None) -> Report:
    certify(started(run, smooth_loss(problem), start), run)
    return Report(_STALLED)


def started(run: Run, loss: SmoothLoss, start: Point | None) -> Iterate:
    problem, data = run.problem, run.problem.data
    iterate = Iterate(problem, loss, run.memory_mb)
    if start is None or start.coef is None:
        start = problem.origin()._replace(intercept=None)
    assert start is not None and start.coef is not None
    intercept = start.intercept
    if intercept is None:
        intercept = np.zeros(data.class_shape)
        if problem.loss.targets == "numbers" and data.fit_intercept:
            residuals = data.y - data.scores(data.to_local(start.coef, 0.0))
            intercept = np.average(residuals, weights=data.weights)
    iterate.start_at(start.coef, intercept)
    return iterate


def certify(iterate: Iterate, run: Run) -> None:
    for attempt in range(_ATTEMPTS):
        settle(iterate, run.problem, SHARE * run.tol / 10**attempt, run)
        run.offer(iterate.point())
        if run.finished:
            return
        iterate.move_to(iterate.theta, iterate.loss)  # without the rounding that scores gather
        iterate.damp_less()


def solve_piecewise(problem: Problem, run: Run, start: Point | None) -> Report:
    """The method of multipliers (Rockafellar, 1976), whose subproblem has a Huber loss.

    Each subproblem's β is feasible for the dual, and for a linear program the method is finite.
    """
    qp, data, cost, unit = problem.box_qp, problem.data, problem.cost, score_unit(problem)
    assert qp is not None
    if not data.fit_intercept:  # the first residuals are then as large as the targets
        unit = max(unit, float(np.abs(qp.p).mean()))

    def huberised(beta: Array, width: float) -> SmoothLoss:
        centred = qp.p + width * beta / np.where(cost > 0, cost, 1.0)
        return box_quadratic(qp._replace(p=centred), cost / width)

    width, beta, tol, strictness = unit, np.zeros(data.n), 1e-3, SHARE
    if start is not None and start.beta is not None:
        width, beta = _NARROWING * unit, np.clip(start.beta, qp.low, qp.high)
    iterate = started(run, huberised(beta, width), start)
    before = np.inf
    for _ in range(_MOST_UPDATES):
        converged = settle(iterate, problem, tol, run)
        beta = np.clip(iterate.beta[0], qp.low, qp.high)
        f = iterate.scores[0] if data.offset is None else iterate.scores[0] + data.offset
        loss = problem.loss.total(data.y, cost, f).value
        gap = loss - problem.loss.dual_total(data.y, cost, beta).value + beta @ f
        gap /= loss + iterate.all.penalty(iterate.theta) + 1e-300
        run.advance(0, gap)
        if abs(gap - before) < _NO_PROGRESS * gap:
            iterate.renew_hessian()
        before = gap
        if (gap <= run.tol and tol <= run.tol) or run.spent:
            run.offer(problem.with_best_intercept(iterate.point()))
            if run.finished:
                return Report(_STALLED)
            strictness /= 3
        if not converged and gap <= run.tol:  # rounding in β grows as the width shrinks
            width = min(width / _NARROWING, unit)
        elif converged and gap > SHARE * run.tol:
            width = max(width * _NARROWING, _NARROWEST * unit)
        tol = min(tol, gap / 30) if gap > 30 * run.tol else strictness * run.tol
        iterate.use(huberised(beta, width))
    run.offer(problem.with_best_intercept(iterate.point()))
    return Report(_STALLED)
