"""CVXPY's canonicalisation of named constraints to h − Ax ∈ K, and the way back from it."""

from functools import cached_property
from types import SimpleNamespace
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from dualgap.problems.constraints.cones import ConicSet
from dualgap.problems.support.arrays import Array, Matrix
from dualgap.problems.support.cvxpy_lock import locked

_NOISE = 1e-4  # true multipliers cancel to about 1e-10 of their terms, and noise hardly at all


class ConicForm:
    """x is θ = (w, b), with b measured for rows shifted by `origin`, and then the auxiliaries.

    Parameters are taken at their present values.
    """

    def __init__(self, named: dict[Any, Any], w: Any, b: Any, origin: Array, unit: Array) -> None:
        self.named, self.w, self.b, self.origin, self.unit = named, w, b, origin, unit
        self.width = w.size + 1
        with locked():
            program = cp.Problem(cp.Minimize(cp.sum(w) + b), list(named.values()))
            self.own_variables = [v for v in program.variables() if v is not w and v is not b]
            self.domains = {name: _domain(constraint) for name, constraint in named.items()}
            compiled, self._chain, self._inverse = program.get_problem_data(
                cp.CLARABEL, ignore_dpp=True, solver_opts={}
            )
        A, starts = sp.csc_array(compiled["A"]), compiled["param_prob"].var_id_to_col
        on_w = starts[w.id] + np.arange(w.size)
        on_b = [starts[b.id]] if isinstance(b, cp.Variable) else []
        self._auxiliary_columns = np.setdiff1d(np.arange(A.shape[1]), [*on_w, *on_b])
        self._columns, self.auxiliaries = A.shape[1], len(self._auxiliary_columns)
        intercept = A[:, on_b] if on_b else sp.csc_array((A.shape[0], 1))
        self.involves_intercept = bool(intercept.count_nonzero())
        # In the caller's units, for `affine.as_data`.
        self.unshifted = sp.hstack([A[:, on_w], intercept], "csr")
        self.limits = np.array(compiled["b"], dtype=np.float64)

        shifted = A[:, on_w] - intercept @ sp.csr_array(origin[None])
        A = sp.hstack([shifted, intercept, A[:, self._auxiliary_columns]], "csr")
        dims, index = compiled["dims"], np.arange(len(self.limits))
        void = (self.limits == np.inf) & (index >= dims.zero) & (index < dims.zero + dims.nonneg)
        A, h = sp.diags_array(1.0 - void) @ A, np.where(void, 1.0, self.limits)  # as 0 ≤ 1
        if not (np.isfinite(h).all() and np.isfinite(A.data).all()):
            raise ValueError(
                "The constraints hold NaN, or an infinity that is not the open side of an inequality."
            )
        self._rotation, rotated = _rotation(ConicSet(A, h, dims))
        A = sp.csr_array(self._rotation @ A)
        A.eliminate_zeros()
        A.sort_indices()
        self.set = ConicSet(A, self._rotation @ h, dims, rotated)
        # Below these sizes a variable counts as zero: it moves no score, nor itself, by over 1.
        self.floor = self.set.units(np.minimum(unit, 1))

    def only(self, names: list[Any]) -> "ConicForm":
        named = {name: self.named[name] for name in names}
        return ConicForm(named, self.w, self.b, self.origin, self.unit)

    def row_sizes(self, x: Array) -> Array:
        """The sum of the magnitudes of each row's terms."""
        terms = self.set.magnitudes @ (np.abs(x) + self.floor)
        return np.asarray(terms + np.abs(self.set.h) + 1e-300)

    @cached_property
    def _blocks(self) -> Array:
        """A label for each row and then each auxiliary, shared by all that a cone or A links."""
        from scipy.sparse.csgraph import connected_components

        rows, entries = len(self.set.h), self.set.A[:, self.width :].tocoo()
        head = np.arange(rows)
        for cone in self.set.curved:
            head[cone.rows] = cone.rows[0]
        links = np.append(np.arange(rows), entries.row), np.append(head, rows + entries.col)
        graph = sp.csr_array((np.ones(len(links[0])), links), (rows + self.auxiliaries,) * 2)
        return np.asarray(connected_components(graph, directed=False)[1])

    @cached_property
    def _on_auxiliaries(self) -> tuple[Matrix, Matrix]:
        """The auxiliaries' rows of Aᵀ, and their magnitudes."""
        transposed = self.set.A[:, self.width :].T
        return transposed, abs(transposed)

    def without_noise(self, z: Array, auxiliary: Array) -> Array:
        """z, but zero in each block whose auxiliaries' Aᵀz is nowhere near cancelling.

        An interior-point method leaves such multipliers on a slack constraint. Zero is in K*.
        """
        if not (self.auxiliaries and z.any()):
            return z
        size = np.abs(auxiliary) + self.floor[self.width :]
        residual = np.abs(self._on_auxiliaries[0] @ z) * size
        terms = (self._on_auxiliaries[1] @ np.abs(z)) * size
        of_rows, of_auxiliaries = np.split(self._blocks, [len(z)])
        noisy = np.bincount(of_auxiliaries, residual - _NOISE * terms, len(self._blocks)) > 0
        return np.where(noisy[of_rows], 0.0, z)

    def values(self, x: Array) -> dict[int, Array]:
        """The value of each of the caller's variables, by its id."""
        w, b = x[: self.width - 1], x[self.width - 1]
        values = {self.w.id: w}
        if isinstance(self.b, cp.Variable):
            values[self.b.id] = b - self.origin @ w
        if self.own_variables:
            found = self._invert(x[self.width :], np.zeros(len(self.set.h))).primal_vars
            for variable in self.own_variables:
                value = found[variable.id]
                value = value.toarray() if sp.issparse(value) else value
                values[variable.id] = np.reshape(value, variable.shape, order="F")
        return values

    def multipliers(self, z: Array) -> dict[Any, Any]:
        """Each constraint's multiplier, by name."""
        duals = self._invert(np.zeros(self.auxiliaries), self._rotation.T @ z).dual_vars
        return {name: _shaped(rule, duals[rule.id]) for name, rule in self.named.items()}

    def _invert(self, auxiliary: Array, z: Array) -> Any:
        x = np.zeros(self._columns)
        x[self._auxiliary_columns] = auxiliary
        raw = SimpleNamespace(status="Solved", x=x, z=z, obj_val=0.0, solve_time=0.0, iterations=0)
        with locked():
            return self._chain.invert(raw, self._inverse)


