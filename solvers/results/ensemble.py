"""The result of an SVM fit with many classes: its two-class solutions, and their vote."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from dualgap.problems.kernels.products import cuts, kernel_times, map_tiles
from dualgap.problems.kernels.tiles import Points
from dualgap.problems.spaces.models import KernelModel, LinearModel
from dualgap.problems.support.arrays import Array, Matrix, is_dense
from dualgap.solvers.results import tables
from dualgap.solvers.results.archive import record
from dualgap.solvers.results.pairs import PairModel, Pairs, Pool, bare
from dualgap.solvers.results.predictor import Result
from dualgap.solvers.results.solution import Solution, Status

__all__ = ["Ensemble", "Expansion", "PairModel", "pooled", "without_vectors"]

_FEW_ENTRIES = 500  # take no more memory than the rest of a Solution
_MANY_CLASSES = 40  # from here, blocks of new rows are too short to repay a product for each class
_ROWS_AT_ONCE = 64  # whose kernel values, for a pair's support vectors, stay in cache


def without_vectors(solution: Solution) -> Solution:
    """For `pooled`, if it is given X. Each pair's own copies would take many times X's memory."""
    model = solution.model
    if not isinstance(model, KernelModel) or model.vectors.size < _FEW_ENTRIES:
        return solution
    return replace(solution, model=replace(model, vectors=model.vectors[:0].copy()))


def pooled(
    solutions: Sequence[Solution], rows: Sequence[Array] | None, X: Matrix | None = None
) -> tuple[Solution, ...]:
    """The same solutions, holding once what they have in common. `rows` are each pair's, in X."""
    first: Any = solutions[0]
    shared = {"mean": first.training.mean, "spread": first.training.spread}
    models: list[Any] = [solution.model for solution in solutions]
    if rows is not None and first.coef is None:
        models = _pair_models(models, rows, X)
    return tuple(
        replace(part, model=model, training=part.training and replace(part.training, **shared))
        for part, model in zip(solutions, models, strict=True)
    )


def _pair_models(models: list[Any], rows: Sequence[Array], X: Matrix | None) -> list[PairModel]:
    betas = [model.expansion(len(own)) for model, own in zip(models, rows, strict=True)]
    supports = [np.flatnonzero(beta) for beta in betas]
    numbers = [own[support] for own, support in zip(rows, supports, strict=True)]
    distinct, first_seen = np.unique(np.concatenate(numbers), return_index=True)
    pool = Pool(distinct)
    if isinstance(models[0], KernelModel) and X is not None:
        pool = Pool(distinct, models[0].kernel, X[distinct])
    elif isinstance(models[0], KernelModel):
        parts = [model.vectors for model in models]
        stacked = np.vstack(parts) if is_dense(parts[0]) else sp.vstack(parts, "csr")
        pool = Pool(distinct, models[0].kernel, stacked[first_seen])
    return [
        PairModel(pool, np.searchsorted(distinct, own), support, beta[support], model.intercept)
        for model, beta, support, own in zip(models, betas, supports, numbers, strict=True)
    ]


