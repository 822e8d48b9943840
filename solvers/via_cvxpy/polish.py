"""Finishes an outside solver's loose answer with the native methods."""

from dualgap.solvers import routing
from dualgap.solvers.core.run import Run


def polish(run: Run) -> bool:
    """Says whether there was a method to try. Free coefficients always get full precision."""
    problem = run.problem
    if (run.certified and problem.penalty.free is None) or not routing.serves(problem):
        return False
    with run.as_step("polish"):
        routing.solve_natively(run, run.best_point())
    return True
