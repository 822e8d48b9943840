"""Puts a loss's term and a penalty's together. CVXPY is imported only when a program is built."""

from typing import Any

import numpy as np

from dualgap.problems.losses.base import Loss
from dualgap.problems.penalties.base import Penalty
from dualgap.problems.points import Point
from dualgap.problems.programs.terms import Program, Term
from dualgap.problems.spaces.base import Space
from dualgap.problems.support.arrays import Array


def primal_program(
    space: Space, loss: Loss, penalty: Penalty, cost: Array, constraints: Any
) -> Program:
    """minimise R(w) + Σ c ℓ(y, f), with f = Xw + b + offset."""
    import cvxpy as cp

    data, X, shape = space.data, space.features(), space.data.class_shape
    if constraints:
        w, b = constraints.variables(data)
    else:
        w = cp.Variable((X.shape[1], *shape), name="w")
        b = cp.Variable(shape, name="b") if data.fit_intercept else cp.Constant(np.zeros(shape))
    f = X @ w + (np.ones((data.n, 1)) @ b[None, :] if shape else b)
    if data.offset is not None:
        f = f + data.offset

    # Prices follow from a subgradient of R, which is the multiplier that ties w to a copy.
    copied = constraints and penalty.ridge is None
    penalised = cp.Variable(w.shape, name="w_copy") if copied else w
    tie = [w == penalised] if copied else []
    R, losses = Term.of(penalty.cvxpy_value(penalised)), loss.primal_term(data.y, cost, f)
    objective = R.expression + losses.expression
    if balance := loss.balance(cost):
        objective += balance * b
    rules = [*losses.constraints, *R.constraints, *tie]
    if shape:  # adding one vector to every class changes no probability, so pin that down
        if data.fit_intercept:
            rules.append(cp.sum(b) == 0)
        if penalty.free is not None:
            rules.append(cp.sum(w[penalty.free], axis=1) == 0)
    program = cp.Problem(cp.Minimize(objective), rules)

    def read() -> Point:
        assert losses.multipliers is not None
        return Point(
            coef=w.value if space.explicit else None,
            intercept=np.asarray(b.value)[()],
            beta=losses.multipliers(),
            subgradient=tie[0].dual_value if tie else None,
        )

    return Program(constraints.added_to(program) if constraints else program, read)


def dual_program(space: Space, loss: Loss, penalty: Penalty, cost: Array) -> Program:
    """maximise −Σ c ℓ*(y, −β/c) − Σ β·offset − R*(v), with v = Xᵀβ and Σβ = 0.

    The multipliers of those two equations are w and b.
    """
    import cvxpy as cp

    data, shape = space.data, space.data.class_shape
    alpha = cp.Variable((data.n, *shape), name="alpha")
    beta = cp.multiply(data.y, alpha) if loss.targets == "two classes" else alpha
    gain = loss.dual_term(data.y, cost, alpha)
    objective = gain.expression - (0 if data.offset is None else data.offset @ beta)
    balanced = [cp.sum(beta, axis=0) == loss.balance(cost)] if data.fit_intercept else []

    stationary = []
    if isinstance(penalty.ridge, float) and penalty.ridge == 1:  # a kernel can give only ‖v‖²
        conjugate = Term(space.squared_norm(beta) / 2)
    else:
        v = cp.Variable((data.d, *shape), name="v")
        stationary = [space.features().T @ beta == v]
        conjugate = Term.of(penalty.cvxpy_conjugate(v))
        if penalty.free is not None:
            stationary.append(v[penalty.free] == 0)
    rules = [*gain.constraints, *balanced, *stationary, *conjugate.constraints]

    def read() -> Point:
        w = np.reshape(stationary[0].dual_value, (data.d, *shape)) if stationary else None
        b = np.reshape(balanced[0].dual_value, shape) if balanced else np.zeros(shape)
        if shape:
            b = b - b.mean()
            if w is not None and penalty.free is not None:
                w[penalty.free] -= w[penalty.free].mean(axis=1, keepdims=True)
        return Point(w, b[()], beta.value)

    return Program(cp.Problem(cp.Maximize(objective - conjugate.expression), rules), read)
