"""Removes slack variables.

A slack is an entry that the objective pushes down and that only inequalities hold up, so at the
optimum it is the largest of its lower bounds.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dualgap.cvxpy_bridge.errors import NotRecognised
from dualgap.cvxpy_bridge.forms import Form, stacked
from dualgap.cvxpy_bridge.terms import Objective, Shares, Slopes, Term, on_single_variables
from dualgap.problems.support.arrays import Array

_MOST_BOUNDS = 4  # two sides of a tube, and 0 both as a constraint and as an attribute


class Rule(NamedTuple):
    """form ≤ 0 or form = 0. A cone has no form."""

    constraint: Any
    form: Form | None
    equality: bool = False


@dataclass
class _Family:
    """Slacks with the same pattern of bounds."""

    index: Array
    rows: list[Array]  # of each bound, among all the rules' rows
    bounds: list[Form]
    shares: Shares


class Slacks:
    """Finds the slacks, and puts their values in the objective in their place."""

    def __init__(self, objective: Objective, rules: list[Rule], needed: list[Form]) -> None:
        self._objective = objective
        self._families: list[_Family] = []
        size = objective.entries.variables
        self.mask = np.zeros(size, dtype=bool)
        self.rules: list[Rule] = []  # those that were used up
        self._coefficient = np.zeros(0)
        forms = {k: r.form for k, r in enumerate(rules) if r.form is not None and not r.equality}
        if not forms:
            return
        own = {t: found for t in objective.terms if (found := _on_own_entries(t, size))}
        prices = {"square": np.zeros(size), "pos": np.zeros(size)}
        for term, (index, price) in own.items():
            np.add.at(prices[term.kind], index, price)
        needed = [*needed, *(term.argument for term in objective.terms if term not in own)]
        needed += [rule.form for rule in rules if rule.form is not None and rule.equality]
        self.mask = self._find(list(forms.values()), needed, prices)
        for form in forms.values() if self.mask.any() else ():
            if not (places := self._places(form)).any(axis=0).all():
                self.mask[form.index[places]] = False  # a constraint goes whole, or not at all
        if not self.mask.any():
            return

        for term, (index, _) in own.items():
            if self.mask[index].any() and not self.mask[index].all():
                raise NotRecognised("This term mixes slack with coefficients", term.node)
        objective.terms = [
            t for t in objective.terms if not (t in own and self.mask[own[t][0]].any())
        ]
        used = [k for k, form in forms.items() if self._places(form).any()]
        self.rules = [rules[k] for k in used]
        self._eliminate(stacked([forms[k] for k in used]), prices)

    def _places(self, form: Form) -> Array:
        """Which coefficients are a slack's."""
        variable = (form.index >= 0) & (form.index < len(self.mask)) & (form.weight != 0)
        return np.asarray(variable & self.mask.take(form.index, mode="clip"))

    def _find(self, forms: list[Form], needed: list[Form], prices: dict[str, Array]) -> Array:
        entries, linear = self._objective.entries, self._objective.linear
        size = entries.variables
        kinds = 1 * (linear[:size] != 0) + (prices["square"] > 0) + (prices["pos"] > 0)
        found = (kinds == 1) & (linear[:size] >= 0)
        if not found.any():
            return np.asarray(found)

        starts = np.cumsum([0, *(form.size for form in forms)])
        numbers = [
            np.tile(np.arange(start, start + form.size), form.slots)
            for form, start in zip(forms, starts, strict=False)
        ]
        weight = np.concatenate([form.weight.ravel() for form in forms])
        live = weight != 0
        index = np.concatenate([form.index.ravel() for form in forms])[live]
        row, weight = np.concatenate(numbers)[live], weight[live]

        used = linear != 0
        used[index] = True
        used[:size] = False
        found &= ~entries.needed_by(needed, used)[:size]
        direct = (index >= 0) & (index < size)
        index, row, weight = index[direct], row[direct], weight[direct]
        bounds = np.bincount(index, minlength=size)
        found &= (bounds > 0) & (bounds <= _MOST_BOUNDS)
        found[index[weight > 0]] = False
        shared = np.bincount(row, found[index], starts[-1]) > 1
        found[index[shared[row]]] = False
        return np.asarray(found)

    def _eliminate(self, rows: Form, prices: dict[str, Array]) -> None:
        places = self._places(rows)
        owner = np.repeat(np.arange(len(self.rules)), [r.constraint.size for r in self.rules])
        if not (covered := places.any(axis=0)).all():
            constraint = self.rules[owner[covered.argmin()]].constraint
            raise NotRecognised("Only some rows of this constraint have a slack", constraint)
        slack = (rows.index * places).sum(axis=0)
        self._coefficient = -(rows.weight * places).sum(axis=0)
        bounds = rows.without(places).times(1 / self._coefficient)

        # Each slack's bounds are put together, with the constant ones last.
        varies = bounds.weight.any(axis=0)
        order = np.argsort(2 * slack + ~varies, kind="stable")
        counts = np.bincount(slack, minlength=len(self.mask))
        first = np.cumsum(counts) - counts
        traits = counts, np.bincount(slack[varies], minlength=len(counts)), *prices.values()
        sizes = _MOST_BOUNDS + 1, _MOST_BOUNDS + 1, 2, 2
        pattern = np.ravel_multi_index((*traits[:2], *(p > 0 for p in traits[2:])), sizes)
        for code in np.flatnonzero(np.bincount(pattern[self.mask])):
            index = np.flatnonzero(self.mask & (pattern == code))
            own = [order[first[index] + k] for k in range(counts[index[0]])]
            pieces = [bounds.take(chosen).merged() for chosen in own]
            node = self.rules[owner[own[0][0]]].constraint
            shares = self._charge(index, pieces, prices, node)
            self._families.append(_Family(index, own, pieces, shares))

    def _charge(
        self, index: Array, pieces: list[Form], prices: dict[str, Array], node: Any
    ) -> Shares:
        objective = self._objective
        linear = objective.linear[index]
        objective.linear[index] = 0
        if not linear.any():  # s², |s| and pos(s) are least at 0, which is then one more bound
            pieces.append(Form.fixed(np.zeros(len(index))))
            price = prices["square"][index] + prices["pos"][index]
            squared = bool(prices["square"][index].any())
            return objective.add_maximum(pieces, price, node, squared)
        if len(pieces) > 1:
            return objective.add_maximum(pieces, linear, node)
        objective.add(pieces[0], linear)
        return lambda slopes: [linear]

    def bound(self, terms: list[Term]) -> bool:
        """Whether any of these terms was written with slack."""
        written = {id(rule.constraint) for rule in self.rules}
        return any(id(term.node) in written for term in terms)

    def fill(self, z: Array) -> None:
        for family in self._families:
            z[family.index] = np.max([bound.at(z) for bound in family.bounds], axis=0)

    def multipliers(self, slopes: Slopes) -> dict[int, Array]:
        """Of the rules that were used up, by the constraint's id."""
        found = np.zeros(len(self._coefficient))
        for family in self._families:
            for rows, share in zip(family.rows, family.shares(slopes), strict=False):
                found[rows] = share
        return by_rule(self.rules, found / self._coefficient)


def by_rule(rules: list[Rule], values: Array) -> dict[int, Array]:
    """Splits a value for each of the rules' rows, by the constraint's id."""
    ends = np.cumsum([rule.constraint.size for rule in rules], dtype=int)
    parts = np.split(values, ends)
    return {rule.constraint.id: part for rule, part in zip(rules, parts, strict=False)}


def _on_own_entries(term: Term, variables: int) -> tuple[Array, Array] | None:
    """The entries and their prices, if the term is a sum of s², of |s| or of pos(s)."""
    single = on_single_variables(term.argument, variables)
    if single is None or term.argument.constant.any():
        return None
    index, factor = single
    if term.kind == "square":
        return index, term.weight * factor**2
    if term.absolute:
        return index, term.weight * np.abs(factor) / 2
    rising = term.kind == "pos" and not np.any(term.tilt) and factor.min() > 0
    return (index, term.weight * factor) if rising else None
