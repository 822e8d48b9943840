"""`check`: tests a loss's or a penalty's formulas against each other, at seeded random points."""

import math
import warnings
from typing import Any

import numpy as np

from dualgap.problems.data import inputs
from dualgap.problems.losses.base import Loss
from dualgap.problems.penalties.base import Penalty
from dualgap.problems.programs.terms import Term
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.cvxpy_lock import exclusive

_ROWS = 60
_FORMULAS = 1e-9  # two formulas for one quantity agree this well, against the size of their terms
_PROGRAMS = 1e-5  # and a formula with Clarabel's solution of a program
_STEEPEST = 200.0  # of the slopes put to Clarabel, as those of an exponential would defeat it


def check(part: Loss | Penalty, columns: int = 6, *, y: Any = None) -> None:
    """Raise a ValueError that names the wrong method, if a loss or a penalty contradicts itself.

    The certificate believes `value` and `conjugate`, so check a new class before relying on it.

    Parameters
    ----------
    part : Loss or Penalty
    columns : int
        The length of w, for a penalty that is made for a particular one.
    y : numbers, optional
        Examples of the targets, for a loss that does not take every number, as one of counts.
    """
    if not isinstance(part, Loss | Penalty):
        raise TypeError(f"check takes an instance of a Loss or a Penalty, not {part!r}.")
    if y is not None:
        if not (isinstance(part, Loss) and part.targets == "numbers" and np.size(y)):
            raise ValueError("y is one or more targets, for a loss whose targets are numbers.")
        y = inputs.read_numbers("y", np.ravel(y), np.size(y))
    random = np.random.default_rng(0)
    with np.errstate(all="ignore"):
        if isinstance(part, Loss):
            _check_loss(part, y, random)
        else:
            _check_penalty(part.for_columns(columns, None), columns, random)


def _require(part: Any, holds: Any, fault: str, **evidence: Any) -> None:
    """The message shows the evidence at the first point where it does not hold."""
    if np.all(holds):
        return
    at = int(np.argmin(holds)) if np.ndim(holds) else ()
    shown = (f"{name} = {np.round(np.asarray(x)[at], 6)}" for name, x in evidence.items())
    raise ValueError(f"{part!r} fails its check: {fault}. For example, {', '.join(shown)}.")


def _close(a: Any, b: Any, tolerance: float) -> Any:
    return np.isfinite(a - b) & (np.abs(a - b) <= tolerance * (1 + np.abs(a) + np.abs(b)))


def _dot(a: Array, b: Array) -> Array:
    """Row by row."""
    return np.asarray((a * b).reshape(len(a), -1).sum(axis=1))


