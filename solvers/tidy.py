"""Removes from a certified answer what is within `tol` and yet would mislead.

Each change is only a proposal. It is kept if it is certified too.
"""

import numpy as np

from dualgap.problems.judge import Verdict, judge
from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.solvers.core.run import Run

_FAINT_SCORES = 0.05  # a model that moves no score further is in its loss's linear range
_NOISE = 1e-6  # scores that differ by less, and multipliers that cancel this far, are rounding
_NO_WORSE = 1e-14  # objectives this close, relatively, are equal


def tidy(run: Run) -> None:
    problem = run.problem
    if run.spent or not problem.loss.convex:
        return
    if run.best and (lossless := _at_no_cost(problem, run.best, run.certified)):
        run.keep(judge(problem, lossless, run.tol))
    proposers = [_without_faint_support]
    if run.best is not None and (problem.balance or _spread(problem, run.best) <= _FAINT_SCORES):
        proposers += [_without_noise, _with_faint_signal]
    for propose in proposers:
        best = run.best
        if best is None or not (run.certified or propose is _without_noise):
            continue
        if (point := propose(problem, best)) is None:
            continue
        verdict, before = judge(problem, point, run.tol), best.certificate
        no_worse = verdict.certificate.primal <= before.primal + _NO_WORSE * before.scale
        if no_worse or propose is _without_faint_support:
            run.keep(verdict)


def _at_no_cost(problem: Problem, best: Verdict, certified: bool) -> Point | None:
    """If the free columns alone clear every margin, the optimum is 0, and only 0 is within `tol`."""
    free = problem.penalty.free
    if free is None or problem.box_qp is None or problem.loss.targets != "two classes":
        return None
    underflowed = best.certificate.primal == 0 and best.coef[~free].any()
    if certified and not underflowed:
        return None
    if not best.certificate.primal < _NOISE * problem.cost.sum():
        return None
    scale = 2.0 if problem.data.offset is None else 1.0  # which clears the margins with room
    return Point(scale * np.where(free, best.coef, 0.0), scale * best.intercept, 0 * best.beta)


def _without_faint_support(problem: Problem, best: Verdict) -> Point | None:
    """A row on the margin whose α is 0 is approached slowly, and is no support vector."""
    if problem.box_qp is None or not (
        problem.piecewise_linear or problem.loss.targets != "numbers"
    ):
        return None
    support = np.flatnonzero(best.beta != 0)  # many times faster than on the numbers
    sizes = np.abs(best.beta[support]) / (1 if problem.hard else problem.cost[support])
    # Among many support vectors some are faint by chance, so the threshold falls with their count.
    faint = sizes < min(1e-4, 1e-2 / max(len(support), 1)) * sizes.max(initial=0)
    if not faint.any():
        return None
    beta = best.beta.copy()
    beta[support[faint]] = 0
    return problem.with_best_intercept(best.point(problem)._replace(beta=beta))


def _spread(problem: Problem, best: Verdict) -> float:
    """The range of the scores on a sample of rows, in the units of y."""
    stride = problem.data.n // 64 + 1
    unit = np.ptp(problem.data.y[::stride]) if problem.loss.targets == "numbers" else 1.0
    scores = best.scores[::stride]
    spread = (
        scores.max(axis=0) - scores.min(axis=0) if problem.data.fit_intercept else np.abs(scores)
    )
    return float(spread.max() / (unit or 1.0))


def _without_noise(problem: Problem, best: Verdict) -> Point | None:
    """Where the optimum is w = 0, noise would be reported, drawn and used as a direction."""
    if not (problem.space.explicit and problem.penalised and best.coef.any()):
        return None
    scale = float(np.abs(best.beta).sum()) if problem.balance else 1.0
    if _spread(problem, best) > _NOISE * scale:
        return None
    terms = np.multiply.outer(problem.data.columns.size, np.abs(best.beta).sum(axis=0))
    if problem.penalty.ridge is not None and (np.abs(best.coef) > _NOISE * terms).any():
        return None  # Σ βx does not cancel: this w is small only because C or the columns are
    tied = problem.constraints and problem.constraints.involve_intercept
    return best.point(problem)._replace(coef=0 * best.coef, intercept=best.shift if tied else None)


def _with_faint_signal(problem: Problem, best: Verdict) -> Point | None:
    """With tiny columns or C, even w = 0 is within `tol`, but ranks nothing. There w = Σ βx."""
    ridge = problem.penalty.ridge is not None and problem.penalty.free is None
    if not (ridge and problem.space.explicit and problem.loss.smoothness) or problem.constraints:
        return None
    if _spread(problem, best) > _FAINT_SCORES:
        return None
    data = problem.data
    fitted = best.fitted(problem.data)
    if data.fit_intercept:
        fitted += sum(problem.loss.best_intercepts(data.y, problem.cost, fitted)) / 2
    return Point(beta=problem.loss.multipliers(data.y, problem.cost, fitted))
