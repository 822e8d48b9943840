"""The kernel estimators that solve a single problem: regression, and novelty detection."""

from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import OutlierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from dualgap.estimators.base import READ, Estimator, rows_at
from dualgap.problems.data import inputs
from dualgap.problems.formulations.novelty import NoveltySVM
from dualgap.problems.formulations.regression import RegressionSVM
from dualgap.problems.problem import Problem
from dualgap.problems.spaces.models import KernelModel
from dualgap.problems.support.arrays import Array, Matrix
from dualgap.solvers.results.solution import Status
from dualgap.solvers.results.training import frozen_copy
from dualgap.solvers.solve import solve_quietly, warn_unless_optimal


class _SingleSVM(Estimator):
    """Its fitted arrays are read-only, as it is `solution_` that predicts."""

    _only: ClassVar = {}

    def _kernel(self) -> dict[str, Any]:
        names = "kernel", "gamma", "degree", "coef0", "assume_psd"
        return {name: getattr(self, name) for name in names}

    def _solve(self, problem: Problem) -> None:
        options = self._options()
        if options["solver"] in ("native", "auto"):
            options["memory_mb"] = self.cache_size
        solution = solve_quietly(problem, **options)
        warn_unless_optimal(solution)
        assert solution.support is not None
        X, self.support_ = problem.data.X, solution.support
        self._beta, self._sparse = solution.signed_alpha[None, self.support_], sp.issparse(X)
        self._vectors = rows_at(X, self.support_) if self.kernel == "linear" else np.empty((0, 0))
        self.n_support_, self.shape_fit_ = np.array([len(self.support_)]), X.shape
        self.fit_status_ = int(solution.status != Status.OPTIMAL)
        self.n_iter_, self.solution_ = max(solution.iterations, 1), solution

    def _scores(self, X: Any) -> Array:
        rows = self._new_rows(X)
        return np.asarray(self.solution_.decision_function(rows))

    @property
    def intercept_(self) -> Array:
        """b."""
        check_is_fitted(self)
        return frozen_copy(np.array([self.solution_.intercept]))

    @property
    def dual_coef_(self) -> Matrix:
        """α, for the support vectors."""
        check_is_fitted(self)
        return self._read_only(self._beta)

    @property
    def coef_(self) -> Matrix:
        """w, with the linear kernel."""
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        check_is_fitted(self)
        return self._read_only(np.array([self.solution_.coef]))

    @property
    def support_vectors_(self) -> Matrix:
        """The rows whose α is not 0."""
        check_is_fitted(self)
        model = self.solution_.model
        return model.vectors if isinstance(model, KernelModel) else self._vectors


class SVR(RegressorMixin, _SingleSVM):  # type: ignore[misc]
    """Support vector regression. See `dualgap.RegressionSVM`.

    Parameters
    ----------
    C : float, default 1.0
        The weight of the loss against ½‖w‖².
    epsilon : float, default 0.1
        Errors up to this size cost nothing.
    kernel, degree, gamma, coef0, tol, cache_size, verbose, max_iter, solver, assume_psd, shrinking
        As for `SVC`.
    """

    def __init__(
        self, *, kernel: Any = "rbf", degree: int = 3, gamma: Any = "scale", coef0: float = 0.0,
        tol: float = 1e-6, C: float = 1.0, epsilon: float = 0.1, shrinking: bool = True,
        cache_size: float = 200, verbose: bool = False, max_iter: int | None = None,
        solver: str = "native", assume_psd: bool = False,
    ) -> None:  # fmt: skip
        self._remember(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve, and warn unless the result is certified.

        Parameters
        ----------
        X : array, sparse matrix or frame
        y : array-like of numbers
        sample_weight : array-like, optional
            A factor on each row's loss.
        """
        self._start_fit()
        inputs.refuse_misaligned(X, y=y, sample_weight=sample_weight)
        X, y = validate_data(self, X, y, y_numeric=True, **READ)
        self._solve(
            RegressionSVM(X, y, self.C, self.epsilon, sample_weight=sample_weight, **self._kernel())
        )
        return self

    def predict(self, X: Any) -> Array:
        """The estimate of y for each row of X."""
        return self._scores(X)


class OneClassSVM(OutlierMixin, _SingleSVM):  # type: ignore[misc]
    """Novelty detection. See `dualgap.NoveltySVM`.

    Parameters
    ----------
    nu : float, default 0.5
        At most this share of the training rows is novel.
    kernel, degree, gamma, coef0, tol, cache_size, verbose, max_iter, solver, assume_psd, shrinking
        As for `SVC`.
    """

    def __init__(
        self, *, kernel: Any = "rbf", degree: int = 3, gamma: Any = "scale", coef0: float = 0.0,
        tol: float = 1e-6, nu: float = 0.5, shrinking: bool = True, cache_size: float = 200,
        verbose: bool = False, max_iter: int | None = None, solver: str = "native",
        assume_psd: bool = False,
    ) -> None:  # fmt: skip
        self._remember(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Solve, and warn unless the result is certified.

        Parameters
        ----------
        X : array, sparse matrix or frame
        y : ignored
        sample_weight : array-like, optional
            A factor on each row's loss.
        """
        self._start_fit()
        inputs.refuse_misaligned(X, sample_weight=sample_weight)
        X = validate_data(self, X, **READ)
        self._solve(NoveltySVM(X, self.nu, sample_weight=sample_weight, **self._kernel()))
        return self

    @property
    def offset_(self) -> Array:
        """ρ, which is −b."""
        return -self.intercept_

    def decision_function(self, X: Any) -> Array:
        """f(x) for each row of X, which is negative for a novel one."""
        return self._scores(X)

    def score_samples(self, X: Any) -> Array:
        """f(x) + ρ for each row of X."""
        return np.asarray(self._scores(X) + self.offset_)

    def predict(self, X: Any) -> Array:
        """−1 for each novel row of X, and +1 for the others."""
        return np.where(self._scores(X) > 0, 1, -1)
