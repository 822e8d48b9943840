"""Writes random models in random spellings, and holds each answer to Clarabel's on the same model.

Half are changed slightly, so that reading one as its ordinary neighbour gives a wrong value. For
the long run: python -m tests.cvxpy_bridge.rewriting 0 10000
"""

import sys
import warnings
from collections import Counter

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

import dualgap as dg

CHANGES = [
    "scaled score", "shifted score", "constant", "prior", "linear term", "shared slack",
    "slack budget", "robust", "floor", "no axis", "penalised intercept", "uneven margin",
    "second loss", "bounds", "tied", "other data", "uneven penalty",
]  # fmt: skip


class Writer:
    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.n, self.d = int(rng.integers(10, 17)), int(rng.integers(2, 4))
        self.change = self.pick(*CHANGES) if seed % 2 else None
        self.X = rng.standard_normal((self.n, self.d))
        self.y = np.resize([1.0, -1.0], self.n)
        self.X[:, 0] += 0.5 * self.y
        self.target = self.X @ rng.standard_normal(self.d) + rng.standard_normal(self.n)
        self.rules = []

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def one_of(self, *spellings):
        return self.pick(*spellings)()

    def number(self, low=0.3, high=2.0):
        return float(self.rng.uniform(low, high))

    def at_most(self, left, right):
        self.rules.append(
            self.one_of(
                lambda: left <= right,
                lambda: 2 * (right - left) >= 0,
                lambda: cp.NonNeg(right - left),
            )
        )

    def coefficients(self):
        d = self.d
        self.w, self.b = self.one_of(
            lambda: (cp.Variable(d), cp.Variable()),
            lambda: (cp.Variable((d, 1))[:, 0], -cp.Variable(1)),
            lambda: ((theta := cp.Variable(d + 1))[1:], theta[0]),
            lambda: (cp.Variable(d), cp.Constant(0.0)),
        )

    def score(self, X=None):
        X, w, b = self.X if X is None else X, self.w, self.b
        return self.one_of(
            lambda: X @ w + b,
            lambda: b + w @ X.T,
            lambda: sp.csr_array(X) @ w + b,
            lambda: cp.Parameter(X.shape, value=X) @ w + b * np.ones(self.n),
            lambda: np.c_[X, np.ones(self.n)] @ cp.hstack([w, b]),
            lambda: X[:, :1] @ w[:1] + X[:, 1:] @ w[1:] + b,
            lambda: (2 * X) @ (w / 2) + b,
            lambda: self.named(X @ w + b),
        )

    def named(self, expression):
        variable = cp.Variable(expression.shape)
        self.rules.append(self.pick(variable == expression, expression == variable))
        return variable

    def changed_score(self):
        other = self.X + 0.5 * np.eye(self.n, self.d)[::-1]
        f = self.score(other if self.change == "other data" else None)
        if self.change == "shifted score":
            return f + self.rng.standard_normal(self.n)
        return 1.2 * f if self.change == "scaled score" else f

    def margin(self):
        f, y = self.changed_score(), self.y
        return self.one_of(
            lambda: cp.multiply(y, f), lambda: np.diag(y) @ f, lambda: cp.multiply(f, 3 * y) / 3
        )

    def added(self, losses):
        return self.one_of(
            lambda: cp.sum(losses),
            lambda: cp.mean(losses),
            lambda: self.rng.uniform(0.5, 2, self.n) @ losses,
            lambda: cp.sum(losses[:4]) + 2 * cp.sum(losses[4:]),
        )

    def slack(self, *bounds):
        xi = cp.Variable(
            () if self.change == "shared slack" else self.n, nonneg=self.pick(0, 1) > 0
        )
        for bound in bounds:
            self.at_most(bound, xi)
        if not xi.is_nonneg():
            self.at_most(0.3 if self.change == "floor" else 0, xi)
        xi = xi + np.zeros(self.n)
        if self.change == "slack budget":
            self.at_most(cp.sum(xi[:2]), 0.1)
        return xi

    def pos(self, u):
        if self.change == "robust":
            u = u + 0.2 * cp.norm(self.w)
        floor = 0.3 if self.change == "floor" else 0
        return self.one_of(
            lambda: cp.maximum(floor, u),
            lambda: cp.neg(-u),
            lambda: cp.pos(2 * u) / 2,
            lambda: self.slack(u),
            lambda: self.slack(u),
        )

    def softplus(self, u):
        def cones():
            t, p, q = (cp.Variable(self.n) for _ in range(3))
            ones = np.ones(self.n)
            self.rules += [cp.ExpCone(u - t, ones, p), cp.ExpCone(-t, ones, q)]
            self.rules.append(p + q <= (1.3 if self.change == "floor" else 1))
            return t

        def epigraph():
            self.at_most(cp.logistic(u), t := cp.Variable(self.n))
            return t

        if self.change == "no axis":
            return cp.log_sum_exp(cp.vstack([np.zeros(self.n), u])) + np.zeros(self.n)
        return self.one_of(
            lambda: cp.logistic(u),
            lambda: cp.logistic(-u) + u,
            lambda: cp.log_sum_exp(cp.vstack([u, np.zeros(self.n)]), axis=0),
            cones,
            epigraph,
        )

    def shortfall(self):
        uneven = self.change == "uneven margin"
        return (self.rng.uniform(0.5, 2, self.n) if uneven else 1) - self.margin()

    def likelihood(self):
        labels = self.pick(1.0 * (self.y > 0), 0.5 + 0.4 * self.y)
        hits = self.one_of(
            lambda: labels @ self.score(),
            lambda: cp.sum(cp.multiply(self.score(), labels)),
            lambda: labels @ self.X @ self.w + labels.sum() * cp.sum(self.b),
        )
        return cp.sum(self.softplus(self.changed_score())) - hits

    def hard_margin(self):
        self.X[:, 0] = self.y * (np.abs(self.X[:, 0]) + 0.3)
        self.at_most(self.shortfall(), 0)
        return 0

    def regression(self):
        r = self.changed_score() - self.target
        return self.one_of(
            lambda: cp.sum_squares(r),
            lambda: self.added(r**2),
            lambda: cp.norm(-r) ** 2 / 2,
            lambda: cp.norm1(r),
            lambda: self.added(cp.huber(2 * r, 0.7)),
            lambda: self.added(cp.maximum(0.3 * r, -0.7 * r)),
            lambda: self.added(self.pos(cp.abs(r) - 0.2)),
            lambda: self.added(self.slack(r - 0.2, -r - 0.2)),
            lambda: cp.sum(self.slack(r - 0.1) + self.slack(-0.3 - r)),
        )

    def loss(self):
        return self.one_of(
            lambda: self.added(self.softplus(-self.margin())),
            self.likelihood,
            lambda: self.added(self.pos(self.shortfall())),
            lambda: self.added(cp.max(cp.vstack([self.shortfall(), np.zeros(self.n)]), axis=0)),
            lambda: self.added(cp.square(self.pos(self.shortfall()))),
            self.hard_margin,
            self.regression,
            self.regression,
        )

    def penalty(self):
        w = self.w - 0.4 if self.change == "prior" else self.w
        if self.change == "uneven penalty":
            w = cp.multiply(self.rng.uniform(0.5, 2, self.d), w)
        if self.change == "penalised intercept":
            w = cp.hstack([w, self.b])

        def enclosed():
            t = cp.Variable(w.size)
            self.at_most(w, t)
            self.at_most(-t, w)
            return cp.sum(t)

        return self.one_of(
            lambda: cp.sum_squares(w),
            lambda: cp.sum(cp.square(2 * w)) / 4,
            lambda: cp.quad_form(w, np.eye(w.size)),
            lambda: cp.norm(w) ** 2,
            lambda: cp.norm(w),
            lambda: cp.norm1(w),
            lambda: cp.sum(cp.abs(w)) + cp.sum_squares(w),
            lambda: cp.norm(w[:2]) + cp.sum(cp.abs(w[1:][1:] if w.size > 2 else 0)),
            enclosed,
        )

    def primal(self):
        self.coefficients()
        strength = self.pick(self.number(), cp.Parameter(nonneg=True, value=self.number()))
        objective = self.loss() + 0.3 * strength * self.penalty()
        if self.change == "linear term":
            objective += 0.05 * cp.sum(self.w)
        if self.change == "second loss":
            objective += cp.sum(cp.pos(self.score() - 0.5))
        if self.change == "bounds":
            self.at_most(self.pick(self.w[1], cp.norm(self.w[1:]), cp.abs(self.w[1:])), 0.1)
        if self.change == "tied":
            self.rules.append(cp.sum(self.score()[:3]) == 0.2)
        return objective

    def dual(self):
        X, y, C = self.X, self.y, self.number()
        alpha, K = cp.Variable(self.n), np.exp(X @ X.T / 4)
        signs = np.roll(y, 1) * np.r_[-1, np.ones(self.n - 1)] if self.change == "other data" else y
        gram = self.one_of(
            lambda: cp.sum_squares(X.T @ cp.multiply(signs, alpha)),
            lambda: cp.norm(alpha @ (X * signs[:, None])) ** 2,
            lambda: cp.quad_form(alpha, cp.psd_wrap(np.outer(signs, signs) * (X @ X.T))),
            lambda: cp.quad_form(cp.multiply(signs, alpha), K, assume_PSD=True),
        )
        self.at_most(0.01 if self.change == "floor" else 0, alpha)
        if self.pick(True, True, False):
            self.at_most(alpha, self.pick(C, C * np.where(y > 0, 2, 1)))
        else:
            gram += C * cp.sum_squares(alpha - (0.1 if self.change == "prior" else 0))
        if self.pick(True, True, False):
            self.rules.append(self.pick(y, -2 * y) @ alpha == (0.2 if self.change == "tied" else 0))
        if self.change == "slack budget":
            self.at_most(cp.sum(alpha), 1)
        gains = self.rng.uniform(0.5, 2, self.n) if self.change == "uneven margin" else 1
        return self.number() * gram - cp.sum(cp.multiply(gains, alpha))

    def softmax(self):
        Y = np.eye(3)[np.arange(self.n) % 3]
        W, b = cp.Variable((self.d, 3)), cp.Variable((1, 3))
        Z = self.one_of(lambda: self.X @ W + b, lambda: (W.T @ self.X.T).T)
        other = {"scaled score": 1.2 * Z, "shifted score": Z + Y[::-1]}.get(self.change, Z)
        normaliser = cp.log_sum_exp(other, axis=0 if self.change == "no axis" else 1)
        hits = self.one_of(
            lambda: cp.sum(cp.multiply(Y, Z)),
            lambda: cp.sum(Z[np.arange(self.n), Y.argmax(axis=1)]),
        )
        W = cp.multiply(W, np.array([[1, 2, 3]])) if self.change == "uneven penalty" else W
        penalty = self.one_of(lambda: cp.sum_squares(W), lambda: cp.sum(cp.abs(W)))
        return cp.sum(normaliser) - hits + self.number() * penalty

    def problem(self):
        objective = self.one_of(*[self.primal] * 7, self.dual, self.dual, self.softmax)
        objective = self.number() * objective + (-3 if self.change == "constant" else 0)
        return cp.Problem(self.pick(cp.Minimize(objective), cp.Maximize(-objective)), self.rules)


