"""Measures anybody's model against a certified lower bound on the optimum."""

import math
import warnings
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np
from scipy.optimize import nnls

import dualgap as dg
from dualgap.benchmarks.adapters import with_ones
from dualgap.benchmarks.contenders import Contender
from dualgap.benchmarks.tasks import KERNEL_MODELS, Task, inequalities
from dualgap.problems.support.arrays import Array

ACCURACY = 1e-6
_SAME_LABELS = 0.995  # each contender predicts with its own fit, so a few labels may differ


class Referee:
    def __init__(self, X: Any, y: Any) -> None:
        self.X, self.y = X, y
        self._optima = cache(self._solve)

    def _solve(self, task: Task, penalised_intercept: bool) -> list[tuple[dg.Problem, dg.Solution]]:
        X, optima = with_ones(self.X) if penalised_intercept else self.X, []
        options = {"fit_intercept": False} if penalised_intercept else {}
        solution: dg.Solution | None = None
        for problem in task.problems(X, self.y, self.X.shape[1], **options):
            start = solution if task.mode == "path" else None
            with warnings.catch_warnings(action="ignore", category=dg.SolveWarning):
                solution = dg.solve(problem, "native", tol=ACCURACY / 100, warm_start=start)
            if not solution.certificate.proves(ACCURACY / 10):
                raise ArithmeticError(f"The optimum of {problem!r} is unknown. {solution.message}")
            optima.append((problem, solution))
        return optima

    @cached_property
    def _labels(self) -> Any:
        return dg.SVC().fit(self.X, self.y).predict(self.X)

    def excess(self, task: Task, contender: Contender, answer: Any) -> float:
        """The objective's relative excess: over all classes together, and at a path's worst C."""
        if task.model.endswith("predict"):
            labels = answer > 0 if task.model == "predict" else answer
            return 0.0 if np.mean(labels == self._labels) > _SAME_LABELS else math.inf
        if task.mode not in ("path", "constrained"):
            task = replace(task, mode="plain", C=answer.C or task.C)
        optima = self._optima(task, contender.penalises_intercept)
        bounds = []
        for (problem, best), found in zip(optima, task.answers(answer, self.y), strict=True):
            coef, intercept, alpha = found.coef, found.intercept, best.alpha
            if task.model in KERNEL_MODELS:
                coef, alpha = None, found.alpha
            if task.mode == "constrained":  # slight violations are mended, off the clock
                coef = _nearest(coef, *inequalities(len(coef)))
            if contender.penalises_intercept:
                coef, intercept = np.append(coef, intercept), 0.0
            bounds.append(
                (dg.certify(problem, coef, intercept, alpha).primal, best.certificate.dual)
            )
        primal, dual = np.transpose(bounds) if task.mode == "path" else np.sum(bounds, axis=0)
        return float(np.max((primal - dual) / np.abs(dual)))


def _nearest(w: Array, A: Array, h: Array) -> Array:
    """The projection onto Aw ≤ h, by Lawson and Hanson's least-distance programming."""
    excess = A @ w - h
    if (worst := excess.max()) <= 0:
        return w
    E, target = np.vstack([-A.T, excess / worst]), np.eye(len(w) + 1)[-1]
    residual = E @ nnls(E, target)[0] - target
    return np.asarray(w - worst * residual[:-1] / residual[-1])
