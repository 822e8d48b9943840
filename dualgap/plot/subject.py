"""What a figure needs of a fitted model, whichever kind it is, and of the rows to draw."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dualgap.problems.data import inputs
from dualgap.problems.support.arrays import Array, Matrix, dense
from dualgap.solvers.results.ensemble import Ensemble
from dualgap.solvers.results.solution import Solution

_MOST_POINTS = 3000


def thinned(n: int) -> Array:
    """The rows that are drawn."""
    return np.sort(np.random.default_rng(0).permutation(n)[:_MOST_POINTS])


@dataclass(frozen=True)
class Subject:
    """A model over the caller's columns. X and y are only the rows that are drawn."""

    title: str
    names: list[str]
    classes: Array | None
    scores: Callable[[Array], Array]  # f, or with many classes a column for each
    probabilistic: bool
    coef: Array | None  # w, if there is one score and it is linear in these columns
    mean: Array
    spread: Array
    X: Matrix | None = None
    y: Array | None = None  # each row's position in `classes`, or else its target
    support: Array | None = None  # whether each row is a support vector
    slack: Array | None = None
    notes: tuple[str, ...] = ()


def subject_of(model: Any, X: Any, y: Any) -> Subject:
    """From a Solution, an Ensemble, one of our estimators, or a pipeline that ends in one."""
    transformed = hasattr(model, "steps")
    result = getattr(model[-1] if transformed else model, "solution_", model)
    if not isinstance(result, Solution | Ensemble):
        raise TypeError(
            f"Expected a Solution, or a fitted dualgap estimator, not {type(model).__name__}."
        )
    first = result.solutions[0] if isinstance(result, Ensemble) else result
    title = repr(result).splitlines()[0] if isinstance(result, Ensemble) else result.title
    training = first.training
    if training is None or first.recipe["settings"].get("kernel") == "precomputed":
        raise ValueError(f"{title} has no columns to draw it over.")
    if transformed and (X is None or y is None):
        raise ValueError("A pipeline does not hold its input. Pass X and y.")
    positive = training.positive if result is first else None
    if X is None and training.rows is not None and (positive is not None or y is not None):
        X = training.rows()

    classes, names = getattr(model, "classes_", result.classes), result.feature_names
    mean, spread, rows = training.mean, training.spread, {}
    if X is not None:
        X, given_names = inputs.read_matrix(X)
        shown = thinned(X.shape[0])
        rows = {"X": X[shown], "y": _targets(y, positive, classes, X.shape[0])[shown]}
        if result is first:
            rows |= _multipliers(first, X.shape[0], shown)
        if transformed:
            table = dense(X[shown])
            names, mean, spread = given_names, table.mean(axis=0), table.std(axis=0)
    linear = result is first and not transformed and np.ndim(first.coef) == 1
    return Subject(
        title=f"a pipeline into {title}" if transformed else title,
        names=[str(name) for name in names or (f"x{j}" for j in range(len(mean)))],
        classes=classes,
        scores=_scores_of(model, names),
        probabilistic=first.probabilistic,
        coef=first.coef if linear else None,
        mean=mean,
        spread=spread,
        notes=("at an offset of 0",) if first.recipe.get("offset") else (),
        **rows,
    )


def _scores_of(model: Any, names: inputs.Names) -> Callable[[Array], Array]:
    if isinstance(model, Solution):
        return model.model.decide
    if isinstance(model, Ensemble):
        return lambda points: _one_hot(model.labels_of(model._decide(points)), model.classes)

    def scores(points: Any) -> Array:
        if names is not None and hasattr(model, "feature_names_in_"):
            import pandas as pd

            points = pd.DataFrame(points, columns=list(names))
        if len(getattr(model, "classes_", ())) > 2:
            return _one_hot(model.predict(points), model.classes_)
        return np.asarray(getattr(model, "decision_function", model.predict)(points))

    return scores


def _one_hot(labels: Array, classes: Any) -> Array:
    return np.asarray(labels[:, None] == classes, dtype=float)


def _targets(y: Any, positive: Array | None, classes: Array | None, n: int) -> Array:
    if y is None:
        if positive is None or len(positive) != n:
            raise ValueError("The model does not hold the labels of these rows. Pass y too.")
        return positive.astype(int)
    y = inputs.read_vector("y", y, n)
    if classes is None:
        return np.asarray(y, dtype=float)
    matches = y[:, None] == classes
    if not matches.any(axis=1).all():
        stranger = y[~matches.any(axis=1)].tolist()[0]
        raise ValueError(f"y holds {stranger!r}, but the model's classes are {classes.tolist()}.")
    return np.asarray(matches.argmax(axis=1))


def _multipliers(solution: Solution, n: int, shown: Array) -> dict[str, Any]:
    """Support and slack, if the n rows can be those that were fitted."""
    if solution.alpha is None or len(solution.alpha) != n:
        return {}
    support = None if solution.support is None else np.isin(shown, solution.support)
    return {"support": support, "slack": None if solution.slack is None else solution.slack[shown]}
