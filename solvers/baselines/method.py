"""Runs a stream of first-order iterates, and asks the certificate now and then. It never polishes."""

import math
from functools import partial

import numpy as np

from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.problems.spaces.linear import LinearSpace
from dualgap.problems.support import arguments
from dualgap.solvers.baselines.dual import ascend_dual
from dualgap.solvers.baselines.primal import descend_primal
from dualgap.solvers.baselines.steps import Iterate, Iterates, Steps
from dualgap.solvers.core import costs
from dualgap.solvers.core.run import Method, Report, Run

NAMES = ("gd", "sgd", "accelerated")
_LEAST_ITERATIONS, _MOST_ITERATIONS = 20, 10_000
_DEFAULT_WORK = 3e9  # nanoseconds, by the cost model
_CHECK_SPACING = 1.5  # each certificate comes after this many times the iterations of the last


def forms(problem: Problem) -> tuple[str, ...]:
    """The forms that have a first-order method, the default first."""
    constraints = problem.constraints
    if not problem.loss.convex:
        return ()
    if constraints:  # only a projection onto bounds is simple, and only then does it follow a prox
        simple = constraints.box() is not None and problem.penalty.separable and not problem.hard
        return ("primal",) if simple else ()
    if not (problem.piecewise_linear and problem.plain_ridge):
        return () if problem.hard else ("primal",)
    return ("dual",) if problem.hard or problem.default_form == "dual" else ("primal", "dual")


def iteration_cost(problem: Problem) -> float:
    if not problem.space.explicit:
        return 2.0 * problem.data.n**2
    return costs.one_pass(problem.data.rows) * math.prod(problem.data.class_shape)


def baseline(problem: Problem, name: str, form: str | None, learning_rate: float | None) -> Method:
    able = forms(problem)
    if not able or form not in (None, *able):
        cure = f"Use form={able[0]!r}." if able else 'Use solver="auto".'
        raise ValueError(f"{name} cannot solve the {form or 'primal'} of {problem!r}. {cure}")
    if learning_rate is not None:
        learning_rate = arguments.number("learning_rate", learning_rate)
    return Method(name, partial(_solve, Steps(name, learning_rate), form or able[0]))


def _solve(steps: Steps, form: str, problem: Problem, run: Run, start: Point | None) -> Report:
    most = run.max_iter
    if most is None:
        epochs = steps.name == "sgd" and form == "primal"  # each is a hundred updates
        ceiling = _MOST_ITERATIONS // (5 if epochs else 1)
        most = int(np.clip(_DEFAULT_WORK / iteration_cost(problem), _LEAST_ITERATIONS, ceiling))
    history: list[float] = []
    best: Iterate | None = None
    next_check, diverged = _LEAST_ITERATIONS, False
    for latest in _iterates(problem, steps, form, start):
        history.append(latest.objective)
        if best is None or latest.objective <= best.objective:
            best = latest
        run.advance(1)
        assert latest.point.beta is not None
        diverged = math.isnan(latest.objective) or not np.isfinite(latest.point.beta).all()
        last = run.spent or diverged or len(history) == most
        if last or len(history) == next_check:
            point = best.point
            if point.coef is not None and not diverged:  # any β bounds the optimum
                point = point._replace(beta=latest.point.beta)
            run.offer(point)
            next_check = int(_CHECK_SPACING * next_check)
        if last or run.certified:
            break
    too_long = diverged or (steps.learning_rate is not None and _rising(problem, history, form))
    trouble = "The steps diverged, so lower learning_rate." if too_long else ""
    return Report(trouble, out_of_iterations=len(history) == most, history=np.array(history))


def _rising(problem: Problem, history: list[float], form: str) -> bool:
    """Whether the objective has settled above its value at w = 0, as when steps overshoot."""
    data = problem.data
    at_zero = np.zeros((data.n, *data.class_shape)) if data.offset is None else data.offset
    first = problem.loss.total(data.y, problem.cost, at_zero).value
    return form == "primal" and bool(np.mean(history[len(history) // 2 :]) > first)


def _iterates(problem: Problem, steps: Steps, form: str, start: Point | None) -> Iterates:
    if form == "dual":
        return ascend_dual(problem, steps, start)
    if problem.space.explicit:
        return descend_primal(problem, steps, start)
    # A kernel's primal is on a factor of K, and its model is the β that the steps imply.
    factored = problem.on(LinearSpace(problem.data.with_columns(problem.space.features())))
    iterates = descend_primal(factored, steps, None)
    return (Iterate(objective, Point(beta=point.beta)) for objective, point in iterates)
