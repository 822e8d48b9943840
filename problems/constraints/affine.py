"""Affine constraints as plain data, and back again."""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.constraints import Equality, Zero

from dualgap.problems.constraints.canonical import ConicForm
from dualgap.problems.constraints.violation import ELEMENTWISE


def as_data(form: ConicForm) -> dict[str, Any] | None:
    """A·(w, b) ≤ `limits` or = `limits`, in the caller's units. None unless that is all there is.

    A is in coordinate form: `rows`, `columns` and `values`. Each of `names` has one of `relations`
    and of `shapes`, and takes the next rows, in Fortran order.
    """
    rules = list(form.named.values())
    if form.auxiliaries or not all(
        isinstance(r, ELEMENTWISE) and r.expr.is_affine() for r in rules
    ):
        return None
    # Multipliers that count the rows show where each constraint's entries went.
    places = form.multipliers(np.arange(len(form.limits), dtype=np.float64)).values()
    order = np.abs(np.concatenate([np.ravel(rows, order="F") for rows in places])).astype(int)
    A = form.unshifted[order].tocoo()
    return {
        "names": list(form.named),
        "relations": ["==" if isinstance(rule, Equality | Zero) else "<=" for rule in rules],
        "shapes": [[int(side) for side in rule.shape] for rule in rules],
        "rows": A.row,
        "columns": A.col,
        "values": A.data,
        "limits": form.limits[order],
    }


def from_data(saved: dict[str, Any]) -> Callable[[Any, Any], dict[Any, Any]]:
    """The `constraints=` function that `as_data` describes."""

    def constraints(w: Any, b: Any) -> dict[Any, Any]:
        limits = np.asarray(saved["limits"], dtype=np.float64)
        places = np.asarray(saved["rows"], dtype=int), np.asarray(saved["columns"], dtype=int)
        A = sp.csr_array((saved["values"], places), shape=(len(limits), w.size + 1))
        theta, named, start = cp.hstack([w, b]), {}, 0
        described = zip(saved["names"], saved["relations"], saved["shapes"], strict=True)
        for name, relation, shape in described:
            rows = slice(start, start + int(np.prod(shape)))
            left = cp.reshape(A[rows] @ theta, tuple(shape), order="F")
            right = limits[rows].reshape(shape, order="F")
            named[name] = left == right if relation == "==" else left <= right
            start = rows.stop
        return named

    return constraints
