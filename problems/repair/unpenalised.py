"""A feasible dual point for a likelihood with no penalty, or a proof of separation.

The dual needs Zᵀα = 0. The model's own α nearly meets that, and the change that one Newton step
would make in α meets it to rounding. A row that this would push out of its box is given α = 0,
and the step is taken again. The rows that remain, the core, cannot be separated, by Gordan's
theorem. So if they span all the rows an optimum exists, and otherwise their null space is searched.

With many classes, a "row" here is a row of X and one rival class.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from dualgap.problems.data.dataset import Dataset
from dualgap.problems.data.factor import Factor, can_factorise
from dualgap.problems.points import DualPoint
from dualgap.problems.repair import obstacles, separation
from dualgap.problems.repair.obstacles import NoBoundError
from dualgap.problems.support.arrays import Array

_MOST_ROUNDS = 12  # near the optimum, the core settles in two or three


class Correction(NamedTuple):
    """A Newton step's β, the rows that it takes out of their box, and the Hessian that it used."""

    beta: Array
    leaving: Array
    factor: Factor


class Repair(ABC):
    """What two classes and many have in common."""

    data: Dataset
    signed: Dataset  # the two-class problem that is separable exactly when `data` is
    margins: Array  # the model's, on `signed`
    zero: Array  # α = 0, which is always feasible, and bounds the loss by 0

    @abstractmethod
    def significant(self) -> Array:
        """The rows whose α is not lost in the sums. The others would prove nothing."""

    @abstractmethod
    def newton_step(self, core: Array) -> Correction: ...

    @abstractmethod
    def witness(self, direction: Array) -> Array:
        """A θ of `signed`, in the caller's units."""

    def multipliers(self, theta: Array | None) -> DualPoint:
        """`theta`, the model's θ for `signed`, is tried as a direction that separates every row."""
        all_correct = (self.margins[self.signed.weights > 0] > 0).all()
        if theta is not None and all_correct and separation.separates_all(self.signed, theta):
            return DualPoint(self.zero, self.witness(theta))
        try:
            return self.conclude(*self._settle())
        except NoBoundError as error:
            return DualPoint(self.zero, obstacle=str(error))

    def _settle(self) -> tuple[Array, Correction | None]:
        """The core and its α, or no rows and None."""
        height, width = self.signed.n, self.signed.d
        if not can_factorise(height, width):
            raise obstacles.too_large(height, width)
        if not np.isfinite(self.margins).all():
            raise NoBoundError(obstacles.OVERFLOW)
        core = self.significant()
        for _ in range(_MOST_ROUNDS):
            if not core.any():
                break
            obstacles.require_time(height, width)
            step = self.newton_step(core)
            if not (core & step.leaving).any():
                return core, step
            core = core & ~step.leaving
        return np.zeros_like(core), None

    def conclude(self, core: Array, step: Correction | None) -> DualPoint:
        direction, obstacle = None, ""
        if step is None or step.factor.least_singular < obstacles.NEARLY_SINGULAR:
            obstacle = obstacles.collinearity(self.data)
        if step is None or step.factor.deficient:
            # The step left Zᵀα as it was in the null space, so no row may have a part there.
            if step is not None and not separation.truly_aliased(self.signed, core, step.factor):
                raise NoBoundError(obstacle or obstacles.DOMINANT_ROWS)
            direction = separation.separating_direction(self.signed, core, self.margins)
        witness = None if direction is None else self.witness(direction)
        if step is not None:
            return DualPoint(step.beta, witness, obstacle=obstacle)
        if witness is None:
            obstacle = obstacle or obstacles.FAR_FROM_OPTIMUM
        return DualPoint(self.zero, witness, obstacle=obstacle)
