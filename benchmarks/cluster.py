"""Parquet files three times as large as a local cluster's memory, solved without being loaded."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import dualgap as dg
from dualgap.benchmarks.resources import row
from dualgap.solvers.results.tables import duration

_WORKERS, _WORKER_BYTES = 2, 1e9
_FILES, _ROWS, _COLUMNS = 190, 40_000, 100


def _write(folder: Path) -> float:
    """Returns the bytes on disk."""
    random = np.random.default_rng(0)
    w = random.normal(size=_COLUMNS) / 4
    for number in range(_FILES):
        X = random.normal(size=(_ROWS, _COLUMNS)) + 0.7 * random.normal(size=(_ROWS, 1))
        frame = pd.DataFrame(X).add_prefix("x").assign(label=random.logistic(size=_ROWS) < X @ w)
        frame.to_parquet(folder / f"{number}.parquet", compression=None, use_dictionary=False)
    return sum(path.stat().st_size for path in folder.iterdir())


def past_memory() -> Iterator[list[str]]:
    import dask.dataframe as dd
    from dask.distributed import Client, LocalCluster

    with tempfile.TemporaryDirectory() as folder:
        size = _write(Path(folder))
        cluster = LocalCluster(
            n_workers=_WORKERS, threads_per_worker=1, memory_limit=_WORKER_BYTES,
            host="127.0.0.1", dashboard_address=None, silence_logs=40,
        )  # fmt: skip
        with cluster, Client(cluster):
            frame, ratio = dd.read_parquet(folder), size / (_WORKERS * _WORKER_BYTES)
            for kind in (dg.Logistic, dg.SoftMarginSVM):
                began = time.perf_counter()
                status = dg.solve(kind(frame.drop(columns="label"), frame["label"], C=1.0)).status
                yield row(
                    f"{kind.__name__}, {size / 1e9:.1f} GB of Parquet, {ratio:.1f}x the workers' memory",
                    f"{status} in {duration(time.perf_counter() - began)}",
                    "optimal at 3x", status == "optimal" and ratio >= 3,
                )  # fmt: skip
