"""The result of a solve: a model, its multipliers, and the certificate that judged them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import partial
from typing import Any, Self

import numpy as np

from dualgap.problems.certificate.check import Certificate
from dualgap.problems.inference.errors import Inference
from dualgap.problems.spaces.models import LinearModel, Model
from dualgap.problems.support.arrays import Array, Matrix
from dualgap.solvers.results import tables
from dualgap.solvers.results.archive import UNSAVED, record
from dualgap.solvers.results.predictor import Result, probabilities
from dualgap.solvers.results.statistics import Statistics
from dualgap.solvers.results.training import Training, frozen_copy

_SHOWN = 6  # coefficients, and classes, in a printed solution


class Status(StrEnum):
    """A string: "optimal", "separated", "inaccurate", "time_limit" or "iteration_limit"."""

    OPTIMAL = "optimal"
    SEPARATED = "separated"
    INACCURATE = "inaccurate"
    TIME_LIMIT = "time_limit"
    ITERATION_LIMIT = "iteration_limit"


@record("trace")
@dataclass(frozen=True, eq=False)
class Trace:
    """The certified bounds that a solve gives when it is stopped after each count of iterations."""

    iterations: Array
    primal: Array
    dual: Array


@record("solution")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution(Result, Statistics):
    """A model, its multipliers and its certificate. Members that do not apply are None.

    Attributes
    ----------
    status, message
        "optimal" only if the certificate proves it. Otherwise `message` has the cause and the cure.
    coef, intercept
        w and b. With many classes `coef` has a row for each, and a kernel model has none.
    objective, certificate, tol
        The model's objective, the `Certificate` that judged it, and the gap that was asked for.
    alpha
        The dual's multipliers, one for each row.
    slack, support, margin, intercept_interval
        For an SVM: ξ, the rows whose α is not 0, 1/‖w‖, and every b that is best for this w.
    witness
        If the classes are separated, the direction: d coefficients, then the intercept.
    prices, binding
        Each constraint's multiplier by name, and the names of those that hold the model back.
    route, iterations, seconds
        The methods that ran, in order, and their effort. `seconds` leaves out Numba's compiling.
    history, trace
        A baseline's objective after each update, and the bounds that `trace=True` records.
    """

    status: Status
    message: str  # the cause and the cure, when the status is not optimal
    certificate: Certificate
    tol: float
    title: str  # the problem, in one line
    recipe: dict[str, Any]  # what, with the data, makes the problem again
    model: Model
    coef: Array | None = field(default=None, metadata=UNSAVED)  # always a view of the model's w
    coef_norm: float  # ‖w‖, in the kernel's space if there is one
    alpha: Array | None
    slack: Array | None = None
    support: Array | None = None
    margin: float | None = None
    intercept_interval: tuple[float, float] | None = None
    witness: Array | None = None  # a separating direction: d coefficients, then the intercept
    prices: dict[Any, Any] | None = None  # each constraint's multiplier, by name
    binding: tuple[Any, ...] | None = None
    inference: Inference | None = None
    training: Training | None = None
    bound_source: str | None = None  # set when the lower bound is not a dual value of ours
    probabilistic: bool = False
    route: tuple[str, ...] = ()
    seconds: float = 0.0
    iterations: int = 0
    history: Array | None = None
    reported_objective: float | None = None  # what a CVXPY solver claimed as optimal
    unpolished_gap: float | None = None  # the gap of a CVXPY solver's own point
    compile_seconds: float | None = None  # what CVXPY took to compile the program
    rows_seen: int | None = None  # by a CVXPY solver, last
    trace: Trace | None = None

    def __post_init__(self) -> None:
        settle = partial(object.__setattr__, self)
        settle("status", Status(self.status))
        precomputed = self.recipe["settings"].get("kernel") == "precomputed"
        if isinstance(self.model, LinearModel) and not precomputed:
            self.model.coef.flags.writeable = False
            settle("coef", self.model.coef.T)
        weights = self.recipe["sample_weight"]
        if weights is not None and weights.flags.writeable:  # then it is the problem's own array
            settle("recipe", self.recipe | {"sample_weight": frozen_copy(weights)})
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    @property
    def objective(self) -> float:
        return self.certificate.primal

    @property
    def intercept(self) -> Any:
        return self.model.intercept

    @property
    def signed_alpha(self) -> Array:
        """β: αy for two classes, and otherwise α itself."""
        if self.alpha is None:
            raise AttributeError("This model holds no α. To keep α in a file, save with rows=True.")
        if self.training is not None and self.training.positive is not None:
            return np.where(self.training.positive, self.alpha, -self.alpha)
        return self.model.expansion(len(self.alpha)) if self.coef is None else self.alpha

    @property
    def _values_per_row(self) -> int:
        return int(np.size(self.intercept))

    @property
    def _needs_offset(self) -> bool:
        return bool(self.recipe.get("offset"))

    def _decide(self, X: Matrix) -> Array:
        return self.model.decide(X)

    def distance(self, X: Any, offset: Any = None) -> Any:
        """The signed distance of each row from the boundary, f(x)/‖w‖.

        Parameters
        ----------
        X : array, sparse matrix or frame
            Rows with the columns that were fitted.
        offset : number or array, optional
            Added to the scores. A model that was fitted with one needs it, if only as 0.
        """
        return self._on_rows(X, lambda values: values / self.coef_norm, offset)

    @property
    def predict_proba(self) -> Callable[..., Any] | None:
        """For a logistic model, a function of (X, offset=None): a column for each of `classes`."""
        return self._probabilities if self.probabilistic else None

    def _probabilities(self, X: Any, offset: Any = None) -> Any:
        return self._on_rows(X, probabilities, offset)

    def without_rows(self) -> Self:
        """The same model, with nothing about any training row but a kernel's support vectors."""
        is_linear = self.coef is not None
        return replace(
            self,
            model=replace(self.model),  # type: ignore[type-var]  # less what predicting has cached
            alpha=None if is_linear else self.alpha,
            support=None if is_linear else self.support,
            slack=None,
            recipe=self.recipe | {"sample_weight": None},
            training=self.training and self.training.without_rows(),
            weighting=self.weighting.without_rows(),
        )

    def _listed(self, w: Array) -> str:
        """The first few coefficients. Where most are zero, the first few that are not."""
        names, count = self.feature_names, np.count_nonzero(w)
        sparse = len(w) > _SHOWN and count < len(w) / 2
        columns = (np.flatnonzero(w) if sparse else np.arange(len(w)))[: _SHOWN + 1]
        labels = [f"x{j} " if sparse else "" for j in columns]
        if names:
            labels = [f"{names[j]} " for j in columns]
        shown = [f"{label}{w[j]:.4g}" for label, j in zip(labels[:_SHOWN], columns, strict=False)]
        text = ", ".join([*shown, "..."] if len(columns) > _SHOWN else shown)
        return f"{count:,} of {len(w):,} not zero: {text}".rstrip(": ") if sparse else text

    def _rows(self) -> list[list[str]]:
        proof = self.certificate
        rows = [
            ["status", self.status + (f": {self.message}" if self.message else "")],
            ["objective", f"{proof.primal:.10g}"],
            [
                "lower bound",
                f"{proof.dual:.10g}" + (f" ({self.bound_source})" if self.bound_source else ""),
            ],
            ["gap", f"{proof.gap:.1e} (tol {self.tol:g})"],
        ]
        if self.classes is not None:
            rows.append(["classes", ", ".join(map(repr, self.classes.tolist()))])
        if np.ndim(self.intercept):
            assert self.classes is not None and self.coef is not None
            for label, w, b in zip(
                self.classes.tolist()[:_SHOWN], self.coef, self.intercept, strict=False
            ):
                rows.append([f"coef for {label!r}", f"{self._listed(w)}; intercept {b:.4g}"])
        else:
            if self.coef is not None:
                rows.append(["coef", self._listed(self.coef)])
            rows.append(["intercept", f"{self.intercept:.6g}"])
        for name, price in (self.prices or {}).items():
            worth = f"{price:.6g}" if np.ndim(price) == 0 else f"up to {np.abs(price).max():.6g}"
            binds = name in (self.binding or ())
            rows.append([f"constraint {name}", f"binds, price {worth}" if binds else "slack"])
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
