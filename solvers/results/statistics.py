"""The members of a Solution that a statistician reads."""

from typing import Any, NamedTuple

import numpy as np

from dualgap.problems.data.encoding import Encoding
from dualgap.problems.inference.errors import Inference
from dualgap.problems.inference.parameters import against
from dualgap.problems.support import arguments
from dualgap.problems.support.arrays import Array


class _Estimates(NamedTuple):
    """In the order of the table."""

    index: Any
    theta: Array
    errors: Array
    covariance: Array | None  # None if an older file kept only the errors
    notes: Array
    caption: str


class Statistics:
    inference: Inference | None
    coef: Array | None
    classes: Array | None
    encoding: Encoding | None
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
        """Twice the log-likelihood's shortfall from a perfect fit of each row's counts."""
        inference = self.inference
        return None if inference is None else 2 * (inference.saturated - inference.log_likelihood)

    @property
    def df_resid(self) -> float | None:
        """The deviance's degrees of freedom, where there is an `aic`."""
        inference = self.inference
        if inference is None or inference.parameters is None or inference.count is None:
            return None
        assert self.classes is not None
        return inference.count * (len(self.classes) - 1) - inference.parameters

    @property
    def aic(self) -> float | None:
        """For an unpenalised fit with a finite optimum. Pinned coefficients do not count."""
        if self.inference is None or self.inference.parameters is None:
            return None
        return 2 * (self.inference.parameters - self.inference.log_likelihood)

    def summary(
        self,
        robust: bool | None = None,
        level: float = 0.95,
        *,
        weights: str | None = None,
        reference: Any = None,
    ) -> Any:
        """Coefficients with standard errors, tests and intervals, as a pandas frame.

        Where a number would mislead it is NaN, and the `note` column says why. The frame prints
        which class it models and which errors it holds, and has that text in `attrs["caption"]`.

        Parameters
        ----------
        robust : bool, optional
            True for sandwich errors and False for classical ones. By default they are sandwich
            errors if there are clusters, sampling weights or class weights.
        level : float
            The coverage of the intervals.
        weights : {"counts", "sampling"}, optional
            What `sample_weight` means. It is required if the weights are whole numbers other
            than 0 and 1, or nearly so. Fractional weights are sampling weights by default.
        reference : label, optional
            For `Multinomial`, the class that the others are measured against: the first by default.
        """
        from dualgap.problems.inference.table import wald_table

        if not arguments.number("level", level) < 1:
            raise ValueError(f"level must lie between 0 and 1, as 0.95 does, not {level!r}.")
        found = self._estimates(robust, weights, reference)
        table = wald_table(found.theta, found.errors, found.notes, found.index, level)
        table.attrs["caption"] = found.caption
        return table

    def covariance(
        self, robust: bool | None = None, *, weights: str | None = None, reference: Any = None
    ) -> Any:
        """The coefficients' covariance, as a pandas frame in the order of `summary()`.

        A coefficient with no standard error there has NaN in its row and column.

        Parameters
        ----------
        robust, weights, reference
            As in `summary`.
        """
        import pandas as pd

        found = self._estimates(robust, weights, reference)
        matrix = 0 * np.outer(found.errors, found.errors)  # NaN, where there is no error
        if found.covariance is not None:
            matrix += found.covariance
        elif not np.isnan(found.errors).all():
            raise ValueError("This model was saved with its standard errors only. Fit it again.")
        return pd.DataFrame(matrix, found.index, found.index)

    def _estimates(self, robust: bool | None, weights: str | None, reference: Any) -> _Estimates:
        import pandas as pd

        if self.inference is None or self.coef is None or self.classes is None:
            raise TypeError(
                f"Standard errors are for Logistic and Multinomial, not {self.title}. "
                "Use print(solution)."
            )
        description, errors, correlation = self.inference.errors(robust, weights)
        covariance = None
        if errors is not None and correlation is not None:
            covariance = correlation * np.outer(errors, errors)
        theta, units = self._in_file_units(converted=errors is None)
        labels, notes = self.classes.tolist(), np.array(self.inference.notes)
        index = pd.Index([*self._column_names(), "intercept"], tupleize_cols=False)
        if theta.ndim == 1:
            if reference is not None:
                raise ValueError(
                    "`reference` is for Multinomial. For Logistic, fit with positive=."
                )
            subject = f"{labels[1]!r} against {labels[0]!r}"
        else:
            if reference is not None and reference not in labels:
                raise ValueError(f"reference={reference!r} is not one of the classes, {labels}.")
            base = 0 if reference is None else labels.index(reference)
            notes = notes.reshape(len(labels), -1)[base] if len(notes) > 1 else notes
            if covariance is not None:
                contrast = against(base, len(labels), len(index))
                covariance = contrast @ covariance @ contrast.T
                errors = np.sqrt(np.maximum(covariance.diagonal(), 0))
            theta = np.delete(theta - theta[base], base, axis=0).ravel()
            subject = f"each class against {labels.pop(base)!r}"
            index = pd.MultiIndex.from_product([labels, index], names=["class", None])

        notes = np.broadcast_to(notes, len(theta))
        errors = np.where(notes == "", np.nan if errors is None else errors, np.nan)
        width = self.n_features + 1
        shown = np.flatnonzero(
            (np.arange(len(theta)) % width < self.n_features)
            | self.recipe["settings"]["fit_intercept"]
        )
        covariance = None if covariance is None else covariance[np.ix_(shown, shown)]
        caption = f"Log-odds of {subject}{units}. Standard errors: {description}."
        if self.encoding is not None and self.encoding.references:
            levels = ", ".join(map("=".join, self.encoding.references.items()))
            caption += f" Reference levels: {levels}."
        return _Estimates(
            index[shown], theta[shown], errors[shown], covariance, notes[shown], caption
        )

    def _column_names(self) -> list[Any]:
        names = self.feature_names or (self.encoding and self.encoding.names())
        return list(names or (f"x{j}" for j in range(self.n_features)))

    def _in_file_units(self, converted: bool) -> tuple[Array, str]:
        """(w, b) for each class, and a remark if the columns were standardised and still are."""
        assert self.coef is not None
        w, b, encoding, remark = self.coef, np.asarray(self.intercept), self.encoding, ""
        if encoding is not None and encoding.scale is not None:
            if converted:
                assert encoding.centre is not None
                w = w / encoding.scale
                b = b - w @ encoding.centre
            else:
                remark = ", for standardised columns"
        return np.concatenate([w, b[..., None]], axis=-1), remark
