"""SciPy's BLAS and LAPACK for compiled code, linked by name so that Numba can cache it.

A C-ordered lower triangle is what Fortran calls an upper one.
"""

from typing import Any

import llvmlite.binding
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from dualgap.problems.support.arrays import Array
from dualgap.problems.support.code_cache import ILP64
from dualgap.problems.support.jit import compiled


def _link(library: str, name: str, arguments: int) -> Any:
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    llvmlite.binding.add_symbol(f"dualgap_{name}", address)
    return types.ExternalFunction(f"dualgap_{name}", types.void(*[types.uintp] * arguments))


_ssyrk, _dsyrk = _link("blas", "ssyrk", 10), _link("blas", "dsyrk", 10)
_dpotrf = _link("lapack", "dpotrf", 5)
_UPPER, _PLAIN = b"UN"
_Integer = np.int64 if ILP64 else np.int32


@intrinsic  # type: ignore[untyped-decorator]
def _reference(typing_context: Any, scalar: Any) -> Any:
    """The address of a copy on the caller's stack, as Fortran passes everything by reference."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        slot = cgutils.alloca_once_value(builder, arguments[0])
        return builder.ptrtoint(slot, context.get_value_type(types.uintp))

    return types.uintp(scalar), generate


@compiled
def add_gram(rows: Array, count: int, sign: float, out: Array) -> None:
    """out += sign·AᵀA in the lower triangle, where A is the first `count` rows."""
    upper, plain = _reference(np.uint8(_UPPER)), _reference(np.uint8(_PLAIN))
    n, k = _reference(_Integer(len(out))), _reference(_Integer(count))
    factor, one = _reference(out.dtype.type(sign)), _reference(out.dtype.type(1))
    if out.itemsize == 4:
        _ssyrk(upper, plain, n, k, factor, rows.ctypes.data, n, one, out.ctypes.data, n)
    else:
        _dsyrk(upper, plain, n, k, factor, rows.ctypes.data, n, one, out.ctypes.data, n)


@compiled
def cholesky(matrix: Array) -> bool:
    """Overwrite the lower triangle with its factor, and say whether that worked."""
    n, failure = _reference(_Integer(len(matrix))), np.empty(1, _Integer)
    _dpotrf(_reference(np.uint8(_UPPER)), n, matrix.ctypes.data, n, failure.ctypes.data)
    return bool(failure[0] == 0)


@compiled
def substitute(factor: Array, x: Array) -> None:
    """Overwrite x with (LLᵀ)⁻¹x."""
    for i in range(len(x)):
        line, known = factor[i], 0.0
        for j in range(i):
            known += line[j] * x[j]
        x[i] = (x[i] - known) / line[i]
    for i in range(len(x) - 1, -1, -1):
        line = factor[i]
        x[i] = found = x[i] / line[i]
        for j in range(i):
            x[j] -= found * line[j]
