"""The damped Newton iteration for every smooth loss (Nocedal and Wright, 2006, §3.1 and §3.3).

A method chooses an `Objective` and `Directions`, and calls `minimise`:

    objective = LogisticObjective(problem)
    directions = QuasiNewton(objective, SampledHessians(objective))
    minimise(Newton(directions, first_state(objective, theta)), run)
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import Array
from dualgap.solvers.core.run import Run
from dualgap.solvers.smooth import unpenalised
from dualgap.solvers.smooth.objective import Objective, State, dot

_ARMIJO = 1e-4  # the share of the predicted fall that a step must achieve
_ROUNDING = 1e-14  # of the objective, relatively
_MOST_BACKTRACKS = 60
_MOST_STEPS = 5000
_MOST_OFFERS = 6
_LINGERING_STEPS = 10  # past `tol`, for where convergence is only linear, as under separation
_ABSURD_SCORE = 1e12  # a start with larger scores has lost its digits


class Directions(ABC):
    """A way to choose Newton steps. Only `step_from` must be written."""

    length = 1.0  # at which the next line search begins
    last_decrement = 1e-19  # relative; one more step from here is at full precision

    def __init__(self, objective: Objective) -> None:
        self.objective = objective

    @abstractmethod
    def step_from(self, state: State) -> Array:
        """A descent step, about −H⁻¹g."""

    def step_after(self, before: State, state: State, decrement: float) -> Array:
        """The next step, after a move from `before` along a step that had this `decrement`."""
        return self.step_from(state)

    def overshot(self, state: State, trial: State) -> None:  # noqa: B027  (optional)
        """The first trial of a line search raised the objective by more than it was to fall."""

    def make_exact(self, state: State) -> None:  # noqa: B027  (optional)
        """From here on, prefer accuracy to speed. `step_from` is called next."""

    def expected_gap(self, state: State, decrement: float) -> float:
        """About what `point` would be judged to have. The certificate is asked if it is small."""
        return self.objective.plain_gap(state.gradient)

    def point(self, state: State, theta: Array, allowance: float) -> Point:
        """The model θ, which is at or just past `state`, with multipliers to certify it.

        They are worth correcting if they would lose more than `allowance` from the dual objective.
        """
        return Point(*self.objective.data.from_local(theta), state.beta)

    def may_be_singular(self) -> bool:
        """False if some Hessian has shown that the optimum is unique."""
        return True

    def on(self, problem: Problem) -> "Directions | None":
        """New directions for the same rows with other weights, as separation calls for."""
        return None


class Newton:
    """An iteration in progress: its `state`, the next `step`, and that step's `decrement`, −gᵀp."""

    def __init__(self, directions: Directions, state: State) -> None:
        self.objective, self.directions, self.state = directions.objective, directions, state
        self._aim(directions.step_from(state))

    def _aim(self, step: Array) -> None:
        self.step, self.decrement = step, -dot(self.state.gradient, step)
        if not self.decrement > 0:
            self.step, self.decrement = np.zeros_like(step), 0.0

    def make_exact(self) -> None:
        self.directions.make_exact(self.state)
        self._aim(self.directions.step_from(self.state))

    def advance(self) -> None:
        """Take a step and choose the next. The decrement is left at 0 if none makes progress."""
        before, after = self.state, self._search()
        if after is None:
            self._aim(np.zeros_like(self.step))
        else:
            self.state = after
            self._aim(self.directions.step_after(before, after, self.decrement))

    def _search(self) -> State | None:
        """Backtrack by quadratic interpolation until Armijo's condition holds."""
        here, length = self.state, self.directions.length
        line = self.objective.along(here, self.step)
        for attempt in range(_MOST_BACKTRACKS):
            trial, fall = line(length), length * self.decrement
            rise = trial.value - here.value
            if rise <= _ROUNDING * here.value - _ARMIJO * fall:
                return trial
            if rise > self.decrement and not attempt:
                self.directions.overshot(here, trial)
            self.directions.length = 1.0
            length *= max(fall / (2 * (rise + fall)), 0.05) if math.isfinite(rise) else 0.05
        return None

    def iterate(self, run: Run, done: Callable[[], bool], allowance: float = math.inf) -> bool:
        """Step until `done`, and say so, or else until progress or a limit ends."""
        for _ in range(_MOST_STEPS):
            if done():
                return True
            if run.spent or not self.decrement or self.objective.spent > allowance:
                break
            self.advance()
            run.advance(1, self.decrement / (self.state.value or 1.0))
        return False

    def point(self, allowance: float) -> Point:
        """The last step is taken untested if it is too short to do harm."""
        theta = self.state.theta
        if self.decrement < 100 * allowance < math.inf:
            theta = theta + self.step
        return self.directions.point(self.state, theta, allowance)


