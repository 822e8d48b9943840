import numpy as np
import pytest

import dualgap as dg
from dualgap.solvers.core.sampling import stratified

X = np.random.default_rng(0).normal(size=(5000, 2))


@pytest.mark.parametrize(("make", "classes"), [(dg.Logistic, 2), (dg.Multinomial, 4)])
def test_a_sample_keeps_each_class_total_however_rare(make, classes):
    y, weights = np.arange(len(X)) % (classes - 1), np.ones(len(X))
    y[7], weights[7] = classes - 1, 1e-9
    index, kept = stratified(make(X, y, sample_weight=weights).data, 200)
    assert 150 < len(index) < 250
    np.testing.assert_allclose(np.bincount(y[index], kept), np.bincount(y, weights))


def test_rows_without_classes_keep_their_total():
    for problem in (dg.RegressionSVM(X, X[:, 0]), dg.NoveltySVM(X)):
        index, kept = stratified(problem.data, 200)
        assert 150 < len(index) < 250
        assert kept.sum() == pytest.approx(problem.data.weights.sum())
