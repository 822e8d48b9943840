"""A feasible dual point for logistic regression with no penalty, or a proof of separation.

The dual needs Zᵀα = 0, where Z = y·[X 1]. Take α = s σ(−m), its curvature h = α(1 − α/s), and
the Newton step p from (Zᵀ diag(h) Z) p = Zᵀα. Then α − h·Zp meets the equation to rounding.
Rows where it stays well inside its box cannot be separated, by Gordan's theorem.
"""

import numpy as np

from dualgap.problems.arrays import Array
from dualgap.problems.certificate import Multipliers
from dualgap.problems.data import Dataset
from dualgap.problems.factor import MOST_COLUMNS, Factor
from dualgap.problems.separation import separates_all, separating_direction


def unpenalised_multipliers(
    data: Dataset, coef: Array, intercept: float, proposed: Array | None
) -> Multipliers:
    """The correction starts from the proposed α if there is one, and else from the model's."""
    theta = data.to_local(coef, intercept)
    margins = data.margins(theta)
    nothing = Multipliers(np.zeros(data.n))  # always feasible, and it bounds the loss by 0
    if separates_all(data, theta, margins):
        return nothing._replace(witness=np.append(*data.from_local(theta)))
    if min(data.n, data.d) > MOST_COLUMNS or data.n * data.d > 1e8 > data.n**2:
        return nothing
    if not np.isfinite(margins).all():
        return nothing

    wrong, right = 1 / (1 + np.exp(margins)), 1 / (1 + np.exp(-margins))
    if proposed is not None:
        wrong = np.clip(proposed / (data.weights + 1e-300), 0, 1 - 1e-16)
        right = 1 - wrong
    alpha, factor = _corrected(data, wrong, right)
    if factor is not None and not factor.deficient:
        return Multipliers(alpha)
    direction, inseparable = separating_direction(data, alpha > 0, margins)
    if inseparable is None:
        return nothing
    witness = None if direction is None else np.append(*data.from_local(direction))
    return Multipliers(alpha, witness)


def _corrected(data: Dataset, wrong: Array, right: Array) -> tuple[Array, Factor | None]:
    """α with Zᵀα = 0, and the Hessian of the rows that have it. Rows that leave are zeroed."""
    rows, y = data.rows, data.y
    alpha = data.weights * wrong
    alpha[alpha < 1e-14 * alpha.sum()] = 0  # lost in the sums, so these rows would prove nothing
    for _ in range(12):
        if not alpha.any():
            break
        factor = Factor(rows, alpha * right, 0.0, data.fit_intercept)
        beta = alpha * y
        step = factor.solve(np.append(rows.transposed_times(beta), beta.sum()))
        change = data.margins(step)
        leaving = (alpha > 0) & ((right * change > 0.5) | (wrong * change < -1))
        if not leaving.any():
            return alpha * (1 - right * change), factor
        alpha[leaving] = 0
    return np.zeros(data.n), None
