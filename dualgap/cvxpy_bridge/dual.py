"""Matches a model to the dual of a problem with a ridge, in a linear or a kernel space.

The model minimises gᵀα + ½αᵀQα + Σ h(αᵢ) over a box, with at most one equation on aᵀα. In terms
of β = κ·a·α that is the negated dual, and the box and h say which loss it belongs to.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from dualgap.cvxpy_bridge.design import Block, expanded
from dualgap.cvxpy_bridge.errors import NotRecognised
from dualgap.cvxpy_bridge.forms import stacked
from dualgap.cvxpy_bridge.formulations import formulated
from dualgap.cvxpy_bridge.model import Match, Model, Recovered
from dualgap.cvxpy_bridge.penalties import ROUNDING, Penalties, uniform
from dualgap.cvxpy_bridge.slacks import Rule, by_rule
from dualgap.cvxpy_bridge.terms import Term, joined, on_single_variables, split
from dualgap.problems.losses.base import Loss
from dualgap.problems.losses.hinge import HardMargin, Hinge, SquaredHinge
from dualgap.problems.losses.logistic import LogLoss
from dualgap.problems.losses.novelty import OneClass
from dualgap.problems.losses.regression import EpsilonInsensitive, Squared
from dualgap.problems.penalties.ridge import L2
from dualgap.problems.spaces.kernel import MOST_DENSE_ROWS
from dualgap.problems.support.arrays import Array, Matrix, dense
from dualgap.solvers.results.solution import Solution

_LOW_RANK = 128  # a Gram matrix is factorised if it has at most this rank, and under n/2
_STRIP = 64  # rows of that factorisation that are checked at once


def looks_dual(model: Model) -> bool:
    """Whether its data is a Gram matrix, or a squared norm with no targets, and 0 is no answer."""
    terms = [
        term
        for term in model.objective.terms
        if on_single_variables(term.argument, model.entries.variables) is None
        or term.kind == "quadratic"
    ]
    gram = all(t.kind in ("square", "quadratic") and not t.argument.constant.any() for t in terms)
    entropy = any(term.kind == "entropy" for term in model.objective.terms)
    total = any(r.equality and r.form is not None and r.form.constant.any() for r in model.rules)
    return bool(terms) and gram and (entropy or total or bool(model.objective.linear.any()))


class _Box:
    """The model's rules, as bounds on α and at most one equation."""

    def __init__(self, model: Model) -> None:
        n = model.entries.variables
        self.bounds: list[Rule] = []
        self.equation: Rule | None = None
        self.normal, self.total = np.ones(n), 0.0
        for rule in model.rules:
            form = rule.form
            if form is None or form.curved:
                raise NotRecognised("A dual takes only affine constraints, unlike", rule.constraint)
            if not rule.equality and on_single_variables(form, n) is not None:
                self.bounds.append(rule)
                continue
            block, constant = expanded(form, model.entries)
            balances = rule.equality and form.size == 1
            if self.equation or not balances or (block.matrix != 0).sum() < n:
                reason = "A dual takes bounds and one equation on every multiplier, unlike"
                raise NotRecognised(reason, rule.constraint)
            self.equation, self.normal[block.columns] = rule, dense(block.matrix)[0]
            self.total = -float(constant[0])

        self.low, self.high = np.full(n, -np.inf), np.full(n, np.inf)
        if self.bounds:
            rows = stacked([rule.form for rule in self.bounds if rule.form is not None])
            self._index, self._factor = on_single_variables(rows, n)  # type: ignore[misc]
            self._limit, upper = -rows.constant / self._factor, self._factor > 0
            if not self._factor.all():
                raise NotRecognised("A bound has no variable", self.bounds[0].constraint)
            np.minimum.at(self.high, self._index[upper], self._limit[upper])
            np.maximum.at(self.low, self._index[~upper], self._limit[~upper])

    def multipliers(self, gradient: Array) -> dict[int, Array]:
        """Those that cancel a gradient. Copies of one bound share theirs."""
        if not self.bounds:
            return {}
        index, upper = self._index, self._factor > 0
        tight = self._limit == np.where(upper, self.high[index], self.low[index])
        tight &= np.isfinite(self._limit)
        copies = np.bincount(2 * index + upper, tight)[2 * index + upper]
        shares = np.maximum(-gradient[index] / self._factor, 0) * tight / np.maximum(copies, 1)
        return by_rule(self.bounds, shares)


