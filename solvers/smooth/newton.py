"""Newton's method for logistic regression, started from the solution on a sample of the rows."""

from typing import TYPE_CHECKING

import numpy as np

from dualgap.problems.points import Point
from dualgap.problems.formulations.logistic import Logistic
from dualgap.problems.spaces.linear import LinearSpace
from dualgap.problems.support.arrays import Array
from dualgap.solvers.core.run import Method, Run
from dualgap.solvers.core.sampling import leverage, stratified
from dualgap.solvers.smooth import remote
from dualgap.solvers.smooth.constrained import ConstrainedDescent
from dualgap.solvers.smooth.descent import Descent

if TYPE_CHECKING:
    from dualgap.solvers.smooth.float32_cg import Compact


def _rough(problem: Logistic, run: Run) -> Array:
    """θ fitted to a sample of the rows, as closely as a sample deserves, without constraints."""
    from dualgap.solvers.smooth import float32_cg as compact

    data = problem.data
    lengths = leverage(data, 4 * problem.penalised / problem.cost.sum())
    size = min(max(data.n / 8, min(data.n / 3, 30 * data.d)), data.rows.most_gathered)
    index, weights = stratified(data, size, lengths)
    sample = data.part(data.rows.take_compactly(index), data.y[index], weights)
    problem = problem.on(LinearSpace(sample))
    problem.constraints = None
    enough = min(0.3 * data.d / sample.n, 0.05)  # sampling alone costs about d/2 rows' loss
    if compact.fits(sample.rows):
        working = compact.Compact(problem)
        return working.minimise(problem, problem.null_model(), 0, enough / 4, 15)[0]
    descent = begin(problem, run, None)
    for count, _ in enumerate(descent):
        if descent.decrement < enough * descent.state.value or count == 15 or run.seconds_left <= 0:
            break
    return np.asarray(descent.state.theta + descent.step)


def begin(problem: Logistic, run: Run, start: Point | None) -> Descent:
    data, theta = problem.data, None
    kind: type[Descent] = Descent
    if problem.constraints:
        kind = ConstrainedDescent
    elif remote.suits(problem):
        kind = remote.RemoteDescent
    if start is not None and start.coef is not None:
        theta = data.theta_of(start)
    elif data.n >= max(50 * data.d, 4000):
        theta = _rough(problem, run)
    if theta is not None and (problem.penalised or np.abs(theta[:-1]) @ data.columns.size < 1e12):
        descent = kind(problem, theta)
        if descent.state.value <= problem.cost.sum() * np.log(2):
            return descent
    return kind(problem, problem.null_model())


def in_cache(problem: Logistic, run: Run, theta: Array, working: "Compact") -> Point | None:
    """The compiled float32 iteration. Its point is offered if it seems good enough."""
    run.enter("newton")
    tol, enough = (0.7 * run.tol, 0.0) if problem.penalised else (0.0, 1e-8)
    most = min(run.iterations_left, 40 if problem.penalised else 12)
    theta, alpha, steps, done = working.minimise(problem, theta, tol, enough, most)
    run.advance(steps)
    point = Point(*problem.data.from_local(theta), alpha)
    if done:
        run.offer(point)
    # float32 can lose a direction in which every row has saturated.
    return point if done or np.abs(theta[:-1]) @ problem.data.columns.size < 1e4 else None


def first_in_cache(method: Method) -> Method:
    """`method`, after the compiled iteration if the data suits that."""

    def solve(problem: Logistic, run: Run, start: Point | None) -> None:
        if start is None:
            from dualgap.solvers.smooth import float32_cg as compact

            if compact.fits(problem.data.rows):
                start = in_cache(problem, run, problem.null_model(), compact.Compact(problem))
        if not (run.certified and problem.penalised):
            method(problem, run, start)

    return solve


def newton(problem: Logistic, run: Run, start: Point | None, patience: float = 5000) -> None:
    run.enter("newton")
    descent = begin(problem, run, start)
    if problem.penalised:
        until_certified(descent, run, patience)
    else:
        descent.make_exact()
        to_full_precision(descent, run)


def until_certified(descent: Descent, run: Run, patience: float) -> None:
    """Iterate on a penalised problem, asking the certificate whenever it is likely to agree."""
    if run.seconds_left <= 0:
        run.offer(descent.point(np.inf))
        return
    caution, failures = 0.5, 0
    for count, _ in enumerate(descent):
        allowance, expected = caution * run.tol * descent.state.value, descent.expected_gap()
        last = run.spent or descent.decrement == 0 or count >= patience
        if expected <= allowance or last:
            run.offer(descent.point(allowance if run.seconds_left > 0 else np.inf))
            failures += 1
            if run.finished or last or failures == 6:
                return
            caution /= 100
            if failures == 2:
                descent.make_exact()
        run.advance(1, expected / descent.state.value)


def to_full_precision(descent: Descent, run: Run) -> None:
    """With no penalty: iterate until the decrement vanishes, or only crawls, as under separation."""
    extra = 0
    for count, _ in enumerate(descent):
        scale = max(descent.state.value, 1.0)
        extra += descent.decrement < 0.1 * min(run.tol, 1e-6) * scale
        if descent.decrement < 1e-19 * scale or extra > 10 or run.spent or count >= 500:
            break
        run.advance(1, descent.decrement / scale)
    run.offer(Point(*descent.data.from_local(descent.state.theta)))
