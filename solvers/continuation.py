"""Solves at rising values of C, each from what the last ones found."""

import math
import time
from collections.abc import Iterator, Sequence
from functools import singledispatch

from dualgap.problems.certificate.judge import Point
from dualgap.problems.formulations.hinge import HingeProblem
from dualgap.problems.formulations.logistic import Logistic
from dualgap.problems.problem import Problem
from dualgap.problems.spaces.kernel import KernelSpace
from dualgap.solvers import routing as native
from dualgap.solvers.core.run import Run
from dualgap.solvers.smooth.newton import in_cache


def chains(problem: Problem, runs: list[Run]) -> list[list[Run]]:
    """The runs, cut in two where following both parts at once repays a second cold start."""
    space, rows = problem.space, problem.data.rows
    if len(runs) < 6 or rows.n < 2000 or problem.constraints or not (rows.local and space.threaded):
        return [runs]
    if problem.differentiable and rows.entries < 250_000:  # mostly Python, which holds the GIL
        return [runs]
    cut = len(runs) // 2
    if isinstance(space, KernelSpace):
        if space.points.work >= 100:  # its rows are dear, so one cache of them is better
            return [runs]
        cut = len(runs) * 7 // 10  # the work grows with C
    return [runs[:cut], runs[cut:]]


def _with_guesses(runs: Sequence[Run]) -> Iterator[tuple[Run, Point | None]]:
    """Each run, with a start extrapolated from the two before it in log C."""
    past: list[tuple[float, Point]] = []
    for run in runs:
        run.started, C, guess = time.perf_counter(), run.problem.C, None
        if past and math.inf > C:
            last_C, guess = past[-1]
            run.enter("warm-start")
            if guess.coef is not None and len(past) > 1:
                first_C, first = past[0]
                assert guess.intercept is not None and first.intercept is not None
                reach = min(math.log(C / last_C) / math.log(last_C / first_C), 1.5)
                guess = Point(
                    guess.coef + reach * (guess.coef - first.coef),
                    guess.intercept + reach * (guess.intercept - first.intercept),
                    guess.alpha,
                )
            assert guess.alpha is not None
            capped = (0.5 * last_C * run.problem.data.weights < guess.alpha.T).any()
            guess = guess._replace(alpha=guess.alpha * (C / last_C if capped else 1), prices=None)
        yield run, guess
        if run.certified and (point := run.best_point()) is not None:
            past = [*past[-1:], (C, point)]


@singledispatch
def follow(problem: Problem, runs: Sequence[Run], memory_mb: float) -> Iterator[Run]:
    """The runs, each when it is finished."""
    for run, guess in _with_guesses(runs):
        native.solve(run.problem, run, guess, memory_mb)
        yield run


@follow.register
def _(problem: Logistic, runs: Sequence[Run], memory_mb: float) -> Iterator[Run]:
    from dualgap.solvers.smooth import float32_cg as compact

    suits = bool(runs) and not problem.constraints and compact.fits(problem.data.rows)
    working = None
    for run, guess in _with_guesses(runs):
        here = run.problem
        assert isinstance(here, Logistic)
        if suits and here.penalised:
            working = working or compact.Compact(here)
            theta = here.null_model() if guess is None else here.data.theta_of(guess)
            guess = in_cache(here, run, theta, working)
        native.solve(here, run, guess, memory_mb)
        yield run


@follow.register
def _(problem: HingeProblem, runs: Sequence[Run], memory_mb: float) -> Iterator[Run]:
    from dualgap.solvers.smo.solver import smo_path

    space, finite = problem.space, [run for run in runs if math.inf > run.problem.C]
    if finite and isinstance(space, KernelSpace) and not native.has_low_rank(problem):
        smo_path(finite, space, memory_mb)
    for run, guess in _with_guesses(runs):
        native.solve(run.problem, run, run.best_point() or guess, memory_mb)
        yield run
