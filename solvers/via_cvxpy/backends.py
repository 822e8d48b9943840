"""Calls a CVXPY solver quietly, within limits, and with settings that avoid its known traps."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from dualgap.problems.penalties.sparse import SparsePenalty
from dualgap.problems.problem import Problem
from dualgap.problems.support.cvxpy_lock import exclusive
from dualgap.solvers.core.run import Run


@dataclass(frozen=True)
class Dialect:
    """A solver's names for the common settings, and the other settings that it needs."""

    tolerances: tuple[str, ...] = ()
    iterations: str | None = None
    seconds: str | None = None
    accuracy: float = 1e-2  # its tolerance, as a share of ours
    patience: int | None = None  # iterations after which polishing is the quicker way to finish
    settings: dict[str, Any] = field(default_factory=dict)


DIALECTS = {
    # OSQP calls badly scaled problems unbounded at its default thresholds, and a fixed interval
    # for adapting ρ keeps it from consulting the clock.
    "OSQP": Dialect(
        ("eps_abs", "eps_rel"), "max_iter", "time_limit", 1.0, 2000,
        {"eps_prim_inf": 1e-9, "eps_dual_inf": 1e-12, "polishing": True,
         "polish_refine_iter": 10, "adaptive_rho_interval": 50, "max_iter": 200_000},
    ),
    # `accept_unknown` returns a stalled iterate, which the certificate then judges.
    "CLARABEL": Dialect(
        ("tol_gap_abs", "tol_gap_rel"), "max_iter", "time_limit", 1e-4,
        settings={"accept_unknown": True},
    ),
    "SCS": Dialect(
        ("eps_abs", "eps_rel"), "max_iters", "time_limit_secs", 0.1, 2000, {"max_iters": 200_000}
    ),
    "PIQP": Dialect(
        ("eps_abs", "eps_duality_gap_abs", "eps_duality_gap_rel"), "max_iter", None, 1e-3
    ),
    "HIGHS": Dialect(
        (), "qp_iteration_limit", "time_limit", settings={"qp_iteration_limit": 200_000}
    ),
    # The integrality tolerance is multiplied by big M, so it must be tight.
    "SCIP": Dialect((), "limits/totalnodes", "limits/time", settings={"numerics/feastol": 1e-8}),
}  # fmt: skip
# Clarabel stalls on nearly separable data with its default scaling and step length.
_EXPONENTIAL = {"CLARABEL": {"equilibrate_enable": False, "max_step_fraction": 0.8}}
# For a second try. Clarabel's usual regularisation swamps a penalty beside a large C.
_CAREFUL = {
    "CLARABEL": {"tol_feas": 1e-13, "tol_gap_abs": 1e-13, "tol_gap_rel": 1e-13,
                 "static_regularization_constant": 1e-12},
    "SCS": {"eps_abs": 1e-12, "eps_rel": 1e-12},
}  # fmt: skip
_LONGEST = 1e9  # seconds; SCIP rejects a much longer limit
# These catch Ctrl-C and return a status.
_INTERRUPTED: dict[str, Callable[[Any], bool]] = {
    "OSQP": lambda raw: raw.info.status_val == 10,
    "SCS": lambda raw: raw["info"]["status_val"] == -5,
    "SCIP": lambda raw: raw["scip_status"] == "userinterrupt",
}


@cache
def installed() -> tuple[str, ...]:
    import cvxpy as cp

    return tuple(name.lower() for name in cp.installed_solvers())


def usual(problem: Problem) -> str:
    """A sparse penalty makes a QP all but linear, where OSQP's splitting converges slowly."""
    if problem.cone == "quadratic" and not isinstance(problem.penalty, SparsePenalty):
        return "osqp"
    return "scip" if problem.cone == "integer" else "clarabel"


def careful_settings(solver: str) -> dict[str, Any]:
    return _CAREFUL.get(solver.upper(), {})


def require_scip() -> None:
    if "scip" not in installed():
        raise ModuleNotFoundError('This needs SCIP. In the checkout, run: pip install ".[mip]"')


def require_support(solver: str, problem: Problem) -> None:
    cone = problem.cone
    if cone == "integer":
        require_scip()
    if not takes(solver, cone):
        able = ", ".join(repr(other) for other in installed() if takes(other, cone))
        needs = "semidefinite or power" if cone == "power" else cone
        raise ValueError(
            f"{solver} cannot take {type(problem).__name__}, which needs {needs} cones. "
            f"Use one that can: {able}, or 'auto'."
        )


