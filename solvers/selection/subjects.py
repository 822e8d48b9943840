"""What is cross-validated: one problem, or the two-class problems of an SVM with many classes."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np

from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import Array
from dualgap.solvers import routing
from dualgap.solvers.multiclass import Member, Split
from dualgap.solvers.results.ensemble import Ensemble
from dualgap.solvers.results.solution import Solution
from dualgap.solvers.selection import folds
from dualgap.solvers.solve import solve_quietly

# The score of a class that had no weight. It stands for −∞, which scikit-learn refuses.
NEVER = -1e30


class Subject(ABC):
    """A model that is made of members, each of which is one problem."""

    whole: Problem  # has every row
    classes: Array | None
    y: Array  # numbers, or positions among the classes
    sample_weight: Array | None
    score_shape: tuple[int, ...]  # of one row's score

    @abstractmethod
    def on(self, whole: Problem) -> "Subject":
        """The same subject, with another γ or C."""

    @abstractmethod
    def members(self, present: Array | None) -> list[Member]:
        """Those that can be fitted with these classes, or with all."""

    @abstractmethod
    def member(self, member: Member, train: Array) -> tuple[Problem, Array]:
        """Its problem, and which of that problem's rows are among `train`."""

    @abstractmethod
    def add(self, scores: Array, member: Member, values: Array, present: Array | None) -> None:
        """Enter a member's values in the model's held-out `scores`."""

    @abstractmethod
    def solve(self, **options: Any) -> Solution | Ensemble: ...

    def split(self, how: Any, groups: Any) -> list[folds.Fold]:
        """With `trials` it is the caller's rows that are split, so that both outcomes stay together."""
        trials = self.whole.data.trials
        if trials is None:
            found = folds.split(how, self.y, self.classes is not None, groups)
        else:
            count = trials.origins.max() + 1 if groups is None else len(groups)
            found = [
                folds.Fold(*(folds.rows_from(trials.origins, rows) for rows in fold))
                for fold in folds.split(how, np.zeros(count), False, groups)
            ]
        return folds.scorable(found, self.sample_weight)

    def present(self, train: Array) -> Array | None:
        """Whether each class has any weight in these rows."""
        if self.classes is None:
            return None
        return np.bincount(self.y[train], self.whole.data.weights[train], len(self.classes)) > 0

    def blank(self, count: int, rows: int, present: Array | None) -> Array:
        """The scores of `count` models before any member is added."""
        scores = np.zeros((count, rows, *self.score_shape))
        if present is not None:
            absent = np.where(present, 0.0, NEVER)
            scores += absent if self.score_shape else absent[1] - absent[0]
        return scores

    def _options(self, memory_mb: float, **options: Any) -> dict[str, Any]:
        solver = "native" if routing.serves(self.whole) else "auto"
        return options | {"solver": solver, "memory_mb": memory_mb}


class Single(Subject):
    def __init__(self, problem: Problem) -> None:
        data = problem.data
        self.whole, self.classes = problem, data.classes
        self.sample_weight = folds.given_weights(data)
        self.y = data.y if data.classes is None else folds.codes_of(data)
        self.score_shape = data.class_shape

    def on(self, whole: Problem) -> Subject:
        return Single(whole)

    def members(self, present: Array | None) -> list[Member]:
        return [()] if present is None or present.sum() > 1 else []

    def member(self, member: Member, train: Array) -> tuple[Problem, Array]:
        return self.whole, train

    def add(self, scores: Array, member: Member, values: Array, present: Array | None) -> None:
        scores[..., present if self.score_shape else slice(None)] = values

    def solve(self, **options: Any) -> Solution:
        return solve_quietly(self.whole, **self._options(**options))


class Many(Subject):
    """A class's score is its own problem's decision value or, among pairs, its votes.

    A Split keeps its class weights only as numbers, so they must not be "balanced".
    """

    def __init__(self, split: Split) -> None:
        self._split, self.whole, self.classes = split, split.whole, split.classes
        self.y, self.sample_weight = split.codes, split.weighting.sample
        self.score_shape = (len(split.classes),)

    def on(self, whole: Problem) -> Subject:
        return Many(replace(self._split, whole=whole))

    def members(self, present: Array | None) -> list[Member]:
        members = self._split.members()
        if present is None:
            return members
        return [one for one in members if present[list(one)].all() and present.sum() > 1]

    def member(self, member: Member, train: Array) -> tuple[Problem, Array]:
        problem, rows = self._split.problem(member)
        return problem, folds.rows_from(rows, train)

    def add(self, scores: Array, member: Member, values: Array, present: Array | None) -> None:
        if self._split.pairwise:
            scores[..., member[0]] += values > 0
            scores[..., member[1]] += values <= 0
        else:
            scores[..., member[0]] = values

    def solve(self, **options: Any) -> Ensemble:
        return self._split.solve(**self._options(**options))


def subject_of(model: Problem | Split) -> Subject:
    return Many(model) if isinstance(model, Split) else Single(model)
