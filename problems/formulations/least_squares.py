"""Linear regression, for contrast with classification."""

import math
from typing import Any

import numpy as np

from dualgap.problems.certificate.judge import Multipliers, Point
from dualgap.problems.data import inputs
from dualgap.problems.data.columns import checked_columns
from dualgap.problems.data.dataset import Dataset
from dualgap.problems.data.factor import MOST_COLUMNS, Factor
from dualgap.problems.problem import Problem, Program
from dualgap.problems.support.arrays import Array


class LeastSquares(Problem):
    """Minimise ½ Σ s (f − y)². Here α is the weighted residual s(y − f), of either sign."""

    penalised = has_C = False

    def __init__(
        self, X: Any, y: Any, *, sample_weight: Any = None, fit_intercept: bool = True
    ) -> None:
        matrix, names = inputs.read_matrix(X)
        n, d = matrix.shape
        if min(n, d) > MOST_COLUMNS or (d > n and n * d > 1e8):
            raise ValueError(
                f"LeastSquares factorises X, and {n:,} x {d:,} is past its limit of "
                f"{MOST_COLUMNS:,} columns. Use scipy.sparse.linalg.lsqr."
            )
        self.targets = inputs.read_numbers("y", y, n)
        columns = checked_columns(matrix, names, fit_intercept)
        weights = inputs.read_weights(sample_weight, n)
        # With every label +1, a row's margin is its prediction.
        data = Dataset(matrix, columns, np.ones(n), weights, fit_intercept, None, names)
        super().__init__(data, math.inf)

    def loss(self, margins: Array) -> float:
        return float(self.cost @ (margins - self.targets) ** 2) / 2

    def dual_gain(self, alpha: Array) -> float:
        return float(alpha @ (self.targets - alpha / (2 * self.cost + 1e-300)))

    def slopes(self, margins: Array, rows: Array | slice, width: float) -> Array:
        return np.asarray(self.cost[rows] * (self.targets[rows] - margins))

    def best_intercepts(self, scores: Array) -> tuple[float, float]:
        b = float(np.average(self.targets - scores, weights=self.cost))
        return b, b

    def gap_scale(self, primal: float, separated: bool) -> float:
        """An exact fit has optimum 0, so the scale has a floor."""
        return max(primal, 1e-8 * self.loss(np.zeros(self.data.n)), 1e-300)

    def factor(self) -> Factor:
        return Factor(self.data.rows, self.cost, 0.0, self.data.fit_intercept)

    def feasible_multipliers(self, point: Point) -> Multipliers:
        """The residuals, projected onto Zᵀα = 0."""
        if point.coef is None:
            raise ValueError("In least squares, α does not determine w. Pass coef too.")
        data, factor, alpha = self.data, self.factor(), point.alpha
        if alpha is None:
            alpha = self.slopes(self.space.margins(point), slice(None), 0.0)
        alpha = alpha * (self.cost > 0)
        for _ in range(3):
            alpha = alpha - self.cost * data.margins(factor.solve(data.pull(alpha)))
        exact_fit = (
            self.dual_gain(alpha) < 1e-14 * self.gap_scale(0.0, False) or factor.rank >= data.n
        )
        return Multipliers(alpha * (not exact_fit))

    def primal_program(self) -> Program:
        import cvxpy as cp

        _, read, fitted = self._affine_model()
        objective = cp.sum_squares(cp.multiply(np.sqrt(self.cost), fitted - self.targets)) / 2
        return Program(cp.Problem(cp.Minimize(objective)), lambda: read(None))

    def dual_program(self) -> Program:
        import cvxpy as cp

        alpha = cp.Variable(self.data.n, name="alpha")
        live = self.cost > 0
        gain = self.targets @ alpha - cp.sum_squares(alpha[live] / np.sqrt(self.cost[live])) / 2
        return self._unpenalised_dual(alpha, gain)

    def parameters(self) -> str:
        return ""

    def mathematics(self) -> str:
        return (
            "primal  minimise ½ Σ s (w·x + b − y)²\n"
            "dual    maximise Σ αy − Σ α²/2s  subject to  Σ αx = 0,  Σα = 0"
        )
