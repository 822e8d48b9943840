"""Solves a case, and holds all that the answer claims to the evaluator.

A false claim is an AssertionError whose message says what is false.
"""

import warnings

import numpy as np

import dualgap as dg
from tests import reference
from tests.reference import long
from tests.sweep import rules

FLOAT64 = 2.0**-52
FEASIBLE = 2e-8  # of an entry's own terms; the manual promises 1e-8, of terms sized its own way
FLOOR = 1e-6  # where the optimum can be 0, the gap's scale may be this share of a null objective


def solved(case):
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        warnings.simplefilter("ignore", dg.SolveWarning)
        problem = case.problem()
        return problem, dg.solve(problem, threads=1, **case.solve)


def is_fair_refusal(case, error):
    if case.kernel.get("kernel") == "precomputed" and case.X.dtype == np.float32:
        return "semidefinite" in str(error)
    return case.storage == "dask" and case.penalty is not None and "Dask" in str(error)


def model_of(case, solution):
    """w, with a column for each class if there are many, and b."""
    w = solution.model.expansion(len(case.y)) if case.kernel else solution.coef.T
    return w, solution.intercept


def check(case):
    """Returns the status, "infeasible" or "refused"."""
    try:
        _, solution = solved(case)
    except dg.InfeasibleError as error:
        check_infeasible(case, error.witness)
        return "infeasible"
    except ValueError as error:
        if is_fair_refusal(case, error):
            return "refused"
        raise
    check_solution(case, solution)
    return str(solution.status)


def check_infeasible(case, witness):
    assert case.anchor is None, "infeasible, though a feasible model is known"
    if not case.infeasible:
        exact = case.mathematics()
        assert exact.hard, "infeasible, with neither constraints nor a hard margin"
        assert not witness[~exact.live].any(), "the witness uses a row of weight 0"
        beta = long(witness) * case.y
        if case.kernel and case.X.dtype == np.float32 and beta @ exact.X @ beta < 0:
            # On a rounded Gram matrix, the means' squared distance can be below 0 and not just 0.
            assert witness.min() >= 0 and not (case.intercept and abs(beta.sum()) > 1e-10)
            return
        reference.assert_overlap(witness, exact.X, case.y, case.intercept)


def check_solution(case, solution):
    exact, proof, status = case.mathematics(), solution.certificate, solution.status
    tol = case.solve.get("tol", 1e-6)
    w, b = map(long, model_of(case, solution))
    beta = exact.signed(long(solution.alpha))
    assert case.intercept or not b.any(), "an intercept was fitted"
    if status not in ("optimal", "separated"):
        _check_cause(case, exact, solution, tol, exact.error(w, b, beta, FLOAT64))
        if not (np.isfinite(proof.primal) and proof.rounding < 1e-3):
            return
        tol = max(tol, 10 * proof.rounding)  # the two bounds must hold all the same

    assert not case.infeasible, f"{status} with a finite objective, though no model is feasible"
    _check_feasible(case, exact, w, b)
    _check_predictions(case, exact, solution, w, b)
    primal = exact.primal(w, b)
    allowed = 1.001 * tol * _scale(case, exact, solution) + exact.error(w, b, beta)
    assert abs(primal - proof.primal) <= allowed, (
        f"{status} with objective {proof.primal:.10g}, but the model's is {primal:.10g}"
    )
    claimed = primal if status in ("optimal", "separated") else proof.dual
    if case.rules:
        _check_against_rival(case, exact, status, claimed - allowed)
    else:
        dual = exact.lower_bound(beta, exact.scores(w, b), max(claimed, proof.dual) - allowed)
        assert max(claimed, proof.dual) - dual <= allowed, (
            f"{status} with bounds {proof.dual:.10g} and {primal:.10g}, but α proves only {dual:.10g}"
        )
    if status == "separated":
        _check_witness(case, exact, solution.witness, w, b)
    if status != "optimal":
        return
    if case.kernel.get("kernel") == "precomputed":
        values = np.linalg.eigvalsh(case.X.astype(float))
        defect = -values[0] - len(values) * FLOAT64 * values[-1]
        assert defect * (beta @ beta) <= 4 * allowed, "optimal on an indefinite Gram matrix"
    if case.loss in ("logistic", "softmax") and exact.free.any() and not case.rules:
        assert not reference.is_separated(exact.separation_rows()), "optimal, but separated"
    precise = tol <= 1e-6 and "max_iter" not in case.solve  # or else the table may decline
    if case.kind == "unpenalised" and precise and not (case.rules or case.class_weight):
        _check_errors(case, exact, solution, w, b)


def _scale(case, exact, solution):
    """The gap's denominator: |primal|, unless the optimum can be 0."""
    proof = solution.certificate
    size = most = abs(proof.primal)
    if solution.witness is not None:
        most = max(size, 1, case.C if np.isfinite(case.C) else 1)
    elif case.loss in ("squares", "insensitive"):
        y = exact.y - exact.offset
        b = np.average(y, weights=exact.cost) if case.intercept else 0
        power = 2 if case.loss == "squares" else 1
        null = exact.cost @ (FLOOR * np.abs(y - b) ** power + (1e-9 * np.abs(y)) ** power)
        most = max(size, null)
    elif case.loss == "novelty":
        lengths = np.diag(exact.X) if case.kernel else (exact.X**2).sum(axis=1)
        most = max(size, FLOOR * (exact.nu * exact.cost.sum()) ** 2 * lengths.max())
    elif "hinge" in case.loss and exact.free.any():
        most = max(size, FLOOR * exact.cost.sum())
    scale = proof.scale
    assert size * (1 - 1e-12) <= scale <= most * (1 + 1e-12) or size == 0, (
        f"the gap is relative to {scale:.3g}, where the objective is {size:.3g}"
    )
    return scale


