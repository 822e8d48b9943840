"""Native solvers that reduce a problem to linear algebra, or to one that has a solver."""

import math

import numpy as np

from dualgap.problems.points import Point
from dualgap.problems.formulations.hinge import HingeProblem
from dualgap.problems.formulations.regression import LeastSquares
from dualgap.problems.formulations.unsquared import UnsquaredSVM
from dualgap.solvers.core.run import Method, Run
from dualgap.solvers.smooth.maximum_likelihood import least_norm


def least_squares(problem: LeastSquares, run: Run, start: Point | None) -> None:
    """One factorisation, with iterative refinement."""
    run.enter("factorise")
    data, factor = problem.data, problem.factor()
    theta = np.zeros(data.d + 1)
    for _ in range(3):
        theta += factor.solve(data.pull(problem.slopes(data.margins(theta), slice(None), 0.0)))
    run.advance(1)
    run.offer(Point(*data.from_local(least_norm(data, theta) if factor.deficient else theta)))


def through_squared_norm(method: Method) -> Method:
    """‖w‖ + C·loss has the minimiser of ½‖w‖² + rC·loss when r = ‖w‖, so search for that r."""

    def solve(problem: UnsquaredSVM, run: Run, start: Point | None) -> None:
        from scipy.optimize import brentq

        run.enter("norm-search")

        def excess(log_r: float) -> float:
            if run.finished:
                return 0.0
            r = math.exp(log_r)
            squared = HingeProblem(problem.data, r * problem.C)
            with run.within(squared, max(run.tol / 1000, 1e-13)) as inner:
                method(squared, inner, None)
            if inner.best is None:
                return 0.0
            run.offer(Point(inner.best.coef, None, inner.best.alpha / r))
            if not run.certified:
                run.offer(Point(0 * inner.best.coef, None, inner.best.alpha / r))
            return math.log(inner.best.coef_norm2 + 1e-300) / 2 - log_r

        # The excess falls as r grows. If it is never positive, w = 0 is optimal.
        here = -math.log(float(problem.data.columns.spread.max()) or 1.0)
        sign = math.copysign(1, excess(here))
        for _ in range(16):
            there = here + 3 * sign
            if excess(there) * sign <= 0:
                if not run.finished:
                    brentq(excess, here, there, xtol=1e-13, maxiter=40, disp=False)
                return
            here = there

    return solve
