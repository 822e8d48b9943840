"""Adds up the terms on single variables, and names the penalty that they make."""

from typing import Any

import numpy as np

from dualgap.cvxpy_bridge.errors import NotRecognised
from dualgap.cvxpy_bridge.model import Model
from dualgap.cvxpy_bridge.terms import Slopes, Term, on_single_variables
from dualgap.problems.penalties.base import Penalty
from dualgap.problems.penalties.groups import GroupLasso
from dualgap.problems.penalties.lasso import L1, ElasticNet
from dualgap.problems.penalties.norm import Norm
from dualgap.problems.penalties.ridge import L2
from dualgap.problems.support.arrays import Array

ROUNDING = 1e-13  # numbers this close, relatively, are one number computed in two ways


def uniform(values: Array) -> bool:
    return bool(np.ptp(values) <= ROUNDING * np.abs(values).max())


class Penalties:
    """Σ ½·ridge·v² + lasso·|v| + Σ radius·‖v over a group‖ + constant, where v = x − centre.

    The terms that are not part of it are left in `others`.
    """

    def __init__(self, model: Model) -> None:
        self._size = size = model.entries.variables
        self.ridge, self.lasso, self.radius, self.centre = np.zeros((4, size))
        self.group = np.full(size, -1)  # named by its first variable
        self.constant = 0.0
        self.others: list[Term] = []
        self._members: dict[Term, tuple[Array, Array]] = {}
        self._node: Any = None
        for term in model.objective.terms:
            single = on_single_variables(term.argument, size)
            if single is not None and self._add(term, *single):
                self._members[term], self._node = single, term.node
            else:
                self.others.append(term)

    @property
    def free(self) -> Array:
        return np.asarray((self.ridge == 0) & (self.lasso == 0) & (self.radius == 0))

    @property
    def corners(self) -> list[Term]:
        """The L1 terms."""
        return [term for term in self._members if term.kind == "pos"]

    def _add(self, term: Term, index: Array, factor: Array) -> bool:
        if not (term.absolute or term.kind in ("square", "norm")):
            return False
        constant, live = term.argument.constant, factor != 0
        weight = np.repeat(term.weight, term.data) if term.kind == "norm" else term.weight
        if constant[~live].any():
            return False
        live &= weight > 0
        members = np.arange(len(index))[live]
        index, factor, weight = index[live], factor[live], weight[live]
        centre = -constant[live] / factor
        known = np.where(self.free, np.nan, self.centre)
        known[index] = np.where(np.isnan(known[index]), centre, known[index])
        if (np.abs(known[index] - centre) > ROUNDING * np.abs(centre)).any():
            return False
        self.centre[index] = known[index]
        if term.kind == "square":
            np.add.at(self.ridge, index, 2 * weight * factor**2)
        elif term.absolute:
            np.add.at(self.lasso, index, weight * np.abs(factor) / 2)
        else:
            self._add_groups(term, members // term.data, index, weight * np.abs(factor))
        return True

    def _add_groups(self, term: Term, group: Array, index: Array, radius: Array) -> None:
        first = np.searchsorted(group, group)
        if len(np.unique(index)) < len(index) or (self.group[index] >= 0).any():
            raise NotRecognised("This norm overlaps another", term.node)
        if (radius != radius[first]).any():
            raise NotRecognised("This norm weighs its entries unequally", term.node)
        self.group[index], self.radius[index] = index[first], radius

    def absorb(self, linear: Array) -> bool:
        """Complete the square with a linear term, if there is a pure ridge under all of it."""
        on = linear != 0
        if not self.ridge[on].all() or self.lasso[on].any() or self.radius[on].any():
            return False
        step = linear[on] / self.ridge[on]
        self.constant += float(linear[on] @ (self.centre[on] - step / 2))
        self.centre[on] -= step
        return True

    def named(self, columns: Array, unit: float) -> tuple[Penalty | None, float]:
        """The penalty on w = unit·v[columns], and the factor that it has in the model.

        `columns` has a row for each class.
        """
        parts = self.ridge[columns] / unit**2, self.lasso[columns], self.radius[columns]
        group = self.group[columns]
        if any((part != part[0]).any() for part in (*parts, group)):
            raise NotRecognised("This penalty treats the classes differently", self._node)
        ridge, lasso, radius = parts[0][0], parts[1][0] / unit, parts[2][0] / unit
        weights = ridge + lasso + radius
        scale = float(weights.max())
        if not scale:
            return None, 0.0
        if radius.any():
            if ridge.any() or (lasso * radius).any() or (lasso.any() and len(columns) > 1):
                raise NotRecognised("A norm shares its variables with this penalty", self._node)
            if radius.all() and not np.ptp(group):
                return Norm(), scale
            labels = np.where(radius > 0, group[0], columns[0])
            _, first, labels = np.unique(labels, return_index=True, return_inverse=True)
            return GroupLasso(labels, weights[first] / scale), scale
        relative = None if uniform(weights) else weights / scale
        if not lasso.any():
            return L2(relative), scale
        if not ridge.any():
            return L1(relative), scale
        ratios = lasso[weights > 0] / weights[weights > 0]
        if not uniform(ratios):
            reason = "The L1 and ridge penalties are not in one ratio on every variable"
            raise NotRecognised(reason, self._node)
        return ElasticNet(float(ratios[0]), relative), scale

    def corner_slopes(self, x: Array, gradient: Array) -> Slopes:
        """The slopes of the L1 terms: those that cancel the gradient of everything else."""
        rest = gradient[: self._size] + self.ridge * (x - self.centre)
        sign = np.clip(-rest / np.where(self.lasso > 0, self.lasso, np.inf), -1, 1)
        return {
            term: term.weight / 2 * (1 + sign[index] * np.sign(factor))
            for term, (index, factor) in self._members.items()
            if term.kind == "pos"
        }
