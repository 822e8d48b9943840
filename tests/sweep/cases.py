"""Draws a problem from a seed, and states it twice: to the product, and to the evaluator."""

from dataclasses import dataclass, field

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

import dualgap as dg
from tests import reference
from tests.sweep import rules

# The name, its share of the draws, the constructor and the evaluator's loss.
FORMULATIONS = {
    "logistic": (3, "Logistic", "logistic"),
    "unpenalised": (3, "Logistic", "logistic"),
    "hard": (2, "HardMarginSVM", "hinge"),
    "soft": (3, "SoftMarginSVM", "hinge"),
    "squared hinge": (2, "SoftMarginSVM", "squared_hinge"),
    "unsquared": (0.7, "SoftMarginSVM", "hinge"),
    "kernel": (3, "KernelSVM", "hinge"),
    "multinomial": (1.5, "Multinomial", "softmax"),
    "unpenalised multinomial": (1, "Multinomial", "softmax"),
    "least squares": (1.5, "LeastSquares", "squares"),
    "ridge": (1, "LeastSquares", "squares"),
    "regression": (2, "RegressionSVM", "insensitive"),
    "novelty": (1.5, "NoveltySVM", "novelty"),
}
NO_PENALTY = ("unpenalised", "unpenalised multinomial", "least squares")
PENALTIES = ("L2", "L1", "ElasticNet", "GroupLasso")
TAKE_PENALTY = ("logistic", "soft", "squared hinge", "multinomial", "ridge", "regression")
TAKE_OFFSET = (
    "logistic",
    "unpenalised",
    "soft",
    "squared hinge",
    "least squares",
    "ridge",
    "regression",
)
TAKE_CONSTRAINTS = ("logistic", "unpenalised", "hard", "soft", "squared hinge")
KINDS = list(FORMULATIONS)


