"""Names the rows that lie so far outside the margin that the check may score them in float32."""

import numpy as np

from dualgap.problems.certificate.kernel_single import allows_single, single_times
from dualgap.problems.losses.base import BoxQP
from dualgap.problems.spaces.kernel import FlatRows, KernelSpace
from dualgap.solvers.smo.dual import Dual

_LEAST_WORK = 2e9  # multiplications in scoring the rows, under which there is little to save
_PROBES = 32  # rows on which the error bound is tried
_INTERCEPT_DOUBT = 0.02  # of the slopes' spread: how far the repair's b may be from the search's
# In error bounds. The check looks 2 either way. A model with no slack is scaled to clear 4.
_CLEARANCE, _CLEARANCE_WITHOUT_SLACK = 2.1, 4.2


def flat_rows(space: KernelSpace, qp: BoxQP, dual: Dual) -> FlatRows | None:
    """A row of weight 0 is left out, as its score may be wanted for its own sake."""
    rows = np.flatnonzero((dual.beta == 0) & (qp.low < qp.high))
    support = dual.beta != 0
    if len(rows) * support.sum() * space.points.work < _LEAST_WORK or not allows_single(space):
        return None
    half_width = qp.epsilon - _INTERCEPT_DOUBT * np.std(dual.slopes)
    least = np.where(qp.high > 0, qp.p - dual.b - half_width, -np.inf)[rows]
    greatest = np.where(qp.low < 0, qp.p - dual.b + half_width, np.inf)[rows]
    scores = dual.scores(qp)[rows]
    clearance = _CLEARANCE_WITHOUT_SLACK if dual.free[support].all() else _CLEARANCE
    error = np.median(single_times(space, dual.beta, rows[:: len(rows) // _PROBES + 1])[1])
    likely = np.minimum(scores - least, greatest - scores) > clearance * error
    if not likely.any():
        return None
    return FlatRows(rows[likely], least[likely], greatest[likely], clearance)
