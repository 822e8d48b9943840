"""Sequential minimal optimisation, for kernels."""
