"""Newton's method for rows on other machines, where a pass costs more than any arithmetic in it."""

import math
from typing import Any

import numpy as np

from dualgap.problems.data.factor import Factor
from dualgap.problems.data.rows import Rows, join, total
from dualgap.problems.losses.log_loss import curvature
from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import Array
from dualgap.solvers.smooth.descent import Descent, State


def suits(problem: Problem) -> bool:
    """Whether sampled Hessians would take many passes: to full precision, or past rare values."""
    data = problem.data
    slow = not problem.penalised or data.columns.has_rare_values
    return slow and not data.rows.local and data.d <= 500


class RemoteDescent(Descent):
    """Each pass forms the whole Hessian too, so every step doubles the digits."""

    last_decrement = 1e-11
    hessian_passes = math.inf  # none is made for the Hessian's sake

    def evaluate(self, theta: Array) -> State:
        on_block = self._block_terms(theta)

        def on_chunk(rows: Rows, y: Array, cost: Array) -> tuple[list[Any], Array]:
            parts = rows.map(on_block, y, cost)
            h = curvature(join([part[2] for part in parts]) * y, cost)
            return parts, rows.gram(h)

        chunks, grams = zip(
            *self.data.rows.visit(on_chunk, self.data.y, self.problem.cost), strict=True
        )
        state = self._state(theta, [part for parts in chunks for part in parts])
        return state._replace(gram=total(grams))

    def _direction(self) -> Array:
        gram = self.state.gram if self._stiffness is None else None
        self.sample_size = self.data.n
        _, rows, h = self._sample()
        self.factor = Factor(rows, h, self.ridge, self.data.fit_intercept, gram=gram)
        return np.asarray(-self.factor.solve(self.state.gradient))
