"""A kernel problem as a linear one, on a factor L with LLᵀ = K to rounding.

SMO crawls where K has low rank, which is where the linear methods excel (Fine and Scheinberg,
Efficient SVM training using low-rank kernel representations, 2001).
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.problems.spaces.kernel import KernelSpace
from dualgap.problems.support.errors import InfeasibleError
from dualgap.solvers.core import costs
from dualgap.solvers.core.ordering import in_turn
from dualgap.solvers.core.run import Method, Report, Run
from dualgap.solvers.reductions.row_space import in_coordinates
from dualgap.solvers.semismooth.methods import GRAM

_MOST_ENTRIES = 2.5e7  # of the factor
_LOW_RANK = 300  # up to which the factor is cheaper than SMO
_MOST_RANK_FOR_BOX_QP = 600  # beyond which it would not even beat an SMO that has stalled


def supports(inner_methods: Sequence[Method], problem: Problem) -> bool:
    if not isinstance(problem.space, KernelSpace):
        return False
    if problem.box_qp is not None:
        return True
    narrow = in_coordinates(problem, np.zeros((problem.data.n, 1)))
    return any(method.supports(narrow) for method in inner_methods)


def cost(inner_methods: Sequence[Method], problem: Problem) -> float:
    """Unless the kernel's formula bounds its rank, the factor is a gamble, and is tried late."""
    assert isinstance(problem.space, KernelSpace)
    n, rank = problem.data.n, problem.space.kernel.rank(problem.data.d)
    return costs.CALL + n * rank if rank <= min(n / 4, _LOW_RANK) else 2 * GRAM.cost(problem)


def solve(
    inner_methods: Sequence[Method], problem: Problem, run: Run, start: Point | None
) -> Report | None:
    space, n = problem.space, problem.data.n
    assert isinstance(space, KernelSpace)
    run.check_feasibility()
    most = int(_MOST_ENTRIES / n)
    factor = space.low_rank(
        min(most, _MOST_RANK_FOR_BOX_QP) if problem.box_qp or most >= n else most
    )
    if factor is None and problem.box_qp is None and most >= n:
        factor = np.ascontiguousarray(space.features())
    if factor is None:
        trouble = f"The kernel matrix of {n:,} rows has no factor of low rank. Use fewer rows."
        return None if run.best else Report(trouble)

    # The kernel's model is Σ βφ(x), which asks more of β than the linear problem's gap does.
    linear, found = in_coordinates(problem, factor), None
    for tol in (run.tol / 100, run.tol / 1e6):
        inner = run.within(linear, max(tol, 1e-14))
        # The factor drops what is below rounding, so its rows' overlap would prove nothing.
        with suppress(InfeasibleError):
            in_turn(inner, inner_methods, found)
        if (found := inner.best_point()) is None:
            break
        run.offer(problem.with_best_intercept(found._replace(coef=None)))
        if not run.finished and problem.piecewise_linear:
            run.enter(GRAM.name)
            GRAM.solve(problem, run, None)
        if run.finished or problem.piecewise_linear:
            break
    return None
