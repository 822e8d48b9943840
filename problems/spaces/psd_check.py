"""Proves that a kernel matrix is semidefinite but for a small shift, or else refuses it.

If a floating-point Cholesky factorisation of A runs to its end, then A + cI is semidefinite for
c = γₙ₊₁ trace(A), to first order (Rump, Verification of positive definiteness, 2006).
"""

import math

import numpy as np
from scipy.linalg import lapack

from dualgap.problems.kernels.functions import Precomputed
from dualgap.problems.kernels.products import cuts
from dualgap.problems.spaces.kernel import MOST_DENSE_ROWS, KernelSpace, Shift
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.rounding import gamma

# The error in an entry, as a share of the largest, that computing in each precision may explain.
_DOUBLE_NOISE, _SINGLE_NOISE = 1e-11, 5e-7
_DIGITS = range(4, 12)  # significant digits to which a text file may have rounded the entries
_OCTAVES = (4, 2, 1)  # a bisection, which finds a shift within a factor of 2 over a range of 256
_STRIP = 256


def check_kernel(space: KernelSpace, assume_psd: bool) -> None:
    """Sets the space's `shift`, and has it hold the very matrix that was checked."""
    kernel, n = space.kernel, space.data.n
    _refuse_overflow(space.diagonal, kernel.name)
    if kernel.known_psd or assume_psd:
        return
    if n > MOST_DENSE_ROWS:
        raise ValueError(
            f"The {kernel.name} kernel may be indefinite, and {n:,} rows are too many to check "
            f"(the limit is {MOST_DENSE_ROWS:,}). If you know that it is positive semidefinite, "
            "pass assume_psd=True."
        )
    K = space.gram(None)
    size = max(K.max(), -K.min())
    _refuse_overflow(size, kernel.name)
    noise = _noise(K, size)
    changed = _symmetrise(K, 4 * noise, kernel.name)
    diagonal = K.diagonal().copy()
    # Independent errors of ε in the entries move an eigenvalue by about 2ε√n.
    shift = _least_shift(K, diagonal, size, noise * math.sqrt(n))
    if shift is None:
        raise ValueError(
            f"The {kernel.name} kernel is indefinite (not positive semidefinite) on this data, by "
            "more than the rounding of its entries explains, so the dual is not convex and a gap "
            "would prove nothing. Use 'rbf', 'laplacian', 'linear' or 'poly' with coef0 ≥ 0, or "
            "clip the matrix's negative eigenvalues."
        )
    space.shift, space.diagonal = shift, diagonal
    if changed or not isinstance(kernel, Precomputed):  # a function's last digits vary by the call
        _restore(K, diagonal)
        space.held = K


def _noise(K: Array, size: float) -> float:
    """How far an entry may be from what was meant, going by the digits that a sample of them has."""
    stride = max(1, len(K) // 16)
    sample = K[::stride, stride // 2 :: stride].ravel()
    noise = _SINGLE_NOISE if np.array_equal(sample, sample.astype(np.float32)) else _DOUBLE_NOISE
    for digits in _DIGITS:
        if all(float(f"{entry:.{digits}g}") == entry for entry in sample):
            return max(_SINGLE_NOISE, 10.0 ** (1 - digits)) * size
    return noise * size


def _symmetrise(K: Array, allowed: float, name: str) -> bool:
    """Replace K by (K + Kᵀ)/2, and say whether that changed it."""
    changed = False
    for cut in cuts(len(K), _STRIP):
        upper, lower = K[cut, cut.start :], K[cut.start :, cut].T
        skew = np.abs(upper - lower)
        if skew.max() > allowed:
            i, j = np.add(np.unravel_index(skew.argmax(), skew.shape), cut.start)
            raise ValueError(
                f"The {name} kernel is asymmetric: K[{i}, {j}] = {K[i, j]:.6g} but "
                f"K[{j}, {i}] = {K[j, i]:.6g}. A kernel must be symmetric; (K + K.T) / 2 is."
            )
        if skew.any():
            upper[:] = lower[:] = (upper + lower) / 2
            changed = True
    return changed


def _least_shift(K: Array, diagonal: Array, size: float, most: float) -> Shift | None:
    """K's lower triangle is overwritten."""
    n = len(K)

    def margin(added: float) -> float:
        """Rump's c. Three more roundings cover the sum on the diagonal, and reciprocal pivots."""
        return gamma(n + 4) * (float(np.abs(diagonal).sum()) + n * added) + 1e-290

    def factorises(added: float) -> bool:
        _restore(K, diagonal + added)
        return not lapack.dpotrf(K.T, overwrite_a=True, clean=False)[1]

    if factorises(-margin(0.0)):
        return Shift(0.0, verified=True)
    last_digits = gamma(32 * n) * size + 1e-290  # enough for a singular matrix in float64
    if factorises(last_digits):
        return Shift(last_digits + margin(last_digits), verified=True, only_rounding=True)
    if not factorises(most):
        return None
    for octaves in _OCTAVES:
        if factorises(most / 2**octaves):
            most /= 2**octaves
    return Shift(most + margin(most), verified=True)


def _restore(K: Array, diagonal: Array) -> None:
    """Fill the lower triangle from the upper one, and set the diagonal."""
    for cut in cuts(len(K), _STRIP):
        K[cut.stop :, cut] = K[cut, cut.stop :].T
        corner = np.triu(K[cut, cut], 1)
        K[cut, cut] = corner + corner.T
    np.fill_diagonal(K, diagonal)


def _refuse_overflow(values: Array, name: str) -> None:
    if not np.all(np.abs(values) < 1e300):
        raise ValueError(
            f"The {name} kernel overflows float64, or is NaN, on this data. Scale X down, or "
            "lower gamma or degree."
        )
