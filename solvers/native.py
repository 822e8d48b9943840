"""Which native methods serve which problem, in what order. Later ones run if earlier ones fail."""

from contextlib import suppress
from functools import partial, singledispatch

import numpy as np

from dualgap.problems.base import InfeasibleError, Problem
from dualgap.problems.certificate import Point, Verdict, judge
from dualgap.problems.factor import MOST_COLUMNS
from dualgap.problems.hinge import HingeProblem
from dualgap.problems.kernel_space import KernelSpace
from dualgap.problems.logistic import Logistic
from dualgap.problems.space import LinearSpace
from dualgap.solvers import costs
from dualgap.solvers import polish as gram_polish
from dualgap.solvers.linear_svm import estimate, linear_svm
from dualgap.solvers.maximum_likelihood import least_norm, maximum_likelihood
from dualgap.solvers.newton import first_in_cache, newton
from dualgap.solvers.row_space import by_cholesky, by_qr, in_row_space
from dualgap.solvers.run import Method, Run

_MOST_DENSE_ENTRIES = 5e7


@singledispatch
def methods(problem: Problem, memory_mb: float) -> list[Method]:
    return []


def serves(problem: Problem) -> bool:
    return problem.cone in ("quadratic", "exponential")


def _second_order(problem: Problem, method: Method) -> list[Method]:
    """`method` on the smaller side of X, if that is small enough."""
    data = problem.data
    if data.d <= data.n:
        return [method] if data.d <= MOST_COLUMNS else []
    if data.n > MOST_COLUMNS:
        return []
    used = np.count_nonzero(data.columns.size)
    bases = [by_cholesky] + [by_qr] * bool(data.n * used <= _MOST_DENSE_ENTRIES)
    return [in_row_space(basis, method) for basis in bases]


def _sweeps_worth_trying(problem: Problem, factorisations: int) -> float:
    """How many passes over X cost as much as a second-order solve."""
    rows = problem.data.rows
    side = min(rows.n, rows.d)
    if side > MOST_COLUMNS:
        return 20_000
    gram = 0.015 * rows.n * rows.entries if rows.d > rows.n else 3 * side * costs.gram_row(rows)
    return (gram + factorisations * costs.cholesky(side)) / costs.one_pass(rows)


@methods.register
def _(problem: Logistic, memory_mb: float) -> list[Method]:
    data = problem.data
    if not problem.penalised:
        return [first_in_cache(maximum_likelihood)]
    sweeps = _sweeps_worth_trying(problem, 8)
    wide = _second_order(problem, first_in_cache(newton)) if data.d > data.n else []
    if sweeps < 30:
        return wide or [first_in_cache(newton)]
    if not data.rows.sparse:
        return [partial(newton, patience=2 * sweeps), *wide] if wide else [newton]
    from dualgap.solvers.coordinate import logistic_coordinates

    first = partial(logistic_coordinates, patience=min(sweeps, 60))
    return [first, *wide, newton] if sweeps < 2000 else [first, newton, *wide]


@methods.register
def _(problem: HingeProblem, memory_mb: float) -> list[Method]:
    if not problem.space.explicit:
        from dualgap.solvers.smo import smo

        assert isinstance(problem.space, KernelSpace)
        first = partial(smo, memory_mb=memory_mb)
        if problem.space.kernel.rank(problem.data.d) <= min(problem.data.n / 4, 300):
            return [_check_feasibility, _on_low_rank_factor, _polish_best, first]
        patient = [partial(first, patience=30)] * (problem.data.n > gram_polish.MOST_ROWS)
        early = [_check_feasibility] * problem.space.kernel.strictly_positive
        return [*early, first, _polish_best, _on_low_rank_factor, _polish_best, *patient]
    second_order = _second_order(problem, linear_svm)
    sweeps = _sweeps_worth_trying(problem, 40)
    if sweeps < 100:
        return second_order
    from dualgap.solvers.coordinate import hinge_coordinates

    return [partial(hinge_coordinates, patience=sweeps / 2), *second_order, _polish_best]


def _on_low_rank_factor(problem: HingeProblem, run: Run, start: Point | None) -> None:
    """SMO crawls where K has low rank, which is where the linear solver on its factor excels."""
    assert isinstance(problem.space, KernelSpace)
    factor = problem.space.low_rank(min(int(_MOST_DENSE_ENTRIES / 2 / problem.data.n), 600))
    if factor is not None:
        run.enter("factor")
        linear = problem.on(LinearSpace(problem.data.with_columns(factor)))
        # The factor drops what is below rounding, so its rows' overlap would prove nothing.
        with suppress(InfeasibleError), run.within(linear, run.tol / 100) as inner:
            run.offer(Point(alpha=estimate(linear, inner, None, inner.tol)[0].alpha))


def _check_feasibility(problem: Problem, run: Run, start: Point | None) -> None:
    run.check_feasibility()


def _polish_best(problem: HingeProblem, run: Run, start: Point | None) -> None:
    if run.best is not None:
        gram_polish.polish(problem, run, run.best)


def solve(problem: Problem, run: Run, start: Point | None, memory_mb: float) -> None:
    for method in methods(problem, memory_mb):
        if run.finished:
            return
        method(problem, run, start)
        run.check_feasibility()
        promising = run.best is not None and run.best.certificate.gap < 0.5
        start = run.best_point() if promising else None


# What the CVXPY route borrows.


def rough(problem: HingeProblem, run: Run, start: Point | None) -> Point:
    """A complete point within `run.tol`, from which to screen."""
    if problem.space.explicit and problem.data.d <= MOST_COLUMNS:
        return estimate(problem, run, start, run.tol)[0]
    solve(problem, run, start, 1024)
    return run.best_point() or problem.point_of(judge(problem, problem.origin()))


@singledispatch
def tidied(problem: Problem, point: Point) -> Point:
    """An outside solver's point, with the choices that the optimum leaves open made our way."""
    return point


@tidied.register
def _(problem: HingeProblem, point: Point) -> Point:
    return problem.without_strays(judge(problem, point._replace(intercept=None)))._replace(
        intercept=None
    )


@tidied.register
def _(problem: Logistic, point: Point) -> Point:
    if problem.penalised or point.coef is None:
        return point
    data = problem.data
    theta = least_norm(data, data.to_local(point.coef, point.intercept or 0.0))
    return Point(*data.from_local(theta))


@singledispatch
def polish(problem: Problem, run: Run, verdict: Verdict) -> None:
    """Finish an outside solver's answer, if it needs that."""


@polish.register
def _(problem: HingeProblem, run: Run, verdict: Verdict) -> None:
    if not run.certified:
        gram_polish.polish(problem, run, verdict)
    if not run.certified and problem.space.explicit and problem.data.d <= 1000:
        # The Gram matrix squares the condition number, so badly scaled columns need the primal.
        with run.as_step("polish"):
            linear_svm(problem, run, run.best_point())


@polish.register
def _(problem: Logistic, run: Run, verdict: Verdict) -> None:
    if not (run.certified and problem.penalised):
        with run.as_step("polish"):
            method = newton if problem.penalised else maximum_likelihood
            method(problem, run, problem.point_of(verdict))