class Expansion(NamedTuple):
    """Support vectors in order of class, in LIBSVM's layout.

    In the pair (i, j), one of class i has its β in row j − 1, and one of class j in row i.
    """

    support: Array
    codes: Array  # each one's class
    beta: Array

    @classmethod
    def of(cls, count: int, supports: list[Array], betas: list[Array]) -> "Expansion":
        """From each pair's support vectors and their β, which is positive in its first class."""
        support, beta = np.concatenate(supports), np.concatenate(betas)
        i, j = np.repeat(np.triu_indices(count, 1), [len(own) for own in betas], axis=1)
        span = support.max(initial=0) + 1
        keys, column = np.unique(np.where(beta > 0, i, j) * span + support, return_inverse=True)
        table = np.zeros((count - 1, len(keys)))
        np.add.at(table, (np.where(beta > 0, j - 1, i), column), beta)
        return cls(keys % span, keys // span, table)


@record("ensemble")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Ensemble(Result):
    """An SVM for many classes, as `LinearSVC` and `SVC` fit it. Immutable.

    Parameters
    ----------
    classes : ndarray
        The labels, sorted.
    solutions : sequence of Solution
        One for each class or, if `pairwise`, for each pair. Its first class is the positive one.
    pairwise : bool
        Whether it is one against one, and not one against the rest.
    rows : sequence of ndarray, optional
        The numbers of each pair's training rows.
    """

    classes: Array
    solutions: Sequence[Solution]
    pairwise: bool = False
    rows: Sequence[Array] | None = None

    def __post_init__(self) -> None:
        count = len(self.classes)
        if len(self.solutions) != (math.comb(count, 2) if self.pairwise else count):
            raise ValueError(f"{len(self.solutions)} solutions do not serve {count} classes")
        if any(getattr(part.model, "pool", None) is not self.pool for part in self._contenders):
            raise ValueError("the pairs do not share their support vectors")

    @cached_property
    def _contenders(self) -> Sequence[Solution]:
        """The solutions that may be the worst."""
        return self.solutions.contenders() if isinstance(self.solutions, Pairs) else self.solutions

    @property
    def worst(self) -> Solution:
        """The solution that is furthest from being certified."""
        parts = self._contenders
        return max(parts, key=lambda s: (s.status != Status.OPTIMAL, s.certificate.bound))

    @property
    def status(self) -> Status:
        """The status of the worst solution."""
        return self.worst.status

    @property
    def objective(self) -> float:
        """The sum of the solutions' objectives."""
        if isinstance(self.solutions, Pairs):
            return float(self.solutions.columns.primal.sum())
        return sum(solution.objective for solution in self.solutions)

    @cached_property
    def intercepts(self) -> Array:
        """Each solution's b."""
        if isinstance(self.solutions, Pairs):
            return np.array(self.solutions.columns.intercept)
        return np.array([solution.intercept for solution in self.solutions])

    @property
    def iterations(self) -> Array:
        """Each solution's count of iterations."""
        if isinstance(self.solutions, Pairs):
            return self.solutions.iterations
        return np.array([solution.iterations for solution in self.solutions])

    @property
    def pool(self) -> Pool | None:
        """The support vectors of a kernel model."""
        return getattr(self.solutions[0].model, "pool", None)

    @property
    def expansion(self) -> Expansion:
        """The pairs' support vectors, by their numbers in the training set, and their β."""
        if self.pool is not None:
            return self._in_pool._replace(support=self.pool.rows[self._in_pool.support])
        betas = [solution.signed_alpha for solution in self.solutions]
        supports = [own[beta != 0] for own, beta in zip(self.rows or (), betas, strict=True)]
        return Expansion.of(len(self.classes), supports, [beta[beta != 0] for beta in betas])

    @cached_property
    def _models(self) -> list[Any]:
        return [solution.model for solution in self.solutions]

    @cached_property
    def _linear(self) -> LinearModel:
        return LinearModel(np.array([model.coef for model in self._models]).T, self.intercepts)

    @cached_property
    def _in_pool(self) -> Expansion:
        if isinstance(pairs := self.solutions, Pairs):
            return Expansion(pairs.positions, pairs.vector_codes, pairs.beta)
        positions = [model.positions for model in self._models]
        return Expansion.of(len(self.classes), positions, [model.beta for model in self._models])

    @cached_property
    def _points(self) -> Points:
        """The support vectors in order of class, in the kernel's coordinates."""
        pool: Any = self.pool
        points: Points = pool.kernel.embed(pool.vectors[self._in_pool.support])
        return points

    @property
    def _values_per_row(self) -> int:
        return len(self.solutions)

    def _decide(self, X: Matrix) -> Array:
        """A column for each solution. Each kernel value is computed once, for all pairs."""
        pool, count = self.pool, len(self.classes)
        if pool is None:
            return self._linear.decide(X)
        support, codes, beta = self._in_pool
        starts = np.searchsorted(codes, np.arange(count + 1))
        points = None if pool.kernel is None else pool.kernel.embed(X)
        if points is not None and count >= _MANY_CLASSES:
            values = self._compiled_values(points, starts)
            values[0] += 0 * X.sum(axis=1)  # keeps infinities visible
            return values.T
        sums = np.empty((count, count - 1, X.shape[0]))
        for k, own in enumerate(map(slice, starts[:-1], starts[1:])):
            if pool.kernel is None or points is None:  # X holds the kernel's values
                sums[k] = (X[:, pool.rows[support[own]]] @ beta[:, own].T).T
            else:
                sums[k] = kernel_times(pool.kernel, points, self._points[own], beta[:, own].T).T
        i, j = np.triu_indices(count, 1)
        values = (sums[i, j - 1] + sums[j, i]).T + self.intercepts
        return np.asarray(values + 0 * X.sum(axis=1)[:, None])  # keeps infinities visible

    def _compiled_values(self, points: Points, starts: Array) -> Array:
        """A row for each pair."""
        from dualgap.solvers.results.votes_jit import pair_values

        pool: Any = self.pool
        vectors, beta, intercepts = self._points, self._in_pool.beta, self.intercepts

        def some(cut: slice) -> Array:
            K = pool.kernel.tile(vectors, points[cut])
            values = np.empty((len(intercepts), K.shape[1]))
            pair_values(K, starts, beta, intercepts, values)
            return values

        parts = map_tiles(pool.kernel, some, cuts(len(points), _ROWS_AT_ONCE))
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    @cached_property
    def _incidence(self) -> Any:
        """Classes by pairs: +1 for a pair's first class, and −1 for its second."""
        count = len(self.classes)
        identity = sp.eye_array(count, format="csc")
        i, j = np.triu_indices(count, 1)
        return identity[:, i] - identity[:, j]

    def _wins(self, values: Array) -> Array:
        """Class k is second in k pairs, and wins those unless their value is positive."""
        if len(self.classes) >= _MANY_CLASSES and values.shape[1:] == (len(self.solutions),):
            from dualgap.solvers.results.votes_jit import pair_wins

            return pair_wins(np.ascontiguousarray(values.T), len(self.classes)).T
        return np.asarray((self._incidence @ (values.T > 0)).T + np.arange(len(self.classes)))

    def _choose(self, values: Array) -> Array:
        return np.asarray((self._wins(values) if self.pairwise else values).argmax(axis=1))

    def class_scores(self, X: Any) -> Any:
        """A column for each class: its decision value or, among pairs, its votes.

        As in scikit-learn, summed decision values, squashed to under a third of a vote, break ties.

        Parameters
        ----------
        X : array, sparse matrix or frame
            Rows with the columns that were fitted.
        """

        def votes(values: Array) -> Array:
            sums = (self._incidence @ values.T).T
            return np.asarray(self._wins(values) + sums / (3 * (np.abs(sums) + 1)))

        return self._on_rows(X, votes) if self.pairwise else self.decision_function(X)

    def without_rows(self) -> Self:
        """The same model, with nothing about any training row but a kernel's support vectors."""
        held = self.solutions
        parts = held.without_rows() if isinstance(held, Pairs) else tuple(map(bare, held))
        weighting = self.weighting.without_rows()
        return replace(self, solutions=parts, rows=None, weighting=weighting)

    def __repr__(self) -> str:
        scheme = "one against one" if self.pairwise else "one against the rest"
        worst = self.worst
        rows = [
            ["status", worst.status + (f": {worst.message}" if worst.message else "")],
            ["objective", f"{self.objective:.10g} (the sum)"],
            ["gap", f"{worst.certificate.gap:.1e} (the worst)"],
        ]
        parts = f"{len(self.solutions)} x {worst.recipe['problem']}"
        return tables.text(f"{parts}, {len(self.classes)} classes, {scheme}", rows)
