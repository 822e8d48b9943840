"""The 0-1 loss by SCIP, helped by convex solves before and after."""

import math
from dataclasses import replace

import numpy as np

from dualgap.problems.certificate.judge import Point, Verdict
from dualgap.problems.formulations.hinge import HingeProblem
from dualgap.problems.formulations.zero_one import ZeroOneSVM
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.cvxpy_lock import exclusive
from dualgap.problems.support.errors import InfeasibleError
from dualgap.solvers.core.run import Run
from dualgap.solvers.via_cvxpy import backends
from dualgap.solvers.via_cvxpy.route import CvxpyRoute

_DEFAULT_SECONDS = 60.0  # the search can outlast any patience, so it always has a limit


def branch_and_bound(problem: ZeroOneSVM, run: Run, start: Point | None, **options: object) -> None:
    if run.deadline == math.inf:
        run.deadline = run.started + _DEFAULT_SECONDS
    # A good incumbent gives a small M, which tightens every relaxation.
    run.enter("hinge")
    for b in (-1.0, 1.0):
        run.offer(problem.origin()._replace(intercept=b))
    if (hinge := _offer_convex(run, HingeProblem(problem.data, problem.C))) is not None:
        _refit(problem, run, hinge.margins > 1 - 1e-9)
    assert run.best is not None

    run.enter("cvxpy:scip")
    with exclusive():
        program = problem.primal_program(run.best.certificate.primal * (1 + 1e-6))
        outcome = backends.call(program.problem, "scip", problem.cone, run, True, options)
        point = program.read() if outcome.filled else None
    run.trouble = f"SCIP ended with {outcome.status}"
    if outcome.raw is not None:
        if point is not None:
            run.offer(point)
            _refit(problem, run, program.problem.var_dict["xi"].value < 0.5)
        bound = max(outcome.raw["model"].getDualbound(), 0.0)
        run.offer(problem.point_of(run.best)._replace(bound=bound))


def _offer_convex(run: Run, convex: HingeProblem) -> Verdict | None:
    inner = Run(convex, 1e-10)
    CvxpyRoute("clarabel", "primal")(convex, inner, None)
    return None if inner.best is None else run.offer(Point(inner.best.coef, inner.best.intercept))


def _refit(problem: ZeroOneSVM, run: Run, kept: Array) -> None:
    """The widest margin on the rows that are kept, exact where SCIP has tolerances."""
    data = replace(problem.data, weights=problem.data.weights * kept)
    if np.all(data.class_weights > 0):
        try:
            _offer_convex(run, HingeProblem(data, math.inf))
        except InfeasibleError:
            return
