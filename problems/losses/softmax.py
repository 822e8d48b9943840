"""The multinomial loss, and its log-sum-exp programs.

y holds each row's position among the classes, and f, u and β have a column for each class. A dual
point is a set of flows: row i sends −βᵢₖ = cᵢpᵢₖ from its own class to each other class k.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import entr

from dualgap.problems.losses.base import Loss, Sum
from dualgap.problems.programs.terms import Term
from dualgap.problems.support import buffers
from dualgap.problems.support.arrays import COMPILED_ROWS, Array
from dualgap.problems.support.rounding import gamma
from dualgap.problems.support.threads import parallel_map

_TASK_ENTRIES = 1 << 17  # enough work to be worth handing to a thread


def own_class(y: Array) -> tuple[Array, Array]:
    """Indexes each row's own class."""
    return np.arange(len(y)), y


def probabilities(scores: Array) -> Array:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def from_flows(flows: Array, y: Array) -> Array:
    """β. Whatever `flows` holds for a row's own class is ignored."""
    beta = -flows
    beta[own_class(y)] = 0
    beta[own_class(y)] = -beta.sum(axis=1)
    return beta


def limited_flows(y: Array, beta: Array, factor: Array, room: Array) -> Array:
    """β with no negative flow, and each row's flows times its `factor` but within its `room`."""
    if len(y) >= COMPILED_ROWS:
        from dualgap.problems.losses import softmax_jit

        return _by_rows(softmax_jit.limited_flows, beta.shape, y, factor, room, beta)
    flows = np.maximum(-factor[:, None] * beta, 0)
    flows[own_class(y)] = 0
    sent = flows.sum(axis=1)
    over = sent > room
    flows[over] *= (room[over] / sent[over])[:, None]
    return from_flows(flows, y)


def _outflows(y: Array, beta: Array) -> Array:
    """The sum of each row's flows. It is NaN if one of them is negative."""
    if len(y) >= COMPILED_ROWS:
        from dualgap.problems.losses import softmax_jit

        return _by_rows(softmax_jit.outflows, y.shape, y, beta)
    flows = np.where(beta > 0, np.nan, -beta)
    flows[own_class(y)] = 0
    return np.asarray(flows.sum(axis=1))


def _by_rows(
    kernel: Callable[..., None], shape: tuple[int, ...], y: Array, *arrays: Array
) -> Array:
    """What `kernel(y, *arrays, out)` writes, with the rows shared among the threads."""
    out, height = buffers.empty(shape), _TASK_ENTRIES // arrays[-1].shape[1] + 1

    def task(start: int) -> None:
        cut = slice(start, start + height)
        parts = (np.ascontiguousarray(array[cut], np.float64) for array in arrays)
        kernel(y[cut], *parts, out[cut])

    parallel_map(task, range(0, len(y), height))
    return out


class Softmax(Loss):
    """log Σₖ exp fₖ − f_y."""

    targets = "classes"
    lipschitz = 2.0  # against the largest change in any class's score
    smoothness = 0.5
    cone = "exponential"
    formula = "(log Σₖ exp fₖ − f_y)"

    def primal_term(self, y: Array, cost: Array, f: Any) -> Term:
        import cvxpy as cp

        scores = cp.Variable(f.shape, name="f")
        named = scores == f
        own = cp.sum(cp.multiply(np.eye(f.shape[1])[y], scores), axis=1)
        losses = cp.log_sum_exp(scores, axis=1) - own
        return Term(cost @ losses, [named], lambda: named.dual_value)

    def dual_term(self, y: Array, cost: Array, alpha: Any) -> Term:
        """Σ c H(p), over probabilities p with α = c(e_y − p)."""
        import cvxpy as cp

        P, Y = cp.Variable(alpha.shape, name="p"), np.eye(alpha.shape[1])[y]
        constraints = [alpha == cp.multiply(cost[:, None], Y - P), cp.sum(P, axis=1) == 1]
        return Term(cost @ cp.sum(cp.entr(P), axis=1), constraints)

    def value(self, y: Array, f: Array) -> Array:
        if len(y) >= COMPILED_ROWS:
            from dualgap.problems.losses import softmax_jit

            return _by_rows(softmax_jit.losses, y.shape, y, f)
        best = own_class(f.argmax(axis=1))
        odds = np.exp(f - f[best][:, None])
        odds[best] = 0  # so that a tiny loss keeps its digits
        return np.asarray(np.log1p(odds.sum(axis=1)) + (f[best] - f[own_class(y)]))

    def derivative(self, y: Array, f: Array) -> Array:
        return -from_flows(probabilities(f), y)

    def conjugate(self, y: Array, u: Array) -> Array:
        """Minus the entropy of e_y + u. The own class is kept apart, as it is often all but 1."""
        others = u.copy()
        others[own_class(y)] = 0
        wrong = np.minimum(others.sum(axis=1), 1 - 2.0**-53)
        return np.asarray((1 - wrong) * np.log1p(-wrong) - entr(others).sum(axis=1))

    def dual_values(self, y: Array, cost: Array, beta: Array) -> Array:
        if len(y) >= COMPILED_ROWS:
            from dualgap.problems.losses import softmax_jit

            return _by_rows(softmax_jit.entropies, y.shape, y, cost, beta)
        return -cost * self.conjugate(y, beta / np.where(cost > 0, -cost, -1.0)[:, None])

    def dual_total(self, y: Array, cost: Array, beta: Array) -> Sum:
        total = float(self.dual_values(y, cost, beta).sum())
        return Sum(total, total + float(beta[own_class(y)].sum()))

    def multipliers(self, y: Array, cost: Array, f: Array) -> Array:
        return from_flows(probabilities(f) * cost[:, None], y)

    def steepest(self, y: Array, f: Array, error: float | Array) -> Array:
        """‖ℓ′‖₁ is twice the chance of a wrong class, which never exceeds the loss."""
        return np.asarray(2 * np.minimum(self.value(y, f) * np.exp(2 * error), 1))

    def clip(self, y: Array, cost: Array, beta: Array) -> Array:
        room = cost * (1 - gamma(4 * beta.shape[1]))  # so that `contains` is beyond doubt
        return limited_flows(y, beta, np.ones(len(y)), room)

    def contains(self, y: Array, cost: Array, beta: Array) -> bool:
        """The own class's entry must be the sum of the flows, to within that sum's rounding."""
        sent, error = _outflows(y, beta), gamma(beta.shape[1])
        agrees = np.abs(beta[own_class(y)] - sent) <= 2 * error * sent
        return bool((agrees & (sent * (1 + error) <= cost)).all())

    def best_intercepts(self, y: Array, cost: Array, scores: Array) -> tuple[Array, Array]:
        from scipy.optimize import minimize

        def objective(b: Array) -> tuple[float, Array]:
            slope = -self.multipliers(y, cost, scores + b).sum(axis=0)
            return self.total(y, cost, scores + b).value / cost.sum(), slope / cost.sum()

        b = minimize(objective, -scores.mean(axis=0), jac=True, tol=1e-12).x
        return b - b.mean(), b - b.mean()
