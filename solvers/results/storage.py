"""`load`: opens a saved model of any format so far. See docs/saved-models.md."""

import os
from typing import Any

import numpy as np

from dualgap.problems.spaces.models import KernelModel
from dualgap.solvers.results import archive
from dualgap.solvers.results.ensemble import Ensemble, PairModel, pooled
from dualgap.solvers.results.pairs import Pairs
from dualgap.solvers.results.solution import Solution
from dualgap.solvers.results.training import Weighting


def load(path: str | os.PathLike[str]) -> Any:
    """The Solution that was saved or, for an SVM with many classes, the Ensemble.

    Parameters
    ----------
    path : str or path-like
        A file written by `save`, in this release or an earlier one.
    """
    with open(path, "rb") as file:
        try:
            saved = archive.Archive(file)
            if saved.version <= archive.VERSION:
                model = saved.model(_from_format_1 if saved.version == 1 else None)
                _check_shapes(model)
                return model
        except Exception as error:  # zipfile and NumPy raise a dozen kinds on damaged bytes
            raise ValueError(
                f"{path} is damaged, or is not a dualgap model ({error}). Save the model again."
            ) from None
    raise ValueError(
        f"{path} has format version {saved.version}, and this dualgap reads up to "
        f"{archive.VERSION}. Upgrade dualgap."
    )


def _check_shapes(saved: Any) -> None:
    """Compiled code does not check its bounds."""
    if not isinstance(saved, Solution | Ensemble):
        raise TypeError("it holds no model")
    parts = saved.solutions if isinstance(saved, Ensemble) else [saved]
    for solution in parts.contenders() if isinstance(parts, Pairs) else parts:  # it checks its own
        model: Any = solution.model
        if isinstance(model, PairModel):
            vectors = model.pool.vectors
            fits = vectors is None or vectors.shape == (len(model.pool.rows), saved.n_features)
            fits = fits and model.beta.shape == model.positions.shape
        elif isinstance(model, KernelModel):
            fits = model.vectors.shape == (*model.beta.shape, saved.n_features)
        else:
            fits = model.coef.shape == (saved.n_features, *np.shape(model.intercept))
        if not fits:
            raise ValueError("its arrays do not fit together")


def _from_format_1(name: str, fields: dict[str, Any]) -> dict[str, Any]:
    """Format 1 held w twice, a support vector once for each pair, and weights only as products."""
    if name == "solution":
        weighting = Weighting.of(fields["recipe"]["sample_weight"], None)
        return fields | {"coef": None, "weighting": weighting}
    if name == "ensemble":
        solutions, rows = fields["solutions"], fields["rows"]
        weighting = _weighting_of_parts(solutions, rows)
        solutions = pooled(solutions, rows)
        return fields | {"solutions": solutions, "pairwise": bool(rows), "weighting": weighting}
    return fields


def _weighting_of_parts(solutions: Any, rows: Any) -> Weighting:
    """The weights of a many-class fit, from those of its two-class problems."""
    if all(part.recipe["sample_weight"] is None for part in solutions):
        return Weighting()
    positives = [part.training.positive for part in solutions]
    weights = [
        np.ones(len(positive)) if part.recipe["sample_weight"] is None else part.weighting.sample
        for part, positive in zip(solutions, positives, strict=True)
    ]
    if rows is not None:
        sample = np.zeros(1 + max(numbers[-1] for numbers in rows))
        sample[np.concatenate(rows)] = np.concatenate(weights)
        return Weighting.of(sample, None)
    # Against the rest, a class's weight counts in its own problem only.
    sample = np.where(positives[0], weights[1], weights[0])
    factors = [own[p].sum() / sample[p].sum() for own, p in zip(weights, positives, strict=True)]
    return Weighting.of(sample, np.array(factors))
