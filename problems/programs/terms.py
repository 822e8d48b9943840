"""The pieces from which the explicit CVXPY programs are put together."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from dualgap.problems.points import Point
from dualgap.problems.support.arrays import Array

# What a CVXPY solver must be able to take, the easiest first. A user's class is "unknown".
CONES = ("quadratic", "second-order", "exponential", "power", "unknown", "integer")


class Term(NamedTuple):
    """A part of a CVXPY objective, with the constraints that define it."""

    expression: Any
    constraints: Sequence[Any] = ()
    multipliers: Callable[[], Array] | None = None  # reads a loss's β once the program is solved

    @classmethod
    def of(cls, form: Any) -> "Term":
        """From what a user's method returns: an expression, or (expression, constraints)."""
        return cls(*form) if isinstance(form, tuple) else cls(form)


class Program(NamedTuple):
    """A `cvxpy.Problem`, and how to read a point from it once it is solved."""

    problem: Any
    read: Callable[[], Point]