def _check_loss(loss: Loss, examples: Array | None, random: np.random.Generator) -> None:
    shape = (_ROWS, 3) if loss.targets == "classes" else (_ROWS,)
    y = {
        "numbers": 2 * random.normal(size=_ROWS),
        "two classes": random.choice([-1.0, 1.0], _ROWS),
        "classes": random.integers(3, size=_ROWS),
        "none": np.ones(_ROWS),
    }[loss.targets]
    if examples is not None:
        y = random.choice(examples, _ROWS)
    sizes = random.choice([0.3, 1, 3, 30], (_ROWS, *[1] * (len(shape) - 1)))
    f, g = sizes * random.normal(size=(2, *shape))
    value, u = loss.value(y, f), loss.derivative(y, f)
    shaped = np.shape(value) == (_ROWS,) and np.shape(u) == shape
    _require(loss, shaped, "value and derivative must give one entry a row", shape=np.shape(value))

    direction, step = random.normal(size=shape), 1e-6
    rise = (loss.value(y, f + step * direction) - loss.value(y, f - step * direction)) / (2 * step)
    holds = _close(rise, _dot(u, direction), 1e-5)
    _require(loss, holds, "its derivative is not the slope of its value", y=y, f=f, derivative=u)
    tangent, there = value + _dot(u, g - f), loss.value(y, g)
    holds = (there >= tangent) | _close(there, tangent, _FORMULAS)
    _require(loss, holds, "its value is not convex in f", y=y, f=f, g=g)

    if loss.targets != "classes":
        _check_domain(loss, y, u)
    conjugate, wanted = loss.conjugate(y, u), _dot(u, f) - value
    fault = "its conjugate is wrong, since at u = ℓ′(f) it must equal uf − ℓ(f) (Fenchel-Young)"
    holds = _close(conjugate, wanted, _FORMULAS)
    _require(loss, holds, fault, y=y, f=f, u=u, conjugate=conjugate, wanted=wanted)
    # Between two slopes lie those of any corner, which the points above never meet.
    inside = u + random.random(sizes.shape) * (loss.derivative(y, g) - u)
    inside = np.clip(inside, -_STEEPEST, _STEEPEST)
    _check_loss_programs(loss, y, np.clip(f, -5, 5), inside, random.uniform(0.5, 2, _ROWS))

    if loss.smoothness is not None:
        change = loss.derivative(y, f + 0.01 * direction) - u
        holds = _dot(change, direction) <= 0.0101 * loss.smoothness * _dot(direction, direction)
        _require(loss, holds, "its second derivative exceeds its smoothness", y=y, f=f)
    if loss.shift_invariant:
        holds = _close(loss.value(y + 3, f + 3), value, _FORMULAS)
        _require(loss, holds, "it is not shift_invariant", y=y, f=f)


def _check_domain(loss: Loss, y: Array, u: Array) -> None:
    low, high = (np.broadcast_to(end, y.shape) for end in loss.domain(y))
    holds = (low <= np.minimum(u, 0)) & (np.maximum(u, 0) <= high)
    fault = "its conjugate's domain must hold 0 and every derivative"
    if loss.targets == "numbers":
        fault += " (if it takes only some targets, pass examples as y=)"
    _require(loss, holds, fault, y=y, derivative=u, low=low, high=high)
    _require(
        loss, np.abs(u) <= loss.lipschitz, "its derivative exceeds lipschitz", y=y, derivative=u
    )
    for end, side in ((low, -1), (high, 1)):
        far, further = (loss.derivative(y, np.full(len(y), side * f)) for f in (1e8, 1e12))
        holds = np.where(np.isfinite(end), _close(further, end, 1e-3), side * further > side * far)
        fault = "its conjugate's domain is wider than the range of its derivative"
        _require(loss, holds | np.isinf(further), fault, y=y, end=end, limit=further)


def _solved(part: Any, name: str, objective: Any, constraints: list[Any]) -> float:
    import cvxpy as cp

    program = cp.Problem(cp.Minimize(objective), constraints)
    if not program.is_dcp():
        raise ValueError(f"{part!r} fails its check: its {name} is not convex by CVXPY's rules.")
    with exclusive(), warnings.catch_warnings(action="ignore", category=UserWarning):
        return float(program.solve(cp.CLARABEL))


def _check_loss_programs(loss: Loss, y: Array, f: Array, u: Array, cost: Array) -> None:
    import cvxpy as cp

    scores = cp.Variable(f.shape)
    term = loss.primal_term(y, cost, scores)
    found = _solved(loss, "cvxpy_value", term.expression, [*term.constraints, scores == f])
    wanted = loss.total(y, cost, f).value
    fault = "its cvxpy_value differs from its value"
    _require(loss, _close(found, wanted, _PROGRAMS), fault, cvxpy_value=found, value=wanted)

    # By definition −Σ c ℓ*(u) is the least of Σ c(ℓ(f) − uf), which the primal form can find.
    beta = -(cost * u.T).T
    wanted = loss.dual_total(y, cost, beta).value
    tilted = term.expression + cp.sum(cp.multiply(beta, scores))
    found = _solved(loss, "cvxpy_value", tilted, [*term.constraints, cp.abs(scores) <= 1e3])
    fault = "its conjugate is wrong, since it must be the largest uf − ℓ(f)"
    _require(loss, _close(found, wanted, _PROGRAMS), fault, conjugate=-wanted, largest=-found)

    alpha = cp.Variable(f.shape)
    term = loss.dual_term(y, cost, alpha)
    fixed = alpha == (beta * y if loss.targets == "two classes" else beta)
    found = -_solved(loss, "cvxpy_conjugate", -term.expression, [*term.constraints, fixed])
    fault = "its cvxpy_conjugate differs from its conjugate"
    _require(loss, _close(found, wanted, _PROGRAMS), fault, cvxpy=-found, conjugate=-wanted)


