"""Turns a finished run into a Solution."""

import math
from typing import Any

import numpy as np

from dualgap.problems.inference.fit import infer
from dualgap.problems.judge import Verdict
from dualgap.problems.losses.logistic import LogLoss
from dualgap.problems.losses.regression import Squared
from dualgap.problems.losses.softmax import Softmax
from dualgap.problems.problem import Problem
from dualgap.solvers.core.run import Run
from dualgap.solvers.results.solution import Solution
from dualgap.solvers.results.status import status_of
from dualgap.solvers.results.training import Training, Weighting


def conclude(run: Run) -> Solution:
    problem, data, report = run.problem, run.problem.data, run.report
    with run.timed():
        verdict = run.best or run.offer(problem.origin())
        status, message = status_of(run, verdict)
        members = _members(problem, verdict)
    if problem.constraints and verdict.prices is not None:
        theta = data.to_local(verdict.coef, verdict.intercept)
        members |= problem.constraints.report(theta, verdict.prices, verdict.certificate.dual)
    return Solution(
        status=status,
        message=message,
        certificate=verdict.certificate,
        tol=run.tol,
        title=repr(problem),
        recipe=problem.recipe(),
        model=problem.space.model(verdict.coef, verdict.intercept),
        classes=np.array([-1, 1]) if problem.loss.targets == "none" else data.classes,
        feature_names=data.names,
        n_features=data.d,
        coef_norm=verdict.coef_norm,
        witness=verdict.witness,
        route=tuple(run.route),
        iterations=run.iterations,
        history=report.history,
        reported_objective=report.reported_objective,
        unpolished_gap=report.unpolished_gap,
        compile_seconds=report.compile_seconds,
        rows_seen=report.rows_seen,
        training=Training.of(data),
        weighting=Weighting.of_problem(problem),
        **members,
        seconds=run.seconds,
    )


def _members(problem: Problem, verdict: Verdict) -> dict[str, Any]:
    """The members of a Solution that depend on the loss."""
    loss, data = problem.loss, problem.data
    members: dict[str, Any] = {"alpha": problem.signed(verdict.beta) + 0.0}  # without −0
    if isinstance(loss, LogLoss | Softmax):
        return members | {"probabilistic": True, "inference": infer(problem, verdict)}
    if loss.convex and (problem.box_qp is None or isinstance(loss, Squared)):
        return members

    slack = loss.value(data.y, verdict.fitted(problem.data))
    members["slack"] = None if problem.hard else np.sqrt(slack) if loss.smoothness else slack
    if loss.targets == "two classes":
        members["margin"] = 1 / verdict.coef_norm if verdict.coef_norm else math.inf
    if not loss.convex:
        return members | {"alpha": None, "bound_source": "SCIP's branch and bound, not recomputed"}
    interval = verdict.interval
    if interval is None and data.fit_intercept and problem.intercept_is_open:
        scores = verdict.fitted(problem.data) - verdict.intercept
        interval = loss.best_intercepts(data.y, problem.cost, scores)
    return members | {"support": np.flatnonzero(verdict.beta != 0), "intercept_interval": interval}
