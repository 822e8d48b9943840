"""The least of a convex quadratic over a conic set: a constrained Newton step, or a projection."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lapack

from dualgap.problems.constraints.cones import ConicSet
from dualgap.problems.points import FEASIBLE
from dualgap.problems.support.arrays import Array, Matrix
from dualgap.problems.support.deadline import seconds_left

_MOST_DENSE_ENTRIES = 3e6  # of A, for the active-set method
_RESCALINGS = 5
_MOST_SHRINKAGE = 1e-3  # of a variable's unit in one rescaling, since its value may be just zero


def minimise(
    region: ConicSet, H: Array, g: Array, theta: Array, violation: Callable[[Array], float]
) -> tuple[Array, Array] | None:
    """x − (θ, 0) and its multipliers, for the least ½pᵀHp + gᵀp. None if none was found.

    H and g cover θ, and the auxiliary variables are free of cost. An interior-point method is
    accurate only in the units that it is given. So while `violation(x)` is large, the problem is
    solved again in the units of its last answer.
    """
    width, at = len(g), np.pad(theta, (0, region.A.shape[1] - len(g)))
    slack, unit = region.h - region.A @ at, H.diagonal() ** -0.5
    lower, failed = lapack.dpotrf(H * np.outer(unit, unit) + 1e-14 * np.eye(width), lower=True)
    small = len(slack) * width < _MOST_DENSE_ENTRIES
    if not failed and region.polyhedral and width == len(at) and small:
        A, step = region.A.toarray() * unit, np.zeros(width)
        for _ in range(3):  # iterative refinement, as a long step is rounded off the boundary
            left = slack - region.A @ step
            exact = _least_distance(A, left, region.dims.zero, lower, (g + H @ step) * unit)
            if exact is None:
                break
            step = step + exact[0] * unit
            if violation(theta + step) <= FEASIBLE / 10:
                return step, exact[1]
    elif not failed:
        step = np.pad(-unit * lapack.dpotrs(lower, g * unit, lower=True)[0], (0, len(at) - width))
        if violation(at + step) <= 0:  # no constraint stops the plain Newton step
            return step, np.zeros(len(slack))

    length = min(max(np.abs(g * unit).max(), np.abs(theta / unit).max()), 1.0) or 1.0
    length *= shortfall(region, slack, region.units(length * unit))
    step_unit = length * unit
    unit = np.append(step_unit, region.units(np.abs(theta) + step_unit)[width:])
    best, least = None, math.inf
    for _ in range(_RESCALINGS):
        T = region.scaling(region.magnitudes @ unit + np.abs(slack))
        P = sp.csc_array(np.triu(H * np.outer(unit[:width], unit[:width])) / length**2)
        P.resize((len(at), len(at)))
        q = np.pad(g, (0, len(at) - width)) * unit / length**2
        result = clarabel_solve(
            P, q, T @ region.A @ sp.diags_array(unit), T @ slack, region.cones()
        )
        step, z = np.array(result.x) * unit, T.T @ np.array(result.z) * length**2
        status = str(result.status)
        if "DualInfeasible" in status:  # H is definite, so the step is only far longer than a unit
            growth = max(np.abs(q).max(), 1 / _MOST_SHRINKAGE)
            unit, length = unit * growth, length * growth
            continue
        if "Infeasible" in status or not np.isfinite(np.append(step, z)).all():
            break
        if "Solved" in status:
            error = violation(at + step)
            if best is None or error < least:
                best, least = (step, z), error
        if least <= FEASIBLE / 10 or seconds_left() <= 0:
            break
        found = np.maximum(np.abs(step), np.minimum(unit, np.abs(at)))
        unit = np.maximum(found, _MOST_SHRINKAGE * unit)
    return best


def shortfall(region: ConicSet, slack: Array, unit: Array) -> float:
    """How many units the variables must move to meet the worst linear row, and at least 1."""
    excess = -slack[: region.linear_rows]
    excess[: region.dims.zero] = np.abs(excess[: region.dims.zero])
    terms = (region.magnitudes @ unit)[: region.linear_rows]
    return float(np.max(excess[terms > 0] / terms[terms > 0], initial=1.0))


def _least_distance(
    A: Array, slack: Array, equations: int, lower: Array, g: Array
) -> tuple[Array, Array] | None:
    """Exactly, through Lawson and Hanson's reduction to non-negative least squares.

    `lower` is the Hessian's Cholesky factor.
    """
    from scipy.optimize import nnls

    A, slack = np.vstack([A, -A[:equations]]), np.append(slack, -slack[:equations])
    solved = lapack.dtrtrs(lower, np.column_stack([A.T, g]), lower=True)[0]
    normals, gradient = solved[:, :-1], solved[:, -1]
    size = np.linalg.norm(normals, axis=0)
    size[size == 0] = 1
    room = (slack + gradient @ normals) / size
    z, worst = np.zeros(len(slack)), -room.min()
    if worst > 0:
        system = np.vstack([normals / size, np.minimum(room / worst, 1e8)])
        try:
            weights = nnls(-system, np.eye(len(system))[-1])[0]
        except RuntimeError:
            return None
        if (share := 1 + system[-1] @ weights) < 1e-7:  # nearly or wholly infeasible
            return None
        z = weights * worst / share / size
    step = lapack.dtrtrs(lower, -gradient - normals @ z, lower=True, trans=1)[0]
    z[:equations] -= z[len(z) - equations :]
    return step, z[: len(z) - equations]


def clarabel_solve(P: Matrix, q: Array, A: Matrix, h: Array, cones: list[Any]) -> Any:
    import clarabel

    # Clarabel can stall on exponential cones, where other scaling and shorter steps get through.
    for equilibrate, step, tol in ((True, 0.99, 1e-12), (False, 0.8, 1e-12), (True, 0.8, 1e-9)):
        settings = clarabel.DefaultSettings()
        settings.verbose, settings.equilibrate_enable = False, equilibrate
        settings.max_step_fraction = step
        settings.tol_feas = settings.tol_gap_abs = settings.tol_gap_rel = tol
        settings.time_limit = max(seconds_left(), 1.0)  # a late answer still needs its prices
        solver = clarabel.DefaultSolver(sp.csc_array(P), q, sp.csc_array(A), h, cones, settings)
        result = solver.solve()
        if any(word in str(result.status) for word in ("Solved", "Infeasible", "MaxTime")):
            break
    return result
