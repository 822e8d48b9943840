"""The pairs of a kernel SVM with many classes, held as arrays, with each support vector once."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from dualgap.problems.certificate.check import Certificate
from dualgap.problems.kernels.functions import Kernel
from dualgap.problems.spaces.models import KernelModel, LinearModel, Model
from dualgap.problems.support.arrays import Array, Intercept, Matrix
from dualgap.solvers.results.archive import record
from dualgap.solvers.results.solution import Solution, Status
from dualgap.solvers.results.training import Weighting


@record("pool")
@dataclass(frozen=True, eq=False)
class Pool:
    """The support vectors of all pairs, each once. A precomputed kernel has only their numbers."""

    rows: Array  # their numbers in the training set
    kernel: Kernel | None = None
    vectors: Matrix | None = None


@record("pair")
@dataclass(frozen=True, eq=False)
class PairModel(Model):
    """The kernel model of one pair of classes, whose support vectors lie in a shared pool."""

    pool: Pool
    positions: Array  # in the pool
    support: Array  # among the pair's own rows
    beta: Array
    intercept: Intercept

    @property
    def vectors(self) -> Matrix:
        assert self.pool.vectors is not None
        return self.pool.vectors[self.positions]

    def decide(self, X: Matrix) -> Array:
        if self.pool.kernel is None:
            coef = np.bincount(self.pool.rows[self.positions], self.beta, X.shape[1])
            return LinearModel(coef, self.intercept).decide(X)
        own = KernelModel(self.pool.kernel, self.support, self.vectors, self.beta, self.intercept)
        return own.decide(X)

    def expansion(self, n: int) -> Array:
        return np.bincount(self.support, self.beta, n)


class Figures(NamedTuple):
    """The columns of `Pairs.figures`: of one pair, or of all. Their order is part of the format."""

    primal: Any
    dual: Any
    gap: Any
    rounding: Any
    complementarity: Any
    norm: Any
    intercept: Any
    least_intercept: Any
    greatest_intercept: Any

    @property
    def bound(self) -> Any:
        """As `Certificate.bound`."""
        return np.abs(self.gap) + self.rounding


class ByPair(Sequence[Any]):
    """A sequence with an item for each pair of classes, which is made when it is asked for."""

    @property
    def classes(self) -> int:
        raise NotImplementedError

    def _item(self, number: int) -> Any:
        raise NotImplementedError

    @cached_property
    def _members(self) -> Array:
        return np.column_stack(np.triu_indices(self.classes, 1))

    def __len__(self) -> int:
        return math.comb(self.classes, 2)

    def __getitem__(self, which: Any) -> Any:
        chosen = range(len(self))[which]
        return tuple(map(self._item, chosen)) if isinstance(chosen, range) else self._item(chosen)


@record("pair rows")
@dataclass(frozen=True, eq=False)
class PairRows(ByPair):
    """The numbers of each pair's training rows."""

    codes: Array  # each row's class

    @cached_property
    def classes(self) -> int:
        return int(self.codes.max()) + 1

    @cached_property
    def columns(self) -> Array:
        """Each row's place in order of class."""
        return np.argsort(np.argsort(self.codes, kind="stable"))

    def of(self, i: int, j: int) -> Array:
        return np.flatnonzero((self.codes == i) | (self.codes == j))

    def _item(self, number: int) -> Array:
        return self.of(*self._members[number])


