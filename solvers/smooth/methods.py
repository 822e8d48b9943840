"""The methods for logistic regression and least squares, with a ridge penalty or none."""

import math
from collections.abc import Sequence

from dualgap.problems.data.factor import MOST_COLUMNS, can_factorise
from dualgap.problems.losses.logistic import LogLoss
from dualgap.problems.losses.regression import Squared
from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.solvers.core import costs
from dualgap.solvers.core.continuation import with_starts
from dualgap.solvers.core.run import Method, Run
from dualgap.solvers.smooth import float32
from dualgap.solvers.smooth.exact import MOST_EXACT_COLUMNS
from dualgap.solvers.smooth.least_squares import factorise
from dualgap.solvers.smooth.newton import minimise
from dualgap.solvers.smooth.one_score import OBJECTIVES, LogisticObjective
from dualgap.solvers.smooth.sampled import ROWS_PER_PARAMETER
from dualgap.solvers.smooth.start import begin

# What a typical solve takes: passes and Hessians, or else passes alone.
_PASSES, _HESSIANS, _MATRIX_FREE_PASSES = 8, 3, 200
_MOST_FLOAT32_STEPS = 40
_SPARSE_TRIAL_PASSES = 25  # on nested one-hot columns L-BFGS crawls, and dual sweeps do not


def _is_smooth(problem: Problem) -> bool:
    ridge = problem.penalty.ridge is not None
    return type(problem.loss) in OBJECTIVES and ridge and problem.space.explicit


def _newton_cost(problem: Problem) -> float:
    rows = problem.data.rows
    one_pass = costs.one_pass(rows)
    passes: float = _MATRIX_FREE_PASSES
    if rows.sparse:  # columns that seldom meet are nearly uncorrelated, if rows outnumber them
        passes = min(10 + 20 * rows.d / rows.n, passes)
    if rows.d >= MOST_COLUMNS:
        return passes * one_pass
    sample = min(rows.n, ROWS_PER_PARAMETER * rows.d)
    hessian = sample * costs.gram_row(rows) + costs.cholesky(rows.d)
    return min(_PASSES * one_pass + _HESSIANS * hessian, passes * one_pass)


def _newton(problem: Problem, run: Run, start: Point | None) -> None:
    # With a Hessian on the short side of X it is sure to finish, and need not give way.
    may_crawl = problem.data.d > min(problem.data.n, MOST_COLUMNS - 1)
    passes = _SPARSE_TRIAL_PASSES if problem.data.rows.sparse else _MATRIX_FREE_PASSES
    allowance = max(run.allowance, passes * costs.one_pass(problem.data.rows))
    minimise(begin(problem, run, start), run, allowance if may_crawl else math.inf)


def _suits_float32(problem: Problem) -> bool:
    logistic = _is_smooth(problem) and type(problem.loss) is LogLoss and not problem.constraints
    return logistic and problem.penalty.free is None and float32.fits(problem.data.rows)


def _in_float32(
    problem: Problem, run: Run, start: Point | None, copy: float32.Float32Copy | None = None
) -> None:
    """Newton's method supplies any digits that float32 cannot, and then shows in the route."""
    data, copy = problem.data, copy or float32.Float32Copy(problem)
    if start is None or start.coef is None:
        theta = LogisticObjective(problem).null_model()
    else:
        theta = data.theta_of(start)
    most = min(run.iterations_left, _MOST_FLOAT32_STEPS)
    fit = copy.minimise(problem, theta, most, tol=0.7 * run.tol)
    run.advance(fit.steps)
    point = None if fit.theta is None else Point(*data.from_local(fit.theta), fit.beta)
    if point is not None and fit.within_tol:
        run.offer(point)
    if not run.certified:
        run.apply(NEWTON, point)


def _path_in_float32(runs: Sequence[Run]) -> None:
    copy = float32.Float32Copy(runs[0].problem)
    for run, start in with_starts(runs):
        run.enter(FLOAT32.name)
        _in_float32(run.problem, run, start, copy)


def _suits_factorising(problem: Problem) -> bool:
    data = problem.data
    squared = _is_smooth(problem) and type(problem.loss) is Squared and not problem.constraints
    wide_and_free = not problem.penalised and can_factorise(data.n, data.d)
    return squared and (data.d < MOST_COLUMNS or wide_and_free)


def _factorising_cost(problem: Problem) -> float:
    """With no penalty, the certificate factorises anyway. On Dask, passes are what count."""
    rows = problem.data.rows
    cost = 2 * costs.one_pass(rows) + rows.n * costs.gram_row(rows) + costs.cholesky(rows.d)
    preferred = not problem.penalised or (not rows.local and rows.d <= MOST_EXACT_COLUMNS)
    return min(cost, _newton_cost(problem) / 2) if preferred else cost


NEWTON = Method("newton", _newton, _is_smooth, _newton_cost)
FLOAT32 = Method("float32-newton", _in_float32, _suits_float32, lambda _: 0.0, _path_in_float32)
FACTORISE = Method("factorise", factorise, _suits_factorising, _factorising_cost)
