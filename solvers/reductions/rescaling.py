"""½ Σ pⱼwⱼ² is the plain ridge on the columns xⱼ/√pⱼ, for the methods that take no other."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from dualgap.problems.penalties.ridge import L2
from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.problems.spaces.linear import LinearSpace
from dualgap.solvers.core import costs
from dualgap.solvers.core.ordering import in_turn
from dualgap.solvers.core.run import Method, Report, Run

_COPY_PASSES = 8  # the cost of the scaled copy and of its statistics


def _in_need(inner_methods: Sequence[Method], problem: Problem) -> list[Method]:
    plain = problem.with_penalty(L2())
    return [m for m in inner_methods if m.supports(plain) and not m.supports(problem)]


def supports(inner_methods: Sequence[Method], problem: Problem) -> bool:
    if not isinstance(problem.penalty.ridge, np.ndarray) or problem.penalty.free is not None:
        return False
    if problem.constraints or not problem.data.rows.local:
        return False
    return bool(_in_need(inner_methods, problem))


def cost(inner_methods: Sequence[Method], problem: Problem) -> float:
    plain = problem.with_penalty(L2())
    least = min(method.cost(plain) for method in _in_need(inner_methods, problem))
    return least + _COPY_PASSES * costs.one_pass(problem.data.rows)


def solve(
    inner_methods: Sequence[Method], problem: Problem, run: Run, start: Point | None
) -> Report:
    data = problem.data
    if (needed := 8e-6 * data.rows.entries) > run.memory_mb:
        return Report(f"A rescaled copy of X needs {needed:,.0f} MB. Raise memory_mb.")
    scale, X = np.asarray(problem.penalty.ridge) ** -0.5, data.rows.in_memory()
    if data.rows.sparse:
        X = sp.csr_array((X.data * scale[X.indices], X.indices, X.indptr), X.shape)
    else:
        X = np.multiply(X, scale, order="C")
    plain = problem.with_penalty(L2()).on(LinearSpace(data.with_columns(X, may_shift=False)))
    scale = scale.reshape(-1, *(1 for _ in data.class_shape))
    if start is not None and start.coef is not None:
        start = Point(start.coef / scale, data.theta_of(start)[-1], start.beta)
    inner = run.within(plain, run.tol / 2)
    in_turn(inner, inner_methods, start)
    if (best := inner.best) is not None:
        coef, intercept = data.from_local(np.concatenate([scale * best.coef, [best.intercept]]))
        run.offer(problem.with_best_intercept(Point(coef, intercept, best.beta)))
    return Report(inner.report.trouble)
