"""Standard errors for logistic regression, worked out while the data is at hand."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from dualgap.problems.certificate.judge import Verdict
from dualgap.problems.data.factor import Factor
from dualgap.problems.data.rows import summed
from dualgap.problems.support.arrays import Array

if TYPE_CHECKING:
    from dualgap.problems.formulations.logistic import Logistic

_MOST_COLUMNS = 1000
PENALISED = "penalised: shrinkage biases the estimates, so there are no p-values; use C=inf"


@dataclass(frozen=True, eq=False)
class Inference:
    """Arrays run over the columns and then the intercept. One note may stand for all."""

    log_likelihood: float
    notes: tuple[str, ...]
    parameters: int | None = None
    classical: Array | None = None
    sandwich: Array | None = None
    robust: bool = False  # which of the two is the default

    def table(self, theta: Array, names: list[Any], robust: bool | None, level: float) -> Any:
        import pandas as pd
        from scipy.special import ndtr, ndtri

        notes = np.broadcast_to(self.notes, len(theta))
        error = self.sandwich if (self.robust if robust is None else robust) else self.classical
        error = np.where(notes == "", np.nan if error is None else error, np.nan)
        coef = np.select(
            [notes == "diverges to +inf", notes == "diverges to -inf", np.char.endswith(notes, "identified")],
            [np.inf, -np.inf, np.nan], theta,
        )  # fmt: skip
        reach = ndtri((1 + level) / 2) * error
        with np.errstate(all="ignore"):
            columns = {
                "coef": coef, "std_err": error, "z": coef / error,
                "p_value": 2 * ndtr(-np.abs(coef / error)),
                "ci_low": coef - reach, "ci_high": coef + reach,
                "odds_ratio": np.exp(coef), "note": notes,
            }  # fmt: skip
        return pd.DataFrame(columns, names)


def infer(problem: "Logistic", verdict: Verdict) -> Inference:
    data, proof = problem.data, verdict.certificate
    loss = proof.primal - problem.penalty(verdict.coef_norm2)
    if problem.penalised:
        return Inference(-loss / problem.C, (PENALISED,))
    if not proof.proves(1e-4):
        return Inference(-loss, ("not converged",))
    if data.d > _MOST_COLUMNS:
        return Inference(-loss, (f"no errors are computed beyond {_MOST_COLUMNS:,} columns",))

    # θ moves along the columns of `free`, and the caller's parameters are `to_caller @ θ`.
    theta, width = data.to_local(verdict.coef, verdict.intercept), data.d + 1
    free, to_caller = np.eye(width), np.eye(width)
    to_caller[-1, :-1] = -data.columns.origin
    if problem.constraints and verdict.prices is not None:
        free = problem.constraints.free_directions(theta, verdict.prices, proof.primal)
    free[-1] *= data.fit_intercept

    wrong = 1 / (1 + np.exp(verdict.margins))
    if verdict.witness is not None:
        wrong *= verdict.alpha > 0  # in the limit the separated rows say nothing
    counts = data.sample_weight is None or np.array_equal(data.weights, np.round(data.weights))
    # For White's sandwich. Counts stand for repeated rows, but other weights scale a row's score.
    scores = data.weights * (1 if counts else data.weights) * wrong**2
    h = data.weights * wrong * (1 - wrong)
    bread, filling = summed(data.rows, lambda rows, *each: tuple(map(rows.gram, each)), h, scores)
    root = Factor(data.rows, h, 0.0, True, gram=bread).root()
    inverse_root, loose = _spread(root, free, to_caller, data.columns.size)
    aliased = loose
    if verdict.witness is not None:
        root = Factor(data.rows, data.weights, 0.0, True).root()
        aliased = _spread(root, free, to_caller, data.columns.size)[1]

    notes = np.full(width, "", dtype=object)
    notes[loose] = "separated, so not identified"
    if verdict.witness is not None:
        moving = np.abs(verdict.witness) * np.append(data.columns.size, 1)
        moving = loose & (moving > 1e-7 * moving.max())
        notes[moving] = np.where(
            verdict.witness[moving] > 0, "diverges to +inf", "diverges to -inf"
        )
    reach = np.abs(to_caller @ free).max(axis=1, initial=0) * np.append(
        data.columns.size + 1e-300, 1
    )
    notes[reach < 1e-9 * reach.max() + 1e-310] = "pinned by a constraint"
    notes[aliased] = "aliased, so not identified"

    covariance = to_caller @ inverse_root @ inverse_root.T
    meat = np.einsum("ij,ij->i", covariance @ filling, covariance)
    return Inference(
        log_likelihood=-loss,
        notes=tuple(notes),
        parameters=inverse_root.shape[1] if verdict.witness is None else None,
        classical=np.linalg.norm(to_caller @ inverse_root, axis=1),
        sandwich=np.sqrt(np.maximum(meat, 0)),
        robust=not counts,
    )


def _spread(root: Array, free: Array, to_caller: Array, size: Array) -> tuple[Array, Array]:
    """M with MMᵀ = (RᵀR)⁺ along `free`, and which parameters the data leaves undetermined."""
    unit = np.append(np.where(size > 0, size, 1.0), 1.0)
    length = np.linalg.norm(unit[:, None] * free, axis=0)
    free = free[:, length > 0] / length[length > 0]
    _, singular, right = np.linalg.svd(np.vstack([root @ free, np.zeros(free.shape[1])]))
    rank = np.count_nonzero(singular > 1e-12 * singular.max(initial=math.ulp(0)))
    drift = np.abs(to_caller @ free @ right[rank:].T).max(axis=1, initial=0) * unit
    undetermined = drift > 1e-6 * unit * (np.abs(to_caller) @ (1 / unit))
    return free @ right[:rank].T / singular[:rank], undetermined
