"""The result of a solve: a model, its multipliers, and the certificate that judged them."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from dualgap.problems import inputs
from dualgap.problems.arrays import Array
from dualgap.problems.certificate import Certificate
from dualgap.problems.model import Model
from dualgap.problems.threads import using_threads
from dualgap.solvers import tables


class Status(StrEnum):
    OPTIMAL = "optimal"
    SEPARATED = "separated"
    INACCURATE = "inaccurate"
    TIME_LIMIT = "time_limit"
    ITERATION_LIMIT = "iteration_limit"


class SolveWarning(UserWarning):
    """The status is not `optimal`."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution:
    """Immutable. Members that do not apply to the problem are None."""

    status: Status
    message: str  # the cause and the cure, when the status is not optimal
    certificate: Certificate
    tol: float
    title: str  # the problem, in one line
    model: Model
    classes: Array | None
    feature_names: inputs.Names
    n_features: int
    coef: Array | None
    coef_norm: float  # ‖w‖, in the kernel's space if there is one
    alpha: Array | None
    slack: Array | None = None
    support: Array | None = None
    margin: float | None = None
    intercept_interval: tuple[float, float] | None = None
    witness: Array | None = None  # a separating direction: d coefficients, then the intercept
    probabilistic: bool = False
    route: tuple[str, ...] = ()
    seconds: float = 0.0
    iterations: int = 0
    history: Array | None = None
    reported_objective: float | None = None  # what a CVXPY solver claimed as optimal
    unpolished_gap: float | None = None  # the gap of a CVXPY solver's own point

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    @property
    def objective(self) -> float:
        return self.certificate.primal

    @property
    def intercept(self) -> float:
        return self.model.intercept

    def decision_function(self, X: Any) -> Array:
        """f(x) for each row."""
        matrix, names = inputs.read_matrix(X)
        inputs.check_columns(matrix.shape[1], names, self.n_features, self.feature_names)
        with using_threads():
            values = self.model.decide(matrix)
        if not np.isfinite(values).all():
            inputs.refuse_non_finite(matrix, names)
            row = np.isfinite(values).all(axis=tuple(range(1, values.ndim))).argmin()
            raise ValueError(f"The model overflows at row {row} of X. Check that row's scale.")
        return values

    def predict(self, X: Any) -> Array:
        """The caller's label for each row."""
        values = self.decision_function(X)
        return values if self.classes is None else self.classes[(values > 0).view(np.int8)]

    def distance(self, X: Any) -> Array:
        """The signed distance of each row from the boundary, f(x)/‖w‖."""
        with np.errstate(all="ignore"):  # with w = 0 the boundary is infinitely far
            return self.decision_function(X) / self.coef_norm

    @property
    def predict_proba(self) -> Callable[[Any], Array] | None:
        """For a logistic model, a function of X that gives one column for each of `classes`."""
        return self._probabilities if self.probabilistic else None

    def _probabilities(self, X: Any) -> Array:
        from scipy.special import expit

        values = self.decision_function(X)
        return np.column_stack([expit(-values), expit(values)])

    def _rows(self) -> list[list[str]]:
        proof = self.certificate
        rows = [
            ["status", self.status + (f": {self.message}" if self.message else "")],
            ["objective", f"{proof.primal:.10g}"],
            ["dual bound", f"{proof.dual:.10g}"],
            ["gap", f"{proof.gap:.1e} (tol {self.tol:g})"],
        ]
        if self.classes is not None:
            rows.append(["classes", ", ".join(map(repr, self.classes.tolist()))])
        if self.coef is not None and self.coef.ndim == 1:
            names = self.feature_names
            shown = [
                f"{value:.4g}" if names is None else f"{names[j]} {value:.4g}"
                for j, value in enumerate(self.coef[:6])
            ]
            rows.append(["coef", ", ".join(shown) + (", ..." if len(self.coef) > 6 else "")])
        rows.append(["intercept", f"{self.intercept:.6g}"])
        if self.support is not None and self.alpha is not None:
            rows.append(["support", f"{len(self.support):,} of {len(self.alpha):,} rows"])
        if self.margin is not None:
            rows.append(["margin", f"{self.margin:.6g}"])
        effort = f"{self.iterations:,} iterations, {tables.duration(self.seconds)}"
        return [*rows, ["route", f"{' > '.join(self.route)} ({effort})"]]

    def __repr__(self) -> str:
        return tables.text(self.title, self._rows())

    def _repr_html_(self) -> str:
        return tables.html(self.title, self._rows())
