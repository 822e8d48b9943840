"""The SVM that counts its violations: a mixed-integer second-order cone program."""

from typing import Any

import numpy as np

from dualgap.problems.losses.zero_one import ZeroOne
from dualgap.problems.penalties.norm import Norm
from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.problems.programs.terms import Program
from dualgap.problems.support import arguments
from dualgap.problems.support.arrays import Array, dense

MOST_ROWS, MOST_ENTRIES = 500, 10_000  # past these, the search does not end in minutes


class ZeroOneSVM(Problem):
    """The 0-1 loss, which is not convex. The lower bound is the branch-and-bound's own.

        minimise ‖w‖ + C Σ s ξ  subject to  y(w·x + b) ≥ 1 − Mξ,  ξ ∈ {0, 1}

    Parameters
    ----------
    X : array, sparse matrix or data frame, of at most 500 rows and 10,000 entries
    y : n labels of two classes
    C : float
        The price of each violation.
    sample_weight, class_weight, positive, fit_intercept
        As for `Problem`.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        C: float = 1.0,
        *,
        sample_weight: Any = None,
        class_weight: Any = None,
        positive: Any = None,
        fit_intercept: bool = True,
    ) -> None:
        super().__init__(
            X, y, ZeroOne(), Norm(), arguments.number("C", C), sample_weight=sample_weight,
            class_weight=class_weight, positive=positive, fit_intercept=fit_intercept,
        )  # fmt: skip
        n, d = self.data.n, self.data.d
        if n > MOST_ROWS or n * d > MOST_ENTRIES:
            raise ValueError(
                f"The 0-1 loss is NP-hard, and {n:,} x {d:,} is past its limit of {MOST_ROWS} "
                f"rows and {MOST_ENTRIES:,} entries. Use SoftMarginSVM, which bounds it."
            )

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

        data = self.data
        if ceiling is None:  # the objective at w = 0
            given_up = data.class_weights
            ceiling = self.C * float(given_up.min() if data.fit_intercept else given_up.sum())
        w = cp.Variable(data.d, name="w")
        b = cp.Variable(name="b") if data.fit_intercept else cp.Constant(0.0)
        violated = cp.Variable(data.n, boolean=True, name="xi")
        margins = cp.multiply(data.y, self.space.features() @ w + b)
        kept = margins >= 1 - cp.multiply(self.big_m(ceiling), violated)
        objective = cp.Minimize(cp.norm(w) + self.cost @ violated)
        return Program(cp.Problem(objective, [kept]), lambda: Point(w.value, float(b.value)))

    def settings(self) -> dict[str, Any]:
        return {"C": self.C}

    def mathematics(self) -> str:
        return "primal  minimise ‖w‖ + C Σ s ξ  subject to  y(w·x + b) ≥ 1 − Mξ,  ξ ∈ {0, 1}"
