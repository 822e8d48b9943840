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

    def summary(
        self, robust: bool | None = None, level: float = 0.95, *, weights: str | None = None
    ) -> Any:
        """Coefficients with standard errors, tests and intervals, as a pandas frame.

        Where a number would mislead it is NaN, and the `note` column says why. The frame prints
        which class it models and which errors it holds, and has that text in `attrs["caption"]`.

        Parameters
        ----------
        robust : bool, optional
            True for sandwich (HC0) errors and False for classical ones. By default they are
            sandwich errors if there are sampling weights or class weights.
        level : float
            The coverage of the intervals.
        weights : {"counts", "sampling"}, optional
            What `sample_weight` means. It is required if the weights are whole numbers other
            than 0 and 1, or nearly so. Fractional weights are sampling weights by default.
        """
        from dualgap.problems.inference.table import wald_table

        if self.inference is None or self.coef is None or self.classes is None:
            raise TypeError(f"summary() is for Logistic, not {self.title}. Use print(solution).")
        if not arguments.number("level", level) < 1:
            raise ValueError(f"level must lie between 0 and 1, as 0.95 does, not {level!r}.")
        errors, theta = self.inference.errors(robust, weights), np.append(self.coef, self.intercept)
        notes = np.broadcast_to(self.inference.notes, len(theta))
        shown = np.where(
            notes == "", np.nan if errors.standard is None else errors.standard, np.nan
        )
        names = [*(self.feature_names or (f"x{j}" for j in range(self.n_features))), "intercept"]
        table = wald_table(theta, shown, notes, names, level)
        other, modelled = self.classes.tolist()
        table.attrs["caption"] = (
            f"Log-odds of {modelled!r} against {other!r}. Standard errors: {errors.description}."
        )
        return table if self.recipe["settings"]["fit_intercept"] else table.iloc[:-1]

    def covariance(self, robust: bool | None = None, *, weights: str | None = None) -> Any:
        """The coefficients' covariance, as a pandas frame in the order of `summary()`.

        A coefficient with no standard error there has NaN in its row and column.

        Parameters
        ----------
        robust : bool, optional
            As in `summary`.
        weights : {"counts", "sampling"}, optional
            As in `summary`.
        """
        import pandas as pd

        if self.inference is None:
            raise TypeError(f"covariance() is for Logistic, not {self.title}.")
        standard = self.summary(robust, weights=weights)["std_err"]
        errors, count = self.inference.errors(robust, weights), len(standard)
        matrix = np.outer(standard, standard)
        if errors.correlation is not None:
            matrix *= errors.correlation[:count, :count]
        elif errors.standard is not None:
            raise ValueError("This model was saved with its standard errors only. Fit it again.")
        return pd.DataFrame(matrix, standard.index, standard.index)
