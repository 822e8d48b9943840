"""The soft-margin support vector machine."""

from typing import Any

from dualgap.problems import inputs
from dualgap.problems.data import Dataset
from dualgap.problems.hinge import HingeProblem


class SoftMarginSVM(HingeProblem):
    """Minimise ½‖w‖² + C Σ s ξ subject to y f ≥ 1 − ξ and ξ ≥ 0."""

    def __init__(
        self,
        X: Any,
        y: Any,
        C: float = 1.0,
        *,
        sample_weight: Any = None,
        class_weight: Any = None,
        fit_intercept: bool = True,
    ) -> None:
        C = inputs.number("C", C, infinite=True)
        super().__init__(Dataset.read(X, y, sample_weight, class_weight, fit_intercept), C)

    def mathematics(self) -> str:
        return (
            "primal  minimise ½‖w‖² + C Σ s ξ  subject to  y(w·x + b) ≥ 1 − ξ,  ξ ≥ 0\n"
            "dual    maximise Σα − ½‖Σ αyx‖²  subject to  0 ≤ α ≤ Cs,  Σ αy = 0"
        )
