"""Elementary functions for formulas that serve both NumPy arrays and compiled loops.

In compiled code they are replaced by the vectorising versions in `compiled_elementary`.
"""

from typing import Any

import numpy as np


def exp(x: Any) -> Any:
    """For x that does not overflow."""
    return np.exp(x)


def exp2(x: Any) -> Any:
    return np.exp2(x)


def log(x: Any) -> Any:
    """For positive, normal x."""
    return np.log(x)


def log1p(x: Any) -> Any:
    """For x > −1."""
    return np.log1p(x)
