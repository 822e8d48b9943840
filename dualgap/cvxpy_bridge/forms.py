"""Vectors of affine functions of numbered entries. See `entries` for what the numbers stand for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dualgap.cvxpy_bridge.errors import NotRecognised
from dualgap.problems.support.arrays import Array

_MOST_COEFFICIENTS = 100_000_000  # 1.6 GB. An accidental n x n broadcast is what gets here.


@dataclass(frozen=True, eq=False, slots=True)
class Form:
    """Row i is Σₖ weight[k, i]·z[index[k, i]] + constant[i]. Each k is called a slot.

    This is the ELLPACK layout of a sparse matrix, in which selecting, scaling and adding rows are
    each one NumPy call. Short rows are padded with weight 0. Rows are in C order.
    """

    index: Array
    weight: Array
    constant: Array

    @classmethod
    def of_entries(cls, start: int, size: int) -> "Form":
        return cls(np.arange(start, start + size)[None], np.ones((1, size)), np.zeros(size))

    @classmethod
    def fixed(cls, values: Array) -> "Form":
        return cls(np.zeros((0, values.size), int), np.zeros((0, values.size)), values.ravel())

    @property
    def size(self) -> int:
        return len(self.constant)

    @property
    def slots(self) -> int:
        return len(self.index)

    @property
    def curved(self) -> bool:
        """Whether it holds the value of a nonlinear atom."""
        return bool(self.weight[self.index < 0].any())

    def at(self, z: Array) -> Array:
        terms = np.where(self.weight != 0, self.weight * z[self.index], 0.0)
        return np.asarray(terms.sum(axis=0) + self.constant)

    def add_gradient(self, gradient: Array, multipliers: Array) -> None:
        """Add that of Σ multipliers·rows."""
        np.add.at(gradient, self.index.ravel(), (self.weight * multipliers).ravel())

    def take(self, rows: Array) -> "Form":
        _refuse_if_huge(self.slots * len(rows))
        return Form(self.index.take(rows, 1), self.weight.take(rows, 1), self.constant[rows])

    def times(self, factor: Any) -> "Form":
        return Form(self.index, self.weight * factor, self.constant * factor)

    def plus(self, constant: Any) -> "Form":
        return Form(self.index, self.weight, self.constant + constant)

    def without(self, dropped: Array) -> "Form":
        """Less the coefficients that a mask picks."""
        return Form(self.index, np.where(dropped, 0.0, self.weight), self.constant).merged()

    def __neg__(self) -> "Form":
        return self.times(-1.0)

    def __add__(self, other: "Form") -> "Form":
        return total([self, other])

    def __sub__(self, other: "Form") -> "Form":
        return total([self, -other])

    def summed(self, run: int) -> "Form":
        """The sum of each `run` consecutive rows."""
        rows = self.size // run

        def folded(values: Array) -> Array:
            by_run = values.reshape(self.slots, rows, run).transpose(0, 2, 1)
            return by_run.reshape(self.slots * run, rows)

        constant = self.constant.reshape(rows, run).sum(axis=1)
        return Form(folded(self.index), folded(self.weight), constant)

    def merged(self) -> "Form":
        """With slots on the same entries added up, and those that cancel dropped."""
        first: dict[bytes, int] = {}
        weight = self.weight.copy()
        for slot in np.flatnonzero(weight.any(axis=1)).tolist():
            earlier = first.setdefault(self.index[slot].tobytes(), slot)
            if earlier != slot:
                weight[earlier] += weight[slot]
                weight[slot] = 0
        kept = weight.any(axis=1)
        return Form(self.index[kept], weight[kept], self.constant)


def total(forms: Sequence[Form]) -> Form:
    """The sum of forms of one size."""
    return Form(
        np.concatenate([form.index for form in forms]),
        np.concatenate([form.weight for form in forms]),
        sum((form.constant for form in forms[1:]), forms[0].constant),
    )


def stacked(forms: Sequence[Form]) -> Form:
    """All their rows, in order."""
    if len(forms) == 1:
        return forms[0]
    constant = np.concatenate([form.constant for form in forms])
    shape = max(form.slots for form in forms), len(constant)
    _refuse_if_huge(shape[0] * shape[1])
    index, weight, start = np.zeros(shape, int), np.zeros(shape), 0
    for form in forms:
        place = slice(form.slots), slice(start, start + form.size)
        index[place], weight[place] = form.index, form.weight
        start += form.size
    return Form(index, weight, constant)


def _refuse_if_huge(coefficients: int) -> None:
    if coefficients > _MOST_COEFFICIENTS:
        raise NotRecognised(
            f"An expression has {coefficients:,} coefficients. Look for shapes such as (n,) and "
            "(n, 1), which broadcast to n x n"
        )
