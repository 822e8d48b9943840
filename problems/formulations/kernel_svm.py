"""The kernel support vector machine, stated by its dual."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dualgap.problems.data.dataset import Dataset
from dualgap.problems.data.reading import read
from dualgap.problems.formulations.hinge import HingeProblem
from dualgap.problems.kernels import functions as kernels
from dualgap.problems.kernels.psd_check import check_kernel
from dualgap.problems.spaces.kernel import KernelSpace
from dualgap.problems.support import arguments
from dualgap.problems.support.threads import using_threads

KERNELS = ("linear", "rbf", "poly", "laplacian", "sigmoid", "precomputed")


class KernelSVM(HingeProblem):
    """Maximise Σα − ½ Σ αᵢαⱼyᵢyⱼK(xᵢ, xⱼ) subject to 0 ≤ α ≤ Cs and Σ αy = 0.

    C = ∞ is the hard margin. The primal is the soft margin on a factor of K.
    """

    default_form = "dual"

    def __init__(
        self,
        X: Any,
        y: Any,
        C: float = 1.0,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        *,
        sample_weight: Any = None,
        class_weight: Any = None,
        fit_intercept: bool = True,
        assume_psd: bool = False,
    ) -> None:
        C = arguments.number("C", C, infinite=True)
        self.kernel = kernel if callable(kernel) else arguments.choice("kernel", kernel, KERNELS)
        self.degree = arguments.count("degree", degree, zero=True)
        self.coef0 = arguments.real("coef0", coef0)
        self.assume_psd = arguments.flag("assume_psd", assume_psd)
        super().__init__(
            read(
                X,
                y,
                "two classes",
                sample_weight=sample_weight,
                class_weight=class_weight,
                fit_intercept=fit_intercept,
                in_memory=True,
            ),
            C,
        )
        self.gamma = resolve_gamma(gamma, self.data)
        if kernel != "linear":
            with using_threads():
                space = self._feature_space()
                check_kernel(space, self.assume_psd)
            self._place(space)

    def _feature_space(self) -> KernelSpace:
        data = self.data
        kernel: kernels.Kernel
        match self.kernel:
            case "rbf":
                kernel, points = kernels.RBF(self.gamma, _centre(data)).suited_to(data.X)
                return KernelSpace(data, kernel, points)
            case "poly":
                kernel = kernels.Polynomial(self.gamma, self.degree, self.coef0)
            case "laplacian":
                kernel = kernels.Laplacian(self.gamma)
            case "sigmoid":
                kernel = kernels.Sigmoid(self.gamma, self.coef0)
            case "precomputed" if data.n != data.d:
                raise ValueError(
                    "With kernel='precomputed', X must be the square Gram matrix of the training "
                    f"rows, but it is {data.n} x {data.d}."
                )
            case str():
                kernel = kernels.Precomputed(data.X)
            case function:
                kernel = kernels.Custom(function)
        return KernelSpace(data, kernel, kernel.embed(data.X))

    def settings(self) -> dict[str, Any]:
        names = "C", "kernel", "gamma", "degree", "coef0", "assume_psd"
        return {name: getattr(self, name) for name in names}

    def parameters(self) -> str:
        name = self.kernel if isinstance(self.kernel, str) else "callable"
        shown = [f"C={self.C:g}", f"kernel={name}"]
        shown += [f"gamma={self.gamma:.4g}"] * (name in ("rbf", "poly", "laplacian", "sigmoid"))
        shown += [f"degree={self.degree}"] * (name == "poly")
        shown += [f"coef0={self.coef0:g}"] * (name in ("poly", "sigmoid"))
        shown += ["assume_psd=True: positive semidefiniteness is unchecked"] * self.assume_psd
        return ", ".join(shown)

    def mathematics(self) -> str:
        return (
            "dual    maximise Σα − ½ Σ αᵢαⱼyᵢyⱼK(xᵢ, xⱼ)  subject to  0 ≤ α ≤ Cs,  Σ αy = 0\n"
            "primal  minimise ½‖w‖² + C Σ s ξ  subject to  y(w·φ(x) + b) ≥ 1 − ξ,  ξ ≥ 0"
        )


def resolve_gamma(gamma: float | str, data: Dataset) -> float:
    """scikit-learn's rules: "auto" is 1/d, and "scale" divides that by the variance of all X."""
    if not isinstance(gamma, str):
        return arguments.number("gamma", gamma)
    if arguments.choice("gamma", gamma, ("scale", "auto")) == "auto":
        return 1 / data.d
    columns = data.columns
    variance = float(np.mean(columns.spread**2) + np.var(columns.mean + columns.origin))
    gamma = 1 / (data.d * variance) if variance > 0 else 1.0
    return gamma if math.isfinite(gamma) else 1.0


def _centre(data: Dataset) -> Any:
    """The mean, or for sparse rows, which must stay sparse, the shift of their full columns."""
    columns = data.columns
    return columns.origin if columns.rows.sparse else columns.origin + columns.mean
