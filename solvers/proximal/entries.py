"""θ = (w, b) as one flat vector, in which each block of the penalty is a run of entries."""

from dataclasses import dataclass, fields
from functools import cached_property
from operator import attrgetter

import numpy as np

from dualgap.problems.penalties.groups import GroupLasso
from dualgap.problems.penalties.sparse import SparsePenalty
from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import Array


@dataclass(frozen=True)
class Entries:
    """Some whole blocks of θ. The intercept is column d, which has no penalty."""

    index: Array  # positions in the flat θ
    position: Array  # and in a θ that has a row for each column
    column: Array
    output: Array  # the class whose score the entry adds to, or 0
    block: Array
    l1: Array
    l2: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, problem: Problem) -> "Entries":
        data, penalty = problem.data, problem.penalty
        assert isinstance(penalty, SparsePenalty)
        outputs, width = (data.class_shape or (1,))[0], data.d + data.fit_intercept
        order = np.arange(width)
        if isinstance(penalty, GroupLasso):
            order[: data.d] = np.argsort(penalty.index, kind="stable")
        column, index = np.repeat(order, outputs), np.arange(width * outputs)

        def each(values: float | Array, intercept: float) -> Array:
            return np.asarray(np.append(np.broadcast_to(values, data.d), intercept)[column])

        l1, block = each(penalty.l1, 0.0), index
        if isinstance(penalty, GroupLasso):  # a free entry is a block of its own
            begins = (np.diff(each(penalty.index, -1), prepend=-1) != 0) | (l1 == 0)
            block = np.cumsum(begins) - 1
        box = problem.constraints.box() if problem.constraints else None
        low, high = box or (-np.inf, np.inf)
        output, l2 = np.tile(np.arange(outputs), width), each(penalty.l2, 0.0)
        low, high = each(low, -np.inf), each(high, np.inf)
        return cls(index, column * outputs + output, column, output, block, l1, l2, low, high)

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, chosen: Array) -> "Entries":
        return Entries(*[values[chosen] for values in _fields_of(self)])

    @cached_property
    def starts(self) -> Array:
        """Where each block begins, and then the end."""
        return np.flatnonzero(np.concatenate([[True], self.block[1:] != self.block[:-1], [True]]))

    @cached_property
    def grouped(self) -> bool:
        return bool((self.block[1:] == self.block[:-1]).any())

    @cached_property
    def bounded(self) -> bool:
        return bool(np.isfinite(self.low).any() or np.isfinite(self.high).any())

    def flat(self, by_column: Array) -> Array:
        """These entries, from an array with a row for each column of Z."""
        return by_column.ravel().take(self.position)

    def block_sums(self, x: Array) -> Array:
        """For each entry, the sum over its block."""
        if not self.grouped:
            return x
        return np.repeat(np.add.reduceat(x, self.starts[:-1]), np.diff(self.starts))

    def norms(self, x: Array) -> Array:
        """For each entry, the norm of its block."""
        return np.asarray(np.sqrt(self.block_sums(x * x)) if self.grouped else np.abs(x))

    def penalty(self, x: Array) -> float:
        if not self.grouped:
            return float(self.l1 @ np.abs(x) + (self.l2 * x) @ x / 2)
        first = self.starts[:-1]
        return float(self.l1[first] @ np.sqrt(np.add.reduceat(x * x, first)))

    def saturation(self, v: Array) -> Array:
        """‖v_B‖/λ, above 1 where a zero block should move. It is infinite for a free entry."""
        if self.bounded:  # a bound at zero holds against any v on its side
            v = np.where(np.where(v > 0, self.high, self.low) == 0, 0.0, v)
        return np.asarray((self.norms(v) + 1e-300) / self.l1)


_fields_of = attrgetter(*(field.name for field in fields(Entries)))