def _check_penalty(penalty: Penalty, d: int, random: np.random.Generator) -> None:
    import cvxpy as cp

    at_zero = penalty.value(np.zeros(d))
    _require(penalty, at_zero == 0, "its value at w = 0 must be 0", value=at_zero)
    for size in (0.3, 1, 3, 10):
        x, step = size * random.normal(size=d), random.uniform(0.3, 2)
        w = cp.Variable(d)
        R = Term.of(penalty.cvxpy_value(w))
        near = penalty.prox(x.copy(), step)
        value = penalty.value(near)
        found = _solved(penalty, "cvxpy_value", R.expression, [*R.constraints, w == near])
        fault = "its cvxpy_value differs from its value"
        _require(penalty, _close(found, value, _PROGRAMS), fault, w=near, cvxpy=found, value=value)

        objective = step * R.expression + cp.sum_squares(w - x) / 2
        least = _solved(penalty, "cvxpy_value", objective, list(R.constraints))
        holds = _close(least, step * value + (near - x) @ (near - x) / 2, _PROGRAMS)
        fault = "its prox does not minimise step·R(x) + ½‖x − w‖²"
        _require(penalty, holds, fault, w=x, step=step, prox=near, minimiser=w.value)
        if penalty.separable:
            steps = np.where(np.arange(d) % 2, step, 1.0)
            holds = np.allclose(penalty.prox(x.copy(), steps)[1::2], near[1::2])
            _require(penalty, holds, "its prox is not separable", w=x, step=steps)

        # v is a subgradient at the prox. It is drawn in a little, so as not to round out of a ball.
        v = (x - near) / step * (1 - 1e-11)
        conjugate, wanted = penalty.conjugate(v), v @ near - value
        fault = "its conjugate is wrong, since at a subgradient v it must equal v·w − R(w) (Fenchel-Young)"
        holds = _close(conjugate, wanted, 1e3 * _FORMULAS)
        _require(penalty, holds, fault, w=near, v=v, conjugate=conjugate, wanted=wanted)
        for stretch in (0.5, 1.01, 3):
            _check_conjugate_at(penalty, stretch * v)


def _check_conjugate_at(penalty: Penalty, v: Array) -> None:
    """Against its definition and its CVXPY form, where it may also be infinite."""
    import cvxpy as cp

    conjugate, x = penalty.conjugate(v), cp.Variable(len(v))
    R = Term.of(penalty.cvxpy_value(x))
    largest = -_solved(penalty, "cvxpy_value", R.expression - v @ x, list(R.constraints))
    holds = conjugate == largest == math.inf or _close(conjugate, largest, _PROGRAMS)
    fault = "its conjugate is wrong, since it must be the largest v·w − R(w)"
    _require(penalty, holds, fault, v=v, conjugate=conjugate, largest=largest)
    form = Term.of(penalty.cvxpy_conjugate(x))
    found = _solved(penalty, "cvxpy_conjugate", form.expression, [*form.constraints, x == v])
    holds = conjugate == found == math.inf or _close(conjugate, found, _PROGRAMS)
    fault = "its cvxpy_conjugate differs from its conjugate"
    _require(penalty, holds, fault, v=v, cvxpy=found, conjugate=conjugate)
