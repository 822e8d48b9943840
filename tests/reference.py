"""An evaluator that shares no code with the product.

It works in `np.longdouble`, or in `Decimal`. Long double is only float64 on some platforms, so
`Mathematics.error` estimates the evaluator's own rounding, and no verdict may be finer than that.
"""

from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from itertools import permutations

import numpy as np
import scipy.sparse as sp
from scipy.optimize import linprog

LONG = np.longdouble
EPS = float(np.finfo(LONG).eps)
ALIASED = 1e-13  # a column this near the span of the others differs from it only by rounding
MARGIN_LOSSES = ("logistic", "hinge", "squared_hinge")


def long(values):
    return (values.toarray() if sp.issparse(values) else np.asarray(values)).astype(LONG)


def decimals(values):
    """Every float64 is a decimal, so this conversion is exact."""
    return np.frompyfunc(Decimal, 1, 1)(np.asarray(values, float))


def _log(x):
    return np.frompyfunc(Decimal.ln, 1, 1)(x) if x.dtype == object else np.log(x)


def _log1p(x):
    return _log(1 + x) if x.dtype == object else np.log1p(x)


def _entropy(others):
    """Of each row's distribution, given every probability but one, which may be all but 1."""
    total = others.sum(axis=1)
    total[total >= 1] = 0 * total[total >= 1]
    last = (1 - total) * _log1p(-total)
    return -(others * _log(np.where(others > 0, others, others + 1))).sum(axis=1) - last


def gram(X, kernel, gamma, degree=3, coef0=0.0, number=long):
    X, gamma = number(X), number(gamma)
    if kernel == "poly":
        return (gamma * (X @ X.T) + number(coef0)) ** degree
    power = 2 if kernel == "rbf" else 1
    return np.exp(-gamma * sum(np.abs(x[:, None] - x) ** power for x in X.T))


