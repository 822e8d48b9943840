"""Logistic regression, for two classes or many. The cones are in `losses/logistic.py`."""

import math
from typing import Any

from dualgap.problems.losses.logistic import LogLoss
from dualgap.problems.losses.softmax import Softmax
from dualgap.problems.penalties.base import Penalty
from dualgap.problems.problem import Problem


def default_C(C: float | None, penalty: Penalty | None) -> float:
    """A fit is unpenalised unless it is given a C or a penalty."""
    if C is not None:
        return C
    return math.inf if penalty is None else 1.0


class Logistic(Problem):
    """Logistic regression, as an exponential-cone program.

        minimise    ½‖w‖² + C Σ s t
        subject to  (−m − t, 1, u) ∈ K,  (−t, 1, v) ∈ K,  u + v ≤ 1

    Here m = y(w·x + b) and K = {(a, 1, z): eᵃ ≤ z}, so that t ≥ log(1 + e⁻ᵐ).
    By default there is no penalty, whereas `LogisticRegression` has C = 1.

    Parameters
    ----------
    X : array, sparse matrix, data frame or Dask collection, n rows by d columns
    y : n labels of two classes, or with `trials` the numbers of successes
    C : float, optional
        The weight of the loss. It is `inf`, for no penalty, or 1 if a `penalty` is given.
    penalty, sample_weight, class_weight, offset, positive, trials, clusters
        As for `Problem`.
    fit_intercept, constraints, bounds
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
        class_weight: Any = None,
        offset: Any = None,
        positive: Any = None,
        trials: Any = None,
        clusters: Any = None,
        fit_intercept: bool = True,
        constraints: Any = None,
        bounds: Any = None,
    ) -> None:
        super().__init__(
            X, y, LogLoss(), penalty, default_C(C, penalty), sample_weight=sample_weight,
            class_weight=class_weight, offset=offset, positive=positive, trials=trials,
            clusters=clusters, fit_intercept=fit_intercept, constraints=constraints, bounds=bounds,
        )  # fmt: skip

    def mathematics(self) -> str:
        if not self.penalised:
            return (
                "primal  minimise Σ s log(1 + exp(−y(w·x + b)))\n"
                "dual    maximise Σ s H(α/s)  subject to  Σ αyx = 0,  Σ αy = 0,  H the entropy"
            )
        return (
            f"primal  minimise {self.penalty.formula} + C Σ s log(1 + exp(−y(w·x + b)))\n"
            f"dual    maximise C Σ s H(α/Cs) − {self.conjugate_of('Σ αyx')}  subject to  "
            "Σ αy = 0,  H the entropy"
        )


class Multinomial(Problem):
    """Logistic regression for any number of classes, as a log-sum-exp cone program.

        minimise  ½‖W‖² + C Σ s (log Σₖ exp fₖ − f_y),  with f = Wx + b

    Its α has a column for each class: Cs(Y − P), for one-hot labels Y and probabilities P.

    Parameters
    ----------
    X : array, sparse matrix, data frame or Dask collection, n rows by d columns
    y : n labels
    C : float, optional
        The weight of the loss. It is `inf`, for no penalty, or 1 if a `penalty` is given.
    penalty, sample_weight, class_weight, clusters, fit_intercept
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
        class_weight: Any = None,
        clusters: Any = None,
        fit_intercept: bool = True,
    ) -> None:
        super().__init__(
            X, y, Softmax(), penalty, default_C(C, penalty), sample_weight=sample_weight,
            class_weight=class_weight, clusters=clusters, fit_intercept=fit_intercept,
        )  # fmt: skip

    def mathematics(self) -> str:
        if not self.penalised:
            return (
                "primal  minimise Σ s (log Σₖ exp fₖ − f_y)  with  f = Wx + b\n"
                "dual    maximise Σ s H(p)  subject to  α = s(e_y − p),  Σ αxᵀ = 0,  Σα = 0"
            )
        return (
            f"primal  minimise {self.penalty.formula} + C Σ s (log Σₖ exp fₖ − f_y)  with  f = wx + b\n"
            f"dual    maximise C Σ s H(p) − {self.conjugate_of('Σ αxᵀ')}  subject to  "
            "α = Cs(e_y − p),  Σα = 0"
        )
