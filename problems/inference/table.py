"""The table of coefficients. Importing this loads pandas."""

from html import escape
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from dualgap.problems.support.arrays import Array


class Table(pd.DataFrame):  # type: ignore[misc]
    """A frame that prints `attrs["caption"]` above itself."""

    @property
    def _constructor(self) -> type["Table"]:  # so that slices and roundings keep the caption
        return Table

    def to_string(self, *args: Any, **options: Any) -> Any:
        text = super().to_string(*args, **options)
        if text is None or "caption" not in self.attrs:
            return text
        return f"{self.attrs['caption']}\n{text}"

    def _repr_html_(self) -> str | None:
        html = super()._repr_html_()
        if html is None or "caption" not in self.attrs:
            return html  # type: ignore[no-any-return]
        return f'<p class="tex2jax_ignore mathjax_ignore">{escape(self.attrs["caption"])}</p>{html}'


def wald_table(theta: Array, errors: Array, notes: Array, names: Any, level: float) -> Table:
    """Normal tests and intervals. A coefficient that the data does not fix is not shown."""
    coef = theta.copy()
    coef[notes == "diverges to +inf"] = np.inf
    coef[notes == "diverges to -inf"] = -np.inf
    coef[np.char.endswith(notes, "not identified")] = np.nan
    half_width = ndtri((1 + level) / 2) * errors
    with np.errstate(all="ignore"):
        columns = {
            "coef": coef,
            "std_err": errors,
            "z": coef / errors,
            "p_value": 2 * ndtr(-np.abs(coef / errors)),
            "ci_low": coef - half_width,
            "ci_high": coef + half_width,
            "odds_ratio": np.exp(coef),
            "odds_ratio_low": np.exp(coef - half_width),
            "odds_ratio_high": np.exp(coef + half_width),
            "note": notes,
        }
    return Table(columns, names)
