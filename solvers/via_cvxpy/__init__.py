"""The explicit programs, compiled by CVXPY to an outside solver."""
