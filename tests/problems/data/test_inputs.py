"""What callers may pass, and what they are told when it is wrong."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp

import dualgap as dg
from tests.samples import blobs

X, y = blobs(30, 3)
FRAME = pd.DataFrame(X, columns=["age", "income", "debt"])
GRAM = X @ X.T


def changed(array, where, value, dtype=None):
    array = np.array(array, dtype)
    array[where] = value
    return array


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": changed(X, (4, 1), np.nan)}, "NaN.*row 4, column 1"),
        ({"X": sp.csc_array(changed(X, (9, 2), -np.inf))}, "infinity at row 9, column 2"),
        ({"X": FRAME.astype("Float64").mask(X[5, 2] == FRAME)}, "NaN.*row 5, column 'debt'"),
        ({"X": np.ma.masked_equal(X, X[2, 0])}, "NaN.*row 2, column 0"),
        ({"X": changed(X, (3, 0), None, object)}, "NaN.*row 3, column 0"),
        ({"X": FRAME.assign(city="Oslo")}, "column 'city' is not numeric"),
        (
            {"X": pl.DataFrame({"a": X[:, 0], "city": ["Oslo"] * 30})},
            "column 'city' is not numeric",
        ),
        ({"X": FRAME.assign(day=pd.Timestamp(0))}, "column 'day' is not numeric"),
        ({"X": changed(X, (6, 1), "n/a", object).tolist()}, "column 1 is not numeric: row 6"),
        ({"X": FRAME.assign(zone=pd.Categorical(y))}, "column 'zone'.*categorical"),
        ({"X": pa.table({"zone": pa.array(y).dictionary_encode()})}, "column 'zone'.*categorical"),
        ({"X": pa.table({"a": [1, None] * 15})}, "NaN.*row 1, column 'a'"),
        ({"X": pa.Table.from_pandas(FRAME.sort_values("age"))}, "pandas index"),
        ({"X": pl.DataFrame({"a": X[:, 0]}).lazy()}, "collect"),
        ({"X": pl.DataFrame({"a": X})}, "column 'a' holds Array"),
        ({"X": X + 1j}, "real numbers"),
        ({"X": X * 1e200}, "overflow"),
        ({"X": X[:, 0]}, "reshape"),
        ({"X": [[1, 2], [3]], "y": [0, 1]}, "differ in length"),
        ({"X": X[:0], "y": y[:0]}, "no rows"),
        ({"X": X[:, :0]}, "no columns"),
        ({"y": y[1:]}, "30 rows but y has length 29"),
        ({"y": changed(y, 8, np.nan, float)}, "missing label.*row 8"),
        ({"y": ["a", "b", None] * 10}, "missing label.*row 2"),
        ({"y": ["a", np.nan] * 15}, "missing label.*row 1"),
        ({"y": pd.Series(["a", "b", pd.NA] * 10, dtype="string")}, "missing label.*row 2"),
        ({"y": np.ones(30)}, "only one class"),
        ({"y": np.arange(30) % 3}, "3 classes"),
        ({"y": np.array(["a", 1] * 15, object)}, "mixes types"),
        ({"sample_weight": changed(np.ones(30), 7, -1)}, "negative at row 7"),
        ({"sample_weight": changed(np.ones(30), 7, np.nan)}, "nan at row 7"),
        ({"sample_weight": y > 0}, "class -1 has zero total weight"),
        ({"class_weight": {1: 0}}, "class 1 has zero total weight"),
        ({"class_weight": {2: 1}}, "class_weight names 2"),
        ({"class_weight": "equal"}, "'balanced'"),
        ({"fit_intercept": "no"}, "fit_intercept must be True or False"),
        *(({"C": C}, "C must be a positive") for C in (0, -1, np.nan, "1")),
    ],
)
@pytest.mark.parametrize("make", [dg.Logistic, dg.KernelSVM])
def test_bad_data(make, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make(**{"X": X, "y": y} | arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kernel": "rfb"}, "Did you mean 'rbf'"),
        ({"gamma": -1}, "gamma must be"),
        ({"gamma": "scaled"}, "Did you mean 'scale'"),
        ({"degree": 2.5}, "degree must be a whole number"),
        ({"kernel": "sigmoid", "gamma": 2}, "sigmoid kernel is indefinite"),
        ({"kernel": "poly", "coef0": -1}, "poly kernel is indefinite"),
        ({"kernel": "poly", "degree": 400, "gamma": 9}, "poly kernel overflows"),
        ({"kernel": lambda A, B: -A @ B.T}, "callable kernel is indefinite"),
        ({"kernel": lambda A, B: A[:, :1] + 0 * B[:, 0]}, "callable kernel is asymmetric"),
        ({"kernel": lambda A, B: 1.0}, "returned shape"),
        ({"kernel": "precomputed"}, "square"),
        ({"kernel": "precomputed", "X": changed(GRAM, (2, 5), 9)}, r"asymmetric: K\[2, 5\]"),
        ({"kernel": "precomputed", "X": GRAM - 1e-6 * np.eye(30)}, "indefinite"),
        ({"kernel": "sigmoid", "X": np.zeros((10_002, 1)), "y": [0, 1] * 5001}, "assume_psd=True"),
    ],
)
def test_bad_kernel(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        dg.KernelSVM(**{"X": X, "y": y} | arguments)


@pytest.mark.parametrize("solver", ["auto", "native"])
@pytest.mark.parametrize("gram", [GRAM - 1e-13 * np.eye(30), GRAM.astype(np.float32)])
def test_rounding_in_a_kernel_is_accepted(gram, solver):
    solution = dg.solve(dg.KernelSVM(gram, y, kernel="precomputed"), solver, tol=1e-5)
    assert solution.objective == pytest.approx(dg.solve(dg.SoftMarginSVM(X, y)).objective, rel=1e-5)


def test_the_report_states_an_assumed_kernel():
    assert "assume_psd" in str(
        dg.solve(dg.KernelSVM(GRAM, y, kernel="precomputed", assume_psd=True))
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"solver": "ospq"}, "Did you mean 'osqp'"),
        ({"form": "duel"}, "Did you mean 'dual'"),
        ({"tol": 0}, "tol must be"),
        ({"tol": 2}, "below 1"),
        ({"max_iter": -1}, "max_iter must be"),
        ({"time_limit": "1s"}, "time_limit must be"),
        ({"threads": 0}, "threads must be"),
        ({"warm_start": True}, "must be a Solution"),
        ({"memory": 5}, "Did you mean 'memory_mb'"),
        ({"solver": "gd", "learningrate": 1}, "Did you mean 'learning_rate'"),
        ({"solver": "gd", "learning_rate": 0}, "learning_rate must be"),
        *(
            ({"solver": s, "epsabs": 1}, "epsabs")
            for s in ("osqp", "clarabel", "scs", "piqp", "highs")
        ),
    ],
)
def test_bad_request(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        dg.solve(dg.SoftMarginSVM(X, y), **arguments)


@pytest.mark.parametrize("make", [dg.Logistic, dg.KernelSVM])
@pytest.mark.parametrize(
    ("new", "message"),
    [
        (X[:, :2], "2 columns, but the model was fitted on 3"),
        (FRAME[["income", "age", "debt"]], "reordered"),
        (FRAME.rename(columns={"age": "Age"}), r"missing \['age'\], unexpected \['Age'\]"),
        (changed(X, (4, 1), np.nan), "row 4, column 1"),
        (changed(X, (4, 1), np.inf), "row 4, column 1"),
    ],
)
def test_bad_rows_at_prediction(make, new, message):
    with pytest.raises(ValueError, match=message):
        dg.solve(make(FRAME, y)).predict(new)


@pytest.mark.parametrize(
    "table",
    [
        X.tolist(),
        FRAME,
        pl.DataFrame(FRAME.to_dict("list")),
        FRAME.astype("Float64"),
        pa.table(FRAME),
    ],
)
@pytest.mark.parametrize(
    "labels",
    [
        y > 0,
        (y + 3)[:, None] // 2,
        np.where(y > 0, "yes", "no").tolist(),
        pd.Categorical(y),
        pl.Series(y),
    ],
)
def test_tables_and_labels(table, labels):
    expected, solution = (
        dg.solve(dg.SoftMarginSVM(X, y), "native"),
        dg.solve(dg.SoftMarginSVM(table, labels), "native"),
    )
    np.testing.assert_allclose(solution.coef, expected.coef, atol=1e-9)
    right = solution.predict(table) == np.ravel(labels)
    np.testing.assert_array_equal(right, expected.predict(X) == y)


@pytest.mark.parametrize("kind", [np.longdouble, ">f8"])
def test_types_that_compiled_code_cannot_read(kind):
    X, y = blobs(40_000, 30)
    odd = X.astype(kind)
    for make in (dg.Logistic, dg.SoftMarginSVM):
        expected = dg.solve(make(X, y, C=0.01)).objective
        assert dg.solve(make(odd, y, C=0.01)).objective == pytest.approx(expected, rel=2e-6)
    expected, solution = (dg.solve(dg.KernelSVM(A[:1200], y[:1200])) for A in (X, odd))
    np.testing.assert_allclose(
        solution.decision_function(odd[:3000]), expected.decision_function(X[:3000]), atol=1e-2
    )


def test_class_weight_may_name_a_class_that_a_fold_lacks():
    problem = dg.Logistic(X, y, class_weight={-1: 2, 1: 3, 7: 20})
    np.testing.assert_array_equal(problem.data.weights, np.where(y > 0, 3, 2))


def test_a_problem_prints_its_mathematics():
    text = str(dg.SoftMarginSVM(X, y, C=3))
    assert "30 rows x 3 columns, C=3" in text and "ξ ≥ 0" in text
