"""Feasible points of the penalised multinomial dual.

A dual point is a set of flows: row i sends cᵢ pᵢₖ from its own class to each other class k.
"""

import numpy as np
import scipy.sparse as sp

from dualgap.problems.support.arrays import Array


def from_flows(flows: Array, labels: Array) -> Array:
    """α. Whatever `flows` holds for a row's own class is ignored."""
    own, alpha = (np.arange(len(labels)), labels), -flows
    alpha[own] = 0
    alpha[own] = -alpha.sum(axis=1)
    return alpha


def balanced(alpha: Array, labels: Array, cost: Array, fit_intercept: bool) -> Array:
    """Clip the flows, then scale each class's down until as much enters it as leaves."""
    flows = np.maximum(-alpha, 0)
    flows[np.arange(len(labels)), labels] = 0
    factor = np.minimum(cost / (flows.sum(axis=1) + 1e-300), 1)
    if fit_intercept:
        between = sp.csr_array((factor, (labels, np.arange(len(labels))))) @ flows
        factor *= _stationary(between)[labels]
    return from_flows(flows * factor[:, None], labels)


def _stationary(rates: Array) -> Array:
    """The stationary vector of a Markov chain, by a method that never subtracts.

    Grassmann, Taksar and Heyman, Operations Research 33, 1985.
    """
    rates = rates + 1e-100
    for k in range(len(rates) - 1, 0, -1):
        rates[:k, k] /= rates[k, :k].sum()
        rates[:k, :k] += np.outer(rates[:k, k], rates[k, :k])
    shares = np.ones(len(rates))
    for k in range(1, len(rates)):
        shares[k] = shares[:k] @ rates[:k, k]
    return np.asarray(shares / shares.max())