class _Conjugate(NamedTuple):
    """The loss whose conjugate the separable terms are, with β = kappa·a·α."""

    loss: Loss
    kappa: float
    cost: Array
    side: Array | None = None  # the sign of β, for a classifier


def match_dual(model: Model) -> Match:
    n, objective = model.entries.variables, model.objective
    if model.slacks.mask.any():
        raise NotRecognised("A dual takes no slack, as in", model.slacks.rules[0].constraint)
    separable, box = Penalties(model), _Box(model)
    entropies = [term for term in separable.others if term.kind == "entropy"]
    grams = [term for term in separable.others if term.kind != "entropy"]
    if separable.centre.any() or separable.radius.any() or not grams:
        raise NotRecognised("This is not the dual of a known loss", model.outline.objective)
    gram = joined(grams)
    linear = objective.linear.copy()
    constant = model.entries.pass_back(linear)
    weight = 2 * float(gram.weight.max())

    # With no equation a is free, so choose it to give both classes.
    a = box.normal if box.equation else np.where(np.arange(n) % 2, -1.0, 1.0)
    gain = -linear[:n] / a
    found = _conjugate(model, box, separable, entropies, a, gain, weight)
    scale, p = weight / found.kappa**2, gain * found.kappa / weight
    if found.loss.targets == "numbers":
        y, offset = p, np.zeros(n)
    else:  # the offset makes up the difference between p and the loss's own linear term
        y = np.ones(n) if found.side is None else found.side
        offset = y - p if isinstance(found.loss, Hinge) else -p
    offset[np.abs(offset) <= ROUNDING] = 0
    X, options = _features(model, gram, a, weight)
    problem, _ = formulated(
        X, y, found.loss, found.cost, L2(), 1.0, offset, fit_intercept=bool(box.equation), **options
    )

    def recover(solution: Solution) -> Recovered:
        assert solution.alpha is not None
        x = np.clip(problem.signed(solution.alpha) / (found.kappa * a), box.low, box.high)
        u = gram.argument.at(model.entries.values(x))
        slope = 2 * gram.weight * (gram.data @ u if gram.kind == "quadratic" else u)
        slopes, multipliers = split(grams, slope), {}
        if box.equation:
            price = np.array([scale * found.kappa * solution.intercept])
            multipliers[box.equation.constraint.id] = price
        gradient = model.gradient(slopes, multipliers)[:n] + separable.ridge * x
        gradient = np.sign(gradient) * np.maximum(np.abs(gradient) - separable.lasso, 0)
        if entropies:  # they keep α off its bounds
            gradient = np.zeros(n)
        return Recovered(x, slopes, multipliers | box.multipliers(gradient))

    return Match(model, problem, -scale, constant, recover)


def _conjugate(
    model: Model,
    box: _Box,
    separable: Penalties,
    entropies: list[Term],
    a: Array,
    gain: Array,
    weight: float,
) -> _Conjugate:
    """κ is chosen so that the problem has the model's own Gram matrix, and a margin of 1."""
    low, high, size = box.low, box.high, np.abs(a)
    ridge, lasso = separable.ridge / a**2, separable.lasso / size
    unbounded = np.isinf(high - low).all()
    if box.total:
        cost = a * high
        plain = not (entropies or ridge.any() or lasso.any() or low.any())
        if plain and a.min() > 0 and high.min() >= 0 and 0 < box.total <= cost.sum() < np.inf:
            return _Conjugate(OneClass(box.total / float(cost.sum())), 1.0, cost)
    elif entropies:
        if not (ridge.any() or lasso.any()) and (found := _entropy(entropies, box, a, weight)):
            return found
    elif ((low == 0) & (high >= 0) | (high == 0) & (low <= 0)).all() and not lasso.any():
        kappa, side = weight / np.abs(gain).max(), np.where(low < 0, -1.0, 1.0) * np.sign(a)
        if np.isfinite(high - low).all() and not ridge.any():
            return _Conjugate(Hinge(), kappa, kappa * size * (high - low), side)
        if unbounded and not ridge.any():
            return _Conjugate(HardMargin(), kappa, np.ones(len(a)), side)
        if unbounded and ridge.all():
            return _Conjugate(SquaredHinge(), kappa, weight / (2 * ridge), side)
    elif (low == -high).all():
        if np.isfinite(high).all() and high.min() >= 0 and not ridge.any() and uniform(lasso):
            return _Conjugate(EpsilonInsensitive(float(lasso[0]) / weight), 1.0, size * high)
        if unbounded and ridge.all() and not lasso.any():
            return _Conjugate(Squared(), 1.0, weight / ridge)
    raise NotRecognised("With its bounds, this is no known dual", model.outline.objective)


