"""The methods of this family."""

from dualgap.solvers.core.run import Method

METHODS: tuple[Method, ...] = ()
