"""What a loss states about itself, and all that follows from that."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dualgap.problems.data.reading import Targets
from dualgap.problems.programs.terms import Term
from dualgap.problems.support import buffers
from dualgap.problems.support.arrays import ROUNDOFF, Array


class Sum(NamedTuple):
    value: float
    size: float  # Σ|terms|, which the rounding error follows


class BoxQP(NamedTuple):
    """The dual of a piecewise quadratic loss, which is all that the SVM solvers know of it:

    maximise  pᵀβ − ε‖β‖₁ − ½ Σ qβ² − R*(Xᵀβ)  over  low ≤ β ≤ high,  with  Σβ = total
    """

    p: Array
    low: Array
    high: Array
    epsilon: float = 0.0
    q: Array | None = None  # None for a piecewise linear loss
    total: float | None = 0.0  # None without an intercept


class Loss(ABC):
    """A convex loss ℓ(y, f) of one row's target y and score f, bounded below.

    A subclass writes `value`, `derivative`, `conjugate`, `domain`, `cvxpy_value` and
    `cvxpy_conjugate`, each on whole vectors. `dualgap.check` tests them against each other.

    Attributes
    ----------
    targets : "numbers" or "two classes"
        What y holds. Two classes reach the methods as −1 and +1.
    smoothness : float or None
        The largest ℓ″, or None if there is none, as at a corner. It sets the baselines' steps.
    shift_invariant : bool
        Whether ℓ depends on y − f alone, which lets a y far from zero be certified.
    cone : "quadratic", "second-order", "exponential", "power" or "unknown"
        What a CVXPY solver needs for the two CVXPY forms. It decides which solvers are offered.
    formula : str
        ℓ, as a printed problem shows it after "Σ s". A sum needs its brackets.
    """

    targets: Targets = "numbers"
    smoothness: float | None = None
    shift_invariant = False
    lipschitz = math.inf  # a bound on |ℓ′|, which spares the certificate a pass over the rows
    cone = "unknown"
    convex = True
    formula = "ℓ(y, f)"

    # The mathematics.

    @abstractmethod
    def value(self, y: Array, f: Array) -> Array:
        """ℓ(y, f)."""

    @abstractmethod
    def derivative(self, y: Array, f: Array) -> Array:
        """∂ℓ/∂f. At a corner, any subgradient."""

    @abstractmethod
    def conjugate(self, y: Array, u: Array) -> Array:
        """ℓ*(y, u), the largest uf − ℓ(y, f) over f. It is called only inside `domain`."""

    def domain(self, y: Array) -> tuple[Any, Any]:
        """The least and greatest u at which ℓ* is finite: the range of ℓ′."""
        return -math.inf, math.inf

    def cvxpy_value(self, y: Array, f: Any) -> Any:
        """`value` as a CVXPY expression, or as (expression, constraints)."""
        raise NotImplementedError(f"{type(self).__name__} needs a cvxpy_value(y, f) method.")

    def cvxpy_conjugate(self, y: Array, u: Any) -> Any:
        """`conjugate` as a CVXPY expression, or as (expression, constraints)."""
        raise NotImplementedError(f"{type(self).__name__} needs a cvxpy_conjugate(y, u) method.")

    def __repr__(self) -> str:
        shown = (f"{name}={value!r}" for name, value in vars(self).items() if name[0] != "_")
        return f"{type(self).__name__}({', '.join(shown)})"

    # What follows, for rows with costs c = C·s and multipliers β = −cu. A subclass may have a
    # faster or more accurate way to the same thing.

    def values(self, y: Array, cost: Array, f: Array) -> Array:
        """c ℓ(y, f), for each row."""
        return np.where(cost > 0, cost * self.value(y, f), 0.0)

    def dual_values(self, y: Array, cost: Array, beta: Array) -> Array:
        """−c ℓ*(y, −β/c), for each row."""
        u = np.clip(-beta / np.where(cost > 0, cost, 1.0), *self.domain(y))
        return -cost * self.conjugate(y, u)

    def total(self, y: Array, cost: Array, f: Array) -> Sum:
        values = self.values(y, cost, f)
        return Sum(float(values.sum()), float(np.abs(values).sum()))

    def dual_total(self, y: Array, cost: Array, beta: Array) -> Sum:
        """Its size also covers each row's value at β = 0, and βy, which formulas subtract."""
        values = self.dual_values(y, cost, beta)
        size = np.abs(values) + np.abs(self.dual_values(y, cost, 0 * beta)) + np.abs(beta * y)
        return Sum(float(values.sum()), float(size.sum()))

    def multipliers(self, y: Array, cost: Array, f: Array) -> Array:
        """The β that belongs to these scores, −c ℓ′."""
        return -cost * self.derivative(y, f)

    def steepest(self, y: Array, f: Array, error: float | Array) -> Array:
        """The largest |ℓ′| within `error` of each score. By convexity it is at one end."""
        below, above = self.derivative(y, f - 2 * error), self.derivative(y, f + 2 * error)
        return np.asarray(np.maximum(np.abs(below), np.abs(above)))

    def box(self, y: Array, cost: Array) -> tuple[Array, Array]:
        """The bounds on β."""
        least, greatest = self.domain(y)
        live = cost > 0
        return -cost * np.where(live, greatest, 0.0), -cost * np.where(live, least, 0.0)

    def clip(self, y: Array, cost: Array, beta: Array) -> Array:
        """A copy of β, moved into its box."""
        return np.asarray(np.clip(beta, *self.box(y, cost)))

    def contains(self, y: Array, cost: Array, beta: Array) -> bool:
        low, high = self.box(y, cost)
        return bool(((low <= beta) & (beta <= high)).all())

    def balance(self, cost: Array) -> float:
        """Σβ in the dual, which is the factor on b in the primal. Only a one-class SVM has one."""
        return 0.0

    def box_qp(self, y: Array, cost: Array) -> BoxQP | None:
        """The dual in the form that the native SVM solvers take, if the loss has one."""
        return None

    def best_intercepts(self, y: Array, cost: Array, scores: Array) -> tuple[Any, Any]:
        """The interval of b that minimise the loss of `scores + b`, or one point of it."""
        from scipy.optimize import brentq

        def slope(b: float) -> float:
            return float(cost @ self.derivative(y, scores + b))

        radius = float(np.abs(scores).max() + np.abs(y).max()) + 1
        while radius < 1e300:
            if slope(-radius) <= 0 <= slope(radius):
                b = brentq(slope, -radius, radius, xtol=1e-16, maxiter=2000, disp=False)
                return b, b
            radius *= 1000
        return 0.0, 0.0

    def best_scale(
        self, y: Array, cost: Array, f: Array, error: float | Array,
        penalty: Callable[[float], float] | None,
    ) -> float:  # fmt: skip
        """A factor on (w, b) that moves scores off a corner of ℓ, beyond their `error`.

        `penalty` gives R at each factor. Without it, scale only as far as feasibility needs.
        """
        return 1.0

    # The explicit programs.

    def primal_term(self, y: Array, cost: Array, f: Any) -> Term:
        """Σ c ℓ(y, f) for CVXPY. The multiplier of the equation that names the scores is β."""
        import cvxpy as cp

        scores = cp.Variable(f.shape, name="f")
        named = scores == f
        loss = Term.of(self.cvxpy_value(y, scores))
        return Term(cost @ loss.expression, [named, *loss.constraints], lambda: named.dual_value)

    def dual_term(self, y: Array, cost: Array, alpha: Any) -> Term:
        """−Σ c ℓ*(y, −β/c) for CVXPY, over the box. α is βy for two classes, and otherwise β."""
        import cvxpy as cp

        beta = cp.multiply(y, alpha) if self.targets == "two classes" else alpha
        live = cost > 0
        conjugate = Term.of(self.cvxpy_conjugate(y[live], -beta[live] / cost[live]))
        box = within(beta, *self.box(y, cost))
        return Term(-cost[live] @ conjugate.expression, [*box, *conjugate.constraints])


