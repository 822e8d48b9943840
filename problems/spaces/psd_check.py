"""Refuses kernels for which the dual is not a convex problem, or cannot be computed."""

import numpy as np
from scipy.linalg import lapack

from dualgap.problems.kernels.products import cuts
from dualgap.problems.spaces.kernel import MOST_DENSE_ROWS, KernelSpace
from dualgap.problems.support.arrays import Array


def check_kernel(space: KernelSpace, assume_psd: bool) -> None:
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
    # Independent errors of ε in the entries move an eigenvalue by about 2ε√n.
    sample = K[:: max(1, n // 64)]
    single = np.array_equal(sample, sample.astype(np.float32))
    noise = (5e-7 if single else 1e-11) * size
    for cut in cuts(n, 512):
        skew = np.abs(K[cut] - K[:, cut].T)
        if skew.max() > 4 * noise:
            i, j = np.unravel_index(skew.argmax(), skew.shape)
            i += cut.start
            raise ValueError(
                f"The {kernel.name} kernel is asymmetric: K[{i}, {j}] = {K[i, j]:.6g} but "
                f"K[{j}, {i}] = {K[j, i]:.6g}. A kernel must be symmetric; (K + K.T) / 2 is."
            )
    K[np.diag_indices(n)] += noise * np.sqrt(n) + 1e-300
    if lapack.dpotrf(K.T, overwrite_a=True, clean=False)[1]:
        raise ValueError(
            f"The {kernel.name} kernel is indefinite (not positive semidefinite) on this data, so "
            "the dual is not convex and a gap would prove nothing. Use 'rbf', 'laplacian', "
            "'linear' or 'poly' with coef0 ≥ 0, or clip the matrix's negative eigenvalues."
        )


def _refuse_overflow(values: Array, name: str) -> None:
    if not np.all(np.abs(values) < 1e300):
        raise ValueError(
            f"The {name} kernel overflows float64, or is NaN, on this data. Scale X down, or "
            "lower gamma or degree."
        )
