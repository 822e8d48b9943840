"""Restates side constraints on (w, b), so that CVXPY never compiles the data inside them."""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from dualgap.cvxpy_bridge.design import Design, expanded
from dualgap.cvxpy_bridge.errors import NotRecognised
from dualgap.cvxpy_bridge.forms import Form
from dualgap.cvxpy_bridge.model import Model
from dualgap.cvxpy_bridge.slacks import Rule
from dualgap.problems.support.arrays import Array, dense

_SMALL = 2000  # rows of an expression. Longer ones are data, which CVXPY compiles no slower itself.


def restated(
    model: Model, rules: list[Rule], design: Design, centre: Array, unit: float
) -> Callable[[Any, Any], dict[int, Any]]:
    """The `constraints=` of a problem in which x = centre + (w, b)/unit, named by their ids."""
    position = np.zeros(len(centre), int)
    position[design.columns] = np.arange(len(design.columns))

    def constraints(w: Any, b: Any) -> dict[int, Any]:
        def affine(form: Form, shape: tuple[int, ...], whole: Any) -> Any:
            if form.size > max(_SMALL, 2 * len(design.columns)):
                raise NotRecognised("This side constraint is as large as the data", whole)
            block, constant = expanded(form, model.entries)
            A, on_w = block.matrix, block.columns != design.intercept
            constant = constant + A @ centre[block.columns]
            if sp.issparse(A):
                A = A[:, on_w] @ sp.eye_array(w.size, format="csr")[position[block.columns[on_w]]]
            else:
                A = np.zeros((form.size, w.size))
                A[:, position[block.columns[on_w]]] = block.matrix[:, on_w]
            expression = (A / unit) @ w
            if not on_w.all():
                expression += dense(block.matrix[:, ~on_w])[:, 0] / (unit * design.factor) * b
            expression = expression + constant if constant.any() else expression
            return expression if expression.shape == shape else cp.reshape(expression, shape, "C")

        def rebuilt(node: Any, whole: Any) -> Any:
            value = model.reader.read(node)
            if not isinstance(value, Form):
                return node  # with its Parameters, whose signs may be what makes it convex
            if not value.curved:
                return affine(value, node.shape, whole)
            if not node.args:
                raise NotRecognised("The variable of an exponential cone is also used here", whole)
            return node.copy([rebuilt(arg, whole) for arg in node.args])

        named = {}
        for constraint, form, equality in rules:
            if form is not None and not form.curved:
                rows = affine(form, (form.size,), constraint)
                named[constraint.id] = rows == 0 if equality else rows <= 0
            else:
                _refuse_defined(model, constraint)
                sides = [rebuilt(arg, constraint) for arg in constraint.args]
                named[constraint.id] = constraint.copy(sides)
        return named

    return constraints


def _refuse_defined(model: Model, constraint: Any) -> None:
    """A definition's multiplier would need this constraint's gradient."""
    defined = {definition.variable.id for definition in model.outline.definitions}
    if any(variable.id in defined for variable in constraint.variables()):
        raise NotRecognised("This nonlinear constraint is on an auxiliary variable", constraint)
