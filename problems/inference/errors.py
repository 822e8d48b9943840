"""What a fit keeps for its standard errors, and the choice among them."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dualgap.problems.inference.weights import MEANINGS, Values
from dualgap.problems.support import arguments
from dualgap.problems.support.arrays import Array


class Errors(NamedTuple):
    """One estimate of the covariance. Either array may be missing."""

    description: str
    standard: Array | None
    correlation: Array | None


@dataclass(frozen=True, eq=False)
class Inference:
    """Arrays run over the columns and then the intercept. One note may stand for all.

    With many classes, arrays run over the classes too, with the last as the reference, and `notes`
    runs over each choice of reference before that.

    Each covariance is held as its standard errors and, under the same name in `correlations`, its
    correlation matrix. This record is saved: format 1 has the fields down to `robust`.
    """

    log_likelihood: float
    notes: tuple[str, ...]
    parameters: int | None = None
    classical: Array | None = None
    sandwich: Array | None = None  # for sampling weights if `robust`, and else for counts
    robust: bool = False  # whether the weights are fractional, and so are taken for sampling
    other_sandwich: Array | None = None  # for the other meaning, where that differs
    weights: Values | None = None  # format 1 did not record this
    class_weighted: bool = False
    correlations: dict[str, Array] = field(default_factory=dict)
    clustered: Array | None = None  # before the small-sample correction
    clusters: int = 0
    rank: int = 0  # the parameters that the errors run over, even where some diverge
    rows: int = 0  # of the caller's, with a positive weight
    count: float | None = None  # the same, where sample_weight holds counts
    saturated: float = 0.0  # the log-likelihood of a perfect fit

    def errors(self, robust: bool | None, weights: str | None) -> Errors:
        """The estimate that `summary(robust=, weights=)` asks for."""
        if not (robust is None or isinstance(robust, bool | np.bool_)):
            raise ValueError(
                f"Unknown robust {robust!r}. The choices are True, for sandwich (HC0) errors, "
                "False, for classical ones, and None, for whichever suits the weights."
            )
        if weights is not None:
            arguments.choice("weights", weights, MEANINGS)
        if self.classical is None:
            return Errors("none", None, None)
        if weights is None and self.weights == "whole":
            raise ValueError(
                "The standard errors depend on what sample_weight means, and whole numbers could "
                'be either. Pass weights="counts" if a row stands for that many observations, or '
                'weights="sampling" if it is one observation, weighted as in a survey.'
            )
        presumed = "sampling" if self.robust else "counts"
        meaning = weights or presumed
        if self.clustered is not None and (robust is None or robust):
            return self._cluster_robust((self.count or 0) if meaning == "counts" else self.rows)
        if robust is None:
            robust = meaning == "sampling" or self.class_weighted

        if not robust:
            name, description = "classical", "classical"
        elif meaning == presumed or self.weights == "unit":
            name, description = "sandwich", "sandwich (HC0)"
        else:
            name, description = "other_sandwich", "sandwich (HC0)"
        if getattr(self, name) is None:
            raise ValueError(
                f"This model was saved with sandwich errors for weights={presumed!r} only. "
                "Fit it again."
            )
        if self.weights != "unit" or self.class_weighted:
            description += self._treatment(bool(robust), meaning)
        return Errors(description, getattr(self, name), self.correlations.get(name))

    def _cluster_robust(self, observations: float) -> Errors:
        """With Stata's and statsmodels' correction, G/(G − 1) · (N − 1)/(N − K)."""
        assert self.clustered is not None
        G, spare = self.clusters, observations - self.rank
        correction = G / (G - 1) * (observations - 1) / spare if G > 1 and spare > 0 else np.nan
        description = f"cluster-robust, on {G:,} clusters"
        return Errors(description, self.clustered * correction**0.5, self.correlations["clustered"])

    def _treatment(self, robust: bool, meaning: str) -> str:
        if robust and self.weights == "unit":
            return ", with class weights"
        if robust and meaning == "sampling":
            return ", with sampling weights"
        if self.weights is None:
            return ", with any weights as counts"
        return ", with sample_weight as counts" if robust else ", with all weights as counts"
