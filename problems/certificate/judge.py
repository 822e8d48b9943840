"""The certificate: the one judge of every answer, recomputed in float64 from the data.

Every formulation minimises R(w) + Σ cᵢ ℓ(yᵢ fᵢ), with c = C·s. By Fenchel duality any α in the
domain of ℓ's conjugate with Σ αᵢyᵢ = 0 gives a lower bound, Σ −cᵢ ℓ*(−αᵢ/cᵢ) − R*(Σ αᵢyᵢxᵢ). So
the distance from a model's objective to that bound limits how much better any model can be.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dualgap.problems.support.arrays import ROUNDOFF, Array, Intercept

if TYPE_CHECKING:
    from dualgap.problems.problem import Problem


FEASIBLE = 1e-8  # the largest scaled violation of a user's constraint


class Prices(NamedTuple):
    """Multipliers of the user's constraints in conic form, and the form's auxiliary variables."""

    multipliers: Array
    auxiliary: Array


class Point(NamedTuple):
    """What a solver proposes, in the caller's units. The judge completes what is missing."""

    coef: Array | None = None
    intercept: Intercept | None = None
    alpha: Array | None = None
    prices: Prices | None = None
    bound: float = 0.0  # a branch-and-bound's lower bound, for a problem with no dual


@dataclass(frozen=True)
class Certificate:
    """Bounds on the optimum, dual ≤ optimum ≤ primal, and the KKT residuals of their points."""

    primal: float
    dual: float
    gap: float  # (primal − dual) / |primal|
    primal_residual: float  # the worst constraint violation of the model as it was proposed
    dual_residual: float  # how far w is from Σ αyx and α from its domain, against their sizes
    complementarity: float  # the share of the gap due to α disagreeing with the margins
    rounding: float  # an estimate of the rounding error in `gap`

    @property
    def bound(self) -> float:
        """How far, relatively, the model can be from the optimum."""
        bound = abs(self.gap) + self.rounding
        return math.inf if math.isnan(bound) else bound

    def proves(self, tol: float) -> bool:
        return self.bound <= tol


class Multipliers(NamedTuple):
    """A feasible dual point, and any direction along which the objective falls for ever."""

    alpha: Array
    witness: Array | None = None
    prices: Prices | None = None
    force: Array | None = None  # the constraints' push on w, which offsets Σ αyx
    credit: float = 0.0  # their term in the dual objective
    obstacle: str = ""  # why there is no useful bound, with the cure, as whole sentences


class Image(NamedTuple):
    """A model's w and the dual's v = Σ αyx, as the objectives see them, with rounding errors."""

    coef: Array  # w; for a kernel, the coefficients of its expansion
    scores: Array  # f(x) − offset − b on every row
    offset: Intercept
    coef_norm2: float
    dual_norm2: float
    inner: float  # w·v
    stationarity: float
    score_error: float | Array
    norm2_error: float


class Verdict(NamedTuple):
    """A complete primal and dual point, and its certificate."""

    coef: Array
    intercept: Intercept
    alpha: Array
    scores: Array  # of the model as proposed, without its intercept
    margins: Array  # y f(x)
    coef_norm2: float
    interval: tuple[float, float] | None  # every best intercept for this w, where it was sought
    witness: Array | None
    prices: Prices | None
    certificate: Certificate


def judge(problem: "Problem", point: Point, *, adjust: bool = True) -> Verdict:
    """Certify a point. With `adjust`, the model may be rescaled if that lowers its objective."""
    data = problem.data
    multipliers = problem.feasible_multipliers(point)
    alpha, witness, prices, _, credit, _ = multipliers
    image = problem.space.image(point.coef, multipliers, problem.penalised, problem.care(alpha))

    interval = None
    if not data.fit_intercept:
        b = 0 * image.offset
    elif point.intercept is None:
        low, high = problem.best_intercepts(image.scores)
        interval, b = (low - image.offset, high - image.offset), (low + high) / 2 - image.offset
    else:
        b = point.intercept
    margins = image.scores + (b + image.offset)
    margins *= data.y
    error = image.score_error + ROUNDOFF * abs(b)
    violation = problem.violation(margins)

    scale = problem.rescaling(margins, alpha, image.coef_norm2, error, adjust)
    if scale != 1:
        margins *= scale
        interval = interval and (scale * interval[0], scale * interval[1])
    norm2, coef = scale**2 * image.coef_norm2, scale * image.coef
    if scale != 1 and not problem.space.explicit and (scale * alpha <= problem.upper).all():
        # A kernel model is its α, so keep the two the same.
        alpha, image = scale * alpha, image._replace(scores=scale * image.scores, dual_norm2=norm2)

    b = scale * b
    loss = problem.loss(margins)
    if problem.constraints:
        breach = problem.constraints.violation(data, coef, b, prices)
        violation, loss = max(violation, breach), loss if breach <= FEASIBLE else math.inf
    primal = problem.penalty(norm2) + loss
    alpha, gain, dual = problem.dual_value(alpha, image)
    dual += credit
    rounding = _combined(problem.steepness(margins, alpha, error) * error, image.scores, primal)
    rounding += image.norm2_error
    rounding += 8 * ROUNDOFF * (abs(primal) + abs(gain) + abs(credit))
    size = problem.gap_scale(primal, separated=witness is not None)
    feasible = math.isfinite(primal) and size > 0
    mismatch = abs(loss - gain + float(np.vdot(alpha, margins)))

    certificate = Certificate(
        primal=primal,
        dual=dual,
        gap=(primal - dual) / size if feasible else math.inf,
        primal_residual=violation,
        dual_residual=max(problem.stationarity(image), _moved(point.alpha, alpha)),
        complementarity=mismatch / size if feasible else math.inf,
        rounding=rounding / size if feasible else float(np.max(error)),
    )
    return Verdict(
        coef, b, alpha, image.scores, margins, norm2, interval, witness, prices, certificate
    )


def _combined(errors: Array, scores: Array, primal: float) -> float:
    """Errors in different rows add in squares. Repeated rows, known by their scores, err alike."""
    independent = float(np.linalg.norm(errors))
    if not independent * math.sqrt(errors.size) > 1e-10 * primal:  # too small to matter either way
        return independent
    repeats = np.unique(scores.ravel(), return_inverse=True)[1]
    return float(np.linalg.norm(np.bincount(repeats, np.abs(errors).ravel())))


def balanced(alpha: Array, upper: Array, y: Array, target: float | None) -> Array:
    """Clip α to [0, upper], then bring Σ αy to `target` by scaling the heavier class down."""
    alpha = np.minimum(alpha, upper)
    np.maximum(alpha, 0, out=alpha)
    if target is not None:
        lead, both = float(alpha @ y), float(alpha.sum())
        if abs(lead - target) > 4 * ROUNDOFF * both:
            side = math.copysign(1, lead - target)
            cut = abs(lead - target) / max(both + side * lead, 1e-300)  # half that class's loss
            factor = y * (-side * cut)
            factor -= cut
            factor += 1
            alpha *= np.maximum(factor, 0, out=factor)
    return alpha


def _moved(proposed: Array | None, feasible: Array) -> float:
    if proposed is None:
        return 0.0
    change, size = proposed - feasible, float(np.vdot(proposed, proposed))
    return math.sqrt(float(np.vdot(change, change)) / size) if size > 0 else 0.0