def _entropy(terms: list[Term], box: _Box, a: Array, weight: float) -> _Conjugate | None:
    """The logistic loss's conjugate: p log p + (1 − p) log(1 − p), for p = α/c."""
    n = len(a)
    if len(terms) != 2:
        return None
    p, q = sorted(terms, key=lambda term: term.argument.constant[0])
    single, both = on_single_variables(p.argument, n), p.argument.size == q.argument.size == n
    if single is None or not both or not np.array_equal(single[0], np.arange(n)):
        return None
    one, factor = (p.argument + q.argument).merged(), single[1]
    if one.slots or (one.constant != 1).any() or p.argument.constant.any() or factor.min() <= 0:
        return None
    kappa = weight * np.abs(a) / (p.weight * factor)
    inside = (box.low <= 0) & (box.high * factor >= 1 - ROUNDING)
    if not (uniform(kappa) and inside.all() and np.array_equal(p.weight, q.weight)):
        return None
    return _Conjugate(LogLoss(), float(kappa[0]), kappa * np.abs(a) / factor, np.sign(a))


def _features(model: Model, gram: Term, a: Array, weight: float) -> tuple[Matrix, dict[str, Any]]:
    """Rows whose inner products are Q/(weight·aaᵀ), or that matrix itself as a kernel."""
    n = len(a)
    if gram.kind == "square":
        block, constant = expanded(gram.argument, model.entries)
        if len(block.columns) < n or constant.any():
            raise NotRecognised("This is not a product with every multiplier", gram.node)
        B = Block(block.matrix, block.columns, np.sqrt(2 * gram.weight / weight)).scaled()
        return Block(B.T, block.columns, 1 / a).scaled(), {}
    single = on_single_variables(gram.argument, n)
    if gram.kind != "quadratic" or single is None or not np.array_equal(single[0], np.arange(n)):
        raise NotRecognised("This is not a quadratic form in the multipliers", gram.node)
    K, factor = gram.data, single[1] / a
    if not sp.issparse(K) and (thin := _thin_factor(K)) is not None:
        return thin * factor[:, None], {}
    K = dense(K) if (factor == factor[0]).all() and abs(factor[0]) == 1 else _scaled(K, factor)
    vouched = n > MOST_DENSE_ROWS and gram.node.args[1].is_psd()  # too large for our own check
    return K, {"kernel": "precomputed", "assume_psd": bool(vouched)}


def _scaled(K: Matrix, factor: Array) -> Array:
    scaled = dense(K) * factor
    scaled *= factor[:, None]
    return scaled


def _thin_factor(K: Array) -> Array | None:
    """F with K = FFᵀ to rounding, by Cholesky's method with diagonal pivots, if the rank is low."""
    n, diagonal = len(K), K.diagonal()
    factor, rest = np.zeros((min(_LOW_RANK, n // 2), n)), diagonal.copy()
    for rank in range(len(factor)):
        if (np.abs(rest) <= ROUNDING * diagonal).all():
            break
        pivot = int(rest.argmax())
        if not rest[pivot] > 0:
            return None
        factor[rank] = (K[pivot] - factor[:rank, pivot] @ factor[:rank]) / np.sqrt(rest[pivot])
        rest -= factor[rank] ** 2
    else:
        return None
    F, allowed = np.ascontiguousarray(factor[:rank].T), 10 * ROUNDING * diagonal.max()
    for start in range(0, n, _STRIP):
        error = F[start : start + _STRIP] @ F.T
        error -= K[start : start + _STRIP]
        if not max(error.max(), -error.min()) <= allowed:
            return None
    return F if rank else None
