"""From the folds' scores to a choice of C, and the result that reports it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dualgap.problems.support.arrays import Array
from dualgap.solvers.results import tables
from dualgap.solvers.results.ensemble import Ensemble
from dualgap.solvers.results.solution import Solution, Status
from dualgap.solvers.selection.fitting import Fits, Gamma

_TIE = 1e-12  # means this close, relatively, differ only in the order of their sums


class Choice(NamedTuple):
    means: Array  # by γ and C
    errors: Array
    folds_used: int
    position: tuple[int, int]
    gamma: Gamma
    C: float
    C_one_se: float


def choose(fits: Fits) -> Choice:
    """The best mean, and among equals the smallest C. Values are compared on the same folds."""
    scored = ~np.isnan(fits.scores)
    if not scored.any() and not fits.out_of_time.any():
        raise ValueError(
            f"The score {fits.score.name!r} is undefined on every fold. Use larger folds, or "
            "another score."
        )
    counts = scored.sum(axis=(0, 1))
    fullest = scored[..., counts.argmax()]
    used = scored[fullest].all(axis=0)
    scores = fits.scores[..., used]
    means = scores.mean(axis=-1)
    errors = np.full(means.shape, np.nan)
    if used.sum() > 1:
        errors = scores.std(axis=-1, ddof=1) / np.sqrt(used.sum())

    merit = np.where(np.isnan(means), -np.inf, fits.score.sign * means)
    top = merit.max() - _TIE * abs(merit.max())
    c, g = (int(k) for k in np.argwhere(merit.T >= top)[0])
    # The one-standard-error rule (Breiman et al., 1984) takes the simplest model that is as good.
    simplest = int(np.argmax(merit[g] >= top - np.nan_to_num(errors[g, c])))
    folds_used = int(used.sum()) if fullest.any() else 0
    return Choice(means, errors, folds_used, (g, c), fits.gammas[g], fits.Cs[c], fits.Cs[simplest])


def verdict_on(fits: Fits, choice: Choice) -> tuple[Status, str]:
    """Whether every fold's fit was certified, and otherwise why not."""
    if late := int(fits.out_of_time.sum()):
        compared = np.count_nonzero(~np.isnan(choice.means))
        basis = (
            f"C was chosen among {compared} of the {choice.means.size} values, on "
            f"{choice.folds_used} of the {len(fits.folds)} folds"
        )
        if not choice.folds_used:
            basis = "C is merely the smallest value"
        return Status.TIME_LIMIT, (
            f"Time ran out with {late:,} of {fits.scores.size:,} fits unfinished, so {basis}. "
            "Raise time_limit, or try fewer values or folds."
        )
    if not fits.shortfalls:
        return Status.OPTIMAL, ""
    first, more = min(fits.shortfalls), len(fits.shortfalls) - 1
    others = f", and in {more:,} more fits" if more else ""
    return first.status, f"in fold {first.fold} at C={first.C:g}{others}. {first.message}"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CrossValidation:
    """What `cross_validate` found.

    Parameters
    ----------
    scores : pandas.DataFrame
        A row for each C and γ, with the `mean` score, its `standard_error`, the worst `gap` of the
        fits, and the score in `fold_0`, `fold_1`, ...
    score : str
        The score's name.
    C : float
        The value with the best mean score. Of several, the smallest.
    C_one_se : float
        The smallest C, at `gamma`, whose mean is within one standard error of the best.
    gamma : float, str or None
        The best γ, as it was given. None if the model has none.
    solution : Solution
        The fit on all rows, at `C` and `gamma`.
    status : Status
        "optimal" if every fit was certified, that on all rows included.
    message : str
        Otherwise, the cause and the cure.
    """

    scores: Any
    score: str
    C: float
    C_one_se: float
    gamma: Gamma
    solution: Any
    status: Status
    message: str

    @classmethod
    def of(cls, fits: Fits, choice: Choice, solution: Solution | Ensemble) -> "CrossValidation":
        import pandas as pd

        columns: dict[str, Any] = {"C": np.tile(fits.Cs, len(fits.gammas))}
        if choice.gamma is not None:
            columns["gamma"] = [gamma for gamma in fits.gammas for _ in fits.Cs]
        gaps = np.fmax.reduce(np.where(fits.out_of_time, np.nan, fits.gaps), axis=-1)
        columns |= {"mean": choice.means.ravel(), "standard_error": choice.errors.ravel()}
        columns["gap"] = gaps.ravel()
        columns |= {f"fold_{k}": fits.scores[..., k].ravel() for k in range(len(fits.folds))}

        status, message = verdict_on(fits, choice)
        worst = solution.worst if isinstance(solution, Ensemble) else solution
        if status == Status.OPTIMAL and worst.status != Status.OPTIMAL:
            status, message = worst.status, f"on all rows. {worst.message}"
        return cls(
            scores=pd.DataFrame(columns),
            score=fits.score.name,
            C=choice.C,
            C_one_se=choice.C_one_se,
            gamma=choice.gamma,
            solution=solution,
            status=status,
            message=message,
        )

    def _report(self) -> tuple[str, list[list[str]]]:
        scores = self.scores
        folds = sum(name.startswith("fold_") for name in scores.columns)
        title = f"Cross-validation of {len(scores)} values on {folds} folds"
        rows = [["status", self.status + (f": {self.message}" if self.message else "")]]
        if self.gamma is not None:
            scores = scores[scores["gamma"] == self.gamma]
            rows.append(["gamma", self.gamma if isinstance(self.gamma, str) else f"{self.gamma:g}"])
        for name, C in (("C", self.C), ("C_one_se", self.C_one_se)):
            row = scores[scores["C"] == C].iloc[0]
            text = f"{C:.4g}, with {self.score} {row['mean']:.4g} ± {row['standard_error']:.2g}"
            if len(scores) > 1 and scores["C"].max() == C:
                text += " (the largest C that was tried)"
            rows.append([name, text])
        return title, rows

    def __repr__(self) -> str:
        return f"{tables.text(*self._report())}\n{self.solution!r}"

    def _repr_html_(self) -> str:
        return f"{tables.html(*self._report())}{self.solution._repr_html_()}"
