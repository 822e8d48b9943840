"""What the support vector machines share: the hinge loss, whose C = ∞ limit is the hard margin."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dualgap.problems.certificate.judge import Point, Verdict
from dualgap.problems.problem import Problem, Program
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.errors import InfeasibleError


class HingeProblem(Problem):
    """½‖w‖² + Σ cᵢ max(0, 1 − yᵢfᵢ), whose dual is Σα − ½‖Σ αyx‖² over 0 ≤ α ≤ c."""

    differentiable = False
    screenable = True

    @property
    def baseline_forms(self) -> tuple[str, ...]:
        dual = ("dual",) if self.screenable and not self.constraints else ()
        return dual if self.hard or self.default_form == "dual" else ("primal", *dual)

    @property
    def hard(self) -> bool:
        return math.inf == self.C

    def _row_costs(self, weights: Array) -> Array:
        return np.where(weights > 0, np.inf, 0.0) if self.hard else self.C * weights

    @property
    def give(self) -> Array:
        """The dual loses Σ give·α²/2, where the slack is squared."""
        return np.zeros(self.data.n)

    def signed_box(self) -> tuple[Array, Array]:
        """The bounds on β = αy."""
        positive = self.data.y > 0
        return np.where(positive, 0.0, -self.cost), np.where(positive, self.cost, 0.0)

    def typical_multiplier(self, alpha: Array) -> float:
        """The mean α per unit weight, over the support vectors."""
        support = alpha > 0
        mass = np.count_nonzero(support) if self.hard else self.data.weights @ support
        return float(alpha.sum() / mass) if mass else min(self.C, 1.0)

    def loss(self, margins: Array) -> float:
        if self.hard:
            return 0.0 if self.violation(margins) == 0 else math.inf
        return float(self.cost @ np.maximum(1 - margins, 0))

    def dual_gain(self, alpha: Array) -> float:
        return float(alpha.sum())

    def slopes(self, margins: Array, rows: Array | slice, width: float) -> Array:
        share = np.clip(0.5 + (1 - margins) / width, 0, 1) if width else margins < 1
        return np.asarray(self.cost[rows] * share)

    def violation(self, margins: Array) -> float:
        return max(1 - _least(margins, self.cost > 0), 0.0) if self.hard else 0.0

    def best_intercepts(self, scores: Array) -> tuple[float, float]:
        """Row i has a kink at b = yᵢ − scoreᵢ, and each kink raises the slope by its weight.

        The slope starts at minus the positive class's weight, so it is zero at that quantile.
        """
        y, weights = self.data.y, self.data.weights
        kinks = y - scores
        if self.hard:  # the b that equalises the two classes' least margins
            live = weights > 0
            middle = (_least(kinks, live & (y < 0)) - _least(-kinks, live & (y > 0))) / 2
            return middle, middle
        if weights.min() == weights.max():
            rank = np.count_nonzero(y > 0)
            kinks.partition(rank)
            return float(kinks[:rank].max()), float(kinks[rank])
        order = np.flatnonzero(weights)
        order = order[np.argsort(kinks[order])]
        climbed, positive = np.cumsum(weights[order]), weights @ (y > 0)
        ends = np.searchsorted(climbed, [positive * (1 - 1e-13), positive * (1 + 1e-13)])
        low, high = kinks[order[np.minimum(ends, len(order) - 1)]]
        return float(low), float(high)

    def rescaling(
        self, margins: Array, alpha: Array, norm2: float, error: float | Array, adjust: bool
    ) -> float:
        """Lift the least margin to 1, beyond doubt.

        That makes a hard margin feasible. It also serves a soft margin with no row at its bound,
        where a large C would multiply the last digits' shortfall.
        """
        liftable = adjust and self.screenable and not self.constraints
        if not self.hard and (not liftable or norm2 < 0.99 * alpha.sum()):
            return 1.0  # at an optimum, ‖w‖² = Σα − Σ cξ
        least = _least(margins - 2 * error, self.cost > 0)
        if not least > 0:
            return 1.0
        scale = (1 + 1e-15) / least
        if self.hard:
            shrinkable = adjust and not self.constraints
            return scale if shrinkable or self.violation(margins) else 1.0
        return scale if (scale**2 - 1) * norm2 / 2 < self.loss(margins - 2 * error) else 1.0

    def steepness(self, margins: Array, alpha: Array, error: float | Array) -> Array:
        return alpha if self.hard else np.maximum(alpha, self.cost * (margins < 1 + error))

    def care(self, alpha: Array) -> float:
        return 1e-11 * (1.0 if self.hard else min(1.0, float(alpha.sum() / self.cost.max())))

    def refuse_if_infeasible(self, hint: Array) -> None:
        witness = self.space.contradiction(hint) if self.hard else None
        if self.hard and witness is None and self.constraints:
            self.constraints.refuse_if_inseparable(self.data, hint)
        if witness is not None:
            rows = np.flatnonzero(witness)
            listed = ", ".join(map(str, rows[:8])) + (", ..." if len(rows) > 8 else "")
            through = "" if self.data.fit_intercept else " through the origin"
            raise InfeasibleError(
                f"The classes overlap: no hyperplane{through} separates rows {listed}, so a hard "
                "margin does not exist. Allow violations with a finite C, as in "
                "SoftMarginSVM(X, y, C=1.0). The error's `witness` holds the row weights that "
                "prove it.",
                witness,
            )

    def with_best_intercept(self, point: Point) -> Point:
        tied = self.constraints and self.constraints.involve_intercept
        return point if tied else point._replace(intercept=None)

    def details(self, verdict: Verdict) -> dict[str, Any]:
        interval = verdict.interval
        if (
            interval is None
            and self.with_best_intercept(self.origin()).intercept is None
            and self.data.fit_intercept
        ):
            scores = verdict.margins * self.data.y - verdict.intercept
            interval = self.best_intercepts(scores)
        return {
            "slack": None if self.hard else np.maximum(1 - verdict.margins, 0),
            "support": np.flatnonzero(verdict.alpha > 0),
            "margin": verdict.coef_norm2**-0.5 if verdict.coef_norm2 else math.inf,
            "intercept_interval": interval,
        }

    def without_strays(self, verdict: Verdict) -> Point:
        """Zero the multipliers of rows clearly outside the margin, which outdates any prices."""
        alpha = verdict.alpha
        stray = verdict.margins - 1 > np.maximum(1e-7, alpha / max(alpha.max(), 1e-300))
        return self.point_of(verdict)._replace(alpha=alpha * ~stray, prices=None)

    def restricted(self, working: Array, inside: Array) -> "Restriction":
        """The problem on the working rows alone.

        Other rows are taken to be outside the margin and dropped, or `inside` it and merged into
        their class's mean. By Jensen's inequality that can only lower the objective, and it
        changes nothing where the guess is right.
        """
        y, weights, index = self.data.y, self.data.weights, np.flatnonzero(working)
        shares = np.empty((2, len(y)))
        np.multiply(weights, inside & ~working, out=shares[0])
        np.multiply(shares[0], y > 0, out=shares[1])
        shares[0] -= shares[1]
        totals, labels = shares.sum(axis=1), np.array([-1.0, 1.0])
        if not totals.all():
            shares, labels, totals = shares[totals > 0], labels[totals > 0], totals[totals > 0]
        shares *= 1 / totals[:, None]
        space = self.space.reduced(
            index, shares, np.append(y[index], labels), np.append(weights[index], totals)
        )
        return Restriction(self, self.on(space), index, shares)

    # The quadratic programs. Slack is explicit: CVXPY's `pos` makes HiGHS return a wrong answer.

    def hard_margin_program(self) -> Program:
        import cvxpy as cp

        w, read, margins = self._affine_model()
        live = self.cost > 0
        separated = (margins if live.all() else margins[live]) >= 1

        def read_point() -> Point:
            alpha = np.zeros(self.data.n)
            alpha[live] = separated.dual_value
            return read(alpha)

        return Program(cp.Problem(cp.Minimize(cp.sum_squares(w) / 2), [separated]), read_point)

    def slack_program(self, objective: Callable[[Any, Any], Any]) -> Program:
        """Minimise objective(w, ξ) subject to y f ≥ 1 − ξ and ξ ≥ 0."""
        import cvxpy as cp

        w, read, margins = self._affine_model()
        xi = cp.Variable(self.data.n, name="xi")
        margin = margins >= 1 - xi
        problem = cp.Problem(cp.Minimize(objective(w, xi)), [margin, xi >= 0])
        return Program(problem, lambda: read(margin.dual_value))

    def primal_program(self) -> Program:
        import cvxpy as cp

        if self.hard:
            return self.hard_margin_program()
        return self.slack_program(lambda w, xi: cp.sum_squares(w) / 2 + self.cost @ xi)

    def mathematics(self) -> str:
        return (
            "primal  minimise ½‖w‖² + C Σ s ξ  subject to  y(w·x + b) ≥ 1 − ξ,  ξ ≥ 0\n"
            "dual    maximise Σα − ½‖Σ αyx‖²  subject to  0 ≤ α ≤ Cs,  Σ αy = 0"
        )

    def dual_program(self) -> Program:
        import cvxpy as cp

        alpha = cp.Variable(self.data.n, name="alpha")
        objective = cp.sum(alpha) - self.space.squared_norm(cp.multiply(self.data.y, alpha)) / 2
        bounded = np.isfinite(self.upper)
        box = [alpha >= 0] + ([alpha[bounded] <= self.upper[bounded]] if bounded.any() else [])
        if self.give.any():
            objective -= self.give @ alpha**2 / 2
        problem = cp.Problem(cp.Maximize(objective), box + self._balance(alpha))
        return Program(problem, lambda: Point(alpha=alpha.value))


class Restriction(NamedTuple):
    """A problem on chosen rows and class means, with the maps between its points and the whole's."""

    whole: HingeProblem
    small: HingeProblem
    rows: Array
    shares: Array  # each row's share in each merged row

    def lift(self, point: Point) -> Point:
        assert point.alpha is not None and point.intercept is not None
        alpha = point.alpha[len(self.rows) :] @ self.shares
        alpha[self.rows] = point.alpha[: len(self.rows)]
        if point.coef is None:
            return point._replace(alpha=alpha)
        coef, intercept = self.whole.data.from_local(np.append(point.coef, point.intercept))
        return Point(coef, intercept, alpha, point.prices)

    def lower(self, point: Point) -> Point:
        alpha = point.alpha
        if alpha is not None:
            alpha = np.append(alpha[self.rows], self.small.cost[len(self.rows) :])
        if point.coef is None:
            return point._replace(alpha=alpha)
        theta = self.whole.data.theta_of(point)
        return Point(point.coef, theta[-1], alpha)


def _least(values: Array, among: Array) -> float:
    return float(values.min() if among.all() else values[among].min())
