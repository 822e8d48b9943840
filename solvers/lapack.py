"""SciPy's BLAS and LAPACK for compiled code, linked by name so that Numba can cache it.

A C-ordered lower triangle is what Fortran calls an upper one.
"""

from typing import Any

import llvmlite.binding
import numpy as np
from numba import types
from numba.extending import get_cython_function_address

from ..problems.arrays import Array
from ..problems.jit import compiled


def _link(library: str, name: str, arguments: int) -> Any:
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    llvmlite.binding.add_symbol(f"dualgap_{name}", address)
    return types.ExternalFunction(f"dualgap_{name}", types.void(*[types.uintp] * arguments))


_dsyrk, _dpotrf = _link("blas", "dsyrk", 10), _link("lapack", "dpotrf", 5)
_UPPER, _PLAIN = np.frombuffer(b"U", np.uint8), np.frombuffer(b"N", np.uint8)


@compiled
def add_gram(rows: Array, count: int, signs: Array, out: Array, sizes: Array) -> None:
    """out += signs[0]·AᵀA in the lower triangle, for the first `count` rows A; signs[1] is 1."""
    sizes[0], sizes[1] = len(out), count
    n, factor = sizes.ctypes.data, signs.ctypes.data
    upper, plain = _UPPER.ctypes.data, _PLAIN.ctypes.data
    k, one = n + np.uintp(4), factor + np.uintp(8)
    _dsyrk(upper, plain, n, k, factor, rows.ctypes.data, n, one, out.ctypes.data, n)


@compiled
def cholesky(matrix: Array, sizes: Array) -> bool:
    """Overwrite the lower triangle with its factor, and say whether that worked."""
    sizes[0] = len(matrix)
    n = sizes.ctypes.data
    _dpotrf(_UPPER.ctypes.data, n, matrix.ctypes.data, n, n + np.uintp(4))
    return bool(sizes[1] == 0)
