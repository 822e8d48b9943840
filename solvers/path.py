"""`path`: one certified solution for each C, each started from its neighbour."""

import itertools
import math
from collections.abc import Iterable

from dualgap.problems.problem import Problem
from dualgap.problems.support import arguments
from dualgap.problems.support.threads import parallel_map, thread_count, using_threads
from dualgap.solvers import continuation
from dualgap.solvers import routing as native
from dualgap.solvers.core.run import Run
from dualgap.solvers.results.solution import Solution
from dualgap.solvers.results.status import conclude
from dualgap.solvers.solve import checked_tol, require_problem, warn_unless_optimal


def path(
    problem: Problem,
    Cs: Iterable[float],
    tol: float = 1e-6,
    threads: int | None = None,
    memory_mb: float = 1024,
) -> list[Solution]:
    """Solve natively at each C, in place of the problem's own. Solutions come in the order given."""
    require_problem(problem)
    problem.refresh()
    if not problem.has_C or not native.serves(problem):
        raise ValueError(f"{problem!r} has no path in C. Use Logistic, SoftMarginSVM or KernelSVM.")
    values = [arguments.number("Each C", C, infinite=True) for C in Cs]
    runs = {C: Run(problem.with_C(C), checked_tol(tol)) for C in sorted(set(values))}
    budget = arguments.number("memory_mb", memory_mb)
    with using_threads(None if threads is None else arguments.count("threads", threads)):
        if problem.constraints:
            problem.constraints.refuse_if_contradictory()
        chains = continuation.chains(problem, list(runs.values()))
        share = max(thread_count() // len(chains), 1)

        def finish(chain: list[Run]) -> list[Solution]:
            with using_threads(share):
                return list(
                    map(conclude, continuation.follow(problem, chain, budget / len(chains)))
                )

        try:
            solutions = dict(zip(runs, itertools.chain(*parallel_map(finish, chains)), strict=True))
        finally:  # after Ctrl-C, the other chain stops too
            for run in runs.values():
                run.deadline = -math.inf
    for solution in solutions.values():
        warn_unless_optimal(solution)
    return [solutions[C] for C in values]
