"""Penalties: each states its value, its conjugate, its proximal map and its CVXPY forms."""
