"""Logistic regression as a scikit-learn estimator, with its penalty chosen by cross-validation."""

from contextlib import closing
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.metrics import get_scorer

from dualgap.estimators.base import SCIKIT_LEARN_SOLVERS, Sample
from dualgap.estimators.logistic import LogisticClassifier
from dualgap.problems.data import inputs
from dualgap.problems.support import arguments
from dualgap.problems.support.deadline import time_limited
from dualgap.problems.support.threads import using_threads
from dualgap.solvers.core.progress import Tally
from dualgap.solvers.results.solution import Status
from dualgap.solvers.selection import chain
from dualgap.solvers.selection.choice import choose, verdict_on
from dualgap.solvers.selection.cross_validation import planned
from dualgap.solvers.selection.fitting import Fits
from dualgap.solvers.selection.subjects import NEVER, Single
from dualgap.solvers.solve import warn_unless_optimal


class LogisticRegressionCV(LogisticClassifier):
    """Logistic regression, refitted on all rows at the C and `l1_ratio` that cross-validate best.

    It has `C_`, `l1_ratio_`, `Cs_`, `l1_ratios_`, `scores_`, `coefs_paths_` and `n_iter_`.

    Parameters
    ----------
    Cs : int, numbers or None, default 10
        A count is spread from 1e-4 to 1e4. None is the grid of `dualgap.path`, which suits the data.
    l1_ratios : numbers, optional
        Values of ρ, in the penalty ρ‖w‖₁ + ½(1 − ρ)‖w‖². By default, 0.
    fit_intercept : bool, default True
        The intercept is never penalised.
    cv : int, splitter or (train, test) pairs, optional
        By default, 5 stratified folds.
    penalty : "l2", "l1" or "elasticnet", optional
        The older spelling of `l1_ratios`.
    scoring : str or scorer, optional
        One of scikit-learn's, which `score` uses too. By default, accuracy.
    tol : float, default 1e-6
        The relative duality gap to certify, in every fit.
    max_iter : int, optional
        A limit on the iterations of each fit.
    class_weight : dict or "balanced", optional
        Each fold is balanced by its own training rows.
    n_jobs : int, optional
        The number of threads.
    verbose : int, default 0
        Whether to print progress.
    use_legacy_attributes : bool, default True
        Whether the fitted attributes have the shapes that scikit-learn 1.9 gives by default.
    constraints, bounds : optional
        As for `dualgap.Logistic`, with two classes.
    solver, refit, intercept_scaling
        Only the defaults are implemented. scikit-learn's solvers mean "native".
    dual, random_state
        Accepted, and cannot change the result.
    """

    _only: ClassVar = LogisticClassifier._only | {
        "refit": (True,),
        "solver": ("native", "auto", *SCIKIT_LEARN_SOLVERS),
    }

    # Their types depend on `use_legacy_attributes`.
    C_: Any
    l1_ratio_: Any
    scores_: Any
    coefs_paths_: Any

    def __init__(
        self, *, Cs: Any = 10, l1_ratios: Any = None, fit_intercept: bool = True, cv: Any = None,
        dual: bool = False, penalty: str = "deprecated", scoring: Any = None,
        solver: str = "native", tol: float = 1e-6, max_iter: int | None = None,
        class_weight: Any = None, n_jobs: int | None = None, verbose: int = 0, refit: bool = True,
        intercept_scaling: float = 1, random_state: Any = None, use_legacy_attributes: bool = True,
        constraints: Any = None, bounds: Any = None,
    ) -> None:  # fmt: skip
        self._remember(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Cross-validate and refit, and warn unless every fit is certified.

        Parameters
        ----------
        X : array, sparse matrix or frame
            The training rows.
        y : array-like
            Their labels.
        sample_weight : array-like, optional
            A factor on each row's loss, and on its part in a held-out score.
        groups : array-like, optional
            For a `cv` that keeps groups of rows together.
        """
        self._start_fit()
        inputs.refuse_misaligned(X, groups=groups)
        sample, ratios = self._read(X, y, sample_weight), self._ratios()
        if sample.present.sum() < 2:
            raise ValueError("Only one class has any weight, so there is no C to choose.")
        max_iter = self._options()["max_iter"]
        limits = chain.Limits(
            self.tol, self._threads, verbose=bool(self.verbose), max_iter=max_iter
        )
        with time_limited(None), using_threads(limits.threads):
            searches = self._planned(sample, ratios, groups)
            count = sum(fits.count for fits in searches)
            with closing(Tally(limits.tol, limits.verbose, count)) as tally:
                for fits in searches:
                    fits.run(limits, tally)
            choices = [choose(fits) for fits in searches]
            best = int(np.argmax([searches[0].score.sign * c.means[c.position] for c in choices]))
            refit = Single(searches[best].subject.whole.with_C(choices[best].C))
            solution = refit.solve(tol=limits.tol, memory_mb=limits.memory_mb, max_iter=max_iter)
        for status, message in map(verdict_on, searches, choices):
            if status != Status.OPTIMAL:
                chain.warn(f"{status}: {message}", 2)
        warn_unless_optimal(solution)
        self._keep(sample, solution)
        self._keep_search(sample, searches, ratios, choices[best].C, ratios[best])
        return self

    def _ratios(self) -> list[float]:
        if self.l1_ratios is None:
            return [self._ratio(None)]
        if np.ndim(self.l1_ratios) != 1 or not len(self.l1_ratios):
            raise ValueError(f"l1_ratios must be a list of numbers, not {self.l1_ratios!r}.")
        return [self._ratio(ratio) for ratio in self.l1_ratios]

    def _planned(self, sample: Sample, ratios: list[float], groups: Any) -> list[Fits]:
        """A search for each ratio, on the same folds and at the grid of the sparsest."""
        Cs, folds = self.Cs, self.cv
        if isinstance(Cs, Integral):
            Cs = np.logspace(-4, 4, arguments.count("Cs", Cs))
        balanced = {"class_weight": "balanced"} if isinstance(self.class_weight, str) else {}
        scoring, searches = self.scoring or "accuracy", {}
        get_scorer(scoring)  # `score` will need it, so it must be scikit-learn's
        for ratio in sorted(set(ratios), reverse=True):
            subject = Single(self._problem(sample, 1.0, ratio, **balanced))
            fits = planned(subject, Cs, folds, scoring, None, groups=groups, keep_models=True)
            searches[ratio], Cs, folds, groups = fits, fits.Cs, fits.folds, None
        return [searches[ratio] for ratio in ratios]

    def _keep_search(
        self, sample: Sample, searches: list[Fits], ratios: list[float], C: float, ratio: float
    ) -> None:
        """scikit-learn's layouts. The new one is (folds, ratios, Cs, ...)."""
        rising = list(searches[0].Cs)
        given = rising if np.ndim(self.Cs) == 0 else [float(value) for value in self.Cs]
        order = [rising.index(value) for value in given]

        def gathered(name: str) -> Any:
            stacked = np.array([getattr(fits, name)[0, order] for fits in searches])
            return np.moveaxis(stacked, 2, 0)

        scores, n_iter, models = gathered("scores"), gathered("iterations"), gathered("models")
        paths = np.zeros((*scores.shape, len(self.coef_), self.n_features_in_ + 1))
        if sample.is_binary:
            paths[..., 0, :] = models
        else:
            paths[..., -1] = NEVER
            paths[..., sample.present, :] = np.swapaxes(models, -1, -2)
        paths = paths if self.fit_intercept else paths[..., :-1]
        self.Cs_, self.l1_ratios_ = np.array(given), np.array(ratios)
        if not self.use_legacy_attributes:
            self.C_, self.l1_ratio_ = C, ratio
            self.scores_, self.coefs_paths_, self.n_iter_ = scores, paths, n_iter
            return

        def legacy(values: Any) -> Any:
            return values[:, 0] if self.l1_ratios is None else np.swapaxes(values, 1, 2)

        labels = self.classes_[-len(self.coef_) :].tolist()
        self.C_, self.l1_ratio_ = np.full(len(labels), C), np.full(len(labels), ratio)
        self.scores_ = dict.fromkeys(labels, legacy(scores))
        self.coefs_paths_ = {label: legacy(paths)[..., k, :] for k, label in enumerate(labels)}
        self.n_iter_ = legacy(n_iter)[None]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The `scoring` of the model on these rows.

        Parameters
        ----------
        X : array, sparse matrix or frame
            Rows with the columns that were fitted.
        y : array-like
            Their labels.
        sample_weight : array-like, optional
        """
        weighted = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(get_scorer(self.scoring or "accuracy")(self, X, y, **weighted))
