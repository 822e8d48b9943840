"""A CVXPY problem in normal form: terms and rules, with its auxiliary variables removed.

Those are slacks, variables that an equation defines, and the variables of exponential cones.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from dualgap.cvxpy_bridge.errors import NotRecognised
from dualgap.cvxpy_bridge.reader import Reader
from dualgap.cvxpy_bridge.slacks import Rule, Slacks
from dualgap.cvxpy_bridge.terms import Objective, Slopes, Term
from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import Array
from dualgap.solvers.results.solution import Solution

_SIGNS = {  # the factor that makes a constraint's expression ≤ 0 or = 0
    cp.constraints.Inequality: 1.0,
    cp.constraints.Equality: 1.0,
    cp.NonPos: 1.0,
    cp.Zero: 1.0,
    cp.NonNeg: -1.0,
}


class Definition(NamedTuple):
    """variable = expression, or for a cone variable ≥ exp(expression)."""

    constraint: Any
    variable: Any
    expression: Any


class Outline:
    """All that does not depend on the Parameters, which is kept from one solve to the next."""

    def __init__(self, problem: Any) -> None:
        self.variables = problem.variables()
        self.sense = -1.0 if isinstance(problem.objective, cp.Maximize) else 1.0
        self.objective = problem.objective.expr
        self.definitions: list[Definition] = []
        self.constraints = []
        defined: set[int] = set()
        taken: set[int] = set()  # defining one of these could make a cycle
        for constraint in {c.id: c for c in problem.constraints}.values():
            found = _definition(constraint)
            inputs = {variable.id for variable in found.expression.variables()} if found else set()
            if found and found.variable.id not in taken and found.variable.id not in inputs:
                self.definitions.append(found)
                defined.add(found.variable.id)
                taken |= inputs | {found.variable.id}
            else:
                self.constraints.append(constraint)
        self.unknowns = [variable for variable in self.variables if variable.id not in defined]
        if not self.unknowns:
            raise NotRecognised("The problem has no variables")
        self.reader = Reader(self.unknowns)
        self.reader.read_ahead(self.objective)
        for constraint in problem.constraints:
            for side in constraint.args:
                self.reader.read_ahead(side)


class Model:
    """Minimise `objective` subject to `rules`, at the Parameters' present values."""

    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.reader = reader = outline.reader.copy()
        self.entries = entries = reader.entries
        needed = []
        for constraint, variable, expression in outline.definitions:
            form = reader.form(expression)
            kind = "exp" if isinstance(constraint, cp.ExpCone) else "alias"
            if form.curved:
                raise NotRecognised("This constraint is not affine", constraint)
            reader.define(variable, entries.add(kind, form.size, form, node=constraint))
            if kind == "alias":
                needed.append(form)

        self.bounds = [bound for variable in outline.variables for bound in _bounds(variable)]
        goal = reader.form(outline.objective)
        rules = [self._rule(constraint) for constraint in (*outline.constraints, *self.bounds)]
        needed += [reader.form(a) for r in rules if r.form is None for a in r.constraint.args]
        self.exponential_rules: list[Rule] = []  # as they were written
        rules = [self._without_exponentials(rule) for rule in rules]

        self.objective = Objective(entries)
        self.objective.add(goal, np.array([outline.sense]))
        self.slacks = Slacks(self.objective, rules, needed)
        used = {rule.constraint.id for rule in self.slacks.rules}
        self.rules = [rule for rule in rules if rule.constraint.id not in used]
        self.norm_weight = self._square_lone_norm()

    def _rule(self, constraint: Any) -> Rule:
        if type(constraint) not in _SIGNS:
            return Rule(constraint, None)
        form = self.reader.form(constraint.expr).times(_SIGNS[type(constraint)])
        return Rule(constraint, form, isinstance(constraint, cp.constraints.Equality | cp.Zero))

    def _without_exponentials(self, rule: Rule) -> Rule:
        """eᵃ + eᵇ ≤ 1 is b + logistic(a − b) ≤ 0, and has the same multiplier."""
        form = rule.form
        if form is None or rule.equality or form.slots != 2 or form.index.max() >= 0:
            return rule
        if (form.weight != 1).any() or (form.constant != -1).any():
            return rule
        exponents = []
        for index in form.index:
            source = self.entries.source_of(int(index.min()))
            if source.kind != "exp" or index.max() >= source.span.stop:
                return rule
            exponents.append(source.arguments[0].take(index - source.start))
        b, a = sorted(exponents, key=lambda exponent: exponent.slots)
        loss = self.entries.add("logistic", a.size, (a - b).merged(), node=rule.constraint)
        self.exponential_rules.append(rule)
        return rule._replace(form=b + loss)

    def _square_lone_norm(self) -> float | None:
        """λ‖u‖ has the minimiser of ½‖u‖², which is a QP. Gives λ if that is the objective."""
        objective = self.objective
        if len(objective.terms) != 1 or objective.linear.any():
            return None
        (term,) = objective.terms
        if term.kind != "norm" or len(term.weight) != 1:
            return None
        half = np.full(term.argument.size, 0.5)
        objective.terms = [Term("square", term.argument, half, term.node)]
        return float(term.weight[0])

    def gradient(self, slopes: Slopes, multipliers: dict[int, Any]) -> Array:
        """Of the Lagrangian in every affine entry, from the terms and affine rules that are given."""
        gradient = self.objective.linear.copy()
        for term, slope in slopes.items():
            term.argument.add_gradient(gradient, slope - term.tilt)
        for constraint, form, _ in self.rules:
            if form is not None and not form.curved and constraint.id in multipliers:
                form.add_gradient(gradient, multipliers[constraint.id])
        self.entries.pass_back(gradient)
        return gradient

    def variable_at(self, entry: int) -> Any:
        spans = self.reader.spans
        return next(v for v in self.outline.unknowns if entry < spans[v.id].stop)


