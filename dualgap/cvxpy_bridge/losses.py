"""Matches the rows of one kind of term to a loss, with its labels, weights and offsets."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dualgap.cvxpy_bridge.design import Block, Design, arranged, blocks_of
from dualgap.cvxpy_bridge.entries import Entries
from dualgap.cvxpy_bridge.errors import NotRecognised
from dualgap.cvxpy_bridge.forms import Form
from dualgap.cvxpy_bridge.penalties import ROUNDING, Penalties, uniform
from dualgap.cvxpy_bridge.terms import Term
from dualgap.problems.losses.base import Loss
from dualgap.problems.losses.hinge import HardMargin, Hinge, SquaredHinge
from dualgap.problems.losses.huber import Huber
from dualgap.problems.losses.logistic import LogLoss
from dualgap.problems.losses.novelty import OneClass
from dualgap.problems.losses.regression import EpsilonInsensitive, Squared
from dualgap.problems.support.arrays import Array

_MARGIN_LOSSES: dict[str, Callable[[], Loss]] = {
    "logistic": LogLoss,
    "pos": Hinge,
    "pos²": SquaredHinge,
    "hard": HardMargin,
}


class Fit(NamedTuple):
    """The term is Σ cost·loss(y, Xw + b + offset), where (w, b) are `unit` times the design's."""

    design: Design
    loss: Loss
    y: Array
    cost: Array
    offset: Array
    slopes: Callable[[Array], Array]  # the term's, from the derivatives in the scores, −β
    unit: float = 1.0


def fit(term: Term, entries: Entries, penalties: Penalties) -> Fit:
    """Needs a tilt between 0 and the weight. The kind "hard" stands for argument ≤ 0."""
    if term.kind in ("square", "huber"):
        return _regression(term, entries, penalties)
    if term.kind not in _MARGIN_LOSSES:
        raise NotRecognised("This is not a known loss or penalty", term.node)
    if term.kind == "pos" and (tube := _tube(term, entries, penalties)):
        return tube
    return _margins(term, entries, penalties)


def one_class(term: Term, linear: Array, entries: Entries, penalties: Penalties) -> Fit | None:
    """Σ c·pos(−f) with a linear term in the intercept alone is the one-class SVM."""
    if term.kind != "pos" or np.any(term.tilt) or np.count_nonzero(linear) != 1:
        return None
    blocks, constant = centred_blocks(term.argument, entries, penalties.centre)
    design = arranged(blocks, penalties.free)
    if design.intercept is None or np.ptp(design.sign):
        return None
    if design.sign[0] > 0:
        design = design._replace(X=-design.X, sign=-design.sign, factor=-design.factor)
    cost = term.weight * design.unit
    nu = float(linear[design.intercept] / design.factor / cost.sum())
    if not 0 < nu <= 1:
        return None
    offset, y = -constant / design.unit, np.ones(len(cost))
    return Fit(design, OneClass(nu), y, cost, offset, lambda slope: -slope / design.unit)


def centred_blocks(rows: Form, entries: Entries, centre: Array) -> tuple[list[Block], Array]:
    """The rows as a function of x − centre."""
    blocks, constant = blocks_of(rows, entries)
    for matrix, columns, scale in blocks:
        if centre[columns].any():
            constant = constant + scale * (matrix @ centre[columns])
    return blocks, constant


def _residuals(rows: Form, entries: Entries, penalties: Penalties) -> tuple[Design, Array]:
    """The design and the y for which each row is ±unit·(f − y)."""
    blocks, constant = centred_blocks(rows, entries, penalties.centre)
    design = arranged(blocks, penalties.free)
    return design, -design.sign * constant / design.unit


def _regression(term: Term, entries: Entries, penalties: Penalties) -> Fit:
    design, y = _residuals(term.argument, entries, penalties)
    loss = Squared() if term.kind == "square" else Huber(term.data / design.unit)
    cost = 2 * term.weight * design.unit**2
    return Fit(design, loss, y, cost, 0 * y, lambda slope: slope * design.sign / design.unit)


