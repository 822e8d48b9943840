"""Bad scaling, degeneracy, and problems with no solution."""

import runpy
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import dualgap as dg
from tests import reference
from tests.samples import SHARED, blobs, needs_shared, separable

each_own = pytest.mark.parametrize("solver", ["auto", "native"])
each_linear = pytest.mark.parametrize(
    ("make", "loss"), [(dg.Logistic, "logistic"), (dg.SoftMarginSVM, "hinge")]
)


def assert_proved(solution, X, y, loss, C, K=None):
    primal, dual = reference.bounds(solution, X, y, loss, C, K=K)
    assert solution.status == "optimal"
    assert dual == pytest.approx(primal, rel=1e-6, abs=0)
    assert solution.objective == pytest.approx(primal, rel=1e-6, abs=0)


@each_own
@each_linear
@pytest.mark.parametrize(
    ("scale", "offset", "C"),
    [
        ([1e-6, 1, 1e4, 1e9], 0, 1),
        ([1, 1, 1, 3e7], [0, 0, 0, 1.7e9], 1),
        ([1, 1, 1, 1e10], [0, 0, 0, 1.7e12], 1),
        (1, 1e8, 1),
        (1, 0, 1e-6),
        (1, 0, 1e9),
        ([1e-3, 1, 1e2, 1e4], 0, 1e6),
        (1e-8, 0, 1),
    ],
)
@pytest.mark.parametrize("n", [120, 9000])
def test_scale(make, loss, scale, offset, C, n, solver):
    X, y = blobs(n)
    X = X * scale + offset
    assert_proved(dg.solve(make(X, y, C=C), solver), X, y, loss, C)


@each_own
@each_linear
@pytest.mark.parametrize("C", [1, 1e9])
def test_tiny_objective(make, loss, C, solver):
    X, y = separable()
    solution = dg.solve(make(1e6 * X, y, C=C), solver)
    assert solution.objective < 1e-7
    assert_proved(solution, 1e6 * X, y, loss, C)


@each_own
def test_near_collinear_columns_keep_their_difference(solver):
    X, y = blobs(300, 2)
    close = np.column_stack([X[:, 0], X[:, 0] + 1e-8 * X[:, 1]])
    expected = dg.solve(dg.Logistic(X, y)).objective
    assert dg.solve(dg.Logistic(close, y), solver).objective == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("route", [("native", None), ("clarabel", "primal"), ("scs", "dual")])
def test_dependent_columns_give_the_least_norm_model(route):
    X, y = blobs(200, 1)
    w = dg.solve(dg.Logistic(X, y)).coef[0]
    solution = dg.solve(dg.Logistic(np.column_stack([X, 10 * X + 3, np.full(200, 7)]), y), *route)
    np.testing.assert_allclose(solution.coef, [w / 2, w / 20, 0], atol=1e-7)


@each_own
@pytest.mark.parametrize("make", [dg.SoftMarginSVM, dg.KernelSVM])
def test_every_row_contradicted(make, solver):
    X = np.repeat(blobs(20)[0], 2, axis=0)
    solution = dg.solve(make(X, [0, 1] * 20, C=3), solver)
    assert solution.objective == pytest.approx(3 * 40)


@each_own
def test_constant_data_leaves_the_base_rate(solver):
    X, y = np.full((40, 2), 5.0), np.arange(40) < 10
    assert dg.solve(dg.Logistic(X, y), solver).intercept == pytest.approx(np.log(1 / 3))
    assert dg.solve(dg.SoftMarginSVM(X, y), solver).objective == pytest.approx(20)
    assert dg.solve(dg.KernelSVM(X, y), solver).objective == pytest.approx(20)


@each_own
@pytest.mark.parametrize(
    ("d", "C", "kernel"),
    [
        (3, 1e6, {"kernel": "rbf", "gamma": 1e-7}),
        (3, 1, {"kernel": "rbf", "gamma": 1e9}),
        (2, 1e5, {"kernel": "rbf", "gamma": 0.5}),
        (1, 1e3, {"kernel": "poly", "gamma": 2.0, "degree": 4}),
        (2, 1e4, {"kernel": "poly", "gamma": 1.0, "degree": 2, "coef0": 1.0}),
    ],
)
def test_singular_and_flat_kernels(d, C, kernel, solver):
    X, y = blobs(150, d)
    solution = dg.solve(dg.KernelSVM(X, y, C=C, **kernel), solver)
    assert_proved(solution, X, y, "hinge", C, reference.gram(X, **kernel))


@each_own
def test_beyond_float64_says_so(solver):
    X, y = blobs()
    with pytest.warns(dg.SolveWarning, match="float64 cannot certify"):
        solution = dg.solve(dg.Logistic(1e30 * X, y, C=1), solver)
    assert solution.status == "inaccurate"
    assert solution.objective == pytest.approx(dg.solve(dg.Logistic(X, y)).objective)


@each_own
@pytest.mark.parametrize("n", [90, 200_000])
def test_quasi_separation_names_its_column(n, solver):
    X, y = blobs(n, 3)
    flag = (np.arange(n) < 20) & (y > 0)
    frame = pd.DataFrame(X, columns=list("abc")).assign(rare=flag)
    with pytest.warns(dg.SolveWarning, match="by column 'rare', so") as caught:
        solution = dg.solve(dg.Logistic(frame, y), solver)
    assert len(caught) == 1 and solution.status == "separated"
    reference.assert_separates(solution.witness, frame.astype(float), y)
    limit = dg.solve(dg.Logistic(X[~flag], y[~flag]))
    np.testing.assert_allclose(solution.coef[:3], limit.coef, atol=1e-7)
    assert (solution.predict(frame[flag]) == 1).all()


