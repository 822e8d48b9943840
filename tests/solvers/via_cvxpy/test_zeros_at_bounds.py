"""A bound can hold one coefficient at zero inside a group that is kept."""

import numpy as np

import dualgap as dg


def test_it_is_exactly_zero():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 4))
    y = X @ [1, -1, 0.5, 0.5] + rng.normal(size=150)
    penalty = dg.GroupLasso([0, 0, 1, 1])
    solution = dg.solve(dg.LeastSquares(X, y, 0.1, penalty=penalty, bounds=(0, None)))
    assert solution.status == "optimal"
    assert solution.coef[1] == 0 < solution.coef[[0, 2, 3]].min()
