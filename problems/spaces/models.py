"""Fitted decision functions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dualgap.problems.data.rows import rows_of
from dualgap.problems.kernels.functions import Kernel
from dualgap.problems.kernels.products import kernel_times
from dualgap.problems.kernels.tiles import Points
from dualgap.problems.support.arrays import Array, Intercept, Matrix


class Model(ABC):
    intercept: Intercept

    @abstractmethod
    def decide(self, X: Matrix) -> Array:
        """f(x) for each row. A row with NaN or infinity gives a value that is not finite."""

    @abstractmethod
    def expansion(self, n: int) -> Array:
        """The coefficients that the certificate sees: w, or a kernel's β on its n training rows."""


@dataclass(frozen=True, eq=False)
class LinearModel(Model):
    coef: Array
    intercept: Intercept

    def decide(self, X: Matrix) -> Array:
        values: Array = rows_of(X).times(self.coef) + self.intercept
        return values

    def expansion(self, n: int) -> Array:
        return self.coef


@dataclass(frozen=True, eq=False)
class KernelModel(Model):
    """f(x) = Σ βᵢ k(xᵢ, x) + b over the support vectors."""

    kernel: Kernel
    support: Array
    vectors: Matrix
    beta: Array
    intercept: Intercept

    @cached_property
    def _points(self) -> Points:
        return self.kernel.embed(self.vectors)

    def decide(self, X: Matrix) -> Array:
        rows = self.kernel.embed(X)
        scores = kernel_times(self.kernel, rows, self._points, self.beta)
        return np.asarray(scores + 0 * rows.offsets + self.intercept)  # keeps infinities visible

    def expansion(self, n: int) -> Array:
        return np.bincount(self.support, self.beta, n)
