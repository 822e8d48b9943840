"""Random constraints, each written once for both CVXPY and NumPy, around a point that obeys them."""

import warnings
from collections.abc import Callable
from types import SimpleNamespace
from typing import NamedTuple

import cvxpy as cp
import numpy as np

NUMPY = SimpleNamespace(
    abs=np.abs, diff=np.diff, max=np.max, multiply=np.multiply, norm2=np.linalg.norm, sum=np.sum,
    norm1=lambda x: np.abs(x).sum(), sum_squares=lambda x: x @ x, log_sum_exp=np.logaddexp.reduce,
)  # fmt: skip


class Rule(NamedTuple):
    """left(xp, w, b) ≤ right, or equal to it, where xp is `cvxpy` or `NUMPY`."""

    kind: str
    left: Callable
    right: np.ndarray
    equality: bool = False

    def stated(self, w, b, right=None):
        left, right = self.left(cp, w, b), self.right if right is None else right
        if self.kind == "cone":
            return cp.SOC(cp.Constant(right), left.args[0])
        return left == right if self.equality else left <= right

    def violation(self, w, b, unit):
        """The worst entry's excess over the size of that entry's own terms."""
        left = self.left(NUMPY, w, b)
        size = np.abs(left) + np.abs(self.right) + np.abs(self.left(NUMPY, w, b + 1) - left)
        for step in np.diag(np.abs(w) + unit):
            size = size + np.abs(self.left(NUMPY, w + step, b) - left)
        excess = np.abs(left - self.right) if self.equality else left - self.right
        return float(np.max(excess / size))


KINDS = (
    "bounds", "signs", "half-spaces", "equation", "order", "entries", "norm1", "norm2", "cone",
    "squares", "largest", "log-sum-exp", "prediction", "parameter",
)  # fmt: skip


def draw_rule(kind, random, w0, b0, unit, row):
    """`unit` is the natural size of each coefficient, and `row` is a row of X."""
    d = len(w0)
    A = random.normal(size=(random.integers(1, 5), d)) / unit
    signs = np.where(w0 < 0, 1.0, -1.0)
    per = 1 / unit if random.random() < 0.7 else np.full(d, 1 / np.median(unit))
    rising = np.sign(np.diff(w0 * per))
    if kind == "order" and d == 1:
        kind = "signs"

    def left(xp, w, b):
        z = xp.multiply(per, w)
        match kind:
            case "bounds" | "entries":
                return xp.abs(w)
            case "signs":
                return xp.multiply(signs, w)
            case "half-spaces":
                return A @ w
            case "equation":
                return A[0] @ w
            case "order":
                return xp.multiply(-rising, xp.diff(z))
            case "norm1" | "parameter":
                return xp.norm1(z)
            case "norm2" | "cone":
                return xp.norm2(z)
            case "squares":
                return xp.sum_squares(z)
            case "largest":
                return xp.max(A @ w)
            case "log-sum-exp":
                return xp.log_sum_exp(z)
        return row @ w + b

    right = left(NUMPY, w0, b0)
    if kind in ("signs", "order"):
        right = 0 * right
    elif kind != "equation":
        right = right + np.abs(right) * 10 ** random.uniform(-2, 0, np.shape(right))
    return Rule(kind, left, right, kind == "equation")


def contradiction(random, unit):
    """Two rules that no w obeys: a half-space that misses another, or misses a ball."""
    a, apart = random.normal(size=len(unit)), 1 + 10 ** random.uniform(-3, 1)
    a /= np.linalg.norm(a)
    far = Rule("far", lambda xp, w, b: -(a / unit) @ w, -apart)
    if random.random() < 0.5:
        return [far, Rule("near", lambda xp, w, b: (a / unit) @ w, 1.0)]
    return [far, Rule("ball", lambda xp, w, b: xp.norm2(xp.multiply(1 / unit, w)), 1.0)]


def too_tight(X):
    """Bounds that keep every w·x within ±0.5, so that no margin reaches 1 in both classes."""
    largest = np.abs(X).max(axis=0)
    return Rule("bounds", lambda xp, w, b: xp.abs(w), 0.5 / X.shape[1] / (largest + (largest == 0)))


def rival(exact, rules, anchor, unit):
    """A model that obeys the rules, from a program of our own on Clarabel, or None."""
    live = exact.live
    X, cost = exact.centred[live].astype(float), exact.cost[live].astype(float)
    z, c = cp.Variable(len(unit)), cp.Variable()
    w, origin = cp.multiply(unit, z), (exact.X[0] - exact.centred[0]).astype(float)
    b = c - origin @ w if exact.intercept else 0.0
    f = (X * unit) @ z + exact.intercept * c + (exact.offset + 0 * exact.y)[live].astype(float)
    m = cp.multiply(exact.y[live].astype(float), f)
    objective = cp.sum_squares(cp.multiply(np.sqrt(exact.l2.astype(float)), w)) / 2
    if exact.l1.any():
        objective += exact.l1.astype(float) @ cp.abs(w)
    objective += sum(float(p) * cp.norm2(w[columns]) for columns, p in exact.groups)
    constraints = [rule.stated(w, b) for rule in rules]
    if exact.hard:
        constraints.append(m >= 1 + 1e-8)
    elif exact.loss == "logistic":
        objective += cost @ cp.logistic(-m)
    else:
        objective += cost @ cp.pos(1 - m) ** (1 if exact.loss == "hinge" else 2)
    program = cp.Problem(cp.Minimize(objective / float(exact.primal(*anchor))), constraints)
    try:
        with warnings.catch_warnings(action="ignore"):  # the model is checked below
            program.solve("CLARABEL")
    except cp.SolverError:
        return None
    if z.value is None:
        return None
    found = w.value, float(b.value) if exact.intercept else 0.0
    for share in (0, 1e-8, 1e-6, 1e-4, 1e-2):  # the anchor is strictly feasible
        w, b = (ours + share * (safe - ours) for ours, safe in zip(found, anchor, strict=True))
        obeys = all(rule.violation(w, b, unit) <= 1e-12 * rule.equality for rule in rules)
        if obeys and (not exact.hard or exact.least_margin(w, b) >= 1):
            return w, b
    return None
