"""Models as CVXPY users write them. Each function builds one afresh."""

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

N, D = 60, 4
rng = np.random.default_rng(0)
X = rng.standard_normal((N, D))
score = X @ [1.0, -1.0, 0.5, 0.0] + 0.3
y = np.where(score + rng.logistic(size=N) / 2 > 0, 1.0, -1.0)
hit = 1.0 * (y > 0)
target = score + rng.standard_normal(N) / 2
weights = rng.uniform(0.5, 2, N)
apart = X + np.outer(y, [3.0, 0, 0, 0]) * (1 + np.abs(X[:, :1]))
Y = np.eye(3)[(X[:, :3] + rng.gumbel(size=(N, 3))).argmax(axis=1)]
K = np.exp(-((X[:, None] - X) ** 2).sum(axis=2) / D)
A = np.c_[np.ones(N), X]

RECOGNISED, DECLINED = {}, {}


def model(kind):
    def keep(build):
        def built():
            objective, *rules = build(cp.Variable(D, name="w"), cp.Variable(name="b"))
            concave = not objective.is_convex()
            return cp.Problem(cp.Maximize(objective) if concave else cp.Minimize(objective), rules)

        table = RECOGNISED if kind[0].isupper() else DECLINED
        table[build.__name__] = built, kind
        return built

    return keep


def shortfall(w, b, X=X):
    return 1 - cp.multiply(y, X @ w + b)


def log_loss(w, b):
    return cp.logistic(-cp.multiply(y, X @ w + b))


# Recognised, under the name of the problem that each is.


@model("Logistic")
def likelihood_with_l1(w, b):
    strength = cp.Parameter(nonneg=True, value=0.03)
    return [cp.mean(cp.multiply(hit, X @ w) - cp.logistic(X @ w)) - strength * cp.norm(w, 1)]


@model("Logistic")
def labels_folded_by_numpy(w, b):
    w = cp.Variable((D + 1, 1))
    return [hit[None] @ A @ w - cp.sum(cp.logistic(A @ w))]


@model("Logistic")
def folded_and_separable(w, b):
    return [hit @ apart @ w - cp.sum(cp.logistic(apart @ w)) - cp.norm1(w)]


@model("Logistic")
def stacked_zero_with_the_penalty_inside_the_sum(w, b):
    w = cp.Variable((D, 1))
    normaliser = cp.log_sum_exp(cp.hstack([np.zeros((N, 1)), X @ w]), axis=1)
    return [cp.sum(cp.multiply(hit, (X @ w)[:, 0]) - normaliser - 0.03 * cp.norm(w, 1))]


@model("Logistic")
def elastic_net_on_a_parameter(w, b):
    loss = cp.sum(cp.logistic(cp.multiply(-y, cp.Parameter(X.shape, value=X) @ w + b)))
    return [loss + cp.norm1(w) + cp.sum_squares(w)]


@model("Logistic")
def weighted_with_a_budget(w, b):
    return [weights @ log_loss(w, b), cp.sum_squares(w) <= 0.5]


@model("Logistic")
def group_lasso(w, b):
    return [cp.sum(log_loss(w, b)) + 2 * cp.norm(w[[0, 2]]) + 3 * cp.norm(w[1::2])]


@model("Logistic")
def fair(w, b):
    w = cp.Variable(D + 1)
    fit = hit @ (A @ w) - cp.sum(cp.logistic(A @ w))
    return [fit - cp.norm(w[1:]), cp.abs((X[:, 0] > 0) @ (A @ w) / N) <= 0.05]


@model("Logistic")
def in_a_cone_and_a_box(w, b):
    return [cp.sum(log_loss(w, b)), cp.SOC(1 - b, w), w[:2] >= -0.2, cp.sum(w) == 0.5]


@model("Logistic")
def logistic_loop(w, b):
    return [sum(cp.logistic(-s * (x @ w + b)) for x, s in zip(X, y, strict=True)) + cp.norm(w) ** 2]


@model("Logistic")
def exponential_cones(w, b):
    t, p, q = (cp.Variable(N) for _ in range(3))
    cones = cp.ExpCone(shortfall(w, b) - 1 - t, np.ones(N), p), cp.ExpCone(-t, np.ones(N), q)
    return [cp.sum(t) + cp.norm(w), *cones, p + q <= 1]


@model("SoftMarginSVM")
def sparse_l1_hinge(w, b):
    return [cp.mean(cp.pos(shortfall(w, -b, sp.csc_array(X * (X > 0))))) + 0.02 * cp.norm1(w)]


@model("SoftMarginSVM")
def labels_inside_the_matrix(w, b):
    return [cp.sum(cp.pos(1 - (y[:, None] * X) @ w)) + cp.quad_form(w, np.diag([1, 2, 3, 0]))]


@model("SoftMarginSVM")
def slack(w, b):
    xi = cp.Variable((N, 1))
    margins = cp.multiply(y, X @ w + b)[:, None]
    return [cp.sum_squares(w) / 2 + 2 * cp.sum(xi), margins >= 1 - xi, xi >= 0]


@model("SoftMarginSVM")
def slack_loop(w, b):
    xi = cp.Variable(N, nonneg=True)
    margins = [y[i] * (X[i] @ w + b) >= 1 - xi[i] for i in range(N)]
    return [cp.sum_squares(w) + cp.norm1(xi), *margins]


