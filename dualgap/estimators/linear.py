"""`LinearSVC`, and what all linear classifiers share. They predict from `coef_` and `intercept_`."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from dualgap.estimators.base import Classifier, Sample, parts_of, rows_at, worst_of
from dualgap.problems.formulations.svm import SoftMarginSVM
from dualgap.problems.penalties.lasso import L1
from dualgap.problems.spaces.models import LinearModel
from dualgap.problems.support import arguments
from dualgap.problems.support.arrays import Array, Matrix, dense
from dualgap.solvers.results.predictor import Predictor
from dualgap.solvers.selection.subjects import NEVER
from dualgap.solvers.solve import warn_unless_optimal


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


class LinearSVC(LinearClassifier):
    """A linear SVM, one class against the rest.

    It has `support_`, `n_support_`, `support_vectors_` and `dual_coef_`, which a pickle leaves out.

    Parameters
    ----------
    penalty : "l2" or "l1", default "l2"
        ½‖w‖² or ‖w‖₁, with either loss.
    loss : "squared_hinge" or "hinge", default "squared_hinge"
        The loss of a row's margin.
    tol : float, default 1e-6
        The relative duality gap to certify.
    C : float, default 1.0
        The weight of the loss against the penalty. `np.inf` is the hard margin.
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
    multi_class, intercept_scaling
        Only the defaults are implemented.
    dual, random_state
        Accepted, and cannot change the result.
    """

    _only: ClassVar = {"multi_class": ("ovr",), "intercept_scaling": (1,)}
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
        penalty = L1() if arguments.choice("penalty", self.penalty, ("l2", "l1")) == "l1" else None
        make = partial(
            SoftMarginSVM, C=self.C, penalty=penalty, loss="hinge" if self.C == np.inf else loss,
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
