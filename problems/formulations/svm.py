"""The support vector classifiers. The slack and margin constraints are in `losses/hinge.py`."""

import math
from typing import Any

from dualgap.problems.losses.base import Loss
from dualgap.problems.losses.hinge import HardMargin, Hinge, SquaredHinge
from dualgap.problems.penalties.base import Penalty
from dualgap.problems.penalties.norm import Norm
from dualgap.problems.problem import Problem
from dualgap.problems.spaces.choice import KernelName
from dualgap.problems.support import arguments


class _Classifier(Problem):
    """As C grows the hinge becomes a constraint, so C = ∞ is the hard margin."""

    def _at_infinite_C(self) -> tuple[Loss, Penalty]:
        loss, penalty = self._parts
        if isinstance(loss, SquaredHinge) or isinstance(penalty, Norm):
            raise ValueError("With C=inf there is no slack to vary. Use HardMarginSVM(X, y).")
        if self.data.offset is not None or penalty.free is not None:
            raise ValueError(
                "A hard margin takes no offset and no unpenalised column. Pass a finite C."
            )
        return HardMargin(), penalty

    def mathematics(self) -> str:
        R, conjugate = self.penalty.formula, self.conjugate_of("Σ αyx")
        if self.hard:
            return (
                f"primal  minimise {R}  subject to  y(w·x + b) ≥ 1\n"
                f"dual    maximise Σα − {conjugate}  subject to  α ≥ 0,  Σ αy = 0"
            )
        if isinstance(self.loss, SquaredHinge):
            return (
                f"primal  minimise {R} + C Σ s ξ²  subject to  y(w·x + b) ≥ 1 − ξ,  ξ ≥ 0\n"
                f"dual    maximise Σα − Σ α²/4Cs − {conjugate}  subject to  α ≥ 0,  Σ αy = 0"
            )
        return (
            f"primal  minimise {R} + C Σ s ξ  subject to  y(w·x + b) ≥ 1 − ξ,  ξ ≥ 0\n"
            f"dual    maximise Σα − {conjugate}  subject to  0 ≤ α ≤ Cs,  Σ αy = 0"
        )


class HardMarginSVM(_Classifier):
    """The widest margin between separable classes, as a quadratic program.

        minimise ½‖w‖²  subject to  y(w·x + b) ≥ 1

    Parameters
    ----------
    X : array, sparse matrix, data frame or Dask collection, n rows by d columns
    y : n labels of two classes
    sample_weight, class_weight, positive, fit_intercept, constraints, bounds
        As for `Problem`. A weight matters only when it is zero.
    """

    has_C = False

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        class_weight: Any = None,
        positive: Any = None,
        fit_intercept: bool = True,
        constraints: Any = None,
        bounds: Any = None,
    ) -> None:
        super().__init__(
            X, y, Hinge(), None, math.inf, sample_weight=sample_weight, class_weight=class_weight,
            positive=positive, fit_intercept=fit_intercept, constraints=constraints, bounds=bounds,
        )  # fmt: skip


class SoftMarginSVM(_Classifier):
    """A margin that rows may violate at a price, as a quadratic program with slack ξ.

        minimise ½‖w‖² + C Σ s ξ  subject to  y(w·x + b) ≥ 1 − ξ,  ξ ≥ 0

    Parameters
    ----------
    X : array, sparse matrix, data frame or Dask collection, n rows by d columns
    y : n labels of two classes
    C : float
        The price of slack. `inf` is the hard margin.
    norm : "squared" or "unsquared"
        "unsquared" puts ‖w‖ in place of ½‖w‖², which makes it a second-order cone program.
    loss : "hinge" or "squared_hinge"
        "squared_hinge" puts ξ² in place of ξ.
    penalty, sample_weight, class_weight, offset, positive, fit_intercept, constraints, bounds
        As for `Problem`.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        C: float = 1.0,
        *,
        penalty: Penalty | None = None,
        sample_weight: Any = None,
        class_weight: Any = None,
        offset: Any = None,
        positive: Any = None,
        fit_intercept: bool = True,
        norm: str = "squared",
        loss: str = "hinge",
        constraints: Any = None,
        bounds: Any = None,
    ) -> None:
        if arguments.choice("norm", norm, ("squared", "unsquared")) == "unsquared":
            if penalty is not None:
                raise ValueError("norm='unsquared' is a penalty of its own. Drop it, or `penalty`.")
            penalty = Norm()
        squared = arguments.choice("loss", loss, ("hinge", "squared_hinge")) == "squared_hinge"
        super().__init__(
            X, y, SquaredHinge() if squared else Hinge(), penalty, C, sample_weight=sample_weight,
            class_weight=class_weight, offset=offset, positive=positive, fit_intercept=fit_intercept,
            constraints=constraints, bounds=bounds,
        )  # fmt: skip

    def settings(self) -> dict[str, Any]:
        settings = super().settings()
        if isinstance(self.penalty, Norm):
            del settings["penalty"]
            settings["norm"] = "unsquared"
        if isinstance(self.loss, SquaredHinge):
            settings["loss"] = "squared_hinge"
        return settings


class KernelSVM(_Classifier):
    """The soft margin in a kernel's feature space, stated by its dual.

        maximise Σα − ½ Σ αᵢαⱼyᵢyⱼK(xᵢ, xⱼ)  subject to  0 ≤ α ≤ Cs,  Σ αy = 0

    Its primal is the soft margin on a factor of K.

    Parameters
    ----------
    X : array, sparse matrix or data frame, n rows by d columns
    y : n labels of two classes
    C : float
        The price of slack. `inf` is the hard margin.
    kernel : str or function
        "rbf" is exp(−γ‖x − z‖²), "laplacian" exp(−γ‖x − z‖₁), "poly" (γx·z + coef0)^degree,
        "sigmoid" tanh(γx·z + coef0) and "linear" x·z. With "precomputed", X is the matrix K.
        A function takes two blocks of rows, and returns their block of K.
    gamma : float, "scale" or "auto"
        "auto" is 1/d, and "scale" divides that by the variance of all of X.
    degree : int
    coef0 : float
    assume_psd : bool
        Skip the check that a sigmoid, callable or precomputed kernel is positive semidefinite.
    sample_weight, class_weight, offset, positive, fit_intercept
        As for `Problem`.
    """

    default_form = "dual"

    def __init__(
        self,
        X: Any,
        y: Any,
        C: float = 1.0,
        kernel: KernelName = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        *,
        sample_weight: Any = None,
        class_weight: Any = None,
        offset: Any = None,
        positive: Any = None,
        fit_intercept: bool = True,
        assume_psd: bool = False,
    ) -> None:
        super().__init__(
            X, y, Hinge(), None, C, sample_weight=sample_weight, class_weight=class_weight,
            offset=offset, positive=positive, fit_intercept=fit_intercept, kernel=kernel,
            gamma=gamma, degree=degree, coef0=coef0, assume_psd=assume_psd,
        )  # fmt: skip

    def settings(self) -> dict[str, Any]:
        return {**super().settings(), "kernel": self.kernel_choice.kernel}

    def mathematics(self) -> str:
        return (
            "dual    maximise Σα − ½ Σ αᵢαⱼyᵢyⱼK(xᵢ, xⱼ)  subject to  0 ≤ α ≤ Cs,  Σ αy = 0\n"
            "primal  minimise ½‖w‖² + C Σ s ξ  subject to  y(w·φ(x) + b) ≥ 1 − ξ,  ξ ≥ 0"
        )