@model("SoftMarginSVM")
def a_matrix_for_each_class(w, b):
    up, down = cp.Variable(int(hit.sum())), cp.Variable(N - int(hit.sum()))
    sides = w @ X[y > 0].T - b >= 1 - up, w @ X[y < 0].T - b <= down - 1
    return [cp.norm(w) + cp.sum(up) + 0.5 * cp.sum(down), *sides, up >= 0, down >= 0]


@model("SoftMarginSVM")
def squared_slack_that_may_be_negative(w, b):
    xi = cp.Variable(N)
    return [cp.sum_squares(w) + cp.sum_squares(xi), shortfall(w, b) <= xi]


@model("HardMarginSVM")
def hard_margin_loop(w, b):
    return [3 * cp.norm(w), *(s * (w @ x + b) >= 2 for x, s in zip(apart, y, strict=True))]


@model("SoftMarginSVM")
def dual_with_a_gram_matrix(w, b):
    a = cp.Variable(N)
    gram = cp.quad_form(a, cp.psd_wrap(np.outer(y, y) * (X @ X.T)))
    return [cp.sum(a) - gram / 2, a >= 0, a <= cp.Parameter(value=0.7), y @ a == 0]


@model("SoftMarginSVM")
def dual_with_variable_bounds(w, b):
    a = cp.Variable(N, bounds=[0, weights])
    return [cp.sum_squares(X.T @ cp.multiply(a, y)) - 3 * cp.sum(a), cp.Constant(0) == a @ y]


@model("KernelSVM")
def dual_with_a_kernel(w, b):
    a = cp.Variable(N, nonneg=True)
    return [cp.sum(a) - cp.quad_form(cp.multiply(a, y), K) / 2, a <= 1, y @ a == 0]


@model("Multinomial")
def softmax(w, b):
    W, b = cp.Variable((D, 3)), cp.Variable((1, 3))
    Z = X @ W + b
    loss = cp.sum(cp.log_sum_exp(Z, axis=1)) - cp.sum(cp.multiply(Y, Z))
    return [loss + cp.sum(cp.norm(W, axis=1)), cp.sum(b) == 0]


@model("RegressionSVM")
def tube_with_two_slacks(w, b):
    over, under, r = cp.Variable(N), cp.Variable(N), X @ w + b - target
    tube = r <= 0.2 + over, -r <= 0.2 + under, over >= 0, under >= 0
    return [cp.sum_squares(w) + cp.sum(over + under), *tube]


@model("RegressionSVM")
def tube(w, b):
    return [cp.sum_squares(w) + cp.sum(cp.pos(cp.abs(target - X @ w - b) - 0.2))]


@model("LeastSquares")
def lasso_with_named_residuals(w, b):
    r = cp.Variable(N)
    return [cp.norm(r) ** 2 + 6 * cp.norm1(w), r == X @ w - target]


@model("LeastSquares")
def nonnegative_least_norm(w, b):
    return [cp.norm(X @ w - target), w >= 0]


@model("Problem")
def huber(w, b):
    return [cp.sum(cp.huber(X @ w + b - target, 0.4)) + cp.sum_squares(w)]


@model("SoftMarginSVM")
def quantile(w, b):
    r = target - X @ w - b
    return [cp.sum(cp.abs(r) / 2 + 0.31 * r) + cp.sum_squares(w)]


@model("Problem")
def one_class(w, b):
    return [cp.sum_squares(w) / 2 + cp.sum(cp.pos(b - (X + 2) @ w)) / (0.33 * N) - b]


# Look-alikes that are solved as they were written.


@model("Logistic")
def stray_scale(w, b):
    return [hit @ (X @ w + b) - cp.sum(cp.logistic(1.2 * (X @ w + b))) - cp.sum_squares(w)]


@model("Logistic")
def constant_that_all_but_cancels(w, b):
    return [N * np.log(2) - cp.sum(log_loss(w, 0)) - 1e3 * cp.sum_squares(w)]


@model("Logistic")
def ridge_about_a_prior(w, b):
    return [cp.sum(log_loss(w, b)) + cp.sum_squares(w - np.arange(D)), w[0] + b <= 0]


# Declined, with what the message must show.


@model("not taken row by row: log_sum_exp")
def log_sum_exp_with_no_axis(w, b):
    return [cp.log_sum_exp(cp.vstack([np.zeros(N), X @ w])) - hit @ X @ w / N + cp.sum_squares(w)]


@model(r"xi has a linear cost.*Sum\(xi.* <= 1")
def slack_with_a_budget(w, b):
    xi = cp.Variable(N, nonneg=True, name="xi")
    return [cp.sum_squares(w) + cp.sum(xi), shortfall(w, b) <= xi, cp.sum(xi[y > 0]) <= 1]


@model(r"xi has a linear cost.*\[60x4\] @ w")
def slack_that_broadcasts(w, b):
    xi = cp.Variable((N, 1), nonneg=True, name="xi")
    return [cp.sum_squares(w) + cp.sum(xi), shortfall(w, b) <= xi]


@model("not a known loss.*maximum.*Pnorm")
def robust_hinge(w, b):
    return [cp.sum_squares(w) + cp.sum(cp.pos(shortfall(w, b) + 0.1 * cp.norm(w)))]


@model(r"not a known loss.*norm_inf\(w\)")
def unknown_penalty(w, b):
    return [cp.sum(log_loss(w, b)) + cp.norm_inf(w)]


@model("declared integer: k")
def integer_variable(w, b):
    k = cp.Variable(integer=True, name="k")
    return [cp.sum(w) + k, w >= 0.5, k >= 0.5]
