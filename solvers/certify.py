"""`certify`: the certificate of anybody's answer."""

from typing import Any

import numpy as np

from dualgap.problems.certificate.judge import Certificate, Verdict, judge
from dualgap.problems.problem import Problem
from dualgap.problems.support.threads import using_threads
from dualgap.solvers.solve import require_problem, solve_quietly


def certify(
    problem: Problem, coef: Any = None, intercept: Any = None, alpha: Any = None
) -> Certificate:
    """Bound how far a model is from the optimum, from the problem's own data.

    A given model is not altered, except that one for a hard margin is scaled up until feasible.
    A missing α is solved for, a missing w is Σ αyx, and a missing intercept is the best one.
    """
    return verdict_on(problem, coef, intercept, alpha).certificate


def verdict_on(problem: Problem, coef: Any, intercept: Any, alpha: Any) -> Verdict:
    require_problem(problem)
    if coef is None and alpha is None:
        raise ValueError("There is nothing to certify. Pass coef, alpha or both.")
    problem.refresh()
    point = problem.read_point(coef, intercept, alpha)
    if np.any(point.intercept) and not problem.data.fit_intercept:
        raise ValueError("This problem has fit_intercept=False, so intercept must be 0 or None.")
    if alpha is None:
        best = solve_quietly(problem, tol=1e-9)
        point = point._replace(alpha=best.alpha, bound=best.certificate.dual)
    with using_threads():
        return judge(problem, point, adjust=False)
