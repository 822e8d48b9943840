"""The hard-margin support vector machine."""

import math
from typing import Any

from dualgap.problems.data import Dataset
from dualgap.problems.hinge import HingeProblem


class HardMarginSVM(HingeProblem):
    """Minimise ½‖w‖² subject to y f ≥ 1. A weight matters only when it is zero."""

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        class_weight: Any = None,
        fit_intercept: bool = True,
    ) -> None:
        super().__init__(Dataset.read(X, y, sample_weight, class_weight, fit_intercept), math.inf)

    def parameters(self) -> str:
        return ""

    def mathematics(self) -> str:
        return (
            "primal  minimise ½‖w‖²  subject to  y(w·x + b) ≥ 1\n"
            "dual    maximise Σα − ½‖Σ αyx‖²  subject to  α ≥ 0,  Σ αy = 0"
        )
