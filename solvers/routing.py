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

_DIRECT: tuple[Method, ...] = (
    *smooth.METHODS,
    *many_classes.METHODS,
    *semismooth.METHODS,
    *dual_cd.METHODS,
    *smo.METHODS,
    *proximal.METHODS,
    *row_space.methods((*smooth.METHODS, *semismooth.METHODS)),
)
METHODS = (*_DIRECT, *reductions.methods(_DIRECT))
BY_NAME = {method.name: method for method in METHODS}


def serves(problem: Problem) -> bool:
    return any(method.supports(problem) for method in METHODS)


def solve_natively(run: Run, start: Point | None) -> None:
    in_turn(run, METHODS, start)
