"""The proximal Newton subproblem: the least of  −v·p + ½pᵀ(H + damping)p + R(w + p).

Coordinate descent finds the support, and Newton steps on that support finish, as in Wen, Yin,
Goldfarb and Zhang, A fast algorithm for sparse reconstruction based on shrinkage, subspace
optimization and continuation (2010). So the work hardly grows with the columns' correlation.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from dualgap.problems.support import buffers, deadline
from dualgap.problems.support.arrays import Array
from dualgap.solvers.proximal import subproblem_jit as jit
from dualgap.solvers.proximal.entries import Entries
from dualgap.solvers.proximal.hessian import Hessian

_MOST_ROUNDS = 30  # of sweeps and a Newton step; the outer iteration goes on from there
_MOST_SWEEPS = 8  # in a round, if the support will not settle
_FAST_SWEEP = 0.4  # sweeps that cut the residual to this share need no help
_MOST_CG_STEPS = 200
_ROWS_PER_STEP = 300  # a Cholesky factor costs one step for each so many of its rows
_MOST_SHORTENINGS = 6
_FIRST_DAMPING = 1e-4
_CG_FORCING = 1e-2  # of the residual, beyond which it is better to look at the support again
_FEW_CHANGES = 0.1  # of the members, below which updating a factor beats starting afresh


class NotDefiniteError(ArithmeticError):
    """Rounding has outweighed the damping."""


class Subproblem:
    """It keeps its Cholesky factor from one solve to the next, while the ridge stays the same."""

    def __init__(self, entries: Entries, hessian: Hessian) -> None:
        self.hessian, self.H, self.ridge = hessian, hessian.operator, np.zeros(0)
        room = 0 if hessian.gram is None else len(hessian.gram)
        self.factor, self.members = buffers.empty((room, room)), np.empty(room, np.int64)
        self.count = 0  # of the members, on which the factor is
        self.radial_damping = 0.0  # a share: see `_projected_step`
        self.passes = 0  # products with H in the last solve
        self.cover(entries)

    def cover(self, entries: Entries) -> None:
        """The Hessian's entries, which begin with any that it had before."""
        self.entries, self.work = entries, np.empty(len(entries))
        self.overlap: Array | float = 1.0  # this times H's diagonal bounds each block of H
        if entries.grouped and self.hessian.gram is not None:
            self.overlap = jit.overlaps(self.H, entries.starts)
        elif entries.grouped:  # by the trace, and diag p − ppᵀ is within twice its diagonal
            sizes, classes = np.diff(entries.starts), len(self.hessian.h)
            self.overlap = np.repeat(np.maximum(sizes / classes * min(classes, 2), 1), sizes)

    def solve(
        self, w: Array, v: Array, scale: float, damping: Array, allowed: Array, forcing: float
    ) -> tuple[Array, float]:
        """w + p, and its residual against that `allowed`, for the Hessian scale·H.

        It may stop once that residual is a share `forcing` of the first.
        """
        entries, ridge = self.entries, (self.entries.l2 + damping) / scale
        if np.abs(ridge[: len(self.ridge)] / self.ridge - 1).max(initial=0) > 1e-12:
            self.count = 0
        self.ridge = ridge
        self.x, self.state, self.l1 = w.copy(), self.hessian.state(), entries.l1 / scale
        self.linear, self.allowed = -(v + damping * w) / scale, allowed / scale
        self.metric = self.overlap * self.hessian.diagonal + self.ridge
        self.passes = 0
        residual = self._sweep()[0]
        goal = max(forcing * residual, 1.0)
        for _ in range(_MOST_ROUNDS):
            for _ in range(_MOST_SWEEPS):
                before, (residual, switched) = residual, self._sweep()
                if residual <= goal:
                    return self.x, residual
                if residual > _FAST_SWEEP * before and switched <= len(w) // 200:
                    break
            if deadline.seconds_left() <= 0:
                break
            self._newton_step(goal)
            if (residual := self._sweep()[0]) <= goal:
                break
        return self.x, residual

    def _sweep(self) -> tuple[float, int]:
        entries = self.entries
        self.passes += 1
        return jit.sweep(
            self.H, self.state, self.x, self.linear, self.ridge, self.metric,
            self.l1, entries.low, entries.high, entries.starts, self.allowed, self.work,
        )  # fmt: skip

    def _newton_step(self, goal: float) -> None:
        entries, x = self.entries, self.x
        moving = (entries.norms(x) > 0) | (self.l1 == 0)
        if entries.bounded:
            moving &= (entries.low < x) & (x < entries.high)
        if not moving.any():
            return
        if self.hessian.gram is None or entries.grouped:
            self._projected_step(np.flatnonzero(moving), goal)
            return
        kept, wanted = np.count_nonzero(moving[self.members[: self.count]]), moving.sum()
        if not kept or self.count + wanted - 2 * kept > _FEW_CHANGES * wanted:
            members = np.flatnonzero(moving)
            # The likeliest to leave are last, where that is cheap.
            members = members[np.argsort(-np.abs(x[members]) * np.sqrt(self.metric[members]))]
            flat = np.zeros(len(members))
            self._factorise(members, flat, flat)
        self.count = jit.update_factor(
            self.H, self.ridge, self.factor, self.members, self.count, moving
        )
        if self.count < 0:
            raise NotDefiniteError
        self.count = jit.active_set_step(
            self.H, self.state, x, self.linear, self.ridge,
            self.l1, entries.low, entries.high, self.factor, self.members, self.count,
        )  # fmt: skip

    def _factorise(self, members: Array, bend: Array, unit: Array) -> None:
        matrix = buffers.empty((len(members), len(members)))
        jit.assemble(self.H, self.ridge, members, self.entries.block, bend, unit, matrix)
        upper, failed = lapack.dpotrf(matrix.T, overwrite_a=True, clean=False)
        if failed:
            raise NotDefiniteError
        self.count = count = len(members)
        self.members[:count], self.factor[:count, :count] = members, upper.T

    def _projected_step(self, members: Array, goal: float) -> None:
        """A Newton step by conjugate gradients. A block that passes zero on it stops there."""
        entries, x = self.entries[members], self.x[members]
        l1, ridge = self.l1[members], self.ridge[members]
        norms = entries.norms(x) + 1e-300
        unit = x / norms
        # The Hessian of λ‖x‖ is bend·(I − uuᵀ). Leaving out uuᵀ would give a majoriser, as in
        # iteratively reweighted least squares, so leaving out a share of it damps the step.
        bend, radial = l1 / norms, unit * np.sqrt(1 - self.radial_damping)
        if not entries.grouped:
            bend, radial = bend * self.radial_damping, 0 * unit
        slope = self.linear[members] + ridge * x + jit.products(self.H, self.state, members)

        def times(p: Array) -> Array:
            product = jit.products(self.H, self._state_of(members, p), members) + ridge * p
            return np.asarray(product + bend * (p - radial * entries.block_sums(radial * p)))

        precondition = self._preconditioner(entries, members, radial, bend)
        limit = goal * self.allowed[members] / 2
        most = _MOST_CG_STEPS if self.hessian.gram is None else 2 + len(x) // _ROWS_PER_STEP
        step, solved = _conjugate_gradients(times, precondition, -(slope + l1 * unit), limit, most)
        if not solved:
            self.count = 0
        for attempt in range(_MOST_SHORTENINGS):
            new = np.clip(x + step, entries.low, entries.high)
            new[(entries.block_sums(new * unit) <= 0) & (l1 > 0)] = 0
            change = new - x
            state = self._state_of(members, change)
            curvature = jit.products(self.H, state, members) + ridge * change
            growth = change * (new + x) / (entries.norms(new) + norms)  # of ‖x‖, by entry
            if change @ (slope + curvature / 2) + l1 @ growth < 0:
                self.x[members] = new
                self.state += state
                if not attempt:
                    self.radial_damping /= 4
                return
            step /= 3
            self.radial_damping = min(max(3 * self.radial_damping, _FIRST_DAMPING), 1.0)

    def _state_of(self, members: Array, p: Array) -> Array:
        state = self.hessian.state()
        jit.move(self.H, state, members, p)
        self.passes += 1
        return state

    def _preconditioner(
        self, entries: Entries, members: Array, unit: Array, bend: Array
    ) -> Callable[[Array], Array]:
        """A Cholesky factor, which may be an earlier step's, or else H's diagonal stands for H."""
        if self.hessian.gram is not None:
            kept = np.array_equal(members, self.members[: self.count])
            if not kept or len(members) < _ROWS_PER_STEP:
                self._factorise(members, bend, unit)
            return self._by_factor
        diagonal = (self.hessian.diagonal + self.ridge)[members]
        inverse: Array = 1 / (diagonal + bend)
        if not entries.grouped:
            return lambda residual: inverse * residual
        # The Sherman-Morrison formula, for each block.
        denominator = self.radial_damping + entries.block_sums(unit**2 * diagonal * inverse)
        weight = bend / (denominator + 1e-300) * unit * inverse
        return lambda r: inverse * r + weight * entries.block_sums(unit * inverse * r)

    def _by_factor(self, residual: Array) -> Array:
        solved = residual.copy()
        jit.solve(self.factor, solved)
        return solved


def _conjugate_gradients(
    times: Callable[[Array], Array],
    precondition: Callable[[Array], Array],
    residual: Array,
    limit: Array,
    most_steps: int,
) -> tuple[Array, bool]:
    """The step, and whether it met its goal."""
    goal = max(1.0, _CG_FORCING * float(np.abs(residual / limit).max()))
    step, direction = np.zeros(len(residual)), precondition(residual)
    energy = residual @ direction
    for _ in range(most_steps):
        product = times(direction)
        if not (curvature := direction @ product) > 0:
            break
        step += energy / curvature * direction
        residual = residual - energy / curvature * product
        if np.abs(residual / limit).max() <= goal:
            return step, True
        if deadline.seconds_left() <= 0:
            break
        scaled, before = precondition(residual), energy
        energy = residual @ scaled
        direction = scaled + energy / before * direction
    return step, False
