"""Each peer, as the benchmark calls it, solves the problem that it is judged on."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

from dualgap.benchmarks import datasets, tasks
from dualgap.benchmarks.contenders import BY_NAME
from dualgap.benchmarks.tasks import SelfTimed, Task

pytestmark = pytest.mark.filterwarnings("ignore")

# skglm is left out, as it compiles for many seconds.
ENTRIES = [
    ("adelie", "logistic+enet"), ("adelie", "logistic+group"), ("adelie", "multinomial+group"),
    ("glmnet", "logistic+enet"), ("glmnet", "multinomial+group"), ("celer", "logistic+l1"),
    ("glum lasso", "logistic+enet"), ("LIBLINEAR multi-core primal", "logistic"),
    ("LIBLINEAR multi-core primal", "logistic+l1"), ("LIBLINEAR multi-core primal", "squared+l1"),
    ("LIBLINEAR multi-core dual", "soft"), ("LIBLINEAR one-class", "linear-novelty"),
    ("LIBLINEAR SVR", "linear-svr"), ("LIBSVM", "linear-svr"), ("LIBSVM", "linear-novelty"),
    ("textbook highs", "soft+l1"), ("textbook scs", "multinomial"), ("textbook osqp", "linear-svr"),
]  # fmt: skip


def objective(task, C, X, y, w, b, penalised_intercept):
    f = X @ w + b
    if task.base == "multinomial":
        loss = cp.log_sum_exp(f, axis=1) - f[np.arange(len(y)), y]
    else:
        m = cp.multiply(2 * y - 1, f)
        loss = {
            "logistic": cp.logistic(-m), "soft": cp.pos(1 - m), "squared": cp.pos(1 - m) ** 2,
            "linear-svr": cp.pos(cp.abs(f - y) - tasks.EPSILON),
            "linear-novelty": cp.pos(-f) + tasks.NU * b,
        }[task.base]  # fmt: skip
    groups = task.groups(X.shape[1])
    if task.penalty == "group":
        members = [np.flatnonzero(groups == g) for g in np.unique(groups)]
        return C * cp.sum(loss) + sum(len(g) ** 0.5 * cp.norm(w[g], "fro") for g in members)
    w = cp.hstack([w, b]) if penalised_intercept else w
    ratio = task.l1_ratio if task.penalty else 0
    return C * cp.sum(loss) + ratio * cp.sum(cp.abs(w)) + (1 - ratio) * cp.sum_squares(w) / 2


def assert_solves(name, model, sparse=False):
    peer = BY_NAME[name]
    if not peer.installed:
        pytest.skip(f"{name} is not installed")
    X, y = datasets.features(60, 12, 3)
    X, y = X.astype(float), y if "multinomial" in model else datasets.two_classes(y)
    y = X[:, 0] + y if model == "linear-svr" else y
    mode = "path" if "path" in peer.modes else peer.modes[0]
    C = 0.05 if model == "soft" else 1.0  # LIBLINEAR's dual has a fixed limit on iterations
    task = Task(model, 5.0 if "+" in model else C, mode).fitted_to(X, y)
    task = Task(model, task.C, mode, task.Cs[:20:6])
    tol = 1e-14 if name == "adelie" else 1e-9  # its tolerance is on a squared step
    answer = peer.prepare(task, sp.csr_matrix(X) if sparse else X, y, tol, **peer.variants[0])()
    answers = task.answers(answer.answer if isinstance(answer, SelfTimed) else answer, y)
    if mode == "path" and not peer.penalises_intercept:  # it starts just where the model is empty
        assert np.abs(answers[0].coef).max() < 1e-4 < np.abs(answers[1].coef).max()

    found, C = answers[-1], task.Cs[-1] if mode == "path" else task.C
    w = cp.Variable(found.coef.T.shape)
    b = cp.Variable((1, 3) if "multinomial" in model else ())
    goal = objective(task, C, X, y, w, b, peer.penalises_intercept)
    optimum = cp.Problem(cp.Minimize(goal)).solve("CLARABEL")
    w.value, b.value = found.coef.T, np.reshape(found.intercept, b.shape)
    assert goal.value == pytest.approx(optimum, rel=1e-6)


@pytest.mark.parametrize(("name", "model"), ENTRIES)
def test_a_peer_reaches_the_optimum_of_a_handwritten_model(name, model):
    assert_solves(name, model)


@pytest.mark.parametrize("name", ["adelie", "glmnet"])
def test_a_peer_takes_sparse_rows(name):
    assert_solves(name, "logistic+l1", sparse=True)
