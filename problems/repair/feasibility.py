"""Looks for a proof that a hard margin does not exist."""

import numpy as np

from dualgap.problems.kernels.functions import Polynomial
from dualgap.problems.problem import Problem
from dualgap.problems.repair.overlap import overlap_witness, repeated_contradiction
from dualgap.problems.spaces.kernel import KernelSpace
from dualgap.problems.support.arrays import Array, dense
from dualgap.problems.support.errors import InfeasibleError

# The largest factor of a kernel matrix that is searched.
_MOST_FACTOR_ENTRIES, _MOST_RANK = 3e7, 1500


def refuse_if_infeasible(problem: Problem, hint: Array) -> None:
    """Raise InfeasibleError, with its witness, if one is found. `hint` ranks the likely rows."""
    if not problem.hard:
        return
    data, space = problem.data, problem.space
    witness = (
        _in_kernel(space, hint) if isinstance(space, KernelSpace) else overlap_witness(data, hint)
    )
    if witness is None:
        if problem.constraints:
            problem.constraints.refuse_if_inseparable(data, hint)
        return
    rows = np.flatnonzero(witness)
    listed = ", ".join(map(str, rows[:8])) + (", ..." if len(rows) > 8 else "")
    through = "" if data.fit_intercept else " through the origin"
    raise InfeasibleError(
        f"The classes overlap: no hyperplane{through} separates rows {listed}, so a hard margin "
        "does not exist. Allow violations with a finite C, as in SoftMarginSVM(X, y, C=1.0). The "
        "error's `witness` holds the row weights that prove it.",
        witness,
    )


def _in_kernel(space: KernelSpace, hint: Array) -> Array | None:
    data, kernel = space.data, space.kernel
    repeated = repeated_contradiction(data)
    if repeated is not None or kernel.strictly_positive:
        return repeated
    most = min(int(_MOST_FACTOR_ENTRIES / data.n), _MOST_RANK)
    if not isinstance(kernel, Polynomial):
        features = space.low_rank(most)
    elif kernel.rank(data.d) <= most:  # exact, where a factor would drop faint terms
        features = kernel.monomials(dense(space.points.coordinates))
    else:
        return None
    return None if features is None else overlap_witness(data.with_columns(features), hint)
