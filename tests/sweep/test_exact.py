"""`Certificate.rounding` against exact arithmetic."""

import decimal

import numpy as np
import pytest

import dualgap as dg
from tests.reference import decimals
from tests.sweep import cases, exact


def test_a_rigorous_bound_holds_on_hard_problems():
    outcomes = []
    for seed in range(250):
        case = exact.draw(seed)
        try:
            outcomes.append(exact.check(case))
        except Exception as error:
            error.add_note(f"seed {seed}: {case}")
            raise
    assert outcomes.count("rigorous") >= 0.85 * len(outcomes)


@pytest.mark.parametrize("kind", ["logistic", "soft"])
@pytest.mark.parametrize("hazard", ["repeated rows", "huge intercept"])
def test_rounding_covers_a_fixed_point_whose_scores_cancel(kind, hazard):
    """The terms of each score are near 1e13, so float64 gets only three decimals of it."""
    random = np.random.default_rng(0)
    signal, y = random.normal(size=4), np.array([1, -1, 1, -1])
    if hazard == "repeated rows":
        common = 1e13 * random.normal(size=4)
        X, y = np.tile(np.column_stack([common, common + signal]), (200, 1)), np.tile(y, 200)
        w, b = np.array([-0.7, 0.7]), 0.0
    else:
        X, w, b = 1e13 + signal[:, None], np.array([0.7]), -0.7e13
    case, alpha = cases.Case(kind, X, y, C=1.0), np.zeros(len(y))
    proof = dg.certify(case.problem(), w, b, alpha)
    with decimal.localcontext(prec=exact.DIGITS):
        error = exact.error_of(case.mathematics(decimals), proof, w, b, alpha)
    assert 0 < error <= proof.rounding * proof.primal
