"""Fits SVMs for many classes: one against the rest, or one against one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from dualgap.problems.data import inputs
from dualgap.problems.losses.hinge import Hinge
from dualgap.problems.problem import Problem
from dualgap.problems.spaces.choice import KernelChoice
from dualgap.problems.spaces.linear import LinearSpace
from dualgap.problems.support import arguments
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.deadline import seconds_left, time_limited
from dualgap.problems.support.errors import InfeasibleError
from dualgap.problems.support.threads import parallel_map, using_threads
from dualgap.solvers import routing
from dualgap.solvers.core.run import DEFAULT_MEMORY_MB
from dualgap.solvers.results.ensemble import Ensemble, pooled, without_vectors
from dualgap.solvers.results.solution import Solution
from dualgap.solvers.results.training import Weighting
from dualgap.solvers.smo.batch import MOST_CLASS_ROWS, Batch
from dualgap.solvers.solve import solve_quietly

Make = Callable[..., Problem]  # (X, y, sample_weight=...)
Member = tuple[int, ...]  # a class, or a pair of classes
Parts = tuple[Sequence[Solution], Sequence[Array] | None]  # an Ensemble's solutions and rows

MOST_PAIRWISE_CLASSES = 1000  # half a million pairs, whose solutions alone take gigabytes
_WORTH_COMPILING = 1000  # rows, in all the problems together
_THREADED_ROWS = 100  # for each class, on average


@dataclass(frozen=True, eq=False)
class Split:
    """The two-class problems that make up one with many classes."""

    whole: Problem
    classes: Array
    codes: Array
    pairwise: bool
    positive_weights: Array  # each row's weight where its class is the positive one
    weighting: Weighting

    @classmethod
    def of(
        cls,
        make: Make,
        X: Any,
        y: Any,
        pairwise: bool,
        sample_weight: Any = None,
        class_weight: Any = None,
    ) -> "Split":
        """As in LIBLINEAR, against the rest a class's weight counts in its own problem only."""
        inputs.refuse_misaligned(X, y=y, sample_weight=sample_weight)
        classes, codes = inputs.read_labels(y, len(y))
        if pairwise and len(classes) > MOST_PAIRWISE_CLASSES:
            raise ValueError(
                f"y has {len(classes):,} classes, which make {math.comb(len(classes), 2):,} pairs, "
                f"and one against one takes at most {MOST_PAIRWISE_CLASSES:,} classes. Check that "
                "y holds classes, or use a linear model."
            )
        sample = inputs.read_weights(sample_weight, len(codes))
        weights = inputs.weigh_classes(sample, class_weight, classes, codes)
        whole = make(X, codes == 0, sample_weight=weights if pairwise else sample)
        weighting = Weighting.between(sample, weights, codes)
        return cls(whole, classes, codes, pairwise, weights, weighting)

    def members(self) -> list[Member]:
        return list(combinations(range(len(self.classes)), 2 if self.pairwise else 1))

    def problem(self, member: Member) -> tuple[Problem, Array]:
        """The problem in which the first class is positive, and the numbers of its rows."""
        whole, positive = self.whole, self.codes == member[0]
        data = replace(whole.data, y=2.0 * positive - 1, source=None, sample_weight=None)
        if self.pairwise:
            rows = np.flatnonzero(positive | (self.codes == member[1]))
            space = whole.space.among(rows, data)
        else:
            rows = np.arange(data.n)
            weights = np.where(positive, self.positive_weights, data.weights)
            space = LinearSpace(replace(data, weights=weights))
        if self.weighting.by_row or self.weighting.class_factors is not None:
            space.data = replace(space.data, sample_weight=space.data.weights)
        problem = whole.on(space)
        problem.kernel_choice = self._kernel_choice
        return problem, rows

    @cached_property
    def _kernel_choice(self) -> KernelChoice:
        """With the γ of all the rows, which a pair would otherwise work out from its own."""
        return self.whole.kernel_choice.resolved(self.whole.data)

    def problems(self) -> list[Problem]:
        return [self.problem(member)[0] for member in self.members()]

    def solve(
        self, threads: int | None = None, time_limit: float | None = None, **options: Any
    ) -> Ensemble:
        """`time_limit` is for all the problems together. Ctrl-C stops every thread."""
        if time_limit is not None:
            time_limit = arguments.number("time_limit", time_limit, infinite=True)

        if options.get("solver", "auto") == "auto" and self._worth_compiling(options):
            options["solver"] = "native"

        with time_limited(time_limit), using_threads(threads):
            together = self._suits_a_batch(options)
            solutions, rows = self._in_a_batch(options) if together else self._one_by_one(options)
        return Ensemble(
            classes=self.classes,
            feature_names=self.whole.data.names,
            n_features=self.whole.data.d,
            weighting=self.weighting,
            solutions=solutions,
            pairwise=self.pairwise,
            rows=rows,
        )

    def _one_by_one(self, options: dict[str, Any]) -> Parts:
        def one(member: Member) -> tuple[Solution, Array | None]:
            solution, rows = self._alone(member, options)
            return solution, rows if self.pairwise else None

        solutions, rows = zip(*self._map(one, self.members()), strict=True)
        pairs_rows = rows if self.pairwise else None
        return pooled(solutions, pairs_rows, self.whole.data.X), pairs_rows

    def _suits_a_batch(self, options: dict[str, Any]) -> bool:
        """Whether these are soft-margin kernel SVMs, some small, to be solved in the usual way."""
        whole, asked = self.whole, {name for name, value in options.items() if value is not None}
        usual = asked <= {"solver", "tol", "memory_mb", "verbose"} and not options.get("verbose")
        plain = type(whole.loss) is Hinge and whole.data.fit_intercept and whole.data.offset is None
        if not (self.pairwise and usual and plain and options.get("solver") == "native"):
            return False
        small = int(np.count_nonzero(np.bincount(self.codes) <= MOST_CLASS_ROWS))
        return not whole.space.explicit and small > 2

    def _in_a_batch(self, options: dict[str, Any]) -> Parts:
        """Any pair that the batch does not certify is then solved alone."""
        first = self._alone((0, 1), options)[0]  # which also checks the options
        batch = Batch(self.whole, self.codes, first.tol)
        batch.solve(options.get("memory_mb", DEFAULT_MEMORY_MB))
        alone = {0: first}

        def again(number: int) -> None:
            if seconds_left() > 0 or not batch.has_answer(number):
                alone[number] = self._alone(tuple(batch.members[number]), options)[0]

        self._map(again, [number for number in batch.unproved() if number])
        return batch.parts(dict(sorted(alone.items())))

    def _alone(self, member: Member, options: dict[str, Any]) -> tuple[Solution, Array]:
        problem, rows = self.problem(member)
        try:
            return without_vectors(solve_quietly(problem, threads=1, **options)), rows
        except InfeasibleError as error:
            raise self._named(error, member, rows) from None

    def _map(self, task: Callable[[Any], Any], items: list[Any]) -> list[Any]:
        """Tiny problems are mostly Python, and would only queue for the interpreter."""
        large = len(self.codes) >= _THREADED_ROWS * len(self.classes)
        threaded = large and self.whole.space.threaded
        return parallel_map(task, items) if threaded else list(map(task, items))

    def _worth_compiling(self, options: dict[str, Any]) -> bool:
        """`auto` spares a small problem the loading of Numba, which many of them repay."""
        problems_per_row = len(self.classes) - 1 if self.pairwise else len(self.classes)
        rows = len(self.codes) * problems_per_row
        through_cvxpy = {"form", "screen", "polish"} & options.keys()
        return rows > _WORTH_COMPILING and not through_cvxpy and routing.serves(self.whole)

    def _named(self, error: InfeasibleError, member: Member, rows: Array) -> InfeasibleError:
        """The error in the caller's labels, with any witness on the caller's rows."""
        if math.isfinite(self.whole.C):  # any model has a finite loss, so constraints are at fault
            return error
        names = " and ".join(map(repr, self.classes[list(member)].tolist()))
        which = names if self.pairwise else f"{names} against the rest"

        def on_all_rows(weights: Array) -> Array:
            return np.bincount(rows, weights, len(self.codes))

        if self.whole.constraints:
            from dualgap.problems.constraints.parse import ROW_WEIGHTS

            witness = error.witness
            if isinstance(witness, dict) and ROW_WEIGHTS in witness:
                witness = witness | {ROW_WEIGHTS: on_all_rows(witness[ROW_WEIGHTS])}
            elif isinstance(witness, np.ndarray):  # the classes overlap, whatever the constraints
                witness = on_all_rows(witness)
            return InfeasibleError(f"For {which}: {error}", witness)
        return InfeasibleError(
            f"No hard margin exists for {which}. Allow violations with a finite C.",
            on_all_rows(error.witness),
        )
