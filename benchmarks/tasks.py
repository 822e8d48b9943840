"""What a contender is asked to do, and the problems by which its answer is judged."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import dualgap as dg
from dualgap.problems.points import Point
from dualgap.problems.support.arrays import Array
from dualgap.solvers.multiclass import Make, Split

MANY_CLASSES = ("multinomial", "ovr", "ovo")
MODELS = ("logistic", "soft", "hard", "kernel", "predict", *MANY_CLASSES)
GRID = (0.1, 1.0, 10.0)  # a search tries these values of C on 5 folds, and refits at the task's
PATH = tuple(np.geomspace(0.01, 100, 20).tolist())


def inequalities(d: int) -> tuple[Array, Array]:
    """A and h in Aw ≤ h: 30 random half-spaces around w = 0, of which about half bind."""
    return np.random.default_rng(d).normal(size=(30, d)) / math.sqrt(d), np.full(30, 0.02)


@dataclass(frozen=True)
class Task:
    """All that a contender is told, besides the data."""

    model: str
    C: float = 1.0
    mode: str = "plain"  # or "constrained", "lazy" (on Dask), "path" or "search"

    def maker(self, d: int) -> Make:
        if self.model == "hard":
            return dg.HardMarginSVM
        kinds: dict[str, Make] = {
            "logistic": dg.Logistic, "soft": dg.SoftMarginSVM, "multinomial": dg.Multinomial,
            "ovr": partial(dg.SoftMarginSVM, loss="squared_hinge"),
        }  # fmt: skip
        make = partial(kinds.get(self.model, dg.KernelSVM), C=self.C)
        if self.mode != "constrained":
            return make
        A, h = inequalities(d)
        return partial(make, constraints=lambda w, b: [A @ w.all[:d] <= h])

    def problems(self, X: Any, y: Array, d: int, **options: Any) -> list[dg.Problem]:
        """X may have a column of ones after its own `d`."""
        make = partial(self.maker(d), **options)
        if self.model in ("ovr", "ovo"):
            return Split.of(make, X, y, self.model == "ovo").problems()
        return [make(X, y, C=C) for C in PATH] if self.mode == "path" else [make(X, y)]

    def points(self, answer: Any, y: Array) -> list[Point]:
        """One for each problem. Answers for many classes come in scikit-learn's layout."""
        if self.model == "ovr":
            return list(map(Point, answer.coef, answer.intercept))
        if self.model != "ovo":
            return list(answer) if self.mode == "path" else [answer]
        pairs = zip(*np.triu_indices(len(answer.alpha) + 1, 1), answer.intercept, strict=True)
        return [
            Point(
                None, b, np.where(y == i, answer.alpha[j - 1], answer.alpha[i])[np.isin(y, (i, j))]
            )
            for i, j, b in pairs
        ]

    def __str__(self) -> str:
        mode = "" if self.mode == "plain" else f" {self.mode}"
        fixed = math.isfinite(self.C) and self.mode not in ("path", "search")
        return f"{self.model}{mode}" + f" C={self.C:g}" * fixed
