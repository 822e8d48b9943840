"""The 0-1 loss that the hinge stands in for: a mixed-integer second-order cone program."""

import math
from typing import Any

import numpy as np

from dualgap.problems.certificate.judge import Image, Multipliers, Point, Verdict
from dualgap.problems.data.reading import read
from dualgap.problems.problem import Problem, Program
from dualgap.problems.support import arguments
from dualgap.problems.support.arrays import Array, dense

MOST_ROWS, MOST_ENTRIES = 500, 10_000
_MET = 1 - 1e-12  # a margin of 1, to rounding


class ZeroOneSVM(Problem):
    """Minimise ‖w‖ + C Σ s [y f < 1].

    It is not convex, so it has no dual. The lower bound is the branch-and-bound's own.
    """

    cone = "integer"
    forms = ("primal",)
    has_baselines = False
    strongly_convex = False

    def __init__(
        self,
        X: Any,
        y: Any,
        C: float = 1.0,
        *,
        sample_weight: Any = None,
        class_weight: Any = None,
        fit_intercept: bool = True,
    ) -> None:
        data = read(
            X,
            y,
            "two classes",
            sample_weight=sample_weight,
            class_weight=class_weight,
            fit_intercept=fit_intercept,
            in_memory=True,
        )
        if data.n > MOST_ROWS or data.n * data.d > MOST_ENTRIES:
            raise ValueError(
                f"The 0-1 loss is NP-hard, and {data.n:,} x {data.d:,} is past its limit of "
                f"{MOST_ROWS} rows and {MOST_ENTRIES:,} entries. Use SoftMarginSVM, which bounds it."
            )
        super().__init__(data, arguments.number("C", C))

    def penalty(self, norm2: float) -> float:
        return math.sqrt(norm2)

    def loss(self, margins: Array) -> float:
        return float(self.cost @ ~(margins >= _MET))

    def dual_gain(self, alpha: Array) -> float:
        return 0.0

    def dual_value(self, alpha: Array, image: Image) -> tuple[Array, float, float]:
        return alpha, 0.0, 0.0

    def stationarity(self, image: Image) -> float:
        return 0.0

    def feasible_multipliers(self, point: Point) -> Multipliers:
        return Multipliers(np.zeros(self.data.n), credit=point.bound)

    def slopes(self, margins: Array, rows: Array | slice, width: float) -> Array:
        return np.zeros(len(margins))

    def best_intercepts(self, scores: Array) -> tuple[float, float]:
        y = self.data.y
        b = float(min(y - scores, key=lambda b: self.loss(y * (scores + b))))
        return b, b

    def rescaling(
        self, margins: Array, alpha: Array, norm2: float, error: float | Array, adjust: bool
    ) -> float:
        """The best scale puts some row exactly on the margin, so try each."""
        safe = margins - 2 * error
        scales = [1.0, *((1 + 1e-15) / safe[safe > 0] if adjust else ())]
        return float(min(scales, key=lambda t: t * math.sqrt(norm2) + self.loss(t * safe)))

    def details(self, verdict: Verdict) -> dict[str, Any]:
        return {
            "alpha": None,
            "slack": ~(verdict.margins >= _MET) * 1.0,
            "margin": verdict.coef_norm2**-0.5 if verdict.coef_norm2 else math.inf,
            "bound_source": "SCIP's branch and bound, not recomputed",
        }

    def big_m(self, ceiling: float) -> Array:
        """M with y f ≥ 1 − M at an optimum, if the optimum is at most `ceiling`.

        Then ‖w‖ ≤ ceiling. Either some row p of row i's class meets its margin, so that
        yᵢfᵢ ≥ 1 − ‖w‖‖xᵢ − xₚ‖, or none does, and w = 0 with b = −yᵢ is as good and needs M = 2.
        """
        from scipy.spatial.distance import cdist

        X, y = dense(self.space.features()), self.data.y
        if not self.data.fit_intercept:
            return np.asarray(1 + ceiling * np.linalg.norm(X, axis=1))
        return np.asarray(np.maximum(ceiling * (cdist(X, X) * (y[:, None] == y)).max(axis=1), 2))

    def primal_program(self, ceiling: float | None = None) -> Program:
        import cvxpy as cp

        if ceiling is None:  # the objective at w = 0
            given_up = self.data.class_weights
            ceiling = self.C * float(given_up.min() if self.data.fit_intercept else given_up.sum())
        w, read, margins = self._affine_model()
        violated = cp.Variable(self.data.n, boolean=True, name="xi")
        kept = margins >= 1 - cp.multiply(self.big_m(ceiling), violated)
        objective = cp.Minimize(cp.norm(w) + self.cost @ violated)
        return Program(cp.Problem(objective, [kept]), lambda: read(None))

    def dual_program(self) -> Program:
        raise ValueError("A mixed-integer program has no dual form. Use form='primal'.")

    def mathematics(self) -> str:
        return "primal  minimise ‖w‖ + C Σ s ξ  subject to  y(w·x + b) ≥ 1 − Mξ,  ξ ∈ {0, 1}"
