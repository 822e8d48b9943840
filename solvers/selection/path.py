"""`path`: one certified solution for each C, each started from its neighbour."""

import itertools
from collections.abc import Iterable

from dualgap.problems.problem import Problem
from dualgap.problems.spaces.kernel import KernelSpace
from dualgap.problems.support import arguments
from dualgap.problems.support.deadline import time_limited
from dualgap.problems.support.threads import parallel_map, thread_count, using_threads
from dualgap.solvers import routing
from dualgap.solvers.core.continuation import with_starts
from dualgap.solvers.core.ordering import plan
from dualgap.solvers.core.progress import Progress
from dualgap.solvers.core.run import Run
from dualgap.solvers.results.conclusion import conclude
from dualgap.solvers.results.solution import Solution
from dualgap.solvers.solve import checked_tol, require_problem, through_cvxpy, warn_unless_optimal
from dualgap.solvers.tidy import tidy


def path(
    problem: Problem,
    Cs: Iterable[float],
    tol: float = 1e-6,
    threads: int | None = None,
    memory_mb: float = 1024,
) -> list[Solution]:
    """Solve at each C, in place of the problem's own. Solutions come in the order given.

    Parameters
    ----------
    problem : Problem
    Cs : numbers
    tol, threads, memory_mb
        As for `solve`.
    """
    require_problem(problem)
    if not (problem.has_C and problem.loss.convex):
        raise ValueError(f"{problem!r} has no path in C. Use Logistic, SoftMarginSVM or KernelSVM.")
    problem.refresh()
    values = [arguments.number("Each C", C, infinite=True) for C in Cs]
    chains, tol = _chains(problem, sorted(set(values))), checked_tol(tol)
    memory_mb = arguments.number("memory_mb", memory_mb) / len(chains)
    runs = [[Run(problem.with_C(C), tol, None, memory_mb) for C in chain] for chain in chains]
    progress, solutions = Progress(tol, verbose=False), {}

    def follow(chain: list[Run]) -> None:
        with using_threads(share):
            for solution, run in zip(_along(chain), chain, strict=True):
                solutions[run.problem.C] = solution
                progress.show_share(len(solutions) / len(set(values)), f"C={run.problem.C:g}")

    threads = None if threads is None else arguments.count("threads", threads)
    with time_limited(None), using_threads(threads):
        try:
            if problem.constraints:
                problem.constraints.refuse_if_contradictory()
            share = max(thread_count() // len(chains), 1)
            parallel_map(follow, runs)
        finally:
            progress.close()
    for C in itertools.chain(*chains):
        warn_unless_optimal(solutions[C])
    return [solutions[C] for C in values]


def _along(runs: list[Run]) -> Iterable[Solution]:
    """The method of choice may have a way with a whole path. What it leaves is solved singly."""
    finite = [run for run in runs if run.problem.C < float("inf")]
    planned = plan(finite[len(finite) // 2].problem, routing.METHODS) if finite else []
    if planned and (solve_path := planned[0][0].solve_path):
        solve_path(finite)
    for run, start in with_starts(runs):
        if not run.certified:
            if routing.serves(run.problem):
                routing.solve_natively(run, run.best_point() or start)
            else:
                run.apply(through_cvxpy(run.problem, None, None, {}), None)
        tidy(run)
    return map(conclude, runs)


def _chains(problem: Problem, Cs: list[float]) -> list[list[float]]:
    """The values, cut in two where following both parts at once repays a second cold start."""
    space, rows = problem.space, problem.data.rows
    shareable = rows.local and space.threaded and not problem.constraints
    if len(Cs) < 6 or rows.n < 2000 or not (shareable and routing.serves(problem)):
        return [Cs]
    if problem.loss.smoothness and rows.entries < 250_000:  # mostly Python, which holds the GIL
        return [Cs]
    cut = len(Cs) // 2
    if isinstance(space, KernelSpace):
        if space.points.work >= 100:  # its rows are dear, so one cache of them is better
            return [Cs]
        cut = len(Cs) * 7 // 10  # the work grows with C
    return [Cs[:cut], Cs[cut:]]
