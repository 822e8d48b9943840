"""Gradient descent: an independent check on the other solvers, from which it takes nothing."""
