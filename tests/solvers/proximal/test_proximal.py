import numpy as np
import pytest
import scipy.sparse as sp

import dualgap as dg
from tests.problems.penalties.textbook import (
    LOSSES,
    PENALTIES,
    SMOOTH,
    assert_matches,
    by_hand,
    make,
    penalty_of,
    sample,
)

each_penalty = pytest.mark.parametrize("name", PENALTIES)


def alone(problem, **options):
    """With no other method to fall back on, and a limit on the steps."""
    if problem.piecewise_linear:
        return dg.solve(problem, "proximal-multipliers", max_iter=200, **options)
    return dg.solve(problem, "proximal-newton", max_iter=40, **options)


@each_penalty
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("weighted", [False, True])
def test_it_reaches_the_textbook_optimum(loss, name, weighted):
    X, y = sample(loss, n=45, d=80)
    penalty, formula = penalty_of(name, 80, weighted)
    weights = np.arange(45) % 16 / 8 if weighted else np.ones(45)
    extra = {"offset": np.sin(np.arange(45))} if weighted and loss != "multinomial" else {}
    given = sp.csr_array(X) if weighted else X
    problem = make(loss, given, y, 0.7, penalty=penalty, sample_weight=weights, **extra)
    assert_matches(alone(problem), *by_hand(loss, X, y, 0.7, formula, weights, **extra))


@each_penalty
@pytest.mark.parametrize("loss", ["logistic", "multinomial"])
@pytest.mark.parametrize("sparse", [False, True])
def test_with_no_memory_for_a_gram_matrix_and_no_intercept(loss, name, sparse):
    X, y = sample(loss, n=50, d=12)
    penalty, formula = penalty_of(name, 12)
    problem = make(loss, sp.csr_array(X) if sparse else X, y, penalty=penalty, fit_intercept=False)
    expected = by_hand(loss, X, y, problem.C, formula, intercept=False)
    assert_matches(alone(problem, memory_mb=1e-6), *expected)


@pytest.mark.parametrize("loss", ["logistic", "hinge", "squares"])
@pytest.mark.parametrize(("name", "weighted"), [("l1", False), ("net", True)])
def test_bounds(loss, name, weighted):
    X, y = sample(loss, n=45, d=80)
    penalty, formula = penalty_of(name, 80, weighted)
    low, high = np.append(np.zeros(79), 0.1), np.full(80, 0.4)
    problem = make(loss, X, y, 0.7, penalty=penalty, bounds=(low, high))
    expected = by_hand(loss, X, y, 0.7, formula, rules=lambda w, b: [w >= low, w <= high])
    assert_matches(alone(problem), *expected)


@each_penalty
@pytest.mark.parametrize("loss", SMOOTH)
def test_a_path_equals_separate_fits_in_few_steps(loss, name):
    problem = make(loss, *sample(loss, n=45, d=80), penalty=penalty_of(name, 80)[0])
    Cs = np.geomspace(0.005, 1, 30)
    path = dg.path(problem, Cs)
    assert {solution.route for solution in path} == {("proximal-newton",)}
    assert sum(solution.iterations for solution in path) <= 4 * len(Cs)
    assert not path[0].coef.any()
    for position in (15, 29):
        separate = alone(problem.with_C(Cs[position]))
        assert path[position].objective == pytest.approx(separate.objective, rel=1e-6)


# From R's glmnet 4.1-6, with lambda = 1/(60 C), standardize = FALSE and thresh = 1e-20.
@pytest.mark.parametrize(
    ("loss", "penalty", "expected"),
    [
        ("logistic", dg.L1(), [1.079612, -1.276887, 0.449931, 0, -0.006771]),
        ("logistic", dg.ElasticNet(0.7), [1.055005, -1.238758, 0.521663, 0, -0.051968]),
        (
            "multinomial",
            dg.L1(),
            [[-1.192038, 0.411941, -0.310078, 0, 0], [0] * 5, [0, -1.015297, 0.674564, 0, 0]],
        ),
        (
            "multinomial",
            dg.GroupLasso(range(5)),
            [
                [-0.942636, 0.844400, -0.636738, 0, 0],
                [0.346637, 0.186886, -0.068835, 0, 0],
                [0.596000, -1.031286, 0.705573, 0, 0],
            ],
        ),
    ],
)
def test_coefficients_are_glmnets(loss, penalty, expected):
    coef = alone(make(loss, *sample(loss, d=5), C=0.3, penalty=penalty), tol=1e-12).coef
    assert coef == pytest.approx(np.array(expected), abs=1e-6)
    assert np.array_equal(coef == 0, np.array(expected) == 0)


@pytest.mark.parametrize("ratio", [1.0, 0.4])
def test_coefficients_are_scikit_learns(ratio):
    from sklearn.linear_model import ElasticNet, LogisticRegression

    X, y = sample("squares")
    theirs = ElasticNet(1 / (60 * 0.06), l1_ratio=ratio, tol=1e-14).fit(X, y)
    ours = alone(dg.LeastSquares(X, y, 0.06, penalty=dg.ElasticNet(ratio)), tol=1e-12)
    assert ours.coef == pytest.approx(theirs.coef_, abs=1e-7)
    theirs = LogisticRegression(C=0.3, l1_ratio=ratio, solver="saga", tol=1e-12, max_iter=10**5)
    ours = alone(dg.Logistic(X, y > 0, 0.3, penalty=dg.ElasticNet(ratio)), tol=1e-12)
    assert ours.coef == pytest.approx(theirs.fit(X, y > 0).coef_[0], abs=1e-6)
