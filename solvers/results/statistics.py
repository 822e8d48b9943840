"""The members of a Solution that a statistician reads."""

from typing import Any

import numpy as np

from dualgap.problems.inference.errors import Inference
from dualgap.problems.support import arguments
from dualgap.problems.support.arrays import Array


class Statistics:
    inference: Inference | None
    coef: Array | None
    classes: Array | None
    feature_names: tuple[Any, ...] | None
    n_features: int
    recipe: dict[str, Any]
    title: str

    @property
    def intercept(self) -> Any:
        raise NotImplementedError

    @property
    def log_likelihood(self) -> float | None:
        return None if self.inference is None else self.inference.log_likelihood

    @property
    def deviance(self) -> float | None:
        return None if self.inference is None else -2 * self.inference.log_likelihood

    @property
    def aic(self) -> float | None:
        """For an unpenalised fit with a finite optimum. Pinned coefficients do not count."""
        if self.inference is None or self.inference.parameters is None:
            return None
        return 2 * (self.inference.parameters - self.inference.log_likelihood)

    def summary(self, robust: bool | None = None, level: float = 0.95) -> Any:
        """Coefficients with standard errors, tests and intervals, as a pandas frame.

        `robust` asks for sandwich errors, the default where weights are not counts. Where a
        number would mislead it is NaN, and the `note` column says why.
        """
        if self.inference is None or self.coef is None:
            raise TypeError(f"summary() is for Logistic, not {self.title}. Use print(solution).")
        if not arguments.number("level", level) < 1:
            raise ValueError(f"level must lie between 0 and 1, as 0.95 does, not {level!r}.")
        names = [*(self.feature_names or (f"x{j}" for j in range(self.n_features))), "intercept"]
        table = self.inference.table(np.append(self.coef, self.intercept), names, robust, level)
        return table if self.recipe["settings"]["fit_intercept"] else table.iloc[:-1]
