"""The result of a solve: a model, its multipliers, and the certificate that judged them."""

import os
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from typing import Any

import numpy as np

from dualgap.problems.certificate.judge import Certificate
from dualgap.problems.data import inputs
from dualgap.problems.data.dataset import Dataset
from dualgap.problems.data.encoding import Encoding
from dualgap.problems.inference.errors import Inference
from dualgap.problems.spaces.models import Model
from dualgap.problems.support.arrays import Array, Matrix
from dualgap.problems.support.threads import using_threads
from dualgap.solvers.results import tables
from dualgap.solvers.results.statistics import Statistics


class Status(StrEnum):
    OPTIMAL = "optimal"
    SEPARATED = "separated"
    INACCURATE = "inaccurate"
    TIME_LIMIT = "time_limit"
    ITERATION_LIMIT = "iteration_limit"


class SolveWarning(UserWarning):
    """The status is not `optimal`."""


@dataclass(frozen=True, eq=False)
class Training:
    """What plots need of the training set. Its rows are only referred to, never kept alive."""

    mean: Array
    spread: Array
    positive: Array
    rows: Callable[[], Any] | None = None

    @classmethod
    def of(cls, data: Dataset) -> "Training":
        columns = data.columns
        rows = weakref.ref(data.source) if type(data.source).__weakrefoffset__ else None
        return cls(columns.mean + columns.origin, columns.spread, data.y > 0, rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return Training, (self.mean, self.spread, self.positive)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Predictor(ABC):
    """Checks new rows, and applies a model to them. A Dask input gives a lazy result."""

    classes: Array | None
    feature_names: inputs.Names
    n_features: int
    encoding: Encoding | None = None  # how a file's columns become the model's

    @abstractmethod
    def _decide(self, X: Matrix) -> Array: ...

    def _choose(self, values: Array) -> Array:
        return np.asarray(values.argmax(axis=1) if values.ndim > 1 else (values > 0).view(np.int8))

    def _on_rows(self, X: Any, finish: Callable[[Array], Array]) -> Any:
        if inputs.is_lazy(X):
            from dualgap.problems.data.dask_rows import lazily

            names = tuple(X.columns) if hasattr(X, "columns") else None
            inputs.check_columns(X.shape[1], names, self.n_features, self.feature_names)
            return lazily(lambda block: self._on_rows(block, finish), X)
        matrix, names = inputs.read_matrix(X if self.encoding is None else self.encoding.apply(X))
        inputs.check_columns(matrix.shape[1], names, self.n_features, self.feature_names)
        with using_threads():
            values = self._decide(matrix)
            if not (finite := np.isfinite(values)).all():
                inputs.refuse_non_finite(matrix, names)
                row = np.argwhere(~finite)[0, 0]
                raise ValueError(f"The model overflows at row {row} of X. Check that row's scale.")
            return finish(values)

    def labels_of(self, values: Array) -> Array:
        """The caller's label for each row's decision values."""
        return values if self.classes is None else self.classes[self._choose(values)]

    def decision_function(self, X: Any) -> Any:
        """f(x) for each row."""
        return self._on_rows(X, lambda values: values)

    def predict(self, X: Any) -> Any:
        """The caller's label for each row."""
        return self._on_rows(X, self.labels_of)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution(Predictor, Statistics):
    """Immutable. Members that do not apply to the problem are None."""

    status: Status
    message: str  # the cause and the cure, when the status is not optimal
    certificate: Certificate
    tol: float
    title: str  # the problem, in one line
    recipe: dict[str, Any]  # what, with the data, makes the problem again
    model: Model
    coef: Array | None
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

    def __post_init__(self) -> None:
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
        """αy, for two classes."""
        assert self.alpha is not None and self.training is not None
        return np.where(self.training.positive, self.alpha, -self.alpha)

    def _decide(self, X: Matrix) -> Array:
        return self.model.decide(X)

    def distance(self, X: Any) -> Any:
        """The signed distance of each row from the boundary, f(x)/‖w‖."""
        return self._on_rows(X, lambda values: values / self.coef_norm)

    @property
    def predict_proba(self) -> Callable[[Any], Any] | None:
        """For a logistic model, a function of X that gives one column for each of `classes`."""
        return partial(self._on_rows, finish=_probabilities) if self.probabilistic else None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, atomically and with no pickle, for `dualgap.load`."""
        from dualgap.solvers.results.storage import save

        save(path, self)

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
        if self.coef is not None and self.coef.ndim == 1:
            names = self.feature_names
            shown = [
                f"{value:.4g}" if names is None else f"{names[j]} {value:.4g}"
                for j, value in enumerate(self.coef[:6])
            ]
            rows.append(["coef", ", ".join(shown) + (", ..." if len(self.coef) > 6 else "")])
        if np.ndim(self.intercept) == 0:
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


def _probabilities(values: Array) -> Array:
    from scipy.special import expit, softmax

    if values.ndim > 1:
        return np.asarray(softmax(values, axis=1))
    return np.column_stack([expit(-values), expit(values)])
