"""How it is solved: routing, CVXPY, native solvers and baselines. They only propose points."""
