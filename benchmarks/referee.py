"""Measures anybody's model against a certified lower bound on the optimum."""

import math
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

import dualgap as dg
from dualgap.benchmarks.adapters import with_ones
from dualgap.benchmarks.contenders import Contender
from dualgap.benchmarks.tasks import Task
from dualgap.problems.points import Point
from dualgap.solvers.solve import solve_quietly

ACCURACY = 1e-6


class Referee:
    def __init__(self, X: Any, y: Any) -> None:
        self.X, self.y = X, y
        self._optima = cache(self._solve)

    def _solve(self, task: Task, penalised_intercept: bool) -> list[tuple[dg.Problem, dg.Solution]]:
        X, optima = with_ones(self.X) if penalised_intercept else self.X, []
        for problem in task.problems(
            X, self.y, self.X.shape[1], fit_intercept=not penalised_intercept
        ):
            solution = solve_quietly(problem, "native", tol=ACCURACY / 100)
            if not solution.certificate.proves(ACCURACY / 10):
                raise ArithmeticError(f"The optimum of {problem!r} is unknown. {solution.message}")
            optima.append((problem, solution))
        return optima

    def excess(self, task: Task, contender: Contender, answer: Any) -> float:
        """The relative excess of the objective, summed over the task's problems."""
        task = replace(task, mode="plain") if task.mode in ("lazy", "search") else task
        optima = self._optima(task, contender.penalises_intercept)
        if task.model == "predict":  # each predicts with its own fit, so only check sanity
            same = np.mean((answer > 0) == (optima[0][1].decision_function(self.X) > 0))
            return 0.0 if same > 0.995 else math.inf
        primal = dual = 0.0
        for (problem, best), point in zip(optima, task.points(answer, self.y), strict=True):
            if contender.penalises_intercept:
                point = Point(np.append(np.asarray(point.coef), np.asarray(point.intercept)), 0.0)
            primal += _objective(problem, best, point)
            dual += best.certificate.dual
        return primal / dual - 1


def _objective(problem: dg.Problem, best: dg.Solution, point: Point) -> float:
    data, (coef, intercept, alpha, *_) = problem.data, point
    if not problem.space.explicit:
        return dg.certify(problem, None, intercept, alpha).primal
    if coef is None:
        coef = data.X.T @ (alpha * data.y)
    if problem.constraints:  # a peer's slight violations are mended for it, off the clock
        theta = problem.constraints.nearest(data.to_local(coef, intercept))
        coef, intercept = data.from_local(theta)
    return dg.certify(problem, coef, intercept, best.alpha).primal
