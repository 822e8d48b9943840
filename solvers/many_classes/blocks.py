"""A preconditioner with one d x d block for each class, and for each cluster of similar classes.

Each class is uncertain on rows of its own, so no one covariance suits them all. A block is the
Hessian for moving a group of classes together, and the blocks' steps are added: this is the
additive Schwarz method (Toselli and Widlund, 2005, chapter 2). Classes that are confused only with
each other can move together at little cost, which their own blocks cannot show. Choosing those
clusters as the coarse spaces is our own.
"""

import numpy as np

from dualgap.problems.data.rows import Rows, rows_of
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.threads import parallel_map
from dualgap.solvers.core import costs
from dualgap.solvers.core.sampling import draw
from dualgap.solvers.many_classes import curvature
from dualgap.solvers.many_classes.objective import SoftmaxObjective

ROWS_PER_COLUMN = 6
_CHEAPER = 0.3  # a cluster gets a block if its curvature is below this share of its parts'
_BLOCKS_PER_CLASS = 1.3  # typically


def cost(objective: SoftmaxObjective, rows_per_column: float) -> float:
    n, d = objective.data.n, objective.data.d
    gram = min(n / 3, rows_per_column * d) * curvature.row_cost(d)
    return (
        _BLOCKS_PER_CLASS * objective.classes * (gram + costs.cholesky(d) + 8 * n + 3 * costs.CALL)
    )


def memory(objective: SoftmaxObjective) -> float:
    """In bytes."""
    each = np.dtype(objective.precision).itemsize * objective.data.d**2
    return float((_BLOCKS_PER_CLASS * objective.classes + 6) * each)


def clusters(laplacian: Array) -> list[list[int]]:
    """The clusters that deserve a block, found by merging the most strongly joined pair in turn."""
    K = len(laplacian)
    groups, found = [[k] for k in range(K)], []
    joined, alive = -laplacian, np.ones(K, dtype=bool)
    apart = laplacian.diagonal().copy()  # the curvature that the blocks so far see in each group
    for _ in range(K - 2):
        cut = np.sqrt(np.maximum(-joined.diagonal(), 1e-300))
        strength = np.where(np.outer(alive, alive), joined / cut / cut[:, None], -np.inf)
        np.fill_diagonal(strength, -np.inf)
        kept, merged = divmod(int(strength.argmax()), K)
        joined[kept] += joined[merged]
        joined[:, kept] += joined[:, merged]
        groups[kept], alive[merged] = groups[kept] + groups[merged], False
        apart[kept] += apart[merged]
        others = apart[alive].sum() - apart[kept]  # moving all the others is the same move
        if -joined[kept, kept] < _CHEAPER * min(apart[kept], others):
            found.append(groups[kept])
            apart[kept] = -joined[kept, kept]
    return found


class Blocks:
    def __init__(
        self, objective: SoftmaxObjective, beta: Array, leverage: Array, rows_per_column: float
    ) -> None:
        self._objective, data, K = objective, objective.data, objective.classes
        groups = [[k] for k in range(K)] + clusters(curvature.class_laplacian(objective, beta))
        # Each group's move, less the part that is common to all classes.
        self._moves = np.array(
            [np.bincount(group, minlength=K) - len(group) / K for group in groups]
        )
        size = min(rows_per_column * data.d, data.rows.most_gathered)

        def sample_for(group: list[int]) -> curvature.Sample:
            # A group's share of β is that of one class in a problem with its classes merged.
            merged = beta.T[group].sum(axis=0)[:, None]
            h = curvature.class_curvatures(merged, objective.problem.cost)[0].clip(min=0)
            index, inflation = draw(h * leverage + 1e-300, size)
            return curvature.Sample(index, h[index] * inflation, objective.centre[None], 0 * index)

        samples = parallel_map(sample_for, groups)
        self._factors: list[Array] = []
        while samples:
            rows, batch = _gathered(objective.rows, samples)
            self._factorise(rows, batch)
            samples = samples[len(batch) :]

    def _factorise(self, rows: Rows, samples: list[curvature.Sample]) -> None:
        objective, done = self._objective, len(self._factors)
        ridge = np.zeros(rows.d + objective.data.fit_intercept)
        ridge[: rows.d] = objective.ridge

        def factor(position: int) -> Array:
            move = self._moves[done + position]
            gram = curvature.sampled_gram(rows, samples[position], objective.precision)
            return curvature.cholesky_factor(gram, 1.0, move @ move * ridge)

        self._factors += parallel_map(factor, range(len(samples)))

    def solve(self, gradient: Array) -> Array:
        from dualgap.solvers.core.lapack_jit import substitute

        centre, parts = self._objective.centre, self._moves @ gradient.T
        parts[:, :-1] -= np.outer(parts[:, -1], centre)
        for factor, part in zip(self._factors, parts, strict=True):
            substitute(factor, part[: len(factor)])
        parts[:, -1] -= parts[:, :-1] @ centre
        return np.asarray(parts.T @ self._moves)


def _gathered(rows: Rows, samples: list[curvature.Sample]) -> tuple[Rows, list[curvature.Sample]]:
    """Rows on this machine for as many of the first samples as may be gathered at once."""
    if rows.local:
        return rows, samples
    index, count = samples[0].chosen, 1
    for sample in samples[1:]:
        if len(union := np.union1d(index, sample.chosen)) > rows.most_gathered:
            break
        index, count = union, count + 1
    batch = [each._replace(chosen=np.searchsorted(index, each.chosen)) for each in samples[:count]]
    return rows_of(rows.take(index)), batch
