"""The warning. Import this only when about to warn, since scikit-learn is slow to import."""

from sklearn.exceptions import ConvergenceWarning


class SolveWarning(ConvergenceWarning):  # type: ignore[misc]
    """The status is not `optimal`. Filters for scikit-learn's ConvergenceWarning catch it too."""
