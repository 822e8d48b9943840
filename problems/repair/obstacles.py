"""Why a fit with no penalty may get no bound, each cause with its cure."""

import numpy as np

from dualgap.problems.data import inputs
from dualgap.problems.data.dataset import Dataset
from dualgap.problems.data.factor import MOST_COLUMNS, Factor
from dualgap.problems.support.deadline import seconds_left

_QUICK_FLOPS = 1e8  # milliseconds of work, which a bound is worth even when time has run out
NEARLY_SINGULAR = 1e-7  # a Hessian squares this singular value, which leaves it no digits

_ADD_PENALTY = "Set a finite C, such as C=1.0."
OVERFLOW = "The model's scores overflow float64. Rescale the columns, or start from another model."
FAR_FROM_OPTIMUM = (
    "With no penalty, a bound needs a model close to the optimum, and this one is not. "
    "Fit it further, or set a finite C, such as C=1.0."
)
UNDECIDED = (
    "float64 cannot tell whether the classes are separated, and so whether an optimum exists. "
    + _ADD_PENALTY
)
ALL_BUT_SEPARATED = (
    "The model separates the classes, and the constraints let its loss fall so close to 0 that no "
    "relative gap can be proved. Tighten the constraints, or set a finite C, such as C=1.0."
)
SEARCH_TOO_LARGE = (
    "The classes may be separated, but there are too many rows and columns to search for the "
    "direction. " + _ADD_PENALTY
)
DOMINANT_ROWS = (
    "A few rows so dwarf the others, in their values or their weights, that float64 cannot tell "
    "the columns apart. Correct or remove those rows."
)


class NoBoundError(Exception):
    """Ends a repair. Its message becomes `DualPoint.obstacle`."""


def out_of_time(height: int, width: int) -> bool:
    """Whether a factorisation of this size should no longer be started."""
    return height * width * min(height, width) > _QUICK_FLOPS and seconds_left() <= 0


def require_time(height: int, width: int) -> None:
    if out_of_time(height, width):
        raise NoBoundError("There was no time left to compute a bound, which needs the Hessian.")


def too_large(height: int, width: int) -> NoBoundError:
    if width > MOST_COLUMNS:
        limit = f"{width:,} parameters are more than the limit of {MOST_COLUMNS:,}"
    else:
        limit = f"{height:,} rows by {width:,} parameters are too many"
    return NoBoundError(
        f"With no penalty the proof must factor the Hessian, and {limit}. Set a finite C, such "
        "as C=1.0, which has no such limit."
    )


def collinearity(data: Dataset) -> str:
    """Names the columns that almost, but not exactly, repeat one another, if any do."""
    if out_of_time(data.n, data.d):
        return ""
    factor = Factor(data.rows, data.weights, 0.0, data.fit_intercept)
    if factor.least_singular > NEARLY_SINGULAR:
        return ""
    involvement = np.abs(factor.row_space[-1, : data.d])
    involved = np.flatnonzero(involvement > 1e-3 * involvement.max())
    named = ", ".join(inputs.column_label(data.names, j) for j in involved[:6])
    more = f" and {len(involved) - 6:,} more" if len(involved) > 6 else ""
    return (
        f"Some columns are nearly collinear, to {factor.least_singular:.0e} of their size: "
        f"{named}{more}. Drop one of them, or replace it by its difference from the combination "
        "of the others that it follows, as an end time by a duration."
    )
