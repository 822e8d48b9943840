"""L-BFGS for problems whose whole Hessian costs too much, with ever better preconditioners.

They are, in order of cost, a diagonal, `Kronecker`, `Blocks` and, as a last resort, the whole
Hessian after all. The schedule is our own. A new one is bought when the passes since the last have
cost a set share of its price, unless the present rate of convergence would finish for less. As in
ski rental, the cost is then within a small factor of the best choice in hindsight.
"""

import math

from dualgap.problems.support.arrays import Array
from dualgap.solvers.many_classes import blocks, curvature, kronecker
from dualgap.solvers.many_classes.objective import SoftmaxObjective
from dualgap.solvers.many_classes.sampled import SampledSoftmaxHessians
from dualgap.solvers.smooth.objective import State, dot
from dualgap.solvers.smooth.quasi_newton import Hessians, Pair, Preconditioner, QuasiNewton

_FIRST_PASSES = 60  # a first Kronecker factor that costs more waits until L-BFGS has proved slow
_RENT = 0.5  # the share of a preconditioner's price that is spent on passes before buying it
_GROWTH = 0.9  # each is kept for this share of the steps before it, as the Hessian settles
_MOST_STEPS = 25  # but no longer than this, if a new one is paid for
_SWING = 0.03  # the share of an overshooting step's β that the next blocks remember
_FADING = 0.1  # the share of that memory which each set of blocks passes on
_LEAST_STEPS = 2  # from which to measure a rate of convergence
_KEPT_PAIRS = 2  # they give a new preconditioner its scale; older ones mislead it
_WHOLE_HESSIANS = 2  # the last resort waits until this many would have been paid for
_SETTLED = 0.1  # blocks wait until a step lowers the objective by less than this share
_SAVING = 0.5  # the share of the remaining steps that a new preconditioner is expected to save
_RATE_STEPS = 5  # over which the rate of convergence is measured
_MORE_ROWS = 1.4  # each new set of blocks draws this many times the rows of the last


class FactoredHessians(Hessians):
    objective: SoftmaxObjective
    rescaled = True

    def __init__(self, objective: SoftmaxObjective, memory_mb: float) -> None:
        super().__init__(objective)
        self._memory = 1e6 * memory_mb
        self._kronecker: kronecker.Kronecker | None = None
        self._leverage: Array | None = None
        self._rows_per_column = float(blocks.ROWS_PER_COLUMN)
        self._recent: Array | None = None  # a fading mean of β, once a step has overshot
        self.by_blocks = False

    @property
    def blocks_cost(self) -> float:
        ready = self._kronecker is not None or self._leverage is not None
        if not ready or blocks.memory(self.objective) > self._memory:
            return math.inf
        return blocks.cost(self.objective, self._rows_per_column)

    @property
    def cost(self) -> float:
        if self.by_blocks:
            return self.blocks_cost
        fits = kronecker.memory(self.objective) <= self._memory
        return kronecker.cost(self.objective) if fits else math.inf

    def factorise(self, state: State, decrement: float) -> Preconditioner:
        if not self.by_blocks:
            self._kronecker = None  # frees the last one first
            laplacian = curvature.class_laplacian(self.objective, state.beta)
            self._kronecker = kronecker.Kronecker(self.objective, laplacian, state.beta)
            return self._kronecker
        if self._kronecker is not None:
            self._leverage, self._kronecker = self._kronecker.leverage(), None
        assert self._leverage is not None
        size, self._rows_per_column = self._rows_per_column, self._rows_per_column * _MORE_ROWS
        beta = state.beta
        if self._recent is not None:
            beta = self._recent = beta + _FADING * (self._recent.astype(beta.dtype) - beta)
        return blocks.Blocks(self.objective, beta, self._leverage, size)

    def overshot(self, state: State, trial: State) -> None:
        """A saturated row shows no curvature until a step swings it back, so remember its swing."""
        if self.by_blocks:
            recent = state.beta if self._recent is None else self._recent
            self._recent = recent + _SWING * (trial.beta - recent)

    def multipliers(self, state: State, allowance: float) -> Array:
        self.objective.use_float64()  # for any further steps, in case float32 misjudged the gap
        return state.beta


class FactoredSteps(QuasiNewton):
    objective: SoftmaxObjective
    memory = 20

    def __init__(self, objective: SoftmaxObjective, tol: float, memory_mb: float) -> None:
        self._factored = FactoredHessians(objective, memory_mb)
        self._whole = SampledSoftmaxHessians(objective)
        super().__init__(objective, self._factored)
        self._tol = tol
        self._decrements: list[float] = []
        self._age = 0  # steps since the last preconditioner

    def step_from(self, state: State) -> Array:
        if self.factor is None and self.hessians.cost < _FIRST_PASSES * self.objective.pass_cost:
            self.refresh(state, math.inf)
        return self.direction(state)

    def step_after(self, before: State, state: State, decrement: float) -> Array:
        if self.hessians is self._whole:
            return super().step_after(before, state, decrement)
        s, y = state.theta - before.theta, state.gradient - before.gradient
        if (sy := dot(s, y)) > 0:
            self.pairs = [*self.pairs[1 - self.memory :], Pair(s, y, sy)]
        self._decrements.append(decrement)
        self._age += 1
        earlier = len(self._decrements) - self._age
        due = self._age >= min(max(_GROWTH * earlier, _LEAST_STEPS), _MOST_STEPS)
        if due and self._worth_buying(state, settled=state.value > (1 - _SETTLED) * before.value):
            kept, self.factor, self._age = self.pairs[-_KEPT_PAIRS:], None, 0
            self.refresh(state, decrement)
            self.pairs = kept
        return self.direction(state)

    def _worth_buying(self, state: State, settled: bool) -> bool:
        """Whether to refresh the preconditioner. It may first move on to a better kind."""
        objective, factored = self.objective, self._factored
        saving = _SAVING * self._steps_left(state) * objective.pass_cost
        if _WHOLE_HESSIANS * self._whole.cost < min(objective.spent, saving):
            self.hessians = self._whole
            objective.use_float64()
            return True
        if settled and not factored.by_blocks:
            factored.by_blocks = factored.blocks_cost < min(objective.spent, saving)
            if factored.by_blocks:
                return True
        return factored.cost < min((objective.spent - self.refreshed_at) / _RENT, saving)

    def _steps_left(self, state: State) -> float:
        """At the rate at which the decrement has lately fallen."""
        recent = self._decrements[-min(self._age, _RATE_STEPS) :]
        rate = (math.log(recent[0]) - math.log(recent[-1])) / (len(recent) - 1)
        gap = max(self.objective.plain_gap(state.gradient), recent[-1])
        return math.log(1 + gap / (self._tol * state.value + 1e-300)) / max(rate, 1e-3)

    def make_exact(self, state: State) -> None:
        self.objective.use_float64()
        if self._whole.cost < self.objective.spent:
            self.hessians = self._whole
        super().make_exact(state)
