"""Which constraints bind at a solution, their prices, and the moves that they leave free."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.constraints import Equality, Zero

from dualgap.problems.constraints.canonical import ConicForm
from dualgap.problems.constraints.cones import ConicSet
from dualgap.problems.constraints.subproblem import clarabel_solve
from dualgap.problems.constraints.violation import ELEMENTWISE, Evaluator
from dualgap.problems.support.arrays import Array

_TIGHT = 1e-6  # a slack, or a norm, below this share of its terms counts as zero


def binding_rows(form: ConicForm, x: Array, z: Array, objective: float) -> Array:
    """Which conic rows bind. Of a price and its slack, one vanishes, so compare their shares."""
    sizes, slack = form.row_sizes(x), form.set.h - form.set.A @ x
    worth = np.abs(z) * sizes / max(objective, 1e-300)
    binds: Array = worth > np.maximum(1e-9, np.abs(slack) / sizes / 100)
    for cone in form.set.curved:
        binds[cone.rows] = worth[cone.rows].max() > 1e-7
    return binds


def report(form: ConicForm, x: Array, z: Array, objective: float) -> dict[str, Any]:
    """Each constraint's price, by name, and the names of those that bind."""
    z = z * binding_rows(form, x, z, objective)
    if form.auxiliaries and z.any():
        z = _least(form, x, z)
        z = z * binding_rows(form, x, z, objective)
    prices = form.multipliers(_shared(form.set, z))
    evaluate = Evaluator(form, x)
    with np.errstate(all="ignore"):
        binding = tuple(
            name
            for name, price in prices.items()
            if np.any(price)
            or any(_at_edge(evaluate, rule) for rule in form.domains[name] if z.any())
        )
    return {"prices": prices, "binding": binding}


def _at_edge(evaluate: Evaluator, domain: Any) -> bool:
    return not isinstance(domain, Equality) and bool(evaluate.excess(domain).max() > -_TIGHT)


def _least(form: ConicForm, x: Array, z: Array) -> Array:
    """The least multipliers with the same Aᵀz.

    A constraint with no interior, such as |g| ≤ 0, has a ray of them. The rate at which relaxing
    it pays is the least (Rockafellar, Convex Analysis, Theorem 29.1).
    """
    import clarabel

    region = form.set
    linear = np.flatnonzero(z[: region.linear_rows])
    tight = np.abs(region.h - region.A @ x) <= _TIGHT * form.row_sizes(x)
    apexes = [
        rows
        for kind, rows, _ in region.curved
        if kind == "soc" and tight[rows].all() and z[rows[0]]
    ]
    free = np.concatenate([linear, *apexes])
    equations = np.count_nonzero(linear < region.dims.zero)
    if len(free) == equations:
        return z
    unit = np.concatenate([np.abs(z[linear]), *(np.full(len(r), z[r[0]]) for r in apexes)])
    columns = (sp.diags_array(unit) @ region.A[free]).T.tocsr()
    size = abs(columns).sum(axis=1)
    columns = sp.diags_array(1 / size[size > 0]) @ columns[size > 0]
    signed = -sp.eye_array(len(free), format="csr")[equations:]
    cones = [
        clarabel.ZeroConeT(columns.shape[0]),
        clarabel.NonnegativeConeT(len(linear) - equations),
        *(clarabel.SecondOrderConeT(len(rows)) for rows in apexes),
    ]
    cost, h = region.interior()[free], np.pad(columns @ (z[free] / unit), (0, signed.shape[0]))
    result = clarabel_solve((len(free), len(free)), cost, sp.vstack([columns, signed]), h, cones)
    least = z.copy()
    if "Solved" in str(result.status):
        least[free] = np.array(result.x) * unit
    return region.into_dual_cone(least)


def _shared(region: ConicSet, z: Array) -> Array:
    """z, with copies of one linear row given equal shares."""
    A, copies = region.A, defaultdict(list)
    for row in range(region.linear_rows):
        span = slice(*A.indptr[row : row + 2])
        entries = A.indices[span].tobytes(), A.data[span].tobytes()
        copies[row < region.dims.zero, region.h[row], entries].append(row)
    z = z.copy()
    for rows in copies.values():
        z[rows] = z[rows].mean()
    return z


def shrinks(form: ConicForm, x: Array, z: Array, objective: float) -> bool:
    """Whether a nonlinear inequality with room in it has a price, as a binding norm budget does."""
    evaluate = Evaluator(form, x)
    own = {variable.id for variable in form.own_variables}

    def vanishes(node: Any, price: Any) -> bool:
        with np.errstate(all="ignore"):
            value, size = evaluate(node)
        zero = np.abs(value) <= _TIGHT * size
        return bool(np.all(zero | (price == 0) if np.shape(price) == zero.shape else zero))

    for name, price in report(form, x, z, objective)["prices"].items():
        constraint = form.named[name]
        if not np.any(price) or isinstance(constraint, Equality | Zero):
            continue
        if any(variable.id in own for variable in constraint.variables()):
            return True  # a norm can be spelt out in linear constraints on such variables
        if isinstance(constraint, ELEMENTWISE):
            for atom in _nonlinear_atoms(constraint.expr):
                if not ((atom.is_nonneg() or atom.is_pwl()) and vanishes(atom, price)):
                    return True
        elif not (
            isinstance(constraint, cp.SOC)
            and vanishes(constraint.args[0], price[: constraint.args[0].size])
        ):
            return True
    return False


def _nonlinear_atoms(node: Any) -> Iterator[Any]:
    """The outermost ones."""
    if isinstance(node, AffAtom):
        for arg in node.args:
            yield from _nonlinear_atoms(arg)
    elif not node.is_affine():
        yield node


def free_directions(form: ConicForm, x: Array, z: Array, objective: float) -> Array:
    """Columns that span the moves of θ along all binding constraints, to first order."""
    from scipy.linalg import null_space, orth

    region, binds = form.set, binding_rows(form, x, z, objective)
    binds[: region.dims.zero] = True
    tight = np.abs(region.h - region.A @ x) <= _TIGHT * form.row_sizes(x)
    unit = region.units(form.unit)
    A = region.A.toarray() * unit
    normals = [*A[: region.linear_rows][binds[: region.linear_rows]], 0 * unit]
    for _, rows, _ in region.curved:
        if binds[rows].any():  # at a cone's apex, every row is held
            normals += list(A[rows]) if tight[rows].all() else [z[rows] @ A[rows]]
    tangent = null_space([row / (np.linalg.norm(row) or 1) for row in normals], rcond=1e-7)
    moves = tangent[: form.width] * (np.abs(tangent[: form.width]) > 1e-7)
    return np.asarray(form.unit[:, None] * (orth(moves, rcond=1e-6) if moves.size else moves))
