"""Convex constraints on (w, b), with their prices.

CVXPY compiles them, without the data, to h − Ax ∈ K, where x is θ and then any auxiliary
variables. For z in the dual cone K*, the dual gains −hᵀz, and Aᵀz is taken from Zᵀβ.
"""

import math
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.lin_ops.lin_utils import ID_COUNTER

from dualgap.problems.constraints import affine
from dualgap.problems.constraints import prices as pricing
from dualgap.problems.constraints.canonical import ConicForm
from dualgap.problems.constraints.cones import ConicSet
from dualgap.problems.constraints.infeasibility import conflict_error, find_conflict
from dualgap.problems.constraints.parse import ROW_WEIGHTS, Coefficients, named_constraints
from dualgap.problems.constraints.subproblem import clarabel_solve, minimise
from dualgap.problems.constraints.violation import as_dense, violation
from dualgap.problems.data.dataset import Dataset
from dualgap.problems.data.factor import Factor, with_ones
from dualgap.problems.penalties.base import Penalty
from dualgap.problems.penalties.sparse import SparsePenalty
from dualgap.problems.points import FEASIBLE, DualPoint, Prices
from dualgap.problems.support.arrays import Array, smallest
from dualgap.problems.support.cvxpy_lock import locked
from dualgap.problems.support.deadline import seconds_left

MOST_COLUMNS = 2000


