"""From the rows of a loss to its design matrix, which is the user's own wherever it can be."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from dualgap.cvxpy_bridge.entries import Entries
from dualgap.cvxpy_bridge.forms import Form
from dualgap.cvxpy_bridge.terms import on_single_variables
from dualgap.problems.support.arrays import Array, Matrix, dense

_DENSE = 0.25  # a matrix with a larger share of nonzeros is stored densely
_LEAST_SPARSE = 10_000  # entries; SciPy's overhead outweighs a smaller matrix


class Block(NamedTuple):
    """scale·(matrix @ x[columns]), row by row."""

    matrix: Matrix
    columns: Array
    scale: Array

    def scaled(self) -> Matrix:
        if (self.scale == 1).all():
            return self.matrix
        if sp.issparse(self.matrix):
            return sp.diags_array(self.scale) @ self.matrix
        return self.matrix * self.scale[:, None]

    def column(self, j: int) -> Array:
        return np.asarray(dense(self.matrix[:, [j]])[:, 0] * self.scale)

    def without(self, j: int) -> "Block":
        kept = np.delete(np.arange(len(self.columns)), j)
        matrix = self.matrix[:, kept] if sp.issparse(self.matrix) else self.matrix.take(kept, 1)
        return Block(matrix, self.columns[kept], self.scale)


class Design(NamedTuple):
    """Row i of the form is sign[i]·unit·(X[i] @ x[columns] + b) plus a constant.

    b is `factor`·x[intercept], or 0 with no intercept.
    """

    X: Matrix
    columns: Array
    sign: Array
    unit: float = 1.0
    intercept: int | None = None
    factor: float = 1.0


def blocks_of(form: Form, entries: Entries) -> tuple[list[Block], Array]:
    """An affine form as blocks on separate columns, with any data matrix first, and a constant."""
    computed = np.flatnonzero((form.index >= entries.variables).any(axis=1))
    if len(computed) == 1 and (data := _data_block(form, computed[0], entries)):
        others = np.arange(form.slots) != computed[0]
        rest, constant = expanded(
            Form(form.index[others], form.weight[others], form.constant), entries
        )
        if not np.isin(rest.columns, data.columns).any():
            return [data, rest], constant
    whole, constant = expanded(form, entries)
    return [whole], constant


def _data_block(form: Form, slot: int, entries: Entries) -> Block | None:
    """The user's matrix, if this slot is one column of its product with plain variables."""
    index = form.index[slot]
    source = entries.source_of(int(index.max()))
    if source.kind != "product" or source.data.shape[0] != form.size:
        return None
    width = source.size // form.size
    k = int(index[0]) - source.start
    if not (0 <= k < width and np.array_equal(index, index[0] + width * np.arange(form.size))):
        return None
    argument = source.arguments[0].take(np.arange(k, source.arguments[0].size, width))
    single = on_single_variables(argument, entries.variables)
    if single is None or argument.constant.any():
        return None
    columns, factors = single
    if factors.min() != factors.max() or len(np.unique(columns)) < len(columns):
        return None
    return Block(source.data, columns, form.weight[slot] * factors[0])


def expanded(form: Form, entries: Entries) -> tuple[Block, Array]:
    """Any affine form, multiplied out."""
    n, constant = form.size, form.constant
    live = form.weight != 0
    rows = np.broadcast_to(np.arange(n), live.shape)[live]
    index, weight = form.index[live], form.weight[live]
    direct = index < entries.variables
    parts = [_of_triplets(rows[direct], index[direct], weight[direct], n)] if direct.any() else []
    rows, index, weight = rows[~direct], index[~direct], weight[~direct]

    def append(left: Matrix, argument: Form) -> Array | float:
        """Adds left @ argument to the parts, and gives its constant."""
        right, shift = expanded(argument, entries)
        parts.append((_product(left, right.matrix), right.columns))
        return left @ shift if shift.any() else 0.0

    for source, own in entries.by_source(index):
        argument = source.arguments[0]
        if source.kind == "alias":
            used, inner = np.unique(index[own] - source.start, return_inverse=True)
            left = sp.csr_array((weight[own], (rows[own], inner)), (n, len(used)))
            constant = constant + append(left, argument.take(used))
            continue
        matrix = source.data
        width = source.size // matrix.shape[0]
        inner, column = np.divmod(index[own] - source.start, width)
        for k in np.flatnonzero(np.bincount(column)):
            here = column == k
            places = rows[own[here]], inner[here]
            left = sp.csr_array((weight[own[here]], places), (n, matrix.shape[0])) @ matrix
            constant = constant + append(left, argument.take(np.arange(k, argument.size, width)))
    return Block(*_added(parts, n), np.ones(n)), constant


