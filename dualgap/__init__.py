"""Fast convex solvers for classifiers, with a duality-gap certificate on every answer."""

from .problems.base import InfeasibleError, Problem
from .problems.certificate import Certificate
from .problems.hard_margin import HardMarginSVM
from .problems.kernel_svm import KernelSVM
from .problems.logistic import Logistic
from .problems.soft_margin import SoftMarginSVM
from .solvers.certify import certify
from .solvers.compare import Comparison, compare
from .solvers.solution import Solution, SolveWarning, Status
from .solvers.solve import solve

__version__ = "0.1.0"

__all__ = [
    "Certificate",
    "Comparison",
    "HardMarginSVM",
    "InfeasibleError",
    "KernelSVM",
    "Logistic",
    "Problem",
    "SoftMarginSVM",
    "Solution",
    "SolveWarning",
    "Status",
    "certify",
    "compare",
    "solve",
]
