"""Judging a proposal: the repair, which may be clever, and then the check, which is trusted."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dualgap.problems.certificate.check import Certificate, check
from dualgap.problems.certificate.kernel_products import kernel_products
from dualgap.problems.certificate.products import Products, linear_products
from dualgap.problems.certificate.shared_pass import shared_products
from dualgap.problems.data.dataset import Dataset
from dualgap.problems.points import DualPoint, Point, Prices
from dualgap.problems.problem import Problem
from dualgap.problems.repair import dual as dual_repair
from dualgap.problems.repair import model as model_repair
from dualgap.problems.spaces.kernel import KernelSpace
from dualgap.problems.spaces.linear import LinearSpace
from dualgap.problems.support import buffers
from dualgap.problems.support.arrays import Array, Intercept

_SIGNIFICANT = 0.05  # of tol: less rounding than this is not worth an accurate pass
_CLEARLY_NEGATIVE = 1e-3  # a gap below minus this is no accident, even where rounding is estimated


class Verdict(NamedTuple):
    """A complete primal and dual point, and its certificate."""

    coef: Array  # w, or for a kernel the coefficients of its expansion
    intercept: Intercept
    beta: Array
    scores: Array  # Xw on the shifted rows, or K·coef
    shift: Intercept  # the intercept that goes with `scores`
    coef_norm: float
    interval: tuple[float, float] | None  # every best intercept for this w, where it was sought
    witness: Array | None
    prices: Prices | None
    obstacle: str
    hessian: Array | None
    certificate: Certificate

    def point(self, problem: Problem) -> Point:
        coef = self.coef if problem.space.explicit else None
        return Point(coef, self.intercept, self.beta, self.prices)

    def fitted(self, data: Dataset) -> Array:
        """f on every row."""
        f: Array = self.scores + self.shift
        return f if data.offset is None else f + data.offset


def judge(problem: Problem, point: Point, tol: float, *, adjust: bool = True) -> Verdict:
    """Certify a point, accurately enough to tell whether it is within `tol`.

    With `adjust`, the model may be rescaled if that lowers its objective.
    """
    return _verdict(problem, point, dual_repair.feasible(problem, point), tol, adjust)


def judge_together(problems: list[Problem], points: list[Point], tol: float) -> list[Verdict]:
    """`judge` for linear problems on the same data, such as a path's, with one pass over X."""
    pairs, data = list(zip(problems, points, strict=True)), problems[0].data
    assert all(problem.data is data and problem.space.explicit for problem in problems)
    duals = [dual_repair.feasible(*pair) for pair in pairs]
    coefs = [
        model_repair.coefficients(*pair, dual) for pair, dual in zip(pairs, duals, strict=True)
    ]
    passes = shared_products(data.rows, coefs, [dual.beta for dual in duals])
    verdicts = []
    for (problem, point), coef, dual, made in zip(pairs, coefs, duals, passes, strict=True):
        assert isinstance(problem.space, LinearSpace)
        products = linear_products(problem.space, coef, dual.beta, False, made)
        verdicts.append(_verdict(problem, point, dual, tol, True, products))
    return verdicts


def _verdict(
    problem: Problem, point: Point, dual: DualPoint, tol: float, adjust: bool,
    products: Products | None = None,
) -> Verdict:  # fmt: skip
    verdict, doubt = _evaluate(problem, point, dual, tol, adjust, accurate=False, products=products)
    proof = verdict.certificate
    if doubt > _SIGNIFICANT * tol and not proof.gap > tol + doubt:
        dual = dual_repair.sharpened(problem, dual)
        verdict, _ = _evaluate(problem, point, dual, tol, adjust, accurate=True)
    _refuse_negative_gap(problem, verdict.certificate)
    return verdict


def _evaluate(
    problem: Problem, point: Point, dual: DualPoint, tol: float, adjust: bool, accurate: bool,
    products: Products | None = None,
) -> tuple[Verdict, float]:  # fmt: skip
    """The verdict and, unless it proves `tol`, about how much of its bound is due to rounding."""
    if products is None:
        coef = model_repair.coefficients(problem, point, dual)
        products = _products(problem, coef, dual, accurate)
    model = model_repair.completed(problem, products, point.intercept, adjust)
    if model.scale != 1:
        products = products.with_model_scaled(model.scale)
    unscaled = products, dual
    products, dual = dual_repair.scaled(problem, products, dual, model.scale)
    proof = check(problem, products, model.intercept, dual)

    if model.violation > proof.primal_residual:
        proof = replace(proof, primal_residual=model.violation)
    if (change := _relative_change(point.beta, products.beta)) > proof.dual_residual:
        proof = replace(proof, dual_residual=change)
    shift = model.intercept
    if problem.space.explicit and problem.data.columns.is_shifted:
        shift = shift + problem.data.columns.origin @ products.coef
    verdict = Verdict(
        products.coef, model.intercept, products.beta, products.scores, shift,
        math.sqrt(np.vdot(products.w, products.w)), model.interval, dual.witness, dual.prices,
        dual.obstacle, dual.hessian, proof,
    )  # fmt: skip
    if proof.proves(tol):
        return verdict, 0.0
    if proof.primal == math.inf:  # only rounding in a margin that is all but met could mend that
        return verdict, math.inf if 0 < model.violation < 1 and proof.rounding > 1e-3 else 0.0
    return verdict, proof.rounding + model.doubt + dual_repair.doubt_of_scaling(problem, *unscaled)


def _products(problem: Problem, coef: Array, dual: DualPoint, accurate: bool) -> Products:
    space = problem.space
    if isinstance(space, KernelSpace):
        return kernel_products(space, coef, dual.beta, accurate)
    assert isinstance(space, LinearSpace)
    return linear_products(space, coef, dual.beta, accurate)


def _relative_change(proposed: Array | None, feasible: Array) -> float:
    if proposed is None:
        return 0.0
    change = np.subtract(proposed, feasible, out=buffers.empty(feasible.shape))
    size = float(np.vdot(proposed, proposed))
    return math.sqrt(float(np.vdot(change, change)) / size) if size > 0 else 0.0


def _refuse_negative_gap(problem: Problem, proof: Certificate) -> None:
    """Weak duality is a theorem, so a lower bound above an objective proves a mistake."""
    allowed = (
        1e-9 + 2 * proof.rounding if proof.rigorous else _CLEARLY_NEGATIVE + 1e3 * proof.rounding
    )
    if proof.gap < -allowed and not proof.primal_residual and problem.loss.convex:
        raise ValueError(
            f"The lower bound {proof.dual:.9g} exceeds the objective {proof.primal:.9g}, which "
            f"duality forbids. So the conjugate of {problem.loss!r} or of {problem.penalty!r} is "
            "wrong: run dualgap.check on a class of your own, or else report this as a bug."
        )
