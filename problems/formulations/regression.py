"""Regression on a real y. Here α is β itself, of either sign."""

from typing import Any

from dualgap.problems.data.factor import MOST_COLUMNS, can_factorise
from dualgap.problems.formulations.logistic import default_C
from dualgap.problems.losses.base import Loss
from dualgap.problems.losses.regression import EpsilonInsensitive, Squared
from dualgap.problems.penalties.base import Penalty
from dualgap.problems.problem import Problem
from dualgap.problems.spaces.choice import KernelName
from dualgap.problems.support import arguments


class LeastSquares(Problem):
    """Linear regression: ordinary by default, and ridge regression with a finite C.

        minimise ½‖w‖² + C Σ s ½(w·x + b − y)²

    Parameters
    ----------
    X : array, sparse matrix, data frame or Dask collection, n rows by d columns
    y : n numbers
    C : float, optional
        The weight of the loss. It is `inf`, for no penalty, or 1 if a `penalty` is given.
    penalty, sample_weight, offset, fit_intercept, constraints, bounds
        As for `Problem`.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        C: float | None = None,
        *,
        penalty: Penalty | None = None,
        sample_weight: Any = None,
        offset: Any = None,
        fit_intercept: bool = True,
        constraints: Any = None,
        bounds: Any = None,
    ) -> None:
        super().__init__(
            X, y, Squared(), penalty, default_C(C, penalty), sample_weight=sample_weight,
            offset=offset, fit_intercept=fit_intercept, constraints=constraints, bounds=bounds,
        )  # fmt: skip
        n, d = self.data.n, self.data.d
        if not self.penalised and not can_factorise(n, d):
            raise ValueError(
                f"With no penalty LeastSquares factorises X, and {n:,} x {d:,} is past its limit of "
                f"{MOST_COLUMNS:,} columns. Set a finite C, such as C=1.0."
            )

    def mathematics(self) -> str:
        if not self.penalised:
            return (
                "primal  minimise ½ Σ s (w·x + b − y)²\n"
                "dual    maximise Σ αy − Σ α²/2s  subject to  Σ αx = 0,  Σα = 0"
            )
        return (
            f"primal  minimise {self.penalty.formula} + ½ C Σ s (w·x + b − y)²\n"
            f"dual    maximise Σ αy − Σ α²/2Cs − {self.conjugate_of('Σ αx')}  subject to  Σα = 0"
        )


class RegressionSVM(Problem):
    """Support vector regression, in which errors up to ε cost nothing.

        minimise ½‖w‖² + C Σ s ξ  subject to  |y − w·x − b| ≤ ε + ξ,  ξ ≥ 0

    Parameters
    ----------
    X : array, sparse matrix or data frame, n rows by d columns
    y : n numbers
    C : float
        The price of slack.
    epsilon : float
        The half-width of the tube.
    kernel, gamma, degree, coef0, assume_psd
        As for `KernelSVM`.
    penalty, sample_weight, offset, fit_intercept, constraints, bounds
        As for `Problem`.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        C: float = 1.0,
        epsilon: float = 0.1,
        kernel: KernelName = "linear",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        *,
        penalty: Penalty | None = None,
        sample_weight: Any = None,
        offset: Any = None,
        fit_intercept: bool = True,
        constraints: Any = None,
        bounds: Any = None,
        assume_psd: bool = False,
    ) -> None:
        self.epsilon = arguments.number("epsilon", epsilon, zero=True)
        super().__init__(
            X, y, EpsilonInsensitive(self.epsilon), penalty, C, sample_weight=sample_weight,
            offset=offset, fit_intercept=fit_intercept, constraints=constraints, bounds=bounds,
            kernel=kernel, gamma=gamma, degree=degree, coef0=coef0, assume_psd=assume_psd,
        )  # fmt: skip
        if not self.space.explicit:
            self.default_form = "dual"

    def _at_infinite_C(self) -> tuple[Loss, Penalty]:
        raise ValueError("RegressionSVM needs a finite C, since the tube may not hold every row.")

    def settings(self) -> dict[str, Any]:
        return {**super().settings(), "epsilon": self.epsilon}

    def mathematics(self) -> str:
        x = "x" if self.space.explicit else "φ(x)"
        return (
            f"primal  minimise {self.penalty.formula} + C Σ s ξ  subject to  "
            f"|y − w·{x} − b| ≤ ε + ξ,  ξ ≥ 0\n"
            f"dual    maximise Σ αy − ε Σ|α| − {self.conjugate_of(f'Σ α{x}')}  subject to  "
            "|α| ≤ Cs,  Σα = 0"
        )
