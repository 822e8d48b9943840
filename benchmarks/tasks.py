"""What a contender is asked to do, and the problems by which its answer is judged."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import dualgap as dg
from dualgap.problems.support.arrays import Array
from dualgap.solvers.multiclass import Make, Split

# Each model's constructor, and the arguments that choose it.
_PROBLEMS: dict[str, tuple[str, dict[str, Any]]] = {
    "logistic": ("Logistic", {}),
    "soft": ("SoftMarginSVM", {}),
    "squared": ("SoftMarginSVM", {"loss": "squared_hinge"}),
    "hard": ("HardMarginSVM", {}),
    "kernel": ("KernelSVM", {}),
    "predict": ("KernelSVM", {}),
    "multinomial": ("Multinomial", {}),
    "ovr": ("SoftMarginSVM", {"loss": "squared_hinge"}),
    "ovo": ("KernelSVM", {}),
    "ovo-predict": ("KernelSVM", {}),
    "svr": ("RegressionSVM", {"kernel": "rbf"}),
    "linear-svr": ("RegressionSVM", {"kernel": "linear"}),
    "novelty": ("NoveltySVM", {"kernel": "rbf"}),
    "linear-novelty": ("NoveltySVM", {"kernel": "linear"}),
}
SPARSE_MODELS = (
    "logistic+l1", "logistic+enet", "logistic+group", "multinomial+l1", "multinomial+group",
    "squared+l1", "soft+l1",
)  # fmt: skip
MODELS = (*_PROBLEMS, *SPARSE_MODELS)
KERNEL_MODELS = ("kernel", "predict", "ovo", "ovo-predict", "svr", "novelty")
MANY_CLASSES = ("multinomial", "ovr", "ovo", "ovo-predict")

GRID = (0.1, 1.0, 10.0)  # a search tries these values of C on 5 folds, and refits at the task's
CV_GRID = tuple(np.geomspace(0.01, 100, 10).tolist())
PATH = tuple(np.geomspace(0.01, 100, 20).tolist())
EPSILON, NU, GROUP_SIZE = 0.1, 0.1, 5
_SPARSE_PATH_LENGTH = 50


class Answer(NamedTuple):
    """A contender's model: w or, for a kernel, α as `Solution.alpha` has it."""

    coef: Any
    intercept: Any
    alpha: Any = None
    C: float | None = None  # the one that cross-validation chose


class SelfTimed(NamedTuple):
    """An answer from a call that also did work which is not on the clock."""

    seconds: float
    answer: Any


def inequalities(d: int) -> tuple[Array, Array]:
    """A and h in Aw ≤ h: 30 random half-spaces around w = 0, of which about half bind."""
    return np.random.default_rng(d).normal(size=(30, d)) / math.sqrt(d), np.full(30, 0.02)


@dataclass(frozen=True)
class Task:
    """All that a contender is told, besides the data.

    The modes are "plain", "constrained", "lazy" (on Dask), "path", "search" (`GridSearchCV` on
    both sides), "cv" (`cross_validate`) and "cvxpy" (from a model that a user has built).
    """

    model: str
    C: float = 1.0
    mode: str = "plain"
    Cs: tuple[float, ...] = PATH
    spelling: str = ""  # how a CVXPY user wrote it: see `cvxpy_models`
    relative: bool = True  # with a sparse penalty, C is a multiple of the empty model's

    @property
    def base(self) -> str:
        return self.model.partition("+")[0]

    @property
    def penalty(self) -> str:
        return self.model.partition("+")[2]

    @property
    def l1_ratio(self) -> float:
        return 0.5 if self.penalty == "enet" else 1.0

    def groups(self, d: int) -> Array:
        """Runs of neighbouring columns or, with many classes, each column across the classes."""
        return np.arange(d) // (GROUP_SIZE if self.model == "logistic+group" else 1)

    def fitted_to(self, X: Any, y: Array) -> "Task":
        """Sets a sparse penalty's C and path from the C at which a logistic model is empty."""
        if not (self.penalty and self.relative):
            return self
        Y = np.eye(y.max() + 1)[y] if self.base in MANY_CLASSES else y[:, None]
        slopes = np.abs(X.T @ (Y - Y.mean(axis=0)))
        if self.penalty == "group":
            groups = self.groups(X.shape[1])
            slopes = np.sqrt(np.bincount(groups, (slopes**2).sum(axis=1)) / np.bincount(groups))
        empty = self.l1_ratio / float(slopes.max())
        Cs = empty * np.geomspace(1, 100 if X.shape[1] > len(y) else 1000, _SPARSE_PATH_LENGTH)
        return replace(self, C=self.C * empty, Cs=tuple(Cs.tolist()), relative=False)

    def maker(self, d: int) -> Make:
        name, options = _PROBLEMS[self.base]
        make = partial(getattr(dg, name), **options)
        if name == "NoveltySVM":
            return lambda X, y: make(X, nu=NU)
        if name == "RegressionSVM":
            make = partial(make, epsilon=EPSILON)
        if self.penalty == "group":
            make = partial(make, penalty=dg.GroupLasso(self.groups(d)))
        elif self.penalty:
            penalty = dg.L1() if self.penalty == "l1" else dg.ElasticNet(self.l1_ratio)
            make = partial(make, penalty=penalty)
        if self.mode == "constrained":
            A, h = inequalities(d)
            make = partial(make, constraints=lambda w, b: [A @ w.all[:d] <= h])
        return make if self.model == "hard" else partial(make, C=self.C)

    def problems(self, X: Any, y: Array, d: int, **options: Any) -> list[dg.Problem]:
        """X may have a column of ones after its own `d`."""
        make = partial(self.maker(d), **options)
        if self.model in ("ovr", "ovo"):
            return Split.of(make, X, y, self.model == "ovo").problems()
        return [make(X, y, C=C) for C in self.Cs] if self.mode == "path" else [make(X, y)]

    def answers(self, answer: Any, y: Array) -> list[Answer]:
        """One for each problem. Answers for many classes come in scikit-learn's layout."""
        if self.model == "ovr":
            return list(map(Answer, answer.coef, answer.intercept))
        if self.model != "ovo":
            return list(answer) if self.mode == "path" else [answer]
        pairs = zip(*np.triu_indices(len(answer.alpha) + 1, 1), answer.intercept, strict=True)
        return [
            Answer(
                None, b, np.where(y == i, answer.alpha[j - 1], answer.alpha[i])[np.isin(y, (i, j))]
            )
            for i, j, b in pairs
        ]

    def __str__(self) -> str:
        name = self.model if self.mode == "plain" else f"{self.model} {self.mode}"
        name += f" ({self.spelling})" if self.spelling else ""
        if math.isinf(self.C) or self.mode in ("path", "search", "cv") or "novelty" in name:
            return name
        relative = self.penalty and self.relative
        return f"{name} λ=λmax/{self.C:g}" if relative else f"{name} C={self.C:g}"
