"""The table of native methods. Those that support a problem run in order of their cost."""

from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.solvers.core.ordering import in_turn
from dualgap.solvers.core.run import Method, Run
from dualgap.solvers.dual_cd import methods as dual_cd
from dualgap.solvers.many_classes import methods as many_classes
from dualgap.solvers.proximal import methods as proximal
from dualgap.solvers.reductions import methods as reductions
from dualgap.solvers.reductions import row_space
from dualgap.solvers.semismooth import methods as semismooth
from dualgap.solvers.smo import methods as smo
from dualgap.solvers.smooth import methods as smooth

_RIDGE_NEWTON = (
    smooth.FLOAT32,  # ridge logistic regression that fits in cache
    smooth.FACTORISE,  # least squares
    smooth.NEWTON,  # any logistic regression or least squares with a ridge, or no penalty
    semismooth.LAGRANGIAN,  # linear SVMs, up to 5,000 columns
    semismooth.GRAM,  # any SVM with few rows, or few free ones
)
_DIRECT: tuple[Method, ...] = (
    *_RIDGE_NEWTON,
    many_classes.NEWTON,  # multinomial regression with a ridge, or no penalty
    dual_cd.COORDINATE,  # text, one-hot and wide data, or a small C
    smo.SMO,  # kernel SVMs
    smo.RESUMED,  # the same, when nothing else could finish
    proximal.NEWTON,  # a sparse penalty with a smooth loss
    proximal.MULTIPLIERS,  # a sparse penalty with a piecewise linear loss
    *row_space.methods(_RIDGE_NEWTON),  # more columns than rows
)
METHODS = (*_DIRECT, *reductions.methods(_DIRECT))  # weighted ridges, ‖w‖, kernels of low rank
BY_NAME = {method.name: method for method in METHODS}


def serves(problem: Problem) -> bool:
    return any(method.supports(problem) for method in METHODS)


def solve_natively(run: Run, start: Point | None) -> None:
    in_turn(run, METHODS, start)