class Constraints:
    @classmethod
    def declare(
        cls, data: Dataset, constraints: Any, bounds: Any, penalty: Penalty
    ) -> "Constraints | None":
        by_column = constraints is None and isinstance(penalty, SparsePenalty)
        if data.d > MOST_COLUMNS and not by_column:
            raise ValueError(
                f"Constraints need d x d matrices, and {data.d:,} columns are past the limit of "
                f"{MOST_COLUMNS:,}. Select fewer columns, or use only bounds, with a sparse "
                "penalty such as L1()."
            )
        with locked():
            w = cp.Variable(data.d, name="w")
            b = cp.Variable(name="b") if data.fit_intercept else cp.Constant(0.0)
            named = named_constraints(Coefficients(w, data.names), b, constraints, bounds)
            return cls(data, w, b, named) if named else None

    def __init__(self, data: Dataset, w: Any, b: Any, named: dict[Any, Any]) -> None:
        self.named, self._w, self._b, self._origin = named, w, b, data.columns.origin
        self._fit_intercept, self._width = data.fit_intercept, data.d + 1
        # A change of about this much in each entry of θ moves a score by 1.
        self._unit = 1 / np.append(np.where(data.columns.size > 0, data.columns.size, 1.0), 1.0)
        self._parameters = [(name, p) for name, rule in named.items() for p in rule.parameters()]
        self._compile()

    def _compile(self) -> None:
        """A Parameter may be set later. Until then any value will do to show the cones."""
        self._compiled_at = self._parameter_values()
        unset = [parameter for _, parameter in self._parameters if parameter.value is None]
        try:
            for parameter in unset:
                parameter.value = parameter.project(np.ones(parameter.shape))
            self._form = ConicForm(self.named, self._w, self._b, self._origin, self._unit)
        except BaseException:
            self._compiled_at = []
            raise
        finally:
            for parameter in unset:
                parameter.value = None

    def _parameter_values(self) -> list[bytes | None]:
        values = (parameter.value for _, parameter in self._parameters)
        return [None if value is None else as_dense(value).tobytes() for value in values]

    def refresh(self) -> None:
        """Read the constraints' Parameters again."""
        with locked():
            for name, parameter in self._parameters:
                if parameter.value is None:
                    raise ValueError(
                        f"The Parameter {parameter.name()} in constraint {name!r} has no value. "
                        "Set its `value` first."
                    )
            if self._parameter_values() != self._compiled_at:
                self._compile()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_form": None, "next_id": ID_COUNTER.count}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """CVXPY numbers variables within a process, so new ones must start past those that arrive."""
        with locked():
            ID_COUNTER.count = max(ID_COUNTER.count, state.pop("next_id"))
            vars(self).update(state)
            self._compile()

    @property
    def set(self) -> ConicSet:
        return self._form.set

    @property
    def involve_intercept(self) -> bool:
        return self._form.involves_intercept

    def as_data(self) -> dict[str, Any] | None:
        """Plain data for `affine.from_data`, or None unless every constraint is affine in (w, b)."""
        return affine.as_data(self._form)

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
        """The least ½pᵀHp + gᵀp that makes θ + p feasible, and its prices. H may be its diagonal."""
        if H.ndim == 1 and self.box() is not None:
            return self._step_in_box(H, gradient, theta)
        H, gradient = np.diag(H) if H.ndim == 1 else H.copy(), gradient.copy()
        if not self._fit_intercept:
            H[-1], H[:, -1], gradient[-1] = 0, 0, 0
        diagonal = H.diagonal() * self._unit**2
        H[np.diag_indices(len(H))] += (
            (1e-13 * diagonal.max() + 1e-100) * (diagonal <= 0) / self._unit**2
        )
        found = minimise(self.set, H, gradient, theta, partial(violation, self._form))
        if found is None or not np.isfinite(np.concatenate(found)).all():
            return np.zeros_like(theta), Prices(
                np.zeros(len(self.set.h)), np.zeros(self._form.auxiliaries)
            )
        step, auxiliary = np.split(found[0], [self._width])
        z = self._form.without_noise(self.set.into_dual_cone(found[1]), auxiliary)
        return step, Prices(z, auxiliary)

    def _step_in_box(self, H: Array, gradient: Array, theta: Array) -> tuple[Array, Prices]:
        """Each entry is clipped on its own, and the rows that set its bound share the price."""
        box, A, h = self.box(), self.set.A, self.set.h
        assert box is not None
        low, high = np.append(box[0], -np.inf), np.append(box[1], np.inf)
        newton = -gradient / np.where(H > 0, H, np.inf)
        newton[-1] *= self._fit_intercept
        step = np.clip(newton, low - theta, high - theta)
        rows = np.flatnonzero(np.diff(A.indptr))
        normal = (H * (newton - step))[A.indices]
        stops = h[rows] / A.data == np.where(normal > 0, high[A.indices], low[A.indices])
        stops &= (normal * A.data > 0) | (rows < self.set.dims.zero)
        sharing = np.bincount(A.indices, stops, self._width)[A.indices]
        z = np.zeros(len(h))
        z[rows[stops]] = normal[stops] / (A.data * sharing)[stops]
        return step, Prices(z, np.zeros(0))

    def nearest(self, theta: Array) -> Array:
        """The closest feasible θ, in standardised columns."""
        return np.asarray(theta + self.step(self._unit**-2, 0 * theta, theta)[0])

    def box(self) -> tuple[Array, Array] | None:
        """Bounds on w, if that is all that the constraints are."""
        A, h = self.set.A, self.set.h
        if self._form.auxiliaries or self.involve_intercept or not self.set.polyhedral:
            return None
        entries = np.diff(A.indptr)
        if (entries > 1).any():
            return None
        low, high = np.full(self._width - 1, -np.inf), np.full(self._width - 1, np.inf)
        h, equal = h[entries == 1], np.flatnonzero(entries) < self.set.dims.zero
        below, above = equal | (A.data < 0), equal | (A.data > 0)
        np.maximum.at(low, A.indices[below], (h / A.data)[below])
        np.minimum.at(high, A.indices[above], (h / A.data)[above])
        return low, high

    # For the certificate.

    def normal(self, prices: Prices) -> Array:
        """Aᵀz, over θ."""
        return np.asarray(self.set.A.T @ prices.multipliers)[: self._width]

    def charged(self, beta: Array, prices: Prices) -> DualPoint:
        """The dual point (β, z). The auxiliaries need Aᵀz = 0, and what is left of it is charged."""
        z = self.set.into_dual_cone(prices.multipliers)
        gradient, width = self.set.A.T @ z, self._width
        residual = np.abs(gradient[width:])
        charge = residual * (np.abs(prices.auxiliary) + self._form.floor[width:])
        cancels = residual <= 1e-8 * (self.set.magnitudes.T @ np.abs(z))[width:]
        negligible = charge <= 1e-8 * np.abs(beta).sum()
        term = -float(self.set.h @ z + charge.sum()) if (cancels | negligible).all() else -math.inf
        return DualPoint(beta, None, prices._replace(multipliers=z), gradient[:width], term)

    def violation(
        self, data: Dataset, coef: Array, intercept: float, prices: Prices | None
    ) -> float:
        """The worst violation in any entry, as a share of the size of that entry's terms."""
        if prices is None and self._form.own_variables:
            return math.inf
        auxiliary = np.zeros(self._form.auxiliaries) if prices is None else prices.auxiliary
        return violation(self._form, np.append(data.to_local(coef, intercept), auxiliary))

    # For reports.

    def _at(self, theta: Array, prices: Prices) -> tuple[ConicForm, Array, Array]:
        return self._form, np.append(theta, prices.auxiliary), prices.multipliers

    def report(self, theta: Array, prices: Prices, objective: float) -> dict[str, Any]:
        """Each constraint's price, by name, and the names of those that bind."""
        return pricing.report(*self._at(theta, prices), objective)

    def shrinks(self, theta: Array, prices: Prices, objective: float) -> bool:
        """Whether a nonlinear inequality with room in it binds, such as a norm budget."""
        return pricing.shrinks(*self._at(theta, prices), objective)

    def free_directions(self, theta: Array, prices: Prices, objective: float) -> Array:
        """Columns that span the moves of θ along all binding constraints, to first order."""
        return pricing.free_directions(*self._at(theta, prices), objective)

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
        unit = self.set.units(self._unit)
        own = np.pad(np.vstack([still, -Z.mean(axis=0), -Z]), ((0, 0), (0, self._form.auxiliaries)))
        h = np.zeros(len(own) + len(self.set.h))
        h[len(still)] = -1  # the mean margin rises by at least 1
        cones = [clarabel.ZeroConeT(len(still)), clarabel.NonnegativeConeT(len(Z) + 1)]
        T = self.set.scaling(self.set.magnitudes @ unit)
        A = sp.vstack([sp.csr_array(own), T @ self.set.A @ sp.diags_array(unit)])
        result = clarabel_solve(sp.eye_array(len(unit)), 0 * unit, A, h, cones + self.set.cones())
        direction = np.array(result.x)[: self._width] * self._unit
        gain = data.margins(direction)[data.weights > 0]
        found = "Solved" in str(result.status) and gain.min() > -1e-9 * gain.max()
        return direction if found else None

    def refuse_if_contradictory(self) -> None:
        if self.box() is None:
            nearest = self._least_norm(np.zeros((0, self._width)))
        else:
            nearest = self.nearest(np.zeros(self._width))
        if nearest is not None and violation(self._form, nearest) <= FEASIBLE:
            # Far enough out, a point's own terms would excuse any contradiction.
            excess = self.set.A @ nearest - self.set.h
            excess[: self.set.dims.zero] = np.abs(excess[: self.set.dims.zero])
            met = excess <= FEASIBLE * self._form.row_sizes(0 * nearest)
            if met[: self.set.linear_rows].all():
                return
        if witness := find_conflict(self._form):
            raise conflict_error(witness)

    def refuse_if_inseparable(self, data: Dataset, hint: Array) -> None:
        """For a hard margin. Rows are added until no feasible model separates them, or one does."""
        live = data.weights > 0
        working = smallest(np.where(live, -hint, np.inf), 20 * self._width) & live
        while seconds_left() > 0:
            rows = np.flatnonzero(working)
            Z = with_ones(data.rows.take(rows), self._width) * data.y[rows, None]
            if not data.fit_intercept:
                Z[:, -1] = 0
            if witness := find_conflict(self._form, Z):
                witness[ROW_WEIGHTS] = np.bincount(rows, witness[ROW_WEIGHTS], data.n)
                raise conflict_error(witness)
            x = self._least_norm(Z)
            if x is None:
                return
            margins = np.where(live & ~working, data.margins(x[: self._width]), np.inf)
            if margins.min() > 0.999:
                return
            working |= smallest(margins, max(5 * self._width, len(rows) // 2)) & live

    def _least_norm(self, Z: Array) -> Array | None:
        """The least feasible θ with Zθ ≥ 1, in standardised columns, and its auxiliaries."""

        def worst(x: Array) -> float:
            return float(np.max(1 - Z @ x[: self._width], initial=violation(self._form, x)))

        region, zero = self.set.with_inequalities(-Z, -np.ones(len(Z))), np.zeros(self._width)
        found = minimise(region, np.diag(self._unit**-2), zero, zero, worst)
        return None if found is None else found[0]
