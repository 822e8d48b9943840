"""Runs the methods that support a problem, the cheapest first, until one is certified."""

import math
from collections.abc import Iterable

from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.solvers.core.run import Method, Run

_PROMISING = 0.5  # a point with a larger gap is no better a start than none


def plan(problem: Problem, methods: Iterable[Method]) -> list[tuple[Method, float]]:
    """The methods in order, each with its allowance: the expected cost of the one after it."""
    able = [method for method in methods if method.supports(problem)]
    costs = sorted((method.cost(problem), position) for position, method in enumerate(able))
    following = [cost for cost, _ in costs[1:]] + [math.inf]
    return [(able[position], cost) for (_, position), cost in zip(costs, following, strict=False)]


def in_turn(run: Run, methods: Iterable[Method], start: Point | None) -> None:
    """The first method runs even if a start is already certified, as it may refine that."""
    for method, allowance in plan(run.problem, methods):
        run.apply(method, start, allowance)
        if run.finished:
            return
        promising = run.best is not None and run.best.certificate.gap < _PROMISING
        start = run.best_point() if promising else None
