"""Where the unpenalised columns alone clear every margin, the optimum is exactly 0."""

import numpy as np
import pytest

import dualgap as dg


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("seed", range(3))
def test_it_is_reached_and_proved(loss, seed):
    X = np.random.default_rng(seed).normal(size=(20, 3)) + 100
    y = X[:, 0] > 100
    solution = dg.solve(dg.SoftMarginSVM(X, y, 0.1, penalty=dg.L2([0, 1, 1]), loss=loss), "native")
    assert solution.status == "optimal"
    assert solution.objective == 0
    assert not solution.coef[1:].any()
