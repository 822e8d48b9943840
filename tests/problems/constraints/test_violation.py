"""Constraints are met, and judged, in every entry, whatever the units of the columns."""

import cvxpy as cp
import numpy as np
import pytest

import dualgap as dg
from tests.samples import blobs

Z, Y = blobs(100, 3)
SIZE = np.array([1e-6, 1, 1e9])
RULES = {
    "abs": lambda u: cp.abs(u) <= np.array([0.3, 5, 0.1]),
    "l1": lambda u: cp.norm1(u) <= 0.5,
    "max": lambda u: cp.max(u) <= 0.1,
    "ball": lambda u: cp.norm(u) <= 0.3,
    "squares": lambda u: cp.sum_squares(u) <= 0.1,
    "exp": lambda u: cp.log_sum_exp(u) <= 1,
    "psd": lambda u: cp.bmat([[0.3, u[0]], [u[0], 0.3 - u[2]]]) >> 0,
    "power": lambda u: cp.PowCone3D(0.3 - u[0], 0.2, u[2], 0.3),
}


@pytest.mark.parametrize("rule", RULES)
def test_the_units_of_the_columns_do_not_matter(rule):
    w, b = cp.Variable(3), cp.Variable()
    loss = cp.sum(cp.logistic(-cp.multiply(np.where(Y > 0, 1, -1), Z @ w + b)))
    expected = cp.Problem(cp.Minimize(loss), [RULES[rule](w)]).solve("CLARABEL")
    scaled = dg.Logistic(Z * SIZE, Y, constraints=lambda w, b: [RULES[rule](cp.multiply(SIZE, w))])
    solution = dg.solve(scaled, "native")
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(expected, rel=2e-6)


@pytest.mark.parametrize("size", [1e-6, 1e9])
@pytest.mark.parametrize("atom", [cp.abs, cp.square, cp.sum_squares, cp.norm1])
def test_auxiliary_variables_take_the_units_of_w(atom, size):
    def solve(size):
        limit = atom(np.full(3, 0.1 / size)).value
        return dg.solve(
            dg.Logistic(Z * size, Y, constraints=lambda w, b: [atom(w) <= limit]), "native"
        )

    solution = solve(size)
    assert solution.status == "optimal" and solution.binding == (0,)
    assert solution.objective == pytest.approx(solve(1.0).objective, rel=2e-6)


@pytest.mark.parametrize(
    ("rules", "coef"),
    [
        (lambda w, b: [cp.abs(w) <= np.array([5, 5, 1e-9])], [1, 1, 2e-9]),
        (lambda w, b: [w >= np.array([-1e9, 0, -1e9]), cp.norm1(w) <= 9], [0, -1e-3, 0]),
        (lambda w, b: [cp.norm1(w) <= 1e-9], [0, 0, 2e-9]),
        (lambda w, b: [cp.power(w[1], 3) <= 1], [0, -1e-3, 0]),
        (lambda w, b: [cp.inv_pos(w[1]) <= 10], [0, 1e-12, 0]),
        (lambda w, b: [cp.diag(w) >> 0], [1e6, 1, -1e-12]),
        (lambda w, b: [cp.SOC(np.array([1e7, 1e-9]), cp.vstack([w[::2]]))], [1e6, 0, 2e-9]),
    ],
)
def test_a_small_entry_is_not_hidden_by_a_large_one(rules, coef):
    problem = dg.Logistic(Z * SIZE, Y, C=1, constraints=rules)
    assert dg.certify(problem, coef, 0.0).primal == np.inf


@pytest.mark.parametrize("rule", ["l1", "ball", "psd"])
def test_squared_hinge(rule):
    w, b = cp.Variable(3), cp.Variable()
    loss = cp.sum_squares(cp.pos(1 - cp.multiply(np.where(Y > 0, 1, -1), Z @ w + b)))
    program = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + loss), [RULES[rule](w)])
    problem = dg.SoftMarginSVM(
        Z, Y, loss="squared_hinge", constraints=lambda w, b: [RULES[rule](w)]
    )
    solution = dg.solve(problem, "native")
    assert solution.objective == pytest.approx(program.solve("CLARABEL"), rel=2e-6)
    assert solution.status == "optimal" and solution.binding == (0,)


def test_a_hinge_step_far_longer_than_its_unit_is_found():
    free = dg.solve(dg.SoftMarginSVM(Z * 1e8, Y), "native")
    cap = 0.9 * np.abs(free.coef)
    problem = dg.SoftMarginSVM(Z * 1e8, Y, constraints=lambda w, b: [cp.abs(w) <= cap])
    solution = dg.solve(problem, "native")
    assert solution.status == "optimal" and (np.abs(solution.coef) <= cap * (1 + 1e-7)).all()
