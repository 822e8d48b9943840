"""The multinomial loss, its Hessian, and feasible points of its dual.

A dual point is a set of flows: row i sends cᵢ pᵢₖ from its own class to each other class k.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lapack

from dualgap.problems.certificate.judge import Multipliers
from dualgap.problems.data.dataset import Dataset
from dualgap.problems.data.factor import MOST_COLUMNS, with_ones
from dualgap.problems.data.rows import Rows, total
from dualgap.problems.repair.separation import separating_direction
from dualgap.problems.support.arrays import Array, Matrix
from dualgap.problems.support.threads import parallel_map


def probabilities(scores: Array) -> Array:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def row_losses(scores: Array, own: tuple[Array, Array]) -> Array:
    best = own[0], scores.argmax(axis=1)
    odds = np.exp(scores - scores[best][:, None])
    odds[best] = 0  # so that a tiny loss keeps its digits
    return np.asarray(np.log1p(odds.sum(axis=1)) + (scores[best] - scores[own]))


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
    """The stationary vector of a Markov chain, by the GTH algorithm, which never subtracts."""
    rates = rates + 1e-100
    for k in range(len(rates) - 1, 0, -1):
        rates[:k, k] /= rates[k, :k].sum()
        rates[:k, :k] += np.outer(rates[:k, k], rates[k, :k])
    shares = np.ones(len(rates))
    for k in range(1, len(rates)):
        shares[k] = shares[:k] @ rates[:k, k]
    return np.asarray(shares / shares.max())


class Hessian:
    """A factor of ridge·I + Σ weight·(diag p − ppᵀ) ⊗ zzᵀ, with z = (x, 1)."""

    def __init__(
        self, rows: Rows, P: Array, weights: Array, ridge: float, fit_intercept: bool,
        precision: type[Any] = np.float64,
    ) -> None:  # fmt: skip
        K, width = P.shape[1], rows.d + fit_intercept
        X, size = rows.in_memory(), K * width

        def share(first: int) -> Array:
            H = np.zeros((K, width, K, width))
            for start in range(first * 1024, rows.n, 2048):
                cut = slice(start, start + 1024)
                H += _block_hessian(X[cut], P[cut], weights[cut], width, precision)
            return H

        H = total(parallel_map(share, range(1 + (rows.n > 1024))))
        diagonal = np.einsum("kjkj->kj", H)
        diagonal[:, : rows.d] += ridge
        # Adding one vector to every class changes no probability, so give that some curvature.
        np.einsum("kjlj->klj", H)[...] += diagonal.min(axis=0) / K
        H, self._shape = H.reshape(size, size), (K, width)
        damping = 10 * np.finfo(precision).eps
        while True:
            damped = H + np.diag(damping * H.diagonal() + 1e-200)
            self._lower, failed = lapack.dpotrf(damped, lower=True, overwrite_a=True, clean=False)
            if not failed or damping > 1:
                break
            damping *= 30
        self.weakest = float((self._lower.diagonal() ** 2 / (H.diagonal() + 1e-200)).min())

    def solve(self, gradient: Array) -> Array:
        step, width = np.zeros_like(gradient), self._shape[1]
        flat = lapack.dpotrs(self._lower, gradient[:width].T.ravel(), lower=True)[0]
        step[:width] = flat.reshape(self._shape).T
        return np.asarray(step - step.mean(axis=1, keepdims=True))


def _block_hessian(X: Matrix, P: Array, weights: Array, width: int, precision: type[Any]) -> Array:
    n, K = P.shape
    # Everything is transposed, so that the products run along the rows.
    Z = (with_ones(X, width).T * np.sqrt(weights)).astype(precision, "C")
    P = (P * (P > 1e-12)).T  # products of smaller ones would be subnormal in float32
    spread = (P.astype(precision, "C")[:, None] * Z).reshape(-1, n)
    H = -(spread @ spread.T).reshape(K, width, K, width)
    # The diagonal blocks are formed from p(1 − p) itself, which would cancel if left to the sum.
    own = ((P * (1 - P)).astype(precision, "C")[:, None] * Z).reshape(-1, n)
    np.einsum("kjkl->kjl", H)[...] = (own @ Z.T).reshape(K, width, width)
    return np.asarray(H)


def unpenalised_multipliers(data: Dataset, labels: Array, theta: Array) -> Multipliers:
    """As for two classes: one Newton step's change in P makes Zᵀα vanish, unless P leaves."""
    scores, own = data.margins(theta), (np.arange(data.n), labels)
    leads, live = (
        scores[own][:, None] - scores,
        np.repeat(data.weights[:, None] > 0, len(theta[0]), 1),
    )
    live[own] = False
    nothing = Multipliers(np.zeros_like(scores))
    if (
        leads[live].min()
        > 1e-12 * (data.columns.size @ np.abs(theta[:-1]) + np.abs(theta[-1])).max()
    ):
        return nothing._replace(witness=_in_callers_units(data, theta))
    if theta.size > MOST_COLUMNS or not np.isfinite(scores).all():
        return nothing

    P = probabilities(scores)
    core = live & (P > 1e-12)
    for _ in range(12):
        kept = P * core
        kept[own] = 1 - kept.sum(axis=1)
        hessian, moved = (
            Hessian(data.rows, kept, data.weights, 0.0, data.fit_intercept),
            kept.copy(),
        )
        for _ in range(3):  # refinement, as the factor is damped
            alpha = from_flows(moved * data.weights[:, None], labels)
            change = data.margins(hessian.solve(data.pull(alpha)))
            moved += kept * (change - (kept * change).sum(axis=1, keepdims=True))
        leaving = core & ((moved < kept / 2) | (moved[own] < 0)[:, None])
        if not leaving.any():
            break
        core &= ~leaving
    else:
        return nothing
    dual = Multipliers(from_flows(moved * data.weights[:, None], labels))
    if hessian.weakest > 1e-9 or (core == live).all():
        return dual

    # Each row and rival class is one constraint of a two-class separation problem.
    row, rival = np.nonzero(live)
    Z = sp.csr_array(with_ones(data.rows.in_memory(), data.d + data.fit_intercept))[row]
    pairs = sp.hstack(
        [Z * ((labels[row] == k) - 1.0 * (rival == k))[:, None] for k in range(P.shape[1])], "csr"
    )
    pairs.eliminate_zeros()
    ones = np.ones(len(row))
    paired = replace(data, y=ones, weights=ones, fit_intercept=False).with_columns(pairs)
    direction, inseparable = separating_direction(paired, core[live], leads[live])
    if direction is None:
        return nothing if inseparable is None else dual
    direction = direction[:-1].reshape(P.shape[1], -1).T
    direction = np.pad(direction, ((0, not data.fit_intercept), (0, 0)))
    return dual._replace(witness=_in_callers_units(data, direction))


def _in_callers_units(data: Dataset, theta: Array) -> Array:
    return np.vstack(data.from_local(theta))
