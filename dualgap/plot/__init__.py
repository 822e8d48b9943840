"""Pictures. Each function draws on `ax`, or on a new figure, and returns the axes."""

from dualgap.plot.curves import curve, losses
from dualgap.plot.duality import convergence, gap, history, primal_dual
from dualgap.plot.paths import cross_validation, path
from dualgap.plot.regions import boundary, candidates
from dualgap.plot.style import save

__all__ = [
    "boundary",
    "candidates",
    "convergence",
    "cross_validation",
    "curve",
    "gap",
    "history",
    "losses",
    "path",
    "primal_dual",
    "save",
]
