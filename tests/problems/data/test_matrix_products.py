"""Products with a column for each class."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp

from dualgap.problems.data.rows import both_products, rows_of


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_they_match_numpy(layout):
    random = np.random.default_rng(0)
    X, W, V = (random.normal(size=shape) for shape in ((20_000, 60), (60, 3), (20_000, 3)))
    rows = rows_of(layout(X))
    scores, sums = both_products(rows, W, V)
    np.testing.assert_allclose(scores, X @ W, atol=1e-10)
    np.testing.assert_allclose([sums, rows.transposed_times(V)], [X.T @ V] * 2, atol=1e-9)


def test_no_result_is_kept_for_every_block():
    rows, V = rows_of(np.ones((400, 20_000))), np.ones((400, 50))
    tracemalloc.start()
    sums = rows.transposed_times(V)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (sums == 400).all() and peak < 8 * sums.nbytes
