"""Products as accurate as if they were formed in twice the working precision.

This is Dot2 of Ogita, Rump and Oishi (Accurate sum and dot product, 2005): the result errs by at
most u|result| + γₙ² Σ|terms|. It is compiled with no licence to reorder or fuse anything.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from dualgap.problems.data.rows_jit import Packed, column, span, value
from dualgap.problems.support.arrays import Array
from dualgap.problems.support.jit import strict


@intrinsic  # type: ignore[untyped-decorator]
def _fma(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    """ab + c, rounded once."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fma(*arguments)

    return types.float64(types.float64, types.float64, types.float64), generate


@strict
def two_sum(a: float, b: float) -> tuple[float, float]:
    """a + b, and exactly what rounding it lost."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@strict
def two_product(a: float, b: float) -> tuple[float, float]:
    """ab, and exactly what rounding it lost."""
    product = a * b
    return product, _fma(a, b, -product)


@strict
def add_product(leading: float, trailing: float, a: float, b: float) -> tuple[float, float]:
    """leading + trailing + ab, again in two parts."""
    product, lost = two_product(a, b)
    leading, also_lost = two_sum(leading, product)
    return leading, trailing + (lost + also_lost)


@strict
def compensated_products(X: Packed, w: Array, beta: Array) -> tuple[Array, Array, Array, Array]:
    """Xw, |X||w|, Xᵀβ as a leading and a trailing part, and |X|ᵀ|β|."""
    scores, score_terms = np.empty(len(beta)), np.empty(len(beta))
    v, v_terms = np.zeros((2, len(w))), np.zeros(len(w))
    for i in range(len(beta)):
        leading = trailing = terms = 0.0
        for k in range(span(X, i, 0), span(X, i, 1)):
            j, x = column(X, i, k), value(X, i, k)
            leading, trailing = add_product(leading, trailing, x, w[j])
            terms += abs(x * w[j])
            v[0, j], v[1, j] = add_product(v[0, j], v[1, j], x, beta[i])
            v_terms[j] += abs(x * beta[i])
        scores[i], score_terms[i] = leading + trailing, terms
    return scores, score_terms, v, v_terms
