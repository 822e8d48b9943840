"""Fast convex solvers for classifiers, with a duality-gap certificate on every answer."""

from dualgap.problems.base import InfeasibleError, Problem
from dualgap.problems.certificate import Certificate
from dualgap.problems.hard_margin import HardMarginSVM
from dualgap.problems.kernel_svm import KernelSVM
from dualgap.problems.logistic import Logistic
from dualgap.problems.soft_margin import SoftMarginSVM
from dualgap.solvers.certify import certify
from dualgap.solvers.compare import Comparison, compare
from dualgap.solvers.solution import Solution, SolveWarning, Status
from dualgap.solvers.solve import solve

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
