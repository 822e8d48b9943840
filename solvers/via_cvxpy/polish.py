"""Finishes an outside solver's loose answer with the native methods."""

from dualgap.problems.problem import Problem
from dualgap.solvers import routing
from dualgap.solvers.core.run import Run
from dualgap.solvers.semismooth import gram
from dualgap.solvers.semismooth.methods import GRAM

_FEW_ROWS = 500  # a squared loss leaves most rows free, so its Gram system must be small


def polish(run: Run) -> bool:
    """Says whether there was a method to try. Beside a ridge, free columns get full precision."""
    problem, penalty = run.problem, run.problem.penalty
    refine = penalty.free is not None and penalty.ridge is not None
    if (run.certified and not refine) or not routing.serves(problem):
        return False
    with run.as_step("polish"):
        if _suits_gram(problem):
            run.apply(GRAM, run.best_point())
        if refine or not run.finished:
            routing.solve_natively(run, run.best_point())
    return True


def _suits_gram(problem: Problem) -> bool:
    """That method is slow from a cold start, but quick from a close one, and needs no compiler."""
    most = gram.MOST_ROWS if problem.piecewise_linear else _FEW_ROWS
    return problem.data.n <= most and GRAM.supports(problem)
