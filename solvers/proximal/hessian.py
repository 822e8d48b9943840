"""The loss's Hessian on a working set: as a Gram matrix, or through the columns themselves."""

from typing import Any

import numpy as np

from dualgap.problems.support import buffers
from dualgap.problems.support.arrays import Array, is_dense
from dualgap.solvers.core import costs
from dualgap.solvers.proximal import columns_jit
from dualgap.solvers.proximal.columns import Design
from dualgap.solvers.proximal.losses import Terms

_STRIP = 1024  # rows in one product: enough for BLAS, and few enough to sum well in float32
_WORTH_SINGLE = 3e6  # multiplications in a Gram matrix, below which float64 costs no more
_SINGLE_ERROR = 1e-7  # in an entry of a float32 Gram matrix, against its diagonal
_GROWTH = 1.3  # the room that a Gram matrix leaves for later entries


class Hessian:
    """Zᵀ(diag h − aaᵀ)Z. `operator` is what compiled code takes, with a `state` that holds Hp.

    `gram` may be larger than the working set, which has its leading rows and columns.
    """

    def __init__(self, design: Design, terms: Terms, explicit: bool, precise: bool) -> None:
        self.h, self.a, self.level, self.error = terms.h, terms.a, terms.level, 0.0
        self.gram: Array | None = None
        self.diagonal, self.room, m = np.zeros(0), 0, len(design.slot)
        self.operator: Any = (*design, self.h, self.a)
        if not explicit:
            self.diagonal = columns_jit.column_squares(*design, self._own_curvature())
        elif is_dense(design.columns):
            if not precise and m**2 * self.h.shape[1] > _WORTH_SINGLE:
                self.error = _SINGLE_ERROR
            self.room = int(_GROWTH * m) + 16
            self.operator = self.gram = buffers.empty((self.room, self.room))
            self.extend(design)
        else:
            self.operator = self.gram = columns_jit.sparse_gram(*design, self.h, self.a)
            columns_jit.mirror(self.gram, 0, m)
            self.diagonal = self.gram.diagonal().copy()

    def extend(self, design: Design) -> None:
        """Take in the entries at the end of the design, with the same curvature as the others.

        Each class's own block is formed apart, as h − a² would cancel in float32.
        """
        assert self.gram is not None
        held, m = len(self.diagonal), len(design.slot)
        new, roots = self.gram[held:m, :m], np.sqrt(self._own_curvature())
        self._products(design, self.a if len(self.a) else roots, new)
        if len(self.a):
            new *= -1
            for output in np.unique(design.output[held:]):
                own = np.flatnonzero(design.output == output)
                block = np.empty((np.count_nonzero(own >= held), len(own)))
                alone = Design(design.columns, design.slot[own], np.zeros_like(own))
                self._products(alone, roots[output : output + 1], block)
                self.gram[np.ix_(own[own >= held], own)] = block
        columns_jit.mirror(self.gram, held, m)
        self.diagonal = self.gram.diagonal()[:m].copy()

    def _products(self, design: Design, factors: Array, out: Array) -> None:
        """The last rows of the Gram matrix of the columns times `factors`."""
        m, kind = len(design.slot), np.float32 if self.error else np.float64
        if factors.min() < 1e-12 * factors.max():  # which would make subnormal products
            factors = np.where(factors > 1e-12 * factors.max(), factors, 0.0)
        curved = np.flatnonzero(factors.any(axis=0))
        buffer, out[:] = buffers.empty(m * min(len(curved), _STRIP), kind), 0
        product = buffers.empty(out.shape, kind)
        for start in range(0, len(curved), _STRIP):
            rows = curved[start : start + _STRIP]
            strip = buffer[: m * len(rows)].reshape(m, -1)
            columns_jit.scale_dense(*design, factors.take(rows, axis=1), rows, strip)
            out += np.matmul(strip[m - len(out) :], strip.T, out=product)

    def state(self) -> Array:
        """For p = 0."""
        if self.gram is not None:
            return np.zeros((1, len(self.diagonal)))
        return np.zeros((len(self.h) + (len(self.a) > 0), self.h.shape[1]))

    def _own_curvature(self) -> Array:
        return np.maximum(self.h - self.a**2, 0) if len(self.a) else self.h


def pass_cost(stored: float, sparse: bool) -> float:
    """One product with columns that hold this many numbers, in the units of `costs`."""
    return (0.7 if sparse else 0.25) * stored


def gram_cost(m: int, stored: float, n: int, curved: float, sparse: bool) -> float:
    """Forming and factorising it, where a share `curved` of the rows have any curvature."""
    products = 0.5 * stored**2 / n if sparse else 0.005 * m * stored
    return (
        curved * products + (5 if sparse else 2) * pass_cost(stored, sparse) + costs.cholesky(m) / 2
    )
