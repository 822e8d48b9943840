"""What Newton's method minimises: a smooth loss plus a ridge, evaluated in one pass over X."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from dualgap.problems.data.rows import join, total
from dualgap.problems.penalties.base import by_column
from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import Array
from dualgap.solvers.core import costs

# A block's loss, Σβ, β and Xᵀβ.
Terms = tuple[float, Any, Array, Array]


def dot(one: Array, other: Array) -> float:
    return float(np.vdot(one, other))


class State(NamedTuple):
    """The objective at θ = (w, b). With many classes, θ and β have a column for each."""

    theta: Array
    value: float
    gradient: Array
    beta: Array  # minus the slope of each row's loss, times its cost
    gram: Array | None = None  # the loss's Hessian, where the same pass formed it


class Objective(ABC):
    """½ Σ pⱼwⱼ² + Σ c ℓ(y, f), for a problem whose penalty has a `ridge` p.

    A subclass writes `on_block` and `null_model`. One that holds X in some form of its own
    overrides `evaluate` instead, and `along` if it can search a line without further passes.
    """

    def __init__(self, problem: Problem) -> None:
        assert problem.penalty.ridge is not None
        self.problem, self.data = problem, problem.data
        self.ridge: float | Array = problem.penalty.ridge
        self.strongly_convex = problem.penalty.free is None  # in w
        self.size = (self.data.d + 1) * math.prod(self.data.class_shape)
        self.pass_cost = costs.one_pass(self.data.rows)
        self.spent = 0.0  # the modelled cost so far. Directions add theirs

    @abstractmethod
    def null_model(self) -> Array:
        """θ with w = 0, and about the best intercept."""

    def on_block(self, theta: Array) -> Callable[..., Terms]:
        """The task that takes a block of rows and its share of `vectors`.

        It may be sent to another machine, so it must not refer to `self`.
        """
        raise NotImplementedError

    @property
    def vectors(self) -> tuple[Array, ...]:
        """y, the costs and, if there is one, the offset."""
        data = self.data
        if data.offset is None:
            return data.y, self.problem.cost
        return data.y, self.problem.cost, data.offset

    def evaluate(self, theta: Array) -> State:
        return self.assemble(theta, self.data.rows.map(self.on_block(theta), *self.vectors))

    def assemble(self, theta: Array, parts: Sequence[Terms]) -> State:
        """The state at θ, from the terms of each block in order."""
        losses, balances, betas, images = zip(*parts, strict=True)
        w, gradient = theta[:-1], np.empty_like(theta)
        penalty_slope = by_column(self.ridge, w) * w
        np.subtract(penalty_slope, total(images), out=gradient[:-1])
        gradient[-1] = -sum(balances) if self.data.fit_intercept else 0.0
        self.spent += self.pass_cost
        return State(theta, sum(losses) + dot(penalty_slope, w) / 2, gradient, join(betas))

    def along(self, state: State, step: Array) -> Callable[[float], State]:
        """The state at each length of a step."""
        return lambda length: self.evaluate(state.theta + length * step)

    def value_at_zero(self) -> float:
        """At θ = 0. A start that does worse is dropped."""
        data = self.data
        f = np.zeros((data.n, *data.class_shape)) if data.offset is None else data.offset
        return self.problem.loss.total(data.y, self.problem.cost, f).value

    def plain_gap(self, gradient: Array) -> float:
        """About the duality gap of a state's own β, which is ½ Σ gⱼ²/pⱼ where pⱼ > 0."""
        if isinstance(self.ridge, float):
            return dot(gradient, gradient) / (2 * self.ridge) if self.ridge else 0.0
        ridge = np.append(np.where(self.ridge > 0, self.ridge, np.inf), 1.0)
        return dot(gradient, gradient / by_column(ridge, gradient)) / 2

    def margins(self, scores: Array) -> Array:
        """For a classifier, how far each row's class leads each rival, with a column for each."""
        raise NotImplementedError
