"""A hard margin is called infeasible only with a witness that holds on its own rows."""

import numpy as np
import pytest

import dualgap as dg
from dualgap.problems.repair.overlap import overlap_witness


@pytest.mark.parametrize(("cell", "weight"), [(1e13, 1), (-1e18, 1), (1e20, 0)])
@pytest.mark.parametrize("seed", range(3))
def test_an_outlier_neither_fakes_nor_hides_an_overlap(seed, cell, weight):
    X, weights = np.random.default_rng(seed).normal(size=(800, 3)), np.ones(800)
    X[5, 0], weights[5] = cell, weight
    y = np.sign(X.sum(axis=1))

    def witness():
        return overlap_witness(dg.HardMarginSVM(X, y, sample_weight=weights).data, np.zeros(800))

    assert witness() is None
    y[np.abs(X - 0.5).sum(axis=1).argmin()] *= -1
    terms = np.c_[X, np.ones(800)] * (witness() * y)[:, None]
    assert (np.abs(terms.sum(axis=0)) <= 1e-12 * np.abs(terms).sum(axis=0)).all()
    assert np.abs(terms[:, -1]).sum() == pytest.approx(2)


def test_rows_far_smaller_than_the_rest_are_judged_by_their_own_size():
    x = np.array([-2, -1, -1, -1e-15, 1e-15, 1, 1, 2])
    assert overlap_witness(dg.HardMarginSVM(x[:, None], x > 0).data, np.zeros(8)) is None