class MarginLoss(Loss):
    """A non-negative loss of the margin yf, for y = ±1. Its α = βy lies in [0, c] or [0, ∞)."""

    targets = "two classes"

    def domain(self, y: Array) -> tuple[Any, Any]:
        return np.where(y > 0, -self.lipschitz, 0.0), np.where(y > 0, 0.0, self.lipschitz)

    def ceiling(self, cost: Array) -> Array:
        """The upper bounds on α."""
        return cost if self.lipschitz == 1 else np.where(cost > 0, np.inf, 0.0)

    def clip(self, y: Array, cost: Array, beta: Array) -> Array:
        alpha = np.multiply(beta, y, out=buffers.empty(len(y)))
        np.minimum(alpha, self.ceiling(cost), out=alpha)
        if not alpha.min() >= 0:
            np.maximum(alpha, 0, out=alpha)
        alpha *= y
        return np.asarray(alpha)

    def contains(self, y: Array, cost: Array, beta: Array) -> bool:
        alpha = np.multiply(beta, y, out=buffers.empty(len(y)))
        return bool(alpha.min() >= 0 and (alpha <= self.ceiling(cost)).all())

    def box(self, y: Array, cost: Array) -> tuple[Array, Array]:
        corner = y * self.ceiling(cost)
        return np.minimum(corner, 0), np.maximum(corner, 0, out=corner)


def within(variable: Any, low: Any, high: Any) -> list[Any]:
    """low ≤ variable ≤ high for CVXPY, leaving out the bounds that are infinite."""
    low, high = np.broadcast_to(low, variable.shape), np.broadcast_to(high, variable.shape)
    constraints = []
    if (bounded := np.isfinite(low)).any():
        constraints.append(variable[bounded] >= low[bounded])
    if (bounded := np.isfinite(high)).any():
        constraints.append(variable[bounded] <= high[bounded])
    return constraints


def weighted_quantiles(kinks: Array, weights: Array, level: float) -> tuple[float, float]:
    """The interval of b at which the weight of the kinks below b passes `level`.

    A piecewise linear loss is least there, if its slope in b starts at −level and each kink
    raises it by its weight. `kinks` is overwritten.
    """
    tie = 1e-13  # a level this close to a step, relatively, is on it
    if weights.min() == weights.max():
        steps = level / weights[0]
        last = min(math.floor(steps * (1 + tie)), len(kinks) - 1)
        kinks.partition(last)
        on_step = last > 0 and last >= steps * (1 - tie)
        return float(kinks[:last].max() if on_step else kinks[last]), float(kinks[last])
    order = np.flatnonzero(weights)
    order = order[np.argsort(kinks[order])]
    tie = max(tie, len(order) * ROUNDOFF)  # the rounding of the running sum
    ends = np.searchsorted(np.cumsum(weights[order]), [level * (1 - tie), level * (1 + tie)])
    low, high = kinks[order[np.minimum(ends, len(order) - 1)]]
    return float(low), float(high)
