"""Newton's method under constraints. Only each step's small quadratic model sees them."""

import numpy as np

from dualgap.problems.points import Point
from dualgap.problems.formulations.logistic import Logistic
from dualgap.problems.support.arrays import Array
from dualgap.solvers.smooth.descent import Descent


class ConstrainedDescent(Descent):
    """The sampled Hessian is held as a matrix, and corrected by BFGS updates."""

    longest_step = 1.0  # a longer one could leave the feasible set

    def __init__(self, problem: Logistic, theta: Array) -> None:
        assert problem.constraints is not None
        self.constraints = problem.constraints
        super().__init__(problem, self.constraints.nearest(theta))
        self._refresh()

    def _matrix(self, gram: Array) -> Array:
        return np.asarray(gram + np.diag(np.append(np.full(self.data.d, self.ridge), 0.0)))

    def _factorise(self) -> Array:
        _, rows, h = self._sample()
        return self._matrix(rows.gram(h))

    def _direction(self) -> Array:
        for move, turn, curve in self._pairs:
            bent = self.factor @ move
            self.factor += np.outer(turn, turn) / curve - np.outer(bent, bent) / (move @ bent)
        self._pairs = []
        return self.constraints.step(self.factor, self.state.gradient, self.state.theta)[0]

    def expected_gap(self) -> float:
        return float(self.decrement * self.data.n / self.sample_size)

    def point(self, allowance: float) -> Point:
        """One more constrained step, whose change in α on a sample cancels the residual."""
        data, (theta, _, gradient, beta, _) = self.data, self.state
        index, rows, h = self._sample(2 * data.n / self.sample_size, stiff=False)
        step, prices = self.constraints.step(self._matrix(rows.gram(h)), gradient, theta)
        alpha = beta * data.y
        alpha[index] -= h * data.y[index] * (rows.times(step[:-1]) + step[-1])
        if self.decrement < 100 * allowance:
            theta = theta + self.step
        coef, intercept = data.from_local(theta)
        return Point(coef, intercept, alpha, prices)