def _check_feasible(case, exact, w, b):
    if exact.hard:
        margins = exact.y * exact.scores(w, b) + exact.score_error(w, b)
        least = margins[exact.live].min()
        assert least >= 1 - FEASIBLE, f"a hard margin's least margin is 1 - {1 - least:.1e}"
    for rule in case.rules:
        violation = rule.violation(w, b, case.unit)
        assert violation <= FEASIBLE, f"{rule.kind} is broken by {violation:.1e} of its terms"


def _check_predictions(case, exact, solution, w, b):
    """The model that was judged is the one that predicts."""
    offset = {} if case.offset is None else {"offset": case.offset}
    apart = np.abs(solution.decision_function(case.X, **offset) - exact.scores(w, b))
    noise = exact.score_error(w, b, 1e-12)
    if case.kernel:  # a kernel's entries err by a share of the largest, not of their own size
        noise = noise + 1e-9 * np.abs(exact.X).max(axis=1) * np.abs(w).sum()
    assert (apart <= noise).all(), f"decision_function is {apart.max():.1e} from the model's scores"


def _check_against_rival(case, exact, status, least):
    found = rules.rival(exact, case.rules, case.anchor, case.unit) if len(case.y) < 2000 else None
    for model in filter(None, (found, case.anchor)):
        value = exact.primal(*map(long, model))
        assert value >= least, f"{status} above {least:.10g}, but a feasible model has {value:.10g}"


def _check_witness(case, exact, witness, w, b):
    assert case.loss in ("logistic", "softmax"), "separated, for a loss that attains its optimum"
    fixed = ~np.append(exact.free, case.intercept)
    moves = np.abs(witness.T) * np.append(np.abs(case.X).max(axis=0), 1)
    assert (moves[..., fixed] <= 1e-11 * moves.max()).all(), "the witness moves what is not free"
    reference.assert_separates(witness, case.X, case.y, case.weights)
    for rule in case.rules:
        far = (
            1e3
            * np.max(1 + np.abs(w) / case.unit)
            / np.abs(witness / np.append(case.unit, 1)).max()
        )
        violation = rule.violation(w + far * witness[:-1], b + far * witness[-1], case.unit)
        assert violation <= 1e-4, f"the witness leads out of {rule.kind}"


def _check_errors(case, exact, solution, w, b):
    meanings = ["sampling"]
    if case.weights is None or not (case.weights % 1).any():
        meanings = ["counts", "sampling"]
    for meaning in meanings:
        table = solution.summary(robust=meaning == "sampling", weights=meaning)
        assert not any("pinned" in note for note in table["note"]), "pinned, with no constraint"
        expected = reference.standard_errors(exact, w, b, sandwich=meaning == "sampling")
        if expected is not None:
            errors = np.roll(table["std_err"].to_numpy(), int(case.intercept))
            worst = np.abs(errors / expected - 1).max()
            assert worst <= 1e-3, f"standard errors for {meaning} are off by {worst:.1e}"
        elif exact.basis[2][1:].min() < 4 * FLOAT64:
            assert table["std_err"].isna().any(), "aliased columns have standard errors"


def _check_cause(case, exact, solution, tol, float64_error):
    """A status short of optimal must be needed, and its message must be true."""
    status, message, proof = solution.status, solution.message, solution.certificate
    assert not proof.proves(tol), f"{status}, though the certificate proves the tolerance"
    assert message, f"{status} with no message"
    assert "is no feasible" not in message, f"says infeasible, with no witness: {message}"
    assert status != "time_limit", "time_limit, though none was set"
    if status == "iteration_limit":
        assert "max_iter" in case.solve, "iteration_limit, though none was set"
        return
    if 'solver="native"' in message:
        assert case.solve["solver"] != "native", f"advises the route that was taken: {message}"
    X = case.X.astype(float)
    spread = X.std(axis=0)
    varying = spread > 1e-12 * np.abs(X).max(axis=0)
    standard = (np.abs(np.log10(spread[varying])) < 0.5).all()
    standard &= (np.abs(X.mean(axis=0)) < 3 * spread)[varying].all()
    if "tandardise" in message and " or " not in message.partition("tandardise")[2]:
        assert not standard, f"the columns are standard already: {message}"
    if not np.isfinite(proof.primal):
        return
    values = np.linalg.svd(X[:, varying], compute_uv=False) if varying.any() else np.ones(1)
    benign = standard and values[-1] > 1e-3 * values[0]
    benign &= float64_error < 1e-4 * tol * abs(proof.primal)
    if "float64" in message or "ill-conditioned" in message:
        stiff = case.kernel or (np.isfinite(case.C) and exact.cost.max() > 1e4)
        assert not benign or (stiff and "float64" not in message), (
            f"the problem is benign: {message}"
        )
