"""The space that a caller's kernel arguments ask for. They mean what they do in scikit-learn."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from dualgap.problems.data.dataset import Dataset
from dualgap.problems.kernels import functions
from dualgap.problems.spaces.base import Space
from dualgap.problems.spaces.kernel import KernelSpace
from dualgap.problems.spaces.linear import LinearSpace
from dualgap.problems.spaces.psd_check import check_kernel
from dualgap.problems.support import arguments
from dualgap.problems.support.threads import using_threads

KERNELS = ("linear", "rbf", "poly", "laplacian", "sigmoid", "precomputed")
WITH_GAMMA = ("rbf", "poly", "laplacian", "sigmoid")
KernelName = str | Callable[[Any, Any], Any]


@dataclass(frozen=True)
class KernelChoice:
    kernel: KernelName = "linear"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0
    assume_psd: bool = False

    def __post_init__(self) -> None:
        if not callable(self.kernel):
            arguments.choice("kernel", self.kernel, KERNELS)
        if isinstance(self.gamma, str):
            arguments.choice("gamma", self.gamma, ("scale", "auto"))
        else:
            arguments.number("gamma", self.gamma, zero=True)
        arguments.count("degree", self.degree, zero=True)
        arguments.real("coef0", self.coef0)
        arguments.flag("assume_psd", self.assume_psd)

    @property
    def linear(self) -> bool:
        return self.kernel == "linear"

    def resolved(self, data: Dataset) -> "KernelChoice":
        """With γ as a number: "auto" is 1/d, and "scale" divides that by the variance of all X."""
        if not isinstance(self.gamma, str):
            return self
        gamma, columns = 1 / data.d, data.columns
        if self.gamma == "scale":
            gamma = gamma / columns.variance if columns.variance > 0 else 1.0
        return replace(self, gamma=gamma if math.isfinite(gamma) else 1.0)

    def space(self, data: Dataset) -> Space:
        if self.linear:
            return LinearSpace(data)
        with using_threads():
            space = self._feature_space(data, float(self.resolved(data).gamma))
            check_kernel(space, self.assume_psd)
        return space

    def _feature_space(self, data: Dataset, gamma: float) -> KernelSpace:
        kernel: functions.Kernel
        match self.kernel:
            case "rbf":
                return KernelSpace(data, *functions.RBF(gamma, _centre(data)).suited_to(data.X))
            case "poly":
                kernel = functions.Polynomial(gamma, int(self.degree), float(self.coef0))
            case "laplacian":
                kernel = functions.Laplacian(gamma)
            case "sigmoid":
                kernel = functions.Sigmoid(gamma, float(self.coef0))
            case "precomputed" if data.n != data.d:
                raise ValueError(
                    "With kernel='precomputed', X must be the square Gram matrix of the training "
                    f"rows, but it is {data.n} x {data.d}."
                )
            case str():
                kernel = functions.Precomputed(data.X)
            case function:
                kernel = functions.Custom(function)
        return KernelSpace(data, kernel, kernel.embed(data.X))

    def __str__(self) -> str:
        name = self.kernel if isinstance(self.kernel, str) else "callable"
        shown = [f"kernel={name}"]
        if name in WITH_GAMMA:
            shown.append(f"gamma={self.gamma:.4g}")
        if name == "poly":
            shown.append(f"degree={self.degree}")
        if name in ("poly", "sigmoid"):
            shown.append(f"coef0={self.coef0:g}")
        if self.assume_psd:
            shown.append("assume_psd=True: positive semidefiniteness is unchecked")
        return ", ".join(shown)


def _centre(data: Dataset) -> Any:
    """The mean, or for sparse rows, which must stay sparse, the shift of their full columns."""
    columns = data.columns
    return columns.origin if columns.rows.sparse else columns.origin + columns.mean