def _tube(term: Term, entries: Entries, penalties: Penalties) -> Fit | None:
    """|u| is the ε-insensitive loss at ε = 0, and so is pos(u − ε) + pos(−u − ε) at any ε."""
    rows, weight, n = term.argument, term.weight, term.argument.size // 2
    if term.absolute:
        weight, epsilon = weight / 2, 0.0
    else:
        if np.any(term.tilt) or rows.size % 2 or not np.array_equal(weight[:n], weight[n:]):
            return None
        if rows.slots and rows.index[:, 0].tolist() != rows.index[:, n].tolist():
            return None  # which spares an ordinary hinge the full comparison
        upper, lower = rows.take(np.arange(n)), rows.take(np.arange(n, 2 * n))
        both = (upper + lower).merged()
        noise = ROUNDING * np.abs(upper.constant).max()
        if both.slots or both.constant.max() > noise or np.ptp(both.constant) > noise:
            return None
        epsilon = max(-float(both.constant.mean()) / 2, 0.0)
        rows, weight = upper.plus(epsilon), weight[:n]
    design, y = _residuals(rows, entries, penalties)

    def slopes(slope: Array) -> Array:
        slope = slope * design.sign / design.unit
        if term.absolute:
            return np.asarray(slope + weight)
        return np.asarray(np.maximum(np.append(slope, -slope), 0))

    loss = EpsilonInsensitive(epsilon / design.unit)
    return Fit(design, loss, y, weight * design.unit, 0 * y, slopes)


def _margins(term: Term, entries: Entries, penalties: Penalties) -> Fit:
    """A row with a fractional label becomes one row of each class."""
    rows, weight = term.argument, term.weight
    tilt = np.broadcast_to(term.tilt, weight.shape)
    flipped = (tilt == weight) & (weight > 0)
    picked, direction, cost = np.arange(rows.size), np.where(flipped, -1.0, 1.0), weight
    if len(both := np.flatnonzero((tilt > 0) & ~flipped)):
        picked, direction = np.append(picked, both), np.append(direction, -np.ones(len(both)))
        cost = np.append(np.where(flipped, weight, weight - tilt), tilt[both])
        rows = rows.take(picked)
    blocks, constant = centred_blocks(rows.times(direction), entries, penalties.centre)

    # A hinge is homogeneous, so each row can be divided by its margin to make that 1.
    hinge, size = term.kind != "logistic", np.ones(len(cost))
    if hinge and constant.min() > 0 and not uniform(constant):
        scaled = [block._replace(scale=block.scale / constant) for block in blocks]
        if term.kind == "hard" or uniform(np.abs(scaled[0].scale)):
            blocks, size, constant = scaled, constant.copy(), np.ones(len(cost))
    design = arranged(blocks, penalties.free)
    if not np.ptp(design.sign[cost > 0]):  # the labels are inside X, so any others will do
        design = arranged(blocks, penalties.free, np.where(np.cumsum(cost > 0) % 2, 1.0, -1.0))
    margin = 1.0
    if hinge:
        margin = float(constant[0]) if constant.min() > 0 and uniform(constant) else design.unit
    size *= margin
    own_margin = 1.0 if hinge else 0.0  # what the loss supplies; the rest is an offset
    y, excess = -design.sign, constant / margin - own_margin
    offset = np.where(np.abs(excess) <= ROUNDING * own_margin, 0.0, design.sign * excess)
    cost = cost * size ** {"pos": 1, "pos²": 2}.get(term.kind, 0)

    def slopes(slope: Array) -> Array:
        return np.asarray(np.bincount(picked, slope * design.sign * direction / size) + tilt)

    return Fit(design, _MARGIN_LOSSES[term.kind](), y, cost, offset, slopes, design.unit / margin)
