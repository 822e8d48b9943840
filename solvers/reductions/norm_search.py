"""The unsquared norm. ‖w‖ + C·loss has the minimiser of ½‖w‖² + rC·loss when r = ‖w‖, as their
gradients are then proportional. So search for that r.
"""

import math
from collections.abc import Sequence
from functools import cache

from dualgap.problems.judge import judge
from dualgap.problems.penalties.norm import Norm
from dualgap.problems.penalties.ridge import L2
from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.solvers.core.ordering import in_turn, plan
from dualgap.solvers.core.run import Method, Run

_STRIDE, _MOST_STRIDES = 3.0, 16  # in log r, while the root is not yet bracketed
_TYPICAL_SOLVES = 8


def supports(inner_methods: Sequence[Method], problem: Problem) -> bool:
    if type(problem.penalty) is not Norm or problem.data.class_shape:
        return False
    squared = problem.with_penalty(L2())
    return any(method.supports(squared) for method in inner_methods)


def cost(inner_methods: Sequence[Method], problem: Problem) -> float:
    squared = problem.with_penalty(L2())
    return _TYPICAL_SOLVES * plan(squared, inner_methods)[0][0].cost(squared)


def solve(inner_methods: Sequence[Method], problem: Problem, run: Run, start: Point | None) -> None:
    from scipy.optimize import brentq

    squared = problem.with_penalty(L2())
    tied = problem.constraints and problem.constraints.involve_intercept

    last = None

    @cache  # a second solve at the same r could change the sign that bracketed the root
    def excess(log_r: float) -> float:
        """log(‖w‖/r), which falls as r grows. If it is never positive, w = 0 is optimal."""
        nonlocal last
        if run.finished:
            return 0.0
        r = math.exp(log_r)
        inner = run.within(squared.with_C(r * problem.C), max(run.tol / 10, 1e-13))
        in_turn(inner, inner_methods, last)
        last = inner.best_point()
        if (best := inner.best) is None:
            return 0.0
        prices = best.prices and best.prices._replace(multipliers=best.prices.multipliers / r)
        point = problem.with_best_intercept(Point(best.coef, best.intercept, best.beta / r, prices))
        points = [point]
        if best.coef_norm < r:  # so that a w that is optimally 0 is exactly 0
            intercept = best.intercept if tied else None
            points.insert(0, point._replace(coef=0 * best.coef, intercept=intercept))
        verdicts = [judge(problem, each, run.tol) for each in points]
        run.keep(min(verdicts, key=lambda verdict: verdict.certificate.primal))
        return math.log(best.coef_norm + 1e-150) - log_r

    here = -math.log(float(problem.data.columns.spread.max()) or 1.0)
    value, slope = excess(here), -1.0  # ‖w‖ changes slowly with r, so secant steps usually do
    for _ in range(_TYPICAL_SOLVES):
        if run.finished or not value or not slope < 0:
            break
        step = min(max(-value / slope, -_STRIDE), _STRIDE)
        following = excess(here + step)
        here, value, slope = here + step, following, (following - value) / step
    sign = math.copysign(1, value)
    for _ in range(_MOST_STRIDES):
        there = here + _STRIDE * sign
        if excess(there) * sign <= 0:
            if not run.finished:
                brentq(excess, here, there, xtol=1e-13, maxiter=40, disp=False)
            return
        here = there
