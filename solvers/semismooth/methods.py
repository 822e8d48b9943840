"""The semismooth Newton methods, for losses whose dual is a box QP."""

from dualgap.problems.data.factor import MOST_COLUMNS
from dualgap.problems.losses.regression import Squared
from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.solvers.core import costs
from dualgap.solvers.core.run import Method, Run
from dualgap.solvers.semismooth import gram

_LAST_RESORT = 1e14


def _supports_lagrangian(problem: Problem) -> bool:
    if not problem.space.explicit or problem.penalty.ridge is None or problem.data.d > MOST_COLUMNS:
        return False
    return not isinstance(problem.loss, Squared) and problem.box_qp is not None


def _lagrangian_cost(problem: Problem) -> float:
    rows = problem.data.rows
    steps = 40 if problem.piecewise_linear else 12
    gram_rows = 3 * min(rows.n, rows.d) * costs.gram_row(rows)
    return gram_rows + steps * costs.cholesky(rows.d) + 12 * costs.one_pass(rows)


def _lagrangian(problem: Problem, run: Run, start: Point | None) -> None:
    from dualgap.solvers.semismooth import linear

    linear.solve(problem, run, start)


def _supports_gram(problem: Problem) -> bool:
    if not problem.plain_ridge or problem.constraints or not problem.data.rows.local:
        return False
    if problem.data.n > gram.MOST_ROWS and not problem.piecewise_linear:  # most rows are free
        return False
    return problem.box_qp is not None and not (
        problem.space.explicit and isinstance(problem.loss, Squared)
    )


def _gram_cost(problem: Problem) -> float:
    """From a cold start it takes many steps, so it follows the methods that find a rough answer."""
    if problem.space.explicit:
        return _LAST_RESORT
    rows = problem.data.rows
    kernel_matrix = rows.n**2 * (10 + 0.1 * rows.entries / rows.n)
    steps = 100 * (10 * costs.CALL + costs.cholesky(min(rows.n, gram.MOST_ROWS) // 2))
    return 16 * kernel_matrix + steps


LAGRANGIAN = Method("lagrangian", _lagrangian, _supports_lagrangian, _lagrangian_cost)
GRAM = Method("gram", gram.solve, _supports_gram, _gram_cost)
