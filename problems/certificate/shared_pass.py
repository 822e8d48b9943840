"""Xw and Xᵀβ for several points on the same rows, as two matrix products.

These are plain float64 sums in some order, so the fast bounds of `products` hold for them.
"""

import numpy as np

from dualgap.problems.data.rows import Rows, both_products
from dualgap.problems.support.arrays import Array

_FEW_COLUMNS = 0.2  # of X's; picking out more than this costs more than multiplying by zeros


def shared_products(rows: Rows, ws: list[Array], betas: list[Array]) -> list[tuple[Array, Array]]:
    """`both_products` for each pair."""
    X = rows.resident()
    if X is None or X.dtype != np.float64 or len(ws) == 1:
        return [both_products(rows, w, beta) for w, beta in zip(ws, betas, strict=True)]
    models = np.vstack([w.T for w in ws])
    support = np.flatnonzero((models != 0).any(axis=0))
    few = len(support) < _FEW_COLUMNS * rows.d
    scores = models[:, support] @ X[:, support].T if few else models @ X.T
    images = np.vstack([beta.T for beta in betas]) @ X
    scores, images = scores.reshape(len(ws), -1, rows.n), images.reshape(len(ws), -1, rows.d)
    parts = zip(scores, images, ws, betas, strict=True)
    return [
        (f.T.reshape(beta.shape).copy(), v.T.reshape(w.shape).copy()) for f, v, w, beta in parts
    ]
