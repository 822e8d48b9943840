"""Each row keeps its own label and weight, and each column its own name."""

import itertools

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import dualgap as dg
from dualgap.problems.data.inputs import by_name
from dualgap.problems.data.reading import read
from tests.samples import blobs

X, y = blobs(120, 2)
NAMES = ["a", "b"]
FRAME = pd.DataFrame(X, columns=NAMES).assign(y=y, key=np.arange(120) % 11, cost=1 + np.arange(120))
SHUFFLES = {
    "merge": lambda f: f.merge(dd.from_pandas(pd.DataFrame({"key": range(11)}), 3), on="key"),
    "set_index": lambda f: f.set_index("key"),
    "shuffle": lambda f: f.shuffle("key"),
}


@pytest.mark.parametrize("shuffle", SHUFFLES)
@pytest.mark.parametrize("method", ["disk", "tasks"])
def test_a_shuffled_frame_is_refused_until_persisted(shuffle, method):
    with dask.config.set({"dataframe.shuffle.method": method}):
        frame = SHUFFLES[shuffle](dd.from_pandas(FRAME, npartitions=4))
        for make, rows, labels in [
            (dg.Logistic, frame[NAMES], frame.y),
            (dg.KernelSVM, frame[NAMES], frame.y),
            (dg.Logistic, frame[NAMES].values, y),
            (dg.Logistic, X, frame.y),
        ]:
            with pytest.raises(ValueError, match=r"shuffle.*persist"):
                make(rows, labels)
        frame = frame.persist()
    solution = dg.solve(dg.Logistic(frame[NAMES], frame.y), "native")
    np.testing.assert_allclose(solution.coef, dg.solve(dg.Logistic(X, y)).coef, rtol=1e-6)


@pytest.mark.parametrize("in_memory", [False, True])
def test_chunks_that_differ_between_passes_are_refused(in_memory):
    calls = itertools.count()
    frame = dd.from_pandas(FRAME, npartitions=2)
    restless = frame[NAMES].map_partitions(
        lambda part: part.sample(frac=1, random_state=next(calls)).set_axis(part.index)
    )
    with pytest.raises(ValueError, match="another order"):
        read(restless, frame.y, "two classes", in_memory=in_memory)


def test_the_source_of_a_dask_array_is_watched():
    source = X.copy()
    lazy = da.from_delayed(dask.delayed(lambda: source)(), X.shape, float)
    problem = dg.Logistic(lazy, y, C=1)
    source[7, 1] = 0
    with pytest.raises(ValueError, match="X has changed"):
        dg.solve(problem)


@pytest.mark.parametrize("name", ["y", "sample_weight", "offset"])
@pytest.mark.parametrize("wrap", [lambda f: f, lambda f: dd.from_pandas(f, 3, sort=False)])
def test_an_index_in_another_order_is_refused(name, wrap):
    rows = FRAME.sort_values("a")
    vectors = {"y": rows.y, "sample_weight": rows.cost, "offset": rows.b}

    def attempt(vector):
        return read(wrap(rows[NAMES]), targets="two classes", **vectors | {name: vector})

    with pytest.raises(ValueError, match=f"{name} has the index of X in another order"):
        attempt(wrap(vectors[name].sort_index()))
    unrelated = vectors[name].set_axis(range(500, 620))
    np.testing.assert_array_equal(attempt(unrelated).y, rows.y)


def test_columns_are_matched_by_name():
    for values in (pd.Series({"b": 2, "a": 1}), {"b": 2, "a": 1}, pd.Series([1, 2]), [1, 2]):
        assert list(by_name("coef", values, ("a", "b"))) == [1, 2]
    assert list(by_name("coef", pd.Series([2, 1]), (1, 0))) == [1, 2]
    with pytest.raises(ValueError, match=r"lacks \['b'\] and has \['c'\]"):
        by_name("coef", pd.Series({"a": 1, "c": 2}), ("a", "b"))
    with pytest.raises(ValueError, match="repeated"):
        by_name("coef", pd.Series([1, 2, 3], ["a", "b", "a"]), ("a", "b"))
