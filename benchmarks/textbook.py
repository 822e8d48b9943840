"""Each model as a CVXPY user writes it."""

import time
from typing import Any

import numpy as np

import dualgap as dg
from dualgap.benchmarks.tasks import EPSILON, Answer, SelfTimed, Task, inequalities
from dualgap.problems.support.arrays import Array

_TOLERANCES = {
    "CLARABEL": ("tol_gap_abs", "tol_gap_rel", "tol_feas"),
    "OSQP": ("eps_abs", "eps_rel"),
    "SCS": ("eps_abs", "eps_rel"),
    "HIGHS": ("primal_feasibility_tolerance", "dual_feasibility_tolerance"),
}
_ENDLESS = {"OSQP": {"max_iter": 10**8}, "SCS": {"max_iters": 10**8}}


def _program(task: Task, X: Any, y: Array) -> tuple[Any, Any, Any]:
    import cvxpy as cp

    (n, d), limits = X.shape, []
    if task.base == "multinomial":
        Y = np.eye(y.max() + 1)[y]
        w, b = cp.Variable((d, Y.shape[1])), cp.Variable(Y.shape[1])
        f = X @ w + np.ones((n, 1)) @ b[None, :]
        losses = cp.log_sum_exp(f, axis=1) - cp.sum(cp.multiply(Y, f), axis=1)
    else:
        w, b = cp.Variable(d), cp.Variable()
        margins = cp.multiply(2.0 * y - 1, X @ w + b)
        losses = {
            "logistic": lambda: cp.logistic(-margins),
            "soft": lambda: cp.pos(1 - margins),
            "squared": lambda: cp.square(cp.pos(1 - margins)),
            "linear-svr": lambda: cp.pos(cp.abs(X @ w + b - y) - EPSILON),
        }[task.base]()
        if task.model == "soft+l1":  # for HiGHS, CVXPY 1.10 derives false bounds on `pos`
            losses = cp.Variable(n, nonneg=True)
            limits.append(margins >= 1 - losses)
    penalty = cp.norm1(w) if task.penalty else cp.sum_squares(w) / 2
    if task.mode == "constrained":
        A, h = inequalities(d)
        limits.append(A @ w <= h)
    return cp.Problem(cp.Minimize(penalty + task.C * cp.sum(losses)), limits), w, b


def solved_by(solver: str, task: Task, X: Any, y: Array, tol: float, **variant: Any) -> Any:
    """In the mode "cvxpy", the clock starts once the model is built."""
    if solver == "dualgap":
        dg.register()
        options: dict[str, Any] = {"method": "dualgap"}
    else:
        options = dict.fromkeys(_TOLERANCES[solver], tol)
        options |= {"solver": solver, **_ENDLESS.get(solver, {}), **variant}

    def timed() -> Answer | SelfTimed:
        program, w, b = _program(task, X, y)  # afresh, as CVXPY keeps what it has compiled
        began = time.perf_counter()
        program.solve(**options)
        seconds, answer = time.perf_counter() - began, Answer(w.value.T, b.value)
        return SelfTimed(seconds, answer) if task.mode == "cvxpy" else answer

    return timed
