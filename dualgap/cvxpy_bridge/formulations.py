"""Builds the problem under its usual name, where it has one."""

import math
from typing import Any

from dualgap.cvxpy_bridge.penalties import uniform
from dualgap.problems.formulations.logistic import Logistic, Multinomial
from dualgap.problems.formulations.regression import LeastSquares, RegressionSVM
from dualgap.problems.formulations.svm import HardMarginSVM, KernelSVM, SoftMarginSVM
from dualgap.problems.losses.base import Loss
from dualgap.problems.losses.hinge import HardMargin, Hinge, SquaredHinge
from dualgap.problems.losses.logistic import LogLoss
from dualgap.problems.losses.regression import EpsilonInsensitive, Squared
from dualgap.problems.losses.softmax import Softmax
from dualgap.problems.penalties.base import Penalty
from dualgap.problems.penalties.ridge import L2
from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import Array, Matrix


def formulated(
    X: Matrix,
    y: Array,
    loss: Loss,
    cost: Array,
    penalty: Penalty | None,
    scale: float,
    offset: Array,
    **options: Any,
) -> tuple[Problem, float]:
    """The problem whose objective is (scale·penalty + Σ cost·loss)/factor, and that factor."""
    largest = float(cost.max())
    options["sample_weight"] = None if uniform(cost) else cost / largest
    if offset.any():
        options["offset"] = offset
    if penalty is None:
        return _named(X, y, loss, None, math.inf, options), largest
    return _named(X, y, loss, penalty, largest / scale, options), scale


def _named(
    X: Matrix, y: Array, loss: Loss, penalty: Penalty | None, C: float, options: dict[str, Any]
) -> Problem:
    kernel, kind = "kernel" in options, type(loss)
    plain = type(penalty) is L2 and penalty.weights is None
    if kind is HardMargin and not kernel:
        if plain and "offset" not in options:
            return HardMarginSVM(X, y, **options)
        return SoftMarginSVM(X, y, math.inf, penalty=penalty, **options)
    if kernel and kind in (Hinge, HardMargin):
        return KernelSVM(X, y, C if kind is Hinge else math.inf, **options)
    if kernel:
        return Problem(X, y, loss, penalty, C, **options)
    smooth = {LogLoss: Logistic, Softmax: Multinomial, Squared: LeastSquares}
    if kind in smooth:
        return smooth[kind](X, y, C, penalty=penalty, **options)  # type: ignore[no-any-return]
    if penalty is not None and kind in (Hinge, SquaredHinge):
        name = "hinge" if kind is Hinge else "squared_hinge"
        return SoftMarginSVM(X, y, C, penalty=penalty, loss=name, **options)
    if penalty is not None and isinstance(loss, EpsilonInsensitive):
        return RegressionSVM(X, y, C, loss.epsilon, penalty=penalty, **options)
    return Problem(X, y, loss, penalty, C, **options)