def _of_triplets(rows: Array, index: Array, weight: Array, n: int) -> tuple[Matrix, Array]:
    present = np.bincount(index) > 0
    columns, position = np.flatnonzero(present), (np.cumsum(present) - 1)[index]
    d = len(columns)
    if len(weight) < _DENSE * n * d and n * d > _LEAST_SPARSE:
        return sp.csr_array((weight, (rows, position)), (n, d)), columns
    return np.bincount(rows * d + position, weight, n * d).reshape(n, d), columns


def _product(left: Matrix, right: Matrix) -> Matrix:
    """Sparse if `left` is and the result can be."""
    if right.shape[0] == right.shape[1] and not sp.issparse(left):
        diagonal, count = right.diagonal(), (right != 0).sum()
        if count == np.count_nonzero(diagonal):
            return left if (diagonal == 1).all() else left * diagonal
    if sp.issparse(left) and (right != 0).sum() <= 2 * max(right.shape):
        right = sp.csr_array(right)
    return left @ right


def _added(parts: list[tuple[Matrix, Array]], n: int) -> tuple[Matrix, Array]:
    """The sum of matrices, each on its own columns."""
    if len(parts) == 1:
        return parts[0]
    columns = np.unique(np.concatenate([np.zeros(0, int), *(own for _, own in parts)]))
    if any(sp.issparse(matrix) for matrix, _ in parts):
        order = np.searchsorted(columns, np.concatenate([own for _, own in parts]))
        places = np.arange(len(order)), order
        placing = sp.csr_array((np.ones(len(order)), places), (len(order), len(columns)))
        return sp.hstack([sp.csr_array(matrix) for matrix, _ in parts], "csr") @ placing, columns
    whole = np.zeros((n, len(columns)))
    for matrix, own in parts:
        at = np.searchsorted(columns, own)
        consecutive = len(at) and (np.diff(at) == 1).all()
        whole[:, slice(at[0], at[-1] + 1) if consecutive else at] += matrix
    return whole, columns


def arranged(blocks: list[Block], free: Array, sign: Array | None = None) -> Design:
    """Finds the intercept, which is a `free` variable whose column has one size in every row.

    Its signs, or else those on the user's matrix, are the rows'. Given signs leave no intercept.
    """
    blocks, intercept, factor = [*blocks], None, 1.0
    if sign is None and (found := _intercept(blocks, free)):
        which, j, column = found
        sign, intercept, factor = np.sign(column), int(blocks[which].columns[j]), abs(column[0])
        blocks[which] = blocks[which].without(j)
    blocks = [block for block in blocks if len(block.columns)] or blocks[:1]
    if sign is None:
        sign = np.where(blocks[0].scale < 0, -1.0, 1.0)
    scale, unit = blocks[0].scale * sign, 1.0
    if scale.min() == scale.max() != 0:
        unit = float(scale[0])
    matrices = [block._replace(scale=block.scale * sign / unit).scaled() for block in blocks]
    X = matrices[0]
    if len(matrices) > 1:
        X = sp.hstack(matrices, "csr") if sp.issparse(X) else np.hstack([*map(dense, matrices)])
    columns = np.concatenate([block.columns for block in blocks])
    return Design(X, columns, sign * np.sign(unit), abs(unit), intercept, factor / unit)


def _intercept(blocks: list[Block], free: Array) -> tuple[int, int, Array] | None:
    if sum(len(block.columns) for block in blocks) < 2:  # X must keep a column
        return None
    for which, block in reversed(list(enumerate(blocks))):
        few = np.linspace(0, len(block.scale) - 1, 8).astype(int)
        sizes = np.abs(dense(block.matrix[few]) * block.scale[few, None])
        likely = free[block.columns] & (sizes[0] > 0) & (sizes == sizes[0]).all(axis=0)
        for j in np.flatnonzero(likely).tolist():
            column = block.column(j)
            if (np.abs(column) == sizes[0, j]).all():
                return which, j, column
    return None


def widened(design: Design, wanted: Array) -> Design:
    """With a column of zeros for each wanted variable that the loss leaves out."""
    missing = wanted.copy()
    missing[design.columns] = False
    if design.intercept is not None:
        missing[design.intercept] = False
    if not missing.any():
        return design
    X, shape = design.X, (len(design.sign), int(missing.sum()))
    if sp.issparse(X) or shape[1] > X.shape[1] / _DENSE:
        X = sp.hstack([sp.csr_array(X), sp.csr_array(shape)], "csr")
    else:
        X = np.hstack([X, np.zeros(shape)])
    return design._replace(X=X, columns=np.append(design.columns, np.flatnonzero(missing)))
