"""Pictures. Each function draws on `ax`, or on a new figure, and returns the axes."""

from dualgap.plot.figures import boundary, convergence, losses, primal_dual
from dualgap.plot.paths import path
from dualgap.plot.style import save

__all__ = ["boundary", "convergence", "losses", "path", "primal_dual", "save"]
