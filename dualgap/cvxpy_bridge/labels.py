"""Finds the labels in a linear term.

A likelihood may be written Σ c·φ(u) − t·u, with t/c the label. For the logistic function and for
pos, φ(u) − u = φ(−u), so that is Σ (c − t)·φ(u) + t·φ(−u).
"""

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lstsq
from scipy.special import expit

from dualgap.cvxpy_bridge.design import expanded
from dualgap.cvxpy_bridge.entries import Entries
from dualgap.cvxpy_bridge.forms import Form
from dualgap.problems.support.arrays import Array, dense

_CANCELLED = 1e-12  # a sum this small, against its terms, is zero
_MOST_COLUMNS = 2000  # for `matching_tilt`, which factorises a d x d matrix at each step
_MOST_STEPS = 60  # separable rows gain about a factor of e a step


def read_tilt(rows: Form, linear: Array, entries: Entries) -> tuple[Array, Array]:
    """t, from the linear term's factors on the rows' own scores, and what is left of that term."""
    tilt = np.zeros(rows.size)
    for index, weight in zip(rows.index, rows.weight, strict=True):
        own = np.flatnonzero((index >= entries.variables) & (weight != 0))
        if linear[index[own]].any():
            own = own[np.unique(index[own], return_index=True)[1]]  # two rows may share a score
            tilt[own] = -linear[index[own]] / weight[own]
            break
    else:
        return tilt, linear.copy()
    rest, sizes = linear.copy(), np.abs(linear)
    rows.add_gradient(rest, tilt)
    Form(rows.index, np.abs(rows.weight), rows.constant).add_gradient(sizes, np.abs(tilt))
    rest[np.abs(rest) <= _CANCELLED * sizes] = 0
    return tilt, rest


def snapped(tilt: Array, weight: Array) -> Array | None:
    """t with its rounding errors at 0 and at c removed, or None if it is not between them."""
    tilt = np.where(np.abs(tilt - weight) <= _CANCELLED * weight, weight, tilt)
    tilt[np.abs(tilt) <= _CANCELLED * weight] = 0
    return tilt if ((tilt >= 0) & (tilt <= weight)).all() else None


def matching_tilt(rows: Form, weight: Array, linear: Array, entries: Entries) -> Array | None:
    """Some t between 0 and c with Aᵀt = −linear, where A is the rows' matrix.

    NumPy folds `y @ X` before CVXPY sees it, so the labels are lost. But any labels with the same
    sufficient statistic give the same objective, and fitted probabilities have it. They come from
    Newton's method on the likelihood.
    """
    block, _ = expanded(rows, entries)
    A, target = block.matrix, -linear[block.columns]
    if np.count_nonzero(target) < np.count_nonzero(linear) or A.shape[1] > _MOST_COLUMNS:
        return None
    sizes = abs(A).T @ weight + 1e-300
    scores = np.zeros(rows.size)
    for _ in range(_MOST_STEPS):
        p = expit(scores)
        residual = target - A.T @ (weight * p)
        if (np.abs(residual) <= _CANCELLED * sizes).all():
            return np.asarray(weight * p)
        curvature = weight * p * (1 - p)
        weighted = sp.diags_array(curvature) @ A if sp.issparse(A) else A * curvature[:, None]
        hessian = dense(A.T @ weighted) / sizes / sizes[:, None]
        if not np.isfinite(hessian).all():
            return None
        change = A @ (lstsq(hessian, residual / sizes, lapack_driver="gelsy")[0] / sizes)
        # The step's linear prediction has the statistic already, and may be within bounds.
        for tilt in (weight * p + curvature * change, weight * (scores + change > 0)):
            matches = (np.abs(target - A.T @ tilt) <= _CANCELLED * sizes).all()
            if matches and (found := snapped(tilt, weight)) is not None:
                return found
        scores += change
    return None
