"""Directions from L-BFGS, with an approximate Hessian as its initial matrix.

See Nocedal and Wright (2006), §7.2, and Byrd, Chin, Neveitt and Nocedal (2011) for Hessians from a
sample of the rows. The schedule is our own: a Hessian is kept until progress slows, and samples
then grow, so that at worst this is the exact damped Newton's method. Where Hessians cost too much
there are none, and the method is matrix-free.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple, Protocol

import numpy as np

from dualgap.problems.penalties.base import by_column
from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import Array
from dualgap.solvers.smooth.newton import Directions
from dualgap.solvers.smooth.objective import Objective, State, dot

_AFFORDABLE_PASSES = 25  # a dearer first Hessian waits until L-BFGS has proved slow
_TYPICAL_CURVATURE = 1 / 20  # of a classifier's loss, part of the way to its optimum


class Preconditioner(Protocol):
    def solve(self, gradient: Array) -> Array:
        """About H⁻¹g, as a new array."""


class Hessians(ABC):
    """A source of preconditioners. Only `cost` and `factorise` must be written."""

    exact = False
    rescaled = False  # whether each is known only up to a factor, which L-BFGS should estimate

    def __init__(self, objective: Objective) -> None:
        self.objective = objective

    @property
    @abstractmethod
    def cost(self) -> float:
        """Of the next `factorise`, as in `costs`. It is infinite if there can be none."""

    @abstractmethod
    def factorise(self, state: State, decrement: float) -> Preconditioner:
        """`decrement` is the last step's, and infinite at first."""

    def enlarge(self) -> None:  # noqa: B027  (optional)
        """A fresh Hessian gave a poor step, so the next should be more accurate."""

    def make_exact(self) -> None:
        """From here on, use float64 Hessians of all rows."""
        self.exact = True

    def overshot(self, state: State, trial: State) -> None:  # noqa: B027  (optional)
        """As for `Directions`."""

    def expected_gap(self, state: State, decrement: float) -> float:
        """Of `multipliers`. Balancing β can double the plain gap."""
        return 2 * self.objective.plain_gap(state.gradient)

    def multipliers(self, state: State, allowance: float) -> Array:
        """β for the certificate, corrected if it would lose more than `allowance`."""
        return state.beta

    def may_be_singular(self) -> bool:
        return True

    def on(self, problem: Problem) -> "Hessians | None":
        """As for `Directions`."""
        return None


class Uncorrelated:
    """The inverse Hessian, were the columns uncorrelated and all rows equally curved."""

    def __init__(self, objective: Objective) -> None:
        data, columns = objective.data, objective.data.columns
        mass = objective.problem.cost.sum() * _TYPICAL_CURVATURE / math.prod(data.class_shape)
        variance = columns.spread**2 if data.fit_intercept else columns.size**2
        self._inverse = 1 / np.append(objective.ridge + mass * variance + 1e-300, mass)
        self._mean = columns.mean if data.fit_intercept else None

    def solve(self, gradient: Array) -> Array:
        inverse = by_column(self._inverse, gradient)
        if self._mean is None:
            return np.asarray(gradient * inverse)
        step = gradient.copy()
        step[:-1] -= np.multiply.outer(self._mean, gradient[-1])
        step *= inverse
        step[-1] -= self._mean @ step[:-1]
        return step


class Pair(NamedTuple):
    """A move s, the change y that it made in the gradient, and sᵀy."""

    s: Array
    y: Array
    sy: float


class QuasiNewton(Directions):
    memory = 12  # pairs
    longest_step = 2.5  # Newton's steps fall short while the loss's tail is exponential

    def __init__(self, objective: Objective, hessians: Hessians) -> None:
        super().__init__(objective)
        self.hessians = hessians
        self.factor: Preconditioner | None = None
        self.pairs: list[Pair] = []
        self._diagonal: Uncorrelated | None = None
        self.refreshed_at = 0.0  # in `objective.spent`

    @property
    def has_hessian(self) -> bool:
        return self.factor is not None

    def refresh(self, state: State, decrement: float) -> None:
        self.objective.spent += self.hessians.cost
        self.factor, self.pairs = self.hessians.factorise(state, decrement), []
        self.refreshed_at = self.objective.spent

    def direction(self, state: State) -> Array:
        """The two-loop recursion."""
        q, shares = state.gradient, []
        for s, y, sy in reversed(self.pairs):
            shares.append(dot(s, q) / sy)
            q = q - shares[-1] * y
        initial = self.factor
        if initial is None:
            initial = self._diagonal = self._diagonal or Uncorrelated(self.objective)
        q = initial.solve(q)
        if self.pairs and (self.factor is None or self.hessians.rescaled):
            last = self.pairs[-1]
            q *= last.sy / dot(last.y, initial.solve(last.y))
        for s, y, sy in self.pairs:
            q += (shares.pop() - dot(y, q) / sy) * s
        return -q

    def step_from(self, state: State) -> Array:
        affordable = self.hessians.cost < _AFFORDABLE_PASSES * self.objective.pass_cost
        if self.factor is None and affordable:
            self.refresh(state, math.inf)
        return self.direction(state)

    def step_after(self, before: State, state: State, decrement: float) -> Array:
        s, y = state.theta - before.theta, state.gradient - before.gradient
        if (sy := dot(s, y)) > 0:
            self.pairs = [*self.pairs[1 - self.memory :], Pair(s, y, sy)]
        slope = min(dot(before.gradient, s), -1e-300)
        slope_left, whole_step = 1 + sy / slope, slope <= -0.99 * decrement
        used, price = self.objective.spent - self.refreshed_at, self.hessians.cost

        # Far from the optimum the Hessian changes quickly. Near it, one serves while the
        # decrement falls tenfold in a step.
        far = state.value < 0.95 * before.value
        stale = far and self.has_hessian and used >= price / 5
        if not stale:
            step = self.direction(state)
            previous, decrement = decrement, -dot(state.gradient, step)
            stale = decrement > 0.1 * previous and used >= price / 2
            fresh = self.has_hessian and used < 2.5 * self.objective.pass_cost
            if stale and fresh and slope_left < 0.2:
                self.hessians.enlarge()
        longer = min(max(self.length * (1 + slope_left), 1.0), self.longest_step)
        self.length = longer if stale and far and whole_step else 1.0
        if stale:
            self.refresh(state, decrement)
            step = self.direction(state)
        return step

    def overshot(self, state: State, trial: State) -> None:
        if self.has_hessian:
            self.hessians.overshot(state, trial)

    def make_exact(self, state: State) -> None:
        self.hessians.make_exact()
        if self.hessians.cost < math.inf:
            self.refresh(state, 0.0)

    def expected_gap(self, state: State, decrement: float) -> float:
        if self.factor is None:
            return self.objective.plain_gap(state.gradient)
        return self.hessians.expected_gap(state, decrement)

    def point(self, state: State, theta: Array, allowance: float) -> Point:
        beta = state.beta if self.factor is None else self.hessians.multipliers(state, allowance)
        return Point(*self.objective.data.from_local(theta), beta)

    def may_be_singular(self) -> bool:
        return self.hessians.may_be_singular()

    def on(self, problem: Problem) -> Directions | None:
        hessians = self.hessians.on(problem)
        return None if hessians is None else type(self)(hessians.objective, hessians)
