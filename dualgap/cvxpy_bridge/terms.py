"""The objective as a constant, a linear term, and convex functions of affine arguments."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dualgap.cvxpy_bridge.entries import LINEAR, Entries, Source
from dualgap.cvxpy_bridge.errors import NotRecognised, shown
from dualgap.cvxpy_bridge.forms import Form, stacked
from dualgap.problems.support.arrays import Array

_NOT_A_LOSS = "This is not a known loss or penalty of an affine argument"


@dataclass(frozen=True, eq=False)
class Term:
    """Σ weight·φ(u) − tilt·u over the rows u of `argument`.

    `kind` names φ as in `Source`, or is "pos" or "pos²". "entropy" stands for u log u.
    """

    kind: str
    argument: Form
    weight: Array
    node: Any = field(repr=False)
    data: Any = None
    tilt: Array | float = 0.0

    @property
    def absolute(self) -> bool:
        """Whether it is Σ ½·weight·|u|."""
        return self.kind == "pos" and np.array_equal(self.tilt, self.weight / 2)


Slopes = dict[Term, Array]  # weight·φ′(u) at the solution
Shares = Callable[[Slopes], list[Array]]  # the multiplier of each piece of a maximum


class Objective:
    def __init__(self, entries: Entries) -> None:
        self.entries = entries
        self.terms: list[Term] = []
        self.linear = entries.zeros()
        self.constant = 0.0

    def add(self, form: Form, weight: Array) -> None:
        """Add Σ weight·form."""
        self._add_linear(form, weight)
        if not form.curved:
            return
        for source in reversed(self.entries.sources):
            if source.start < 0 and self.linear[source.span].any():
                self._add_source(source, self.linear[source.span].copy())
                self.linear[source.span] = 0

    def _add_linear(self, form: Form, weight: Array) -> None:
        form.add_gradient(self.linear, weight)
        self.constant += float(weight @ form.constant)

    def _add_source(self, source: Source, weight: Array) -> None:
        kind, u, node = source.kind, source.arguments[0], source.node
        if kind in LINEAR:
            self.constant += source.pass_back(self.linear)
            return
        if kind == "entropy":
            weight = -weight
        if kind in ("unknown", "exp"):
            raise NotRecognised(_NOT_A_LOSS, node)
        if not weight.min() >= 0:
            raise NotRecognised("This term has the wrong sign for a convex problem", node)
        if kind == "maximum":
            self.add_maximum(list(source.arguments), weight, node)
        elif kind == "square" and u.curved:
            self._add_square_of_atom(u, weight, node)
        else:
            self._term(kind, u, weight, node, source.data)

    def _term(self, kind: str, u: Form, weight: Array, node: Any, *more: Any) -> Term:
        if u.curved:
            raise NotRecognised(_NOT_A_LOSS, node)
        self.terms.append(Term(kind, u, weight, node, *more))
        return self.terms[-1]

    def _add_square_of_atom(self, u: Form, weight: Array, node: Any) -> None:
        u = u.merged()
        if u.slots != 1 or u.constant.any() or u.index.max() >= 0:
            raise NotRecognised(_NOT_A_LOSS, node)
        weight = weight * u.weight[0] ** 2
        for source, rows in self.entries.by_source(u.index[0]):
            own = u.index[0, rows] - source.start
            if source.kind == "norm":
                members = (own[:, None] * source.data + np.arange(source.data)).ravel()
                repeated = np.repeat(weight[rows], source.data)
                self._term("square", source.arguments[0].take(members), repeated, node)
            elif source.kind == "maximum":
                pieces = [argument.take(own) for argument in source.arguments]
                self.add_maximum(pieces, weight[rows], node, squared=True)
            else:
                raise NotRecognised(_NOT_A_LOSS, node)

    def _affine_pieces(self, form: Form, node: Any) -> list[Form]:
        """Affine forms whose maximum is this one."""
        if not form.curved:
            return [form]
        form = form.merged()
        slots = np.flatnonzero((form.index < 0).any(axis=1))
        if len(slots) != 1:
            raise NotRecognised(_NOT_A_LOSS, node)
        index, factor = form.index[slots[0]], form.weight[slots[0]]
        source = self.entries.source_of(int(index.min()))
        if source.kind != "maximum" or index.max() >= source.span.stop or factor.min() < 0:
            raise NotRecognised(_NOT_A_LOSS, node)
        rest = form.without(form.index < 0)
        return [
            rest + piece.times(factor)
            for argument in source.arguments
            for piece in self._affine_pieces(argument.take(index - source.start), node)
        ]

    def add_maximum(
        self, forms: list[Form], weight: Array, node: Any, squared: bool = False
    ) -> Shares:
        """Add Σ weight·max(forms), or its square."""
        pieces = [(k, p) for k, form in enumerate(forms) for p in self._affine_pieces(form, node)]
        varying = [(k, piece) for k, piece in pieces if piece.weight.any()]
        levels = np.full((len(forms), len(weight)), -np.inf)
        for k, piece in pieces:
            if not piece.weight.any():
                levels[k] = np.maximum(levels[k], piece.constant)
        floor = levels.max(axis=0)
        terms = self._add_pieces([piece for _, piece in varying], floor, weight, node, squared)

        def shares(slopes: Slopes) -> list[Array]:
            found = np.zeros_like(levels)
            for (k, _), term in zip(varying, terms, strict=False):
                found[k] += slopes[term]
            if not squared:  # the multipliers add up to the weight
                last = varying[-1][0] if len(terms) < len(varying) else levels.argmax(axis=0)
                found[last, np.arange(len(weight))] += weight - found.sum(axis=0)
            return list(np.maximum(found, 0))

        return shares

    def _add_pieces(
        self, pieces: list[Form], floor: Array, weight: Array, node: Any, squared: bool
    ) -> list[Term]:
        """A term for each piece. Where the floor is never reached, the last piece has none."""
        if len(pieces) > 2:
            raise NotRecognised(_NOT_A_LOSS, node)
        if len(pieces) == 2:
            p, q = pieces
            both = (p + q).merged()
            crossing = both.constant / 2
            if not squared and not both.slots and (floor <= crossing).all():
                self.constant += float(weight @ crossing)
                return [self._term("pos", (p - q).merged(), weight, node, None, weight / 2)]
            if not squared and (floor == -np.inf).all():
                self._add_linear(q, weight)
                return [self._term("pos", (p - q).merged(), weight, node)]
            if both.slots or (floor < crossing).any():  # then both could be above the floor
                raise NotRecognised(_NOT_A_LOSS, node)
        if not np.isfinite(floor).all() or (squared and floor.any()):
            raise NotRecognised(_NOT_A_LOSS, node)
        self.constant += float(weight @ floor)
        kind = "pos²" if squared else "pos"
        return [self._term(kind, piece.plus(-floor), weight, node) for piece in pieces]


def on_single_variables(form: Form, variables: int) -> tuple[Array, Array] | None:
    """(j, a) if each row is a·x[j] plus a constant. A row with no variable has a = 0."""
    live = form.weight != 0
    if not form.slots or live.sum(axis=0).max() > 1:
        return None
    index = (form.index * live).sum(axis=0)
    if index.min() < 0 or index.max() >= variables:
        return None
    return index, form.weight.sum(axis=0)


def joined(terms: list[Term]) -> Term:
    """One term with the rows of all, which must be of one kind."""
    first = max(terms, key=lambda term: len(term.weight))
    for term in terms:
        alike = term.kind == first.kind != "quadratic" and term.data == first.data
        if not alike and term is not first:
            raise NotRecognised(
                f"Beside {shown(first.node)}, this is not a known penalty", term.node
            )
    rows = stacked([term.argument for term in terms])
    weight = np.concatenate([term.weight for term in terms])
    tilt = np.concatenate([term.tilt + np.zeros(len(term.weight)) for term in terms])
    return Term(first.kind, rows, weight, first.node, first.data, tilt)


def split(terms: list[Term], slope: Array) -> Slopes:
    """The slopes of the terms that were joined."""
    ends = np.cumsum([term.argument.size for term in terms], dtype=int)
    return dict(zip(terms, np.split(slope, ends), strict=False))