def typical(X):
    """The median size of each column's non-zero entries, which no outlier sways."""
    ordered, zeros = np.sort(np.abs(X), axis=0), (X == 0).sum(axis=0)
    return ordered[(zeros + len(X) - 1) // 2, np.arange(X.shape[1])]


def orthonormal(Z):
    """Gram-Schmidt, twice over: Q = ZT without aliased columns, and each column's new share."""
    Q, T, shares = Z.T.copy(), np.eye(Z.shape[1], dtype=LONG), np.zeros(Z.shape[1])
    for j, size in enumerate(np.sqrt((Z * Z).sum(axis=0))):
        for _ in range(2):
            along = Q[:j] @ Q[j]
            Q[j] -= along @ Q[:j]
            T[j] -= along @ T[:j]
        length = np.sqrt(Q[j] @ Q[j])
        shares[j] = length / size if size else 0
        factor = 1 / length if shares[j] > ALIASED else 0
        Q[j] *= factor
        T[j] *= factor
    return Q.T, T.T, shares


@dataclass
class Mathematics:
    """Minimise Σ l1|w| + ½ Σ l2 w² + Σ p‖w_g‖ + Σ cost ℓ(y, Xw + b + offset).

    With `kernel`, X is the Gram matrix and w an expansion on it. An infinite cost is a hard margin.
    y is ±1 for margin losses, class codes for "softmax", and all 1 for "novelty".
    """

    loss: str  # a margin loss, "softmax", "squares", "insensitive" or "novelty"
    X: np.ndarray
    y: np.ndarray
    cost: np.ndarray
    l1: np.ndarray
    l2: np.ndarray
    groups: list = field(default_factory=list)  # (columns, p)
    intercept: bool = True
    kernel: bool = False
    offset: np.ndarray = 0
    epsilon: float = 0
    nu: float = 0

    def __post_init__(self):
        self.live = self.cost > 0
        self.hard = bool((self.cost == np.inf).any())
        self.free = (self.l1 == 0) & (self.l2 == 0)
        for columns, p in self.groups:
            self.free[columns] &= p == 0
        if self.loss == "softmax":
            self.own = self.y[:, None] == np.arange(self.y.max() + 1)

    @cached_property
    def centred(self):
        """X as the dual sees it: where Σβ = 0, a shift changes nothing but the rounding."""
        if self.kernel or self.loss == "novelty" or not self.intercept:
            return self.X
        return self.X - np.sort(self.X, axis=0)[len(self.X) // 2]

    @cached_property
    def unpenalised(self):
        """The live rows of the intercept's column and of those with no penalty."""
        Z = np.column_stack([np.full(len(self.X), LONG(self.intercept)), self.X[:, self.free]])
        return Z * self.live[:, None]

    @cached_property
    def basis(self):
        return orthonormal(self.unpenalised)

    def scores(self, w, b):
        return self.X @ w + b + self.offset

    def losses(self, f):
        """Each row's ℓ."""
        match self.loss:
            case "logistic":
                return np.maximum(-self.y * f, 0) + _log1p(np.exp(-np.abs(f)))
            case "hinge":
                return np.maximum(1 - self.y * f, 0)
            case "squared_hinge":
                return np.maximum(1 - self.y * f, 0) ** 2
            case "squares":
                return (f - self.y) ** 2 / 2
            case "insensitive":
                return np.maximum(np.abs(f - self.y) - self.epsilon, 0)
            case "novelty":
                return np.maximum(-f, 0)
        top = np.sort(f, axis=1)
        return top[:, -1] - f[self.own] + _log1p(np.exp(top[:, :-1] - top[:, -1:]).sum(axis=1))

    def penalty(self, w):
        if self.kernel:
            return w @ (self.X @ w) / 2
        W = w.reshape(len(w), -1)
        norms = sum(p * np.sqrt((W[columns] ** 2).sum()) for columns, p in self.groups)
        return (self.l1 @ np.abs(W) + self.l2 @ W**2 / 2).sum() + norms

    def primal(self, w, b):
        """For a hard margin, the caller must also see that `least_margin` is 1."""
        if self.hard:
            return self.penalty(w)
        value = self.penalty(w) + self.cost @ self.losses(self.scores(w, b))
        return value + self.nu * self.cost.sum() * b if self.loss == "novelty" else value

    def least_margin(self, w, b):
        return (self.y * self.scores(w, b))[self.live].min()

    def signed(self, alpha):
        """β from α, and α from β."""
        return alpha * self.y if self.loss in MARGIN_LOSSES else alpha

    def feasible(self, beta):
        """β in the domain of the loss's conjugate, and balanced if there is an intercept."""
        if self.loss == "softmax":
            return self._feasible_flows(beta)
        alpha = self.signed(beta) * self.live
        if self.loss != "squares":
            alpha = np.maximum(alpha, -self.cost if self.loss == "insensitive" else 0 * alpha)
        if self.loss not in ("squares", "squared_hinge"):
            alpha = np.minimum(alpha, self.cost)
        centre = self.nu * self.cost if self.loss == "novelty" else 0
        beta = self.signed(alpha) - centre
        up, down = beta[beta > 0].sum(), -beta[beta < 0].sum()
        if self.intercept and up != down:
            heavier = beta > 0 if up > down else beta < 0
            beta[heavier] = beta[heavier] * min(up, down) / max(up, down)
        return beta + centre

    def _feasible_flows(self, beta):
        """Row i sends −βᵢₖ to class k. Balanced flows are cycles, so drop what is in no cycle."""
        flows = np.maximum(-beta, 0 * beta) * ~self.own
        over = flows.sum(axis=1) > self.cost
        flows[over] *= (self.cost[over] / flows[over].sum(axis=1))[:, None]
        if self.intercept:
            between = self.own.T @ flows
            left, classes = between.copy(), range(len(between))
            for cycle in (c for size in classes[1:] for c in permutations(classes, size + 1)):
                if cycle[0] == min(cycle):
                    edges = cycle, cycle[1:] + cycle[:1]
                    left[edges] -= left[edges].min()
            flows *= ((between - left) / np.where(between > 0, between, between + 1))[self.y]
        return self.own * flows.sum(axis=1)[:, None] - flows

    def _gain(self, beta):
        """−Σ c ℓ*(−β/c)."""
        shift = (beta * self.offset).sum()
        alpha, cost, y = self.signed(beta)[self.live], self.cost[self.live], self.y[self.live]
        match self.loss:
            case "logistic":
                return cost @ _entropy((alpha / cost)[:, None]) - shift
            case "hinge":
                return alpha.sum() - shift
            case "squared_hinge":
                return (alpha - alpha**2 / (4 * cost)).sum() - shift
            case "squares":
                return (alpha * y - alpha**2 / (2 * cost)).sum() - shift
            case "insensitive":
                return (alpha * y - self.epsilon * np.abs(alpha)).sum() - shift
            case "novelty":
                return -shift
        others = (-alpha / cost[:, None])[~self.own[self.live]]
        return cost @ _entropy(others.reshape(len(cost), -1))

    def _gauge(self, V):
        """The largest multiple of the dual ball of a norm penalty that V reaches."""
        lasso = (self.l2 == 0) & (self.l1 > 0)
        ratios = [np.sqrt((V[columns] ** 2).sum()) / p for columns, p in self.groups if p > 0]
        return max([0, *ratios, *(np.abs(V[lasso]).max(axis=1) / self.l1[lasso])])

    def dual(self, beta):
        """The dual objective of a feasible β, which must also be orthogonal to the free columns."""
        if self.kernel:
            return self._gain(beta) - self.penalty(beta)
        V = (self.centred.T @ beta).reshape(self.X.shape[1], -1)
        if (gauge := self._gauge(V)) > 1:
            beta, V = beta / gauge, V / gauge
        ridge = self.l2 > 0
        excess = np.maximum(np.abs(V[ridge]) - self.l1[ridge, None], 0)
        return self._gain(beta) - (excess**2 / (2 * self.l2[ridge, None])).sum()

    def lower_bound(self, beta, f, enough=np.inf):
        """The dual value of any β, repaired until it is `enough`.

        What then remains of β along the free columns is charged at the size of the scores f.
        """
        beta, best = self.feasible(beta), -np.inf if self.loss == "novelty" else 0
        if not self.free.any():
            return max(best, self.dual(beta))
        for _ in range(4):
            charge = np.linalg.norm(self.basis[0].T @ beta) * self._size(f)
            if (best := max(best, self.dual(beta) - charge)) >= enough:
                break
            beta = self.feasible(beta - self._correction(beta))
        return best

    def _size(self, f):
        """With an intercept Σβ = 0, so a constant in a regression's scores is not charged."""
        f, y = f[self.live], self.y[self.live]
        if self.intercept and self.loss in ("squares", "insensitive"):
            f, y = f - f.mean(), y - y.mean()
        return np.linalg.norm(f) + np.linalg.norm(y)

    def _correction(self, beta):
        """Newton's change in β that makes it orthogonal to the free columns."""
        Z, cost = self.unpenalised, np.where(self.live, self.cost, 1)
        if self.loss == "softmax":  # diag(p) − ppᵀ = BBᵀ, and the last class is redundant
            p = np.maximum(self.own - beta / cost[:, None], 0)
            B = (np.eye(p.shape[1]) - p[:, :, None]) * np.sqrt(self.cost[:, None] * p)[:, None]
            Q, T, _ = orthonormal(np.einsum("ij,ikl->iljk", Z, B[:, :-1]).reshape(p.size, -1))
            step = Q @ (T.T @ (Z.T @ beta[:, :-1]).ravel())
            return np.einsum("ikl,il->ik", B, step.reshape(p.shape))
        room = {"squares": self.cost, "squared_hinge": np.abs(beta)}
        root = np.sqrt(room.get(self.loss, np.abs(beta * (1 - np.abs(beta) / cost))))
        Q, T, _ = orthonormal(root[:, None] * Z)
        return root * (Q @ (T.T @ (Z.T @ beta)))

    def score_error(self, w, b, eps=EPS):
        return 4 * eps * (np.abs(self.X) @ np.abs(w) + np.abs(b) + np.abs(self.offset))

    def error(self, w, b, beta, eps=EPS):
        """About how far arithmetic with this `eps` can move the two objectives."""
        f, noise, beta = self.scores(w, b), self.score_error(w, b, eps), np.abs(beta)
        total = (beta * noise).sum()
        if not self.hard:
            noise = noise * (2 * self.own - 1) if self.loss == "softmax" else noise
            total += self.cost @ (self.losses(f + noise) - self.losses(f)).clip(0)
            total += self.cost @ (self.losses(f - noise) - self.losses(f)).clip(0)
        size = abs(self.primal(w, b))
        if self.kernel:
            return total + 4 * eps * (beta @ np.abs(self.X) @ beta + size)
        V = 4 * eps * (np.abs(self.centred).T @ beta).reshape(len(w), -1)
        total += (V[self.l2 > 0] ** 2 / self.l2[self.l2 > 0, None]).sum()
        if self.free.any():
            shares = self.basis[2]
            least = shares[shares > ALIASED].min(initial=1)
            total += eps / least * np.linalg.norm(beta) * self._size(f)
        return total + size * (self._gauge(V) + 16 * eps)

    def separation_rows(self):
        """Z, such that θ separates if Zθ ≥ 0 and Zθ ≠ 0. θ is (w, b) on the free columns."""
        X = self.centred[self.live][:, self.free]
        return signed_rows(X, self.y[self.live], self.intercept, self.loss == "softmax")


def signed_rows(X, y, intercept=True, many=False):
    """y(x, 1) for each row or, with many classes, (x, 1) ⊗ (e_y − e_k) for each rival class k."""
    Z = np.column_stack([X, np.full(len(X), intercept)])
    if not many:
        return Z * y[:, None]
    units = np.eye(y.max() + 1)
    rows, rivals = np.nonzero(1 - units[y])
    return (Z[rows, :, None] * (units[y[rows]] - units[rivals])[:, None]).reshape(len(rows), -1)


def is_separated(Z):
    """Whether Konis's (2007) LP finds a direction that survives a check in full precision."""
    Z = Z[Z.any(axis=1)][:, Z.any(axis=0)]
    if not Z.size:
        return False
    Z = Z / typical(Z)
    Z /= np.abs(Z).max(axis=1, keepdims=True)
    A = Z.astype(float)
    found = linprog(
        -A.sum(axis=0), -A, np.zeros(len(A)), bounds=(-1, 1), options={"presolve": False}
    )
    if found.x is None:
        return False
    gain = Z @ found.x
    return bool(gain.max() > 1e-6 and gain.min() > -1e-14)


def bounds(solution, X, y, loss, C, weights=None, intercept=True, K=None):
    """The objective of a returned logistic or hinge model, and the lower bound from its α."""
    penalised, X = loss == "hinge" or np.isfinite(C), long(X if K is None else K)
    cost = long(np.ones(len(y)) if weights is None else weights)
    cost[cost > 0] *= C if penalised else 1
    l2 = np.full(X.shape[1], LONG(penalised))
    exact = Mathematics(loss, X, y, cost, 0 * l2, l2, intercept=intercept, kernel=K is not None)
    w = long(solution.coef if K is None else solution.model.expansion(len(y)))
    b = solution.intercept
    assert not exact.hard or exact.least_margin(w, b) > 1 - 1e-7
    return exact.primal(w, b), exact.lower_bound(long(solution.alpha) * y, exact.scores(w, b))


def assert_overlap(witness, X, y, intercept=True):
    """The witness is row weights under which the two classes' means coincide."""
    X = long(X)
    assert witness.min() >= 0 and witness.sum() > 0.5, "the witness is not a set of row weights"
    noise = 1e-14 * np.abs(X).T @ witness
    if intercept:
        sums = np.array([witness[y > 0].sum(), witness[y < 0].sum()])
        assert np.abs(sums - 1).max() <= 1e-10, "a class's witness weights do not sum to 1"
        X = X - np.median(X[witness > 0], axis=0)
    noise += 1e-9 * (np.abs(X).T @ witness + typical(X))
    assert (np.abs(X.T @ (witness * y)) <= noise).all(), "the witness's class means differ"


def assert_separates(witness, X, y, weights=None):
    """No row's margin falls along the witness, and some row's rises."""
    live = slice(None) if weights is None else weights > 0
    Z = signed_rows(long(X)[live], np.asarray(y)[live], many=witness.ndim > 1)
    gain = Z @ witness.ravel()
    noise = 1e-11 * np.maximum(np.abs(Z), typical(Z)) @ np.abs(witness.ravel())
    assert (gain >= -noise).all(), "a margin falls along the witness"
    assert gain.max() > max(-1e3 * gain.min(), 0), "no margin rises along the witness"


def standard_errors(exact, w, b, sandwich):
    """Of an unpenalised logistic fit: the intercept's, then w's. None if all but aliased."""
    m = exact.y * exact.scores(w, b)
    wrong, right = np.exp(-np.logaddexp(0, m)), np.exp(-np.logaddexp(0, -m))
    Z = exact.unpenalised[:, 0 if exact.intercept else 1 :]
    _, T, shares = orthonormal(np.sqrt(exact.cost * wrong * right)[:, None] * Z)
    if shares.min() < 1e-5:
        return None
    if sandwich:  # White's HC0, where a sampling weight scales its row's score
        T = T @ (Z @ T * (exact.cost * wrong)[:, None]).T
    return np.sqrt((T * T).sum(axis=1))
