"""Reads the weights of a penalty."""

from typing import Any

import numpy as np

from dualgap.problems.data import inputs
from dualgap.problems.support.arrays import Array


def column_weights(weights: Any, d: int, names: inputs.Names) -> Array:
    """One weight for each column, from an array, or from a dict or Series in which 1 is the default."""
    if hasattr(weights, "items"):
        given, keys = dict(weights.items()), names or range(d)
        if unknown := [key for key in given if key not in keys]:
            known = f"Its columns start {list(keys[:4])}." if names else "Pass X as a data frame."
            raise ValueError(f"The penalty's weights name {unknown[:4]}, which X lacks. {known}")
        weights = [given.get(key, 1.0) for key in keys]
    values = inputs.read_numbers("The penalty's weights", weights, d, "columns")
    if values.min() < 0:
        column = inputs.column_label(names, int(np.argmin(values)))
        raise ValueError(
            f"The penalty's weight is negative for {column}, which would make the problem "
            "non-convex. Use weights ≥ 0; zero leaves a column unpenalised."
        )
    values.flags.writeable = False
    return values