def takes(solver: str, cone: str) -> bool:
    import cvxpy as cp
    from cvxpy.reductions.solvers import defines

    conic = defines.SOLVER_MAP_CONIC.get(solver.upper())
    cones = conic.SUPPORTED_CONSTRAINTS if conic else []
    if cone == "unknown":  # CVXPY will say
        return True
    if cone == "quadratic":
        return solver.upper() in defines.SOLVER_MAP_QP or cp.SOC in cones
    if cone == "integer":  # its lower bound is read from SCIP's own model
        return solver == "scip"
    return {"exponential": cp.ExpCone, "second-order": cp.SOC, "power": cp.PowCone3D}[cone] in cones


def check_options(solver: str, options: dict[str, Any]) -> None:
    """Try each option on a trivial problem, as solvers report a bad one like any other failure."""
    import cvxpy as cp

    for name, value in options.items():
        if name == "use_quad_obj":  # without it, CVXPY 1.10 can end the process
            raise ValueError("use_quad_obj cannot be set: each solver gets the form it needs.")
        with exclusive():
            x = cp.Variable()
            try:
                _call(cp.Problem(cp.Minimize(x), [x >= 0]), solver.upper(), lambda: {name: value})  # noqa: B023
            except Exception as error:
                raise ValueError(
                    f"{solver} does not accept the option {name}={value!r} ({error}). Besides the "
                    "solver's own settings, the options are 'screen' and 'polish'."
                ) from None


class Outcome(NamedTuple):
    status: str
    filled: bool  # whether the variables hold a point
    objective: float | None  # only if the solver called it optimal
    raw: Any = None  # what the solver itself returned
    compile_seconds: float | None = None


def _call(problem: Any, name: str, settings: Any) -> Any:
    """What `problem.solve` does, without its warnings, and with settings read after compiling."""
    data, chain, inverse = problem.get_problem_data(name, solver_opts=settings())
    options = settings()
    raw = chain.solve_via_data(problem, data, False, False, options)
    if name in _INTERRUPTED and _INTERRUPTED[name](raw):
        raise KeyboardInterrupt
    return chain.invert(raw, inverse), raw


def call(
    problem: Any, solver: str, cone: str, run: Run, polished: bool, options: dict[str, Any]
) -> Outcome:
    """Solve a `cvxpy.Problem`, inside `exclusive`. A failure is an outcome, not an exception."""
    import cvxpy as cp

    name = solver.upper()
    dialect = DIALECTS.get(name, Dialect())
    tolerance = max(
        run.tol * (dialect.accuracy if polished else min(dialect.accuracy, 1e-3)), 1e-13
    )
    chosen = dict.fromkeys(dialect.tolerances, tolerance) | dialect.settings
    if cone == "exponential":
        chosen |= _EXPONENTIAL.get(name, {})
    if dialect.iterations:
        if polished and dialect.patience:
            chosen[dialect.iterations] = dialect.patience
        if run.max_iter is not None:
            chosen[dialect.iterations] = min(run.iterations_left, 2**31 - 1)

    def settings() -> dict[str, Any]:
        timed = dialect.seconds and run.seconds_left < float("inf")
        return (
            chosen
            | ({str(dialect.seconds): min(max(run.seconds_left, 1e-3), _LONGEST)} if timed else {})
            | options
        )

    try:
        if dialect.iterations and not dialect.seconds and run.seconds_left < float("inf"):
            # With no clock of its own, time one iteration and allow as many as fit.
            problem.get_problem_data(name)
            began = time.perf_counter()
            _call(problem, name, lambda: settings() | {dialect.iterations: 1})
            fit = 2 * run.seconds_left / (time.perf_counter() - began)
            chosen[dialect.iterations] = int(min(max(fit, 1), run.iterations_left, 250))
        solution, raw = _call(problem, name, settings)
    except (cp.SolverError, ValueError, ArithmeticError) as error:
        return Outcome(f"an error ({error})", False, None)
    run.advance(min(int(solution.attr.get("num_iters") or 0), run.iterations_left))
    filled = solution.status in cp.settings.SOLUTION_PRESENT
    if filled:
        problem.unpack(solution)
    objective = float(solution.opt_val) if solution.status == cp.OPTIMAL else None
    return Outcome(f"'{solution.status}'", filled, objective, raw, problem.compilation_time)
