"""Runs the search to a certificate, for one problem or for several on the same rows.

Kernel entries are float32 where that is safe, and their error is removed by iterative refinement.
"""

import math
from collections.abc import Sequence

import numpy as np

from dualgap.problems.certificate.kernel_products import multiplicands
from dualgap.problems.judge import Verdict
from dualgap.problems.kernels.functions import SMALL_KERNEL, Precomputed
from dualgap.problems.kernels.products import kernel_times, symmetric_times
from dualgap.problems.losses.base import BoxQP
from dualgap.problems.points import Point
from dualgap.problems.problem import Problem
from dualgap.problems.repair.dual import feasible
from dualgap.problems.spaces.kernel import KernelSpace
from dualgap.problems.support.arrays import Array
from dualgap.solvers.core.run import Report, Run
from dualgap.solvers.smo.cache import KernelRows
from dualgap.solvers.smo.dual import Dual, cold_start, nearest_feasible
from dualgap.solvers.smo.flat_rows import flat_rows
from dualgap.solvers.smo.search import Search, step_limit
from dualgap.solvers.smo.steps_jit import pair_steps

_MOST_RESTARTS = 8  # from the certificate's own float64 scores
_LAST_RESORT = 30  # times as long a stall is borne when no other method follows
_AT_ONCE = 500  # rows
_PROBES = 24  # rows on which the error of the float32 slopes is measured


def solve(problem: Problem, run: Run, start: Point | None) -> Report:
    space, qp = _parts(problem)
    memory_mb, whole_mb = run.memory_mb, 8 * problem.data.n**2 / 2**20
    if space.kernel.strictly_positive:  # only repeated rows can overlap, and they are quickly found
        run.check_feasibility()
    if start is None and _solved_at_once(run, space, qp):
        return Report()
    # Other kernels may make sparse rows dense, which a tall strip of them would not survive.
    on_text = space.points.like_text and space.kernel.name in ("rbf", "poly")
    if on_text and space.held is None and 3 * whole_mb <= memory_mb:
        # Most such rows become support vectors, and float32 makes their entries no cheaper.
        space, memory_mb = space.holding(), memory_mb - whole_mb
        problem = problem.on(space)
    elif _fits_single(space):
        space = space.with_flat(None)
    verdict = None if start is None else run.best or run.offer(start, problem)
    single, previous, tol = _fits_single(space), math.inf, 0.7 * run.tol
    stall_cost = _stall_cost(problem)
    if run.allowance == math.inf and problem.data.n > SMALL_KERNEL:
        stall_cost *= _LAST_RESORT
    for _ in range(_MOST_RESTARTS):
        rows = _rows(space, single, memory_mb)
        dual = cold_start(qp, rows) if verdict is None else _resumed(qp, verdict)
        search = _search(run, space, rows, dual, tol, stall_cost, last=True)
        out_of_time, stopped, dear = search.out_of_time, search.stopped, rows.dear
        del rows
        if dear and single and not stopped:
            problem = problem.on(space.with_flat(flat_rows(space, qp, dual)))
        verdict = run.offer(Point(beta=dual.beta), problem)
        if run.finished or stopped or verdict.certificate.rounding > run.tol:
            return Report(out_of_time=out_of_time)
        if not verdict.certificate.bound < previous / 4:
            if not single:
                break
            single = False
        previous, tol = verdict.certificate.bound, tol / 2
    return Report()


def solve_path(runs: Sequence[Run]) -> None:
    """Problems on the same points, which may differ in C and in their weights.

    They share one cache of kernel rows, and one float64 pass for their certificates. Each starts
    from the last with its weights or, failing that, from the last of all, unless C has fallen.
    """
    space = _parts(runs[0].problem)[0].with_flat(None)
    rows = _rows(space, _fits_single(space), runs[0].memory_mb)
    latest: dict[bytes | None, tuple[Problem, Dual]] = {}
    points = []
    for run in runs:
        with run.timed():
            problem, weights = run.problem, run.problem.data.weights.tobytes()
            own, qp = _parts(problem)
            assert own.points is space.points
            run.enter("smo")
            earlier = latest.get(weights, latest.get(None))
            if earlier is None or earlier[0].C > problem.C:
                dual = cold_start(qp, rows)
            else:
                dual = _continued(problem, rows, *earlier)
            _search(run, space, rows, dual, 0.6 * run.tol, _stall_cost(problem), last=False)
            latest[weights] = latest[None] = problem, dual
            points.append(Point(beta=dual.beta))
    del rows
    with runs[-1].timed():
        betas = [feasible(run.problem, point).beta for run, point in zip(runs, points, strict=True)]
        columns = [multiplicands(space, beta) for beta in betas]
        products = np.split(space.times(np.column_stack(columns)), len(runs), axis=1)
    for run, point, own_columns, product in zip(runs, points, columns, products, strict=True):
        with run.timed():
            ready = _parts(run.problem)[0].knowing(own_columns, product.reshape(own_columns.shape))
            run.offer(point, run.problem.on(ready))


