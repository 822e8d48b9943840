"""Proofs that no model meets the constraints.

By Farkas's lemma, z ∈ K* with Aᵀz = 0 and hᵀz < 0 shows that h − Ax ∈ K has no solution. A solver
only proposes z. It is accepted if each entry of Aᵀz is rounding beside its own terms, a test that
no choice of units can change (Oettli and Prager, 1964).
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from dualgap.problems.constraints.canonical import ConicForm
from dualgap.problems.constraints.cones import ConicSet
from dualgap.problems.constraints.parse import ROW_WEIGHTS
from dualgap.problems.constraints.subproblem import clarabel_solve, shortfall
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.deadline import seconds_left
from dualgap.problems.support.errors import InfeasibleError

_RESIDUAL = 1e-11  # the most that an entry of Aᵀz may be, as a share of its terms
_CONTRADICTION = 1e-9  # the least that −hᵀz may be, as a share of its terms
_MOST_FILTERED = 12  # constraints in a conflict, since dropping each in turn is quadratic
_MOST_LISTED = 8


def is_proof(region: ConicSet, z: Array) -> bool:
    """For z in the dual cone."""
    cancels = np.abs(region.A.T @ z) <= _RESIDUAL * (region.magnitudes.T @ np.abs(z))
    return bool(cancels.all() and -region.h @ z > _CONTRADICTION * (np.abs(region.h) @ np.abs(z)))


def farkas_ray(region: ConicSet, unit: Array) -> Array | None:
    """A verified z, from the phase-one problem: the least s with h − Ax + s·e ∈ K."""
    import clarabel

    grown = unit * shortfall(region, region.h, region.units(unit))
    # Unequal weights break ties, so that one conflict is found rather than a blend of several.
    weights = 1 + np.random.default_rng(0).random(len(region.h))
    for cone in region.curved:
        weights[cone.rows] = weights[cone.rows[0]]
    e = region.interior() * weights
    for leading in (grown, np.ones(len(unit)), np.full(len(unit), grown.min())):
        if seconds_left() <= 0:
            break
        units = region.units(leading)
        T = region.scaling(region.magnitudes @ units + np.abs(region.h))
        A = T @ region.A @ sp.diags_array(units)
        lifted = sp.block_array([[None, -sp.eye_array(1)], [A, sp.csr_array(-e[:, None])]])
        cost = np.append(0 * units, 1.0)
        cones = [clarabel.NonnegativeConeT(1), *region.cones()]  # s ≥ −1
        h = np.append(1.0, T @ region.h)
        result = clarabel_solve((len(cost), len(cost)), cost, lifted, h, cones)
        proposed = np.array(result.z)[1:]
        if not np.isfinite(proposed).all() or h[1:] @ proposed >= 0:
            continue
        for noise in (1e-6, 1e-9, 1e-11, 1e-13):
            z = _completed(region, T.T @ _cleaned(region, proposed, noise), len(unit))
            z = region.into_dual_cone(_refined(region, z))
            if is_proof(region, z):
                return np.asarray(z / -(region.h @ z))
    return None


def _cleaned(region: ConicSet, scaled: Array, noise: float) -> Array:
    """Multipliers without the entries that are below `noise` times the largest."""
    scaled = np.where(np.abs(scaled) > noise * np.abs(scaled).max(), scaled, 0)
    interior = region.interior()
    for cone in region.curved:  # off the boundary, so that refining stays inside
        part = scaled[cone.rows]
        scaled[cone.rows] += 1e-7 * np.abs(part).max() * interior[cone.rows] * (part != 0)
    return scaled


def _completed(region: ConicSet, z: Array, width: int) -> Array:
    """Supply the multipliers that were too small to resolve, such as those of a tiny |wⱼ| ≤ tⱼ."""
    residual, terms = region.A.T @ z, region.magnitudes.T @ np.abs(z)
    unanswered = np.where(np.abs(residual) > terms / 2, residual, 0)
    unanswered[:width] = 0
    rows = slice(region.dims.zero, region.linear_rows)
    opposing = (region.A[rows] @ sp.diags_array(-np.sign(unanswered))).maximum(0)
    z[rows] += opposing.sign() @ (np.abs(unanswered) / np.maximum(opposing.sum(axis=0), 1e-300))
    return z


def _refined(region: ConicSet, z: Array) -> Array:
    """z, with the least relative change that makes Aᵀz vanish."""
    from scipy.sparse.linalg import lsmr

    for _ in range(3):
        terms = region.magnitudes.T @ np.abs(z)
        terms[terms == 0] = 1
        system = sp.diags_array(1 / terms) @ region.A.T @ sp.diags_array(z)
        kept = 1 - lsmr(system, region.A.T @ z / terms, atol=1e-14, btol=1e-14, maxiter=500)[0]
        z = np.where(kept > 1e-6, z * kept, 0)
    return np.asarray(z)


def find_conflict(form: ConicForm, margins: Array | None = None) -> dict[Any, Any] | None:
    """The multipliers of a small set of constraints that cannot all hold, by name.

    With `margins`, a matrix Z, the rows Zθ ≥ 1 must hold too. Their weights are under ROW_WEIGHTS.
    """

    def witness_of(part: ConicForm) -> dict[Any, Any] | None:
        if margins is None:
            z = farkas_ray(part.set, part.unit)
            return None if z is None else part.multipliers(z)
        z = farkas_ray(part.set.with_inequalities(-margins, -np.ones(len(margins))), part.unit)
        if z is None:
            return None
        rows = part.set.linear_rows + np.arange(len(margins))
        return part.multipliers(np.delete(z, rows)) | {ROW_WEIGHTS: z[rows]}

    witness = witness_of(form)
    if witness is None:
        return None
    # A constraint can take part through its domain alone, with a multiplier of zero.
    names = [name for name in form.named if np.any(witness[name]) or form.domains[name]]
    names = names or list(form.named)
    for name in list(names) if len(names) <= _MOST_FILTERED else ():  # the deletion filter
        rest = [other for other in names if other != name]
        if rest and seconds_left() > 0 and (smaller := witness_of(form.only(rest))):
            names, witness = rest, smaller
    return {name: witness[name] for name in (*names, ROW_WEIGHTS) if name in witness}


def conflict_error(witness: dict[Any, Any]) -> InfeasibleError:
    names = [repr(name) for name in witness if name != ROW_WEIGHTS]
    listed = ", ".join(names)
    if len(names) > _MOST_LISTED:
        listed = f"{', '.join(names[: _MOST_LISTED - 1])}, ..., {names[-1]} ({len(names):,} in all)"
    fault = "contradict each other" if len(names) > 1 else "cannot be met"
    if ROW_WEIGHTS in witness:
        fault = "leave no hyperplane that separates the classes"
    return InfeasibleError(
        f"The constraints {listed} {fault}. Relax or drop one. The error's `witness` holds the "
        "multipliers that prove it.",
        witness,
    )
