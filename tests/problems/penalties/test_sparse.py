import json
import math

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import dualgap as dg
from tests.problems.penalties.textbook import (
    LOSSES,
    PENALTIES,
    assert_matches,
    by_hand,
    make,
    penalty_of,
    sample,
)

each_penalty = pytest.mark.parametrize("name", PENALTIES)


@each_penalty
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("weighted", [False, True])
def test_both_programs_reach_the_textbook_optimum_with_exact_zeros(loss, name, weighted):
    X, y = sample(loss)
    penalty, formula = penalty_of(name, 9, weighted)
    weights = np.arange(60) % 3 if weighted else np.ones(60)
    offset = np.sin(np.arange(60)) if weighted and loss != "multinomial" else None
    given = sp.csr_array(X) if weighted else X
    extra = {} if offset is None else {"offset": offset}
    problem = make(loss, given, y, penalty=penalty, sample_weight=weights, **extra)
    optimum, w = by_hand(loss, X, y, problem.C, formula, weights, **extra)
    for form in ("primal", "dual"):
        assert_matches(dg.solve(problem, "clarabel", form, polish=False), optimum, w)


@each_penalty
@pytest.mark.parametrize("loss", ["logistic", "hinge", "squares"])
@pytest.mark.parametrize("weighted", [False, True])
def test_constraints_keep_zeros_exact(loss, name, weighted):
    def rules(w, b):
        return [cp.sum(w) == 1, w[8] >= 0.05, w[0] <= 0.2, cp.norm(w) <= 1.2]

    X, y = sample(loss)
    penalty, formula = penalty_of(name, 9, weighted)
    problem = make(loss, X, y, penalty=penalty, constraints=rules)
    optimum, w = by_hand(loss, X, y, problem.C, formula, rules=rules)
    assert_matches(dg.solve(problem, polish=False), optimum, w)


@pytest.mark.parametrize("weighted", [False, True])
def test_bounds_have_no_limit_on_columns(weighted):
    X, y = sample("squares", n=12, d=2100)
    penalty, formula = penalty_of("l1", 2100, weighted)
    problem = make("squares", X, y, 0.5, penalty=penalty, bounds=(0, 0.3))
    optimum, w = by_hand("squares", X, y, 0.5, formula, rules=lambda w, b: [w >= 0, w <= 0.3])
    assert_matches(dg.solve(problem), optimum, w)


@each_penalty
@pytest.mark.parametrize("loss", ["logistic", "multinomial"])
def test_the_proximal_baseline_is_certified(loss, name):
    problem = make(loss, *sample(loss), penalty=penalty_of(name, 9)[0])
    assert dg.solve(problem, "accelerated", tol=1e-4).status == "optimal"


@each_penalty
@pytest.mark.parametrize("shape", [(9,), (9, 3)])
def test_prox_and_conjugate_meet_fenchel_young_with_equality(name, shape):
    penalty = penalty_of(name, 9, weighted=True)[0].for_columns(9, None)
    x = np.random.default_rng(0).normal(size=shape)
    w = penalty.prox(x, 1.0)
    v = (x - w) * (1 - 1e-12)
    assert penalty.value(w) + penalty.conjugate(v) == pytest.approx(np.vdot(v, w))
    if name != "net":
        assert penalty.dual_norm(v) == pytest.approx(1)
        assert penalty.largest_conjugate(v, np.full(shape, 1e-9)) == math.inf
        scale = penalty.dual_scale(3 * v, np.full(shape, 1e-9))
        assert scale == pytest.approx(1 / 3)
        assert penalty.largest_conjugate(scale * 3 * v, np.full(shape, scale * 1e-9)) == 0


@each_penalty
def test_the_dual_norm_gives_the_largest_C_with_an_empty_model(name):
    X, y = sample("squares")
    penalty = penalty_of(name, 9)[0]
    C = 1 / penalty.dual_norm(X.T @ (y - y.mean()))
    assert not dg.solve(dg.LeastSquares(X, y, 0.99 * C, penalty=penalty)).coef.any()
    assert dg.solve(dg.LeastSquares(X, y, 1.01 * C, penalty=penalty)).coef.any()


@pytest.mark.parametrize(("ratio", "same"), [(0, dg.L2), (1, dg.L1)])
def test_the_ends_of_the_elastic_net(ratio, same):
    X, y = sample("logistic")
    ours, theirs = (dg.Logistic(X, y, penalty=p) for p in (dg.ElasticNet(ratio), same()))
    assert dg.solve(ours).objective == pytest.approx(dg.solve(theirs).objective, rel=1e-6)


def test_names_are_resolved_and_arguments_make_the_penalty_again():
    X, y = sample("logistic", d=3)
    X, w = pd.DataFrame(X, columns=list("abc")), np.array([3.0, -2, 4])
    for penalty, value in [
        (dg.L1({"b": 0}), 7),
        (dg.ElasticNet(0.5, {"a": 0, "c": 0}), 2),
        (dg.GroupLasso({"c": "z", "b": "y", "a": "z"}, {"y": 3}), 5 * 2**0.5 + 6),
        (dg.GroupLasso(np.array([7, 2, 7]), [0, 1]), 5),
    ]:
        fitted = dg.Logistic(X, y, penalty=penalty).penalty
        again = type(fitted)(**json.loads(json.dumps(fitted.arguments()))).for_columns(3, None)
        assert fitted.value(w) == again.value(w) == pytest.approx(value)


@pytest.mark.parametrize(
    ("penalty", "message"),
    [
        (lambda: dg.ElasticNet(1.5), "between 0 and 1"),
        (lambda: dg.L1([1, -1, 1]), "negative"),
        (lambda: dg.GroupLasso([0, 1]), "2 labels, but X has 3"),
        (lambda: dg.GroupLasso([[0, 1], [2]]), "one label for each column"),
        (lambda: dg.GroupLasso([0, np.nan, 1]), "none missing"),
        (lambda: dg.GroupLasso([0, 0, 1], [1, -1]), "negative for group 1"),
        (lambda: dg.GroupLasso([0, 0, 1], {5: 1}), r"name \[5\]"),
        (lambda: dg.GroupLasso({0: 0, 1: 0}), r"no label for the columns \[2\]"),
    ],
)
def test_bad_arguments_are_named(penalty, message):
    with pytest.raises(ValueError, match=message):
        dg.Logistic(*sample("logistic", d=3), penalty=penalty())
