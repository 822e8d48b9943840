"""Standard errors, tests and intervals for maximum-likelihood fits."""
