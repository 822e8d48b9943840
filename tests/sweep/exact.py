"""Holds a rigorous certificate's `rounding` to 80-digit arithmetic.

The long run is python -m tests.sweep.exact START STOP.
"""

import decimal
from functools import partial

import numpy as np

import dualgap as dg
from tests.reference import decimals
from tests.sweep import cases, claims, runner

DIGITS = 80
draw = partial(cases.draw, tiny=True)


def error_of(exact, proof, w, b, alpha):
    """The error in the model's objective, plus any excess of the lower bound over α's value."""
    primal = exact.primal(decimals(w), decimals(b))
    dual = exact.lower_bound(exact.signed(decimals(alpha)), None)
    return abs(primal - decimals(proof.primal)) + max(0, decimals(proof.dual) - dual)


def _holds(exact, proof, w, b, alpha, point):
    """Asserts the bound, and returns whether there was one."""
    if not (proof.rigorous and np.isfinite([proof.primal, proof.rounding]).all()):
        return False
    if exact.hard:
        least = exact.least_margin(decimals(w), decimals(b))
        assert least >= 1, f"the {point} model's least margin is 1 - {1 - least:.1e}"
    error, bound = (
        error_of(exact, proof, w, b, alpha),
        decimals(proof.rounding) * decimals(proof.scale),
    )
    # The evaluator's own error shows only where the bound is exactly 0.
    assert error <= bound + decimals(1e-60), (
        f"the {point} point errs by {error:.2e}, past its bound of {bound:.2e}"
    )
    return True


def _perturbed(case, exact, w, b, alpha):
    """A nearby point. Its α is feasible to the last digit, so the certificate is of that α."""
    random = np.random.default_rng(case.X.size)
    size = 10 ** random.uniform(-15, -2)
    w, b, alpha = (x * (1 + size * random.normal(size=np.shape(x))) for x in (w, b, alpha))
    beta = exact.feasible(exact.signed(decimals(alpha)))
    alpha = exact.signed(beta).astype(float)
    return beta.astype(float) if case.kernel else w, b, alpha


def check(case):
    """Returns "rigorous" if a bound was checked, or else why none was."""
    try:
        problem, solution = claims.solved(case)
    except dg.InfeasibleError:
        return "infeasible"
    except ValueError as error:
        if claims.is_fair_refusal(case, error):
            return "refused"
        raise
    with decimal.localcontext(prec=DIGITS):
        exact, (w, b) = case.mathematics(decimals), claims.model_of(case, solution)
        checked = _holds(exact, solution.certificate, w, b, solution.alpha, "solved")
        if not exact.hard:  # a perturbed model would be infeasible
            w, b, alpha = _perturbed(case, exact, w, b, solution.alpha)
            proof = dg.certify(problem, None if case.kernel else w.T, b, alpha)
            checked |= _holds(exact, proof, w, b, alpha, "perturbed")
    return "rigorous" if checked else "not rigorous"


if __name__ == "__main__":
    raise SystemExit(runner.main(draw, check))
