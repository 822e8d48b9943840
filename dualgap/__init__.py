"""Fast convex solvers for classifiers, with a duality-gap certificate on every answer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dualgap.cvxpy_bridge.front import from_cvxpy, register, solve
from dualgap.problems.certificate.check import Certificate
from dualgap.problems.contracts import check
from dualgap.problems.formulations.logistic import Logistic, Multinomial
from dualgap.problems.formulations.novelty import NoveltySVM
from dualgap.problems.formulations.regression import LeastSquares, RegressionSVM
from dualgap.problems.formulations.svm import HardMarginSVM, KernelSVM, SoftMarginSVM
from dualgap.problems.formulations.zero_one import ZeroOneSVM
from dualgap.problems.losses.base import Loss
from dualgap.problems.penalties.base import Penalty
from dualgap.problems.penalties.groups import GroupLasso
from dualgap.problems.penalties.lasso import L1, ElasticNet
from dualgap.problems.penalties.ridge import L2
from dualgap.problems.problem import Problem
from dualgap.problems.support.errors import InfeasibleError
from dualgap.solvers.certify import certify
from dualgap.solvers.comparison.compare import compare
from dualgap.solvers.comparison.table import Comparison
from dualgap.solvers.results.ensemble import Ensemble
from dualgap.solvers.results.solution import Solution, Status
from dualgap.solvers.results.storage import load
from dualgap.solvers.selection.choice import CrossValidation
from dualgap.solvers.selection.cross_validation import cross_validate
from dualgap.solvers.selection.path import path
from dualgap.solvers.verify import verify

if TYPE_CHECKING:
    from dualgap import plot as plot
    from dualgap.estimators.kernel import SVC
    from dualgap.estimators.linear import LinearSVC
    from dualgap.estimators.logistic import LogisticRegression
    from dualgap.estimators.logistic_cv import LogisticRegressionCV
    from dualgap.estimators.single import SVR, OneClassSVM
    from dualgap.solvers.results.warning import SolveWarning

__version__ = "0.1.0"

__all__ = [
    "L1",
    "L2",
    "SVC",
    "SVR",
    "Certificate",
    "Comparison",
    "CrossValidation",
    "ElasticNet",
    "Ensemble",
    "GroupLasso",
    "HardMarginSVM",
    "InfeasibleError",
    "KernelSVM",
    "LeastSquares",
    "LinearSVC",
    "Logistic",
    "LogisticRegression",
    "LogisticRegressionCV",
    "Loss",
    "Multinomial",
    "NoveltySVM",
    "OneClassSVM",
    "Penalty",
    "Problem",
    "RegressionSVM",
    "SoftMarginSVM",
    "Solution",
    "SolveWarning",
    "Status",
    "ZeroOneSVM",
    "certify",
    "check",
    "compare",
    "cross_validate",
    "from_cvxpy",
    "load",
    "path",
    "register",
    "solve",
    "verify",
]


# scikit-learn and matplotlib are slow to import, so what needs them waits until it is wanted.
_LAZY = {
    "LinearSVC": "dualgap.estimators.linear",
    "LogisticRegression": "dualgap.estimators.logistic",
    "LogisticRegressionCV": "dualgap.estimators.logistic_cv",
    "OneClassSVM": "dualgap.estimators.single",
    "SVR": "dualgap.estimators.single",
    "SVC": "dualgap.estimators.kernel",
    "SolveWarning": "dualgap.solvers.results.warning",
}


def __dir__() -> list[str]:
    return [*__all__, "plot", "__version__"]


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return getattr(import_module(_LAZY[name]), name)
    if name == "plot":
        return import_module("dualgap.plot")
    raise AttributeError(f"module 'dualgap' has no attribute {name!r}")
