"""Choosing C: paths of solutions, and cross-validation."""
