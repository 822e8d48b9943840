"""Logistic regression as a scikit-learn estimator."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import log_softmax

from dualgap.estimators.base import Sample
from dualgap.estimators.linear import LinearClassifier
from dualgap.problems.formulations.logistic import Logistic, Multinomial
from dualgap.problems.penalties.lasso import L1, ElasticNet
from dualgap.problems.problem import Problem
from dualgap.problems.support import arguments
from dualgap.problems.support.arrays import Array
from dualgap.solvers.results.predictor import probabilities
from dualgap.solvers.solve import solve_quietly, warn_unless_optimal


class LogisticClassifier(LinearClassifier):
    _only: ClassVar[dict[str, tuple[Any, ...]]] = {"intercept_scaling": (1, "deprecated")}

    @property
    def _threads(self) -> int | None:
        return self.n_jobs if (self.n_jobs or 0) > 0 else None

    def _ratio(self, l1_ratio: Any) -> float:
        """The share of L1 in the penalty, from the two ways in which scikit-learn spells it."""
        name = arguments.choice("penalty", self.penalty, ("l2", "l1", "elasticnet", "deprecated"))
        if name == "elasticnet" and l1_ratio is None:
            raise ValueError("penalty='elasticnet' needs an l1_ratio between 0 and 1.")
        given = 0.0 if l1_ratio is None else ElasticNet(l1_ratio).l1_ratio
        ratio = {"l2": 0.0, "l1": 1.0}.get(name, given)
        if given not in (0.0, ratio):
            raise ValueError(f"penalty={name!r} contradicts l1_ratio={given:g}. Leave penalty out.")
        return ratio

    def _problem(self, sample: Sample, C: float, ratio: float, **weights: Any) -> Problem:
        penalty = None
        if ratio > 0:
            penalty = L1() if ratio == 1 else ElasticNet(ratio)
        settings = {"penalty": penalty, "fit_intercept": self.fit_intercept}
        settings |= sample.weights | weights
        if sample.is_binary:
            settings |= {"constraints": self.constraints, "bounds": self.bounds}
            return Logistic(sample.X, sample.y, C, **settings)
        if self.constraints is not None or self.bounds is not None:
            raise ValueError("Constraints and bounds need two classes. Use OneVsRestClassifier.")
        return Multinomial(sample.X, sample.y, C, **settings)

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


class LogisticRegression(LogisticClassifier):
    """Logistic regression, multinomial for more than two classes.

    Parameters
    ----------
    penalty : "l2", "l1", "elasticnet" or None, optional
        The older spelling of `l1_ratio`. None is the same as `C=np.inf`.
    C : float, default 1.0
        The weight of the loss against the penalty, which `np.inf` drops.
    alpha : float, optional
        1/C, in its place, as in scikit-learn 1.10.
    l1_ratio : float, default 0.0
        ρ, in the penalty ρ‖w‖₁ + ½(1 − ρ)‖w‖².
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
    intercept_scaling
        Only the default is implemented.
    dual, random_state
        Accepted, and cannot change the result.
    """

    def __init__(
        self, penalty: str | None = "deprecated", *, C: float = 1.0, alpha: float | None = None,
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
        return np.inf if self.penalty is None else C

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
        ratio = 0.0 if C == np.inf else self._ratio(self.l1_ratio)
        solution = None
        if sample.present.sum() > 1:
            problem = self._problem(sample, C, ratio)
            solution = solve_quietly(
                problem,
                warm_start=last if last is not None and _can_start(last, sample) else None,
                threads=self._threads,
                **self._options(problem),
            )
            warn_unless_optimal(solution)
        self._keep(sample, solution)
        self.n_iter_ = np.array([1 if solution is None else max(solution.iterations, 1)])
        return self


def _can_start(last: Any, sample: Sample) -> bool:
    same_classes = last.classes.tolist() == sample.classes[sample.present].tolist()
    same_kind = (last.coef.ndim == 1) == sample.is_binary
    return bool(same_classes and same_kind and last.n_features == sample.X.shape[1])
