"""What the programs and the solvers may ask of the space in which w lives."""

from abc import ABC, abstractmethod
from typing import Any

from dualgap.problems.data.dataset import Dataset
from dualgap.problems.points import Point
from dualgap.problems.spaces.models import Model
from dualgap.problems.support.arrays import Array, Intercept, Matrix


class Space(ABC):
    data: Dataset
    explicit: bool  # whether a model is a vector w over the columns of X
    threaded = True  # whether it may be used from several threads at once

    @abstractmethod
    def times(self, beta: Array) -> Array:
        """Kβ, where K is the matrix of which `gram` gives blocks."""

    @abstractmethod
    def scores(self, point: Point) -> Array:
        """f on every row, offset included, for a complete point."""

    @abstractmethod
    def model(self, coef: Array, intercept: Intercept) -> Model:
        """What predicts on new rows."""

    @abstractmethod
    def gram(self, index: Array | None) -> Array:
        """Inner products between the chosen rows, or all, about any one origin if b is free."""

    @abstractmethod
    def features(self) -> Matrix:
        """Explicit coordinates for the rows."""

    @abstractmethod
    def squared_norm(self, beta: Any) -> Any:
        """‖Σ βᵢxᵢ‖², as a CVXPY expression."""

    @abstractmethod
    def reduced(
        self, index: Array, mixtures: Array, y: Array, weights: Array, offset: Array | None
    ) -> "Space":
        """The space of the chosen rows followed by `mixtures @ rows`, with these targets."""

    @abstractmethod
    def among(self, index: Array, data: Dataset) -> "Space":
        """The space of the chosen rows, with the targets and weights that they have in `data`."""
