"""What a result remembers of its training set."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from dualgap.problems.data.dataset import Dataset
from dualgap.problems.support.arrays import Array
from dualgap.solvers.results.archive import UNSAVED, record

_MOST_KEPT_ENTRIES = 10_000  # of rows typed as lists, to which there can be no weak reference


def frozen_copy(array: Array) -> Array:
    copy = array.copy()
    copy.flags.writeable = False
    return copy


@record("training")
@dataclass(frozen=True, eq=False)
class Training:
    """What plots need of the training set. It never keeps the caller's rows alive, or saves them."""

    mean: Array
    spread: Array
    positive: Array | None = None  # each row's outcome
    rows: Callable[[], Any] | None = field(default=None, metadata=UNSAVED)

    @classmethod
    def of(cls, data: Dataset) -> "Training":
        columns = data.columns
        rows: Callable[[], Any] | None = None
        if type(data.source).__weakrefoffset__:
            rows = weakref.ref(data.source)
        elif isinstance(data.source, list | tuple) and data.rows.entries <= _MOST_KEPT_ENTRIES:
            rows = partial(np.asarray, data.X)
        positive = None if data.classes is None or data.class_shape else data.y > 0
        return cls(columns.mean + columns.origin, columns.spread, positive, rows)

    def without_rows(self) -> "Training":
        return Training(self.mean, self.spread)


@record("weighting")
@dataclass(frozen=True, eq=False)
class Weighting:
    """The weights of a fit, which `verify` needs in order to state its problem again."""

    by_row: bool = False  # whether there was a sample_weight, even if it has since been dropped
    sample: Array | None = None
    class_factors: Array | None = None  # in the order of the classes

    @classmethod
    def of(cls, sample: Array | None, class_factors: Array | None) -> "Weighting":
        if sample is None or (sample == 1).all():
            return cls(class_factors=class_factors)
        return cls(True, frozen_copy(sample), class_factors)

    @classmethod
    def between(cls, sample: Array | None, weights: Array, codes: Array) -> "Weighting":
        """From the sample_weight given, and its product with the weight of each row's class."""
        if np.allclose(weights, 1 if sample is None else sample, rtol=1e-15, atol=0):
            return cls.of(sample, None)
        return cls.of(sample, np.bincount(codes, weights) / np.bincount(codes, sample))

    @classmethod
    def of_problem(cls, problem: Any) -> "Weighting":
        data = problem.data
        if data.classes is None:
            return cls.of(data.weights, None)
        if data.sample_weight is None and (data.observation_weights == 1).all():
            return cls()
        codes = data.y if data.class_shape else data.y > 0
        weighting = cls.between(data.sample_weight, data.observation_weights, codes)
        return weighting if data.trials is None else weighting.without_rows()  # not the caller's

    def without_rows(self) -> "Weighting":
        return self if self.sample is None else replace(self, sample=None)
