"""Reads CVXPY's expression tree as forms, by one rule for each kind of node.

It never asks CVXPY for a sign or a curvature, each of which costs passes over the data.
"""

import copy
import math
from functools import lru_cache
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.concatenate import Concatenate
from cvxpy.atoms.affine.diag import diag_mat
from cvxpy.atoms.affine.hstack import Hstack
from cvxpy.atoms.affine.index import index, special_index
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.affine.vstack import Vstack
from cvxpy.atoms.elementwise.huber import HuberAtom
from cvxpy.atoms.elementwise.power import Power
from cvxpy.atoms.pnorm import Pnorm
from cvxpy.atoms.quad_form import QuadForm

from dualgap.cvxpy_bridge.entries import Entries
from dualgap.cvxpy_bridge.errors import NotRecognised
from dualgap.cvxpy_bridge.forms import Form, stacked, total
from dualgap.problems.support.arrays import Array, Matrix

_NARROW = 4  # a form with more slots gets entries of its own before its rows are repeated
_MOST_PIECES = 3  # of a piecewise linear loss


class Reader:
    """`read` gives a Form, or for a node with no variable its present value."""

    def __init__(self, variables: list[Any]) -> None:
        self.entries = Entries(sum(variable.size for variable in variables))
        self.spans: dict[int, slice] = {}  # where each variable is in z, by its CVXPY id
        self._read: dict[int, tuple[Any, Any]] = {}  # holds the node, so that its id stays its own
        self._products: dict[Any, tuple[Matrix, Form]] = {}
        start = 0
        for variable in variables:
            self.define(variable, Form.of_entries(start, variable.size))
            start += variable.size

    def copy(self) -> "Reader":
        other = copy.copy(self)
        other.entries, other.spans = self.entries.copy(), dict(self.spans)
        other._read, other._products = dict(self._read), dict(self._products)
        return other

    def define(self, variable: Any, entries: Form) -> None:
        start = int(entries.index[0, 0])
        self.spans[variable.id] = slice(start, start + variable.size)
        self._read[id(variable)] = variable, entries

    def read_ahead(self, node: Any) -> bool:
        """Read whatever does not wait on a Parameter or a definition. Says if that was all."""
        if id(node) in self._read:
            return True
        if isinstance(node, cp.Parameter | cp.Variable):
            return False
        ready = [self.read_ahead(arg) for arg in node.args]
        if not all(ready) or (isinstance(node, Power | HuberAtom) and node.parameters()):
            return False
        self.read(node)
        return True

    def read(self, node: Any) -> Any:
        if id(node) not in self._read:
            self._read[id(node)] = node, self._evaluate(node)
        return self._read[id(node)][1]

    def form(self, node: Any, shape: tuple[int, ...] | None = None) -> Form:
        """The node as a Form, even if it is constant, broadcast to a shape."""
        value, shape = self.read(node), node.shape if shape is None else shape
        if not isinstance(value, Form):
            return Form.fixed(self._numbers(node, shape))
        if value.size == math.prod(shape):
            return value
        return self._select(value, np.broadcast_to(_positions(node.shape), shape), node)

    def _numbers(self, node: Any, shape: tuple[int, ...]) -> Array:
        value = self.read(node)
        value = np.asarray(value.toarray() if sp.issparse(value) else value, dtype=np.float64)
        if value.size == math.prod(shape):
            return value.ravel()
        return np.broadcast_to(value.reshape(node.shape), shape).ravel()

    def _varies(self, node: Any) -> bool:
        return isinstance(self.read(node), Form)

    def _evaluate(self, node: Any) -> Any:
        if not node.size:
            raise NotRecognised("This expression is empty", node)
        if isinstance(node, cp.Variable):  # a copy, which CVXPY knows by its id
            return Form.of_entries(self.spans[node.id].start, node.size)
        if not node.args:
            value = node.value
            if value is None:
                raise NotRecognised("This Parameter has no value", node)
            if np.iscomplexobj(value):
                raise NotRecognised("This constant is complex", node)
            return value if sp.issparse(value) else np.asarray(value, dtype=np.float64)
        values = [self.read(arg) for arg in node.args]
        if not any(isinstance(value, Form) for value in values):
            value = node.numeric(values)
            return value if sp.issparse(value) else np.asarray(value)
        return self._affine(node) or self._nonlinear(node) or self._unknown(node)

    def _unknown(self, node: Any) -> Form:
        """A side constraint may hold any atom. Elsewhere it is refused when it is reached."""
        arguments = (self.form(arg) for arg in node.args if self._varies(arg))
        return self.entries.add("unknown", node.size, *arguments, node=node)

    # Affine atoms.

    def _affine(self, node: Any) -> Form | None:
        first, last, shape = node.args[0], node.args[-1], node.shape
        match node:
            case AddExpression():
                return total([self.form(arg, shape) for arg in node.args])
            case NegExpression():
                return -self.form(first)
            case cp.multiply() if not self._varies(first):
                return self.form(last, shape).times(self._numbers(first, shape))
            case cp.multiply() if not self._varies(last):
                return self.form(first, shape).times(self._numbers(last, shape))
            case cp.multiply():
                return None
            case DivExpression() if not self._varies(last):
                return self.form(first, shape).times(1 / self._numbers(last, shape))
            case MulExpression() if self._varies(first) != self._varies(last):
                return self._matmul(node)
            case Sum():
                form, run = self._along_axis(node)
                return form.summed(run)
            case Promote() | cp.broadcast_to():
                return self.form(first, shape)
            case index() | special_index() | cp.reshape() | cp.transpose() | diag_mat():
                return self._select(self.form(first), node.numeric([_positions(first.shape)]), node)
            case Hstack() | Vstack() | Concatenate():
                starts = np.cumsum([0, *(arg.size for arg in node.args)])
                places = [_positions(a.shape) + k for a, k in zip(node.args, starts, strict=False)]
                rows = stacked([self.form(arg) for arg in node.args])
                return self._select(rows, node.numeric(places), node)
        return None

    def _select(self, form: Form, positions: Any, node: Any) -> Form:
        rows = np.ravel(positions).astype(np.intp, copy=False)
        if len(rows) > form.size and form.slots > _NARROW:
            form = self.entries.add("alias", form.size, form, node=node)
        return form.take(rows)

    def _along_axis(self, node: Any) -> tuple[Form, int]:
        """The argument, with the rows that are reduced together next to each other, and how many."""
        argument = node.args[0]
        form, run = self.form(argument), argument.size // node.size
        if node.axis is None or node.size == 1:
            return form, run
        axes = np.atleast_1d(node.axis)
        order = np.moveaxis(_positions(argument.shape), axes, range(-len(axes), 0))
        return form.take(order.ravel()), run

    def _matmul(self, node: Any) -> Form | None:
        left, right = node.args
        if not (1 <= left.ndim <= 2 and 1 <= right.ndim <= 2):
            return None
        inner = right.shape[0]
        if self._varies(right):
            return self._product(self.read(left), self.form(right), inner, node)
        # AM is the transpose of MᵀAᵀ.
        argument = _transposed(self.form(left), inner)
        product = self._product(self.read(right).T, argument, inner, node)
        return _transposed(product, left.size // inner)

    def _product(self, matrix: Any, argument: Form, inner: int, node: Any) -> Form:
        """M·A, where A has `inner` rows."""
        matrix, width = matrix.reshape(-1, inner), argument.size // inner
        rows = matrix.shape[0]
        if (diagonal := _diagonal(matrix)) is not None:
            return argument.times(np.repeat(diagonal, width))
        if rows == 1 or inner == 1:
            vector = np.ravel(matrix.toarray() if sp.issparse(matrix) else matrix)
            if rows == 1:
                return _transposed(argument, width).times(np.tile(vector, width)).summed(inner)
            repeated = self._select(argument, np.tile(np.arange(width), rows), node)
            return repeated.times(np.repeat(vector, width))

        # X @ w is often written twice, and CVXPY then holds two copies of X.
        matrix = sp.csr_array(matrix) if sp.issparse(matrix) else matrix
        sample = matrix.data[:inner] if sp.issparse(matrix) else matrix[0]
        parts = sample, argument.index, argument.weight, argument.constant
        key = matrix.shape, sp.issparse(matrix), *(part.tobytes() for part in parts)
        if key not in self._products or not same_matrix(self._products[key][0], matrix):
            form = self.entries.add("product", rows * width, argument, data=matrix, node=node)
            self._products[key] = matrix, form
        return self._products[key][1]

    # Nonlinear atoms, each in the fewest kinds that can state it.

    def _nonlinear(self, node: Any) -> Form | None:
        def atom(kind: str, *arguments: Form, data: Any = None, run: int = 1) -> Form:
            size = arguments[0].size // run
            return self.entries.add(kind, size, *arguments, data=data, node=node)

        def reduced(kind: str) -> Form:
            u, run = self._along_axis(node)
            return atom(kind, u, data=run, run=run)

        def compared() -> list[Form]:
            u, run = self._along_axis(node)
            return [u.take(np.arange(k, u.size, run)) for k in range(run)]

        first, last = node.args[0], node.args[-1]
        match node:
            case cp.logistic():
                return atom("logistic", self.form(first))
            case cp.exp():
                return atom("exp", self.form(first))
            case cp.entr():
                return atom("entropy", self.form(first))
            case HuberAtom():
                return atom("huber", self.form(first), data=float(node.M.value))
            case cp.abs():
                return atom("maximum", self.form(first), -self.form(first))
            case cp.maximum():
                return atom("maximum", *(self.form(arg, node.shape) for arg in node.args))
            case cp.minimum():
                return -atom("maximum", *(-self.form(arg, node.shape) for arg in node.args))
            case cp.max() | cp.min() if first.size == node.size:  # as in norm(column, 1)
                return self.form(first)
            case cp.max() if first.size <= _MOST_PIECES * node.size:
                return atom("maximum", *compared())
            case Power() if node.p.value == 1:
                return self.form(first)
            case Power() if node.p.value == 2:
                signed = first.args[0] if isinstance(first, cp.abs | cp.norm1) else first
                return atom("square", self.form(signed if signed.size == first.size else first))
            case cp.quad_over_lin() if not self._varies(last) and self.read(last) > 0:
                u, run = self._along_axis(node)
                return atom("square", u).summed(run).times(1 / self._numbers(last, ()))
            case cp.norm1():
                u, run = self._along_axis(node)
                return atom("maximum", u, -u).summed(run)
            case Pnorm() if node.p == 2:
                return reduced("norm")
            case cp.log_sum_exp() if first.size == 2 * node.size:
                base, other = sorted(compared(), key=lambda form: form.weight.any())
                return base + atom("logistic", (other - base).merged())
            case cp.log_sum_exp():
                return reduced("softmax")
            case QuadForm() if not self._varies(last):
                u, matrix = self.form(first), self.read(last)
                if (diagonal := _diagonal(matrix)) is None:
                    return atom("quadratic", u, data=matrix, run=u.size)
                return atom("square", u).times(diagonal).summed(u.size)
        return None


def same_matrix(a: Matrix, b: Matrix) -> bool:
    if a is b or a.shape != b.shape or sp.issparse(a) != sp.issparse(b):
        return a is b
    return not (a != b).nnz if sp.issparse(a) else np.array_equal(a, b)


@lru_cache(maxsize=16)  # a loop over the rows indexes one long variable many times
def _positions(shape: tuple[int, ...]) -> Array:
    return np.arange(math.prod(shape)).reshape(shape)


def _transposed(form: Form, columns: int) -> Form:
    if columns in (1, form.size):
        return form
    return form.take(_positions((form.size // columns, columns)).T.ravel())


def _diagonal(matrix: Any) -> Array | None:
    """The diagonal of a square matrix that has nothing else."""
    if matrix.shape[0] != matrix.shape[1] or (not sp.issparse(matrix) and matrix[0, 1:].any()):
        return None
    diagonal = np.asarray(matrix.diagonal())
    entries = matrix.count_nonzero() if sp.issparse(matrix) else np.count_nonzero(matrix)
    return diagonal if entries == np.count_nonzero(diagonal) else None
