"""Working-set SMO for kernel SVMs, which does not need the whole kernel matrix.

The worst violators are solved among themselves by pair steps, and one tiled product then updates
every slope. Once most rows are settled the rest become a smaller problem, recursively. Kernel
entries are float32 where that is safe, and their error is removed by iterative refinement.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dualgap.problems.points import Point
from dualgap.problems.formulations.hinge import HingeProblem
from dualgap.problems.kernels.functions import Precomputed
from dualgap.problems.spaces.kernel import KernelSpace, kernel_times
from dualgap.problems.support.arrays import Array, smallest
from dualgap.solvers.core.run import Run
from dualgap.solvers.smo.cache import KernelRows, combine
from dualgap.solvers.smo.steps_jit import pair_steps, survey

_FRESH = 512  # new rows in a working set


@dataclass
class Dual:
    """β = αy within its box, and the dual's gradient y − Kβ, on some of the rows."""

    beta: Array
    slopes: Array
    low: Array
    high: Array
    b: float = 0.0

    def __getitem__(self, rows: Array) -> "Dual":
        return Dual(self.beta[rows], self.slopes[rows], self.low[rows], self.high[rows], self.b)


class _Search:
    def __init__(self, problem: HingeProblem, run: Run, dual: Dual, patience: float) -> None:
        self.run, self.balance = run, problem.data.fit_intercept
        self.value = float(dual.beta @ (problem.data.y + dual.slopes)) / 2
        self.work = 0.0  # nanoseconds, by a model, spent on pair steps since the last real gain
        self.patience = patience * (1e8 + 1e5 * problem.data.n)
        self.certificate_seconds = 0.0
        self._milestone, self.random = math.inf, np.random.default_rng(0)

    @property
    def stopped(self) -> bool:
        out_of_time = self.run.seconds_left <= self.certificate_seconds
        return self.run.spent or out_of_time or self.work > self.patience

    def gap(self, dual: Dual, excess: Array) -> float:
        """The gap at a good intercept: the median slope of the free rows, if there are any."""
        if self.balance:
            rises, falls = dual.beta < dual.high, dual.beta > dual.low
            free = dual.slopes[rises & falls]
            if len(free) > 2:
                dual.b = float(np.partition(free, len(free) // 2)[len(free) // 2])
            elif rises.any() and falls.any():
                dual.b = float(dual.slopes[rises].max() + dual.slopes[falls].min()) / 2
        reach = 2 * self.value if self.value > 0 else 1.0
        return survey(dual.slopes, dual.beta, dual.low, dual.high, dual.b, reach, excess)[0]

    def descend(self, rows: KernelRows, dual: Dual, tol: float, floor: float = 0.0) -> None:
        """Raise the dual until the gap on these rows is under `tol` of it, or under `floor`."""
        n = len(dual.beta)
        excess, recent, wait = np.empty(n), np.zeros(0, np.intp), 0
        whole = rows.block(np.arange(n)) if rows.holds_whole() else None
        while not self.stopped:
            gap = self.gap(dual, excess)
            if not gap > max(tol * self.value, floor) and self.value > 0:
                return
            if gap < self._milestone / 3:
                self._milestone, self.work = gap, 0.0
            self.run.advance(1, min(gap / self.value, 1.0) if self.value > 0 else None)
            if whole is None and not wait and self.value > 0:
                active = unsettled(excess)
                if len(active) < 0.6 * n:
                    self._descend_on(rows, dual, active, tol / 2, max(floor, gap / 50))
                    wait = 1
                    continue
            wait = 0
            working = (
                np.arange(n)
                if whole is not None
                else _working_set(dual, recent, self.random, rows.most_working // 2)
            )
            block = rows.block(working) if whole is None else whole
            change = self._pair_steps(block, dual, working, 0.1 if whole is None else 0.01)
            moved = np.flatnonzero(change)
            if not len(moved):
                return
            if whole is not None:
                dual.slopes -= combine(whole, moved, change[moved])
            else:
                began, evaluated = time.perf_counter(), rows.evaluated
                dual.slopes -= rows.times(working[moved], change[moved])
                if not floor and rows.evaluated > evaluated:
                    each = (time.perf_counter() - began) / (rows.evaluated - evaluated)
                    self.certificate_seconds = 1.5 * each * n * np.count_nonzero(dual.beta)
            recent = working[moved]

    def _descend_on(
        self, rows: KernelRows, dual: Dual, active: Array, tol: float, floor: float
    ) -> None:
        part = dual[active]
        self.descend(rows.restrict(active), part, tol, floor)
        change = part.beta - dual.beta[active]
        dual.beta[active], dual.slopes[active], dual.b = part.beta, part.slopes, part.b
        moved, rest = np.flatnonzero(change), np.ones(len(dual.beta), dtype=bool)
        rest[active] = False
        if len(moved):
            dual.slopes[rest] -= rows.times(active[moved], change[moved], np.flatnonzero(rest))

    def _pair_steps(self, block: Array, dual: Dual, working: Array, cut: float) -> Array:
        """Improve β on the working rows, and return its change."""
        part = dual[working]
        before, slopes = part.beta.copy(), part.slopes - dual.b
        size = 2.0 ** math.frexp(float(block.diagonal().max()))[1] / 2  # a power of two is exact
        K = block if 0.1 < size < 10 else block / size
        size = 1.0 if K is block else size
        moved, beta = slopes.astype(K.dtype), size * part.beta
        low, high, count = size * part.low, size * part.high, len(working)
        if not self.balance:  # a row at the origin with an open box takes up the imbalance
            K, moved, beta = np.pad(K, (0, 1)), np.pad(moved, (0, 1)), np.pad(beta, (0, 1))
            low, high = np.append(low, -np.inf), np.append(high, np.inf)
        steps = pair_steps(K, moved, beta, low, high, cut, 20 * count + 2000)
        self.work += 2e5 + steps * (30 + 0.4 * count)
        dual.beta[working] = beta = beta[:count] / size
        change = beta - before
        self.value += float(change @ (slopes + moved[:count])) / 2
        return np.asarray(change)


def unsettled(excess: Array) -> Array:
    """The rows that are free, or held at a bound by little more than a typical violation."""
    violations = np.maximum(excess, 0)
    typical = math.sqrt(violations @ violations / (np.count_nonzero(violations) + 1))
    return np.flatnonzero(excess >= -2 * typical)


def _working_set(dual: Dual, recent: Array, random: np.random.Generator, half: int) -> Array:
    """The free rows that moved last, and a draw of violators from each side.

    The very worst violators crowd together, so fixing them alone overshoots. A draw that only
    leans towards them halves the number of rounds.
    """
    kept = recent[(dual.beta[recent] < dual.high[recent]) & (dual.beta[recent] > dual.low[recent])]
    kept = random.permutation(kept)[:half]
    share, chosen = max(min(_FRESH, half), len(kept)) // 2, [kept]
    for movable, sign in ((dual.beta < dual.high, 1), (dual.beta > dual.low, -1)):
        movable[kept] = False
        rows = np.flatnonzero(movable)
        want = sign * (dual.slopes[rows] - dual.b)
        if np.count_nonzero(want > 0) > share:
            rows, want = rows[want > 0], want[want > 0]
            want = want**0.03 * random.random(len(want))
        rows = rows[smallest(-want, share)]
        chosen.append(rows)
    return np.unique(np.concatenate(chosen))


def _rows(space: KernelSpace, single: bool, memory_mb: float) -> KernelRows:
    kernel, points = space.kernel, space.points
    if space.held is not None:
        kernel = Precomputed(space.held)
        points = kernel.embed(space.held)
    points = points.astype(np.float32) if single else points
    # A working set's block, and the tiles that fill it, are paid for before the cache.
    budget, entry = memory_mb * 2**20, 2 * points.offsets.itemsize
    most_working = int(np.clip(math.sqrt(budget / 2 / entry), 256, 2048))
    return KernelRows(kernel, points, max(0.95 * budget - entry * most_working**2, 0), most_working)


def _fits_single(space: KernelSpace) -> bool:
    return space.held is None and space.kernel.fits_single(space.points)


def _propose(run: Run, rows: KernelRows, dual: Dual, tol: float, patience: float) -> _Search:
    problem = run.problem
    assert isinstance(problem, HingeProblem) and isinstance(problem.space, KernelSpace)
    search = _Search(problem, run, dual, patience)
    search.descend(rows, dual, tol)
    if rows.points.offsets.dtype == np.float32 and not search.stopped:
        _refine(problem.space, search, rows, dual, tol)
    if run.seconds_left <= search.certificate_seconds:
        run.deadline = -math.inf  # what is left belongs to the certificate
    return search


def smo(
    problem: HingeProblem, run: Run, start: Point | None, memory_mb: float, patience: float = 1
) -> None:
    run.enter("smo")
    space, y = problem.space, problem.data.y
    assert isinstance(space, KernelSpace)
    whole_mb = 8 * len(y) ** 2 / 2**20
    # Other kernels may make sparse rows dense, which a tall strip of them would not survive.
    on_text = space.points.like_text and space.kernel.name in ("rbf", "poly")
    if on_text and space.held is None and 3 * whole_mb <= memory_mb:
        # Most such rows become support vectors, and float32 makes their entries no cheaper.
        space, memory_mb = space.holding(), memory_mb - whole_mb
        run.problem = problem.on(space)
    dual = Dual(np.zeros(len(y)), y.copy(), *problem.signed_box())
    judged = None if start is None else run.best or run.offer(start)
    single, previous, tol = _fits_single(space), math.inf, 0.7 * run.tol
    for _ in range(8):
        if judged is not None:
            dual.beta, dual.slopes = judged.alpha * y, y - judged.scores
        search = _propose(run, _rows(space, single, memory_mb), dual, tol, patience)
        judged = run.offer(Point(alpha=np.abs(dual.beta)))
        if run.finished or search.stopped or judged.certificate.rounding > run.tol:
            return
        if not judged.certificate.bound < previous / 4:
            if not single:
                return
            single = False
        previous, tol = judged.certificate.bound, tol / 2


def smo_path(runs: Sequence[Run], space: KernelSpace, memory_mb: float) -> None:
    """Rising values of C, which share one cache of rows and one float64 pass for their verdicts."""
    y, rows = space.data.y, _rows(space, _fits_single(space), memory_mb)
    beta, slopes, points, before = np.zeros(len(y)), y.copy(), [], math.inf
    for run in runs:
        problem = run.problem
        assert isinstance(problem, HingeProblem)
        run.enter("smo")
        low, high = problem.signed_box()
        # Where rows at the bound carry the model they stay there, so scale β with C.
        ratio, norm2, mass = problem.C / before, beta @ (y - slopes), beta @ y
        if 1 < ratio < math.inf and mass > (ratio + 1) / 2 * norm2:
            capped = np.abs(beta) == before * problem.data.weights
            beta = np.where(capped, low + high, np.clip(beta * ratio, low, high))
            slopes = y - ratio * (y - slopes)
        dual, before = Dual(beta, slopes, low, high), problem.C
        _propose(run, rows, dual, 0.6 * run.tol, 1)
        points.append(Point(alpha=np.abs(beta)))
    del rows
    betas = [
        run.problem.feasible_multipliers(p).alpha * y for run, p in zip(runs, points, strict=True)
    ]
    ready = space.expecting(betas)
    for run, point in zip(runs, points, strict=True):
        run.problem = run.problem.on(ready)
        run.offer(point)


def _refine(space: KernelSpace, search: _Search, rows: KernelRows, dual: Dual, tol: float) -> None:
    """Where float32 error in the slopes could cost the certificate, redo those near the margin."""
    support = np.flatnonzero(dual.beta)
    free = np.flatnonzero((dual.beta > dual.low) & (dual.beta < dual.high))
    if not len(free):
        return
    vectors, weights = space.points[support], dual.beta[support]

    def exact(index: Array) -> Array:
        scores = kernel_times(space.kernel, space.points[index], vectors, weights)
        return np.asarray(space.data.y[index] - scores)

    probe = free[:: max(1, len(free) // 24)]
    noise = float(np.abs(exact(probe) - dual.slopes[probe]).mean())
    room = np.minimum((dual.high - dual.low)[free], 2 * search.value).sum()
    if noise * room / 2 > tol * search.value:
        near = np.flatnonzero(np.abs(dual.slopes - dual.b) < 100 * noise + 1e-3)
        near = np.union1d(near, free)
        part = dual[near]
        part.slopes = exact(near)
        search.descend(rows.restrict(near), part, tol, 1e-300)
        dual.beta[near], dual.slopes[near] = part.beta, part.slopes
