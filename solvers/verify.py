"""`verify`: whether a model is the optimum for given data, taking nothing stored on trust.

Only the statement of the problem, and the numbers that predict, are read from the model.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import fields
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from dualgap.problems.certificate.check import Certificate
from dualgap.problems.data import inputs
from dualgap.problems.formulations.logistic import Logistic, Multinomial
from dualgap.problems.formulations.novelty import NoveltySVM
from dualgap.problems.formulations.regression import LeastSquares, RegressionSVM
from dualgap.problems.formulations.svm import HardMarginSVM, KernelSVM, SoftMarginSVM
from dualgap.problems.formulations.zero_one import ZeroOneSVM
from dualgap.problems.penalties.base import Penalty
from dualgap.problems.penalties.groups import GroupLasso
from dualgap.problems.penalties.lasso import L1, ElasticNet
from dualgap.problems.penalties.ridge import L2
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
    "NoveltySVM": lambda X, y, fit_intercept, **rest: NoveltySVM(X, **rest),
    "RegressionSVM": RegressionSVM,
    "SoftMarginSVM": SoftMarginSVM,
    "ZeroOneSVM": ZeroOneSVM,
}
PENALTIES: dict[str, Callable[..., Penalty]] = {
    kind.__name__: kind for kind in (L2, L1, ElasticNet, GroupLasso)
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


def verify(
    model: Solution | Ensemble,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    offset: Any = None,
    trials: Any = None,
    clusters: Any = None,
) -> Verification:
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
    offset, trials, clusters : array-like, optional
        Those of the fit, if it had them.
    """
    parts = model.solutions if isinstance(model, Ensemble) else (model,)
    recipe = parts[0].recipe
    make = _constructor(recipe, {"offset": offset, "trials": trials, "clusters": clusters})
    tol = parts[0].tol if 0 < parts[0].tol <= _LOOSEST_TOL else _DEFAULT_TOL
    if model.classes is not None and recipe["problem"] != "NoveltySVM" and trials is None:
        ours, theirs = model.classes.tolist(), _classes_of(y)
        if len(ours) == 2 and ours[::-1] == theirs:
            make = partial(make, positive=ours[1])
        elif ours != theirs:
            message = "NOT optimal: the data's classes are not the model's."
            return Verification(False, math.inf, math.nan, message)

    X = X if model.encoding is None else model.encoding.apply(X)
    weights = _weights(model, np.shape(X)[0], sample_weight)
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


def _constructor(recipe: dict[str, Any], by_row: dict[str, Any]) -> Make:
    """`by_row` is what the caller gave of the data that no model holds."""
    if recipe["problem"] not in PROBLEMS:
        raise ValueError(
            f"The model solves {recipe['problem']}, which is not one of dualgap's own problems. "
            "Use dualgap.certify with the problem."
        )
    settings = dict(recipe["settings"])
    for name, values in by_row.items():
        if recipe.get(name, False) != (values is not None):
            had = f"with {name}=, so pass it" if values is None else f"with no {name}, so pass none"
            raise ValueError(f"The model was fitted {had}.")
        if values is not None:
            settings[name] = values
    if recipe["constrained"]:
        if not recipe.get("affine_constraints"):
            raise ValueError(
                "The model's constraints were not saved, as only linear ones are, and only from "
                "format 2. Use dualgap.certify with the problem."
            )
        from dualgap.problems.constraints import affine

        settings["constraints"] = affine.from_data(recipe["affine_constraints"])
    if (penalty := settings.get("penalty")) is not None:
        if not isinstance(penalty, dict):
            raise ValueError(
                f"The model's penalty, {penalty}, is code, and is not saved. Use dualgap.certify "
                "with the problem."
            )
        settings["penalty"] = PENALTIES[penalty["name"]](**penalty["arguments"])
    return partial(PROBLEMS[recipe["problem"]], **settings)


def _classes_of(y: Any) -> list[Any]:
    labels = np.ravel(y)
    if (labels == labels[:1]).all():
        return list(labels[:1])
    return list(inputs.read_labels(y, len(labels))[0].tolist())


def _weights(model: Solution | Ensemble, n: int, sample_weight: Any) -> dict[str, Any]:
    """The constructor's arguments for the weights."""
    weighting = model.weighting
    if sample_weight is None and weighting.by_row:
        sample_weight = weighting.sample
        if sample_weight is None:
            raise ValueError(
                "The model was fitted with a weight for each row, and saved without them. Give "
                "the weights again, or save the model with rows=True."
            )
        if len(sample_weight) != n:
            raise ValueError(f"The model has weights for {len(sample_weight):,} rows, not {n:,}.")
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
    proof = certify(problem, model.coef.T, model.intercept, fresh.alpha, tol)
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
    with using_threads():
        predicted = model.decide(data.X)
    if isinstance(model, LinearModel):  # a precomputed kernel, whose columns are the rows
        beta = model.coef if len(model.coef) == data.n else None
    elif isinstance(model, PairModel) and model.pool.kernel is None:
        beta = model.expansion(data.n) if model.support.max(initial=0) < data.n else None
    else:
        beta = _on_rows_of(problem, model.vectors, model.beta, predicted)
    if beta is None:
        return _Finding(math.inf, math.nan, "Its support vectors are not all rows of this data.")
    with using_threads():
        judged = problem.space.times(beta) + model.intercept
    if not np.abs(judged - predicted).max() <= _SAME_SCORES * (1 + np.abs(judged).max()):
        return _Finding(math.inf, math.nan, "It does not predict with this problem's kernel.")
    return _finding(certify(problem, None, model.intercept, problem.signed(beta), tol))


def _on_rows_of(problem: Problem, vectors: Matrix, beta: Array, scores: Array) -> Array | None:
    """β on the problem's rows, or None unless each support vector is one of them.

    Among repeated rows, the largest β goes to the row that wants it most, at the model's `scores`.
    """
    data, qp = problem.data, problem.box_qp
    assert qp is not None
    copies = defaultdict(list)
    for row, key in enumerate(_keys(data.X)):
        copies[key].append(row)
    keys, spread, residuals = list(_keys(vectors)), np.zeros(data.n), qp.p - scores
    for position in np.argsort(-np.abs(beta)):
        sign, size, rows = np.sign(beta[position]), abs(beta[position]), copies[keys[position]]
        if not rows:
            return None
        room = qp.high[rows] if sign > 0 else -qp.low[rows]
        # First a row whose box holds it, then the largest residual, then the tightest box.
        best = np.lexsort((-room, sign * residuals[rows], room >= size * (1 - _SAME_SCORES)))[-1]
        spread[rows.pop(best)] = beta[position]
    return spread


def _keys(X: Matrix) -> Iterator[tuple[bytes, bytes]]:
    """Equal for equal rows, whether they are dense or sparse."""
    rows = sp.csr_array(X.astype(np.float64))
    rows.eliminate_zeros()
    columns = rows.indices.astype(np.int64)
    for start, end in pairwise(rows.indptr):
        yield columns[start:end].tobytes(), rows.data[start:end].tobytes()
