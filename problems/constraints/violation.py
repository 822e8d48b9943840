"""How far a model is from meeting the constraints as the caller wrote them, entry by entry.

Each expression is evaluated together with the size of its terms, as in a running error analysis
(Higham, Accuracy and Stability of Numerical Algorithms, §3.3). A violation is a share of that size.
"""

import math
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.constraints import Equality, Inequality, NonNeg, NonPos, Zero

from dualgap.problems.constraints.canonical import ConicForm
from dualgap.problems.points import FEASIBLE
from dualgap.problems.support.arrays import Array

_SECANT = 1e-6  # the relative move over which a nonlinear atom's sensitivity is measured
_RELAXATIONS = (0.0, *np.logspace(-16, 0, 65))  # the violations that a cone is tried at
# A floor keeps w ≥ 0 from demanding exact zeros. Against a limit that is not zero, it may enlarge
# an entry's size only this many times, or tiny columns would excuse a real violation.
_MOST_FLOOR = 10
ELEMENTWISE = (Inequality, Equality, NonNeg, NonPos, Zero)


class Sized(NamedTuple):
    value: Any
    size: Any


class Evaluator:
    """Evaluates expressions at x, leaving the values that CVXPY's variables hold alone."""

    def __init__(self, form: ConicForm, x: Array, *, floored: bool = True) -> None:
        floors = form.values(form.floor)
        floors[getattr(form.b, "id", -1)] = np.ones(())
        self._variables = {
            key: Sized(value, np.abs(value) + (np.abs(floors[key]) if floored else 0))
            for key, value in form.values(x).items()
        }

    def __call__(self, node: Any) -> Sized:
        if isinstance(node, cp.Variable):
            return self._variables[node.id]
        if not node.variables():
            return Sized(node.value, abs(node.value))
        parts = [self(arg) for arg in node.args]
        value = _numeric(node, [part.value for part in parts])
        if isinstance(node, AffAtom):
            return Sized(value, abs(_numeric(node, [part.size for part in parts])))

        def moved(upwards: bool) -> Array:
            arguments = []
            for arg, (at, size) in zip(node.args, parts, strict=True):
                if arg.variables():
                    at = at + _SECANT * size * (1 if upwards else np.where(at < 0, -1, 1))
                arguments.append(at)
            return _numeric(node, arguments)

        if np.isnan(value).any():  # outside the domain, which is judged as a constraint itself
            value = np.where(np.isnan(value), moved(upwards=True), value)
        change = np.nan_to_num(np.abs(moved(upwards=False) - value), nan=0, posinf=0)
        return Sized(value, np.abs(value) + change / _SECANT)

    def excess(self, constraint: Any) -> Array:
        """Each entry's violation over its size. It is negative where there is slack."""
        if not isinstance(constraint, ELEMENTWISE):
            return np.array(_cone_excess(constraint, [self(arg) for arg in constraint.args]))
        value, size = (as_dense(part) for part in self(constraint.expr))
        if isinstance(constraint, Equality | Zero):
            value = np.abs(value)
        elif isinstance(constraint, NonNeg):
            value = -value
        return np.where(np.isinf(value), value, value / (size + 1e-300))


def violation(form: ConicForm, x: Array) -> float:
    """The worst violation in any entry, as a share of the size of that entry's terms."""
    if not np.isfinite(x).all():
        return math.inf
    region = form.set
    if region.polyhedral and not form.auxiliaries:
        excess = region.A @ x - region.h
        excess[: region.dims.zero] = np.abs(excess[: region.dims.zero])
        sizes, bare = form.row_sizes(x), region.magnitudes @ np.abs(x) + np.abs(region.h)
        sizes = np.where(region.h != 0, np.minimum(sizes, _MOST_FLOOR * bare), sizes)
        return float(np.max(excess / sizes, initial=0))
    floored, bare = Evaluator(form, x), Evaluator(form, x, floored=False)
    shares = [np.zeros(1)]
    with np.errstate(all="ignore"):
        for name, constraint in form.named.items():
            excess = floored.excess(constraint).ravel()
            shares += [excess, *(floored.excess(rule).ravel() for rule in form.domains[name])]
            doubtful = 0 < excess.max() <= FEASIBLE
            if doubtful and isinstance(constraint, Inequality | Equality):
                for side in constraint.args:
                    if not side.variables():
                        budget = as_dense(side.value) != 0
                        share = bare.excess(constraint) / _MOST_FLOOR
                        shares.append(np.where(budget, share, 0).ravel())
    worst = float(np.concatenate(shares).max())
    return math.inf if math.isnan(worst) else worst


def as_dense(value: Any) -> Array:
    return np.asarray(value.toarray() if sp.issparse(value) else value)


def _numeric(atom: Any, arguments: list[Any]) -> Array:
    value = as_dense(atom.numeric([a if sp.issparse(a) else np.asarray(a) for a in arguments]))
    return value.reshape(atom.shape) if value.size == atom.size else value


def _cone_excess(cone: Any, parts: list[Sized]) -> float:
    """The least share of their sizes by which the arguments must move to enter the cone."""
    parts = [Sized(as_dense(value), as_dense(size)) for value, size in parts]
    if isinstance(cone, cp.PSD):
        value, size = parts[0]
        root = np.sqrt(np.diagonal(size, axis1=-2, axis2=-1)) + 1e-100
        matrix = value / root[..., None] / root[..., None, :]
        return float(-np.linalg.eigvalsh(matrix + np.swapaxes(matrix, -1, -2)).min() / 2)
    return next((float(share) for share in _RELAXATIONS if _inside(cone, parts, share)), math.inf)


def _inside(cone: Any, parts: list[Sized], share: float) -> bool:
    raised = [value + share * size for value, size in parts]
    shrunk = np.maximum(np.abs(parts[-1].value) - share * parts[-1].size, 0)
    if isinstance(cone, cp.ExpCone):  # y exp(x/y) ≤ z
        x, y, z = parts[0].value - share * parts[0].size, raised[1], raised[2]
        return bool(np.all((y >= 0) & (z >= 0) & (x <= np.where(y > 0, y * np.log(z / y), 0))))
    if any((base < 0).any() for base in raised[:-1]):
        return False
    if isinstance(cone, cp.PowCone3D):
        limit = raised[0] ** cone.alpha.value * raised[1] ** (1 - cone.alpha.value)
    elif isinstance(cone, cp.PowConeND):
        limit = np.prod(raised[0] ** cone.alpha.value, axis=cone.axis)
    else:
        limit = raised[0] if isinstance(cone, cp.SOC) else np.sqrt(2 * raised[0] * raised[1])
        shrunk = np.linalg.norm(np.atleast_1d(shrunk), axis=cone.axis)
    return bool(np.all(np.ravel(shrunk) <= np.ravel(limit)))