@record("pairs")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Pairs(ByPair):
    """Each pair's `Solution`. The support vectors are in order of class, as in an `Expansion`."""

    pool: Pool
    positions: Array  # each support vector's, in the pool
    vector_codes: Array  # each one's class
    beta: Array
    earlier: Array  # for each class and support vector, how many of the class's rows precede it
    sizes: Array  # of the classes
    figures: Array  # see `Figures`. Of a pair solved alone, only the primal and intercept hold
    rigorous: bool
    seconds: float  # for each pair of the batch
    alone: dict[int, Solution]  # those solved outside the batch, by number. The first always is
    rows: PairRows | None = None
    slacks: Array | None = None  # laid out as β is, but with a column for every row
    weights: Array | None = None

    def __post_init__(self) -> None:
        """Compiled code does not check its bounds."""
        fits = self.beta.shape == (self.classes - 1, len(self.positions))
        fits = fits and self.vector_codes.shape == self.positions.shape
        if not (fits and self.figures.shape == (len(self), len(Figures._fields))):
            raise ValueError("the pairs' arrays do not fit together")

    @property
    def classes(self) -> int:
        return len(self.sizes)

    @property
    def columns(self) -> Figures:
        return Figures(*self.figures.T)

    @property
    def iterations(self) -> Array:
        counts = np.ones(len(self), int)
        counts[list(self.alone)] = [solution.iterations for solution in self.alone.values()]
        return counts

    def contenders(self) -> list[Solution]:
        """A few solutions, among which is the one furthest from being certified."""
        bounds = self.columns.bound
        bounds[list(self.alone)] = -1
        return [*self.alone.values(), self[int(bounds.argmax())]]

    def model(self, number: int) -> PairModel:
        i, j = self._members[number]
        own = np.flatnonzero((self.vector_codes == i) | (self.vector_codes == j))
        own = own[np.argsort(self.positions[own])]
        beta = self.beta[np.where(self.vector_codes[own] == i, j - 1, i), own]
        own, beta = own[beta != 0], beta[beta != 0]
        support = self.earlier[i, own].astype(np.intp) + self.earlier[j, own]
        intercept = float(self.columns.intercept[number])
        return PairModel(self.pool, self.positions[own], support, beta, intercept)

    def _item(self, number: int) -> Solution:
        if number in self.alone:
            return self.alone[number]
        pattern, own = self.alone[0], Figures(*self.figures[number].tolist())
        model, n = self.model(number), int(self.sizes[self._members[number]].sum())
        proof = Certificate(
            own.primal, own.dual, own.gap, 0.0, 0.0, own.complementarity, own.rounding,
            self.rigorous, own.primal,
        )  # fmt: skip
        status, message = Status.OPTIMAL, ""
        if not proof.proves(pattern.tol):  # given time, it would have been solved alone
            state = f"a gap of {proof.gap:.1e}, where tol is {pattern.tol:g}"
            status, message = Status.TIME_LIMIT, f"Time ran out with {state}. Raise time_limit."
        return Solution(
            status=status,
            message=message,
            certificate=proof,
            tol=pattern.tol,
            title=re.sub(r"[\d,]+ rows", f"{n:,} rows", pattern.title, count=1),
            model=model,
            classes=pattern.classes,
            feature_names=pattern.feature_names,
            n_features=pattern.n_features,
            coef_norm=own.norm,
            margin=1 / own.norm if own.norm else math.inf,
            intercept_interval=(own.least_intercept, own.greatest_intercept),
            route=("smo",),
            iterations=1,
            seconds=self.seconds,
            **self._by_row(number, model),
        )

    def _by_row(self, number: int, model: PairModel) -> dict[str, Any]:
        """The members of a Solution that tell of its training rows."""
        pattern, (i, j) = self.alone[0], self._members[number]
        if self.rows is None or self.slacks is None or pattern.training is None:
            kept = ("recipe", "training", "weighting", "alpha")
            return {name: getattr(pattern, name) for name in kept}
        rows = self.rows.of(i, j)
        positive = self.rows.codes[rows] == i
        weighting = Weighting.of(None if self.weights is None else self.weights[rows], None)
        return {
            "recipe": pattern.recipe | {"sample_weight": weighting.sample},
            "training": replace(pattern.training, positive=positive),
            "weighting": weighting,
            "alpha": np.abs(model.expansion(len(rows))),
            "support": model.support,
            "slack": self.slacks[np.where(positive, j - 1, i), self.rows.columns[rows]],
        }

    def without_rows(self) -> Self:
        alone = {number: bare(solution) for number, solution in self.alone.items()}
        return replace(self, alone=alone, rows=None, slacks=None, weights=None)


def bare(part: Solution) -> Solution:
    """A part of an ensemble, with nothing about any training row but its support vectors."""
    return replace(part, alpha=None, support=None).without_rows()
