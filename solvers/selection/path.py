"""`path`: one certified solution for each C, each started from its neighbour."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace

from dualgap.problems.problem import Problem
from dualgap.problems.spaces.kernel import KernelSpace
from dualgap.problems.support.deadline import time_limited
from dualgap.problems.support.threads import parallel_map, thread_count, using_threads
from dualgap.solvers.core.progress import Tally
from dualgap.solvers.core.run import DEFAULT_MEMORY_MB
from dualgap.solvers.results.conclusion import conclude
from dualgap.solvers.results.solution import Solution, Status
from dualgap.solvers.selection import chain, grid

_FEWEST_TO_CUT = 6  # values, below which a second cold start is not repaid


def path(
    problem: Problem,
    Cs: Iterable[float] | None = None,
    tol: float = 1e-6,
    threads: int | None = None,
    memory_mb: float = DEFAULT_MEMORY_MB,
    *,
    time_limit: float | None = None,
    verbose: bool = False,
) -> list[Solution]:
    """Solve at each C, in place of the problem's own. Solutions come in the order given.

    Parameters
    ----------
    problem : Problem
    Cs : numbers, optional
        By default a rising grid that suits the data. With a sparse penalty it starts where the
        model is empty.
    tol, threads, memory_mb, verbose
        As for `solve`.
    time_limit : float, optional
        In seconds, for the whole path. Values that it cuts short have the status `time_limit`.
    """
    limits = chain.Limits(tol, threads, memory_mb, time_limit, verbose)
    with time_limited(time_limit), using_threads(threads):
        chain.require_C(problem)
        values = grid.default_grid(problem) if Cs is None else grid.checked(Cs)
        solutions = _solutions(problem, sorted(set(values)), limits, from_empty=Cs is None)
    for status in Status:
        short = [C for C, solution in solutions.items() if solution.status == status]
        if short and status != Status.OPTIMAL:
            others = f" and {len(short) - 1} more" if len(short) > 1 else ""
            chain.warn(f"{status}: at C={short[0]:g}{others}. {solutions[short[0]].message}", 2)
    return [solutions[C] for C in values]


def _solutions(
    problem: Problem, Cs: list[float], limits: chain.Limits, from_empty: bool
) -> dict[float, Solution]:
    parts = _cut(problem, Cs)
    limits = replace(limits, memory_mb=limits.memory_mb / len(parts))
    threads = max(thread_count() // len(parts), 1)

    def along(part: int) -> list[Solution]:
        with using_threads(threads):
            chain.follow([chains[part]])
            if from_empty and part == 0:
                grid.keep_empty(chains[0][0])
            return [conclude(run) for run in chains[part]]

    with closing(Tally(limits.tol, limits.verbose, len(Cs))) as tally:
        chains = [limits.runs(problem, part, tally, "") for part in parts]
        solved = parallel_map(along, range(len(parts)))
    return dict(zip(Cs, (solution for part in solved for solution in part), strict=True))


def _cut(problem: Problem, Cs: list[float]) -> list[list[float]]:
    """The values, cut in two where following both parts at once repays a second cold start."""
    if len(Cs) < _FEWEST_TO_CUT:
        return [Cs]
    problem = problem.with_C(Cs[0])
    # A sparse solver builds each working set on the last, so it has no cheap start halfway.
    if problem.penalty.ridge is None or not chain.gains_from_threads(problem):
        return [Cs]
    if problem.data.d > problem.data.n:  # both parts would form the same XXᵀ
        return [Cs]
    cut = len(Cs) // 2
    if isinstance(problem.space, KernelSpace):
        if chain.has_dear_rows(problem.space):
            return [Cs]
        cut = len(Cs) * 7 // 10  # the work grows with C
    return [Cs[:cut], Cs[cut:]]