def stationarity(problem):
    """How far the Lagrangian, at the problem's own duals, can fall below its value."""
    sense = 1 if isinstance(problem.objective, cp.Minimize) else -1
    value, lagrangian, kept = sense * problem.value, sense * problem.objective.expr, []
    for rule in problem.constraints:
        if isinstance(rule, cp.ExpCone):
            parts = zip(rule.dual_value, rule.args, strict=True)
            lagrangian -= sum(cp.sum(cp.multiply(dual, arg)) for dual, arg in parts)
        else:
            sign = -1 if isinstance(rule, cp.NonNeg) else 1
            assert np.shape(rule.dual_value) == rule.shape or rule.size == 1
            lagrangian += cp.sum(
                cp.multiply(np.reshape(rule.dual_value, rule.shape), sign * rule.expr)
            )
    kept = [cp.abs(variable - variable.value) <= 1 for variable in problem.variables()]
    return value - cp.Problem(cp.Minimize(lagrangian), kept).solve(solver="CLARABEL")


def outcome(seed, duals=False):
    """Raises an AssertionError if the answer is wrong."""
    writer = Writer(seed)
    problem, kind = writer.problem(), "changed" if writer.change else "equivalent"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            solution = dg.solve(problem, tol=1e-8)
        except dg.InfeasibleError:
            solution = None
        except ValueError as error:
            # The final check is a safety net, so the reader must not lean on it.
            assert not str(error).startswith(("The certificate", "The solution")), (seed, error)
            return f"{kind}, declined: {str(error).partition(':')[0][-50:]}"
        if solution and solution.status != "optimal":
            return f"{kind}, {solution.status}"
        status, value = problem.status, problem.value
        if duals and solution:
            assert stationarity(problem) < 2e-3 * (1 + abs(value)), seed
        problem.solve(solver="CLARABEL")
    if "inaccurate" in problem.status:
        return f"{kind}, solved, but not by Clarabel"
    assert status == problem.status, (seed, status, problem.status)
    assert value == problem.value or abs(value - problem.value) <= 1e-6 * (abs(value) + 0.1), seed
    return f"{kind}, solved"


if __name__ == "__main__":
    start, stop = map(int, sys.argv[1:])
    counts = Counter(outcome(seed, duals=seed % 20 < 2) for seed in range(start, stop))
    print(*(f"{count:6} {name}" for name, count in sorted(counts.items())), sep="\n")
