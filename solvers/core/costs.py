"""Rough costs in nanoseconds on one core. They choose between methods, and only ratios matter.

No choice depends on a clock, so the same call always takes the same route.
"""

from dualgap.problems.data.rows import Rows

CALL = 40_000  # the Python around one iteration


def one_pass(rows: Rows) -> float:
    """Xw and then Xᵀv."""
    return CALL + 6 * rows.n + (2.2 if rows.sparse else 0.4) * rows.entries


def gram_row(rows: Rows) -> float:
    """One row's contribution to XᵀX."""
    as_dense = 12 + 0.6 * rows.d + 0.011 * rows.d**2
    return min(as_dense, 10 + 0.6 * (rows.entries / rows.n) ** 2) if rows.sparse else as_dense


def cholesky(size: int) -> float:
    return 2.0 * size**2 + size**3 / 100
