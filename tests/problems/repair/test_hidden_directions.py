"""Free columns that all but repeat one another, under a loss with few rows inside their box."""

import numpy as np
import pytest

import dualgap as dg


@pytest.mark.parametrize("make", [dg.SoftMarginSVM, dg.RegressionSVM])
def test_a_model_that_misses_their_difference_is_not_proved(make):
    rng = np.random.default_rng(0)
    start, duration = np.round(3e13 * rng.random(300)), np.round(3 * rng.normal(size=300))
    z = rng.normal(size=300)
    y = np.where(duration + z + rng.logistic(size=300) > 0, 1, -1)
    options = {"kernel": "linear"} if make is dg.RegressionSVM else {}

    def problem(*columns):
        weights = [0] * len(columns) + [1]
        return make(np.column_stack([*columns, z]), y, penalty=dg.L2(weights), **options)

    blind, best = dg.solve(problem(start), tol=1e-9), dg.solve(problem(start, duration))
    assert blind.objective > 1.2 * best.objective
    coef = np.insert(blind.coef, 1, 0.0)
    proof = dg.certify(problem(start, start + duration), coef, blind.intercept, blind.alpha)
    assert proof.dual <= best.objective
