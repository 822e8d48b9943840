"""Each loss with each sparse penalty, and the same model written by hand in CVXPY."""

import cvxpy as cp
import numpy as np

import dualgap as dg

SMOOTH = ("logistic", "squared_hinge", "squares", "multinomial")
LOSSES = (*SMOOTH, "hinge", "tube")
PENALTIES = ("l1", "net", "groups")
_C = {"logistic": 0.3, "multinomial": 0.3, "hinge": 0.15, "tube": 0.15}


def sample(loss, n=60, d=9, seed=0):
    """Correlated columns of unlike scales and means, of which the first three matter."""
    random = np.random.default_rng(seed)
    Z = random.normal(size=(n, d)) + 0.5 * random.normal(size=(n, 1))
    signal = Z[:, :3] @ [1.5, -2, 1] + random.normal(size=n)
    X = (Z + random.normal(size=d)) * random.uniform(0.5, 1.5, d)
    if loss == "multinomial":
        return X, np.digitize(signal, [-1, 1])
    return X, signal if loss in ("squares", "tube") else np.where(signal > 0.3, 1, -1)


def make(loss, X, y, C=None, **options):
    C = C or _C.get(loss, 0.06)
    if loss in ("hinge", "squared_hinge"):
        return dg.SoftMarginSVM(X, y, C=C, loss=loss, **options)
    kinds = {"logistic": dg.Logistic, "multinomial": dg.Multinomial, "squares": dg.LeastSquares}
    return kinds.get(loss, dg.RegressionSVM)(X, y, C=C, **options)


def penalty_of(name, d, weighted=False):
    """The penalty, and its formula for CVXPY. With weights, the first block is free."""
    if name == "groups":
        groups = np.arange(d) // 2
        sizes = np.bincount(groups)
        p = np.append(0, np.linspace(0.8, 2, len(sizes) - 1)) if weighted else np.sqrt(sizes)
        return dg.GroupLasso(groups, p if weighted else None), lambda w: sum(
            weight * cp.norm(cp.vec(w[groups == g], order="C")) for g, weight in enumerate(p)
        )
    p = np.append(0, np.linspace(0.6, 1.5, d - 1)) if weighted else np.ones(d)
    given, ratio = p if weighted else None, 1.0 if name == "l1" else 0.7
    penalty = dg.L1(given) if name == "l1" else dg.ElasticNet(ratio, given)
    return penalty, lambda w: cp.sum(p @ (ratio * cp.abs(w) + (1 - ratio) / 2 * cp.square(w)))


def by_hand(loss, X, y, C, formula, weights=1.0, offset=0.0, intercept=True, rules=None):
    """The optimum and its w, with a row for each class where there are many."""
    n, d = X.shape
    if loss == "multinomial":
        w, b = cp.Variable((d, 3)), cp.Variable((1, 3))
        f = X @ w + intercept * np.ones((n, 1)) @ b + offset
        losses = cp.log_sum_exp(f, axis=1) - cp.sum(cp.multiply(np.eye(3)[y], f), axis=1)
    else:
        w, b = cp.Variable(d), cp.Variable()
        f = X @ w + intercept * b + offset
        losses = {
            "logistic": cp.logistic(-cp.multiply(y, f)),
            "hinge": cp.pos(1 - cp.multiply(y, f)),
            "squared_hinge": cp.square(cp.pos(1 - cp.multiply(y, f))),
            "squares": cp.square(y - f) / 2,
            "tube": cp.pos(cp.abs(y - f) - 0.1),
        }[loss]
    objective = formula(w) + C * cp.sum(cp.multiply(weights, losses))
    model = cp.Problem(cp.Minimize(objective), rules(w, b) if rules else [])
    return model.solve(cp.CLARABEL, canon_backend="SCIPY"), w.value.T


def assert_matches(solution, optimum, w):
    """Certified, at the optimum, and exactly zero where the textbook's answer is nearly so."""
    assert solution.status == "optimal", solution.message
    assert abs(solution.objective - optimum) <= 1.1e-6 * optimum
    assert not solution.coef[np.abs(w) < 1e-7].any()
    assert solution.coef[np.abs(w) > 1e-2].all()
