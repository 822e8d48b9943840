"""What every formulation provides: its objectives, and its primal and dual as CVXPY programs."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from dualgap.problems import inputs
from dualgap.problems.arrays import Array
from dualgap.problems.certificate import Image, Multipliers, Point, Verdict, balanced
from dualgap.problems.data import Dataset
from dualgap.problems.space import LinearSpace, Space

FORMS = ("primal", "dual")


class InfeasibleError(ValueError):
    """No model exists, and `witness` proves it."""

    def __init__(self, message: str, witness: Any = None) -> None:
        super().__init__(message)
        self.witness = witness


class Program(NamedTuple):
    """A `cvxpy.Problem`, and how to read a point from it once it is solved."""

    problem: Any
    read: Callable[[], Point]


class Problem(ABC):
    """Minimise penalty(w) + loss(y f), where the intercept is free."""

    cone = "quadratic"  # what a CVXPY solver must be able to take
    forms: tuple[str, ...] = FORMS
    default_form = "primal"
    differentiable = True
    most_curvature = 1.0  # of ℓ

    def __init__(self, data: Dataset, C: float) -> None:
        self.C = C
        self._place(LinearSpace(data))

    def _place(self, space: Space) -> None:
        self.space, self.data = space, space.data
        self.cost = self._row_costs(self.data.weights)

    def _row_costs(self, weights: Array) -> Array:
        """c, the factor on each row's loss, which is also the upper bound on its α."""
        return self.C * weights if self.penalised else weights

    def on(self, space: Space) -> Self:
        """The same formulation on other rows."""
        other = copy.copy(self)
        other._place(space)
        return other

    def origin(self) -> Point:
        """The model f = 0, with α = 0."""
        coef = np.zeros(self.data.d) if self.space.explicit else None
        return Point(coef, 0.0, np.zeros(self.data.n))

    def with_best_intercept(self, point: Point) -> Point:
        """The point, with its intercept left to the judge if b is not unique."""
        return point

    def details(self, verdict: Verdict) -> dict[str, Any]:
        """The members of a Solution that only some formulations have."""
        return {}

    def point_of(self, verdict: Verdict) -> Point:
        coef = verdict.coef if self.space.explicit else None
        return Point(coef, verdict.intercept, verdict.alpha)

    # The mathematics.

    @property
    def penalised(self) -> bool:
        return True

    @abstractmethod
    def loss(self, margins: Array) -> float:
        """Σ cᵢ ℓ(mᵢ)."""

    @abstractmethod
    def dual_gain(self, alpha: Array) -> float:
        """Σ −cᵢ ℓ*(−αᵢ/cᵢ), the loss's share of the dual objective."""

    @abstractmethod
    def best_intercepts(self, scores: Array) -> tuple[float, float]:
        """The interval of b that minimise the loss of `scores + b`."""

    @abstractmethod
    def slopes(self, margins: Array, rows: Array | slice, width: float) -> Array:
        """−c ℓ′(m) on the given rows, with any corner of ℓ rounded over `width`."""

    def penalty_slope(self, norm2: float) -> float:
        """The penalty's gradient is this times w."""
        return 1.0

    @property
    def strongly_convex(self) -> bool:
        return self.penalised

    def penalty(self, norm2: float) -> float:
        return norm2 / 2 if self.penalised else 0.0

    def penalty_conjugate(self, image: Image) -> float:
        """R*(v). With no penalty v must vanish, and what rounding leaves of it is charged."""
        if self.penalised:
            return image.dual_norm2 / 2
        return abs(image.inner) if image.stationarity < 1e-11 else np.inf

    def feasible_multipliers(self, point: Point) -> Multipliers:
        alpha = np.zeros(self.data.n) if point.alpha is None else point.alpha
        return Multipliers(balanced(alpha, self.cost, self.data.y, self.data.fit_intercept))

    def violation(self, margins: Array) -> float:
        return 0.0

    def rescaling(
        self, margins: Array, alpha: Array, norm2: float, error: float | Array, adjust: bool
    ) -> float:
        """The factor by which (w, b) is multiplied before it is judged."""
        return 1.0

    def steepness(self, margins: Array, alpha: Array, error: float | Array) -> Array:
        """The loss's steepest slope in each margin, within its rounding error."""
        return alpha

    def care(self, alpha: Array) -> float:
        """The error in a margin that could begin to show in the gap."""
        return 1e-11

    def gap_scale(self, primal: float, separated: bool) -> float:
        return max(primal, 1.0) if separated else abs(primal)

    def refuse_if_infeasible(self, hint: Array) -> None:  # noqa: B027  (most are always feasible)
        """Raise InfeasibleError if it can be proved that no model exists."""

    # The explicit programs.

    @abstractmethod
    def primal_program(self) -> Program: ...

    @abstractmethod
    def dual_program(self) -> Program: ...

    def program(self, form: str) -> Program:
        primal = inputs.choice("form", form, self.forms) == "primal"
        return self.primal_program() if primal else self.dual_program()

    def to_cvxpy(self, form: str = "primal") -> Any:
        """The `cvxpy.Problem`, with variables named w, b, xi and alpha."""
        return self.program(form).problem

    def _affine_model(self) -> tuple[Any, Callable[[Array], Point], Any]:
        """The variable w, a reader of the solved model given its α, and the margins y(Xw + b)."""
        import cvxpy as cp

        X = self.space.features()
        w = cp.Variable(X.shape[1], name="w")
        b = cp.Variable(name="b") if self.data.fit_intercept else cp.Constant(0.0)

        def read(alpha: Array) -> Point:
            return Point(w.value if self.space.explicit else None, float(b.value), alpha)

        return w, read, cp.multiply(self.data.y, X @ w + b)

    def _balance(self, alpha: Any) -> list[Any]:
        """The dual's constraint for a free intercept, whose multiplier is b."""
        return [self.data.y @ alpha == 0] if self.data.fit_intercept else []

    # Display.

    @abstractmethod
    def mathematics(self) -> str: ...

    def parameters(self) -> str:
        return f"C={self.C:g}"

    def __repr__(self) -> str:
        kind = " sparse" if self.data.rows.sparse else ""
        sizes = f"{self.data.n:,} rows x {self.data.d:,}{kind} columns"
        return f"{type(self).__name__}({', '.join(filter(None, [sizes, self.parameters()]))})"

    def __str__(self) -> str:
        lines = [repr(self), *self.mathematics().splitlines()]
        if not self.data.fit_intercept:
            lines.append("with no intercept: b = 0, and Σ αy is free")
        return "\n  ".join(lines)
