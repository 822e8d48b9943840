"""`certify`: the certificate of anybody's answer."""

from typing import Any

import numpy as np

from dualgap.problems import inputs
from dualgap.problems.base import Problem
from dualgap.problems.certificate import Certificate, Point, Verdict, judge
from dualgap.problems.threads import using_threads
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
    data = problem.data
    if coef is None and alpha is None:
        raise ValueError("There is nothing to certify. Pass coef, alpha or both.")
    if coef is not None:
        if not problem.space.explicit:
            raise ValueError("A kernel model has no coef. Pass alpha, with one value for each row.")
        coef = inputs.read_numbers("coef", coef, data.d, "columns")
    if alpha is not None:
        alpha = inputs.read_numbers("alpha", alpha, data.n)
    if intercept is not None:
        if np.size(intercept) != 1:
            raise ValueError(f"intercept must be one number, not shape {np.shape(intercept)}.")
        intercept = inputs.real("intercept", np.ravel(intercept)[0])
        if intercept and not data.fit_intercept:
            raise ValueError(
                "This problem has fit_intercept=False, so intercept must be 0 or None."
            )
    if alpha is None:
        alpha = solve_quietly(problem, tol=1e-9).alpha
    with using_threads():
        return judge(problem, Point(coef, intercept, alpha), adjust=False)
