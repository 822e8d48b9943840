"""Maps a solution back to the user's variables and constraints, and checks it there."""

import math
from types import SimpleNamespace
from typing import Any, Literal

import cvxpy as cp
import numpy as np
from cvxpy import settings
from cvxpy.atoms.quad_form import QuadForm
from cvxpy.reductions.solution import Solution as Result

from dualgap.cvxpy_bridge.errors import NotRecognised
from dualgap.cvxpy_bridge.model import Match, Model
from dualgap.problems.support.arrays import Array
from dualgap.solvers.results.solution import Solution

_AGREES = 1e-9  # two evaluations of one objective, against the size of its parts
_SATISFIED = 1e-7  # a constraint's violation, against 1 and the size of its sides


def values_and_multipliers(match: Match, solution: Solution) -> tuple[dict[int, Any], ...]:
    """Of every variable and every constraint, by CVXPY's ids, in its shapes and with its signs."""
    model = match.model
    z, slopes, multipliers = match.recover(solution)
    if model.norm_weight is not None:  # the chain rule through the square root
        norm = math.sqrt(2 * max(match.scale * solution.objective + match.constant, 0.0))
        factor = model.norm_weight / norm if norm else 0.0
        slopes = {term: factor * slope for term, slope in slopes.items()}
        multipliers = {key: factor * value for key, value in multipliers.items()}
    multipliers |= model.slacks.multipliers(slopes)

    size, definitions = model.entries.variables, model.outline.definitions
    if model.slacks.rules:
        z = model.entries.values(z)
        model.slacks.fill(z)
    if definitions:
        z = model.entries.values(z[:size])
        multipliers |= _of_definitions(model, z, model.gradient(slopes, multipliers), multipliers)
    spans = model.reader.spans
    values = {v.id: z[spans[v.id]].reshape(v.shape).copy() for v in model.outline.variables}
    return values, multipliers


def _of_definitions(
    model: Model, z: Array, gradient: Array, multipliers: dict[int, Any]
) -> dict[int, Any]:
    """Each cancels the Lagrangian's derivative in the variable that it defines."""
    for constraint, form, _ in model.exponential_rules:
        assert form is not None
        form.add_gradient(gradient, multipliers.get(constraint.id, np.zeros(form.size)))
    found = {}
    for constraint, variable, _ in model.outline.definitions:
        span = model.reader.spans[variable.id]
        if isinstance(constraint, cp.ExpCone):  # the normal to the cone at (a, 1, eᵃ)
            power, exponent = z[span], model.entries.source_of(span.start).arguments[0].at(z)
            normal = -power, power * (exponent - 1), 1
            parts = [(gradient[span] * part).reshape(variable.shape) for part in normal]
            found[constraint.id] = np.concatenate([part.ravel("F") for part in parts])
        else:
            found[constraint.id] = gradient[span] * (-1 if constraint.args[0] is variable else 1)
    return found


def check(problem: Any, match: Match, solution: Solution, values: dict[int, Any]) -> None:
    """Evaluate the user's own objective and constraints, and hold them to the certificate."""
    proof = solution.certificate
    certified = proof.primal if match.scale > 0 else proof.dual
    parts = proof.scale + abs(match.constant / match.scale)
    ends = [match.value(certified + sign * _AGREES * parts) for sign in (-1, 1)]
    noise = _AGREES * abs(match.model.objective.constant)
    before = [(variable, variable.value) for variable in problem.variables()]
    try:
        for variable, _ in before:
            variable.save_value(values[variable.id])
        value = float(np.sum(problem.objective.value))
        if not min(ends) - noise <= value <= max(ends) + noise:
            reason = (
                f"The certificate is for {match.value(certified):.12g}, not the {value:.12g} of"
            )
            raise NotRecognised(reason, problem.objective.expr)
        for constraint in (*problem.constraints, *match.model.bounds):
            if not _holds(constraint):
                raise NotRecognised("The solution breaks this constraint", constraint)
    finally:
        for variable, old in before:
            variable.save_value(old)


def _holds(constraint: Any) -> bool:
    sides = [arg.value for arg in constraint.args]
    sides = [side.toarray() if hasattr(side, "toarray") else side for side in sides]
    if isinstance(constraint, cp.ExpCone) and np.all(sides[1] > 0):  # `violation` would solve
        sides = [sides[1] * np.exp(sides[0] / sides[1]), sides[2]]
    elif not isinstance(constraint, cp.constraints.Inequality | cp.constraints.Equality):
        size = 1 + max(np.abs(side).max() for side in sides)
        return bool(np.max(np.abs(constraint.violation())) <= _SATISFIED * size)
    left, right = sides
    excess = abs(left - right) if isinstance(constraint, cp.constraints.Equality) else left - right
    return bool(np.all(excess <= _SATISFIED * (1 + np.minimum(abs(left), abs(right)))))


def store(
    problem: Any,
    status: str,
    stats: dict[str, Any],
    values: dict[int, Any] | None = None,
    multipliers: dict[int, Any] | None = None,
) -> None:
    """Fill the problem as a solver's result would. With no values it has no optimum."""
    for variable in problem.variables() if values else ():
        if variable.num_attributes:  # so that it passes CVXPY's own validation
            values[variable.id] = variable.project(values[variable.id])  # type: ignore[index]
    worst = math.inf if isinstance(problem.objective, cp.Minimize) else -math.inf
    value = {settings.INFEASIBLE: worst, settings.UNBOUNDED: -worst}.get(status)
    result = Result(status, value, values or {}, {}, stats)
    chain = SimpleNamespace(
        invert=lambda result, _: result, solver=SimpleNamespace(name=lambda: "DUALGAP")
    )
    problem.unpack_results(result, chain, None)
    for constraint in problem.constraints if values else ():
        _store_multiplier(constraint, (multipliers or {}).get(constraint.id))


def _store_multiplier(constraint: Any, flat: Array | None) -> None:
    """A cone has a part for each argument, end to end and each in Fortran order."""
    duals = constraint.dual_variables
    order: Literal["C", "F"] = "F" if len(duals) > 1 else "C"
    start = 0
    for dual in duals:
        shape = dual.shape
        if not shape and {cp.quad_over_lin, QuadForm} & {*constraint.atoms()}:
            shape = (1,)  # as CVXPY's own solvers leave it
        part = None if flat is None else flat[start : start + dual.size]
        dual.save_value(None if part is None else part.reshape(shape, order=order)[()])
        start += dual.size
