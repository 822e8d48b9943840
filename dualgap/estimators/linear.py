"""The linear estimators. They predict from `coef_` and `intercept_`, which may be edited."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from scipy.special import log_softmax
from sklearn.utils.validation import check_is_fitted

from dualgap.estimators.base import NEVER, Classifier, Sample, parts_of, rows_at, worst_of
from dualgap.problems.formulations.logistic import Logistic, Multinomial
from dualgap.problems.formulations.svm import SoftMarginSVM
from dualgap.problems.spaces.models import LinearModel
from dualgap.problems.support import arguments
from dualgap.problems.support.arrays import Array, Matrix, dense
from dualgap.solvers.multiclass import Make
from dualgap.solvers.results.predictor import Predictor, probabilities
from dualgap.solvers.solve import solve_quietly, warn_unless_optimal


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Scorer(Predictor):
    model: LinearModel

    @property
    def _values_per_row(self) -> int:
        return int(np.size(self.model.intercept))

    def _decide(self, X: Matrix) -> Array:
        return self.model.decide(X)


class LinearClassifier(Classifier):
    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def _keep(self, sample: Sample, result: Any) -> None:
        """Set the fitted attributes. With weight on one class only, there is no `result`."""
        self.solution_, self.classes_ = result, sample.classes
        self.coef_: Any = np.zeros(
            (1 if sample.is_binary else len(sample.classes), sample.X.shape[1])
        )
        self.intercept_ = np.where(sample.present, 0.0, NEVER)
        if sample.is_binary:
            self.intercept_ = np.diff(self.intercept_)
        if result is not None:
            fitted = slice(None) if sample.is_binary else sample.present
            self.coef_[fitted] = np.vstack([np.asarray(part.coef) for part in parts_of(result)])
            self.intercept_[fitted] = np.hstack([part.intercept for part in parts_of(result)])

    def _scorer(self) -> _Scorer:
        coef = self.coef_.toarray() if sp.issparse(self.coef_) else self.coef_
        coef = np.atleast_2d(np.asarray(coef, float))
        intercept = np.broadcast_to(np.asarray(self.intercept_, float), len(coef))
        model = (
            LinearModel(coef[0], intercept[0]) if len(coef) == 1 else LinearModel(coef.T, intercept)
        )
        classes = np.asarray(self.classes_)
        return _Scorer(classes=classes, feature_names=None, n_features=coef.shape[1], model=model)

    def decision_function(self, X: Any) -> Array:
        """X · coef_ + intercept_: one value a row, or with many classes one for each class.

        Parameters
        ----------
        X : array, sparse matrix or frame
            Rows with the columns that were fitted.
        """
        rows = self._new_rows(X)
        return np.asarray(self._scorer().decision_function(rows))

    def predict(self, X: Any) -> Array:
        """The label of each row.

        Parameters
        ----------
        X : array, sparse matrix or frame
            Rows with the columns that were fitted.
        """
        rows = self._new_rows(X)
        return np.asarray(self._scorer().predict(rows))

    def sparsify(self) -> Self:
        """Hold `coef_` as a sparse matrix."""
        check_is_fitted(self)
        self.coef_ = sp.csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Hold `coef_` as an array, as it is after `fit`."""
        check_is_fitted(self)
        self.coef_ = dense(self.coef_)
        return self


