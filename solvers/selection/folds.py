"""Folds: which rows each trains on, its problem on those, and its models' scores on the rest."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from dualgap.problems.data import inputs
from dualgap.problems.data.dataset import Dataset
from dualgap.problems.data.rows import rows_of
from dualgap.problems.judge import Verdict
from dualgap.problems.kernels.products import kernel_times
from dualgap.problems.problem import Problem
from dualgap.problems.spaces.choice import WITH_GAMMA
from dualgap.problems.spaces.kernel import KernelSpace
from dualgap.problems.support.arrays import Array


class Fold(NamedTuple):
    train: Array  # the rows' numbers, ascending. A bootstrap repeats some.
    test: Array


def split(folds: Any, y: Array, stratified: bool, groups: Any) -> list[Fold]:
    """By scikit-learn's rules."""
    from sklearn.model_selection import check_cv

    n, counted = len(y), folds is None or isinstance(folds, Integral)
    if isinstance(folds, Integral) and not 2 <= int(folds) <= n:
        raise ValueError(f"folds must be from 2 to the number of rows, {n:,}, not {folds!r}.")
    if not (counted or hasattr(folds, "split") or np.iterable(folds)) or isinstance(folds, str):
        raise TypeError(
            f"folds must be a count, a scikit-learn splitter or (train, test) pairs, not {folds!r}."
        )
    if groups is not None and (counted or not hasattr(folds, "split")):
        raise ValueError("groups needs a splitter that uses them, such as folds=GroupKFold(5).")
    pairs = check_cv(folds, y, classifier=stratified).split(np.empty((n, 0)), y, groups)
    return [Fold(_rows(n, train), _rows(n, test)) for train, test in pairs]


def scorable(folds: list[Fold], weights: Array | None) -> list[Fold]:
    """A fold that holds out no weight has no score, and is left out."""

    def weighs(rows: Array) -> bool:
        return bool(len(rows) if weights is None else weights[rows].any())

    if not all(weighs(fold.train) for fold in folds):
        raise ValueError(
            "A fold has no training row with any weight. Use other folds, such as "
            "KFold(5, shuffle=True)."
        )
    if not (kept := [fold for fold in folds if weighs(fold.test)]):
        raise ValueError("No fold holds out a row with any weight, so there is nothing to score.")
    return kept


def _rows(n: int, chosen: Any) -> Array:
    try:
        return np.sort(np.arange(n)[np.asarray(chosen)]) if len(chosen) else np.arange(0)
    except IndexError as error:
        raise ValueError(f"A fold must name rows by position, from 0: {error}") from None


def codes_of(data: Dataset) -> Array:
    """Each row's position among the classes."""
    return data.y if data.class_shape else (data.y > 0).astype(np.intp)


def given_weights(data: Dataset) -> Array | None:
    """The rows' weights, without those of their classes."""
    if data.trials is None:
        return data.sample_weight
    return data.trials.counts * inputs.read_weights(data.sample_weight, data.n)


def rows_from(origins: Array, chosen: Array) -> Array:
    """The rows whose origin is among the `chosen`, as often as it is."""
    counts = np.bincount(chosen, minlength=origins.max() + 1)[origins]
    return np.repeat(np.arange(len(origins)), counts)


def takes_gamma(problem: Problem) -> bool:
    return problem.kernel_choice.kernel in WITH_GAMMA


def with_gamma(problem: Problem, gamma: float | str | None, train: Array | None = None) -> Problem:
    """The problem on all its rows, with a γ that is learnt, if at all, from the `train` rows."""
    if gamma is None:
        return problem
    data = problem.data.among(train) if gamma == "scale" and train is not None else problem.data
    other = copy.copy(problem)
    other.kernel_choice = replace(problem.kernel_choice, gamma=gamma).resolved(data)
    if other.gamma == problem.gamma:
        return other
    return other.on(other.kernel_choice.space(problem.data))


def training(problem: Problem, train: Array, in_place: bool) -> Problem:
    """The problem on the chosen rows, of which at least two classes must have weight.

    `in_place` keeps every row, and gives the others no weight. Otherwise the rows are copied.
    """
    data = problem.data
    counts = np.bincount(train, minlength=data.n)
    weights = data.weights
    if data.classes is not None:
        codes = codes_of(data)
        present = np.bincount(codes, weights * counts, len(data.classes)) > 0
        if not present.all():  # the rows of a missing class have no weight, so any label will do
            codes = np.maximum(np.cumsum(present) - 1, 0)[codes]
            data = replace(data, y=codes, classes=data.classes[present])
        if data.balanced:
            given = inputs.read_weights(given_weights(data), data.n)
            totals = np.bincount(codes, given * counts)
            weights = given * (totals.mean() / totals)[codes]
    if not in_place:
        return problem.on(problem.space.among(train, replace(data, weights=weights)))
    space = copy.copy(problem.space)
    space.data = replace(data, weights=weights * counts)
    return problem.on(space)


def held_out_scores(
    whole: Problem, test: Array, fitted: Problem, verdicts: Sequence[Verdict]
) -> Array:
    """f on the `test` rows of `whole`, for each model of `fitted`, from one pass over those rows.

    The models are along the first axis.
    """
    data, space = whole.data, fitted.space
    coefs = np.stack([verdict.coef for verdict in verdicts], axis=1)
    columns = coefs.reshape(len(coefs), -1)
    if isinstance(space, KernelSpace):
        assert isinstance(whole.space, KernelSpace)
        support = np.flatnonzero(columns.any(axis=1))
        targets, vectors = whole.space.points[test], space.points[support]
        products = kernel_times(space.kernel, targets, vectors, columns[support])
    elif data.rows.local:
        products = rows_of(data.X[test]).times(columns)
    else:
        products = data.rows.times(columns)[test] + data.columns.origin @ columns
    scores = products.reshape(len(test), *coefs.shape[1:])
    scores = np.moveaxis(scores + np.array([verdict.intercept for verdict in verdicts]), 1, 0)
    return np.asarray(scores if data.offset is None else scores + data.offset[test])
