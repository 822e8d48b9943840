"""The explicit primal and dual programs of any loss with any penalty, for CVXPY."""
