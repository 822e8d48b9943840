"""What every formulation provides: its objectives, and its primal and dual as CVXPY programs."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from dualgap.problems.certificate.judge import Image, Multipliers, Point, Verdict, balanced
from dualgap.problems.data import inputs
from dualgap.problems.data.dataset import Dataset
from dualgap.problems.data.reading import refuse_if_changed
from dualgap.problems.spaces.linear import LinearSpace, Space
from dualgap.problems.support import arguments
from dualgap.problems.support.arrays import Array

if TYPE_CHECKING:
    from dualgap.problems.constraints.conic_form import Constraints

FORMS = ("primal", "dual")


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
    has_baselines = has_C = True
    penalised = True
    strongly_convex = True  # if it is penalised
    screenable = False  # whether it is the plain hinge, whose settled rows can be merged
    constraints: "Constraints | None"

    def __init__(
        self, data: Dataset, C: float, constraints: Any = None, bounds: Any = None
    ) -> None:
        self.C, self.constraints = C, None
        if constraints is not None or bounds is not None:
            from dualgap.problems.constraints.conic_form import Constraints

            self.constraints = Constraints.declare(data, constraints, bounds)
        if self.constraints:
            self.has_baselines = self.constraints.box() is not None
            self.forms, self.cone = ("primal",), self.constraints.hardest_cone(self.cone)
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

    def with_C(self, C: float) -> Self:
        """The same problem with another C, sharing the validated data."""
        other = copy.copy(self)
        other.C = C
        other._place(self.space)
        return other

    def refresh(self) -> None:
        """Called first by whatever solves or judges: the caller's objects may have changed."""
        refuse_if_changed(self.data)
        if self.constraints:
            self.constraints.refresh()

    def read_point(self, coef: Any, intercept: Any, alpha: Any) -> Point:
        """A point from the members of a Solution, or from anybody's answer."""
        data = self.data
        if coef is not None:
            if not self.space.explicit:
                raise ValueError("A kernel model has no coef. Pass alpha, one value for each row.")
            coef = inputs.read_numbers("coef", coef, data.d, "columns")
        if intercept is not None:
            if np.size(intercept) != 1:
                raise ValueError(f"intercept must be one number, not shape {np.shape(intercept)}.")
            intercept = arguments.real("intercept", np.ravel(intercept)[0])
        return Point(
            coef, intercept, None if alpha is None else inputs.read_numbers("alpha", alpha, data.n)
        )

    @property
    def baseline_forms(self) -> tuple[str, ...]:
        """The forms that gradient descent can take, the default first."""
        return ("primal",)

    def origin(self) -> Point:
        """The model f = 0, with α = 0."""
        coef = np.zeros(self.data.d) if self.space.explicit else None
        return Point(coef, 0.0, np.zeros(self.data.n))

    def steps_to_bound(self) -> float:
        """About how many coordinate steps take an α from 0 to c: the mean of c‖x‖²."""
        columns = self.data.columns
        lengths = columns.spread if self.data.fit_intercept else columns.size
        return float(self.cost.mean() * (lengths @ lengths))

    def with_best_intercept(self, point: Point) -> Point:
        """The point, with its intercept left to the judge if b is not unique."""
        return point

    def details(self, verdict: Verdict) -> dict[str, Any]:
        """The members of a Solution that only some formulations have."""
        return {}

    def point_of(self, verdict: Verdict) -> Point:
        coef = verdict.coef if self.space.explicit else None
        return Point(coef, verdict.intercept, verdict.alpha, verdict.prices)

    # The mathematics.

    @abstractmethod
    def loss(self, margins: Array) -> float:
        """Σ cᵢ ℓ(mᵢ)."""

    @abstractmethod
    def dual_gain(self, alpha: Array) -> float:
        """Σ −cᵢ ℓ*(−αᵢ/cᵢ), the loss's share of the dual objective."""

    def best_intercepts(self, scores: Array) -> tuple[float, float]:
        """The interval of b that minimise the loss of `scores + b`: here, of a smooth loss."""
        from scipy.optimize import brentq

        y, reach = self.data.y, float(np.abs(scores).max()) + 750
        if not math.isfinite(reach):
            return 0.0, 0.0
        b = brentq(
            lambda b: self.slopes(y * (scores + b), slice(None), 0.0) @ y, -reach, reach,
            xtol=1e-15, maxiter=2000,
        )  # fmt: skip
        return b, b

    @property
    def upper(self) -> Array:
        """The upper bounds on α."""
        return self.cost

    @abstractmethod
    def slopes(self, margins: Array, rows: Array | slice, width: float) -> Array:
        """−c ℓ′(m) on the given rows, with any corner of ℓ rounded over `width`."""

    def penalty_slope(self, norm2: float) -> float:
        """The penalty's gradient is this times w."""
        return 1.0

    def penalty(self, norm2: float) -> float:
        return norm2 / 2 if self.penalised else 0.0

    def dual_value(self, alpha: Array, image: Image) -> tuple[Array, float, float]:
        """α, its gain, and the dual objective, which is the gain less R*(v).

        With no penalty v must vanish, and what rounding leaves of it is charged.
        """
        gain = self.dual_gain(alpha)
        if self.penalised:
            return alpha, gain, gain - image.dual_norm2 / 2
        return alpha, gain, gain - abs(image.inner) if image.stationarity < 1e-11 else -math.inf

    def stationarity(self, image: Image) -> float:
        return image.stationarity

    def feasible_multipliers(self, point: Point) -> Multipliers:
        data = self.data
        alpha = np.zeros(data.n) if point.alpha is None else point.alpha
        if self.constraints:
            return self.constraints.multipliers(
                data, point, np.clip(alpha, 0, self.upper), self.upper
            )
        return Multipliers(balanced(alpha, self.upper, data.y, 0.0 if data.fit_intercept else None))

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
        if arguments.choice("form", form, FORMS) not in self.forms:
            raise ValueError(f"{self!r} has no {form} program. Use form='primal'.")
        program = self.primal_program() if form == "primal" else self.dual_program()
        if self.constraints:
            program = program._replace(problem=self.constraints.added_to(program.problem))
        return program

    def to_cvxpy(self, form: str = "primal") -> Any:
        """The `cvxpy.Problem`, with variables named w, b, xi and alpha."""
        return self.program(form).problem

    def _affine_model(self) -> tuple[Any, Callable[[Array | None], Point], Any]:
        """The variable w, a reader of the solved model given its α, and the margins y(Xw + b)."""
        import cvxpy as cp

        X = self.space.features()
        if self.constraints:
            w, b = self.constraints.variables(self.data)
        else:
            w = cp.Variable(X.shape[1], name="w")
            b = cp.Variable(name="b") if self.data.fit_intercept else cp.Constant(0.0)

        def read(alpha: Array | None) -> Point:
            return Point(w.value if self.space.explicit else None, float(b.value), alpha)

        return w, read, cp.multiply(self.data.y, X @ w + b)

    def _unpenalised_dual(self, alpha: Any, gain: Any) -> Program:
        """With no penalty Σ αyx = 0 is a constraint, whose multiplier is w."""
        import cvxpy as cp

        stationary = self.space.features().T @ cp.multiply(self.data.y, alpha) == 0
        balance, dead = self._balance(alpha), self.cost == 0
        constraints = [stationary, *balance, *([alpha[dead] == 0] if dead.any() else [])]

        def read() -> Point:
            b = float(balance[0].dual_value) if balance else 0.0
            return Point(np.ravel(stationary.dual_value), b, alpha.value)

        return Program(cp.Problem(cp.Maximize(gain), constraints), read)

    def _balance(self, alpha: Any) -> list[Any]:
        """The dual's constraint for a free intercept, whose multiplier is b."""
        return [self.data.y @ alpha == 0] if self.data.fit_intercept else []

    # Display.

    @abstractmethod
    def mathematics(self) -> str: ...

    def parameters(self) -> str:
        return f"C={self.C:g}"

    def settings(self) -> dict[str, Any]:
        """The constructor's arguments, besides the data and its weights."""
        return {"C": self.C} if self.has_C else {}

    def recipe(self) -> dict[str, Any]:
        """What, with the data, makes this problem again."""
        weights = self.data.weights
        return {
            "problem": type(self).__name__,
            "settings": self.settings() | {"fit_intercept": bool(self.data.fit_intercept)},
            "sample_weight": None if weights.min() == 1 == weights.max() else weights,
            "constrained": bool(self.constraints),
        }

    def __repr__(self) -> str:
        kind = " sparse" if self.data.rows.sparse else ""
        sizes = f"{self.data.n:,} rows x {self.data.d:,}{kind} columns"
        parts = filter(None, [sizes, self.parameters(), str(self.constraints or "")])
        return f"{type(self).__name__}({', '.join(parts)})"

    def __str__(self) -> str:
        lines = [repr(self), *self.mathematics().splitlines()]
        if not self.data.fit_intercept:
            lines.append("with no intercept: b = 0, and Σ αy is free")
        return "\n  ".join(lines)
