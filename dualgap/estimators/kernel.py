"""The kernel estimator. Its fitted arrays are read-only views of `solution_`, which predicts."""

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from dualgap.estimators.base import Classifier, Sample, parts_of, rows_at, worst_of
from dualgap.problems.data import inputs
from dualgap.problems.formulations.svm import KernelSVM
from dualgap.problems.spaces.choice import WITH_GAMMA
from dualgap.problems.support.arrays import Array, Matrix
from dualgap.solvers.results.ensemble import Ensemble, Expansion
from dualgap.solvers.results.solution import Status
from dualgap.solvers.results.training import frozen_copy
from dualgap.solvers.selection.subjects import NEVER
from dualgap.solvers.solve import warn_unless_optimal


class SVC(Classifier):
    """A kernel SVM, one class against one.

    Parameters
    ----------
    C : float, default 1.0
        The weight of the hinge loss against ½‖w‖². `np.inf` is the hard margin.
    kernel : str or callable, default "rbf"
        As for `dualgap.KernelSVM`. A callable may also take lists of strings or other objects.
    degree, gamma, coef0
        The kernel's parameters, with scikit-learn's meanings.
    tol : float, default 1e-6
        The relative duality gap to certify.
    cache_size : float, default 200
        The solver's `memory_mb`.
    class_weight : dict or "balanced", optional
        A factor on each class's C. "balanced" counts rows, whatever their `sample_weight`.
    verbose : bool, default False
        Whether to print progress.
    max_iter : int, optional
        A limit on the solver's iterations, for each pair of classes.
    decision_function_shape : "ovr" or "ovo", default "ovr"
        Whether `decision_function` has a column for each class, or for each pair.
    break_ties : bool, default False
        Break tied votes by decision values, and not by the order of the classes.
    solver : str, default "native"
        Any solver of `dualgap.solve`.
    assume_psd : bool, default False
        Skip the check that the kernel is positive semidefinite.
    probability
        Only the default is implemented.
    shrinking, random_state
        Accepted, and cannot change the result.
    """

    _only: ClassVar = {
        "probability": (False, "deprecated"),
        "decision_function_shape": ("ovr", "ovo"),
    }
    _balances_sample_weight = False

    def __init__(
        self, *, C: float = 1.0, kernel: Any = "rbf", degree: int = 3, gamma: Any = "scale",
        coef0: float = 0.0, shrinking: bool = True, probability: bool = False, tol: float = 1e-6,
        cache_size: float = 200, class_weight: Any = None, verbose: bool = False,
        max_iter: int | None = None, decision_function_shape: str = "ovr",
        break_ties: bool = False, random_state: Any = None, solver: str = "native",
        assume_psd: bool = False,
    ) -> None:  # fmt: skip
        self._remember(locals())

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "solution_")

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve, and warn unless the result is certified.

        Parameters
        ----------
        X : array, sparse matrix or frame
            The training rows, or their Gram matrix if the kernel is "precomputed".
        y : array-like
            Their labels.
        sample_weight : array-like, optional
            A factor on each row's loss.
        """
        self._start_fit()
        kernel = self.kernel
        self._objects = X if callable(kernel) and not _is_numeric_table(X) else None
        if self._objects is not None:
            inputs.refuse_misaligned(X, y=y, sample_weight=sample_weight)
            X, kernel = kernel(X, X), "precomputed"
        sample = self._read(X, y, sample_weight)
        if sample.present.sum() < 2:
            raise ValueError(
                f"Only the class {sample.classes[sample.present].tolist()[0]!r} has any weight, "
                "and SVC needs two. Give rows of another class a positive weight."
            )
        make = partial(
            KernelSVM, C=self.C, kernel=kernel, degree=self.degree, coef0=self.coef0,
            gamma=self.gamma if kernel in WITH_GAMMA else "scale", assume_psd=self.assume_psd,
        )  # fmt: skip
        native = self._options()["solver"] in ("native", "auto")
        memory = {"memory_mb": self.cache_size} if native else {}
        result = self._solve_svm(make, sample, pairwise=True, **memory)
        warn_unless_optimal(worst_of(result))
        self._keep(sample, result)
        return self

    def _keep(self, sample: Sample, result: Any) -> None:
        if isinstance(result, Ensemble):
            expansion = result.expansion
        else:
            beta = result.signed_alpha
            support = np.concatenate([np.flatnonzero(beta < 0), np.flatnonzero(beta > 0)])
            expansion = Expansion(support, (beta[support] > 0).astype(int), beta[None, support])
        self.support_, self._beta = expansion.support, expansion.beta
        self._present, self._sparse = sample.present, sp.issparse(sample.X)
        # Every other kernel's model holds its support vectors itself.
        is_linear = self.kernel == "linear"
        self._vectors = rows_at(sample.X, self.support_) if is_linear else None
        codes = np.flatnonzero(sample.present)[expansion.codes]
        self.n_support_ = np.bincount(codes, minlength=len(sample.classes))
        self.classes_, self.class_weight_ = sample.classes, sample.factors
        self.shape_fit_ = sample.X.shape if self._objects is None else sample.y.shape
        self.fit_status_ = int(result.status != Status.OPTIMAL)
        self.n_iter_ = np.maximum(np.atleast_1d(result.iterations), 1)
        self.solution_ = result

    @property
    def intercept_(self) -> Array:
        """b, for each pair of classes."""
        check_is_fitted(self)
        if isinstance(self.solution_, Ensemble):
            return frozen_copy(self.solution_.intercepts)
        return frozen_copy(np.array([self.solution_.intercept]))

    @property
    def dual_coef_(self) -> Matrix:
        """αy for the support vectors, in LIBSVM's layout."""
        check_is_fitted(self)
        return self._read_only(self._beta)

    @property
    def coef_(self) -> Matrix:
        """w for each pair of classes, with the linear kernel."""
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        check_is_fitted(self)
        return self._read_only(np.array([part.coef for part in parts_of(self.solution_)]))

    @property
    def support_vectors_(self) -> Matrix:
        """The rows that `support_` numbers. A precomputed kernel has none."""
        check_is_fitted(self)
        if self._vectors is not None:
            return self._vectors
        is_ensemble = isinstance(self.solution_, Ensemble)
        holder = self.solution_.pool if is_ensemble else self.solution_.model
        if getattr(holder, "vectors", None) is None:
            return np.empty((0, 0))
        numbers = holder.rows if is_ensemble else holder.support
        rows = holder.vectors[np.searchsorted(numbers, self.support_)].astype(np.float64)
        return sp.csr_matrix(rows) if sp.issparse(rows) else rows

    def _new_rows(self, X: Any) -> Any:
        check_is_fitted(self)
        return super()._new_rows(X if self._objects is None else self.kernel(X, self._objects))

    def decision_function(self, X: Any) -> Array:
        """f(x) for each row. With many classes, see `decision_function_shape`.

        Parameters
        ----------
        X : array, sparse matrix or frame
            Rows with the columns that were fitted.
        """
        rows = self._new_rows(X)
        if len(self.classes_) == 2 or self.decision_function_shape == "ovo":
            return np.asarray(self.solution_.decision_function(rows))
        scores = np.full((rows.shape[0], len(self.classes_)), NEVER)
        scores[:, self._present] = self.solution_.class_scores(rows)
        return scores

    def predict(self, X: Any) -> Array:
        """The label of each row.

        Parameters
        ----------
        X : array, sparse matrix or frame
            Rows with the columns that were fitted.
        """
        check_is_fitted(self)
        if not self.break_ties or len(self.classes_) == 2:
            return np.asarray(self.solution_.predict(self._new_rows(X)))
        if self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'.")
        return np.asarray(self.classes_[self.decision_function(X).argmax(axis=1)])


def _is_numeric_table(X: Any) -> bool:
    if sp.issparse(X) or inputs.is_lazy(X):
        return True
    try:
        inputs.read_matrix(X)
    except (TypeError, ValueError):
        return False
    return True
