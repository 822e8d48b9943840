"""Dask collections and memory maps."""

import os
import signal
import tracemalloc

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from distributed import Client, LocalCluster

import dualgap as dg
from dualgap.problems.data.dask_rows import DaskRows
from tests.samples import FORMULATIONS, blobs

each_linear = pytest.mark.parametrize("kind", ["logistic", "soft", "hard"])


@each_linear
@pytest.mark.parametrize("options", [{}, {"bounds": (None, {0: 30}), "class_weight": "balanced"}])
def test_uneven_empty_and_one_class_chunks(kind, options):
    make, sample = FORMULATIONS[kind]
    X, y = sample(9000)
    X, y, weights = X[np.argsort(y)] + [0, 1e5, 0, 0], np.sort(y), np.arange(9000) % 3
    lazy = da.from_array(X, chunks=((10, 0, 5990, 3000), 2))
    solution = dg.solve(
        make(lazy, da.from_array(y, 700), sample_weight=da.from_array(weights), **options)
    )
    expected = dg.solve(make(X, y, sample_weight=weights, **options))
    assert solution.objective == pytest.approx(expected.objective, rel=2e-6)
    predicted = solution.predict(lazy)
    assert isinstance(predicted, da.Array)
    np.testing.assert_array_equal(predicted.compute(), solution.predict(X))


@pytest.mark.parametrize("kind", ["logistic", "unpenalised", "soft", "rbf"])
@pytest.mark.parametrize("meta", [sp.csr_matrix((0, 0)), np.zeros((0, 0))])
def test_sparse_chunks_stay_sparse(kind, meta):
    make, (X, y) = FORMULATIONS[kind][0], blobs(900, 20)
    X[np.abs(X) < 1] = 0
    X[:, 3] += 1e5
    lazy = da.from_array(X, ((300, 0, 600), 20)).map_blocks(sp.csr_matrix, meta=meta)
    problem = make(lazy, y)
    assert problem.data.rows.sparse and problem.data.rows.entries == np.count_nonzero(X)
    solution, expected = dg.solve(problem, "native"), dg.solve(make(X, y))
    assert solution.objective == pytest.approx(expected.objective, rel=2e-6)
    np.testing.assert_array_equal(solution.predict(lazy).compute(), solution.predict(X))


def test_wide_sparse_chunks():
    X = sp.random_array((600, 200_000), density=1e-4, format="csr", rng=0)
    y = np.arange(600) % 2
    lazy = da.from_array(sp.csr_matrix(X), (200, -1), asarray=False)
    expected = dg.solve(dg.Logistic(X, y, C=1)).objective
    assert dg.solve(dg.Logistic(lazy, y, C=1)).objective == pytest.approx(expected, rel=2e-6)


def test_a_filtered_frame_has_unknown_chunk_sizes():
    X, y = blobs(5000, 3)
    frame = pd.DataFrame(X, columns=list("abc")).assign(label=np.where(y > 0, "yes", "no"))
    lazy = dd.from_pandas(frame, npartitions=5)
    lazy, frame = lazy[lazy.a > -1], frame[frame.a > -1]
    solution, expected = (dg.solve(dg.Logistic(f[list("abc")], f.label)) for f in (lazy, frame))
    pd.testing.assert_frame_equal(solution.summary(), expected.summary())
    assert solution.predict_proba(lazy[list("abc")]).compute().shape == (len(frame), 2)


@pytest.mark.parametrize("kind", ["logistic", "soft", "hard", "unpenalised"])
def test_at_most_twelve_passes(kind):
    make, sample = (dg.Logistic, blobs) if kind == "unpenalised" else FORMULATIONS[kind]
    (X, y), reads = sample(200_000, 10), []

    def counted(block):
        reads.append(len(block))
        return block

    dg.solve(make(da.from_array(X, (20_000, -1)).map_blocks(counted, meta=X[:0]), y))
    assert 3 <= sum(reads) / len(X) <= 12


@pytest.mark.parametrize("kind", ["logistic", "soft"])
@pytest.mark.parametrize("options", [{}, {"bounds": (0, None)}])
def test_few_rows_reach_the_client(kind, options, monkeypatch):
    (X, y), take, gathered = blobs(400_000, 30), DaskRows.take, []
    monkeypatch.setattr(DaskRows, "take", lambda *a: gathered.append(len(a[1])) or take(*a))
    dg.solve(FORMULATIONS[kind][0](da.from_array(X, (100_000, -1)), y, **options))
    assert 0 < max(gathered) < len(X) / 10


def test_bad_and_oversized_inputs():
    X, y = blobs(100)
    X[77, 2] = np.nan
    with pytest.raises(ValueError, match="row 77, column 2"):
        dg.Logistic(da.from_array(X, 30), y)
    huge, labels = da.ones((200_000, 100), chunks=(20_000, 100)), np.arange(200_000) % 2
    for request in (lambda: dg.KernelSVM(huge, labels), dg.Logistic(huge, labels).to_cvxpy):
        with pytest.raises(ValueError, match="all of X in one place"):
            request()


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
@pytest.mark.parametrize("kind", ["logistic", "soft"])
def test_losing_a_worker_changes_nothing(kind, tmp_path):
    (X, y), make, trigger = blobs(20_000), FORMULATIONS[kind][0], tmp_path / "die"

    def fatal(block):
        try:
            trigger.unlink()
        except FileNotFoundError:
            return block
        return os.kill(os.getpid(), signal.SIGKILL)

    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster):
        problem = make(da.from_array(X, (5000, -1)).map_blocks(fatal, meta=X[:0]), y)
        calm = dg.solve(problem)
        trigger.touch()
        np.testing.assert_array_equal(dg.solve(problem).coef, calm.coef)
    assert not trigger.exists()


@pytest.mark.parametrize("kind", ["logistic", "soft"])
def test_a_memory_map_is_not_copied(kind, tmp_path):
    (X, y), make = blobs(100_000, 100), FORMULATIONS[kind][0]
    np.save(tmp_path / "X.npy", X)
    expected = dg.solve(make(X, y))
    tracemalloc.start()
    solution = dg.solve(make(np.load(tmp_path / "X.npy", mmap_mode="r"), y))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert solution.objective == expected.objective and peak < X.nbytes / 2