class Recovered(NamedTuple):
    x: Array  # the variables, with any value for the slacks
    slopes: Slopes
    multipliers: dict[int, Any]  # of the model's rules, flat, by the constraint's id


@dataclass(frozen=True)
class Match:
    """The model's terms add up to scale·(the problem's objective) + constant.

    The scale is negative where the model is the problem's dual.
    """

    model: Model
    problem: Problem
    scale: float
    constant: float
    recover: Callable[[Solution], Recovered]

    def value(self, objective: float) -> float:
        """The user's objective that goes with one of the problem's."""
        value, model = self.scale * objective + self.constant, self.model
        if model.norm_weight is not None:
            value = model.norm_weight * math.sqrt(2 * max(value, 0.0))
        return model.outline.sense * (value + model.objective.constant)


def _definition(constraint: Any) -> Definition | None:
    if isinstance(constraint, cp.ExpCone):
        exponent, one, variable = constraint.args
        plain = isinstance(one, cp.Constant) and np.all(one.value == 1)
        if plain and isinstance(variable, cp.Variable) and exponent.shape == variable.shape:
            return Definition(constraint, variable, exponent)
    if isinstance(constraint, cp.constraints.Equality):
        for variable, expression in (constraint.args, constraint.args[::-1]):
            if isinstance(variable, cp.Variable) and variable.shape == expression.shape:
                data = *expression.constants(), *expression.parameters()
                if expression.variables() and any(leaf.ndim == 2 for leaf in data):
                    return Definition(constraint, variable, expression)
    return None


def _bounds(variable: Any) -> list[Any]:
    """A variable's attributes, as constraints."""
    bounds = []
    for name, setting in variable.attributes.items():
        if setting is None or setting is False:
            continue
        if name in ("nonneg", "pos"):
            bounds.append(variable >= 0)
        elif name in ("nonpos", "neg"):
            bounds.append(variable <= 0)
        elif name == "bounds":
            for sign, side in zip((-1, 1), variable.bounds, strict=True):
                limit = side.value if isinstance(side, cp.Expression) else side
                if limit is None:
                    raise NotRecognised("A bound of this variable has no value", variable)
                limit = np.broadcast_to(limit, variable.shape)
                if (held := limit != sign * np.inf).any():
                    gap = variable - limit if held.all() else variable[held] - limit[held]
                    bounds.append(gap <= 0 if sign > 0 else gap >= 0)
        else:
            raise NotRecognised(f"This variable is declared {name}", variable)
    return bounds
