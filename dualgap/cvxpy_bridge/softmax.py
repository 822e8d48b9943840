"""Matches log-sum-exp of each row's scores, less the labels' scores, to `Multinomial`."""

import numpy as np

from dualgap.cvxpy_bridge import labels
from dualgap.cvxpy_bridge.design import arranged, expanded
from dualgap.cvxpy_bridge.errors import NotRecognised
from dualgap.cvxpy_bridge.formulations import formulated
from dualgap.cvxpy_bridge.losses import centred_blocks
from dualgap.cvxpy_bridge.model import Match, Model, Recovered
from dualgap.cvxpy_bridge.penalties import Penalties
from dualgap.cvxpy_bridge.reader import same_matrix
from dualgap.cvxpy_bridge.terms import Term, split
from dualgap.problems.losses.softmax import Softmax
from dualgap.problems.support.arrays import Array, dense
from dualgap.solvers.results.solution import Solution


def match_softmax(model: Model, term: Term, penalties: Penalties) -> Match:
    entries, rows, K, n = model.entries, term.argument, term.data, len(term.weight)
    if n < K:
        raise NotRecognised("This log_sum_exp is not taken row by row", term.node)
    tilt, rest = labels.read_tilt(rows, model.objective.linear, entries)
    entries.pass_back(rest)
    tilt = tilt.reshape(n, K)
    labelled = np.allclose(tilt.sum(axis=1), term.weight, rtol=1e-13, atol=0) and tilt.min() >= 0
    if rest[: entries.variables].any() or not labelled or not tilt.any(axis=0).all():
        raise NotRecognised("No term gives every class its labels, to go with", term.node)

    designs = []
    for k in range(K):
        scores = rows.take(np.arange(k, n * K, K))
        blocks, constant = centred_blocks(scores, entries, penalties.centre)
        designs.append(design := arranged(blocks, penalties.free))
        first = designs[0]
        alike = (design.unit, design.factor) == (first.unit, first.factor)
        alike &= (design.intercept is None) == (first.intercept is None)
        if (
            not (alike and same_matrix(design.X, first.X))
            or constant.any()
            or design.sign.min() < 0
        ):
            raise NotRecognised("The classes' scores are not XW + b, for one X, in", term.node)
    columns = np.array([design.columns for design in designs])
    intercepts = [design.intercept for design in designs if design.intercept is not None]
    table = np.column_stack([columns, intercepts]) if intercepts else columns
    if not np.array_equal(np.sort(table, axis=None), np.flatnonzero(~model.slacks.mask)):
        raise NotRecognised("Not every variable belongs to just one class of", term.node)
    shiftable = table[:, penalties.free[table[0]]]
    _allow_only_centring(model, shiftable)

    picked, y = np.nonzero(tilt)  # a row with fractional labels is repeated for each class
    X = first.X if np.array_equal(picked, np.arange(n)) else first.X[picked]
    penalty, scale = penalties.named(columns, first.unit)
    problem, scale = formulated(
        X,
        y,
        Softmax(),
        tilt[picked, y],
        penalty,
        scale,
        np.zeros(0),
        fit_intercept=bool(intercepts),
    )

    def recover(solution: Solution) -> Recovered:
        assert solution.coef is not None
        assert solution.alpha is not None
        x = penalties.centre.copy()
        x[columns] += solution.coef / first.unit
        if intercepts:
            x[intercepts] = solution.intercept / (first.unit * first.factor)
        x[shiftable] -= x[shiftable].mean(axis=0)
        slope = tilt - scale * np.array([np.bincount(picked, a, n) for a in solution.alpha.T]).T
        slopes = split(penalties.others, slope.ravel())
        multipliers = {rule.constraint.id: np.zeros(rule.constraint.size) for rule in model.rules}
        if model.slacks.bound(penalties.corners):
            slopes |= penalties.corner_slopes(x, model.gradient(slopes, {}))
        return Recovered(x, slopes, multipliers)

    return Match(model, problem, scale, 0.0, recover)


def _allow_only_centring(model: Model, shiftable: Array) -> None:
    """Unpenalised variables can be made to sum to 0 over the classes, at no cost."""
    for constraint, form, equality in model.rules:
        if form is not None and equality and not form.curved:
            block, constant = expanded(form, model.entries)
            A = np.zeros((form.size, model.entries.variables))
            A[:, block.columns] = dense(block.matrix)
            A[:, shiftable] -= A[:, shiftable[:1]]
            if not (A.any() or constant.any()):
                continue
        raise NotRecognised("A model with many classes takes no side constraint", constraint)