@dataclass
class Case:
    kind: str
    X: np.ndarray  # dense, in float32 or float64
    y: np.ndarray
    C: float = np.inf
    intercept: bool = True
    storage: str = "dense"  # or "sparse", "fortran", "dask"
    weights: np.ndarray | None = None
    class_weight: dict | None = None
    offset: np.ndarray | None = None
    kernel: dict = field(default_factory=dict)
    settings: dict = field(default_factory=dict)  # epsilon or nu
    penalty: tuple | None = None  # its name and its arguments
    rules: list = field(default_factory=list)
    unit: np.ndarray | None = None  # the natural size of each coefficient
    anchor: tuple | None = None  # a model that is known to be feasible
    infeasible: bool = False  # by construction
    solve: dict = field(default_factory=dict)
    traits: list = field(default_factory=list)

    @property
    def loss(self):
        return FORMULATIONS[self.kind][2]

    def __str__(self):
        optional = {
            "weights": self.weights,
            "class_weight": self.class_weight,
            "offset": self.offset,
        }
        words = [self.kind, "x".join(map(str, self.X.shape)), self.X.dtype, self.storage]
        words += [f"C={self.C:.2g}", *self.traits, *(rule.kind for rule in self.rules)]
        words += [name for name, value in optional.items() if value is not None]
        words += [self.kernel.get("kernel"), self.penalty and self.penalty[0], self.solve]
        words.append(None if self.intercept else "no intercept")
        return ", ".join(str(word) for word in words if word is not None)

    def problem(self):
        X, y = self.X.copy(order="F" if self.storage == "fortran" else "C"), self.y
        if self.storage == "sparse":
            X = sp.csr_array(X)
        elif self.storage == "dask":
            import dask.array as da

            X = da.from_array(X, (len(X) // 2 + 1, -1))
        given = {
            "sample_weight": self.weights,
            "class_weight": self.class_weight,
            "offset": self.offset,
        }
        options = {name: value for name, value in given.items() if value is not None}
        options |= self.kernel | self.settings
        if self.kind == "novelty":
            return dg.NoveltySVM(X, **{"kernel": "linear"} | options)
        options |= {
            "squared hinge": {"loss": "squared_hinge"},
            "unsquared": {"norm": "unsquared"},
        }.get(self.kind, {})
        if self.kind not in ("hard", *NO_PENALTY):
            options["C"] = self.C
        if self.penalty:
            options["penalty"] = getattr(dg, self.penalty[0])(**self.penalty[1])
        stated = [rule for rule in self.rules if rule.kind != "bounds"]
        for rule in self.rules:
            if rule.kind == "bounds":
                options["bounds"] = -rule.right, rule.right
        late = {r.kind: cp.Parameter(value=r.right / 3) for r in stated if r.kind == "parameter"}
        if stated:
            options["constraints"] = lambda w, b: {
                rule.kind: rule.stated(w.all, b, late.get(rule.kind)) for rule in stated
            }
        problem = getattr(dg, FORMULATIONS[self.kind][1])(
            X, y, fit_intercept=self.intercept, **options
        )
        for rule in stated:
            if rule.kind in late:  # a Parameter is read when the problem is solved
                late[rule.kind].value = rule.right
        return problem

    def mathematics(self, number=reference.long):
        n = len(self.X)
        built_in = self.kernel.get("kernel", "precomputed") != "precomputed"
        X = reference.gram(self.X, **self.kernel, number=number) if built_in else number(self.X)
        cost = number(np.ones(n) if self.weights is None else self.weights)
        if self.class_weight:
            cost *= number([self.class_weight[label] for label in self.y])
        if self.kind not in ("novelty", *NO_PENALTY):
            cost[cost > 0] *= number(self.C)
        return reference.Mathematics(
            self.loss, X, self.y if self.loss == "softmax" else number(self.y), cost,
            *self._penalty(X.shape[1], number), self.intercept, bool(self.kernel),
            0 if self.offset is None else number(self.offset),
            **{name: number(value) for name, value in self.settings.items()},
        )  # fmt: skip

    def _penalty(self, d, number):
        """The weights of |w| and of ½w², and the groups."""
        zeros = number(np.zeros(d))
        if self.kind in NO_PENALTY:
            return zeros, zeros, []
        if self.kind == "unsquared":
            return zeros, zeros, [(np.arange(d), 1)]
        name, given = self.penalty or ("L2", {})
        if name == "GroupLasso":
            groups = [np.flatnonzero(given["groups"] == g) for g in np.unique(given["groups"])]
            p = given.get("weights", np.sqrt([len(columns) for columns in groups]))
            return zeros, zeros, list(zip(groups, number(p), strict=True))
        p = number(given.get("weights", np.ones(d)))
        ratio = number(given.get("l1_ratio", float(name == "L1")))
        return ratio * p, (1 - ratio) * p, []


class Dice:
    """A seeded generator that notes which traits it gave a case."""

    def __init__(self, seed):
        self.random, self.traits = np.random.default_rng(seed), []

    def maybe(self, chance, trait=None):
        happens = self.random.random() < chance
        if happens and trait:
            self.traits.append(trait)
        return happens

    def size(self, low, high, shape=None):
        return np.exp(self.random.uniform(np.log(low), np.log(high), shape))

    def pick(self, options):
        return options[self.random.integers(len(options))]


def _columns(dice, n, d, sparse):
    random = dice.random
    X = random.normal(size=(n, d))
    if dice.maybe(0.2, "whole numbers"):
        X = np.round(X)
    if sparse:
        X *= random.random((n, d)) < random.uniform(0.1, 0.6)
    if d > 2 and dice.maybe(0.15, "collinear"):
        X[:, 1] = X[:, 0] + dice.pick([0, 0, 1e-10, 1e-7, 1e-4, 1e-2]) * X[:, 1]
    if d > 4 and dice.maybe(0.15, "dummies"):
        X[:, -3:] = np.eye(3)[random.choice(3, n, p=[0.6, 0.35, 0.05])]
    if d > 3 and dice.maybe(0.08, "constant column"):
        X[:, 2] = dice.pick([0, 0.3])
    if dice.maybe(0.2, "repeated rows"):
        X = X[random.integers(max(n // 3, 3), size=n)]
    if dice.maybe(0.06, "outlier"):
        X[random.integers(n), random.integers(d)] = dice.size(1e2, 1e14 if dice.maybe(0.2) else 1e6)
    return X


def _targets(dice, kind, scores):
    """y from the true scores, and the threshold between two classes."""
    random, loss, n = dice.random, FORMULATIONS[kind][2], len(scores)
    noise = 0 if dice.maybe(0.75 if kind == "hard" else 0.1) else dice.size(0.03, 3)
    scores = scores + (noise * 3 if kind in NO_PENALTY else noise) * random.normal(size=n)
    if loss == "novelty":
        return np.ones(n), 0
    if loss in ("squares", "insensitive"):
        scores *= dice.size(1e-4, 1e6) if dice.maybe(0.2, "scaled y") else 1
        return scores + (dice.size(1, 1e9) if dice.maybe(0.15, "shifted y") else 0), 0
    if loss == "softmax":
        classes = random.integers(3, 5)
        y = np.searchsorted(np.quantile(scores, np.arange(1, classes) / classes), scores)
        y[:classes] = random.permutation(classes) if len(set(y)) < classes else y[:classes]
        return np.unique(y, return_inverse=True)[1], 0
    y = np.where(scores > np.quantile(scores, dice.pick([0.5, 0.5, 0.8, 0.97])), 1, -1)
    if abs(y.sum()) == n:
        y[0] = -y[0]
    return y, (scores[y > 0].min() + scores[y < 0].max()) / 2


def _draw_kernel(dice, case):
    name, X = dice.pick(["rbf", "rbf", "laplacian", "poly", "precomputed"]), case.X.astype(float)
    size = np.mean(X**2) if name == "poly" else X.var(axis=0).mean()
    gamma = dice.size(1e-3, 10) / (X.shape[1] * size + 1e-12) ** (0.5 if name == "laplacian" else 1)
    case.kernel = {"kernel": name, "gamma": float(gamma)}
    if name == "poly":
        case.kernel |= {"degree": int(dice.random.integers(1, 5)), "coef0": dice.pick([0.0, 1.0])}
    if name == "precomputed":
        K = X @ X.T if dice.maybe(0.5) else reference.gram(X, "rbf", gamma)
        case.X, case.kernel, case.storage = K.astype(case.X.dtype), {"kernel": name}, "dense"


def _draw_penalty(dice, case, free_columns):
    name, count, given = dice.pick(PENALTIES), case.X.shape[1], {}
    if name == "ElasticNet":
        given["l1_ratio"] = dice.pick([0.05, 0.5, 0.95])
    if name == "GroupLasso":
        given["groups"] = np.unique(
            dice.random.integers(count // 2 + 1, size=count), return_inverse=True
        )[1]
        count = given["groups"].max() + 1
    if name == "L2" or dice.maybe(0.4):
        given["weights"] = dice.size(0.01, 100, count)
        if free_columns and count > 1 and dice.maybe(0.4, "unpenalised columns"):
            given["weights"][dice.random.permutation(count)[: dice.pick([1, count // 2])]] = 0
    case.penalty = name, given


def _draw_rules(dice, case):
    random, X = dice.random, case.X.astype(float)
    if dice.maybe(0.08, "contradictory"):
        case.rules, case.anchor, case.infeasible = (
            rules.contradiction(random, case.unit),
            None,
            True,
        )
    elif case.kind == "hard" and dice.maybe(0.15, "too tight"):
        case.rules, case.anchor, case.infeasible = [rules.too_tight(X)], None, True
    elif case.kind != "hard" or case.anchor:
        case.anchor = case.anchor or (random.normal(size=X.shape[1]) * case.unit / 2, 0.0)
        for kind in random.choice(rules.KINDS, dice.pick([1, 1, 2, 3]), replace=False):
            if kind != "prediction" or case.intercept:
                rule = rules.draw_rule(
                    str(kind),
                    random,
                    *case.anchor,
                    case.unit,
                    X[0] + (X[0] == 0) * 1e-3 / case.unit,
                )
                case.rules += [] if rule.kind in (r.kind for r in case.rules) else [rule]


def _draw_route(dice, case, large):
    chance = dice.random.random()
    if chance < 0.72 or case.storage == "dask":
        sparse = case.penalty and case.penalty[0] != "L2"  # with constraints, that is for CVXPY
        case.solve = {"solver": "auto" if sparse and case.rules else "native"}
    elif chance < 0.86 or (large and (case.loss != "hinge" or case.rules or case.penalty)):
        case.solve = {"solver": "auto"}
    else:
        grouped = case.kind == "unsquared" or (case.penalty and case.penalty[0] == "GroupLasso")
        conic = grouped or case.loss in ("logistic", "softmax") or case.rules
        solvers = (
            ["clarabel", "clarabel", "scs"]
            if conic
            else ["osqp", "clarabel", "scs", "piqp", "highs"]
        )
        case.solve = {"solver": dice.pick(solvers[:2] if large else solvers)}
        if not case.rules and not large:
            case.solve["form"] = dice.pick(["primal", "dual"])
    if dice.maybe(0.1):
        case.solve["tol"] = dice.pick([1e-3, 1e-8])
    if dice.maybe(0.03):
        case.solve["max_iter"] = dice.pick([1, 3, 10])


def draw(seed, tiny=False):
    """With `tiny`, a hard, penalised and unconstrained problem that suits exact arithmetic."""
    dice = Dice(seed)
    random, maybe = dice.random, dice.maybe
    kinds = [kind for kind in KINDS if not (tiny and kind in NO_PENALTY)]
    shares = np.array([FORMULATIONS[kind][0] for kind in kinds])
    kind = str(random.choice(kinds, p=shares / shares.sum()))
    kernel = kind == "kernel" or (kind in ("regression", "novelty") and maybe(0.5))
    large = not tiny and maybe(0.025, "large")
    if large:
        n = int(
            dice.size(250, 600) if kernel else dice.size(600, 3000 if "multi" in kind else 12_000)
        )
    else:
        n = int(dice.size(6, 20 if tiny else 60 if kernel else 150))
    d = int(dice.size(1, 7 if tiny else 14))
    if not tiny and n < 25 and maybe(0.15, "wide"):
        d = int(n * random.uniform(1, 2.5))
    storage = str(random.choice(["dense", "fortran", "sparse"], p=[0.67, 0.08, 0.25]))
    if not tiny and kind in TAKE_CONSTRAINTS and maybe(0.015):
        storage = "dask"

    X, truth = _columns(dice, n, d, storage == "sparse"), random.normal(size=d) / np.sqrt(d)
    y, threshold = _targets(dice, kind, X @ truth)
    if maybe(0.2, "sorted"):
        X, y = X[np.argsort(y)], np.sort(y)
    intercept, scale, shift = kind == "novelty" or maybe(0.85), np.ones(d), np.zeros(d)
    if maybe(0.6 if tiny else 0.3, "scaled"):
        scale *= dice.size(1e-6, 1e9 if maybe(0.3) else 1e3, d if maybe(0.7) else 1)
    if storage != "sparse" and maybe(0.5 if tiny else 0.15, "shifted"):
        shift = dice.size(1, 1e6 if intercept else 1e3, d)
    X = ((X + shift) * scale).astype(np.float32 if maybe(0.1) else float)
    case = Case(kind, X, y, intercept=intercept, storage=storage, traits=dice.traits)

    if kind not in ("hard", "novelty", *NO_PENALTY) and not (kind == "kernel" and maybe(0.1)):
        case.C = float(
            dice.size(1e-6, 1e8) if maybe(0.6 if tiny else 0.2) else dice.size(0.01, 100)
        )
    if maybe(0.3):
        case.weights = random.integers(1, 6, n) * 1.0 if maybe(0.4) else dice.size(0.01, 100, n)
        case.weights *= random.random(n) < 0.9
        case.weights[np.unique(y, return_index=True)[1][:4]] = 1
    if not tiny and y.dtype.kind == "i" and kind != "hard" and maybe(0.06):
        case.class_weight = {int(label): float(dice.size(0.1, 10)) for label in np.unique(y)}
    if kind == "regression":
        case.settings = {"epsilon": float(dice.pick([0, 0.01, 0.1, 0.1, 1, 5]) * y.std())}
    if kind == "novelty":
        case.settings = {"nu": dice.pick([0.02, 0.2, 0.5, 0.9])}
    if kernel:
        _draw_kernel(dice, case)
    elif kind in TAKE_PENALTY and maybe(0.5):
        _draw_penalty(dice, case, free_columns=not tiny)
    if kind in TAKE_OFFSET and not kernel and maybe(0.15):
        case.offset = random.normal(size=n) * dice.size(0.1, 5) + dice.pick([0, 0, 3])

    case.unit = np.minimum(1 / scale, case.C * n * scale)
    if kind == "hard":
        case.anchor = _separator(case, truth / scale, (-threshold - truth @ shift) * intercept)
    if not tiny and kind in TAKE_CONSTRAINTS and d <= 14 and maybe(0.16):
        _draw_rules(dice, case)
    _draw_route(dice, case, large)
    return case


def _separator(case, w, b):
    """The true model with a least margin of 2, if it still separates beyond doubt."""
    X = case.X.astype(float)
    margins = case.y * (X @ w + b)
    if (margins > 1e-7 * (np.abs(X) @ np.abs(w) + abs(b))).all():
        return 2 * w / margins.min(), 2 * b / margins.min()
    return None
