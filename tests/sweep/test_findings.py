"""Problems that the long sweep once got wrong or left uncertified, each held to the evaluator."""

import pytest

from tests.sweep import cases, claims

FINDINGS = {
    "constraints on a column of zeros": (1235, "optimal"),
    "many classes, and a row whose own class has no probability": (338, "separated"),
    "a sparse penalty with constraints and a large C": (3104, "optimal"),
    "Clarabel's first answer breaks a constraint": (2247, "optimal"),
    "SCS with no native method to polish it": (3137, "optimal"),
    "a half-space on tiny columns": (5290, "optimal"),
    "w = 0 under a constraint on the intercept": (7503, "optimal"),
    "free columns put every margin at exactly 1": (7624, "optimal"),
    "a lasso SVM whose Hessian goes stale": (4449, "optimal"),
    "an outlier that sets the least damping": (5130, "optimal"),
    "a penalty that underflows": (15545, "optimal"),
    "half-spaces that a distant point all but meets": (13419, "infeasible"),
}


@pytest.mark.parametrize(("seed", "status"), FINDINGS.values(), ids=list(FINDINGS))
def test_it_is_certified(seed, status):
    assert claims.check(cases.draw(seed)) == status


def test_a_noisy_bracket_for_the_unsquared_norm_does_not_raise():
    assert claims.check(cases.draw(10611)) in ("optimal", "inaccurate")
