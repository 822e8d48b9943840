"""Solves a user's own CVXPY model, without compiling its data.

`reader` turns the expression tree into affine forms, and `model` reduces those to a sum of terms
with no slack variables. `primal` or `dual` matches the terms to a dualgap problem. `answer` maps
the solution back and checks it against the user's own expressions.
"""
