"""Turns a finished run into a Solution. Only the certificate decides the status."""

import math
import time
from typing import Any

import numpy as np

from dualgap.problems.certificate.judge import Verdict
from dualgap.problems.data import inputs
from dualgap.problems.data.dataset import Dataset
from dualgap.problems.support.arrays import Array
from dualgap.solvers.baselines import NAMES as BASELINES
from dualgap.solvers.core.run import Run
from dualgap.solvers.results.solution import Solution, Status
from dualgap.solvers.results.training import Training, Weighting


def conclude(run: Run) -> Solution:
    problem, data = run.problem, run.problem.data
    verdict = run.best or run.offer(problem.origin())
    status, message = _status(run, verdict)
    members: dict[str, Any] = {
        "coef": verdict.coef if problem.space.explicit else None,
        "alpha": verdict.alpha,
        **problem.details(verdict),
    }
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
        classes=data.classes,
        feature_names=data.names,
        n_features=data.d,
        coef_norm=math.sqrt(verdict.coef_norm2),
        witness=verdict.witness,
        route=tuple(run.route),
        iterations=run.iterations,
        history=run.history,
        reported_objective=run.reported,
        unpolished_gap=run.unpolished_gap,
        training=Training.of(data),
        weighting=Weighting.of_problem(problem),
        **members,
        seconds=time.perf_counter() - run.started,
    )


def _status(run: Run, verdict: Verdict) -> tuple[Status, str]:
    proof = verdict.certificate
    separation = "" if verdict.witness is None else _separation(run.problem.data, verdict.witness)
    if proof.proves(run.tol):
        return (Status.SEPARATED, separation) if separation else (Status.OPTIMAL, "")

    state = f"a gap of {proof.gap:.1e}, where tol is {run.tol:g}"
    if proof.primal == math.inf:
        state = "no feasible model"
    baseline = any(step in BASELINES for step in run.route)
    other = 'use solver="native"' if baseline else "carry on with warm_start=solution"
    if run.seconds_left <= 0:
        status, message = (
            Status.TIME_LIMIT,
            f"Time ran out with {state}. Raise time_limit, or {other}.",
        )
    elif not run.iterations_left:
        status = Status.ITERATION_LIMIT
        far = "Not converged: stopped" if baseline else "Stopped"
        message = (
            f"{far} after {run.iterations:,} iterations with {state}. Raise max_iter, or {other}."
        )
    elif run.rounding > run.tol / 10 and (not run.trouble or proof.gap < 100 * proof.rounding):
        status = Status.INACCURATE
        message = (
            f"float64 cannot certify this problem: it has {state}, and rounding makes the gap "
            f"uncertain by {run.rounding:.1e}. {run.problem.space.scaling_advice()}"
        )
    elif run.trouble:
        status = Status.INACCURATE
        message = (
            f'{run.trouble}, leaving {state}. Standardise the columns, or use solver="native".'
        )
    else:
        status = Status.INACCURATE
        message = (
            f"Progress stopped with {state}: the problem is too ill-conditioned. "
            f"{run.problem.space.scaling_advice()}"
        )
    return status, f"{message} {separation}".strip()


def _separation(data: Dataset, witness: Array) -> str:
    strength = np.abs(witness[:-1]).reshape(data.d, -1).max(axis=1) * data.columns.size
    order = np.argsort(-strength, kind="stable")[
        : np.count_nonzero(strength > 1e-7 * strength.max())
    ]
    named = ", ".join(inputs.column_label(data.names, j) for j in order[:6])
    more = f" and {len(order) - 6:,} more" if len(order) > 6 else ""
    return (
        f"The classes are separated, wholly or in part, by {named}{more}, so no finite optimum "
        "exists and those coefficients are arbitrary. Set a finite C, such as C=1.0, or drop "
        "the separating columns."
    )
