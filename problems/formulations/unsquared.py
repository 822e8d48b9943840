"""The soft margin with ‖w‖ in place of ½‖w‖²: a second-order cone program."""

import math
from typing import ClassVar

from dualgap.problems.certificate.judge import Image, Point
from dualgap.problems.formulations.soft_margin import SoftMarginSVM
from dualgap.problems.problem import Program
from dualgap.problems.support.arrays import Array


class UnsquaredSVM(SoftMarginSVM):
    """Minimise ‖w‖ + C Σ s ξ. Made by `SoftMarginSVM(..., norm="unsquared")`."""

    cone = "second-order"
    screenable = False
    variant: ClassVar = {"norm": "unsquared"}
    strongly_convex = False

    def penalty(self, norm2: float) -> float:
        return math.sqrt(norm2)

    def penalty_slope(self, norm2: float) -> float:
        return norm2**-0.5 if norm2 else 0.0

    def dual_value(self, alpha: Array, image: Image) -> tuple[Array, float, float]:
        """A norm's conjugate is the indicator of ‖v‖ ≤ 1, which shrinking α always meets."""
        alpha = alpha / max(math.sqrt(image.dual_norm2 + 2 * image.norm2_error), 1.0)
        return alpha, (gain := self.dual_gain(alpha)), gain

    def stationarity(self, image: Image) -> float:
        """v must be a unit vector along w, unless w = 0."""
        lengths = math.sqrt(image.coef_norm2 * max(image.dual_norm2, 1.0))
        return abs(1 - image.inner / lengths) if lengths > 1e-7 else 0.0

    def primal_program(self) -> Program:
        import cvxpy as cp

        return self.slack_program(lambda w, xi: cp.norm(w) + self.cost @ xi)

    def dual_program(self) -> Program:
        """The multiplier of the cone is ‖w‖."""
        import cvxpy as cp

        alpha = cp.Variable(self.data.n, name="alpha")
        v = self.space.features().T @ cp.multiply(self.data.y, alpha)
        ball = cp.norm(v) <= 1
        constraints = [ball, alpha >= 0, alpha <= self.cost, *self._balance(alpha)]
        problem = cp.Problem(cp.Maximize(cp.sum(alpha)), constraints)
        return Program(problem, lambda: Point(ball.dual_value * v.value, None, alpha.value))

    def mathematics(self) -> str:
        return (
            "primal  minimise ‖w‖ + C Σ s ξ  subject to  y(w·x + b) ≥ 1 − ξ,  ξ ≥ 0\n"
            "dual    maximise Σα  subject to  ‖Σ αyx‖ ≤ 1,  0 ≤ α ≤ Cs,  Σ αy = 0"
        )
