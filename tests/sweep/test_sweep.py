"""The short sweep, and proof that its checks can fail."""

from collections import defaultdict
from dataclasses import replace

import dask
import numpy as np
import pytest

import dualgap as dg
from tests import reference
from tests.samples import blobs
from tests.sweep import cases, claims, rules

SEEDS = range(1200)
# The least share of solved problems that each route certifies. SCS and OSQP are first-order
# methods, and HiGHS's QP solver is fragile, so badly scaled problems defeat them.
LEAST_CERTIFIED = {
    "native": 0.97, "auto": 0.97, "clarabel": 0.8, "piqp": 0.7, "scs": 0.6, "osqp": 0.6, "highs": 0.6,
}  # fmt: skip


@pytest.fixture(scope="module")
def by_route():
    found = defaultdict(dict)
    for seed in SEEDS:
        case = cases.draw(seed)
        found[case.solve["solver"]][seed] = case
    return found


@pytest.mark.parametrize("route", LEAST_CERTIFIED)
def test_no_claim_is_false_and_most_problems_are_certified(route, by_route):
    faults, outcomes = [], []
    for seed, case in by_route[route].items():
        try:
            with dask.config.set(scheduler="synchronous"):
                outcome = claims.check(case)
        except Exception as error:
            faults.append(f"{seed} {error!r} [{case}]")
        else:
            if outcome not in ("infeasible", "refused", "iteration_limit"):
                outcomes.append(outcome)
    assert not faults, "\n".join(faults)
    certified = outcomes.count("optimal") + outcomes.count("separated")
    assert certified >= LEAST_CERTIFIED[route] * len(outcomes)
    assert outcomes.count("optimal") >= len(by_route[route]) / 2


def test_the_short_sweep_draws_every_option(by_route):
    drawn = [case for route in by_route.values() for case in route.values()]
    assert set(by_route) == set(LEAST_CERTIFIED)
    assert {case.kind for case in drawn} == set(cases.KINDS)
    assert {rule.kind for case in drawn for rule in case.rules} >= set(rules.KINDS)
    assert {case.penalty[0] for case in drawn if case.penalty} == set(cases.PENALTIES)
    assert {case.kind for case in drawn if case.offset is not None} == set(cases.TAKE_OFFSET)
    assert {case.storage for case in drawn} == {"dense", "fortran", "sparse", "dask"}
    assert len({case.kernel["kernel"] for case in drawn if case.kernel}) == 4


def _honest(kind, **options):
    case = cases.Case(kind, *blobs(), solve={"solver": "native"}, **options)
    solution = claims.solved(case)[1]
    claims.check_solution(case, solution)
    return case, solution


@pytest.mark.parametrize("kind", ["logistic", "soft", "squared hinge", "unsquared"])
def test_an_answer_to_another_problem_is_caught(kind):
    case, solution = _honest(kind, C=1.0)
    with pytest.raises(AssertionError, match="but the model's is"):
        claims.check_solution(replace(case, C=1.0001), solution)
    with pytest.raises(AssertionError, match="α proves only"):
        claims.check_solution(case, replace(solution, alpha=0.98 * solution.alpha))


def test_a_broken_or_needless_constraint_is_caught():
    cap = rules.Rule("bounds", lambda xp, w, b: xp.abs(w), np.full(4, 0.2))
    case, solution = _honest(
        "logistic", C=1.0, rules=[cap], unit=np.ones(4), anchor=(np.zeros(4), 0)
    )
    for factor, complaint in (0.9999, "is broken"), (1.01, "a feasible model has"):
        with pytest.raises(AssertionError, match=complaint):
            claims.check_solution(
                replace(case, rules=[cap._replace(right=factor * cap.right)]), solution
            )


def test_a_false_cause_is_caught():
    case, solution = _honest("logistic", C=1.0)
    unproved = replace(solution.certificate, gap=0.1)
    excuse = replace(
        solution, status=dg.Status.INACCURATE, certificate=unproved, message="float64 ran out"
    )
    with pytest.raises(AssertionError, match="benign"):
        claims.check_solution(case, excuse)


def test_the_lp_finds_a_dummy_seen_in_one_class():
    x, y = np.array([[0.0], [0], [0], [1], [1], [1]]), np.array([0, 1, 2, 0, 1, 2])
    assert not reference.is_separated(reference.signed_rows(x, y, many=True))
    assert reference.is_separated(reference.signed_rows(x[:5], y[:5], many=True))


@pytest.mark.parametrize("seed", [20588, 105400, 125333, 131196, 214499, 236579])
def test_a_seed_that_found_a_fault(seed):
    assert claims.check(cases.draw(seed)) in ("optimal", "separated", "inaccurate")
