"""Small conic programs, h − Ax ∈ K, with K laid out as CVXPY lays it out for Clarabel."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lapack

from dualgap.problems.support.arrays import Array, Matrix


@dataclass(frozen=True, eq=False)
class ConicSet:
    A: Matrix  # CSR
    h: Array
    dims: Any  # CVXPY's count of each kind of cone

    @property
    def linear_rows(self) -> int:
        return int(self.dims.zero + self.dims.nonneg)

    @property
    def polyhedral(self) -> bool:
        return self.linear_rows == len(self.h)

    def curved(self) -> Iterator[tuple[str, slice, Any]]:
        """The kind, rows and parameter of each cone that is not linear."""
        dims, start = self.dims, self.linear_rows
        cones: list[tuple[str, int, Any]] = [("soc", size, None) for size in dims.soc]
        cones += [("psd", side * (side + 1) // 2, side) for side in dims.psd]
        cones += [("exp", 3, None)] * dims.exp
        cones += [
            ("pow", len(a) + 1, np.array(a)) for a in [*([a, 1 - a] for a in dims.p3d), *dims.pnd]
        ]
        for kind, size, parameter in cones:
            yield kind, slice(start, start + size), parameter
            start += size

    def into_dual_cone(self, z: Array) -> Array:
        """z, moved into K* if it is outside."""
        z = z.copy()
        inequalities = z[self.dims.zero : self.linear_rows]
        np.maximum(inequalities, 0, out=inequalities)
        for kind, rows, parameter in self.curved():
            part = z[rows]
            if kind == "soc":
                part[0] = max(part[0], np.linalg.norm(part[1:]))
            elif kind == "psd":  # a triangle by columns, with √2 off the diagonal
                i, j = np.tril_indices(parameter)
                matrix = np.zeros((parameter, parameter))
                matrix[i, j] = part * np.where(i == j, 1, 0.5**0.5)
                part[i == j] -= min(np.linalg.eigvalsh(matrix)[0], 0)
            elif kind == "exp":  # −u·exp(v/u − 1) ≤ w, with u < 0
                part[0] = min(part[0], -1e-300)
                part[2] = max(part[2], -part[0] * np.exp(part[1] / part[0] - 1))
            else:  # |w| ≤ ∏ (uᵢ/aᵢ)^aᵢ
                part[:-1] = np.maximum(part[:-1], 0)
                limit = np.prod((part[:-1] / parameter) ** parameter)
                part[-1] = np.clip(part[-1], -limit, limit)
        return z

    def minimise(self, H: Array, g: Array, at: Array) -> tuple[Array, Array] | None:
        """x − at and its multipliers, for the least ½pᵀHp + gᵀp. None if none was found.

        H and g cover the leading variables, and the rest are free of cost.
        """
        slack, unit = self.h - self.A @ at, H.diagonal() ** -0.5
        H, g = H * np.outer(unit, unit), g * unit
        if self.polyhedral and len(g) == len(at) and len(slack) * len(g) < 3e6:
            found = self._by_least_distance(self.A.toarray() * unit, slack, H, g)
            if found is not None:
                return found[0] * unit, found[1]
        unit = np.append(unit, np.full(len(at) - len(g), np.median(unit)))
        A = self.A @ sp.diags_array(unit)
        size = np.sqrt(A.power(2).sum(axis=1))
        for _, rows, _ in self.curved():
            size[rows] = size[rows].max()
        size[size == 0] = 1
        P = sp.csc_array(np.triu(H))
        P.resize((len(at), len(at)))
        result = clarabel_solve(
            P,
            np.pad(g, (0, len(at) - len(g))),
            sp.diags_array(1 / size) @ A,
            slack / size,
            self.cones(),
        )
        if "Solved" not in str(result.status):
            return None
        return np.array(result.x) * unit, np.array(result.z) / size

    def _by_least_distance(
        self, A: Array, slack: Array, H: Array, g: Array
    ) -> tuple[Array, Array] | None:
        """Exactly, through Lawson and Hanson's reduction to non-negative least squares."""
        from scipy.optimize import nnls

        lower, failed = lapack.dpotrf(H + 1e-14 * np.eye(len(g)), lower=True)
        if failed:
            return None
        equal = self.dims.zero
        A, slack = np.vstack([A, -A[:equal]]), np.append(slack, -slack[:equal])
        solved = lapack.dtrtrs(lower, np.column_stack([A.T, g]), lower=True)[0]
        normals, pull = solved[:, :-1], solved[:, -1]
        size = np.linalg.norm(normals, axis=0) + 1e-300
        room = (slack + pull @ normals) / size
        z, worst = np.zeros(len(slack)), -room.min()
        if worst > 0:
            system = np.vstack([normals / size, np.minimum(room / worst, 1e8)])
            try:
                weights = nnls(-system, np.eye(len(system))[-1])[0]
            except RuntimeError:
                return None
            if (share := 1 + system[-1] @ weights) < 1e-7:  # nearly or wholly infeasible
                return None
            z = weights * worst / share / size
        step = lapack.dtrtrs(lower, -pull - normals @ z, lower=True, trans=1)[0]
        z[:equal] -= z[len(z) - equal :]
        return step, z[: len(z) - equal]

    def cones(self) -> list[Any]:
        from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import dims_to_solver_cones

        return list(dims_to_solver_cones(self.dims))


def clarabel_solve(P: Matrix, q: Array, A: Matrix, h: Array, cones: list[Any]) -> Any:
    import clarabel

    # Clarabel can stall on exponential cones, where other scaling and shorter steps get through.
    for equilibrate, step, tol in ((True, 0.99, 1e-12), (False, 0.8, 1e-12), (True, 0.8, 1e-9)):
        settings = clarabel.DefaultSettings()
        settings.verbose, settings.equilibrate_enable = False, equilibrate
        settings.max_step_fraction = step
        settings.tol_feas = settings.tol_gap_abs = settings.tol_gap_rel = tol
        solver = clarabel.DefaultSolver(sp.csc_array(P), q, sp.csc_array(A), h, cones, settings)
        result = solver.solve()
        if "Solved" in str(result.status) or "Infeasible" in str(result.status):
            break
    return result
