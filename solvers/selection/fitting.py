"""Fits and scores every fold at every C and γ."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dualgap.problems.problem import Problem
from dualgap.problems.spaces.kernel import KernelSpace
from dualgap.problems.support import deadline
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.threads import parallel_map, thread_count, using_threads
from dualgap.solvers.core.progress import Tally
from dualgap.solvers.core.run import Run
from dualgap.solvers.results.solution import Status
from dualgap.solvers.results.status import status_of
from dualgap.solvers.selection import chain
from dualgap.solvers.selection.folds import Fold, held_out_scores, training, with_gamma
from dualgap.solvers.selection.scoring import Score
from dualgap.solvers.selection.subjects import Subject

Gamma = float | str | None
Restate = Callable[[Array], Subject]  # all the rows, prepared as these training rows dictate


class Job(NamedTuple):
    """Folds that are solved together, at one γ, by their positions."""

    gamma: int
    folds: Sequence[int]


class Shortfall(NamedTuple):
    fold: int
    C: float
    status: Status
    message: str


class Fits:
    """Its arrays are indexed by γ, C and fold. A fit that time cut short has no score."""

    def __init__(
        self,
        subject: Subject,
        gammas: Sequence[Gamma],
        Cs: Sequence[float],
        folds: Sequence[Fold],
        score: Score,
        restate: Restate | None = None,
        keep_models: bool = False,
    ) -> None:
        self.subject, self.gammas, self.Cs, self.folds = subject, gammas, Cs, folds
        self.score, self._restate = score, restate
        shape = len(gammas), len(Cs), len(folds)
        self.scores = np.full(shape, np.nan)
        self.gaps = np.zeros(shape)  # the worst of the members'
        self.iterations = np.zeros(shape, int)
        self.out_of_time = np.ones(shape, bool)
        self.shortfalls: list[Shortfall] = []
        self.models: Array | None = None  # (w, b), for one linear problem
        if keep_models:
            self.models = np.zeros((*shape, subject.whole.data.d + 1, *subject.score_shape))

    @property
    def count(self) -> int:
        members = sum(len(self.subject.members(self.subject.present(f.train))) for f in self.folds)
        return members * len(self.gammas) * len(self.Cs)

    def run(self, limits: chain.Limits, tally: Tally) -> None:
        jobs, threads = self._jobs(), thread_count()
        threaded = chain.gains_from_threads(self.subject.whole.with_C(self.Cs[0]))
        at_once = min(threads, len(jobs)) if threaded else 1
        limits = replace(limits, memory_mb=limits.memory_mb / at_once)

        def one(position: int) -> None:
            # The last round may have fewer jobs than there are threads, and they share the rest.
            in_round = min(at_once, len(jobs) - position // at_once * at_once)
            with using_threads(threads // in_round):
                if deadline.seconds_left() > 0:
                    self._do(jobs[position], limits, tally)

        with using_threads(at_once):
            parallel_map(one, range(len(jobs)))

    def _jobs(self) -> list[Job]:
        """Fold by fold, so that a time limit leaves some folds whole, unless they share a cache."""
        space, numbers = self.subject.whole.space, range(len(self.folds))
        dear = isinstance(space, KernelSpace) and chain.has_dear_rows(space)
        if dear and self._restate is None and "scale" not in self.gammas:
            return [Job(gamma, numbers) for gamma in range(len(self.gammas))]
        return [Job(gamma, [fold]) for fold in numbers for gamma in range(len(self.gammas))]

    def _do(self, job: Job, limits: chain.Limits, tally: Tally) -> None:
        subject, first = self.subject, self.folds[job.folds[0]]
        if self._restate is not None:
            subject = self._restate(first.train)
        subject = subject.on(with_gamma(subject.whole, self.gammas[job.gamma], first.train))
        in_place = len(job.folds) > 1 or not _worth_copying(subject.whole, limits.memory_mb)
        present = {k: subject.present(self.folds[k].train) for k in job.folds}
        members = {k: set(subject.members(present[k])) for k in job.folds}
        held = {
            k: subject.blank(len(self.Cs), len(self.folds[k].test), present[k]) for k in present
        }
        late = {k: np.zeros(len(self.Cs), bool) for k in job.folds}

        for member in subject.members(None):
            if deadline.seconds_left() <= 0:
                return
            chains = {}
            for k in job.folds:
                if member in members[k]:
                    problem, train = subject.member(member, self.folds[k].train)
                    problem = training(problem, train, in_place)
                    chains[k] = limits.runs(problem, self.Cs, tally, f"fold {k}, ")
            chain.follow(list(chains.values()))
            for k, runs in chains.items():
                late[k] |= [not run.certified and run.seconds_left <= 0 for run in runs]
                if late[k].all():
                    continue
                verdicts = [run.best or run.offer(run.problem.origin()) for run in runs]
                values = held_out_scores(
                    subject.whole, self.folds[k].test, runs[0].problem, verdicts
                )
                subject.add(held[k], member, values, present[k])
                for c in np.flatnonzero(~late[k]):
                    self._note((job.gamma, int(c), k), runs[c], present[k])

        for k in job.folds:
            test, weights = self.folds[k].test, subject.sample_weight
            y, weights = subject.y[test], None if weights is None else weights[test]
            self.out_of_time[job.gamma, :, k] = late[k]
            for c in np.flatnonzero(~late[k]):
                self.scores[job.gamma, c, k] = self.score.of(y, held[k][c], weights)

    def _note(self, at: tuple[int, int, int], run: Run, present: Array | None) -> None:
        verdict = run.best
        assert verdict is not None
        self.gaps[at] = np.maximum(self.gaps[at], verdict.certificate.gap)
        self.iterations[at] += run.iterations
        status, message = status_of(run, verdict)
        if status != Status.OPTIMAL:
            self.shortfalls.append(Shortfall(at[2], run.problem.C, status, message))
        if self.models is not None:
            self.models[at][-1] = self.subject.blank(1, 1, present)[0, 0]
            classes = present if self.subject.score_shape else slice(None)
            self.models[at][..., classes] = np.concatenate([verdict.coef, [verdict.intercept]])


def _worth_copying(problem: Problem, memory_mb: float) -> bool:
    """A copy of a fold's rows spares each later pass the held-out rows, and is soon repaid.

    Constraints are compiled for the origin of the whole data, so their folds stay in place.
    """
    rows = problem.data.rows
    if not rows.local or problem.constraints or problem.kernel_choice.kernel == "precomputed":
        return False
    return (12 if rows.sparse else 8) * rows.entries <= memory_mb * 2**20
