"""The certificate's formulas from `softmax`, a row at a time, with no temporaries of size n x K.

Only sums of terms of one sign may be reordered. All else is rounded as written.
"""

import numpy as np

from dualgap.problems.support import exp_log_jit  # noqa: F401  (supplies exp and log)
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.exp_log import exp, log, log1p
from dualgap.problems.support.jit import in_place, strict


@in_place
def _sum(terms: Array) -> float:
    total = 0.0
    for k in range(len(terms)):
        total += terms[k]
    return total


@strict
def losses(y: Array, f: Array, out: Array) -> None:
    """log Σₖ exp fₖ − f_y. It is NaN where a score is not finite."""
    odds = np.empty(f.shape[1])
    for i in range(len(y)):
        best, top = 0, f[i, 0]
        for k in range(len(odds)):
            if f[i, k] > top:
                best, top = k, f[i, k]
        for k in range(len(odds)):
            odds[k] = exp(f[i, k] - top) + 0 * f[i, k]  # this exp does not pass on a NaN
        odds[best] *= 0  # so that a tiny loss keeps its digits
        rivals = _sum(odds)
        out[i] = log1p(rivals) + (top - f[i, y[i]]) + 0 * rivals


@strict
def entropies(y: Array, cost: Array, beta: Array, out: Array) -> None:
    """c H(p), for a β that `contains` accepts."""
    shares, terms = np.empty(beta.shape[1]), np.empty(beta.shape[1])
    for i in range(len(y)):
        divisor = -cost[i] if cost[i] > 0 else -1.0
        for k in range(len(shares)):
            shares[k] = share = beta[i, k] / divisor
            terms[k] = share * log(max(share, 1e-300))  # the floor can only lower the entropy
        shares[y[i]] = terms[y[i]] = 0.0
        wrong = min(_sum(shares), 1 - 2.0**-53)
        out[i] = -cost[i] * ((1 - wrong) * log1p(-wrong) + _sum(terms))


@strict
def limited_flows(y: Array, factor: Array, room: Array, beta: Array, out: Array) -> None:
    """β with each row's flows times its `factor`, and then scaled down to fit its `room`."""
    flows = np.empty(beta.shape[1])
    for i in range(len(y)):
        scale = -factor[i]
        for k in range(len(flows)):
            flow = scale * beta[i, k]
            flows[k] = 0.0 if flow < 0 else flow
        flows[y[i]] = 0.0
        sent = _sum(flows)
        if sent > room[i]:
            scale = room[i] / sent
            for k in range(len(flows)):
                flows[k] *= scale
            sent = _sum(flows)
        for k in range(len(flows)):
            out[i, k] = -flows[k]
        out[i, y[i]] = sent


@strict
def outflows(y: Array, beta: Array, out: Array) -> None:
    """The sum of each row's flows. It is NaN if one of them is negative."""
    flows = np.empty(beta.shape[1])
    for i in range(len(y)):
        for k in range(len(flows)):
            flows[k] = np.nan if beta[i, k] > 0 else -beta[i, k]
        flows[y[i]] = 0.0
        out[i] = _sum(flows)
