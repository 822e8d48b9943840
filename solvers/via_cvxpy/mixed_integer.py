"""The 0-1 loss by SCIP's branch and bound, helped by convex solves before and after."""

import math
from typing import Any

import numpy as np

from dualgap.problems.formulations.svm import SoftMarginSVM
from dualgap.problems.formulations.zero_one import ZeroOneSVM
from dualgap.problems.judge import Verdict
from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.cvxpy_lock import exclusive
from dualgap.problems.support.deadline import time_limited
from dualgap.problems.support.errors import InfeasibleError
from dualgap.solvers.core.run import Report, Run
from dualgap.solvers.via_cvxpy import backends
from dualgap.solvers.via_cvxpy.route import CvxpyRoute

_DEFAULT_SECONDS = 60.0  # the search can outlast any patience, so it always has a limit


def branch_and_bound(
    problem: Problem, run: Run, start: Point | None, options: dict[str, Any]
) -> Report:
    assert isinstance(problem, ZeroOneSVM)
    # A good incumbent gives a small M, which tightens every relaxation.
    for b in (-1.0, 1.0):
        run.offer(problem.origin()._replace(intercept=b))
    if (hinge := _offer_convex(run, problem.C, problem.data.weights)) is not None:
        _refit(run, problem.data.y * hinge.fitted(problem.data) > 1 - 1e-9)
    assert run.best is not None

    run.enter("cvxpy:scip")
    with exclusive(), time_limited(_DEFAULT_SECONDS if run.seconds_left == math.inf else None):
        program = problem.primal_program(run.best.certificate.primal * (1 + 1e-6))
        outcome = backends.call(program.problem, "scip", problem.cone, run, True, options)
        point, out_of_time = program.read() if outcome.filled else None, run.seconds_left <= 0
    if outcome.raw is not None:
        if point is not None:
            run.offer(point)
            _refit(run, program.problem.var_dict["xi"].value < 0.5)
        bound = max(outcome.raw["model"].getDualbound(), 0.0)
        run.offer(run.best.point(problem)._replace(bound=bound))
    return Report(f"SCIP ended with {outcome.status}. Use fewer rows.", out_of_time)


def _offer_convex(run: Run, C: float, weights: Array) -> Verdict | None:
    data = run.problem.data
    convex = SoftMarginSVM(
        data.X, data.y, C, sample_weight=weights, fit_intercept=data.fit_intercept
    )
    inner = Run(convex, 1e-10)
    try:
        inner.apply(CvxpyRoute("clarabel", "primal").method(convex), None)
    except InfeasibleError:
        return None
    return None if inner.best is None else run.offer(Point(inner.best.coef, inner.best.intercept))


def _refit(run: Run, kept: Array) -> None:
    """The widest margin on the rows that are kept, exact where SCIP has tolerances."""
    data = run.problem.data
    if np.bincount(data.y > 0, data.weights * kept, 2).all():
        _offer_convex(run, math.inf, data.weights * kept)
