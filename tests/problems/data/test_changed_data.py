"""X is not copied, so a change to it after the problem was built must be noticed."""

import copy
import pickle

import numpy as np
import pytest
import scipy.sparse as sp

import dualgap as dg
from dualgap.problems.data.checksum import Checksum
from dualgap.problems.data.reading import read, refuse_if_changed
from tests.samples import blobs

LAYOUTS = {
    "rows": np.array,
    "columns": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "strided columns": lambda X: np.asfortranarray(np.vstack([X, X]))[: len(X)],
    "float32": lambda X: X.astype(np.float32),
    "int8": lambda X: (9 * X).astype(np.int8),
    "big-endian": lambda X: X.astype(">f8"),
    "sparse": sp.csr_array,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("n", [31, 80_001])
def test_only_a_change_is_refused(layout, n):
    X, y = blobs(n, 7)
    X = LAYOUTS[layout](X)
    data = read(X, y, "two classes")
    for same in (data, copy.deepcopy(data), pickle.loads(pickle.dumps(data))):
        refuse_if_changed(same)
    X[n - 1, 6] += 1
    with pytest.raises(ValueError, match="X has changed"):
        refuse_if_changed(data)
    refuse_if_changed(data.among(np.arange(5)))


@pytest.mark.parametrize("n", [40, 8192])
def test_changes_that_keep_every_column_sum_are_seen(n):
    one_hot = np.eye(8)[np.arange(n) % 7]
    checksum = Checksum.of(one_hot)
    swaps = [(0, 1), (3, n - 1), (0, min(128, n - 1))]  # the last pair meets the same keys
    for i, j in swaps:
        swapped = one_hot.copy()
        swapped[[i, j]] = one_hot[[j, i]]
        assert not checksum.matches(swapped)
    assert not checksum.matches(-one_hot)
    assert not checksum.matches(np.roll(one_hot, n // 2, axis=0))
    assert checksum.matches(np.asfortranarray(one_hot))


@pytest.mark.parametrize("make", [dg.Logistic, dg.KernelSVM])
def test_solve_and_certify_refuse(make):
    X, y = blobs(60)
    problem = make(X, y, C=1)
    solution = dg.solve(problem, "native")
    X *= 3
    for request in (lambda: dg.solve(problem), lambda: dg.certify(problem, alpha=solution.alpha)):
        with pytest.raises(ValueError, match="X has changed"):
            request()
