"""scikit-learn estimators: its parameters and attributes, over certified solves.

`tol` is the duality gap, and the intercept is never penalised. Every solve is deterministic and
yields both the primal and the dual, so `random_state` and `dual` cannot change the result.
"""

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from dualgap.problems.data import inputs
from dualgap.problems.formulations.kernel_svm import KernelSVM
from dualgap.problems.formulations.logistic import Logistic
from dualgap.problems.formulations.multinomial import Multinomial
from dualgap.problems.formulations.soft_margin import SoftMarginSVM
from dualgap.problems.support import arguments
from dualgap.problems.support.arrays import Array
from dualgap.solvers.multiclass import Ensemble, Make, Split
from dualgap.solvers.solve import solve_quietly, warn_unless_optimal

# Values that are not finite are found by the solver's own first pass, which names them.
_READ = {"accept_sparse": "csr", "accept_large_sparse": True, "ensure_all_finite": False}


class _Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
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

    def _read(self, X: Any, y: Any) -> tuple[Any, Array]:
        for name, allowed in self._only.items():
            if getattr(self, name) not in allowed:
                raise ValueError(
                    f"dualgap's {type(self).__name__} does not implement {name}="
                    f"{getattr(self, name)!r}. Leave it at {allowed[0]!r}.{_INSTEAD.get(name, '')}"
                )
        matrix, y = validate_data(self, X, y, **_READ)
        if y.dtype.kind not in "biuU":  # it judges objects by the first, yet would sort them all
            check_classification_targets(y[:1] if y.dtype == object else y)
        self.classes_ = inputs.read_labels(y, len(y))[0]
        return X if hasattr(X, "columns") else matrix, y  # constraints may use a frame's names

    def _options(self) -> dict[str, Any]:
        limit = None if self.max_iter == -1 else self.max_iter
        return {"solver": self.solver, "tol": self.tol, "max_iter": limit, "verbose": self.verbose}

    def _fit_svm(
        self, make: Make, X: Any, y: Array, weights: Any, pairwise: bool, **more: Any
    ) -> list[Any]:
        """Sets `solution_`, and returns its two-class solutions."""
        options = self._options() | more
        self.solution_: Any
        if len(self.classes_) == 2:
            problem = make(X, y, sample_weight=weights, class_weight=self.class_weight)
            self.solution_ = solve_quietly(problem, **options)
            warn_unless_optimal(self.solution_)
            return [self.solution_]
        self.solution_ = Split.of(make, X, y, pairwise, weights, self.class_weight).solve(**options)
        warn_unless_optimal(self.solution_.worst)
        return list(self.solution_.solutions)

    def _new_rows(self, X: Any) -> Any:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, **_READ)

    def decision_function(self, X: Any) -> Array:
        rows = self._new_rows(X)
        return np.asarray(self.solution_.decision_function(rows))

    def predict(self, X: Any) -> Array:
        rows = self._new_rows(X)
        return np.asarray(self.solution_.predict(rows))


_INSTEAD = {"probability": " For probabilities, wrap it in CalibratedClassifierCV."}


