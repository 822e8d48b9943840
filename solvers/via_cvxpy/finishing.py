"""What is done to an outside solver's answer: tidying what the optimum leaves open, and polishing."""

from functools import singledispatch

from dualgap.problems.certificate.judge import Point, Verdict, judge
from dualgap.problems.formulations.hinge import HingeProblem
from dualgap.problems.problem import Problem
from dualgap.solvers import routing as native
from dualgap.solvers.core.run import Run
from dualgap.solvers.semismooth.gram_alm import polish
from dualgap.solvers.smooth.maximum_likelihood import least_norm


@singledispatch
def tidied(problem: Problem, point: Point) -> Point:
    if problem.penalised or problem.constraints or point.coef is None or point.coef.ndim > 1:
        return point
    return Point(*problem.data.from_local(least_norm(problem.data, problem.data.theta_of(point))))


@tidied.register
def _(problem: HingeProblem, point: Point) -> Point:
    verdict = judge(problem, problem.with_best_intercept(point))
    return problem.with_best_intercept(problem.without_strays(verdict))


def finish(problem: Problem, run: Run, verdict: Verdict) -> None:
    """Polish a loose answer. An unpenalised fit is always taken to full precision."""
    if (
        isinstance(problem, HingeProblem)
        and problem.screenable
        and not (problem.constraints or run.certified)
    ):
        polish(problem, run, verdict)
    # The Gram matrix squares the condition number, so badly scaled columns need the primal.
    if problem.space.explicit and not (run.certified and problem.penalised):
        with run.as_step("polish"):
            for method in native.methods(problem, 1024):
                method(problem, run, run.best_point())
                if run.finished:
                    return
