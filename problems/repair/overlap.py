"""Proofs that no hyperplane separates two classes: row weights under which their means coincide."""

import numpy as np

from dualgap.problems.data.dataset import Dataset
from dualgap.problems.data.factor import with_ones
from dualgap.problems.repair import gordan
from dualgap.problems.support.arrays import Array, dense


def repeated_contradiction(data: Dataset) -> Array | None:
    """Weights on two equal rows with opposite labels, if there are any."""
    live = np.flatnonzero(data.weights)
    probe = np.random.default_rng(0).normal(size=data.d) / (data.columns.size + 1e-150)
    keys = data.rows.times(probe)[live]  # equal rows agree here, up to rounding
    order = np.argsort(keys)
    first, second = live[order[:-1]], live[order[1:]]
    close = (np.diff(keys[order]) < 1e-12 * data.d) & (data.y[first] != data.y[second])
    for pair in np.sort(np.column_stack([first[close], second[close]])[:1000]):
        one, other = dense(data.X[pair])
        if np.array_equal(one, other):
            return np.bincount(pair, minlength=data.n).astype(np.float64)
    return None


def overlap_witness(data: Dataset, hint: Array) -> Array | None:
    """Row weights λ with Σ λyx = 0. With an intercept they sum to 1 in each class."""
    if (repeated := repeated_contradiction(data)) is not None:
        return repeated
    width, live = data.d + data.fit_intercept, data.weights > 0

    def signed_rows(index: Array) -> Array:
        return np.asarray(with_ones(data.rows.take(index), width) * data.y[index, None])

    sizes = np.append(data.columns.size, 1.0)[:width]
    scale = gordan.typical_sizes(signed_rows, np.flatnonzero(live), sizes)
    weights = gordan.alternative(
        lambda index: signed_rows(index) / scale,
        lambda direction: data.margins(np.append(direction / scale, 0.0)[: data.d + 1]),
        np.where(live, -np.nan_to_num(hint), np.inf),
        width,
    ).weights
    if weights is None:
        return None
    support = np.flatnonzero(weights)
    confirmed = _confirmed(signed_rows(support), weights[support])
    if confirmed is None:
        return None
    weights[support] = confirmed * (1 + data.fit_intercept)
    return weights


def _confirmed(Z: Array, weights: Array) -> Array | None:
    """The weights, refined until every entry of Σ λz is rounding against its own terms, or None.

    The search judged that sum against the columns' typical sizes, which these rows need not have.
    """
    for _ in range(4):
        weights = weights / weights.sum()
        terms = Z * weights[:, None]
        terms /= np.abs(terms).sum(axis=0) + 1e-300
        residual = terms.sum(axis=0)
        if np.abs(residual).max() <= gordan.ZERO:
            return np.asarray(weights)
        # The least relative change in the weights that cancels the residual and keeps their sum.
        change = np.linalg.lstsq(np.vstack([terms.T, weights]), np.append(-residual, 0.0))[0]
        weights = np.where(change > 1e-6 - 1, weights * (1 + change), 0.0)
        if not weights.any():
            break
    return None
