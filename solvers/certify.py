"""`certify`: the certificate of anybody's answer."""

from typing import Any

from dualgap.problems.certificate.check import Certificate
from dualgap.problems.problem import Problem
from dualgap.problems.support.deadline import time_limited
from dualgap.problems.support.threads import using_threads
from dualgap.solvers.solve import checked_tol, judge_as_given, require_problem


def certify(
    problem: Problem, coef: Any = None, intercept: Any = None, alpha: Any = None, tol: float = 1e-6
) -> Certificate:
    """Bound how far a model is from the optimum, from the problem's own data.

    The model is judged as it is given, except that one for a hard margin is scaled up until it is
    feasible, which changes no prediction.

    Parameters
    ----------
    problem : Problem
    coef : array, Series or dict, optional
        w. If it is missing, it is the one that α implies. A kernel model has none.
    intercept : float, optional
        If it is missing, it is the best one for this w.
    alpha : array, optional
        The multipliers, which for a kernel are the model. If they are missing, they are solved for.
    tol : float
        Where rounding alone stands between the model and this gap, sums are formed more accurately.
    """
    require_problem(problem)
    with time_limited(None), using_threads():
        problem.refresh()
        return judge_as_given(problem, coef, intercept, alpha, checked_tol(tol)).certificate
