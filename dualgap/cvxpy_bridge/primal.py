"""Matches a model to a loss of an affine score, a penalty, and side constraints."""

from dataclasses import replace
from typing import Any

import numpy as np

from dualgap.cvxpy_bridge import labels, losses, side
from dualgap.cvxpy_bridge.design import widened
from dualgap.cvxpy_bridge.errors import NotRecognised
from dualgap.cvxpy_bridge.forms import stacked
from dualgap.cvxpy_bridge.formulations import formulated
from dualgap.cvxpy_bridge.model import Match, Model, Recovered
from dualgap.cvxpy_bridge.penalties import Penalties
from dualgap.cvxpy_bridge.slacks import Rule, by_rule
from dualgap.cvxpy_bridge.softmax import match_softmax
from dualgap.cvxpy_bridge.terms import Term, joined, on_single_variables, split
from dualgap.problems.losses.logistic import LogLoss
from dualgap.problems.losses.regression import Squared
from dualgap.problems.penalties.groups import GroupLasso
from dualgap.problems.penalties.norm import Norm
from dualgap.solvers.results.solution import Solution


def match_primal(model: Model) -> Match:
    penalties = Penalties(model)
    terms, margins = penalties.others, []
    if terms:
        term = joined(terms)
        if term.kind == "softmax":
            return match_softmax(model, term, penalties)
    else:
        margins = _margin_rules(model)
        rows = stacked([rule.form for rule in margins if rule.form is not None])
        term = Term("hard", rows, np.ones(rows.size), margins[0].constraint)
    fit, constant = losses.one_class(term, model.objective.linear, model.entries, penalties), 0.0
    if fit is None:
        term, constant = _with_linear_term(model, term, penalties)
        fit = losses.fit(term, model.entries, penalties)
    design = widened(fit.design, ~model.slacks.mask)
    penalty, scale = penalties.named(design.columns[None], fit.unit)
    if margins and penalty is None:
        raise NotRecognised("There is neither a loss nor a penalty", model.outline.objective)

    options: dict[str, Any] = {"fit_intercept": design.intercept is not None}
    hard = {rule.constraint.id for rule in margins}
    if rules := [rule for rule in model.rules if rule.constraint.id not in hard]:
        options["constraints"] = side.restated(model, rules, design, penalties.centre, fit.unit)
    if isinstance(penalty, Norm) and isinstance(fit.loss, LogLoss | Squared) and not rules:
        # As one group it has a proximal Newton method, which is faster than a search for ‖w‖.
        penalty = GroupLasso(np.zeros(len(design.columns), int), [1.0])
    nonlinear = [rule for rule in rules if rule.form is None or rule.form.curved]
    if nonlinear and model.slacks.bound(penalties.corners):
        reason = "An L1 penalty written with slack needs affine side constraints, unlike"
        raise NotRecognised(reason, nonlinear[0].constraint)
    problem, scale = formulated(
        design.X, fit.y, fit.loss, fit.cost, penalty, scale, fit.offset, **options
    )

    def recover(solution: Solution) -> Recovered:
        assert solution.coef is not None
        assert solution.alpha is not None
        x = penalties.centre.copy()
        x[design.columns] += solution.coef / fit.unit
        if design.intercept is not None:
            x[design.intercept] += solution.intercept / (fit.unit * design.factor)
        slope = fit.slopes(-scale * problem.signed(solution.alpha))
        prices = (solution.prices or {}).items()
        multipliers = {key: scale * np.ravel(price) for key, price in prices}
        multipliers |= by_rule(margins, slope)
        slopes = split(terms, slope)
        if model.slacks.bound(penalties.corners):
            slopes |= penalties.corner_slopes(x, model.gradient(slopes, multipliers))
        return Recovered(x, slopes, multipliers)

    return Match(model, problem, scale, constant + penalties.constant, recover)


def _margin_rules(model: Model) -> list[Rule]:
    """With no loss, the inequalities that x = 0 breaks in every row are a hard margin."""
    found = [
        rule
        for rule in model.rules
        if rule.form is not None
        and not (rule.equality or rule.form.curved)
        and rule.form.constant.min() > 0
        and on_single_variables(rule.form, model.entries.variables) is None
    ]
    if not found:
        raise NotRecognised("There is no loss, and no margin constraint", model.outline.objective)
    return found


def _with_linear_term(model: Model, term: Term, penalties: Penalties) -> tuple[Term, float]:
    """Moves the linear term into the loss's labels or the ridge's centre, leaving a constant."""
    entries, linear, rows = model.entries, model.objective.linear, term.argument
    if not linear.any():
        return term, 0.0
    extra, rest = np.zeros(rows.size), linear.copy()
    if term.kind in ("logistic", "pos"):
        read, left = labels.read_tilt(rows, linear, entries)
        if labels.snapped(term.tilt + read, term.weight) is not None:
            extra, rest = read, left
    entries.pass_back(rest)
    rest = rest[: entries.variables]
    if rest.any() and term.kind == "logistic":
        whole = linear.copy()
        entries.pass_back(whole)
        found = labels.matching_tilt(rows, term.weight, whole[: entries.variables], entries)
        if found is not None:
            extra, rest = found, 0 * rest
    if rest.any() and not penalties.absorb(rest):
        variable = model.variable_at(int(np.flatnonzero(rest)[-1]))
        uses = [rule.constraint for rule in model.rules if _holds(rule.constraint, variable)]
        if uses:
            reason = f"{variable.name()} has a linear cost, but is not a plain slack in"
            raise NotRecognised(reason, *uses[-3:])
        reason = f"The linear term in {variable.name()} is not part of the loss"
        raise NotRecognised(reason, model.outline.objective)

    # What is left is constant or went to the ridge, so its value at x = 0 is all that is missing.
    left = linear.copy()
    rows.add_gradient(left, extra)
    constant = float(extra @ rows.constant)
    if any(s.start > 0 and s.arguments[0].constant.any() for s in entries.sources):
        constant += entries.pass_back(left)
    return replace(term, tilt=labels.snapped(term.tilt + extra, term.weight)), constant  # type: ignore[arg-type]


def _holds(constraint: Any, variable: Any) -> bool:
    return any(other.id == variable.id for other in constraint.variables())
