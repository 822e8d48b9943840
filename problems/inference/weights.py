"""What `sample_weight` can be told to mean, and what can be seen from its values alone."""

from typing import Literal

import numpy as np

from dualgap.problems.support.arrays import Array

# A count stands for that many rows. A sampling weight scales the score of one row.
MEANINGS = ("counts", "sampling")
Values = Literal["unit", "whole", "fractional"]

_NEARLY_WHOLE = 0.01  # counts are often rebuilt from rounded rates
_ROUNDING = 1e-9


def values_of(sample_weight: Array | None) -> Values:
    """Weights of 0 and 1 mean the same either way, and other whole ones could be either."""
    if sample_weight is None:
        return "unit"
    nearest = np.round(sample_weight)
    distance, largest = np.abs(sample_weight - nearest).max(), nearest.max()
    if largest == 1 and distance <= _ROUNDING:
        return "unit"
    return "whole" if largest > 1 and distance <= _NEARLY_WHOLE else "fractional"
