"""Proximal Newton on one working set (Lee, Sun and Saunders, 2014), as in glmnet and newGLMNET.

A β that is merely the loss's slope misses the dual's constraints by the gradient's residual, so
its gap is first order in that. Our own remedy is to move β by the same curvature that the step
used, whether fresh or stale. That β meets the constraints as well as the subproblem was solved,
and its gap is second order in the step.
"""

import math

import numpy as np

from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import Array, Intercept
from dualgap.solvers.core import costs
from dualgap.solvers.core.run import Run
from dualgap.solvers.proximal import losses_jit
from dualgap.solvers.proximal.columns import ColumnStore
from dualgap.solvers.proximal.entries import Entries
from dualgap.solvers.proximal.hessian import Hessian, gram_cost, pass_cost
from dualgap.solvers.proximal.losses import SmoothLoss, Terms
from dualgap.solvers.proximal.subproblem import NotDefiniteError, Subproblem

_MOST_STEPS = 60  # on one working set
_LEAST_DAMPING = 1e-13  # of the most curvature that a column can have; it keeps H definite
_LESS_DAMPING = 1e-6  # after each answer that is not certified
_SLOW = 0.03  # a step that leaves this share of the error had a poor Hessian
_SWEEPS = 25  # about how many one subproblem takes
_SURPLUS = 1.3  # the most by which a working set may exceed the one that is wanted
_FORCING = 0.03  # the residual that a subproblem may leave, while Newton's method is far off
_ROUNDING = 1e-14  # of the objective: a smaller decrease cannot be seen
_ARMIJO = 0.05  # the share of the predicted fall that a step must achieve
_MOST_BACKTRACKS = 40


