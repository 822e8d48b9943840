"""The soft-margin support vector machine."""

import math
from typing import Any, ClassVar

from dualgap.problems.data.reading import read
from dualgap.problems.formulations.hinge import HingeProblem
from dualgap.problems.support import arguments


class SoftMarginSVM(HingeProblem):
    """Minimise ½‖w‖² + C Σ s ξ subject to y f ≥ 1 − ξ and ξ ≥ 0.

    `norm="unsquared"` puts ‖w‖ in place of ½‖w‖², and `loss="squared_hinge"` puts ξ² for ξ.
    """

    variant: ClassVar[dict[str, str]] = {}  # the arguments that choose a subclass

    def __new__(cls, *data: Any, norm: str = "squared", loss: str = "hinge", **rest: Any) -> Any:
        from dualgap.problems.formulations.squared_hinge import SquaredHingeSVM
        from dualgap.problems.formulations.unsquared import UnsquaredSVM

        unsquared = arguments.choice("norm", norm, ("squared", "unsquared")) == "unsquared"
        smooth = arguments.choice("loss", loss, ("hinge", "squared_hinge")) == "squared_hinge"
        if unsquared and smooth:
            raise ValueError("norm='unsquared' goes with loss='hinge' only. Drop one of the two.")
        return super().__new__(UnsquaredSVM if unsquared else SquaredHingeSVM if smooth else cls)

    def __init__(
        self,
        X: Any,
        y: Any,
        C: float = 1.0,
        *,
        sample_weight: Any = None,
        class_weight: Any = None,
        fit_intercept: bool = True,
        norm: str = "squared",
        loss: str = "hinge",
        constraints: Any = None,
        bounds: Any = None,
    ) -> None:
        C = arguments.number("C", C, infinite=True)
        if math.inf == C and (norm, loss) != ("squared", "hinge"):
            raise ValueError("With C=inf there is no slack to vary. Use HardMarginSVM(X, y).")
        if norm == "unsquared" and (constraints is not None or bounds is not None):
            raise ValueError("norm='unsquared' takes no constraints. Use the default norm.")
        data = read(
            X,
            y,
            "two classes",
            sample_weight=sample_weight,
            class_weight=class_weight,
            fit_intercept=fit_intercept,
        )
        super().__init__(data, C, constraints, bounds)

    def recipe(self) -> dict[str, Any]:
        recipe = super().recipe()
        return recipe | {"problem": "SoftMarginSVM", "settings": recipe["settings"] | self.variant}

    def parameters(self) -> str:
        return ", ".join([super().parameters(), *map("=".join, self.variant.items())])
