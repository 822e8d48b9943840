"""Which native methods serve which problem, in what order. Later ones run if earlier ones fail."""

from contextlib import suppress
from functools import partial, singledispatch

import numpy as np

from dualgap.problems.certificate.judge import Point
from dualgap.problems.data.factor import MOST_COLUMNS
from dualgap.problems.formulations.hinge import HingeProblem
from dualgap.problems.formulations.least_squares import LeastSquares
from dualgap.problems.formulations.logistic import Logistic
from dualgap.problems.formulations.multinomial import Multinomial
from dualgap.problems.formulations.squared_hinge import SquaredHingeSVM
from dualgap.problems.formulations.unsquared import UnsquaredSVM
from dualgap.problems.problem import Problem
from dualgap.problems.spaces.kernel import KernelSpace
from dualgap.problems.spaces.linear import LinearSpace
from dualgap.problems.support.arrays import WORTH_COMPILING
from dualgap.problems.support.errors import InfeasibleError
from dualgap.solvers.core import costs
from dualgap.solvers.core.run import Method, Run
from dualgap.solvers.reductions.norm_search import least_squares, through_squared_norm
from dualgap.solvers.reductions.row_space import by_cholesky, by_qr, in_row_space
from dualgap.solvers.semismooth import gram_alm as gram_polish
from dualgap.solvers.semismooth.linear_svm import estimate, linear_svm
from dualgap.solvers.smooth.maximum_likelihood import maximum_likelihood
from dualgap.solvers.smooth.multinomial import multinomial
from dualgap.solvers.smooth.newton import first_in_cache, newton

_MOST_DENSE_ENTRIES = 5e7


@singledispatch
def methods(problem: Problem, memory_mb: float) -> list[Method]:
    return []


def serves(problem: Problem) -> bool:
    return methods.dispatch(type(problem)) is not methods.dispatch(Problem)


def has_low_rank(problem: Problem) -> bool:
    space, data = problem.space, problem.data
    return isinstance(space, KernelSpace) and space.kernel.rank(data.d) <= min(data.n / 4, 300)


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
    if problem.constraints or (problem.penalised and not data.rows.local):
        return [newton]
    if not problem.penalised:
        return [first_in_cache(maximum_likelihood)]
    sweeps = _sweeps_worth_trying(problem, 8)
    wide = _second_order(problem, first_in_cache(newton)) if data.d > data.n else []
    first = partial(_by_smooth_sweeps, patience=min(max(sweeps, 30), 60))
    if data.rows.sparse and sweeps >= 30:
        return [first, *wide, newton] if sweeps < 2000 else [first, newton, *wide]
    own: list[Method] = wide or [first_in_cache(newton)]
    if sweeps >= 30:
        own = [partial(newton, patience=2 * sweeps), *wide] if wide else [newton]
    # With a small C a few sweeps do, and with many columns they cost less than one Hessian.
    costly = 200 < data.d < data.n and not data.rows.sparse and data.rows.resident() is not None
    return [first, *own] if costly and problem.steps_to_bound() <= 8 else own


def _by_smooth_sweeps(problem: Logistic, run: Run, start: Point | None, patience: float) -> None:
    from dualgap.solvers.dual_cd.solver import logistic_coordinates

    logistic_coordinates(problem, run, start, patience)


@methods.register
def _(problem: HingeProblem, memory_mb: float) -> list[Method]:
    if not problem.space.explicit:
        from dualgap.solvers.smo.solver import smo

        assert isinstance(problem.space, KernelSpace)
        first = partial(smo, memory_mb=memory_mb)
        if has_low_rank(problem):
            return [_check_feasibility, _on_low_rank_factor, _polish_best, first]
        patient = [partial(first, patience=30)] * (problem.data.n > gram_polish.MOST_ROWS)
        early = [_check_feasibility] * problem.space.kernel.strictly_positive
        return [*early, first, _polish_best, _on_low_rank_factor, _polish_best, *patient]
    return _linear_hinge(problem, linear_svm, 40)


def _linear_hinge(problem: HingeProblem, method: Method, factorisations: int) -> list[Method]:
    if problem.constraints or not problem.data.rows.local:
        return [method]
    second_order = _second_order(problem, method)
    sweeps = _sweeps_worth_trying(problem, factorisations)
    if sweeps >= 2.5 * factorisations:
        last = [_polish_best] * problem.screenable
        return [partial(_by_sweeps, patience=sweeps / 2), *second_order, *last]
    # A small C leaves most α at a bound, where a few sweeps put them. Very tall data is screened.
    data, climb = problem.data, problem.steps_to_bound()
    suits = data.rows.entries >= WORTH_COMPILING and data.rows.resident() is not None
    if suits and climb <= 2 and data.d < data.n <= 300 * data.d / max(climb, 0.4):
        return [partial(_by_sweeps, patience=25), *second_order]
    return second_order


def _by_sweeps(problem: HingeProblem, run: Run, start: Point | None, patience: float) -> None:
    from dualgap.solvers.dual_cd.solver import hinge_coordinates

    hinge_coordinates(problem, run, start, patience)


@methods.register
def _(problem: SquaredHingeSVM, memory_mb: float) -> list[Method]:
    from dualgap.solvers.semismooth.alm import squared_hinge

    return _linear_hinge(problem, squared_hinge, 12)


@methods.register
def _(problem: UnsquaredSVM, memory_mb: float) -> list[Method]:
    return [through_squared_norm(partial(solve, memory_mb=memory_mb))]


@methods.register
def _(problem: LeastSquares, memory_mb: float) -> list[Method]:
    return [least_squares]


@methods.register
def _(problem: Multinomial, memory_mb: float) -> list[Method]:
    data = problem.data
    if not (problem.penalised and data.rows.sparse and problem.classes * data.d > 3000):
        return [multinomial]
    from dualgap.solvers.dual_cd.solver import multinomial_coordinates

    return [partial(multinomial_coordinates, patience=80), multinomial]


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
