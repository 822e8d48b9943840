"""Logistic regression, as an exponential-cone program."""

import math
from typing import Any

import numpy as np

from dualgap.problems.certificate.judge import Multipliers, Point, Verdict
from dualgap.problems.data.reading import read
from dualgap.problems.inference.logistic import infer
from dualgap.problems.losses.log_loss import total_entropy, total_loss
from dualgap.problems.problem import Problem, Program
from dualgap.problems.repair.two_classes import logistic_multipliers
from dualgap.problems.support import arguments
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.threads import sum_in_parts


class Logistic(Problem):
    """Minimise ½‖w‖² + C Σ s log(1 + exp(−y f)), or with C = ∞ the sum alone."""

    cone = "exponential"
    most_curvature = 0.25

    def __init__(
        self,
        X: Any,
        y: Any,
        C: float = math.inf,
        *,
        sample_weight: Any = None,
        class_weight: Any = None,
        fit_intercept: bool = True,
        constraints: Any = None,
        bounds: Any = None,
    ) -> None:
        C = arguments.number("C", C, infinite=True)
        data = read(
            X,
            y,
            "two classes",
            sample_weight=sample_weight,
            class_weight=class_weight,
            fit_intercept=fit_intercept,
        )
        super().__init__(data, C, constraints, bounds)

    @property
    def penalised(self) -> bool:  # type: ignore[override]
        return math.isfinite(self.C)

    def loss(self, margins: Array) -> float:
        return sum_in_parts(total_loss, margins, self.cost)

    def dual_gain(self, alpha: Array) -> float:
        return sum_in_parts(total_entropy, alpha, self.cost)

    @property
    def labels(self) -> Array:
        return self.data.y

    def null_model(self) -> Array:
        """θ with w = 0, and the intercept of the base rate."""
        negative, positive = self.data.class_weights
        return np.append(
            np.zeros(self.data.d), math.log(positive / negative) * self.data.fit_intercept
        )

    def slopes(self, margins: Array, rows: Array | slice, width: float) -> Array:
        return np.asarray(self.cost[rows] / (1 + np.exp(margins)))

    def steepness(self, margins: Array, alpha: Array, error: float | Array) -> Array:
        """A row that seems to have saturated may not have, if its margin is far from certain."""
        if np.max(error) < 1e-3:
            return alpha
        return np.maximum(alpha, self.slopes(margins - error, slice(None), 0.0))

    def details(self, verdict: Verdict) -> dict[str, Any]:
        return {"probabilistic": True, "inference": infer(self, verdict)}

    def feasible_multipliers(self, point: Point) -> Multipliers:
        if self.penalised:
            return super().feasible_multipliers(point)
        if point.coef is None:
            raise ValueError("With no penalty, α does not determine w. Pass coef too.")
        if point.intercept is None and self.data.fit_intercept:
            b = self.best_intercepts(self.space.margins(point) * self.data.y)[0]
            point = point._replace(intercept=b)
        theta = self.data.theta_of(point)
        margins = self.data.margins(theta)
        return logistic_multipliers(self.data, theta, margins, point.alpha, self.constraints)

    def primal_program(self) -> Program:
        """t ≥ log(1 + e⁻ᵐ) if and only if e⁻ᵐ⁻ᵗ + e⁻ᵗ ≤ 1, which takes two cones a row."""
        import cvxpy as cp

        w, read, margins = self._affine_model()
        t, u, v = (cp.Variable(self.data.n, name=name) for name in "tuv")
        one = np.ones(self.data.n)
        wrong = cp.ExpCone(-margins - t, one, u)  # u ≥ exp(−m − t)
        right = cp.ExpCone(-t, one, v)  # v ≥ exp(−t)
        objective = self.cost @ t + (cp.sum_squares(w) / 2 if self.penalised else 0)
        problem = cp.Problem(cp.Minimize(objective), [wrong, right, u + v <= 1])
        return Program(problem, lambda: read(-wrong.dual_value[0]))

    def dual_program(self) -> Program:
        """Maximum entropy."""
        import cvxpy as cp

        alpha, live = cp.Variable(self.data.n, name="alpha"), self.cost > 0
        p = alpha[live] / self.cost[live]
        entropy = self.cost[live] @ (cp.entr(p) + cp.entr(1 - p))
        if not self.penalised:
            return self._unpenalised_dual(alpha, entropy)
        objective = entropy - self.space.squared_norm(cp.multiply(self.data.y, alpha)) / 2
        constraints = self._balance(alpha) + ([] if live.all() else [alpha[~live] == 0])
        problem = cp.Problem(cp.Maximize(objective), constraints)
        return Program(problem, lambda: Point(alpha=alpha.value))

    def mathematics(self) -> str:
        if self.penalised:
            return (
                "primal  minimise ½‖w‖² + C Σ s log(1 + exp(−y(w·x + b)))\n"
                "dual    maximise C Σ s H(α/Cs) − ½‖Σ αyx‖²  subject to  Σ αy = 0,  H the entropy"
            )
        return (
            "primal  minimise Σ s log(1 + exp(−y(w·x + b)))\n"
            "dual    maximise Σ s H(α/s)  subject to  Σ αyx = 0,  Σ αy = 0,  H the entropy"
        )
