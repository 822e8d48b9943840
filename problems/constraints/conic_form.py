"""Convex constraints on (w, b), with their prices.

CVXPY compiles them once, without the data, to h − Ax ∈ K, where x is θ and then any auxiliary
variables. For z in the dual cone K*, the dual gains −hᵀz, and Zᵀα is offset by Aᵀz.
"""

import math
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from dualgap.problems.certificate.judge import Multipliers, Point, Prices, balanced
from dualgap.problems.constraints.cones import ConicSet, clarabel_solve
from dualgap.problems.constraints.parse import Coefficients, named_constraints
from dualgap.problems.data.dataset import Dataset
from dualgap.problems.data.factor import Factor, with_ones
from dualgap.problems.support.arrays import Array, dense, smallest
from dualgap.problems.support.cvxpy_lock import exclusive
from dualgap.problems.support.errors import InfeasibleError

MOST_COLUMNS = 2000


class Constraints:
    @classmethod
    def declare(cls, data: Dataset, constraints: Any, bounds: Any) -> "Constraints | None":
        if data.d > MOST_COLUMNS:
            raise ValueError(
                f"Constraints need d x d matrices, and {data.d:,} columns are past the limit of "
                f"{MOST_COLUMNS:,}. Select fewer columns."
            )
        with exclusive():
            w = cp.Variable(data.d, name="w")
            b = cp.Variable(name="b") if data.fit_intercept else cp.Constant(0.0)
            named = named_constraints(Coefficients(w, data.names), b, constraints, bounds)
            return cls(data, w, b, named) if named else None

    def __init__(self, data: Dataset, w: Any, b: Any, named: dict[Any, Any]) -> None:
        self.named, self._w, self._b, self._origin = named, w, b, data.columns.origin
        self._fit_intercept, self._width = data.fit_intercept, data.d + 1
        program = cp.Problem(cp.Minimize(cp.sum(w) + b), list(named.values()))
        self._foreign = [v for v in program.variables() if v is not w and v is not b]
        compiled, self._chain, self._inverse = program.get_problem_data(cp.CLARABEL, solver_opts={})

        # Put the columns in the order (w, b, auxiliary), with b measured for the shifted rows.
        A, starts = sp.csc_array(compiled["A"]), compiled["param_prob"].var_id_to_col
        own = [
            *range(starts[w.id], starts[w.id] + data.d),
            *([starts[b.id]] if data.fit_intercept else []),
        ]
        self._order = np.append(own, np.setdiff1d(np.arange(A.shape[1]), own)).astype(int)
        on_b = A[:, own[data.d :]] if data.fit_intercept else sp.csc_array((A.shape[0], 1))
        on_w = A[:, own[: data.d]] - on_b @ sp.csr_array(self._origin[None])
        A = sp.hstack([on_w, on_b, A[:, self._order[len(own) :]]], "csr")
        self.set = ConicSet(A, np.asarray(compiled["b"], dtype=np.float64), compiled["dims"])
        self.involve_intercept = bool(on_b.count_nonzero())
        self._auxiliaries = A.shape[1] - self._width
        # A change of about this much in each entry of θ moves a score by 1.
        self._unit = 1 / np.append(np.where(data.columns.size > 0, data.columns.size, 1.0), 1.0)

    def refresh(self) -> None:
        """Read the constraints' Parameters again."""

    def __str__(self) -> str:
        return f"{len(self.named)} constraint{'s' * (len(self.named) > 1)}"

    # For CVXPY programs.

    def hardest_cone(self, cone: str) -> str:
        dims = self.set.dims
        if dims.psd or dims.p3d or dims.pnd:
            return "power"
        if dims.exp or cone == "exponential":
            return "exponential"
        return "second-order" if dims.soc else cone

    def variables(self, data: Dataset) -> tuple[Any, Any]:
        """w and the intercept for `data.X`, which may hold rows that were already shifted."""
        shift = self._origin - data.columns.origin
        return self._w, self._b + shift @ self._w if shift.any() else self._b

    def added_to(self, program: Any) -> Any:
        return cp.Problem(program.objective, [*program.constraints, *self.named.values()])

    # For solvers.

    def step(self, H: Array, gradient: Array, theta: Array) -> tuple[Array, Prices]:
        """The least ½pᵀHp + gᵀp that makes θ + p feasible, and its prices."""
        H, gradient = H.copy(), gradient.copy()
        if not self._fit_intercept:
            H[-1], H[:, -1], gradient[-1] = 0, 0, 0
        diagonal = H.diagonal() * self._unit**2
        H[np.diag_indices(len(H))] += (
            (1e-13 * diagonal.max() + 1e-100) * (diagonal <= 0) / self._unit**2
        )
        found = self.set.minimise(H, gradient, np.pad(theta, (0, self._auxiliaries)))
        if found is None or not np.isfinite(np.concatenate(found)).all():
            return np.zeros_like(theta), Prices(
                np.zeros(len(self.set.h)), np.zeros(self._auxiliaries)
            )
        x, z = found
        return x[: self._width], Prices(self.set.into_dual_cone(z), x[self._width :])

    def nearest(self, theta: Array) -> Array:
        """The closest feasible θ, in standardised columns."""
        return np.asarray(theta + self.step(np.diag(self._unit**-2), 0 * theta, theta)[0])

    def box(self) -> tuple[Array, Array] | None:
        """Bounds on w, if that is all that the constraints are."""
        A, h = self.set.A, self.set.h
        if self._auxiliaries or self.involve_intercept or not self.set.polyhedral:
            return None
        if (np.diff(A.indptr) != 1).any():
            return None
        low, high = np.full(self._width - 1, -np.inf), np.full(self._width - 1, np.inf)
        equal = np.arange(len(h)) < self.set.dims.zero
        below, above = equal | (A.data < 0), equal | (A.data > 0)
        np.maximum.at(low, A.indices[below], (h / A.data)[below])
        np.minimum.at(high, A.indices[above], (h / A.data)[above])
        return low, high

    # For the certificate.

    def force(self, prices: Prices) -> Array:
        return np.asarray(self.set.A.T @ prices.multipliers)[: self._width]

    def charged(self, alpha: Array, prices: Prices) -> Multipliers:
        """The dual point (α, z). The auxiliaries need Aᵀz = 0, and what is left of it is charged."""
        z = self.set.into_dual_cone(prices.multipliers)
        pushes = self.set.A.T @ z
        left = np.abs(pushes[self._width :])
        credit = -float(self.set.h @ z + left @ np.abs(prices.auxiliary))
        if left.max(initial=0) > 1e-8 * (np.abs(z).max() + alpha.max()):
            credit = -math.inf
        return Multipliers(
            alpha, None, prices._replace(multipliers=z), pushes[: self._width - 1], credit
        )

    def multipliers(self, data: Dataset, point: Point, alpha: Array, upper: Array) -> Multipliers:
        """A feasible dual point for a penalised problem. Missing prices are the best for this α."""
        prices = point.prices
        if self.involve_intercept and point.intercept is None:
            raise ValueError("The constraints involve the intercept, so pass it too.")
        if prices is None:
            pull = data.pull(alpha)
            theta = data.theta_of(point._replace(coef=pull[:-1]) if point.coef is None else point)
            H = np.diag(np.append(np.ones(data.d), alpha.sum() + 1e-300))
            prices = self.step(H, np.append(theta[:-1], 0.0) - pull, theta)[1]
        prices = prices._replace(multipliers=self.set.into_dual_cone(prices.multipliers))
        target = float(self.force(prices)[-1])
        alpha = balanced(alpha, upper, data.y, target if data.fit_intercept else None)
        if data.fit_intercept and abs(alpha @ data.y - target) > 1e-12 * alpha.sum():
            return Multipliers(0 * alpha)  # no scaling of α can answer these prices
        return self.charged(alpha, prices)

    def _row_sizes(self, theta: Array, auxiliary: Array) -> Array:
        terms = np.append(np.abs(theta) + np.minimum(self._unit, 1), np.abs(auxiliary))
        return np.asarray(abs(self.set.A) @ terms + np.abs(self.set.h) + 1e-300)

    def violation(
        self, data: Dataset, coef: Array, intercept: float, prices: Prices | None
    ) -> float:
        """The worst violation, as a share of the size of its constraint's terms."""
        theta = data.to_local(coef, intercept)
        if self.set.polyhedral and not self._auxiliaries:
            excess = self.set.A @ theta - self.set.h
            excess[: self.set.dims.zero] = np.abs(excess[: self.set.dims.zero])
            return float(np.max(excess / self._row_sizes(theta, np.zeros(0)), initial=0))
        worst, floor = 0.0, min(float(self._unit.min()), 1.0)
        if not np.isfinite(theta).all() or (self._foreign and prices is None):
            return math.inf
        with exclusive():
            if self._foreign and prices is not None:
                values = self._unpack(prices).primal_vars
                for variable in self._foreign:
                    variable.save_value(np.reshape(values[variable.id], variable.shape, order="F"))
            self._w.value = coef
            if self._fit_intercept:
                self._b.value = theta[-1] - self._origin @ coef
            for constraint in self.named.values():
                size = max(
                    np.abs(dense(sp.csr_array(np.atleast_2d(part.value)))).max()
                    for part in constraint.args
                )
                breach = float(np.max(np.abs(constraint.violation())) / (size + floor))
                worst = max(worst, math.inf if math.isnan(breach) else breach)
        return worst

    def _unpack(self, prices: Prices) -> Any:
        """CVXPY's own map from the conic form back to the user's variables and constraints."""
        x = np.zeros(len(self._order))
        x[self._order[len(x) - self._auxiliaries :]] = prices.auxiliary
        raw = SimpleNamespace(
            status="Solved", x=x, z=prices.multipliers, obj_val=0.0, solve_time=0.0, iterations=0
        )
        return self._chain.invert(raw, self._inverse)

    def binding_rows(self, theta: Array, prices: Prices, objective: float) -> Array:
        """Which conic rows bind. Of a price and its slack, one vanishes, so compare their shares."""
        sizes = self._row_sizes(theta, prices.auxiliary)
        slack = self.set.h - self.set.A @ np.append(theta, prices.auxiliary)
        worth = np.abs(prices.multipliers) * sizes / max(objective, 1e-300)
        binds: Array = worth > np.maximum(1e-9, np.abs(slack) / sizes / 100)
        for _, rows, _ in self.set.curved():
            binds[rows] = worth[rows].max() > 1e-7
        return binds

    def report(self, theta: Array, prices: Prices, objective: float) -> dict[str, Any]:
        """Each constraint's price, by name, and the names of those that bind."""
        binds = self.binding_rows(theta, prices, objective)
        with exclusive():
            duals = self._unpack(prices._replace(multipliers=prices.multipliers * binds)).dual_vars
        values = {}
        for name, constraint in self.named.items():
            value = np.asarray(duals.get(constraint.id, np.nan), dtype=np.float64)
            if value.size == constraint.size:
                value = value.reshape(constraint.shape, order="F")
            values[name] = value.item() if value.ndim == 0 else value
        return {
            "prices": values,
            "binding": tuple(name for name, value in values.items() if np.any(np.abs(value) > 0)),
        }

    def free_directions(self, theta: Array, prices: Prices, objective: float) -> Array:
        """Columns that span the moves of θ along all binding constraints, to first order."""
        from scipy.linalg import null_space, orth

        binds, z = self.binding_rows(theta, prices, objective), prices.multipliers
        binds[: self.set.dims.zero] = True
        unit = np.append(self._unit, np.full(self._auxiliaries, np.median(self._unit)))
        A = self.set.A.toarray() * unit
        normals = [*A[: self.set.linear_rows][binds[: self.set.linear_rows]], 0 * unit]
        normals += [z[rows] @ A[rows] for _, rows, _ in self.set.curved() if binds[rows].any()]
        tangent = null_space([row / (np.linalg.norm(row) or 1) for row in normals], rcond=1e-7)
        moves = tangent[: self._width] * (np.abs(tangent[: self._width]) > 1e-7)
        return np.asarray(self._unit[:, None] * (orth(moves, rcond=1e-6) if moves.size else moves))

    # When there is no optimum.

    def open_direction(self, data: Dataset, core: Array, margins: Array) -> Array | None:
        """A θ that separates some rows, leaves the `core` alone, and that no constraint stops."""
        import clarabel

        fixed = Factor(data.rows, core * 1.0, 0.0, True)
        if not fixed.deficient:
            return None
        tail = (data.weights > 0) & ~core
        chosen = np.flatnonzero(tail & smallest(np.where(tail, margins, np.inf), 20_000))
        Z = with_ones(data.rows.take(chosen), self._width) * data.y[chosen, None] * self._unit
        still = np.vstack(
            [
                fixed.row_space * fixed.scale * self._unit,
                np.eye(self._width)[-1] * (not data.fit_intercept),
            ]
        )
        still /= np.linalg.norm(still, axis=1, keepdims=True) + 1e-300
        unit = np.append(self._unit, np.full(self._auxiliaries, np.median(self._unit)))
        own = np.pad(np.vstack([still, -Z.mean(axis=0), -Z]), ((0, 0), (0, self._auxiliaries)))
        h = np.zeros(len(own) + len(self.set.h))
        h[len(still)] = -1  # the mean margin rises by at least 1
        cones = [clarabel.ZeroConeT(len(still)), clarabel.NonnegativeConeT(len(Z) + 1)]
        A = sp.vstack([sp.csr_array(own), self.set.A @ sp.diags_array(unit / unit.max())])
        result = clarabel_solve(sp.eye_array(len(unit)), 0 * unit, A, h, cones + self.set.cones())
        direction = np.array(result.x)[: self._width] * self._unit
        gain = data.margins(direction)[data.weights > 0]
        found = "Solved" in str(result.status) and gain.min() > -1e-9 * gain.max()
        return direction if found else None

    def refuse_if_contradictory(self) -> None:
        at = np.zeros(self._width + self._auxiliaries)
        if self.set.minimise(np.diag(self._unit**-2), at[: self._width], at) is None:
            self._name_the_conflict([], "contradict each other")

    def refuse_if_inseparable(self, data: Dataset, hint: Array) -> None:
        """For a hard margin. Rows are added until no feasible model separates them, or one does."""
        live = data.weights > 0
        working = smallest(np.where(live, -hint, np.inf), 20 * self._width) & live
        for _ in range(30):
            with exclusive():
                w, b = self.variables(data)
                X = dense(data.X[np.flatnonzero(working)])
                margin = cp.multiply(data.y[working], X @ w + b) >= 1
                self._name_the_conflict([margin], "leave no hyperplane that separates the classes")
                if w.value is None:
                    return
                margins = np.where(live, data.margins(data.to_local(w.value, b.value)), np.inf)
            if margins.min() > 0.999:
                return
            working |= smallest(margins, 5 * self._width) & live

    def _name_the_conflict(self, always: Sequence[Any], fault: str) -> None:
        """Raise, with a set from which no constraint can be dropped, if there is a conflict."""

        def ray(names: list[Any]) -> dict[Any, Any] | None:
            program = cp.Problem(cp.Minimize(0), [*always, *(self.named[name] for name in names)])
            compiled, chain, inverse = program.get_problem_data(cp.CLARABEL, solver_opts={})
            solution = chain.invert(chain.solve_via_data(program, compiled), inverse)
            if solution.status in cp.settings.SOLUTION_PRESENT:
                program.unpack(solution)
            if solution.status != cp.INFEASIBLE:
                return None
            return {name: solution.dual_vars.get(self.named[name].id) for name in names}

        with exclusive():
            witness = ray(list(self.named))
            for name in self.named if witness else ():
                rest = [other for other in witness or () if other != name]
                witness = (ray(rest) if rest else None) or witness
        if witness:
            raise InfeasibleError(
                f"The constraints {', '.join(map(repr, witness))} {fault}. Relax or drop one. The "
                "error's `witness` holds the multipliers that prove it.",
                witness,
            )
