"""The check: it evaluates a model and a dual point, and bounds its own rounding error.

Every problem minimises P = R(w) + Σ c ℓ(y, f), with f = Xw + b + offset. By Fenchel duality, each
β in the box of ℓ's conjugate with Σβ = 0 gives a lower bound on the optimum,

    D = −Σ c ℓ*(y, −β/c) − Σ β·offset − R*(Xᵀβ).

So P − D limits how much better any model can be. Nothing here searches, and nothing that a solver
or the repair says is believed. docs/certificate.md gives the argument for each term of the bound.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dualgap.problems.certificate.balance import imbalance
from dualgap.problems.certificate.products import Products
from dualgap.problems.losses.base import Sum
from dualgap.problems.points import FEASIBLE, DualPoint
from dualgap.problems.problem import Problem
from dualgap.problems.support import buffers
from dualgap.problems.support.arrays import Array, Intercept
from dualgap.problems.support.rounding import accurate_sum, exact_affine, gamma

STATIONARY = 1e-11  # the largest Xⱼᵀβ on a column with no penalty, against the size of its terms
FORMULA = 32  # roundoffs in one value of a loss, a penalty or a conjugate, exp and log included
_NEGLIGIBLE = 1e-11  # a share of the loss, below which a crude bound on its error will do


@dataclass(frozen=True)
class Certificate:
    """Bounds on the optimum, dual ≤ optimum ≤ primal, and the KKT residuals of their points.

    Attributes
    ----------
    primal, dual : float
        The model's objective, and the lower bound.
    gap : float
        (primal − dual) / scale.
    primal_residual : float
        The model's worst violation of a constraint, as it was proposed.
    dual_residual : float
        How far w is from the one that β implies, and the proposed β from its feasible set.
    complementarity : float
        The share of the gap that is due to β disagreeing with the scores.
    rounding : float
        How much rounding error `gap` may hold.
    rigorous : bool
        Whether `rounding` is a proved bound. With constraints or unpenalised columns it is not.
    scale : float
        |primal|, or a stated floor where the optimum may be 0.
    """

    primal: float
    dual: float
    gap: float
    primal_residual: float
    dual_residual: float
    complementarity: float
    rounding: float
    rigorous: bool = False
    scale: float = math.nan

    @property
    def bound(self) -> float:
        """How far, relatively, the model can be from the optimum."""
        bound = abs(self.gap) + self.rounding
        return math.inf if math.isnan(bound) else bound

    def proves(self, tol: float) -> bool:
        """Whether the model is within `tol` of the optimum, relatively."""
        return self.bound <= tol


class Bounded(NamedTuple):
    value: float
    error: float


def check(problem: Problem, products: Products, b: Intercept, dual: DualPoint) -> Certificate:
    """The certificate of the model (products.coef, b) and of the dual point products.beta."""
    y, f, error = _scores(problem, products, b)
    loss = _loss(problem, y, f, error, products.accurate)
    penalty = _penalty(problem, products)
    in_b = problem.balance and problem.balance * float(np.sum(b))
    primal = penalty.value + loss.value + in_b
    breach = 0.0
    if problem.constraints:
        breach = problem.constraints.violation(problem.data, products.coef, b, dual.prices)
    if not breach <= FEASIBLE:
        primal = math.inf

    v, v_error, share = dual_image(problem, products, dual)
    gain = _gain(problem, y, products, share)
    conjugate = _conjugate(problem, products, v, v_error, dual)
    beta, offset = products.beta, problem.data.offset
    shift = Bounded(0.0, 0.0) if offset is None else _sum(beta * offset, share)
    lower = gain.value - shift.value - conjugate.value + dual.constant
    if not problem.loss.contains(problem.data.y, problem.cost, beta):
        lower = -math.inf

    values, errors = zip(loss, penalty, gain, shift, conjugate, strict=True)
    sizes = sum(map(abs, values)) + abs(in_b)
    rounding = sum(errors) + gamma(8) * (sizes + abs(dual.constant))
    scale = problem.gap_scale(primal, separated=dual.witness is not None)

    def relative(amount: float) -> float:
        if amount == 0 and primal < math.inf:
            return 0.0
        return float(amount / scale) if 0 < scale < math.inf else math.inf

    stationarity = np.abs(products.w - problem.penalty.prox(products.w + v, 1.0))
    stationarity /= products.v_terms + np.abs(products.w) + 1e-300
    exact_dual = problem.penalty.free is None and not problem.constraints and problem.loss.convex
    return Certificate(
        primal=float(primal),
        dual=float(lower),
        gap=relative(primal - lower),
        primal_residual=breach,
        dual_residual=float(stationarity.max()),
        complementarity=relative(abs(loss.value - gain.value + float(np.vdot(beta, f)))),
        rounding=relative(rounding) if primal < math.inf else float(np.max(error)),
        rigorous=exact_dual and products.rigorous,
        scale=scale,
    )


def local_intercept(problem: Problem, coef: Array, b: Intercept) -> Intercept:
    """b + origin·w, correctly rounded: the intercept that goes with the shifted rows."""
    if not (problem.space.explicit and problem.data.columns.is_shifted):
        return b
    origin = problem.data.columns.origin
    if coef.ndim == 1:
        return exact_affine(origin, coef, b)
    return np.array([exact_affine(origin, *pair) for pair in zip(coef.T, b, strict=True)])


def _scores(
    problem: Problem, products: Products, b: Intercept
) -> tuple[Array, Array, float | Array]:
    """The targets, the scores and their error, which is in the form of `Products.score_error`."""
    data, f = problem.data, products.scores
    y, shift = data.y, local_intercept(problem, products.coef, b)
    each = isinstance(products.score_error, np.ndarray)
    sizes = np.abs(f).reshape(data.n, -1).max(axis=1) if each else products.score_terms
    ones = 1.0 if each else math.sqrt(data.n)

    def size(vector: Array) -> float | Array:
        return np.abs(vector) if each else float(np.linalg.norm(vector))

    if problem.loss.shift_invariant and data.fit_intercept:
        # A large b is taken from y, where it cancels. As Σβ = 0, the dual does not notice.
        y = y - shift
        sizes = sizes + (0 if shift == b else ones * abs(shift))
    else:
        f = np.add(f, shift, out=buffers.empty(f.shape))
        sizes = sizes + ones * (abs(shift) if f.ndim == 1 else np.abs(shift).max())
    if data.offset is not None:
        f, sizes = f + data.offset, sizes + size(data.offset)
    if problem.loss.targets == "numbers":  # their formulas round y − f
        sizes = sizes + size(y)
    return y, f, products.score_error + gamma(4) * sizes


def _loss(problem: Problem, y: Array, f: Array, error: float | Array, accurate: bool) -> Bounded:
    """Σ c ℓ. Each row's error is at most its score's times the steepest slope nearby."""
    loss, cost = problem.loss, problem.cost
    operations = FORMULA + f[0].size
    if accurate:
        total = _sum(loss.values(y, cost, f), gamma(operations))
    else:
        total = _any_order(loss.total(y, cost, f), gamma(len(y) + operations))

    def through(slopes: Array) -> float:
        if isinstance(error, np.ndarray):
            return float(slopes @ error)
        return math.sqrt(slopes @ slopes) * error

    moved = loss.lipschitz * through(cost)
    if accurate or not moved <= _NEGLIGIBLE * total.value:
        moved = through(np.where(cost > 0, cost * loss.steepest(y, f, error), 0.0))
    return Bounded(total.value, total.error + moved)


def _penalty(problem: Problem, products: Products) -> Bounded:
    penalty, w = problem.penalty, products.w
    value = largest = penalty.value(w)
    if products.w_error:  # in a kernel space w is just ‖w‖, and R grows with it
        largest = penalty.value(w + products.w_error)
    return Bounded(value, largest - value + gamma(penalty.operations(w) + FORMULA) * largest)


def dual_image(problem: Problem, products: Products, dual: DualPoint) -> tuple[Array, Array, float]:
    """Xᵀβ − Aᵀz, and how far from it is that of an exactly balanced β: see `imbalance`.

    The last value is the share of the loss's dual that balancing may cost.
    """
    v, v_error, share = products.v, products.v_error, 0.0
    if problem.data.fit_intercept:
        total = problem.balance + (0.0 if dual.normal is None else dual.normal[-1])
        moved = imbalance(products.beta, total, float(problem.cost.sum()), products.accurate)
        share = moved.share_of_dual
        change = moved.mass * products.longest
        if moved.each < math.inf:
            change = np.minimum(change, moved.each * products.v_terms)
        v_error = v_error + change
    if dual.normal is not None:
        v, v_error = v - dual.normal[:-1], v_error + gamma(2) * np.abs(dual.normal[:-1])
    return v, v_error, share


def _gain(problem: Problem, y: Array, products: Products, share: float) -> Bounded:
    """−Σ c ℓ*(y, −β/c)."""
    loss, cost, beta = problem.loss, problem.cost, products.beta
    gain, allowance = loss.dual_total(y, cost, beta), gamma(FORMULA + beta[0].size) + share
    if products.accurate:
        value, error = _sum(loss.dual_values(y, cost, beta), 0.0)
        return Bounded(value, error + allowance * gain.size)
    return _any_order(gain, gamma(len(y)) + allowance)


def _conjugate(
    problem: Problem, products: Products, v: Array, v_error: Array, dual: DualPoint
) -> Bounded:
    """R*(v). On a free column v must vanish, and what rounding leaves of it is charged at w."""
    penalty, free = problem.penalty, problem.penalty.free
    value, largest = penalty.conjugate(v), penalty.largest_conjugate(v, v_error)
    error = largest - value + gamma(penalty.operations(v) + FORMULA) * abs(largest)
    if free is None:
        return Bounded(value, error)
    typical = np.multiply.outer(problem.data.columns.size, np.abs(products.beta).sum(axis=0))
    terms = np.minimum(typical, products.v_terms)
    if dual.normal is not None:
        terms += np.abs(dual.normal[:-1])
    if not (np.abs(v) <= STATIONARY * terms)[free].all():
        return Bounded(math.inf, 0.0)
    w = products.w[free]
    value += abs(float(np.vdot(w, v[free])))
    return Bounded(value, error + float(np.vdot(np.abs(w), v_error[free])))


def _any_order(total: Sum, share: float) -> Bounded:
    return Bounded(total.value, share * total.size)


def _sum(terms: Array, share: float) -> Bounded:
    """The accurate sum of terms that are each right to within a share of their size."""
    size = float(np.abs(terms).sum())
    if not size < math.inf:
        return Bounded(float(terms.sum()), 0.0)
    value, error = accurate_sum(terms)
    return Bounded(float(value), float(error) + (share + gamma(1)) * size)
