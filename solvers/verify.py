"""`verify`: whether a model is the optimum for given data, taking nothing stored on trust.

Only the statement of the problem, and the numbers that predict, are read from the model.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import fields
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from dualgap.problems.certificate.check import Certificate
from dualgap.problems.data import inputs
from dualgap.problems.formulations.logistic import Logistic, Multinomial
from dualgap.problems.formulations.regression import LeastSquares
from dualgap.problems.formulations.svm import HardMarginSVM, KernelSVM, SoftMarginSVM
from dualgap.problems.formulations.zero_one import ZeroOneSVM
from dualgap.problems.problem import Problem
from dualgap.problems.spaces.models import LinearModel
from dualgap.problems.support.arrays import Array, Matrix
from dualgap.problems.support.errors import InfeasibleError
from dualgap.problems.support.threads import using_threads
from dualgap.solvers.certify import certify
from dualgap.solvers.multiclass import Make, Split
from dualgap.solvers.results.ensemble import Ensemble, PairModel
from dualgap.solvers.results.solution import Solution, Status
from dualgap.solvers.solve import solve_quietly

# The constructor for each `recipe["problem"]`.
PROBLEMS: dict[str, Make] = {
    "HardMarginSVM": HardMarginSVM,
    "KernelSVM": KernelSVM,
    "LeastSquares": LeastSquares,
    "Logistic": Logistic,
    "Multinomial": Multinomial,
    "SoftMarginSVM": SoftMarginSVM,
    "ZeroOneSVM": ZeroOneSVM,
}
_DEFAULT_TOL = 1e-6
_LOOSEST_TOL = 1e-3  # a stored tol beyond this would pass almost anything, and is not used
_SAME_SCORES = 1e-8  # two sums of the same kernel terms differ by less, relatively
_SAME_ERRORS = 0.02  # standard errors at two certified points differ by less, relatively


class Verification(NamedTuple):
    """What `verify` found. With many classes, `gap` is the worst and `objective` the sum."""

    optimal: bool
    gap: float
    objective: float
    message: str


class _Finding(NamedTuple):
    gap: float
    objective: float
    fault: str = ""  # whatever is wrong besides the gap


def verify(model: Solution | Ensemble, X: Any, y: Any, sample_weight: Any = None) -> Verification:
    """Certify a fitted or loaded model afresh, on its training data.

    Parameters
    ----------
    model : Solution or Ensemble
        It is held to its own `tol`, or to 1e-6 if that is looser than 1e-3.
    X, y : array-like
        The training rows, as `predict` takes them, and their labels. They may be in any order,
        unless the kernel is precomputed or the model's own weights are used.
    sample_weight : array-like, optional
        The weights of the fit, which a model saved without its rows no longer holds.
    """
    parts = model.solutions if isinstance(model, Ensemble) else (model,)
    make = _constructor(parts[0].recipe)
    tol = parts[0].tol if 0 < parts[0].tol <= _LOOSEST_TOL else _DEFAULT_TOL
    if model.classes is not None and not _has_classes(y, model.classes):
        message = "NOT optimal: the data's classes are not the model's."
        return Verification(False, math.inf, math.nan, message)

    X = X if model.encoding is None else model.encoding.apply(X)
    weights = _weights(model, y, sample_weight)
    if isinstance(model, Ensemble):
        split = Split.of(make, X, y, model.pairwise, **weights)
        whole, problems = split.whole, (split.problem(member)[0] for member in split.members())
    else:
        whole = make(X, y, **weights)
        problems = (problem for problem in [whole])
    inputs.check_columns(whole.data.d, whole.data.names, model.n_features, model.feature_names)

    judge = _judge_linear if whole.space.explicit else _judge_kernel
    findings = [judge(problem, part, tol) for problem, part in zip(problems, parts, strict=True)]
    gap = max(finding.gap for finding in findings)
    fault = next((finding.fault for finding in findings if finding.fault), "")
    optimal = bool(gap <= tol) and not fault
    verdict = "Optimal" if optimal else "NOT optimal"
    message = f"{verdict} for this data: gap {gap:.1e}, tol {tol:g}, as {whole!r}. {fault}"
    return Verification(optimal, gap, sum(f.objective for f in findings), message.strip())


def _constructor(recipe: dict[str, Any]) -> Make:
    if recipe["constrained"]:
        raise ValueError(
            "Constraints are code, and are not saved. Use dualgap.certify with the problem."
        )
    if recipe["problem"] not in PROBLEMS:
        raise ValueError(
            f"The model solves {recipe['problem']}, which is not one of dualgap's own problems. "
            "Use dualgap.certify with the problem."
        )
    return partial(PROBLEMS[recipe["problem"]], **recipe["settings"])


def _has_classes(y: Any, classes: Array) -> bool:
    labels = np.ravel(y)
    if (labels == labels[:1]).all():
        return False
    return bool(inputs.read_labels(y, len(labels))[0].tolist() == classes.tolist())


def _weights(model: Solution | Ensemble, y: Any, sample_weight: Any) -> dict[str, Any]:
    """The constructor's arguments for the weights."""
    weighting = model.weighting
    if sample_weight is None and weighting.by_row:
        sample_weight = weighting.sample
        if sample_weight is None:
            raise ValueError(
                "The model was fitted with a weight for each row, and saved without them. Give "
                "the weights again, or save the model with rows=True."
            )
        if len(sample_weight) != len(y):
            raise ValueError(
                f"The model has weights for {len(sample_weight):,} rows, not {len(y):,}."
            )
    if weighting.class_factors is None or model.classes is None:
        return {"sample_weight": sample_weight}
    factors = dict(zip(model.classes.tolist(), weighting.class_factors.tolist(), strict=True))
    return {"sample_weight": sample_weight, "class_weight": factors}