@each_own
@pytest.mark.parametrize(("n", "d"), [(90, 3), (200_000, 5), (30, 400)])
def test_complete_separation(n, d, solver):
    X, y = separable(n, d, margin=1e-4)
    with pytest.warns(dg.SolveWarning, match="separated"):
        solution = dg.solve(dg.Logistic(X, y), solver)
    assert solution.objective < 1e-6 and (solution.predict(X) == y).all()
    reference.assert_separates(solution.witness, X, y)


@each_own
@pytest.mark.parametrize("hair", [1e-3, 1e-6, 1e-9])
def test_a_hair_decides_between_overlap_and_margin(hair, solver):
    x = np.concatenate([-np.linspace(0.5, 2, 20), np.linspace(0.5, 2, 20), [hair, -hair]])[:, None]
    y = np.array([-1] * 20 + [1] * 20 + [-1, 1])
    assert dg.solve(dg.Logistic(x, y), solver).objective == pytest.approx(2 * np.log(2), rel=0.02)
    with pytest.raises(dg.InfeasibleError) as raised:
        dg.solve(dg.HardMarginSVM(x, y), solver)
    reference.assert_overlap(raised.value.witness, x, y)
    y[-2:] *= -1
    assert dg.solve(dg.HardMarginSVM(x, y), solver).margin == pytest.approx(hair, rel=1e-6)


@pytest.mark.parametrize("solver", ["native", "osqp", "piqp", "highs"])
@pytest.mark.parametrize("n", [60, 200_000])
def test_one_wrong_label_makes_a_hard_margin_infeasible(n, solver):
    X, y = separable(n, 3)
    y[np.argmin(np.abs(X - 1).sum(axis=1))] = -1
    with pytest.raises(dg.InfeasibleError, match="finite C") as raised:
        dg.solve(dg.HardMarginSVM(X, y), solver)
    reference.assert_overlap(raised.value.witness, X, y)


@each_own
@pytest.mark.parametrize("n", [100, 20_000])
def test_kernel_hard_margin_is_infeasible(n, solver):
    X, y = blobs(n, 2)
    with pytest.raises(dg.InfeasibleError) as raised:
        dg.solve(dg.KernelSVM(X, y, C=np.inf, kernel="poly", degree=2, coef0=1), solver)
    reference.assert_overlap(raised.value.witness, np.column_stack([X, X**2, X.prod(axis=1)]), y)
    X[7] = X[3]
    with pytest.raises(dg.InfeasibleError, match="rows 3, 7"):
        dg.solve(dg.KernelSVM(X, y, C=np.inf), solver)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia", "untidy"])
def test_every_sparse_format(layout):
    X, y = blobs(40)
    X *= np.abs(X) > 0.7
    if layout == "untidy":  # 64-bit, unsorted, and each entry stored as two halves
        columns = np.tile([3, 2, 1, 0], 80)
        starts = np.arange(0, 321, 8)
        matrix = sp.csr_array((np.tile(X[:, ::-1], 2).ravel() / 2, columns, starts), X.shape)
    else:
        matrix = sp.coo_matrix(X).asformat(layout)
    for make in (dg.SoftMarginSVM, dg.KernelSVM):
        expected = dg.solve(make(X, y), tol=1e-10).decision_function(X)
        found = dg.solve(make(matrix, y), tol=1e-10).decision_function(matrix)
        np.testing.assert_allclose(found, expected, atol=1e-4)
    assert layout != "untidy" or list(matrix.indices[:8]) == [3, 2, 1, 0] * 2


def _shared_cases():
    path = SHARED / "cases" / "troublesome.py"
    found = runpy.run_path(str(path)) if path.exists() else {"CASES": [], "BEYOND_FLOAT64": ()}
    return [
        pytest.param(case, case["name"] in found["BEYOND_FLOAT64"], id=case["name"])
        for case in found["CASES"]
    ]


@needs_shared
@pytest.mark.parametrize("solver", ["auto", "native", "clarabel"])
@pytest.mark.parametrize(("case", "beyond_float64"), _shared_cases())
def test_reported_troubles(case, beyond_float64, solver):
    kinds = {"logistic": dg.Logistic, "soft": dg.SoftMarginSVM, "hard": dg.HardMarginSVM}
    options = {name: value for name, value in case["params"].items() if value is not None}
    try:
        with warnings.catch_warnings(action="ignore", category=dg.SolveWarning):
            solution = dg.solve(
                kinds.get(case["kind"], dg.KernelSVM)(*case["make"](), **options), solver
            )
        status = solution.status
    except ValueError as error:
        status = "infeasible" if isinstance(error, dg.InfeasibleError) else "error"
    excused = status == "inaccurate" and (beyond_float64 or solver == "clarabel")
    assert excused or status == case["expect"]["status"]
    if status == "optimal":
        assert solution.objective == pytest.approx(case["expect"]["objective"], rel=1e-6)
