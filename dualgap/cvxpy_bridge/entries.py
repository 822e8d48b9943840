"""The vector z that forms refer to: the variables, then what is computed from them.

A matrix product gets entries of its own, so the user's matrix is never multiplied out. The values
of nonlinear atoms have negative numbers, which index z from its end.
"""

import copy
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from dualgap.cvxpy_bridge.forms import Form
from dualgap.problems.support.arrays import Array

LINEAR = ("product", "alias")


@dataclass(frozen=True, eq=False)
class Source:
    """A run of entries, and how they follow from earlier ones.

    `data` is a product's or a quadratic form's matrix, Huber's threshold, or the number of
    consecutive rows that a norm or a softmax reduces to one.
    """

    kind: str
    start: int
    size: int
    arguments: tuple[Form, ...]
    data: Any
    node: Any

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.size)

    def pass_back(self, gradient: Array) -> float:
        """For a linear source, add its gradient to its argument's. Gives the constant term."""
        own = gradient[self.span].copy()
        if self.kind == "product":
            own = (self.data.T @ own.reshape(self.data.shape[0], -1)).ravel()
        self.arguments[0].add_gradient(gradient, own)
        return float(own @ self.arguments[0].constant)

    def value(self, z: Array) -> Any:
        if self.kind == "unknown":
            return np.nan
        u, *others = (argument.at(z) for argument in self.arguments)
        formulas = {
            "alias": lambda: u,
            "product": lambda: (self.data @ u.reshape(self.data.shape[1], -1)).ravel(),
            "maximum": lambda: np.max([u, *others], axis=0),
            "square": lambda: u**2,
            "logistic": lambda: np.logaddexp(0, u),
            "exp": lambda: np.exp(u),
            "entropy": lambda: special.entr(u),
            "huber": lambda: 2 * special.huber(self.data, u),
            "norm": lambda: np.linalg.norm(u.reshape(-1, self.data), axis=1),
            "softmax": lambda: special.logsumexp(u.reshape(-1, self.data), axis=1),
            "quadratic": lambda: u @ (self.data @ u),
        }
        return formulas[self.kind]()  # type: ignore[no-untyped-call]


class Entries:
    def __init__(self, variables: int) -> None:
        self.variables = variables
        self.sources: list[Source] = []  # each refers only to those before it
        self._affine: list[Source] = []
        self._curved: list[Source] = []
        self._top, self._bottom = variables, -1  # −1 is unused, so that no slice ends at 0

    def copy(self) -> "Entries":
        other = copy.copy(self)
        other.sources, other._affine = [*self.sources], [*self._affine]
        other._curved = [*self._curved]
        return other

    def add(self, kind: str, size: int, *arguments: Form, data: Any = None, node: Any) -> Form:
        if kind in LINEAR and not arguments[0].curved:
            start, family = self._top, self._affine
            self._top += size
        else:
            self._bottom -= size
            start, family = self._bottom, self._curved
        family.append(Source(kind, start, size, arguments, data, node))
        self.sources.append(family[-1])
        return Form.of_entries(start, size)

    def zeros(self) -> Array:
        return np.zeros(self._top - self._bottom)

    def source_of(self, entry: int) -> Source:
        if entry >= 0:
            return self._affine[bisect_right(self._affine, entry, key=lambda s: s.start) - 1]
        return self._curved[bisect_right(self._curved, -entry - 1, key=lambda s: -s.start)]

    def by_source(self, index: Array) -> Iterator[tuple[Source, Array]]:
        """The sources of computed entries, each with the positions in `index` that are its own."""
        order = np.argsort(index, kind="stable")
        ordered, done = index[order], 0
        while done < len(order):
            source = self.source_of(int(ordered[done]))
            end = int(np.searchsorted(ordered, source.span.stop))
            yield source, order[done:end]
            done = end

    def values(self, x: Array) -> Array:
        """z, from the variables."""
        z = self.zeros()
        z[: self.variables] = x
        for source in self.sources:
            z[source.span] = source.value(z)
        return z

    def pass_back(self, gradient: Array) -> float:
        """The chain rule, in place: every affine entry ends with its total derivative.

        Gives the linear function's value where the variables are 0.
        """
        sources = reversed(self._affine)
        return sum(s.pass_back(gradient) for s in sources if gradient[s.span].any())

    def needed_by(self, forms: Iterable[Form], used: Array) -> Array:
        """Marks in `used` every entry that these forms, or the entries already marked, depend on."""
        for form in forms:
            used[form.index[form.weight != 0]] = True
        for source in reversed(self.sources):
            if used[source.span].any():
                for form in source.arguments:
                    used[form.index[form.weight != 0]] = True
        return used
