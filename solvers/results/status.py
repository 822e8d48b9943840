"""The status, which only the certificate decides, and a message with its cause and its cure."""

import math

import numpy as np

from dualgap.problems.data import inputs
from dualgap.problems.data.dataset import Dataset
from dualgap.problems.judge import Verdict
from dualgap.problems.problem import Problem
from dualgap.problems.spaces.kernel import KernelSpace
from dualgap.problems.support.arrays import Array
from dualgap.solvers.core.run import Run
from dualgap.solvers.results.solution import Status

# Beyond these, the columns' sizes or C are worth naming as a cause.
_UNEVEN, _LARGE_C = 1e3, 1e4
_TELLING = 0.1  # rounding that takes this share of tol is named as the cause
_FAR_OFF = 0.01  # at a larger gap, the solver's own trouble is the likelier cause
_NEGLIGIBLE = 1e-7  # a column's part in a separating direction, against the largest
_MOST_NAMED = 6  # columns in a message


def status_of(run: Run, verdict: Verdict) -> tuple[Status, str]:
    proof = verdict.certificate
    separation = "" if verdict.witness is None else _separation(run.problem, verdict.witness)
    if proof.proves(run.tol):
        return (Status.SEPARATED, separation) if separation else (Status.OPTIMAL, "")
    status, message = _shortfall(run, verdict)
    return status, f"{message} {separation}".strip()


def _shortfall(run: Run, verdict: Verdict) -> tuple[Status, str]:
    proof, report = verdict.certificate, run.report
    state = f"a gap of {proof.gap:.1e}, where tol is {run.tol:g}"
    if proof.primal == math.inf:
        state = "only an answer that breaks a constraint or a hard margin"
    baseline = report.history is not None
    other = 'use solver="auto"' if baseline else "carry on with warm_start=solution"
    if run.seconds_left <= 0:
        return Status.TIME_LIMIT, f"Time ran out with {state}. Raise time_limit, or {other}."
    if report.out_of_iterations or not run.iterations_left:
        stopped = "Not converged: stopped" if baseline else "Stopped"
        effort = f"{stopped} after {run.iterations:,} iterations with {state}."
        more_would_help = not report.trouble or not (baseline or run.iterations_left)
        cure = f"Raise max_iter, or {other}." if more_would_help else report.trouble
        return Status.ITERATION_LIMIT, f"{effort} {cure}"
    space = run.problem.space
    if (
        isinstance(space, KernelSpace)
        and space.shift.advice
        and proof.rounding > _TELLING * run.tol
    ):
        doubt = f"but it is uncertain by {proof.rounding:.1e}"
        return Status.INACCURATE, f"There is {state}, {doubt}. {space.shift.advice}"
    if verdict.obstacle and not (report.trouble and proof.gap > _FAR_OFF):
        return Status.INACCURATE, f"There is {state}. {verdict.obstacle}"
    if proof.primal < math.inf and proof.rounding > max(_TELLING * run.tol, proof.gap / 100):
        return Status.INACCURATE, (
            f"float64 cannot certify this problem: it has {state}, and rounding makes the gap "
            f"uncertain by {proof.rounding:.1e}. {_cure(run)}"
        )
    if report.trouble:
        return Status.INACCURATE, f"There is {state}. {report.trouble} {verdict.obstacle}".strip()
    if _resolution(run.problem, verdict) > _TELLING * run.tol:
        return Status.INACCURATE, (
            f"float64 cannot certify this problem: it has {state}, and the last digit of each "
            f"coefficient or multiplier is worth about that much. {_cure(run)}"
        )
    if proof.primal == math.inf:
        cure = (
            "Allow violations with a finite C." if run.problem.hard else "Loosen the constraints."
        )
        found = "The solver found neither a feasible model nor a proof that there is none."
        return Status.INACCURATE, f"{found} {cure}"
    return Status.INACCURATE, f"{run.route[-1]} stopped making progress with {state}. {_cure(run)}"


def _resolution(problem: Problem, verdict: Verdict) -> float:
    """About how much of the relative gap comes of holding the two points in float64."""
    if problem.space.explicit:
        size = float(np.linalg.norm(problem.data.columns.size))
        score_terms = float((problem.data.columns.size @ np.abs(verdict.coef)).max())
    else:
        size = math.sqrt(abs(problem.space.gram(np.arange(min(problem.data.n, 50)))).max())
        score_terms = size**2 * float(np.abs(verdict.beta).sum())
    ulp, mass = np.finfo(float).eps, float(np.abs(verdict.beta).sum())
    worth = (ulp * size * mass) ** 2 + ulp * score_terms * max(mass, float(problem.cost.max()))
    return float(worth / max(min(verdict.certificate.scale, abs(verdict.certificate.dual)), 1e-300))


def _cure(run: Run) -> str:
    """Only what applies to this problem."""
    problem, cures = run.problem, []
    spread = problem.data.columns.spread
    spread = spread[spread > 0]
    if not problem.space.explicit:
        if problem.kernel_choice.kernel == "poly":
            cures.append("lower degree or gamma")
        elif problem.kernel_choice.kernel in ("rbf", "laplacian") and problem.C > _LARGE_C:
            cures.append("raise gamma")
    elif len(spread) and (spread.max() > _UNEVEN or spread.max() > _UNEVEN * spread.min()):
        cures.append("standardise the columns")
    elif not problem.data.fit_intercept and (problem.data.columns.size > _UNEVEN).any():
        cures.append("centre the columns")
    if problem.C > _LARGE_C and problem.has_C:
        cures.append("lower C" if problem.C < math.inf else "set a finite C")
    cures.append("raise tol")
    text = ", ".join(cures[:-1]) + (", or " if len(cures) > 1 else "") + cures[-1]
    return f"{text[0].upper()}{text[1:]}."


def _separation(problem: Problem, witness: Array) -> str:
    data: Dataset = problem.data
    strength = np.abs(witness[:-1]).reshape(data.d, -1).max(axis=1) * data.columns.size
    count = np.count_nonzero(strength > _NEGLIGIBLE * strength.max())
    order = np.argsort(-strength, kind="stable")[:count]
    named = ", ".join(inputs.column_label(data.names, j) for j in order[:_MOST_NAMED])
    more = f" and {len(order) - _MOST_NAMED:,} more" if len(order) > _MOST_NAMED else ""
    cure = "Penalise" if problem.penalised else "Set a finite C, such as C=1.0, or drop"
    return (
        f"The classes are separated, wholly or in part, by {named}{more}, so no finite optimum "
        f"exists and those coefficients are arbitrary. {cure} the separating columns."
    )