class LogisticRegression(LinearClassifier):
    """Logistic regression, multinomial for more than two classes.

    Parameters
    ----------
    penalty : "l2" or None, default "l2"
        None is the same as `C=np.inf`.
    C : float, default 1.0
        The weight of the loss against ½‖w‖². `np.inf` drops the penalty.
    alpha : float, optional
        1/C, in its place, as in scikit-learn 1.10.
    tol : float, default 1e-6
        The relative duality gap to certify.
    fit_intercept : bool, default True
        The intercept is never penalised.
    class_weight : dict or "balanced", optional
        A factor on the weights of each class's rows.
    solver : str, default "native"
        Any solver of `dualgap.solve`. scikit-learn's names mean "native".
    max_iter : int, optional
        A limit on the solver's iterations.
    verbose : int, default 0
        Whether to print progress.
    warm_start : bool, default False
        Start from the last fit, if it had the same classes and number of columns.
    n_jobs : int, optional
        The number of threads.
    constraints, bounds : optional
        As for `dualgap.Logistic`, with two classes.
    l1_ratio, intercept_scaling
        Only the defaults are implemented.
    dual, random_state
        Accepted, and cannot change the result.
    """

    _only: ClassVar = {"intercept_scaling": (1, "deprecated")}

    def __init__(
        self, penalty: str | None = "l2", *, C: float = 1.0, alpha: float | None = None,
        l1_ratio: float | None = 0.0, dual: bool = False, tol: float = 1e-6,
        fit_intercept: bool = True, intercept_scaling: float = 1, class_weight: Any = None,
        random_state: Any = None, solver: str = "native", max_iter: int | None = None,
        verbose: int = 0, warm_start: bool = False, n_jobs: int | None = None,
        constraints: Any = None, bounds: Any = None,
    ) -> None:  # fmt: skip
        self._remember(locals())

    def _effective_C(self) -> float:
        C = 1.0 if self.C == "deprecated" else self.C
        if self.alpha is not None:
            if C != 1:
                raise ValueError(
                    f"alpha={self.alpha!r} and C={C!r} both set the penalty. Pass one."
                )
            alpha = arguments.number("alpha", self.alpha, zero=True)
            C = 1 / alpha if alpha else np.inf
        if self.penalty is None or np.inf == C:
            return np.inf
        if self.penalty not in ("l2", "deprecated"):
            self._refuse("penalty", "l2")
        if self.l1_ratio not in (0.0, None):
            self._refuse("l1_ratio", 0.0)
        return C

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve, and warn unless the result is certified.

        Parameters
        ----------
        X : array, sparse matrix or frame
            The training rows.
        y : array-like
            Their labels.
        sample_weight : array-like, optional
            A factor on each row's loss.
        """
        last = getattr(self, "solution_", None) if self.warm_start else None
        self._start_fit()
        C, sample = self._effective_C(), self._read(X, y, sample_weight)
        make: Make = partial(Logistic, constraints=self.constraints, bounds=self.bounds)
        if not sample.is_binary:
            if self.constraints is not None or self.bounds is not None:
                raise ValueError(
                    "Constraints and bounds need two classes. Use OneVsRestClassifier."
                )
            make = Multinomial
        solution = None
        if sample.present.sum() > 1:
            problem = make(
                sample.X, sample.y, C, fit_intercept=self.fit_intercept, **sample.weights
            )
            solution = solve_quietly(
                problem,
                warm_start=last if last is not None and _can_start(last, sample) else None,
                threads=self.n_jobs if (self.n_jobs or 0) > 0 else None,
                **self._options(),
            )
            warn_unless_optimal(solution)
        self._keep(sample, solution)
        self.n_iter_ = np.array([1 if solution is None else max(solution.iterations, 1)])
        return self

    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`, for each row.

        Parameters
        ----------
        X : array, sparse matrix or frame
            Rows with the columns that were fitted.
        """
        return probabilities(self.decision_function(X))

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`, without its underflow.

        Parameters
        ----------
        X : array, sparse matrix or frame
            Rows with the columns that were fitted.
        """
        values = self.decision_function(X)
        scores = values if values.ndim > 1 else np.column_stack([0 * values, values])
        return np.asarray(log_softmax(scores, axis=1))


def _can_start(last: Any, sample: Sample) -> bool:
    same_classes = last.classes.tolist() == sample.classes[sample.present].tolist()
    same_kind = (last.coef.ndim == 1) == sample.is_binary
    return bool(same_classes and same_kind and last.n_features == sample.X.shape[1])


class LinearSVC(LinearClassifier):
    """A linear SVM, one class against the rest.

    It has `support_`, `n_support_`, `support_vectors_` and `dual_coef_`, which a pickle leaves out.

    Parameters
    ----------
    loss : "squared_hinge" or "hinge", default "squared_hinge"
        The loss of a row's margin.
    tol : float, default 1e-6
        The relative duality gap to certify.
    C : float, default 1.0
        The weight of the loss against ½‖w‖². `np.inf` is the hard margin.
    fit_intercept : bool, default True
        The intercept is never penalised.
    class_weight : dict or "balanced", optional
        A factor on the weights of each class's rows, in that class's own problem.
    verbose : int, default 0
        Whether to print progress.
    max_iter : int, optional
        A limit on the solver's iterations, for each class.
    solver : str, default "native"
        Any solver of `dualgap.solve`.
    constraints, bounds : optional
        As for `dualgap.SoftMarginSVM`. They hold for each class.
    penalty, multi_class, intercept_scaling
        Only the defaults are implemented.
    dual, random_state
        Accepted, and cannot change the result.
    """

    _only: ClassVar = {"penalty": ("l2",), "multi_class": ("ovr",), "intercept_scaling": (1,)}
    _of_rows = ("support_", "n_support_", "support_vectors_", "dual_coef_")

    def __init__(
        self, penalty: str = "l2", loss: str = "squared_hinge", *, dual: Any = "auto",
        tol: float = 1e-6, C: float = 1.0, multi_class: str = "ovr", fit_intercept: bool = True,
        intercept_scaling: float = 1, class_weight: Any = None, verbose: int = 0,
        random_state: Any = None, max_iter: int | None = None, solver: str = "native",
        constraints: Any = None, bounds: Any = None,
    ) -> None:  # fmt: skip
        self._remember(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve, and warn unless the result is certified.

        Parameters
        ----------
        X : array, sparse matrix or frame
            The training rows.
        y : array-like
            Their labels.
        sample_weight : array-like, optional
            A factor on each row's loss.
        """
        self._start_fit()
        sample = self._read(X, y, sample_weight)
        loss = arguments.choice("loss", self.loss, ("hinge", "squared_hinge"))
        make = partial(
            SoftMarginSVM, C=self.C, loss="hinge" if np.inf == self.C else loss,
            fit_intercept=self.fit_intercept, constraints=self.constraints, bounds=self.bounds,
        )  # fmt: skip
        result = None
        if sample.present.sum() > 1:
            result = self._solve_svm(make, sample, pairwise=False)
            warn_unless_optimal(worst_of(result))
        self._keep(sample, result)

        self.n_iter_ = 1
        beta = np.zeros((len(self.coef_), len(sample.y)))
        if result is not None:
            self.n_iter_ = max(1, *(part.iterations for part in parts_of(result)))
            fitted = slice(None) if sample.is_binary else sample.present
            beta[fitted] = [part.signed_alpha for part in parts_of(result)]
        support = np.flatnonzero(beta.any(axis=0))
        codes = np.searchsorted(self.classes_, sample.y[support])
        self.support_ = support[np.argsort(codes, kind="stable")]
        self.n_support_ = np.bincount(codes, minlength=len(self.classes_))
        self.dual_coef_ = beta[:, self.support_]
        self.support_vectors_ = rows_at(sample.X, self.support_)
        return self

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return {name: value for name, value in state.items() if name not in self._of_rows}
