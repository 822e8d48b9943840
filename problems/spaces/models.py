"""Fitted decision functions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from dualgap.problems.data.rows import rows_of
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
