"""Runs the methods that support a problem, the cheapest first, until one is certified."""

import math
from collections.abc import Iterable, Iterator
from operator import itemgetter

from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.solvers.core.run import Method, Run

_PROMISING = 0.5  # a point with a larger gap is no better a start than none


def plan(problem: Problem, methods: Iterable[Method]) -> list[tuple[Method, float]]:
    """The methods in order, each with its allowance: the expected cost of the one after it."""
    return list(_in_order(problem, methods))


def _in_order(problem: Problem, methods: Iterable[Method]) -> Iterator[tuple[Method, float]]:
    """A method of cost 0 has no rival. It runs before the rest are priced, which takes time."""
    priced = []
    for method in methods:
        if not method.supports(problem):
            continue
        if cost := method.cost(problem):
            priced.append((cost, method))
        else:
            yield method, math.inf
    priced.sort(key=itemgetter(0))
    following = [cost for cost, _ in priced[1:]] + [math.inf]
    for (_, method), allowance in zip(priced, following, strict=False):
        yield method, allowance


def in_turn(run: Run, methods: Iterable[Method], start: Point | None) -> None:
    """The first method runs even if a start is already certified, as it may refine that."""
    for method, allowance in _in_order(run.problem, methods):
        run.apply(method, start, allowance)
        if run.finished:
            return
        promising = run.best is not None and run.best.certificate.gap < _PROMISING
        start = run.best_point() if promising else None
