"""Losses: each states its value, its conjugate and its CVXPY forms."""
