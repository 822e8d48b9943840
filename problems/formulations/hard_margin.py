"""The hard-margin support vector machine."""

import math
from typing import Any

from dualgap.problems.data.reading import read
from dualgap.problems.formulations.hinge import HingeProblem


class HardMarginSVM(HingeProblem):
    """Minimise ½‖w‖² subject to y f ≥ 1. A weight matters only when it is zero."""

    has_C = False

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        class_weight: Any = None,
        fit_intercept: bool = True,
        constraints: Any = None,
        bounds: Any = None,
    ) -> None:
        data = read(
            X,
            y,
            "two classes",
            sample_weight=sample_weight,
            class_weight=class_weight,
            fit_intercept=fit_intercept,
        )
        super().__init__(data, math.inf, constraints, bounds)

    def parameters(self) -> str:
        return ""

    def mathematics(self) -> str:
        return (
            "primal  minimise ½‖w‖²  subject to  y(w·x + b) ≥ 1\n"
            "dual    maximise Σα − ½‖Σ αyx‖²  subject to  α ≥ 0,  Σ αy = 0"
        )