def _domain(constraint: Any) -> list[Any]:
    """What the constraint's atoms require of their arguments, such as x ≥ 0 for √x."""
    return [rule for side in constraint.args for rule in side.domain if rule.variables()]


def _shaped(constraint: Any, dual: Any) -> Any:
    """Like the constraint. For a cone with several arguments, their multipliers end to end."""
    if len(constraint.dual_variables) > 1 and isinstance(constraint, cp.constraints.cones.Cone):
        with locked():
            constraint.save_dual_value(dual)
            return np.concatenate([np.ravel(part, order="F") for part in constraint.dual_value])
    value = np.asarray(dual)
    if value.size == constraint.size:
        value = value.reshape(constraint.shape, order="F")
    return value.item() if value.ndim == 0 else value


def _rotation(region: ConicSet) -> tuple[Matrix, frozenset[int]]:
    """CVXPY writes pq ≥ ‖x‖² with the rows p + q and p − q. Find these, and the map back."""
    rotation = sp.eye_array(len(region.h), format="lil")
    cones = [(k, c.rows[0]) for k, c in enumerate(region.curved) if c.kind == "soc"]
    cones = [(k, row) for k, row in cones if region.dims.soc[k] > 2]
    rotated = set()
    if cones:
        rows = sp.hstack([region.A, sp.csr_array(region.h[:, None])], "csr")
        heads = np.array([row for _, row in cones])
        unlike = (abs(rows[heads]) != abs(rows[heads + 1])).sum(axis=1)
        for (k, row), differences in zip(cones, unlike, strict=True):
            if not differences:
                rotation[row : row + 2, row : row + 2] = [[1, 1], [1, -1]]
                rotated.add(k)
    return rotation.tocsr(), frozenset(rotated)
