"""Novelty detection, from rows of one class alone."""

from functools import cached_property
from typing import Any

import numpy as np

from dualgap.problems.losses.novelty import OneClass
from dualgap.problems.problem import LEAST_SCALE, Problem
from dualgap.problems.spaces.choice import KernelName
from dualgap.problems.spaces.kernel import KernelSpace
from dualgap.problems.support import arguments


class NoveltySVM(Problem):
    """The one-class SVM, on LIBSVM's scale. It predicts −1 for a novel row, and otherwise +1.

        minimise ½‖w‖² + Σ s ξ + ν Σs b  subject to  w·φ(x) + b ≥ −ξ,  ξ ≥ 0

    Parameters
    ----------
    X : array, sparse matrix or data frame, n rows by d columns
    nu : float in (0, 1]
        At most this share of the training weight is novel, and at least this share supports w.
    kernel, gamma, degree, coef0, assume_psd
        As for `KernelSVM`.
    sample_weight : n non-negative numbers s, optional
    """

    default_form = "dual"
    has_C = False

    def __init__(
        self,
        X: Any,
        nu: float = 0.5,
        kernel: KernelName = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        *,
        sample_weight: Any = None,
        assume_psd: bool = False,
    ) -> None:
        self.nu = arguments.number("nu", nu)
        if self.nu > 1:
            raise ValueError(f"nu is a share of the rows, so it must be at most 1, not {nu!r}.")
        super().__init__(
            X, None, OneClass(self.nu), sample_weight=sample_weight, kernel=kernel, gamma=gamma,
            degree=degree, coef0=coef0, assume_psd=assume_psd,
        )  # fmt: skip

    @cached_property
    def _least_scale(self) -> float:
        """The optimum is 0 if the rows surround the origin. This is a share of ½‖w‖² at α = νs,
        were the rows orthogonal."""
        space, size = self.space, self.data.columns.size
        length2 = np.abs(space.diagonal).mean() if isinstance(space, KernelSpace) else size @ size
        return float(LEAST_SCALE * self.nu**2 * (self.cost @ self.cost) * length2 / 2)

    def settings(self) -> dict[str, Any]:
        return {"nu": self.nu, **super().settings(), "kernel": self.kernel_choice.kernel}

    def mathematics(self) -> str:
        return (
            "dual    maximise −½ Σ αᵢαⱼK(xᵢ, xⱼ)  subject to  0 ≤ α ≤ s,  Σα = ν Σs\n"
            "primal  minimise ½‖w‖² + Σ s ξ + ν Σs b  subject to  w·φ(x) + b ≥ −ξ,  ξ ≥ 0"
        )
