"""The soft margin with squared slack, which makes the loss smooth."""

from typing import ClassVar

import numpy as np

from dualgap.problems.formulations.soft_margin import SoftMarginSVM
from dualgap.problems.problem import Problem, Program
from dualgap.problems.support.arrays import Array


class SquaredHingeSVM(SoftMarginSVM):
    """Minimise ½‖w‖² + C Σ s ξ². Made by `SoftMarginSVM(..., loss="squared_hinge")`."""

    differentiable = True
    most_curvature = 2.0
    screenable = False
    variant: ClassVar = {"loss": "squared_hinge"}

    @property
    def upper(self) -> Array:
        return np.where(self.cost > 0, np.inf, 0.0)

    @property
    def give(self) -> Array:
        return np.asarray((self.cost > 0) / (2 * self.cost + 1e-300))

    def loss(self, margins: Array) -> float:
        return float(self.cost @ np.maximum(1 - margins, 0) ** 2)

    def dual_gain(self, alpha: Array) -> float:
        return float(alpha.sum() - self.give @ alpha**2 / 2)

    def slopes(self, margins: Array, rows: Array | slice, width: float) -> Array:
        return np.asarray(2 * self.cost[rows] * np.maximum(1 - margins, 0))

    def steepness(self, margins: Array, alpha: Array, error: float | Array) -> Array:
        return self.slopes(margins - error, slice(None), 0.0)

    best_intercepts = Problem.best_intercepts
    with_best_intercept = Problem.with_best_intercept

    def primal_program(self) -> Program:
        import cvxpy as cp

        return self.slack_program(lambda w, xi: cp.sum_squares(w) / 2 + self.cost @ xi**2)

    def mathematics(self) -> str:
        return (
            "primal  minimise ½‖w‖² + C Σ s ξ²  subject to  y(w·x + b) ≥ 1 − ξ,  ξ ≥ 0\n"
            "dual    maximise Σα − Σ α²/4Cs − ½‖Σ αyx‖²  subject to  α ≥ 0,  Σ αy = 0"
        )
