"""A set h − Ax ∈ K, with K laid out as CVXPY lays it out for Clarabel, and how to scale it."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from dualgap.problems.support.arrays import Array, Matrix


class Cone(NamedTuple):
    """A cone that is not linear.

    A "rotated" one is pq ≥ ‖x‖². Kept in that form, p and q can differ by more than 1e16.
    """

    kind: str  # "soc", "rotated", "psd", "exp" or "pow"
    rows: Array
    parameter: Any  # the side of a matrix, or the exponents of a geometric mean


@dataclass(frozen=True, eq=False)
class ConicSet:
    A: Matrix  # CSR
    h: Array
    dims: Any  # CVXPY's count of each kind of cone
    rotated: frozenset[int] = frozenset()  # positions among the second-order cones

    @property
    def linear_rows(self) -> int:
        return int(self.dims.zero + self.dims.nonneg)

    @property
    def polyhedral(self) -> bool:
        return self.linear_rows == len(self.h)

    @cached_property
    def magnitudes(self) -> Matrix:
        return abs(self.A)

    @cached_property
    def curved(self) -> list[Cone]:
        dims, start = self.dims, self.linear_rows
        shapes: list[tuple[str, int, Any]] = [
            ("rotated", size, np.full(2, 0.5)) if k in self.rotated else ("soc", size, None)
            for k, size in enumerate(dims.soc)
        ]
        shapes += [("psd", side * (side + 1) // 2, side) for side in dims.psd]
        shapes += [("exp", 3, None)] * dims.exp
        exponents = [*([a, 1 - a] for a in dims.p3d), *dims.pnd]
        shapes += [("pow", len(a) + 1, np.array(a)) for a in exponents]
        cones = []
        for kind, size, parameter in shapes:
            cones.append(Cone(kind, np.arange(start, start + size), parameter))
            start += size
        return cones

    def with_inequalities(self, A: Array, h: Array) -> "ConicSet":
        """The set with Ax ≤ h too, in the rows that follow its own linear ones."""
        dims, at = copy.copy(self.dims), self.linear_rows
        dims.nonneg += len(h)
        added = sp.csr_array(np.pad(A, ((0, 0), (0, self.A.shape[1] - A.shape[1]))))
        stacked = sp.vstack([self.A[:at], added, self.A[at:]], "csr")
        return ConicSet(stacked, np.insert(self.h, at, h), dims, self.rotated)

    def into_dual_cone(self, z: Array) -> Array:
        """z, moved into K* if it is outside."""
        z = z.copy()
        inequalities = z[self.dims.zero : self.linear_rows]
        np.maximum(inequalities, 0, out=inequalities)
        for kind, rows, parameter in self.curved:
            part = z[rows]
            if kind == "soc":
                part[0] = max(part[0], np.linalg.norm(part[1:]))
            elif kind == "psd":  # a triangle by columns, with √2 off the diagonal
                i, j = np.tril_indices(parameter)
                part[i == j] = np.maximum(part[i == j], 0)
                root = np.sqrt(part[i == j])
                size = root[i] * root[j]
                part[size == 0] = 0
                matrix = np.zeros((parameter, parameter))
                matrix[i, j] = part * np.where(i == j, 1, 0.5**0.5) / np.where(size > 0, size, 1)
                part[i == j] *= 1 - min(np.linalg.eigvalsh(matrix)[0], 0)
            elif kind == "exp":  # −u·exp(v/u − 1) ≤ w with u < 0, or u = 0 with v, w ≥ 0
                u, v, w = part
                if u < 0 and v / u < 700:
                    part[2] = max(w, -u * np.exp(v / u - 1))
                else:
                    part[:] = 0, max(v, 0), max(w, 0)
            else:  # ‖w‖ ≤ ∏ (uᵢ/aᵢ)^aᵢ
                bases, rest = np.split(part, [len(parameter)])
                np.maximum(bases, 0, out=bases)
                limit = np.prod((bases / parameter) ** parameter)
                if (length := np.linalg.norm(rest)) > limit:
                    rest *= limit / length
            z[rows] = part
        return z

    def interior(self) -> Array:
        """A point inside both K and K*, once `scaling` has been applied. Zero for equations."""
        point = np.zeros(len(self.h))
        point[self.dims.zero : self.linear_rows] = 1
        for kind, rows, parameter in self.curved:
            if kind == "psd":
                point[rows] = np.equal(*np.tril_indices(parameter))
            elif kind == "exp":
                point[rows] = -1, 1, 1
            else:
                point[rows[:-1] if kind == "pow" else rows[0]] = 1
        return point

    def scaling(self, size: Array) -> Matrix:
        """A map of K onto Clarabel's cones that brings rows of the given sizes to about 1."""
        divisor = np.where(size > 0, size, 1.0)
        mixing = {(row, row): 1.0 for row in range(len(size))}
        for kind, rows, parameter in self.curved:
            if kind == "soc":
                divisor[rows] = size[rows].max() or 1.0
            elif kind == "psd":
                i, j = np.tril_indices(parameter)
                root = np.sqrt(divisor[rows[i == j]])
                divisor[rows] = root[i] * root[j]
            elif kind == "exp":  # (x, y, z) → (x − y log k, y, z/k) keeps the cone
                x, y, z = rows
                divisor[x] = divisor[y]
                mixing[x, y] = np.log(divisor[y] / divisor[z])
            else:
                bases, rest = np.split(rows, [len(parameter)])
                divisor[rest] = np.prod(divisor[bases] ** parameter)
                if kind == "rotated":
                    p, q = bases
                    mixing[p, p], mixing[p, q], mixing[q, p], mixing[q, q] = 0.5, 0.5, 0.5, -0.5
        into, out_of = np.array(list(mixing)).T
        return sp.csr_array((np.array(list(mixing.values())) / divisor[out_of], (into, out_of)))

    def units(self, leading: Array) -> Array:
        """A typical size for every variable, from those of the leading ones.

        An auxiliary variable bounds some function of earlier ones, and is as large as that.
        """
        unit = np.pad(leading, (0, self.A.shape[1] - len(leading)))
        row = np.repeat(np.arange(len(self.h)), np.diff(self.magnitudes.indptr))
        column, entry = self.magnitudes.indices, self.magnitudes.data
        while (unknown := unit == 0).any():
            terms = self.magnitudes @ unit
            missing = np.bincount(row[unknown[column]], minlength=len(terms))
            size = terms + np.abs(self.h)
            target = np.where(terms > 0, size, 0.0)
            for cone in self.curved:
                rows = cone.rows
                if missing[rows].any() and terms[rows].any():
                    target[rows] = _balanced_sizes(cone, size[rows], missing[rows] > 0)
                    missing[rows] = np.count_nonzero(missing[rows]) * missing[rows]
            usable = (target > 0) & (missing > 0)
            if not usable.any():
                break
            usable &= missing == missing[usable].min()
            new = usable[row] & unknown[column]
            np.maximum.at(unit, column[new], target[row[new]] / entry[new])
        return np.where(unit > 0, unit, 1.0)

    def cones(self) -> list[Any]:
        from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import dims_to_solver_cones

        return list(dims_to_solver_cones(self.dims))


def _balanced_sizes(cone: Cone, size: Array, unknown: Array) -> Array:
    """The sizes at which a cone's unknown rows would put it on its boundary."""
    target = np.full(len(size), size.max())
    if cone.kind == "exp":
        target[:] = size[1] or size.max()
    elif cone.kind in ("rotated", "pow") and np.count_nonzero(unknown) == 1:
        count, at = len(cone.parameter), int(unknown.argmax())
        mean = np.prod(np.where(unknown | (size == 0), 1, size)[:count] ** cone.parameter)
        if at < count:
            target[at] = (size[count:].max() / mean) ** (1 / cone.parameter[at])
        else:
            target[at] = mean
    return np.asarray(np.clip(target, 1e-100, 1e100))
