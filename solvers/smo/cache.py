"""Rows of the kernel matrix for the search, kept within a memory budget when they are dear."""

import math
from functools import cached_property

import numpy as np

from dualgap.problems.kernels.functions import Kernel
from dualgap.problems.kernels.products import cuts, kernel_block, kernel_times, map_tiles, tile_side
from dualgap.problems.kernels.tiles import DEAR_WORK, Points
from dualgap.problems.support import buffers
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.threads import parallel_map
from dualgap.solvers.smo.steps_jit import add_rows, gather

_WORTH_KEEPING = 24  # multiplications an entry; cheaper entries are recomputed faster than stored
_MOST_WORKING = 2048  # rows in a working set, whose block pair steps read at random
_BATCH = 256  # rows that are copied at once
_ALWAYS_KEPT = 3000  # rows, up to which even cheap entries are stored
_WHOLE, _WHOLE_IF_WASTEFUL = 2000, 800  # the most rows whose whole matrix is computed at once


class KernelRows:
    """The kernel among some points, with a least-recently-used cache of whole rows.

    A subset's cache lies in the memory that its parent has not used. If that is too little, it
    takes over the parent's, where its shorter rows go further, and hands them on to the next subset.
    """

    def __init__(
        self, kernel: Kernel, points: Points, numbers: Array, memory: Array, most_working: int
    ) -> None:
        self.kernel, self.points, self.most_working = kernel, points, most_working
        self.evaluated = 0  # entries
        self._numbers, self._memory = numbers, memory  # the points' own among all, rising
        n = len(points)
        capacity = min(len(memory) // n, n)
        cheap = kernel.name == "rbf" and points.work < _WORTH_KEEPING and n > _ALWAYS_KEPT
        if cheap or capacity < min(n, _BATCH):
            capacity = 0
        self._table = memory[: capacity * n].reshape(capacity, n)
        self._heir: KernelRows | None = None  # the subset that has taken over the memory
        self._forget()

    @classmethod
    def within(cls, kernel: Kernel, points: Points, memory_mb: float) -> "KernelRows":
        """A working set's block, and the tiles that fill it, are paid for before the cache."""
        n, entries = len(points), memory_mb * 2**20 / points.offsets.itemsize
        most_working = int(np.clip(math.sqrt(entries / 4), 256, _MOST_WORKING))
        size = int(np.clip(0.95 * entries - 2 * most_working**2, 0, 2 * n**2))
        memory = np.empty(size, points.offsets.dtype)  # pages cost nothing until they are used
        return cls(kernel, points, np.arange(n), memory, most_working)

    def _forget(self) -> None:
        capacity, n = self._table.shape
        self._slot, self._owner = np.full(n, -1), np.full(capacity, -1)
        self._used_at, self._clock = np.arange(capacity) - capacity, 0

    @property
    def dear(self) -> bool:
        return self.points.work >= DEAR_WORK

    @property
    def taken_over(self) -> bool:
        return self._heir is not None

    def holds_whole(self, moving: int) -> bool:
        """Whether the whole matrix is worth computing, if about this many of its rows are used."""
        n = len(self.points)
        wasteful = self.dear or (self.points.work >= _WORTH_KEEPING and 4 * moving < n)
        return n <= min(self.most_working, _WHOLE_IF_WASTEFUL if wasteful else _WHOLE)

    @cached_property
    def _strips(self) -> list[tuple[slice, Points]]:
        return [(cut, self.points[cut]) for cut in cuts(len(self.points), 1024)]

    def _claim(self, rows: Array) -> Array:
        """Slots for new rows, in place of those unused for longest. Empty ones go in order."""
        slots = np.sort(np.argpartition(self._used_at, len(rows) - 1)[: len(rows)])
        evicted = self._owner[slots]
        self._slot[evicted[evicted >= 0]] = -1
        self._slot[rows], self._owner[slots], self._used_at[slots] = slots, rows, self._clock
        return slots

    def _fetch(self, rows: Array) -> Array:
        self._clock, self._heir = self._clock + 1, None
        slots = self._slot[rows]
        self._used_at[slots[slots >= 0]] = self._clock
        missing = rows[slots < 0]
        if len(missing):
            fresh, chosen = self._claim(missing), self.points[missing]
            height = tile_side(chosen) // (1 if self.dear else 2)
            down = [(fresh[cut], chosen[cut]) for cut in cuts(len(missing), height)]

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
        if len(new) == len(rows) or (not self.dear and 2 * len(new) > len(rows)):
            chosen = self.points[rows]
            return kernel_block(self.kernel, chosen, chosen)
        block = buffers.empty((len(rows), len(rows)), self._table.dtype)
        gather(self._table, self._slot[rows[old]], rows, block, old)
        if len(new):
            chosen = self.points[rows[new]]
            block[new] = block[:, new].T
            block[np.ix_(new, new)] = kernel_block(self.kernel, chosen, chosen)
        return block

    def times(self, rows: Array, change: Array, among: Array | None = None) -> Array:
        """K[among, rows] @ change."""
        n = len(self.points)
        if not len(self._table) or (self.taken_over and among is not None):
            targets = self.points if among is None else self.points[among]
            self.evaluated += len(rows) * len(targets)
            change = change.astype(self._table.dtype)
            return kernel_times(self.kernel, targets, self.points[rows], change)
        out = np.zeros(n)
        order = np.argsort(self._slot[rows] < 0, kind="stable")  # use rows before evicting them
        for batch in cuts(len(rows), min(len(self._table), 1024)):
            out += combine(self._table, self._fetch(rows[order[batch]]), change[order[batch]])
        return out if among is None else out[among]

    def restrict(self, rows: Array) -> "KernelRows":
        """The kernel among the chosen points, starting with the rows that are already known."""
        known = np.flatnonzero(self._slot[rows] >= 0)
        unused = self._memory[np.count_nonzero(self._owner >= 0) * len(self.points) :]
        wanted = min(len(rows), 2 * len(known)) * len(rows)
        beside = not self.taken_over and wanted <= len(unused)
        subset = KernelRows(
            self.kernel, self.points[rows], self._numbers[rows],
            unused if beside else self._memory, self.most_working,
        )  # fmt: skip
        if not beside:
            holder = self
            while holder._heir is not None:
                holder = holder._heir
            subset._inherit(holder)
            self._forget()
            self._heir = subset
        elif len(known := known[: len(subset._table)]):
            sources, places = self._slot[rows[known]], subset._claim(known)
            parallel_map(
                lambda cut: gather(self._table, sources[cut], rows, subset._table, places[cut]),
                cuts(len(known), _BATCH),
            )
        return subset

    def _inherit(self, holder: "KernelRows") -> None:
        """Repack the rows of the cache that had this memory, and fill in the columns they lack."""
        n, width = len(self.points), len(holder.points)
        places = np.minimum(np.searchsorted(holder._numbers, self._numbers), width - 1)
        shared = holder._numbers[places] == self._numbers
        known = np.flatnonzero(shared & (holder._slot[places] >= 0))
        known = known[np.argsort(holder._slot[places[known]])][: len(self._table)]
        if not len(known):
            return
        sources, slots = holder._slot[places[known]], self._claim(known)
        batches = cuts(len(known), _BATCH)
        # No row may be overwritten before it is read. So longer rows close up, then spread out.
        if n > width:
            for cut in batches:
                holder._table[cut] = holder._table[sources[cut]]
            sources, batches = slots, batches[::-1]
        lacking, scratch = np.flatnonzero(~shared), np.empty((_BATCH, n), self._table.dtype)
        added = self.points[lacking]
        for cut in batches:
            gather(holder._table, sources[cut], places, scratch, slots[: len(slots[cut])])
            self._table[cut] = scratch[: len(slots[cut])]
            if len(lacking):
                self._table[cut, lacking] = kernel_block(
                    self.kernel, self.points[known[cut]], added
                )


def combine(table: Array, slots: Array, factors: Array) -> Array:
    """Σ factors[k]·table[slots[k]]."""
    n, factors = table.shape[1], factors.astype(table.dtype)
    out = np.zeros(n, table.dtype)
    parallel_map(
        lambda cut: add_rows(table, slots, factors, cut.start, out[cut]),
        cuts(n, min(-(-n // 2), 8192) if n * len(slots) > 1 << 20 else n),
    )
    return out
