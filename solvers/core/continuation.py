"""Starts for solves at rising values of C, from what the last ones found."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from dualgap.problems.points import Point
from dualgap.solvers.core.run import Run

_FURTHEST = 1.5  # times the last step in log C, beyond which a line is a poor guess
_NEAR_BOUND = 0.5  # of c


def with_starts(runs: Sequence[Run]) -> Iterator[tuple[Run, Point | None]]:
    """Each run, with a start from the two certified ones before it. Its time is counted."""
    past: list[tuple[float, Point]] = []
    for run in runs:
        with run.timed():
            start = None
            if past and run.problem.C < math.inf and not run.certified:
                run.enter("warm-start")
                start = _extrapolated(run, past)
            yield run, start
        if run.certified and (point := run.best_point()) is not None:
            past = [*past[-1:], (run.problem.C, point)]


def _extrapolated(run: Run, past: list[tuple[float, Point]]) -> Point:
    """The model goes on in a line in log C. β grows with C if some of it is near its bound."""
    C, (last_C, last) = run.problem.C, past[-1]
    coef, intercept, beta = last.coef, last.intercept, last.beta
    assert beta is not None
    if coef is not None and len(past) > 1:
        first_C, first = past[0]
        assert intercept is not None and first.intercept is not None
        length = min(math.log(C / last_C) / math.log(last_C / first_C), _FURTHEST)
        coef = coef + length * (coef - first.coef)
        intercept = intercept + length * (intercept - first.intercept)
    capped = (np.abs(beta.T) > _NEAR_BOUND * last_C * run.problem.data.weights).any()
    return Point(coef, intercept, beta * (C / last_C if capped else 1))
