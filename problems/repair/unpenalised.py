"""A feasible dual point for logistic regression with no penalty, or a proof of separation.

The dual needs Zᵀα = 0, where Z = y·[X 1]. Take α = s σ(−m), its curvature h = α(1 − α/s), and
the Newton step p from (Zᵀ diag(h) Z) p = Zᵀα. Then α − h·Zp meets the equation to rounding.
Rows where it stays well inside its box cannot be separated, by Gordan's theorem.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from dualgap.problems.certificate.judge import Multipliers, Point
from dualgap.problems.data.dataset import Dataset
from dualgap.problems.data.factor import MOST_COLUMNS, Factor
from dualgap.problems.data.rows import Rows, summed
from dualgap.problems.repair.separation import separates_all, separating_direction
from dualgap.problems.support.arrays import Array

if TYPE_CHECKING:
    from dualgap.problems.constraints.conic_form import Constraints


def unpenalised_multipliers(
    data: Dataset, point: Point, constraints: "Constraints | None" = None
) -> Multipliers:
    """The correction starts from the point's α if it has one, and else from its model's."""
    theta = data.theta_of(point)
    margins = data.margins(theta)
    nothing = Multipliers(np.zeros(data.n))  # always feasible, and it bounds the loss by 0
    if not constraints and separates_all(data, theta, margins):
        return nothing._replace(witness=np.append(*data.from_local(theta)))
    too_large = min(data.n, data.d) > MOST_COLUMNS or data.n * data.d > 1e8 > data.n**2
    if too_large or not np.isfinite(margins).all():
        return nothing

    wrong, right = 1 / (1 + np.exp(margins)), 1 / (1 + np.exp(-margins))
    if point.alpha is not None:
        wrong = np.clip(point.alpha / (data.weights + 1e-300), 0, 1 - 1e-16)
        right = 1 - wrong
    if constraints:
        return _constrained(data, theta, margins, wrong, right, constraints)
    alpha, factor = _corrected(data, wrong, right, lambda gram, pull: 0.0)
    if factor is not None and not factor.deficient:
        return Multipliers(alpha)
    direction, inseparable = separating_direction(data, alpha > 0, margins)
    if inseparable is None:
        return nothing
    witness = None if direction is None else np.append(*data.from_local(direction))
    return Multipliers(alpha, witness)


def _constrained(
    data: Dataset, theta: Array, margins: Array, wrong: Array, right: Array,
    constraints: "Constraints",
) -> Multipliers:  # fmt: skip
    """Here Zᵀα must equal the constraints' force, which the constrained Newton step supplies."""
    found = []

    def force(gram: Array, pull: Array) -> Array:
        found.append(constraints.step(gram, -pull, theta)[1])
        return constraints.force(found[-1])

    alpha, factor = _corrected(data, wrong, right, force)
    dual = Multipliers(alpha) if factor is None else constraints.charged(alpha, found[-1])
    live = data.weights > 0
    if (factor is not None and not factor.deficient) or (alpha[live] > 0).all():
        return dual
    direction = constraints.open_direction(data, alpha > 0, margins)
    return dual._replace(
        witness=None if direction is None else np.append(*data.from_local(direction))
    )


def _gram_and_pull(rows: Rows, h: Array, beta: Array) -> tuple[Array, Array]:
    return rows.gram(h), np.append(rows.transposed_times(beta), beta.sum())


def _corrected(
    data: Dataset, wrong: Array, right: Array, target: Callable[[Array, Array], Array | float]
) -> tuple[Array, Factor | None]:
    """α with Zᵀα on target, and the Hessian of the rows that have it. Rows that leave are zeroed."""
    alpha = data.weights * wrong
    alpha[alpha < 1e-14 * alpha.sum()] = 0  # lost in the sums, so these rows would prove nothing
    for _ in range(12):
        if not alpha.any():
            break
        h = alpha * right
        gram, pull = summed(data.rows, _gram_and_pull, h, alpha * data.y)
        factor = Factor(data.rows, h, 0.0, data.fit_intercept, gram=gram)
        change = data.margins(factor.solve(pull - target(gram, pull)))
        leaving = (alpha > 0) & ((right * change > 0.5) | (wrong * change < -1))
        if not leaving.any():
            return alpha * (1 - right * change), factor
        alpha[leaving] = 0
    return np.zeros(data.n), None
