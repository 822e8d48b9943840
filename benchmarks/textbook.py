"""Solves a user's CVXPY model with one of CVXPY's solvers, or with ours."""

import time
from typing import Any

import dualgap as dg
from dualgap.benchmarks.cvxpy_models import written
from dualgap.benchmarks.tasks import Answer, SelfTimed, Task
from dualgap.problems.support.arrays import Array

_TOLERANCES = {
    "CLARABEL": ("tol_gap_abs", "tol_gap_rel", "tol_feas"),
    "OSQP": ("eps_abs", "eps_rel"),
    "SCS": ("eps_abs", "eps_rel"),
    "HIGHS": ("primal_feasibility_tolerance", "dual_feasibility_tolerance"),
}
_ENDLESS = {"OSQP": {"max_iter": 10**8}, "SCS": {"max_iters": 10**8}}


def solved_by(solver: str, task: Task, X: Any, y: Array, tol: float, **variant: Any) -> Any:
    """In the mode "cvxpy", the clock starts once the model is built."""
    if solver == "dualgap":
        dg.register()
        options: dict[str, Any] = {"method": "dualgap"}
    else:
        options = dict.fromkeys(_TOLERANCES[solver], tol)
        options |= {"solver": solver, **_ENDLESS.get(solver, {}), **variant}

    def timed() -> Answer | SelfTimed:
        program, w, b = written(task, X, y)  # afresh, as CVXPY keeps what it has compiled
        began = time.perf_counter()
        program.solve(**options)
        seconds, answer = time.perf_counter() - began, Answer(w.value.T, b.value)
        return SelfTimed(seconds, answer) if task.mode == "cvxpy" else answer

    return timed
