"""The repair of logistic regression with no penalty.

With Z = y·[X 1], take α = s σ(−m), its curvature h = α(1 − α/s), and the Newton step p from
(Zᵀ diag(h) Z) p = Zᵀα. Then α − h·Zp meets Zᵀα = 0.
"""

from typing import TYPE_CHECKING

import numpy as np

from dualgap.problems.data.dataset import Dataset
from dualgap.problems.data.factor import Factor
from dualgap.problems.data.rows import Rows, summed
from dualgap.problems.points import DualPoint
from dualgap.problems.repair import obstacles
from dualgap.problems.repair.unpenalised import Correction, Repair
from dualgap.problems.support.arrays import Array

if TYPE_CHECKING:
    from dualgap.problems.constraints.conic_form import Constraints

_LOST = 1e-14  # an α below this share of their sum changes no sum


def logistic_multipliers(
    data: Dataset,
    theta: Array,
    margins: Array,
    alpha: Array | None = None,
    constraints: "Constraints | None" = None,
    total: Array | None = None,
) -> DualPoint:
    """The repair starts from `alpha` if there is one, and else from the model's `margins`.

    Those may include terms that are not `data.margins(theta)`, such as an offset. `total` is
    what Zᵀα must equal, if prices have already fixed that.
    """
    repair = _TwoClasses(data, margins, alpha, 0.0 if total is None else total)
    if constraints:
        repair = _Constrained(data, margins, alpha, theta, constraints)
    dual = repair.multipliers(None if constraints or total is not None else theta)
    return dual._replace(hessian=repair.hessian)


class _TwoClasses(Repair):
    def __init__(
        self, data: Dataset, margins: Array, alpha: Array | None, total: Array | float = 0.0
    ) -> None:
        self.data = self.signed = data
        self.total = total
        self.margins, self.zero = margins, np.zeros(data.n)
        # The probabilities of the other label, and of the row's own.
        if alpha is None:
            self.wrong, self.right = 1 / (1 + np.exp(margins)), 1 / (1 + np.exp(-margins))
        else:
            self.wrong = np.clip(alpha / (data.weights + 1e-300), 0, 1 - 1e-16)
            self.right = 1 - self.wrong
        self.alpha, self.at_model = data.weights * self.wrong, alpha is None
        self.hessian: Array | None = None

    def significant(self) -> Array:
        return np.asarray(self.alpha > _LOST * self.alpha.sum())

    def newton_step(self, core: Array) -> Correction:
        data, alpha = self.data, self.alpha * core
        h = alpha * self.right
        gram, descent = summed(data.rows, _gram_and_descent, h, alpha * data.y)
        factor = Factor(data.rows, h, 0.0, data.fit_intercept, gram=gram)
        self.hessian = gram if self.at_model and core[data.weights > 0].all() else None
        change = data.margins(factor.solve(descent - self.target(gram, descent)))
        fall = self.right * change  # of α, relatively
        leaving = (fall > 0.5) | (self.wrong * change < -1)
        return Correction(alpha * (1 - fall) * data.y, leaving, factor)

    def target(self, gram: Array, descent: Array) -> Array | float:
        """What Zᵀα must equal."""
        return self.total

    def witness(self, direction: Array) -> Array:
        return np.append(*self.data.from_local(direction))


class _Constrained(_TwoClasses):
    """Here Zᵀα must equal the constraints' Aᵀz, which the constrained Newton step supplies."""

    def __init__(
        self,
        data: Dataset,
        margins: Array,
        alpha: Array | None,
        theta: Array,
        constraints: "Constraints",
    ) -> None:
        super().__init__(data, margins, alpha)
        self.theta, self.constraints = theta, constraints

    def target(self, gram: Array, descent: Array) -> Array:
        self.prices = self.constraints.step(gram, -descent, self.theta)[1]
        return self.constraints.normal(self.prices)

    def conclude(self, core: Array, step: Correction | None) -> DualPoint:
        all_correct = (self.margins[self.data.weights > 0] > 0).all()
        dual = DualPoint(self.zero, obstacle=obstacles.ALL_BUT_SEPARATED if all_correct else "")
        if step is not None:
            dual = self._without_noise(self.constraints.charged(step.beta, self.prices))
            if not step.factor.deficient or core[self.data.weights > 0].all():
                return dual
        direction = self.constraints.open_direction(self.data, core, self.margins)
        if direction is None:
            return dual
        return dual._replace(witness=self.witness(direction), obstacle="")

    def _without_noise(self, dual: DualPoint) -> DualPoint:
        """No β can cancel Aᵀz on a column of zeros, so what rounding left there is dropped."""
        assert dual.normal is not None
        worth = np.abs(dual.normal) * (1 + np.abs(self.theta))
        noise = np.append(self.data.columns.size == 0, False) & (worth < _LOST * self.alpha.sum())
        return dual._replace(normal=np.where(noise, 0.0, dual.normal))


def _gram_and_descent(rows: Rows, h: Array, beta: Array) -> tuple[Array, Array]:
    """The Hessian, and Zᵀα, which is minus the gradient."""
    return rows.gram(h), np.append(rows.transposed_times(beta), beta.sum())
