"""Rows of the kernel matrix for `smo`, kept within a memory budget when they are dear."""

import math
from functools import cached_property

import numpy as np

from dualgap.problems.kernels.functions import Kernel, Points
from dualgap.problems.kernels.products import cuts, kernel_block, kernel_times, map_tiles, tile_side
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.threads import parallel_map
from dualgap.solvers.smo.steps_jit import add_rows, gather

_WORTH_KEEPING = 24  # multiplications an entry; cheaper entries are recomputed faster than stored
_MOST_WORKING = 2048  # rows in a working set, whose block pair steps read at random
_SHARE = 0.7  # of the budget that a cache takes, leaving the rest to those of its subsets


class KernelRows:
    """The kernel among some points, with a least-recently-used cache of whole rows."""

    def __init__(self, kernel: Kernel, points: Points, budget: float, most_working: int) -> None:
        self.most_working = most_working
        self.kernel, self.points, self.evaluated = kernel, points, 0
        n, precision = len(points), points.offsets.dtype
        capacity = min(int(_SHARE * budget / (n * precision.itemsize)), n)
        cheap = kernel.name == "rbf" and points.work < _WORTH_KEEPING and n > 3000
        if cheap or capacity < min(n, 256):
            capacity = 0
        self._table = np.empty((capacity, n), precision)  # pages cost nothing until they are used
        self._spare = budget - self._table.nbytes
        self._slot = np.full(n, -1)
        self._owner = np.full(capacity, -1)
        self._used_at = np.arange(capacity) - capacity
        self._clock = 0

    @classmethod
    def within(cls, kernel: Kernel, points: Points, memory_mb: float) -> "KernelRows":
        """A working set's block, and the tiles that fill it, are paid for before the cache."""
        budget, entry = memory_mb * 2**20, 2 * points.offsets.itemsize
        most_working = int(np.clip(math.sqrt(budget / 2 / entry), 256, _MOST_WORKING))
        return cls(kernel, points, max(0.95 * budget - entry * most_working**2, 0), most_working)

    def holds_whole(self) -> bool:
        """Whether the whole matrix is cheap. With wide rows, most of it would never be used."""
        return len(self.points) <= min(self.most_working, 2000 if self.points.work < 100 else 800)

    @cached_property
    def _strips(self) -> list[tuple[slice, Points]]:
        return [(cut, self.points[cut]) for cut in cuts(len(self.points), 1024)]

    def _claim(self, rows: Array) -> Array:
        """Slots for new rows, in place of those unused for longest."""
        slots = np.sort(np.argpartition(self._used_at, len(rows) - 1)[: len(rows)])
        evicted = self._owner[slots]
        self._slot[evicted[evicted >= 0]] = -1
        self._slot[rows], self._owner[slots], self._used_at[slots] = slots, rows, self._clock
        return slots

    def _fetch(self, rows: Array) -> Array:
        self._clock += 1
        slots = self._slot[rows]
        self._used_at[slots[slots >= 0]] = self._clock
        missing = rows[slots < 0]
        if len(missing):
            fresh, chosen = self._claim(missing), self.points[missing]

            down = [
                (fresh[cut], chosen[cut])
                for cut in cuts(len(missing), tile_side(chosen) // (1 if chosen.work > 100 else 2))
            ]

            def fill(strip: tuple[slice, Points]) -> None:
                for slots, part in down:
                    self._table[slots, strip[0]] = self.kernel.tile(part, strip[1])

            map_tiles(self.kernel, fill, self._strips)
            self.evaluated += len(missing) * len(self.points)
        return np.asarray(self._slot[rows])

    def block(self, rows: Array) -> Array:
        """K[rows, rows]."""
        # Scattered reads of the table cost as much as a short inner product.
        known = (self._slot[rows] >= 0) & (self.points.work > 200 or len(self.points) < 4000)
        old, new = np.flatnonzero(known), np.flatnonzero(~known)
        chosen = self.points[rows[new]]
        if not len(old):
            return kernel_block(self.kernel, chosen, chosen)
        block = np.empty((len(rows), len(rows)), self._table.dtype)
        gather(self._table, self._slot[rows[old]], rows, block, old)
        if len(new):
            block[new] = block[:, new].T
            block[np.ix_(new, new)] = kernel_block(self.kernel, chosen, chosen)
        return block

    def times(self, rows: Array, change: Array, among: Array | None = None) -> Array:
        """K[among, rows] @ change."""
        n = len(self.points)
        if not len(self._table):
            targets = self.points if among is None else self.points[among]
            self.evaluated += len(rows) * len(targets)
            return kernel_times(self.kernel, targets, self.points[rows], change)
        out = np.zeros(n)
        order = np.argsort(self._slot[rows] < 0, kind="stable")  # use rows before evicting them
        for batch in cuts(len(rows), min(len(self._table), 1024)):
            out += combine(self._table, self._fetch(rows[order[batch]]), change[order[batch]])
        return out if among is None else out[among]

    def restrict(self, rows: Array) -> "KernelRows":
        """The kernel among the chosen points, starting with the rows that are already here."""
        subset = KernelRows(self.kernel, self.points[rows], self._spare, self.most_working)
        known = np.flatnonzero(self._slot[rows] >= 0)[: len(subset._table)]
        if len(known):
            sources, places = self._slot[rows[known]], subset._claim(known)
            parallel_map(
                lambda cut: gather(self._table, sources[cut], rows, subset._table, places[cut]),
                cuts(len(known), 256),
            )
        return subset


def combine(table: Array, slots: Array, factors: Array) -> Array:
    """Σ factors[k]·table[slots[k]]."""
    n, factors = table.shape[1], factors.astype(table.dtype)
    out = np.zeros(n, table.dtype)
    parallel_map(
        lambda cut: add_rows(table, slots, factors, cut.start, out[cut]),
        cuts(n, min(-(-n // 2), 8192) if n * len(slots) > 1 << 20 else n),
    )
    return out
