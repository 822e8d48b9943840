"""The loss's Hessian on a working set: as a Gram matrix, or through the columns themselves."""

import numpy as np

from dualgap.problems.support.arrays import Array, is_dense
from dualgap.solvers.core import costs
from dualgap.solvers.proximal import columns_jit
from dualgap.solvers.proximal.columns import Design
from dualgap.solvers.proximal.losses import Terms

_STRIP = 2048  # rows in one product: enough for BLAS, and few enough to sum well in float32
_WORTH_SINGLE = 3e6  # multiplications in a Gram matrix, below which float64 costs no more
SINGLE_ERROR = 1e-7  # in an entry of a float32 Gram matrix, against its diagonal


class Hessian:
    """Zᵀ(diag h − aaᵀ)Z. `operator` is what compiled code takes, with a `state` that holds Hp."""

    def __init__(self, design: Design, terms: Terms, explicit: bool, precise: bool) -> None:
        self.h, self.a, self.error = terms.h, terms.a, 0.0
        self.gram: Array | None = None
        if not explicit:
            self.operator = (*design, self.h, self.a)
            self.diagonal = columns_jit.column_squares(*design, self._own_curvature())
            return
        if is_dense(design.columns):
            single = not precise and len(design.slot) ** 2 * self.h.shape[1] > _WORTH_SINGLE
            self.gram = self._dense_gram(design, np.float32 if single else np.float64)
            self.error = SINGLE_ERROR * single
        else:
            lower = columns_jit.sparse_gram(*design, self.h, self.a)
            self.gram = lower + lower.T
            np.fill_diagonal(self.gram, lower.diagonal())
        self.operator, self.diagonal = self.gram, self.gram.diagonal().copy()

    def state(self) -> Array:
        """For p = 0."""
        if self.gram is not None:
            return np.zeros((1, len(self.gram)))
        return np.zeros((len(self.h) + (len(self.a) > 0), self.h.shape[1]))

    def _own_curvature(self) -> Array:
        return np.maximum(self.h - self.a**2, 0) if len(self.a) else self.h

    def _dense_gram(self, design: Design, kind: type) -> Array:
        """Each class's own block is formed apart, as h − a² would cancel in float32."""
        if not len(self.a):
            return _weighted_gram(design, np.sqrt(self.h), kind)
        gram, roots = -_weighted_gram(design, self.a, kind), np.sqrt(self._own_curvature())
        for output in np.unique(design.output):
            own = np.flatnonzero(design.output == output)
            gram[np.ix_(own, own)] = _weighted_gram(design.among(own), roots, kind)
        return gram


def _weighted_gram(design: Design, factors: Array, kind: type) -> Array:
    m, largest = len(design.slot), float(factors.max())
    # Rows that weigh nothing are skipped, and tiny factors would make subnormal products.
    factors = np.where(factors > 1e-12 * largest, factors, 0.0)
    curved, gram = np.flatnonzero(factors.any(axis=0)), np.zeros((m, m))
    buffer = np.empty(m * min(len(curved), _STRIP), kind)
    for start in range(0, len(curved), _STRIP):
        rows = curved[start : start + _STRIP]
        strip = buffer[: m * len(rows)].reshape(m, -1)
        columns_jit.scale_dense(*design, factors.take(rows, axis=1), rows, strip)
        gram += strip @ strip.T
    return gram


def pass_cost(stored: float, sparse: bool) -> float:
    """One product with columns that hold this many numbers, in the units of `costs`."""
    return (0.7 if sparse else 0.25) * stored


def gram_cost(m: int, stored: float, n: int, curved: float, sparse: bool) -> float:
    """Forming and factorising it, where a share `curved` of the rows have any curvature."""
    products = 0.5 * stored**2 / n if sparse else 0.005 * m * stored
    return curved * products + 5 * pass_cost(stored, sparse) + costs.cholesky(m)