class Iterate:
    """θ and its scores, with the copies and factors that outlast a change of loss or working set."""

    def __init__(self, problem: Problem, loss: SmoothLoss, memory_mb: float) -> None:
        self.data, self.all = problem.data, Entries.of(problem)
        self.store, self.memory_mb = ColumnStore.of(problem.data), memory_mb
        self.shape = (*(self.data.class_shape or (1,)), self.data.n)
        self.theta, self.scores = np.zeros(len(self.all)), np.zeros(self.shape)
        self.chosen = np.zeros(len(self.all), dtype=bool)  # the working set
        self.damping, self.precise = _LEAST_DAMPING, False
        self._least_damping = _LEAST_DAMPING
        self._subproblem: Subproblem | None = None
        self._sweeps = _SWEEPS  # the most that a subproblem without a Gram matrix has taken
        self._wasted = 0.0  # the cost of the steps that a fresh Hessian might have spared
        self.use(loss)

    def use(self, loss: SmoothLoss) -> None:
        self.loss, self.terms = loss, loss(self.scores)
        self.beta = self.terms.beta  # the best dual point that is known

    def renew_hessian(self) -> None:
        """A stale one can make the estimated gap pass where the true gap does not."""
        self._subproblem = None

    def damp_less(self) -> None:
        """An outlier sets its column's most curvature, far above any that the fit meets."""
        self._least_damping *= _LESS_DAMPING
        self.damping = self._least_damping

    def move_to(self, theta: Array, loss: SmoothLoss) -> None:
        if self.all.bounded:
            theta = np.clip(theta, self.all.low, self.all.high)
        support = np.flatnonzero(theta != 0)
        self.theta = theta
        self.scores = self.store.design(self.all[support]).times(theta[support], self.shape)
        self.use(loss)

    def start_at(self, coef: Array, intercept: Intercept) -> None:
        theta = self.data.to_local(coef, intercept).reshape(self.data.d + 1, -1)
        theta[-1] += self.store.centre @ theta[:-1]
        self.move_to(self.all.flat(theta), self.loss)

    def point(self) -> Point:
        theta = np.zeros((self.data.d + 1, len(self.scores)))
        support = np.flatnonzero(self.theta != 0)
        theta.put(self.all.position[support], self.theta[support])
        theta[-1] -= self.store.centre @ theta[:-1]
        if not self.data.class_shape:
            return Point(*self.data.from_local(theta[:, 0]), self.beta[0])
        # Adding one number to every class of a free column changes no probability.
        free = np.unique(self.all.column[self.all.l1 == 0])
        theta[free] -= theta[free].mean(axis=1, keepdims=True)
        coef, intercept = self.data.from_local(theta)
        return Point(coef, intercept - intercept.mean(), np.ascontiguousarray(self.beta.T))

    def work_on(self, wanted: Array) -> None:
        """The mask holds whole blocks, and every entry that is not zero.

        Entries that are no longer wanted stay, if that lets the Hessian be kept.
        """
        added, subproblem = np.flatnonzero(wanted & ~self.chosen), self._subproblem
        held, count = np.count_nonzero(self.chosen), np.count_nonzero(wanted)
        if held + len(added) <= _SURPLUS * count + 16:
            if not len(added):
                return
            if subproblem and held + len(added) <= subproblem.hessian.room:
                self._wasted += 2 * self._pass_cost + 2 * len(added) / held * self._hessian_cost
                if self._wasted < self._hessian_cost / 2:
                    self._take(np.append(self.entries.index, added))
                    subproblem.hessian.extend(self.design)
                    subproblem.cover(self.entries)
                    return
        self._take(np.flatnonzero(wanted))
        self._subproblem = None

    def _take(self, index: Array) -> None:
        self.chosen, self.entries = np.zeros_like(self.chosen), self.all[index]
        self.chosen[index] = True
        self.design = self.store.design(self.entries)
        self._sizes = self.store.sizes[self.entries.column]
        self._sizes[self._sizes == 0] = 1
        self._stored = self.design.stored()

    def minimise(self, tol: float, run: Run, v: Array | None = None) -> bool:
        """Step until the gap on the working set is about `tol`, and say whether it got there.

        v is Zᵀβ for the whole of θ, if that is at hand.
        """
        if not self.chosen.any():
            return True
        v = None if v is None else v[self.entries.index]
        forcing, previous = _FORCING, math.inf
        for step in range(_MOST_STEPS):
            if run.spent:
                break
            run.advance(1)
            v = self.design.transposed_times(self.terms.beta) if v is None else v
            try:
                gap, residual, decrease = self._step(v, tol, forcing)
            except NotDefiniteError:
                if self.precise:
                    self.damping *= 100
                self.precise, self._subproblem = True, None
                continue
            if gap <= tol and residual <= 1:
                return True
            if abs(decrease) <= _ROUNDING and not gap * residual < previous / 2:
                break
            previous, v = gap * residual, None
            forcing = 0.0 if gap <= 30 * tol else _FORCING
            self._review_hessian(step, gap > max(_SLOW * decrease, tol) or self._has_other_rows())
        return False

    def _step(self, v: Array, tol: float, forcing: float) -> tuple[float, float, float]:
        """The relative gap of the new β, its residual against that allowed, and the decrease."""
        entries, terms, w = self.entries, self.terms, self.theta[self.entries.index]
        subproblem = self._subproblem or self._new_subproblem()
        hessian, scale = subproblem.hessian, terms.level / subproblem.hessian.level
        penalty = entries.penalty(w)
        objective = terms.value + penalty + 1e-300
        allowed = self._allowed(tol, objective, penalty)
        most_curvature = terms.level * self._sizes**2
        damping = self.damping * most_curvature + 10 * hessian.error * scale * hessian.diagonal
        if hessian.gram is not None and not entries.grouped:  # an exact solve is then cheap
            forcing = 0.0
        x, residual = subproblem.solve(w, v, scale, damping, allowed, forcing)

        if hessian.gram is None:
            self._sweeps = max(self._sweeps, subproblem.passes)

        p = x - w
        change = self.design.times(p, self.shape)
        slope = entries.penalty(x) - penalty - float(v @ p)
        length, new = self._search(w, p, change, objective, slope)
        self.theta[entries.index] = x if length == 1 else w + length * p
        self.scores = self.scores + length * change
        self.terms, self.beta = new, new.beta
        if length < 1:  # Levenberg's rule, with enough damping to have made the step this short
            energy = -slope / (most_curvature @ p**2 + 1e-300)
            self.damping = max(self.damping, min(energy * (1 / max(length, 1e-6) - 1) / 10, 1e12))
            return math.inf, math.inf, -slope * length / objective
        self.damping = max(self.damping / 10, self._least_damping)

        if scale != 1:
            change *= scale
        self.beta, gap, outside = losses_jit.linearised(
            terms.beta, hessian.h, hessian.a, change, *new[1:3]
        )
        roots = np.sqrt(scale * hessian.diagonal)
        missed = damping * np.abs(p) + hessian.error * roots * np.linalg.norm(roots * p)
        missed += outside * self._sizes
        return gap / objective, max(residual, float((missed / allowed).max())), -slope / objective

    def _search(
        self, w: Array, p: Array, change: Array, objective: float, slope: float
    ) -> tuple[float, Terms]:
        """Armijo's rule, backtracking to the least of a parabola."""
        length = 1.0
        for _ in range(_MOST_BACKTRACKS):
            new = self.loss(self.scores + length * change)
            rise = new.value + self.entries.penalty(w + length * p) - objective
            if rise <= _ARMIJO * length * slope + _ROUNDING * objective:
                return length, new
            least = -slope * length / (2 * (rise - slope * length))
            length *= min(least, 0.5) if least > 0.1 else 0.1
        return 0.0, self.terms

    def _allowed(self, tol: float, objective: float, penalty: float) -> Array:
        """The residuals that would add about `tol` to the relative gap.

        Scaling β down by a share costs that share of R(w). A ridge makes the cost quadratic. The
        repair of a free column's residual moves the others' by as much for their sizes, and β too.
        """
        entries, budget = self.entries, tol * objective
        share = min(budget / (penalty + 1e-300) / 2, 0.1)
        allowed = np.maximum(share * entries.l1, np.sqrt(budget / len(entries) * entries.l2))
        mass = math.sqrt(self.data.n * np.vdot(self.terms.beta, self.terms.beta))  # ≥ Σ|β|
        per_size = np.min(allowed / self._sizes, where=allowed > 0, initial=tol * mass / 2)
        allowed = np.where(allowed > 0, allowed, per_size * self._sizes)
        return np.asarray(np.maximum(allowed, _ROUNDING / 10 * mass * self._sizes + 1e-300))

    def _new_subproblem(self) -> Subproblem:
        m, n, sparse = len(self.entries), self.data.n, self.store.rows.sparse
        curved = np.count_nonzero(self.terms.h) / self.terms.h.size
        self._pass_cost = pass_cost(self._stored, sparse)
        self._hessian_cost = gram_cost(m, self._stored, n, curved, sparse)
        by_columns = self._sweeps * 5 * self._pass_cost * min(len(self.scores), 2)
        by_columns /= max(curved, 0.02)  # few curved rows make H ill-conditioned
        explicit = self._hessian_cost + _SWEEPS * 0.1 * m**2 < by_columns + 10 * costs.CALL
        explicit &= 32 * m**2 < self.memory_mb * 1e6
        if not explicit:
            self._hessian_cost = 0.0
        hessian = Hessian(self.design, self.terms, explicit, self.precise)
        self._subproblem = Subproblem(self.entries, hessian)
        self._wasted = 0.0
        return self._subproblem

    def _has_other_rows(self) -> bool:
        """Whether a piecewise quadratic loss now curves on other rows than its Hessian's."""
        assert self._subproblem is not None
        return bool(((self.terms.h > 0) != (self._subproblem.hessian.h > 0)).any())

    def _review_hessian(self, step: int, slow: bool) -> None:
        """Keep it until the further steps that it causes have cost as much as a new one."""
        assert self._subproblem is not None
        self._wasted += 2 * self._pass_cost + 10 * self.terms.h.size + 3 * costs.CALL
        hessian = self._subproblem.hessian
        if hessian.error and step >= _MOST_STEPS // 3:
            self.precise, slow = True, True
        if slow or self._wasted > self._hessian_cost:
            self._subproblem = None