def _solved_at_once(run: Run, space: KernelSpace, qp: BoxQP) -> bool:
    """On a small classifier's matrix, all the pair steps cost less than the search around them."""
    n, plain = len(qp.p), qp.total == 0 and not qp.epsilon and qp.q is None
    if not plain or n > _AT_ONCE or space.held is None or run.max_iter is not None or run.spent:
        return False
    beta, slopes, limit = np.zeros(n), qp.p.copy(), step_limit(n)
    for _ in range(math.ceil(-math.log(run.tol, 100)) + 1):
        if pair_steps(space.held, slopes, beta, qp.low, qp.high, 0.01, limit) == limit:
            return False
        slopes -= slopes[beta < qp.high].max()  # the steps need an intercept near 0
    run.advance(1)
    run.offer(Point(beta=beta))
    return run.certified


def _parts(problem: Problem) -> tuple[KernelSpace, BoxQP]:
    assert isinstance(problem.space, KernelSpace) and problem.box_qp is not None
    return problem.space, problem.box_qp


def _stall_cost(problem: Problem) -> float:
    """The modelled cost of pair steps with no real gain, after which another method is likelier."""
    return 1e8 + 1e5 * problem.data.n


def _resumed(qp: BoxQP, verdict: Verdict) -> Dual:
    """The verdict's scores are its model's, which the repair may have made a multiple of β."""
    size = float(np.abs(verdict.coef).sum())
    ratio = float(np.abs(verdict.beta).sum()) / size if size else 1.0
    return Dual.at(qp, verdict.beta, ratio * verdict.scores)


def _continued(problem: Problem, rows: KernelRows, earlier: Problem, dual: Dual) -> Dual:
    """Where rows at their bounds carry the model they stay there, so β is scaled with C."""
    qp, beta = _parts(problem)[1], dual.beta
    scores, ratio = dual.scores(_parts(earlier)[1]), problem.C / earlier.C
    linear = beta @ qp.p - qp.epsilon * np.abs(beta).sum()
    quadratic = beta @ scores + dual.q @ beta**2
    if ratio > 1 and linear > (ratio + 1) / 2 * quadratic:
        beta, scores = ratio * beta, ratio * scores
        for bound in (qp.low, qp.high):  # undo the rounding of the ratio
            beta = np.where(np.abs(beta - bound) < 1e-14 * np.abs(beta), bound, beta)
    return nearest_feasible(qp, rows, beta, scores)


def _fits_single(space: KernelSpace) -> bool:
    return space.held is None and space.kernel.fits_single(space.points)


def _rows(space: KernelSpace, single: bool, memory_mb: float) -> KernelRows:
    kernel, points = space.kernel, space.points
    if space.held is not None:
        kernel = Precomputed(space.held)
        points = kernel.embed(space.held)
    return KernelRows.within(kernel, space.single_points if single else points, memory_mb)


def _search(
    run: Run,
    space: KernelSpace,
    rows: KernelRows,
    dual: Dual,
    tol: float,
    stall_cost: float,
    last: bool,
) -> Search:
    qp = _parts(run.problem)[1]
    search = Search(run, qp, dual, stall_cost, last)
    search.descend(rows, dual, tol)
    if rows.points.offsets.dtype == np.float32 and not search.stopped:
        _refine(space, qp, search, rows, dual, tol)
    return search


def _refine(
    space: KernelSpace, qp: BoxQP, search: Search, rows: KernelRows, dual: Dual, tol: float
) -> None:
    """Where float32 error in the slopes could cost the certificate, redo those near the margin."""
    support, free = np.flatnonzero(dual.beta), np.flatnonzero(dual.free)
    if not len(free):
        return

    def slopes(index: Array, scores: Array) -> Array:
        return np.asarray(qp.p[index] - scores - dual.q[index] * dual.beta[index])

    def scores_from(index: Array, vectors: Array) -> Array:
        points = space.points
        return kernel_times(space.kernel, points[index], points[vectors], dual.beta[vectors])

    probe = free[:: max(1, len(free) // _PROBES)]
    noise = float(np.abs(slopes(probe, scores_from(probe, support)) - dual.slopes[probe]).mean())
    # An error in a slope adds to the gap in proportion to how far it would send that β.
    widths = (dual.high - dual.low)[free] / (2 if qp.epsilon else 1)
    moves = np.minimum(widths, np.minimum(noise / dual.q[free], search.longest_move))
    if noise * moves.sum() / 2 > tol * abs(search.value):
        distances = np.abs(np.abs(dual.slopes - dual.b) - qp.epsilon)
        near = np.flatnonzero(distances < 100 * noise + 1e-3 * np.std(qp.p))
        near = np.union1d(near, free)
        part = dual[near]
        scores = symmetric_times(space.kernel, space.points[near], part.beta)
        part.slopes = slopes(near, scores + scores_from(near, np.setdiff1d(support, near)))
        search.descend(rows.restrict(near), part, tol, floor=0.0)
        dual.beta[near], dual.slopes[near] = part.beta, part.slopes
