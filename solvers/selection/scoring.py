"""How a model's scores on held-out rows become one number."""

import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dualgap.problems.losses.hinge import Hinge
from dualgap.problems.losses.logistic import LogLoss
from dualgap.problems.losses.regression import EpsilonInsensitive, Squared
from dualgap.problems.losses.softmax import Softmax
from dualgap.problems.support import arguments
from dualgap.problems.support.arrays import Array
from dualgap.solvers.results.predictor import probabilities
from dualgap.solvers.selection.subjects import Subject

# scikit-learn's cap on one row's log loss, which keeps it finite for a class that was never seen.
_WORST_LOG_LOSS = -math.log(np.finfo(float).eps)
# scikit-learn's names for our own scores, which are quicker and need no class to be held out.
_NEGATED = {"neg_log_loss": "log_loss", "neg_mean_squared_error": "squared_error"}


class Score(NamedTuple):
    name: str
    sign: int  # +1 if greater is better
    of: Callable[[Array, Array, Array | None], float]  # (y, f, weights)


def score_for(subject: Subject, score: Any) -> Score:
    """The caller's choice, or the default for the loss. One that cannot apply is refused now."""
    terms = _own_terms(subject)
    if score is None:
        score = next(iter(terms))
    if isinstance(score, str) and (own := _NEGATED.get(score, score)) in terms:
        factor = -1 if score in _NEGATED else 1

        def mean(y: Array, f: Array, weights: Array | None) -> float:
            return factor * float(np.average(terms[own](y, f), weights=weights))

        return Score(score, 1 if own == "accuracy" else -factor, mean)

    from sklearn.metrics import get_scorer, get_scorer_names

    if not callable(score):
        arguments.choice("score", score, (*terms, *get_scorer_names()))
    name = score if isinstance(score, str) else "score"
    scorer = partial(_by_scorer, get_scorer(score), _stand_in(subject, labelled=callable(score)))
    try:
        blank = subject.blank(1, len(subject.y), None)[0]
        with warnings.catch_warnings(action="ignore"):
            scorer(subject.y, blank, subject.sample_weight)
    except (AttributeError, TypeError, ValueError) as error:
        raise ValueError(
            f"score={score!r} does not apply to this problem. Use one such as "
            f"{next(iter(terms))!r}. scikit-learn says: {error}"
        ) from None
    return Score(name, 1, scorer)


def _own_terms(subject: Subject) -> dict[str, Callable[[Array, Array], Array]]:
    """Each row's term in the scores that suit this loss, with the default first."""
    loss = subject.whole.loss

    def value(y: Array, f: Array) -> Array:
        return loss.value(2.0 * y - 1 if loss.targets == "two classes" else y, f)

    def log_loss(y: Array, f: Array) -> Array:
        return np.minimum(value(y, f), _WORST_LOG_LOSS)

    def correct(y: Array, f: Array) -> Array:
        return np.asarray(_chosen(f) == y)

    def squared_error(y: Array, f: Array) -> Array:
        return np.asarray((y - f) ** 2)

    if isinstance(loss, LogLoss | Softmax):
        return {"log_loss": log_loss, "accuracy": correct}
    if isinstance(loss, Hinge):
        return {"accuracy": correct}
    if isinstance(loss, Squared | EpsilonInsensitive):
        return {"squared_error": squared_error}
    if subject.classes is None:
        return {"loss": value, "squared_error": squared_error}
    return {"loss": value, "accuracy": correct}


def _chosen(f: Array) -> Array:
    return np.asarray(f.argmax(axis=1) if f.ndim > 1 else (f > 0).astype(np.intp))


def _stand_in(subject: Subject, labelled: bool) -> Any:
    """An estimator for scorers, whose X is the scores f themselves.

    For a scorer's name the classes are 0, 1, ..., so that "f1" needs no `pos_label`.
    """
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

    class Regression(RegressorMixin, BaseEstimator):  # type: ignore[misc]
        def predict(self, f: Array) -> Array:
            return f

    class Margins(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
        def decision_function(self, f: Array) -> Array:
            return f

        def predict(self, f: Array) -> Array:
            return np.asarray(self.classes_[_chosen(f)])

    class Chances(Margins):
        def predict_proba(self, f: Array) -> Array:
            return probabilities(f)

    if subject.classes is None:
        return Regression()
    model = Chances() if isinstance(subject.whole.loss, LogLoss | Softmax) else Margins()
    model.classes_ = subject.classes if labelled else np.arange(len(subject.classes))
    return model


def _by_scorer(scorer: Any, model: Any, y: Array, f: Array, weights: Array | None) -> float:
    targets = model.classes_[y] if hasattr(model, "classes_") else y
    weighted = {} if weights is None else {"sample_weight": weights}
    return float(scorer(model, f, targets, **weighted))
