"""Reads a model and its multipliers as a caller gives them, against the data that they are for."""

import math
from typing import Any

import numpy as np

from dualgap.problems.data import inputs
from dualgap.problems.data.dataset import Dataset
from dualgap.problems.support import arguments
from dualgap.problems.support.arrays import Array, Intercept


def read_coef(data: Dataset, coef: Any) -> Array:
    """w. With many classes the caller has a row for each, and w has a column."""
    if not data.class_shape:
        return inputs.read_numbers(
            "coef", inputs.by_name("coef", coef, data.names), data.d, "columns"
        )
    if data.names and hasattr(coef, "columns") and set(coef.columns) == set(data.names):
        coef = coef[list(data.names)]
    return _shaped("coef", coef, *data.class_shape, data.d).T


def read_intercept(data: Dataset, intercept: Any) -> Intercept:
    if data.class_shape:
        return _shaped("intercept", intercept, *data.class_shape)
    if np.size(intercept) != 1:
        raise ValueError(f"intercept must be one number, not shape {np.shape(intercept)}.")
    return arguments.real("intercept", np.ravel(intercept)[0])


def read_alpha(data: Dataset, alpha: Any) -> Array:
    if data.class_shape:
        return _shaped("alpha", alpha, data.n, *data.class_shape)
    return inputs.read_numbers("alpha", alpha, data.n)


def _shaped(name: str, values: Any, *shape: int) -> Array:
    if np.shape(values) != shape:
        raise ValueError(f"{name} must have shape {shape}, not {np.shape(values)}.")
    return inputs.read_numbers(name, np.ravel(values), math.prod(shape)).reshape(shape)
