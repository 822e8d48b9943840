"""Rows that belong together: the two outcomes of a binomial count, and clusters."""

from typing import Any, NamedTuple

import numpy as np

from dualgap.problems.data import inputs
from dualgap.problems.support.arrays import Array

_WHOLE = 1e-9  # a count that was rebuilt from a rate is this close to whole, relatively


class Trials(NamedTuple):
    """Each of the caller's rows becomes one row for its failures and one for its successes.

    A row that would have a count of zero is left out.
    """

    origins: Array  # the caller's row, for each row
    counts: Array

    def among(self, index: Array) -> "Trials":
        return Trials(self.origins[index], self.counts[index])

    def totals(self, values: Array) -> Array:
        """For each row, the sum of `values` over the rows of the same origin."""
        return np.asarray(np.bincount(self.origins, values)[self.origins])

    @property
    def leading(self) -> Array:
        """A mask of one row for each origin."""
        mask = np.zeros(len(self.origins), dtype=bool)
        mask[np.unique(self.origins, return_index=True)[1]] = True
        return mask


def read_trials(successes: Any, trials: Any, n: int) -> tuple[Trials, Array]:
    """The rows that the counts stand for, and their outcomes, 0 or 1."""
    trials = inputs.read_numbers("trials", trials if np.ndim(trials) else np.full(n, trials), n)
    successes = inputs.read_numbers("y", successes, n)
    whole = np.round(successes)
    successes = np.where(np.abs(successes - whole) <= _WHOLE * trials, whole, successes)
    if (impossible := (successes < 0) | (successes > trials)).any():
        row = int(impossible.argmax())
        raise ValueError(
            f"Row {row} has {successes[row]:g} successes in {trials[row]:g} trials. With `trials`, "
            "y is the number of successes, from 0 to the number of trials."
        )
    if successes.max() <= 1 < trials.max() and (successes != whole).any():
        raise ValueError("With `trials`, y counts successes, but it holds shares. Pass y * trials.")
    counts = np.column_stack([trials - successes, successes])
    if not counts.any(axis=0).all():
        raise ValueError("Every trial has the same outcome. A model needs successes and failures.")
    origins, outcomes = np.nonzero(counts)
    return Trials(origins, counts[origins, outcomes]), outcomes


def read_clusters(clusters: Any, n: int) -> Array:
    """Each row's cluster, numbered from 0."""
    import pandas as pd

    codes, seen = pd.factorize(inputs.read_vector("clusters", clusters, n))
    if codes.min() < 0:
        raise ValueError(f"clusters has no id at row {codes.argmin()}. Give it one, or drop it.")
    if len(seen) < 2:
        raise ValueError(
            "clusters has only one id. Cluster-robust errors need several, and best 30."
        )
    return np.asarray(codes)
