"""A problem: data, a loss and a penalty, in a linear or a kernel space."""

import copy
import html
import math
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from dualgap.problems import description
from dualgap.problems.data import answers, reading
from dualgap.problems.losses.base import BoxQP, Loss
from dualgap.problems.losses.hinge import HardMargin
from dualgap.problems.penalties.base import Penalty
from dualgap.problems.penalties.ridge import L2, NoPenalty
from dualgap.problems.points import Point
from dualgap.problems.programs.build import dual_program, primal_program
from dualgap.problems.programs.terms import CONES, Program
from dualgap.problems.spaces.base import Space
from dualgap.problems.spaces.choice import KernelChoice, KernelName
from dualgap.problems.support import arguments, buffers
from dualgap.problems.support.arrays import Array

if TYPE_CHECKING:
    from dualgap.problems.constraints.conic_form import Constraints

FORMS = ("primal", "dual")
# Where the optimum may be 0, the gap is relative to at least this share of a trivial model's value.
LEAST_SCALE = 1e-8
_RESOLUTION = 1e-12  # missing each y by this share of itself counts as an exact fit


class Problem:
    """Minimise R(w) + C Σ s ℓ(y, w·x + b + offset), for any loss ℓ and penalty R.

    Its dual maximises −C Σ s ℓ*(y, −β/Cs) − Σ β·offset − R*(Σ βx), subject to Σβ = 0.

    Parameters
    ----------
    X : array, sparse matrix, data frame or Dask collection, n rows by d columns
    y : n targets, of the kind that the loss takes
    loss : Loss
    penalty : Penalty, default L2()
    C : float
        The weight of the loss. `inf` drops the penalty.
    sample_weight : n non-negative numbers s, optional
    class_weight : dict or "balanced", optional
        A further factor on the weights of each class.
    offset : n numbers, optional
        Added to the scores. The model then needs `offset=` to predict.
    positive : label, optional
        Of two classes, the one that a high score stands for. By default it is the later in order.
    trials : a number, or n of them, optional
        With these, y is the number of successes. α then has an entry for each row's failures and
        one for its successes, where there are any.
    clusters : n ids, optional
        Rows with the same id are not independent. Only standard errors depend on this.
    fit_intercept : bool
        Whether there is a b. It is never penalised.
    constraints : function of (w, b), optional
        Returns CVXPY constraints, as a dict by name or as a list.
    bounds : (lower, upper), optional
        Bounds on w, each a number, an array or a dict by name.
    kernel, gamma, degree, coef0, assume_psd
        As for `KernelSVM`. A kernel takes only the plain `L2` penalty, and no constraints.
    """

    default_form = "primal"
    has_C = True
    constraints: "Constraints | None" = None

    def __init__(
        self,
        X: Any,
        y: Any,
        loss: Loss,
        penalty: Penalty | None = None,
        C: float = 1.0,
        *,
        sample_weight: Any = None,
        class_weight: Any = None,
        offset: Any = None,
        positive: Any = None,
        trials: Any = None,
        clusters: Any = None,
        fit_intercept: bool = True,
        constraints: Any = None,
        bounds: Any = None,
        kernel: KernelName = "linear",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        assume_psd: bool = False,
    ) -> None:
        C = arguments.number("C", C, infinite=True)
        self.kernel_choice = KernelChoice(kernel, gamma, degree, coef0, assume_psd)
        constrained = constraints is not None or bounds is not None
        _check_parts(loss, penalty, self.kernel_choice, constrained)
        fit_intercept = arguments.flag("fit_intercept", fit_intercept)
        data = reading.read(
            X, y, loss.targets, sample_weight=sample_weight, class_weight=class_weight,
            offset=offset, trials=trials, clusters=clusters, positive=positive,
            fit_intercept=fit_intercept, in_memory=not self.kernel_choice.linear,
        )  # fmt: skip
        self._parts = loss, (penalty or L2()).for_columns(data.d, data.names)
        if constrained:
            from dualgap.problems.constraints.conic_form import Constraints

            self.constraints = Constraints.declare(data, constraints, bounds, self._parts[1])
        self._place(self.kernel_choice.space(data), C)
        if penalty is not None and not self.penalised:
            raise ValueError("With C=inf the penalty would have no effect. Pass a finite C.")

    def _place(self, space: Space, C: float) -> None:
        self.space, self.data, self.C = space, space.data, C
        weights = self.data.weights
        # `cost` is c, the factor on each row's loss.
        if C == math.inf:
            self.loss, self.penalty = self._at_infinite_C()
            self.cost = (weights > 0).astype(float) if self.hard else weights
        else:
            self.loss, self.penalty = self._parts
            self.cost = weights
            if C != 1:
                self.cost = np.multiply(C, weights, out=buffers.empty(len(weights)))
        self.balance = self.loss.balance(self.cost)
        self.penalised = not isinstance(self.penalty, NoPenalty)
        # Whether R is ½‖w‖², so that w = Σ βx and only inner products between rows matter.
        self.plain_ridge = isinstance(self.penalty.ridge, float) and self.penalty.ridge == 1
        for derived in ("box_qp", "_least_scale"):
            vars(self).pop(derived, None)

    def _at_infinite_C(self) -> tuple[Loss, Penalty]:
        if not self.space.explicit:
            raise ValueError("A kernel needs its penalty, which C=inf drops. Pass a finite C.")
        return self._parts[0], NoPenalty().for_columns(self.data.d, None)

    # Its relatives. They share the validated data.

    def on(self, space: Space) -> Self:
        """The same formulation in another space."""
        other = copy.copy(self)
        other._place(space, self.C)
        return other

    def rows(self, index: Array) -> Self:
        """The same formulation on the chosen rows."""
        other = self.on(self.space.among(index, self.data))
        other.kernel_choice = self.kernel_choice.resolved(self.data)  # γ stays that of all rows
        return other

    def with_C(self, C: float) -> Self:
        """The same problem with another C, which shares the validated data.

        Parameters
        ----------
        C : float
        """
        other = copy.copy(self)
        other._place(self.space, arguments.number("C", C, infinite=True))
        return other

    def with_penalty(self, penalty: Penalty) -> Self:
        """The same problem with another penalty."""
        other = copy.copy(self)
        other._parts = self._parts[0], penalty.for_columns(self.data.d, self.data.names)
        other._place(self.space, self.C)
        return other

    def unconstrained(self) -> Self:
        """The same problem without its constraints and bounds."""
        other = copy.copy(self)
        other.constraints = None
        return other

    def refresh(self) -> None:
        """Called first by whatever solves or judges: the caller's objects may have changed."""
        reading.refuse_if_changed(self.data)
        if self.constraints:
            self.constraints.refresh()

    # What solvers ask of it.

    @property
    def gamma(self) -> float:
        """The kernel's γ, as a number."""
        return float(self.kernel_choice.resolved(self.data).gamma)

    @property
    def hard(self) -> bool:
        return isinstance(self.loss, HardMargin)

    @cached_property
    def box_qp(self) -> BoxQP | None:
        qp = self.loss.box_qp(self.data.y, self.cost)
        if qp is not None and self.data.offset is not None:
            qp = qp._replace(p=qp.p - self.data.offset)
        return qp if qp is None or self.data.fit_intercept else qp._replace(total=None)

    @property
    def piecewise_linear(self) -> bool:
        """Whether the loss is a box QP with no curvature, as the hinge is."""
        return self.loss.smoothness is None and self.box_qp is not None

    def signed(self, multipliers: Array) -> Array:
        """β from the α that users see, or α from β. For two classes β = αy, and otherwise β = α."""
        return multipliers * self.data.y if self.loss.targets == "two classes" else multipliers

    def origin(self) -> Point:
        """w = 0, b = 0 and β = 0."""
        shape = self.data.class_shape
        coef = np.zeros((self.data.d, *shape)) if self.space.explicit else None
        return Point(coef, np.zeros(shape)[()], np.zeros((self.data.n, *shape)))

    @property
    def intercept_is_open(self) -> bool:
        """Whether a whole interval of b may be optimal."""
        tied = self.constraints and self.constraints.involve_intercept
        return self.piecewise_linear and not tied

    def with_best_intercept(self, point: Point) -> Point:
        """The point, with its intercept left to the repair if that is open."""
        return point._replace(intercept=None) if self.intercept_is_open else point

    def gap_scale(self, primal: float, separated: bool) -> float:
        """What the gap is relative to: |primal|, unless the optimum may be 0."""
        return max(abs(primal), 1.0 if separated else self._least_scale)

    @cached_property
    def _least_scale(self) -> float:
        """For an exact fit with free columns, a share of the best constant's loss."""
        data, loss, cost = self.data, self.loss, self.cost
        if loss.targets != "numbers" or self.penalty.free is None:
            return 0.0
        y, f = data.y, np.zeros(data.n) if data.offset is None else data.offset
        if data.fit_intercept:
            f = f + loss.best_intercepts(y, cost, f)[0]
        resolution = loss.total(y, cost, y * (1 + _RESOLUTION)).value - loss.total(y, cost, y).value
        return LEAST_SCALE * abs(loss.total(y, cost, f).value) + abs(resolution)

    def read_point(self, coef: Any, intercept: Any, alpha: Any) -> Point:
        """A point from the members of a Solution, or from anybody's answer.

        As in scikit-learn, coef has a row for each class where there are many.
        """
        if coef is not None and not self.space.explicit:
            raise ValueError("A kernel model has no coef. Pass alpha, one value for each row.")
        return Point(
            None if coef is None else answers.read_coef(self.data, coef),
            None if intercept is None else answers.read_intercept(self.data, intercept),
            None if alpha is None else self.signed(answers.read_alpha(self.data, alpha)),
        )

    # The explicit programs.

    @property
    def forms(self) -> tuple[str, ...]:
        return ("primal",) if self.constraints or not self.loss.convex else FORMS

    @property
    def cone(self) -> str:
        """What a CVXPY solver must be able to take."""
        cone = max(self.loss.cone, self.penalty.cone, key=CONES.index)
        if self.constraints and cone != "unknown":
            return self.constraints.hardest_cone(cone)
        return cone

    def primal_program(self) -> Program:
        return primal_program(self.space, self.loss, self.penalty, self.cost, self.constraints)

    def dual_program(self) -> Program:
        return dual_program(self.space, self.loss, self.penalty, self.cost)

    def program(self, form: str) -> Program:
        if arguments.choice("form", form, FORMS) not in self.forms:
            raise ValueError(f"{self!r} has no {form} program. Use form='primal'.")
        return self.primal_program() if form == "primal" else self.dual_program()

    def to_cvxpy(self, form: str = "primal") -> Any:
        """The `cvxpy.Problem`, with variables named w, b, xi and alpha.

        Parameters
        ----------
        form : "primal" or "dual"
        """
        self.refresh()
        return self.program(form).problem

    # Display, and saving.

    def conjugate_of(self, v: str) -> str:
        return f"½‖{v}‖²" if self.plain_ridge else f"R*({v})"

    def mathematics(self) -> str:
        """The primal and the dual, a line each."""
        penalty, C = (f"{self.penalty.formula} + C ", "C") if self.penalised else ("", "")
        features = "x" if self.space.explicit else "φ(x)"
        conjugate = f" − {self.conjugate_of(f'Σ β{features}')}  subject to  "
        if not self.penalised:
            conjugate = "  subject to  Σ βx = 0,  "
        return (
            f"primal  minimise {penalty}Σ s {self.loss.formula}  with  f = w·{features} + b\n"
            f"dual    maximise −Σ {C}s ℓ*(y, −β/{C}s){conjugate}Σβ = 0"
        )

    def settings(self) -> dict[str, Any]:
        """The constructor's arguments that are neither data nor left at their defaults."""
        settings: dict[str, Any] = {"C": self.C} if self.has_C else {}
        if type(self) is Problem:
            settings["loss"] = self.loss
        if self.penalised and not self.plain_ridge:
            settings["penalty"] = self.penalty
        if not self.kernel_choice.linear:
            settings |= vars(self.kernel_choice.resolved(self.data))
        return settings

    def recipe(self) -> dict[str, Any]:
        """What, with the data, makes this problem again."""
        return description.recipe(type(self).__name__, self.data, self.settings(), self.constraints)

    def __repr__(self) -> str:
        name, settings = type(self).__name__, self.settings()
        return description.title(name, self.data, settings, self.kernel_choice, self.constraints)

    def __str__(self) -> str:
        lines = [repr(self), *self.mathematics().splitlines()]
        if self.penalised and not self.plain_ridge and self.loss.convex:
            lines.append("where R* is the conjugate of the penalty")
        if self.data.offset is not None:
            lines.append(
                "with an offset, which adds to each score and takes Σ β·offset off the dual"
            )
        if not self.data.fit_intercept:
            lines.append("with no intercept: b = 0, and the dual's sum is free")
        return "\n  ".join(lines)

    def _repr_html_(self) -> str:
        return f'<pre class="tex2jax_ignore mathjax_ignore">{html.escape(str(self))}</pre>'


def _check_parts(loss: Any, penalty: Any, kernel: KernelChoice, constrained: bool) -> None:
    if not isinstance(loss, Loss):
        raise TypeError(f"loss must be an instance of a dualgap.Loss subclass, not {loss!r}.")
    if penalty is not None and not isinstance(penalty, Penalty):
        raise TypeError(f"penalty must be a Penalty, such as dualgap.L2(), not {penalty!r}.")
    plain = penalty is None or (type(penalty) is L2 and penalty.weights is None)
    if not kernel.linear and (constrained or not plain):
        raise ValueError(
            "A kernel's w has no columns, so it takes only the plain L2 penalty and no "
            "constraints. Use kernel='linear', or leave those out."
        )
    if constrained and loss.targets == "classes":
        raise ValueError("Constraints and bounds need one score a row, not one for each class.")
