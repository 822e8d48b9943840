"""`cross_validate`: chooses C, and a kernel's γ, by how well each predicts held-out rows."""

import math
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from dualgap.problems.data import inputs
from dualgap.problems.problem import Problem
from dualgap.problems.support import deadline
from dualgap.problems.support.threads import using_threads
from dualgap.solvers.core.progress import Tally
from dualgap.solvers.core.run import DEFAULT_MEMORY_MB
from dualgap.solvers.results.solution import Status
from dualgap.solvers.selection import chain, grid
from dualgap.solvers.selection.choice import CrossValidation, choose
from dualgap.solvers.selection.fitting import Fits, Gamma, Restate
from dualgap.solvers.selection.folds import takes_gamma, with_gamma
from dualgap.solvers.selection.scoring import score_for
from dualgap.solvers.selection.subjects import Single, Subject
from dualgap.solvers.solve import require_problem

_FOR_THE_FOLDS = 0.9  # of the time limit, which leaves the rest for the fit on all rows


def cross_validate(
    problem: Problem,
    Cs: Iterable[float] | None = None,
    folds: Any = 5,
    score: Any = None,
    gammas: Iterable[float | str] | None = None,
    *,
    groups: Any = None,
    tol: float = 1e-6,
    time_limit: float | None = None,
    threads: int | None = None,
    memory_mb: float = DEFAULT_MEMORY_MB,
    verbose: bool = False,
) -> CrossValidation:
    """Score each C on held-out rows, and solve the problem on all its rows at the best.

    Every fit is certified, or else a `SolveWarning` says which was not. Each fold works out
    "balanced" class weights and `gamma="scale"` from its own training rows.

    Parameters
    ----------
    problem : Problem
        Its own C is not used. Its `sample_weight` weighs the held-out rows too.
    Cs : numbers, optional
        By default, the grid of `path`.
    folds : int, scikit-learn splitter, or (train, test) pairs of row numbers
        A count cuts the rows in their order, class by class, as scikit-learn does.
    score : str or scikit-learn scorer, optional
        By default "log_loss" for a logistic model, "accuracy" for an SVM classifier,
        "squared_error" for regression, and "loss", the mean of the loss, for one of your own.
        Any of scikit-learn's names will do, and for those greater is better.
    gammas : numbers, "scale" or "auto", optional
        Values of a kernel's γ, each of which is tried with every C.
    groups : n labels, optional
        For a splitter that keeps groups of rows together.
    tol, threads, memory_mb, verbose
        As for `solve`.
    time_limit : float, optional
        In seconds, for all the fits together.
    """
    limits = chain.Limits(tol, threads, memory_mb, time_limit, verbose)
    require_problem(problem)
    if groups is not None:
        inputs.refuse_misaligned(problem.data.source, groups=groups)
    result = search(Single(problem), Cs, folds, score, gammas, limits, groups=groups)
    if result.status != Status.OPTIMAL:
        chain.warn(f"{result.status}: {result.message}", 2)
    return result


def search(
    subject: Subject,
    Cs: Any,
    folds: Any,
    score: Any,
    gammas: Any,
    limits: chain.Limits,
    *,
    groups: Any = None,
    restate: Restate | None = None,
) -> CrossValidation:
    """`cross_validate`, for callers that report the status themselves."""
    with deadline.time_limited(limits.time_limit), using_threads(limits.threads):
        fits = planned(subject, Cs, folds, score, gammas, groups=groups, restate=restate)
        with closing(Tally(limits.tol, limits.verbose, fits.count + 1)) as tally:
            with deadline.time_limited(_FOR_THE_FOLDS * deadline.seconds_left()):
                fits.run(limits, tally)
            choice = choose(fits)
            tally.add(0, f"all rows, C={choice.C:.3g}")
            best = subject.on(with_gamma(subject.whole, choice.gamma).with_C(choice.C))
            solution = best.solve(tol=limits.tol, memory_mb=limits.memory_mb)
            tally.add(1, f"C={choice.C:.3g}")
    return CrossValidation.of(fits, choice, solution)


def planned(
    subject: Subject,
    Cs: Any,
    folds: Any,
    score: Any,
    gammas: Any,
    *,
    groups: Any = None,
    restate: Restate | None = None,
    keep_models: bool = False,
) -> Fits:
    """The fits that the caller's arguments ask for, with every argument checked."""
    whole = subject.whole
    chain.require_C(whole)
    tried = _checked_gammas(whole, gammas)
    scorer = score_for(subject, score)
    found = subject.split(folds, groups)
    values = grid.default_grid(whole) if Cs is None else sorted(set(grid.checked(Cs)))
    if not values:
        raise ValueError("Cs is empty. Pass some values of C, or None for the default.")
    if math.isinf(values[-1]) and whole.with_C(math.inf).hard:
        raise ValueError("C=inf is the hard margin, which a fold may lack. Pass a large finite C.")
    return Fits(subject, tried, values, found, scorer, restate, keep_models)


def _checked_gammas(problem: Problem, gammas: Any) -> list[Gamma]:
    if gammas is None:
        return [problem.kernel_choice.gamma if takes_gamma(problem) else None]
    if not takes_gamma(problem):
        raise ValueError(f"{problem!r} has no γ. Leave gammas out, or use a kernel such as 'rbf'.")
    if isinstance(gammas, str) or not np.iterable(gammas) or not (gammas := list(gammas)):
        raise ValueError(f"gammas must be a list of values of γ, not {gammas!r}.")
    for gamma in gammas:
        replace(problem.kernel_choice, gamma=gamma)  # which checks it
    return list(dict.fromkeys(g if isinstance(g, str) else float(g) for g in gammas))
