"""Every loss and penalty keeps its contract, and `check` names the method of one that does not."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.special import xlogy

import dualgap as dg
from dualgap.problems.losses.hinge import HardMargin, Hinge, SquaredHinge
from dualgap.problems.losses.huber import Huber
from dualgap.problems.losses.logistic import LogLoss
from dualgap.problems.losses.novelty import OneClass
from dualgap.problems.losses.regression import EpsilonInsensitive, Squared
from dualgap.problems.losses.softmax import Softmax
from dualgap.problems.penalties.norm import Norm
from tests.samples import blobs

PIECEWISE = [Hinge(), SquaredHinge(), Squared(), Huber(0.7), EpsilonInsensitive(0.3), OneClass(0.2)]
WEIGHTS = [1, 2, 0.5, 3, 1, 1]
PENALTIES = [dg.L2(), dg.L2(WEIGHTS), dg.L2([0, 1, 2, 0, 1, 1]), Norm()]


@pytest.mark.parametrize("part", [*PIECEWISE, LogLoss(), Softmax(), *PENALTIES], ids=repr)
def test_our_own_pass(part):
    dg.check(part)


@pytest.mark.parametrize("loss", [*PIECEWISE, HardMargin()], ids=repr)
def test_a_box_qp_is_the_dual_of_its_loss(loss):
    random = np.random.default_rng(0)
    y = random.choice([-1.0, 1.0], 30) if loss.targets != "numbers" else random.normal(size=30)
    cost = random.uniform(0, 2, 30) * (np.arange(30) > 2)
    qp = loss.box_qp(y, cost)
    beta = np.clip(random.normal(size=30), qp.low, qp.high)
    quadratic = 0 if qp.q is None else qp.q @ beta**2 / 2
    value = qp.p @ beta - qp.epsilon * np.abs(beta).sum() - quadratic
    assert value == pytest.approx(dg.Loss.dual_values(loss, y, cost, beta).sum())
    assert value == pytest.approx(loss.dual_total(y, cost, beta).value)
    assert loss.contains(y, cost, beta) and not loss.contains(y, cost, beta + 1e-9)


@pytest.mark.parametrize("loss", [*PIECEWISE, LogLoss()], ids=repr)
@pytest.mark.parametrize("equal", [True, False])
def test_no_intercept_beats_the_best(loss, equal):
    random = np.random.default_rng(1)
    y = random.choice([-1.0, 1.0], 30) if loss.targets != "numbers" else random.normal(size=30)
    cost, scores = np.full(30, 0.7) if equal else random.uniform(0, 2, 30), random.normal(size=30)

    def objective(b):
        return cost @ loss.value(y, scores + b) + loss.balance(cost) * b

    least = min(map(objective, np.linspace(-4, 4, 4001)))
    assert all(objective(b) <= least + 1e-12 for b in loss.best_intercepts(y, cost, scores))


class Poisson(dg.Loss):
    def value(self, y, f):
        return np.exp(f) - y * f

    def derivative(self, y, f):
        return np.exp(f) - y

    def conjugate(self, y, u):
        return xlogy(u + y, u + y) - (u + y)

    def domain(self, y):
        return -y, np.inf

    def cvxpy_value(self, y, f):
        return cp.exp(f) - cp.multiply(y, f)

    def cvxpy_conjugate(self, y, u):
        return -cp.entr(u + y) - (u + y)


def test_a_loss_of_counts_is_checked_on_examples_of_them():
    dg.check(Poisson(), y=[0, 1, 2, 7])
    with pytest.raises(ValueError, match="pass examples as y="):
        dg.check(Poisson())
    with pytest.raises(ValueError, match="cvxpy_conjugate"):
        dg.check(altered(Poisson, cvxpy_conjugate=lambda _, y, u: -cp.entr(u + y)), y=[0, 1, 2, 7])
    with pytest.raises(ValueError, match="whose targets are numbers"):
        dg.check(Hinge(), y=[0, 1])


def altered(kind, **methods):
    return type("Altered", (kind,), methods)()


@pytest.mark.parametrize(
    ("part", "fault"),
    [
        (altered(Squared, conjugate=lambda _, y, u: u * y + u**2), "conjugate is wrong"),
        (altered(Squared, derivative=lambda _, y, f: 2 * (f - y)), "derivative"),
        (altered(Squared, cvxpy_value=lambda _, y, f: (f - y) ** 2), "cvxpy_value"),
        (altered(Squared, cvxpy_conjugate=lambda _, y, u: u**2), "cvxpy_conjugate"),
        (altered(Squared, smoothness=0.5), "smoothness"),
        (altered(Hinge, domain=lambda _, y: (-2, 2)), "domain"),
        (altered(Norm, conjugate=lambda _, v: 0.0), "conjugate is wrong"),
        (altered(Norm, prox=lambda _, w, step: w / (1 + step)), "prox"),
        (altered(Norm, cvxpy_conjugate=lambda _, v: (0, [cp.norm(v) <= 2])), "cvxpy_conjugate"),
        (altered(dg.L2, conjugate=lambda _, v: v @ v), "conjugate is wrong"),
    ],
)
def test_a_mistake_is_named(part, fault):
    with pytest.raises(ValueError, match=fault):
        dg.check(part)


def test_a_conjugate_that_is_wrong_only_at_a_corner():
    class Wrong(EpsilonInsensitive):
        dual_total = dg.Loss.dual_total

        def conjugate(self, y, u):
            return super().conjugate(y, u) - np.abs(u) * (1 - np.abs(u))

    with pytest.raises(ValueError, match="conjugate is wrong"):
        dg.check(Wrong(0.1))


def test_a_negative_gap_raises():
    X, y = blobs()
    wrong = altered(Squared, conjugate=lambda _, y, u: u * y + u**2 / 4, box_qp=dg.Loss.box_qp)
    with pytest.raises(ValueError, match=r"duality forbids.*conjugate"):
        dg.solve(dg.Problem(X, y, wrong), "clarabel")
