"""Primal and dual points. The dual variable is β, one signed multiplier for each row's score."""

from typing import NamedTuple

from dualgap.problems.support.arrays import Array, Intercept

FEASIBLE = 1e-8  # the largest violation of a user's constraint, against the size of its terms


class Prices(NamedTuple):
    """Multipliers z of the user's constraints h − Ax ∈ K, and that form's auxiliary variables."""

    multipliers: Array
    auxiliary: Array


class Point(NamedTuple):
    """What a solver proposes, in the caller's units. The repair completes what is missing."""

    coef: Array | None = None  # w, or for a kernel the coefficients of its expansion
    intercept: Intercept | None = None
    beta: Array | None = None
    prices: Prices | None = None
    subgradient: Array | None = None  # of the penalty at w, from which missing prices follow
    bound: float = 0.0  # a branch-and-bound's lower bound, for a problem with no dual


class DualPoint(NamedTuple):
    """A dual point that is meant to be feasible, and what was learnt in making it so."""

    beta: Array
    witness: Array | None = None  # a direction along which the objective falls for ever
    prices: Prices | None = None
    normal: Array | None = None  # Aᵀz over (w, b): the penalty's conjugate sees Xᵀβ less this
    constant: float = 0.0  # −hᵀz, the constraints' term in the dual objective
    obstacle: str = ""  # why there is no useful bound, with the cure, as whole sentences
    hessian: Array | None = None  # of an unpenalised logistic loss at the model, if one was formed
