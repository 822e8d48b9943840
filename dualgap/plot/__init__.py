"""Pictures. Each function draws on `ax`, or on a new figure, and returns the axes."""

from dualgap.plot.figures import boundary, convergence, losses, primal_dual
from dualgap.plot.paths import cross_validation, path
from dualgap.plot.style import save

__all__ = ["boundary", "convergence", "cross_validation", "losses", "path", "primal_dual", "save"]
