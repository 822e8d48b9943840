"""What the estimators share: reading a training set by scikit-learn's rules, and solving."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from dualgap.problems.data import inputs, reading
from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import Array, Matrix
from dualgap.solvers import routing
from dualgap.solvers.multiclass import Make, Split
from dualgap.solvers.results.ensemble import Ensemble
from dualgap.solvers.results.solution import Solution
from dualgap.solvers.results.training import frozen_copy
from dualgap.solvers.solve import solve_quietly

# Values that are not finite are found by the solver's own first pass, which names them.
READ = {"accept_sparse": "csr", "accept_large_sparse": True, "ensure_all_finite": False}
# A certified optimum does not depend on the method, so these all mean the native route.
SCIKIT_LEARN_SOLVERS = ("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga")
_INSTEAD = {"probability": " For probabilities, wrap it in CalibratedClassifierCV."}


@dataclass(frozen=True, eq=False)
class Sample:
    """A training set in which a class may have no weight, as in a bootstrap.

    Such a class is left out of the problem. Its rows stay, with no weight and the label of
    another class, so that X is not copied and rows keep their numbers.
    """

    X: Any
    y: Array
    classes: Array
    factors: Array  # each class's weight
    present: Array  # whether each class has any weight in all
    weights: dict[str, Any]  # a problem's arguments for the weights

    @property
    def is_binary(self) -> bool:
        return len(self.classes) == 2


class Estimator(BaseEstimator):  # type: ignore[misc]
    # Parameters of which only these values are implemented.
    _only: ClassVar[dict[str, tuple[Any, ...]]]

    def _remember(self, parameters: dict[str, Any]) -> None:
        for name in parameters.keys() - {"self"}:
            setattr(self, name, parameters[name])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = getattr(self, "kernel", None) == "precomputed"
        return tags

    def _start_fit(self) -> None:
        """Forget the last fit, so that a failed one leaves no mixture of the two."""
        for name, allowed in self._only.items():
            if getattr(self, name) not in allowed:
                self._refuse(name, allowed[0])
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)

    def _refuse(self, name: str, default: Any) -> None:
        raise ValueError(
            f"dualgap's {type(self).__name__} does not implement {name}={getattr(self, name)!r}. "
            f"Leave it at {default!r}.{_INSTEAD.get(name, '')}"
        )

    def _options(self, problem: Problem | None = None) -> dict[str, Any]:
        """Where no native method takes the `problem`, as for a lasso with constraints, CVXPY does."""
        solver = "native" if self.solver in SCIKIT_LEARN_SOLVERS else self.solver
        if solver == "native" and problem is not None and not routing.serves(problem):
            solver = "auto"
        return {
            "solver": solver,
            "tol": self.tol,
            "max_iter": None if self.max_iter == -1 else self.max_iter,
            "verbose": self.verbose,
        }

    def _read_only(self, array: Array) -> Matrix:
        """Sparse if X was, as in scikit-learn."""
        if not self._sparse:
            return frozen_copy(array)
        matrix = sp.csr_matrix(array)
        matrix.data.flags.writeable = False
        return matrix

    def _new_rows(self, X: Any) -> Any:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, **READ)


class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    _balances_sample_weight = True  # whether "balanced" counts weights, or only rows

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Sample:
        inputs.refuse_misaligned(X, y=y, sample_weight=sample_weight)
        if inputs.is_lazy(X):  # gathered one by one, X and y could arrive in different orders
            data = reading.read(X, y, "classes", sample_weight=sample_weight, in_memory=True)
            assert data.classes is not None
            X, y, sample_weight = _named(data.X, data.names), data.classes[data.y], data.weights
        matrix, y = validate_data(self, X, y, **READ)
        if not hasattr(X, "iloc"):  # constraints may use the names of a table's columns
            X = _named(matrix, getattr(self, "feature_names_in_", None))
        if y.dtype.kind not in "biuU":  # it judges objects by the first, yet would sort them all
            check_classification_targets(y[:1] if y.dtype == object else y)
        classes, codes = inputs.read_labels(y, len(y))
        if sample_weight is None and self.class_weight is None:
            return Sample(X, y, classes, np.ones(len(classes)), np.ones(len(classes), bool), {})

        weights = inputs.read_weights(sample_weight, len(y))
        totals = np.bincount(codes, weights)
        counts = totals if self._balances_sample_weight else np.bincount(codes)
        factors = inputs.class_factors(self.class_weight, classes.tolist(), counts)
        present = totals * factors > 0
        if not present.any():
            raise ValueError("Every class has zero weight. Give some a positive class_weight.")
        if not present.all():
            kept = present[codes]
            y, weights = classes[np.where(kept, codes, present.argmax())], weights * kept
        by_label = dict(zip(classes[present].tolist(), factors[present].tolist(), strict=True))
        given = {
            "sample_weight": None if sample_weight is None and present.all() else weights,
            "class_weight": None if self.class_weight is None else by_label,
        }
        return Sample(X, y, classes, factors, present, given)

    def _solve_svm(
        self, make: Make, sample: Sample, pairwise: bool, **more: Any
    ) -> Solution | Ensemble:
        if sample.is_binary:
            problem = make(sample.X, sample.y, **sample.weights)
            return solve_quietly(problem, **self._options(problem) | more)
        split = Split.of(make, sample.X, sample.y, pairwise, **sample.weights)
        return split.solve(**self._options(split.whole) | more)


def _named(matrix: Matrix, names: Any) -> Any:
    if names is None or sp.issparse(matrix):
        return matrix
    import pandas as pd

    return pd.DataFrame(matrix, columns=names, copy=False)


def parts_of(result: Solution | Ensemble) -> Sequence[Solution]:
    """The two-class solutions of an SVM."""
    return result.solutions if isinstance(result, Ensemble) else (result,)


def worst_of(result: Solution | Ensemble) -> Solution:
    return result.worst if isinstance(result, Ensemble) else result


def rows_at(X: Any, index: Array) -> Matrix:
    rows = inputs.read_matrix(X)[0][index].astype(np.float64, copy=False)
    return sp.csr_matrix(rows) if sp.issparse(rows) else rows
