"""An evaluator that shares no code with the certificate. It works in extended precision."""

import numpy as np
import scipy.sparse as sp

LONG = np.longdouble


def _long(X):
    return (X.toarray() if sp.issparse(X) else np.asarray(X)).astype(LONG)


def gram(X, kernel, gamma, degree=3, coef0=0.0):
    X = _long(X)
    if kernel == "poly":
        return (gamma * (X @ X.T) + coef0) ** degree
    apart = np.abs(X[:, None] - X[None])
    return np.exp(-gamma * (apart**2 if kernel == "rbf" else apart).sum(axis=2))


def _feasible(alpha, cost, y, intercept):
    alpha = np.clip(alpha.astype(LONG), 0, cost)
    sums = alpha[y > 0].sum(), alpha[y < 0].sum()
    if intercept and max(sums) > 0:
        alpha[y > 0 if sums[0] > sums[1] else y < 0] *= min(sums) / max(sums)
    return alpha


def bounds(solution, X, y, loss, C, weights=None, intercept=True, K=None):
    """The objective of the returned model, and the lower bound from the returned α."""
    weights = np.ones(len(y), LONG) if weights is None else weights.astype(LONG)
    penalised = loss == "hinge" or np.isfinite(C)
    live = weights > 0
    cost = np.zeros(len(y), LONG)
    cost[live] = weights[live] * (C if penalised else 1)
    alpha = _feasible(solution.alpha, cost, y, intercept)
    if K is None:
        X, w = _long(X), solution.coef.astype(LONG)
        v = (X - intercept * X.mean(axis=0)).T @ (alpha * y)
        scores, norm2, dual_norm2 = X @ w, w @ w, v @ v
    else:
        beta = solution.model.expansion(len(y)).astype(LONG)
        scores = K @ beta
        norm2, dual_norm2 = beta @ scores, (alpha * y) @ K @ (alpha * y)
    margins = (y * (scores + solution.intercept))[live]
    alpha, cost = alpha[live], cost[live]

    if loss == "hinge":
        dual = alpha.sum() - dual_norm2 / 2
        if np.isinf(C):
            assert margins.min() > 1 - 1e-7
            return norm2 / 2 / min(margins.min(), 1) ** 2, dual
        return norm2 / 2 + cost @ np.maximum(1 - margins, 0), dual
    p = np.clip(alpha / cost, LONG(1e-300), 1 - LONG(1e-17))
    entropy = -cost @ (p * np.log(p) + (1 - p) * np.log1p(-p))
    primal = cost @ np.logaddexp(0, -margins)
    if penalised:
        return primal + norm2 / 2, entropy - dual_norm2 / 2
    assert (np.abs(v) <= 1e-9 * np.abs(X).max(axis=0) * alpha.sum()).all()
    return primal, entropy


def assert_overlap(witness, X, y, intercept=True):
    """The witness is row weights under which the two classes' means coincide."""
    X = _long(X)
    assert witness.min() >= 0 and witness.sum() > 0.5
    if intercept:
        np.testing.assert_allclose([witness[y > 0].sum(), witness[y < 0].sum()], 1, atol=1e-10)
    assert (np.abs(X.T @ (witness * y)) <= 1e-10 * np.abs(X).max(axis=0)).all()


def assert_separates(witness, X, y, weights=None):
    """No row's margin falls along the witness, and some row's rises."""
    live = slice(None) if weights is None else weights > 0
    X, y = _long(X)[live], y[live]
    gain = y * (X @ witness[:-1] + witness[-1])
    noise = 1e-11 * (np.abs(X).max(axis=0) @ np.abs(witness[:-1]) + abs(witness[-1]))
    assert gain.min() >= -noise and gain.max() > max(-1e3 * gain.min(), 0)
