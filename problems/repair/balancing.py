"""Brings Σβ to the value that a free intercept demands, without leaving the box."""

import numpy as np
import scipy.sparse as sp

from dualgap.problems.losses.softmax import limited_flows
from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import ROUNDOFF, Array


def balanced(problem: Problem, beta: Array, total: float) -> Array:
    """β, which is in its box and may be overwritten, with its heavier sign scaled down."""
    if not problem.data.fit_intercept:
        return beta
    if beta.ndim > 1:
        return _circulation(beta, problem.data.y)
    excess = float(beta.sum()) - total
    heavier = np.maximum(beta, 0) if excess > 0 else np.minimum(beta, 0)
    mass = float(heavier.sum())
    if abs(excess) <= 4 * ROUNDOFF * max(abs(mass), abs(total)):
        return beta
    if abs(excess) <= abs(mass):
        heavier *= excess / mass
        beta -= heavier
        return beta
    return _raised(problem, beta - heavier, mass - excess)


def _raised(problem: Problem, beta: Array, wanted: float) -> Array:
    """Add `wanted` to Σβ by moving towards a bound, on the support vectors if they have the room."""
    low, high = problem.loss.box(problem.data.y, problem.cost)
    room = np.minimum(high - beta if wanted > 0 else beta - low, abs(wanted))
    if room @ (beta != 0) >= abs(wanted):
        room *= beta != 0
    step = room * (wanted / max(float(room.sum()), abs(wanted)))
    return np.asarray(np.clip(beta + step, low, high))


def _circulation(beta: Array, y: Array) -> Array:
    """Scale each class's flows down until as much enters it as leaves."""
    n, classes = beta.shape
    between = -(sp.csr_array((np.ones(n), (y, np.arange(n))), (classes, n)) @ beta)
    return limited_flows(y, beta, _stationary(between)[y], np.full(n, np.inf))


def _stationary(rates: Array) -> Array:
    """The stationary vector of a Markov chain, by an elimination that never subtracts.

    Grassmann, Taksar and Heyman (1985), in Crout's order, so that each step is two products of a
    matrix and a vector. The diagonal of `rates` is ignored.
    """
    rates = rates + 1e-100
    for k in range(len(rates) - 1, 0, -1):
        done = slice(k + 1, None)
        rates[k, :k] += rates[k, done] @ rates[done, :k]
        rates[:k, k] += rates[:k, done] @ rates[done, k]
        rates[:k, k] /= rates[k, :k].sum()
    shares = np.ones(len(rates))
    for k in range(1, len(rates)):
        shares[k] = shares[:k] @ rates[:k, k]
    return np.asarray(shares / shares.max())
