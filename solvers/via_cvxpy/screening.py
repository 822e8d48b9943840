"""Shows an outside solver only the rows near an SVM's margin."""

from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.solvers.core.run import Method, Report, Run


def screened_size(problem: Problem) -> int | None:
    """How many rows a solver would be shown at first, or None if screening would not pay."""
    return None


def solve_screened(run: Run, start: Point | None, size: int, whole: Method) -> Report:
    """`whole` solves each restricted problem. The report is that of the last."""
    raise NotImplementedError
