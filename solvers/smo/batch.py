"""Solves and certifies the small pairs of a one-against-one SVM together.

Alone, a pair of a few rows costs a hundred times more in Python than in arithmetic. Here classes
are gathered into groups, and one kernel tile and one compiled call serve every pair that has a
class in each of two groups.
"""

import time
from dataclasses import replace
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from dualgap.problems.kernels.products import map_tiles
from dualgap.problems.problem import Problem
from dualgap.problems.spaces.kernel import KernelSpace
from dualgap.problems.support import compile_clock, deadline
from dualgap.problems.support.arrays import Array
from dualgap.solvers.results.pairs import Figures, PairRows, Pairs, Pool
from dualgap.solvers.results.solution import Solution

MOST_CLASS_ROWS = 700  # here, forming a pair's whole matrix costs as much as solving it alone
_GROUP_ROWS = 200  # which keeps a tile in cache, and a compiled call short enough to interrupt
_STEPS_PER_ROW = 100  # a pair that needs more is left to the methods that factorise
_AIM = 0.3  # of tol, which leaves room for rounding


class Group(NamedTuple):
    classes: Array  # consecutive
    rows: Array
    start: int  # of those rows, in order of class


class Batch:
    """Every pair's β, slack and certificate, as arrays.

    The tables have a column for each row, in order of class, and are laid out as `Expansion` is.
    """

    def __init__(self, whole: Problem, codes: Array, tol: float) -> None:
        assert isinstance(whole.space, KernelSpace)
        self.whole, self.space, self.codes, self.tol = whole, whole.space, codes, tol
        self.order = np.argsort(codes, kind="stable")
        self.sizes = np.bincount(codes)
        self.starts = np.concatenate([[0], np.cumsum(self.sizes)])
        count = len(self.sizes)
        self.members = np.column_stack(np.triu_indices(count, 1))
        self.betas = np.zeros((count - 1, len(codes)))
        self.slacks = np.zeros_like(self.betas)
        self.figures = np.full((len(self.members), len(Figures._fields)), np.nan)
        self.seconds = 0.0  # for each pair

    def solve(self, memory_mb: float) -> None:
        """Once time is up, the pairs that are left keep β = 0, with its certificate."""
        from dualgap.solvers.smo.batch_jit import solve_pairs

        started = time.perf_counter() - compile_clock.seconds()
        space, order, count = self.space, self.order, len(self.sizes)
        shift = float(space.shift.size)
        lengths = np.sqrt(np.abs(space.diagonal[order]) + shift)
        roundoffs, cost = space.roundoffs[order], self.whole.cost[order]
        groups = self._groups(memory_mb)

        def tile(first: Group, second: Group) -> Array:
            in_time = deadline.seconds_left() > 0
            return space.block(first.rows, second.rows) if in_time else np.empty((0, 0))

        own = map_tiles(space.kernel, lambda group: tile(group, group), groups)

        def task(both: tuple[int, ...]) -> None:
            first, second = groups[both[0]], groups[both[1]]
            upper, lower = own[both[0]], own[both[1]]
            between = upper if first is second else tile(first, second)
            down, across = np.nonzero(first.classes[:, None] < second.classes)
            i, j = first.classes[down], second.classes[across]
            pairs = np.column_stack([i * (2 * count - i - 3) // 2 + j - 1, i, j])
            rows = int(self.sizes[first.classes].max() + self.sizes[second.classes].max())
            steps = _STEPS_PER_ROW * (rows + 20) if deadline.seconds_left() > 0 else 0
            solve_pairs(
                pairs, self.starts, first.start, second.start, upper, between, lower, lengths,
                roundoffs, shift, cost, _AIM * self.tol, steps, self.betas, self.slacks,
                self.figures,
            )  # fmt: skip

        map_tiles(space.kernel, task, list(combinations_with_replacement(range(len(groups)), 2)))
        spent = time.perf_counter() - compile_clock.seconds() - started
        self.seconds = max(spent, 0.0) / len(self.members)

    def _groups(self, memory_mb: float) -> list[Group]:
        """Of the small classes. Each group's own tile is held throughout, within `memory_mb`."""
        most = min(MOST_CLASS_ROWS, memory_mb * 2**20 / 8 / len(self.codes))
        runs: list[list[int]] = []
        for k in np.flatnonzero(self.sizes <= most).tolist():
            follows = runs and runs[-1][-1] == k - 1
            if follows and self.starts[k + 1] - self.starts[runs[-1][0]] <= min(most, _GROUP_ROWS):
                runs[-1].append(k)
            else:
                runs.append([k])
        ends = [(int(self.starts[run[0]]), int(self.starts[run[-1] + 1])) for run in runs]
        return [
            Group(np.array(run), self.order[start:end], start)
            for run, (start, end) in zip(runs, ends, strict=True)
        ]

    def unproved(self) -> list[int]:
        """The numbers of the pairs that are not certified."""
        proved = Figures(*self.figures.T).bound <= self.tol
        return list(np.flatnonzero(~proved).tolist())

    def has_answer(self, number: int) -> bool:
        return bool(np.isfinite(self.figures[number]).all())

    def parts(self, alone: dict[int, Solution]) -> tuple[Pairs, PairRows]:
        """An `Ensemble`'s solutions and rows, given those solved alone, the first among them."""
        figures, rows = Figures(*self.figures.T), PairRows(self.codes)
        for number, solution in alone.items():
            i, j = self.members[number]
            own = rows.of(i, j)
            lines = np.where(self.codes[own] == i, j - 1, i)
            self.betas[lines, rows.columns[own]] = solution.model.expansion(len(own))
            figures.intercept[number] = solution.intercept
            figures.primal[number] = solution.objective

        used = self.betas.any(axis=0)
        support = self.order[used]
        distinct = np.sort(support)
        pool = Pool(distinct)
        if self.space.kernel.name != "precomputed":
            pool = Pool(distinct, self.space.kernel, self.whole.data.X[distinct])
        by_class = np.split(self.order, self.starts[1:-1])
        small = np.min_scalar_type(self.sizes.max())
        weights = self.whole.data.weights
        pairs = Pairs(
            pool=pool,
            positions=np.searchsorted(distinct, support),
            vector_codes=self.codes[support],
            beta=self.betas.compress(used, axis=1),
            earlier=np.array([np.searchsorted(own, support).astype(small) for own in by_class]),
            sizes=self.sizes,
            figures=self.figures,
            rigorous=bool(self.space.shift.verified),
            seconds=self.seconds,
            alone={},
            rows=rows,
            slacks=self.slacks,
            weights=None if (weights == 1).all() else weights.copy(),
        )
        first = alone[0].training
        assert first is not None
        for number, solution in alone.items():
            assert solution.training is not None
            training = replace(solution.training, mean=first.mean, spread=first.spread)
            pairs.alone[number] = replace(solution, model=pairs.model(number), training=training)
        return pairs, rows