def _finding(proof: Certificate, fault: str = "") -> _Finding:
    # `certify` scales a hard margin up until it is feasible, but the model that predicts is not.
    return _Finding(max(proof.bound, proof.primal_residual), proof.primal, fault)


def _judge_linear(problem: Problem, solution: Solution, tol: float) -> _Finding:
    model = solution.model
    if not isinstance(model, LinearModel):
        return _Finding(math.inf, math.nan, "The problem is linear, and the model is not.")
    try:
        fresh = solve_quietly(problem, solver="auto", tol=tol / 100)
    except InfeasibleError as error:
        return _Finding(math.inf, math.inf, str(error))
    proof = certify(problem, model.coef.T, model.intercept, fresh.alpha)
    if fresh.status == Status.SEPARATED or fresh.witness is not None:
        return _finding(proof, "The classes are separated, so no optimum exists.")
    if proof.proves(tol) and not _same_inference(solution.inference, fresh.inference):
        return _finding(proof, "The model's stored standard errors are not those of this data.")
    return _finding(proof)


def _same_inference(stored: Any, fresh: Any) -> bool:
    """Whether the figures that both hold agree. An older file may lack some."""
    if stored is None or fresh is None:
        return stored is None
    pairs = [
        (getattr(stored, field.name), getattr(fresh, field.name), 0.0) for field in fields(fresh)
    ]
    for name, matrix in stored.correlations.items():  # these are relative already
        pairs.append((matrix, fresh.correlations.get(name), _SAME_ERRORS))
    return all(
        old.shape == new.shape and np.allclose(old, new, _SAME_ERRORS, floor, equal_nan=True)
        for old, new, floor in pairs
        if isinstance(old, np.ndarray) and isinstance(new, np.ndarray)
    )


def _judge_kernel(problem: Problem, solution: Solution, tol: float) -> _Finding:
    data = problem.data
    model: Any = solution.model
    if isinstance(model, LinearModel):  # a precomputed kernel, whose columns are the rows
        beta = model.coef if len(model.coef) == data.n else None
    elif isinstance(model, PairModel) and model.pool.kernel is None:
        beta = model.expansion(data.n) if model.support.max(initial=0) < data.n else None
    else:
        beta = _on_rows_of(problem, model.vectors, model.beta)
    if beta is None:
        return _Finding(math.inf, math.nan, "Its support vectors are not all rows of this data.")
    with using_threads():
        judged = problem.space.times(beta) + model.intercept
        predicted = model.decide(data.X)
    if not np.abs(judged - predicted).max() <= _SAME_SCORES * (1 + np.abs(judged).max()):
        return _Finding(math.inf, math.nan, "It does not predict with this problem's kernel.")
    return _finding(certify(problem, None, model.intercept, beta * data.y))


def _on_rows_of(problem: Problem, vectors: Matrix, beta: Array) -> Array | None:
    """β on the problem's rows, or None unless each support vector is one of them, in its class."""
    data = problem.data
    copies = defaultdict(list)
    for row, key in enumerate(_keys(data.X, data.y)):
        copies[key].append(row)
    for rows in copies.values():
        rows.sort(key=data.weights.__getitem__)
    keys, spread = list(_keys(vectors, beta)), np.zeros(data.n)
    # Among repeated rows, the largest β goes to the largest weight, which bounds it.
    for position in np.argsort(-np.abs(beta)):
        if not (rows := copies[keys[position]]):
            return None
        spread[rows.pop()] = beta[position]
    return spread


def _keys(X: Matrix, signs: Array) -> Iterator[tuple[bool, bytes, bytes]]:
    """Equal for equal rows of one class, whether they are dense or sparse."""
    rows = sp.csr_array(X.astype(np.float64))
    rows.eliminate_zeros()
    columns = rows.indices.astype(np.int64)
    for start, end, sign in zip(rows.indptr[:-1], rows.indptr[1:], signs, strict=True):
        yield bool(sign > 0), columns[start:end].tobytes(), rows.data[start:end].tobytes()