def first_state(objective: Objective, theta: Array | None) -> State:
    """At θ, unless there is none or it is worse than θ = 0, and made to meet any constraints."""
    data, constraints = objective.data, objective.problem.constraints

    def at(theta: Array) -> State:
        return objective.evaluate(constraints.nearest(theta) if constraints else theta)

    if theta is not None:
        sane = (data.columns.size @ np.abs(theta[:-1]) < _ABSURD_SCORE).all()
        if objective.strongly_convex or sane:
            state = at(theta)
            if state.value <= objective.value_at_zero():
                return state
    return at(objective.null_model())


def minimise(newton: Newton, run: Run, allowance: float = math.inf) -> None:
    """Iterate and offer points until one is certified, or `objective.spent` passes `allowance`.

    Under a ridge on every column, a point is offered as soon as it is likely to be certified.
    Otherwise the coefficients are estimates that people read, and get full precision first.
    """
    share = 0.5  # of the tolerance, at which to aim
    inexact_offers = 2 if newton.objective.strongly_convex else 1
    for offers in range(1, _MOST_OFFERS + 1):
        if newton.objective.strongly_convex:
            arrived = newton.iterate(run, _gap_test(newton, share * run.tol), allowance)
            budget = share * run.tol * newton.state.value if run.seconds_left > 0 else math.inf
            run.offer(newton.point(budget))
        else:
            arrived = newton.iterate(run, _precision_test(newton, run.tol), allowance)
            _offer_estimate(newton, run)
        stuck = not arrived and (newton.decrement > 0 or offers > inexact_offers)
        if run.finished or stuck:
            return
        share /= 100
        if offers == inexact_offers:
            newton.make_exact()
        elif newton.decrement:
            newton.advance()
            run.advance(1)
        elif offers > inexact_offers:
            return


def _gap_test(newton: Newton, tol: float) -> Callable[[], bool]:
    expected_gap = newton.directions.expected_gap
    return lambda: expected_gap(newton.state, newton.decrement) <= tol * newton.state.value


def _precision_test(newton: Newton, tol: float) -> Callable[[], bool]:
    problem, lingered = newton.objective.problem, 0
    # One misclassified row costs more than this.
    least_error = 0.69 * float(problem.cost[problem.cost > 0].min())
    classifier = problem.loss.targets != "numbers"
    floor = min(least_error, 1.0) if classifier else problem.gap_scale(0.0, False)
    plain = not (problem.penalised or problem.constraints) and problem.data.offset is None

    def done() -> bool:
        nonlocal lingered
        value, scale = newton.state.value, max(newton.state.value, floor)
        lingered += newton.decrement < 0.1 * min(tol, 1e-6) * scale
        separates = classifier and plain and value < least_error
        precise = newton.decrement <= newton.directions.last_decrement * scale
        return precise or separates or lingered > _LINGERING_STEPS

    return done


def _estimate(newton: Newton) -> Array:
    close = newton.decrement <= newton.directions.last_decrement * newton.state.value
    return newton.state.theta + newton.step if close else newton.state.theta


def _offer_estimate(newton: Newton, run: Run) -> None:
    """Offer the fit and, if its certificate finds the classes separated, its limit."""
    objective, state = newton.objective, newton.state
    problem, data, theta = objective.problem, objective.data, _estimate(newton)
    if not problem.constraints and newton.directions.may_be_singular():
        theta = unpenalised.least_norm(problem, theta)
    point = Point(*data.from_local(theta))  # with no penalty, the repair finds β from the scores
    if problem.penalised and run.seconds_left > 0:
        point = newton.directions.point(state, theta, 0.5 * run.tol * state.value)
    witness = run.offer(point).witness
    if witness is None:
        return
    direction = data.to_local(witness[:-1], witness[-1])
    gains = unpenalised.gains(objective, direction)
    core = unpenalised.inseparable_part(problem, gains)
    if core is not None and (directions := newton.directions.on(core)) is not None:
        inner = Newton(directions, directions.objective.evaluate(theta))
        inner.iterate(run, _precision_test(inner, run.tol))
        theta = _estimate(inner)
    length = unpenalised.length_to_limit(objective, theta, gains, run.tol)
    run.offer(Point(*data.from_local(theta + length * direction)))
