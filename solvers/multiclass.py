"""SVMs for many classes: one against the rest, or one against one."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import scipy.sparse as sp

from dualgap.problems.data import inputs
from dualgap.problems.kernels.functions import Points
from dualgap.problems.problem import Problem
from dualgap.problems.spaces.kernel import KernelModel, kernel_times
from dualgap.problems.spaces.linear import LinearSpace
from dualgap.problems.spaces.models import LinearModel
from dualgap.problems.support.arrays import Array, Matrix, is_dense
from dualgap.problems.support.errors import InfeasibleError
from dualgap.problems.support.threads import parallel_map, using_threads
from dualgap.solvers.results import tables
from dualgap.solvers.results.solution import Predictor, Solution, Status
from dualgap.solvers.solve import solve_quietly

Make = Callable[..., Problem]  # (X, y, sample_weight=...)


@dataclass(frozen=True, eq=False)
class Split:
    """The two-class problems that make up one with many classes."""

    whole: Problem
    classes: Array
    codes: Array
    pairwise: bool
    boost: Array  # each row's weight where its class is the positive one

    @classmethod
    def of(
        cls, make: Make, X: Any, y: Any, pairwise: bool,
        sample_weight: Any = None, class_weight: Any = None,
    ) -> "Split":  # fmt: skip
        """As in LIBLINEAR, against the rest a class's weight counts in its own problem only."""
        classes, codes = inputs.read_labels(y, len(y))
        plain = inputs.read_weights(sample_weight, len(codes))
        boost = inputs.weigh_classes(plain, class_weight, classes, codes)
        whole = make(X, codes == 0, sample_weight=boost if pairwise else plain)
        return cls(whole, classes, codes, pairwise, boost)

    def members(self) -> list[tuple[int, ...]]:
        count = len(self.classes)
        return (
            list(combinations(range(count), 2)) if self.pairwise else [(k,) for k in range(count)]
        )

    def problem(self, member: tuple[int, ...]) -> tuple[Problem, Array | None]:
        """The problem in which the first class is positive, and its rows if it has only some."""
        whole, positive = self.whole, self.codes == member[0]
        data = replace(whole.data, y=2.0 * positive - 1, source=None)
        if not self.pairwise:
            weights = np.where(positive, self.boost, data.weights)
            return whole.on(LinearSpace(replace(data, weights=weights))), None
        rows = np.flatnonzero(positive | (self.codes == member[1]))
        return whole.on(whole.space.among(rows, data)), rows

    def problems(self) -> list[Problem]:
        return [self.problem(member)[0] for member in self.members()]

    def solve(self, threads: int | None = None, **options: Any) -> "Ensemble":
        members = self.members()

        def one(member: tuple[int, ...]) -> tuple[Solution, Array | None]:
            problem, rows = self.problem(member)
            try:
                return solve_quietly(problem, threads=1, **options), rows
            except InfeasibleError as error:
                names = " and ".join(map(repr, self.classes[list(member)].tolist()))
                witness = (
                    error.witness
                    if rows is None
                    else np.bincount(rows, error.witness, len(self.codes))
                )
                raise InfeasibleError(
                    f"No hard margin exists for {names}{'' if self.pairwise else ' against the rest'}. "
                    "Allow violations with a finite C.", witness,
                ) from None  # fmt: skip

        # Tiny problems are mostly Python, and would only queue for the interpreter.
        threaded = self.whole.space.threaded and len(self.codes) >= 100 * len(self.classes)
        with using_threads(threads):
            solved = parallel_map(one, members) if threaded else map(one, members)
            solutions, rows = zip(*solved, strict=True)
        data = self.whole.data
        return Ensemble(
            classes=self.classes, feature_names=data.names, n_features=data.d,
            solutions=solutions, rows=rows if self.pairwise else None,
        )  # fmt: skip


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Ensemble(Predictor):
    """One Solution for each class, or for each pair, in which the first class is positive."""

    classes: Array
    solutions: tuple[Solution, ...]
    rows: tuple[Array, ...] | None  # each pair's rows

    @property
    def worst(self) -> Solution:
        return max(self.solutions, key=lambda solution: solution.certificate.bound)

    @property
    def status(self) -> Status:
        return self.worst.status

    @property
    def objective(self) -> float:
        return sum(solution.objective for solution in self.solutions)

    @cached_property
    def intercepts(self) -> Array:
        return np.array([solution.intercept for solution in self.solutions])

    @cached_property
    def expansion(self) -> tuple[Array, Array, Array]:
        """The support vectors in order of class, their classes, and β in LIBSVM's layout."""
        assert self.rows is not None
        n, count = 1 + max(rows[-1] for rows in self.rows), len(self.classes)
        beta, codes = np.zeros((count - 1, n)), np.zeros(n, np.intp)
        for (i, j), solution, rows in zip(
            combinations(range(count), 2), self.solutions, self.rows, strict=True
        ):
            signed = solution.signed_alpha
            first, second = signed > 0, signed < 0
            beta[j - 1, rows[first]], beta[i, rows[second]] = signed[first], signed[second]
            codes[rows[first]], codes[rows[second]] = i, j
        support = np.flatnonzero(beta.any(axis=0))
        support = support[np.argsort(codes[support], kind="stable")]
        return support, codes[support], beta[:, support]

    @cached_property
    def _points(self) -> list[Points]:
        """Each class's support vectors, in the kernel's coordinates."""
        models: list[Any] = [solution.model for solution in self.solutions]
        numbers = np.concatenate(
            [r[m.support] for r, m in zip(self.rows or (), models, strict=True)]
        )
        parts = [model.vectors for model in models]
        stacked = np.vstack(parts) if is_dense(parts[0]) else sp.vstack(parts, "csr")
        known, first = np.unique(numbers, return_index=True)
        support, codes, _ = self.expansion
        points = models[0].kernel.embed(stacked[first[np.searchsorted(known, support)]])
        return [points[codes == k] for k in range(len(self.classes))]

    def _decide(self, X: Matrix) -> Array:
        """A column for each solution. Each kernel value is computed once, for all pairs."""
        if self.solutions[0].coef is not None:
            W = np.array([solution.coef for solution in self.solutions]).T
            return LinearModel(W, self.intercepts).decide(X)
        (support, codes, beta), model = self.expansion, self.solutions[0].model
        groups = [codes == k for k in range(len(self.classes))]
        if isinstance(model, KernelModel):
            rows = model.kernel.embed(X)
            sums = [
                kernel_times(model.kernel, rows, points, beta[:, group].T)
                for points, group in zip(self._points, groups, strict=True)
            ]
        else:  # rows of a precomputed kernel
            sums = [X[:, support[group]] @ beta[:, group].T for group in groups]
        pairs = combinations(range(len(self.classes)), 2)
        values = np.array([sums[i][:, j - 1] + sums[j][:, i] for i, j in pairs]).T
        return np.asarray(values + self.intercepts + 0 * X.sum(axis=1)[:, None])

    def votes(self, values: Array) -> tuple[Array, Array]:
        """Each class's wins among the pairs, and the sum of its decision values."""
        first, second = np.eye(len(self.classes))[np.array(np.triu_indices(len(self.classes), 1))]
        return (values > 0) @ (first - second) + second.sum(axis=0), values @ (first - second)

    def _choose(self, values: Array) -> Array:
        return np.asarray((values if self.rows is None else self.votes(values)[0]).argmax(axis=1))

    def save(self, path: str | os.PathLike[str]) -> None:
        from dualgap.solvers.results.storage import save

        save(path, self)

    def __repr__(self) -> str:
        scheme = "one against the rest" if self.rows is None else "one against one"
        worst = self.worst
        rows = [
            ["status", worst.status + (f": {worst.message}" if worst.message else "")],
            ["objective", f"{self.objective:.10g} (the sum)"],
            ["gap", f"{worst.certificate.gap:.1e} (the worst)"],
        ]
        title = f"{len(self.solutions)} x {worst.recipe['problem']}, {len(self.classes)} classes, {scheme}"
        return tables.text(title, rows)
