"""The trusted part: it evaluates a primal and a dual point, and bounds the rounding."""