class LogisticRegression(_Classifier):
    """Logistic regression, multinomial for more than two classes. `C=np.inf` drops the penalty."""

    _only: ClassVar = {
        "penalty": ("l2", None, "deprecated"),
        "l1_ratio": (0.0, None),
        "intercept_scaling": (1,),
    }

    def __init__(
        self, penalty: str | None = "l2", *, C: float = 1.0, l1_ratio: float | None = 0.0,
        dual: bool = False, tol: float = 1e-6, fit_intercept: bool = True,
        intercept_scaling: float = 1, class_weight: Any = None, random_state: Any = None,
        solver: str = "native", max_iter: int | None = None, verbose: int = 0,
        warm_start: bool = False, n_jobs: int | None = None,
        constraints: Any = None, bounds: Any = None,
    ) -> None:  # fmt: skip
        self._remember(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = self._read(X, y)
        make: Make = partial(Logistic, constraints=self.constraints, bounds=self.bounds)
        if len(self.classes_) > 2:
            if self.constraints is not None or self.bounds is not None:
                raise ValueError(
                    "Constraints and bounds need two classes. Use OneVsRestClassifier."
                )
            make = Multinomial
        problem = make(
            X, y, np.inf if self.penalty is None else self.C, sample_weight=sample_weight,
            class_weight=self.class_weight, fit_intercept=self.fit_intercept,
        )  # fmt: skip
        self.solution_ = solution = solve_quietly(
            problem,
            warm_start=getattr(self, "solution_", None) if self.warm_start else None,
            threads=self.n_jobs if (self.n_jobs or 0) > 0 else None,
            **self._options(),
        )
        warn_unless_optimal(solution)
        self.coef_ = np.array(solution.coef, ndmin=2)
        self.intercept_ = np.array(solution.intercept, ndmin=1)
        self.n_iter_ = np.array([max(solution.iterations, 1)])
        return self

    def predict_proba(self, X: Any) -> Array:
        rows = self._new_rows(X)
        return np.asarray(self.solution_.predict_proba(rows))

    def predict_log_proba(self, X: Any) -> Array:
        from scipy.special import log_softmax

        values = self.decision_function(X)
        scores = values if values.ndim > 1 else np.column_stack([0 * values, values])
        return np.asarray(log_softmax(scores, axis=1))


def _rows_of(X: Any, index: Array) -> Any:
    return X[index] if sp.issparse(X) else np.asarray(X)[index].astype(np.float64, copy=False)


class LinearSVC(_Classifier):
    """A linear SVM, one class against the rest, with its support vectors and duals."""

    _only: ClassVar = {"penalty": ("l2",), "multi_class": ("ovr",), "intercept_scaling": (1,)}

    def __init__(
        self, penalty: str = "l2", loss: str = "squared_hinge", *, dual: Any = "auto",
        tol: float = 1e-6, C: float = 1.0, multi_class: str = "ovr", fit_intercept: bool = True,
        intercept_scaling: float = 1, class_weight: Any = None, verbose: int = 0,
        random_state: Any = None, max_iter: int | None = None, solver: str = "native",
        constraints: Any = None, bounds: Any = None,
    ) -> None:  # fmt: skip
        self._remember(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = self._read(X, y)
        loss = arguments.choice("loss", self.loss, ("hinge", "squared_hinge"))
        make = partial(
            SoftMarginSVM, C=self.C, loss="hinge" if np.inf == self.C else loss,
            fit_intercept=self.fit_intercept, constraints=self.constraints, bounds=self.bounds,
        )  # fmt: skip
        parts = self._fit_svm(make, X, y, sample_weight, pairwise=False)
        self.coef_ = np.array([part.coef for part in parts])
        self.intercept_ = np.array([part.intercept for part in parts])
        self.n_iter_ = max(1, *(part.iterations for part in parts))
        beta = np.array([part.signed_alpha for part in parts])
        codes = np.searchsorted(self.classes_, y)
        support = np.flatnonzero(beta.any(axis=0))
        self.support_ = support[np.argsort(codes[support], kind="stable")]
        self.n_support_ = np.bincount(codes[support], minlength=len(self.classes_))
        self.dual_coef_, self.support_vectors_ = beta[:, self.support_], _rows_of(X, self.support_)
        return self


class SVC(_Classifier):
    """A kernel SVM, one class against one. `cache_size` is the solver's `memory_mb`."""

    _only: ClassVar = {
        "shrinking": (True,),
        "probability": (False, "deprecated"),
        "decision_function_shape": ("ovr", "ovo"),
    }

    def __init__(
        self, *, C: float = 1.0, kernel: Any = "rbf", degree: int = 3, gamma: Any = "scale",
        coef0: float = 0.0, shrinking: bool = True, probability: bool = False, tol: float = 1e-6,
        cache_size: float = 200, class_weight: Any = None, verbose: bool = False,
        max_iter: int | None = None, decision_function_shape: str = "ovr",
        break_ties: bool = False, random_state: Any = None, solver: str = "native",
        assume_psd: bool = False,
    ) -> None:  # fmt: skip
        self._remember(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = self._read(X, y)
        names = "C", "kernel", "gamma", "degree", "coef0", "assume_psd"
        make = partial(KernelSVM, **{name: getattr(self, name) for name in names})
        memory = {"memory_mb": self.cache_size} if self.solver in ("native", "auto") else {}
        parts = self._fit_svm(make, X, y, sample_weight, pairwise=True, **memory)
        if isinstance(self.solution_, Ensemble):
            self.support_, codes, self.dual_coef_ = self.solution_.expansion
        else:
            beta = parts[0].signed_alpha
            self.support_ = np.concatenate([np.flatnonzero(beta < 0), np.flatnonzero(beta > 0)])
            codes, self.dual_coef_ = beta[self.support_] > 0, beta[None, self.support_]
        self.n_support_ = np.bincount(codes, minlength=len(self.classes_))
        precomputed = self.kernel == "precomputed"
        self.support_vectors_ = np.empty((0, 0)) if precomputed else _rows_of(X, self.support_)
        self.intercept_ = np.array([part.intercept for part in parts])
        self.n_iter_ = np.array([max(part.iterations, 1) for part in parts])
        return self

    @property
    def coef_(self) -> Array:
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        return np.array(
            [part.coef for part in getattr(self.solution_, "solutions", [self.solution_])]
        )

    def decision_function(self, X: Any) -> Array:
        values = super().decision_function(X)
        if values.ndim == 1 or self.decision_function_shape == "ovo":
            return values
        # Votes decide, and summed values, squashed to under a third of a vote, break ties.
        votes, sums = self.solution_.votes(values)
        return np.asarray(votes + sums / (3 * (np.abs(sums) + 1)))

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        if not self.break_ties or len(self.classes_) == 2:
            return super().predict(X)
        if self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'.")
        return np.asarray(self.classes_[self.decision_function(X).argmax(axis=1)])
