"""Logistic regression, as an exponential-cone program."""

import math
from typing import Any

import numpy as np

from dualgap.problems import inputs
from dualgap.problems.arrays import Array
from dualgap.problems.base import Problem, Program
from dualgap.problems.certificate import Multipliers, Point, Verdict
from dualgap.problems.data import Dataset
from dualgap.problems.log_loss import loss_terms, total_entropy, total_loss
from dualgap.problems.threads import sum_in_parts
from dualgap.problems.unpenalised import unpenalised_multipliers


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
    ) -> None:
        C = inputs.number("C", C, infinite=True)
        super().__init__(Dataset.read(X, y, sample_weight, class_weight, fit_intercept), C)

    @property
    def penalised(self) -> bool:
        return math.isfinite(self.C)

    def loss(self, margins: Array) -> float:
        return sum_in_parts(total_loss, margins, self.cost)

    def dual_gain(self, alpha: Array) -> float:
        return sum_in_parts(total_entropy, alpha, self.cost)

    loss_terms = staticmethod(loss_terms)

    def slopes(self, margins: Array, rows: Array | slice, width: float) -> Array:
        return np.asarray(self.cost[rows] / (1 + np.exp(margins)))

    def details(self, verdict: Verdict) -> dict[str, Any]:
        return {"probabilistic": True}

    def curvature(self, alpha: Array) -> Array:
        """The loss's second derivatives. The floor keeps rows that are far on the wrong side."""
        h = self.cost + 1e-300
        np.divide(alpha, h, out=h)
        np.subtract(1 + 1e-12, h, out=h)
        return np.asarray(np.multiply(alpha, h, out=h))

    def feasible_multipliers(self, point: Point) -> Multipliers:
        if self.penalised:
            return super().feasible_multipliers(point)
        if point.coef is None:
            raise ValueError("With no penalty, α does not determine w. Pass coef too.")
        b = point.intercept
        if b is None and self.data.fit_intercept:
            b = self.best_intercepts(self.space.margins(point) * self.data.y)[0]
        return unpenalised_multipliers(self.data, point.coef, b or 0.0, point.alpha)

    def best_intercepts(self, scores: Array) -> tuple[float, float]:
        from scipy.optimize import brentq

        y, reach = self.data.y, float(np.abs(scores).max()) + 750
        if not math.isfinite(reach):
            return 0.0, 0.0

        def balance(b: float) -> float:
            return self.loss_terms(scores, b, y, self.cost)[1]

        b = brentq(balance, -reach, reach, maxiter=2000)
        return b, b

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
        """Maximum entropy. With no penalty Σ αyx = 0 is a constraint, whose multiplier is w."""
        import cvxpy as cp

        alpha = cp.Variable(self.data.n, name="alpha")
        live, beta = self.cost > 0, cp.multiply(self.data.y, alpha)
        p = alpha[live] / self.cost[live]
        entropy = self.cost[live] @ (cp.entr(p) + cp.entr(1 - p))
        balance = self._balance(alpha)
        constraints = balance + ([] if live.all() else [alpha[~live] == 0])
        if self.penalised:
            objective = cp.Maximize(entropy - self.space.squared_norm(beta) / 2)
            return Program(cp.Problem(objective, constraints), lambda: Point(alpha=alpha.value))
        stationary = self.space.features().T @ beta == 0

        def read() -> Point:
            b = float(balance[0].dual_value) if balance else 0.0
            return Point(np.ravel(stationary.dual_value), b, alpha.value)

        return Program(cp.Problem(cp.Maximize(entropy), [stationary, *constraints]), read)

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
